//! Whether memory has anything to say to a prompt. No single clue tells, so a logistic model weighs them all.

use super::index::Index;
use super::index::layout::{PIECE_WORD, Record};
use super::query::{Mask, Query};
use super::rank::Hit;
use super::signals::Signal;
use super::term::Term;
use super::variants::Variant;
use super::weights::{Weights, dot};
use crate::model::named_enum;

named_enum!(
    /// `docs/ranking.md` says what they mean.
    Clue {
        Bias = "bias",
        Coverage = "coverage",
        SentenceCoverage = "sentence_coverage",
        WindowCoverage = "window_coverage",
        ConversationCoverage = "conversation_coverage",
        Telling = "telling",
        MostTelling = "most_telling",
        Subject = "subject",
        SubjectCoverage = "subject_coverage",
        TwoMatches = "two_matches",
        OneWord = "one_word",
        GenericOrder = "generic_order",
        Phrase = "phrase",
        Density = "density",
        MemoryCoverage = "memory_coverage",
        Memory = "memory",
        Speaker = "speaker",
        Date = "date",
        Meaning = "meaning",
        ForeignMeaning = "foreign_meaning",
        HasTable = "has_table",
        KnownShare = "known_share",
        Unknown = "unknown",
        ProgrammingShare = "programming_share",
        Length = "length",
        StoreSize = "store_size",
        Question = "question",
        Order = "order",
        Ours = "ours",
        FirstPerson = "first_person",
        PointsHere = "points_here",
        PointsBack = "points_back",
        General = "general",
    }
);

pub type Clues = [f32; Clue::ALL.len()];

/// The clues are the best that any of this many hits gives.
const JUDGED_HITS: usize = 3;
/// Scores are log-odds: a hit this far behind the best is a twentieth as likely to be what is wanted.
const MARGIN: f32 = 3.0;
const LIKELY: f32 = 0.6;
/// Past this, meaning speaks for a hit that words do not.
const CLOSE_MEANING: f32 = 0.9;

/// The hits that are worth injecting, if any is. They must have been through `admissible`.
pub fn pass(
    index: &Index,
    query: &Query,
    mut hits: Vec<Hit>,
    weights: &Weights,
    threshold: f32,
    keeps_lesser: bool,
) -> Vec<Hit> {
    let is_sure = |hits: &[Hit]| {
        let is_answered = hits.first().is_some_and(|hit| answers_in_full(query, hit));
        let least = if is_answered { LIKELY } else { 0.0 };
        probability(&weights.clues, &clues(index, query, hits)).max(least) >= threshold
    };
    if hits.is_empty() || !is_sure(&hits) {
        return Vec::new();
    }
    let best = hits[0].score;
    let mut seen: Mask = 0;
    hits.retain(|hit| {
        // A memory on another part of the prompt fits too, however far behind.
        let adds = hit.overlap.mask & !seen != 0
            && hit.signal(Signal::Memory) > 0.0
            && is_sure(std::slice::from_ref(hit));
        let fits = keeps_lesser || hit.score >= best - MARGIN || adds;
        let fits = fits && !is_next_subject(index, hit) && !has_another_number(index, query, hit);
        seen |= if fits { hit.overlap.mask } else { 0 };
        fits
    });
    hits
}

/// A memory with every word of a question fits, however common those are: "Where does CI run?"
fn answers_in_full(query: &Query, hit: &Hit) -> bool {
    query.cues.is_question
        && !query.cues.asks_in_general
        && hit.signal(Signal::Memory) > 0.0
        && hit.overlap.mask.count_ones() as usize >= query.word_count.max(2)
}

/// A prompt with none of the words, after a reply that asked nothing, ranks only by what came before it.
fn is_next_subject(index: &Index, hit: &Hit) -> bool {
    let record = index.record(hit.record);
    let follows_answer = |before: &Record| !before.has(Record::ENDS_IN_QUESTION);
    let support = [Signal::Speaker, Signal::SaidThen].map(|signal| hit.signal(signal));
    record.is_turn()
        && record.has(Record::FROM_USER)
        && hit.overlap.mask == 0
        && support == [0.0; 2]
        && hit.signal(Signal::Meaning) <= CLOSE_MEANING
        && index.records.get(record.previous as usize).is_some_and(follows_answer)
}

/// "What listens on port 80?" is not answered by what listens on another.
fn has_another_number(index: &Index, query: &Query, hit: &Hit) -> bool {
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let is_lacking = |(bit, term): (usize, &Term)| {
        hit.overlap.mask >> bit & 1 == 0
            && !term.is_quantity
            && term.identifier.as_deref().is_some_and(is_number)
    };
    let mut words =
        index.words_of(hit.passage).iter().map(|&word| index.vocabulary.text(word & !PIECE_WORD));
    query.cues.is_question
        && query.word_count <= 3
        && query.terms.iter().enumerate().any(is_lacking)
        && words.any(is_number)
}

/// Drops what must not be injected however sure the gate is.
pub fn admissible(query: &Query, mut hits: Vec<Hit>, weights: &Weights) -> Vec<Hit> {
    // A look-alike of the identifier asked for would mislead, and what was far behind it fits no better without it.
    let is_near_miss = |hit: &Hit| hit.signal(Signal::NearMiss) > 0.0;
    let unpenalised = hits
        .iter()
        .filter(|hit| is_near_miss(hit))
        .map(|hit| hit.score - weights.signals.get(Signal::NearMiss));
    let floor = unpenalised.fold(f32::MIN, f32::max) - MARGIN;
    // One common word, out of a prompt that says more, is a coincidence.
    let is_coincidence = |hit: &Hit| {
        let mask = hit.overlap.window_mask;
        let has_support =
            hit.signal(Signal::Meaning) > CLOSE_MEANING || hit.signal(Signal::Speaker) > 0.0;
        mask.count_ones() == 1
            && !query.terms[mask.trailing_zeros() as usize].is_subject
            && 2.5 * hit.overlap.telling < query.telling
            && !has_support
    };
    hits.retain(|hit| !is_near_miss(hit) && hit.score >= floor && !is_coincidence(hit));
    hits
}

pub fn probability(weights: &Clues, clues: &Clues) -> f32 {
    1.0 / (1.0 + (-dot(weights, clues)).exp())
}

pub fn clues(index: &Index, query: &Query, hits: &[Hit]) -> Clues {
    let mut clues = [0.0; Clue::ALL.len()];
    let mut raise =
        |clue: Clue, value: f32| clues[clue as usize] = f32::max(clues[clue as usize], value);
    let telling = |mask: Mask| query.sum(mask, |term| term.telling);
    let subjects = |mask: Mask| query.sum(mask, |term| f32::from(term.is_subject) * term.telling);
    let all_subjects: f32 =
        query.terms.iter().filter(|term| term.is_subject).map(|term| term.telling).sum();
    let share = |part: f32| (part / query.telling.max(0.01)).min(1.0);
    // Replies to earlier askings may lead on the strength of those, with none of the prompt's words.
    let has_words = |hit: &Hit| hit.overlap.mask != 0;
    let first_with_words = hits.iter().position(has_words).filter(|&at| at >= JUDGED_HITS);
    for hit in hits.iter().take(JUDGED_HITS).chain(first_with_words.map(|at| &hits[at])) {
        let overlap = &hit.overlap;
        // Weak matches, such as prefixes, count for less in every share.
        let firmness = (overlap.telling / telling(overlap.mask).max(0.01)).min(1.0);
        raise(Clue::Coverage, share(overlap.telling));
        for sentence in &query.sentences {
            raise(
                Clue::SentenceCoverage,
                firmness
                    * (telling(overlap.mask & sentence.terms) / sentence.telling.max(0.8)).min(1.0),
            );
        }
        raise(Clue::WindowCoverage, share(telling(overlap.window_mask)));
        raise(Clue::ConversationCoverage, share(telling(overlap.thread_mask)));
        raise(Clue::Telling, overlap.telling.ln_1p());
        let terms = query.terms.iter().enumerate().filter(|(bit, _)| overlap.mask >> bit & 1 == 1);
        raise(
            Clue::MostTelling,
            firmness * terms.map(|(_, term)| term.telling).fold(0.0, f32::max),
        );
        raise(Clue::Phrase, hit.signal(Signal::Phrase));
        raise(Clue::Density, hit.signal(Signal::Density));
        let record = index.record(hit.record);
        // What a user states in one short turn is as good as a memory.
        let is_statement =
            !record.is_turn() || record.has(Record::FROM_USER) && index.summary.live_passages < 100;
        raise(Clue::Memory, f32::from(is_statement && overlap.mask != 0));
        // All of a prompt that says little is still little.
        raise(
            Clue::MemoryCoverage,
            f32::from(is_statement) * overlap.telling / query.telling.max(0.8),
        );

        raise(Clue::Speaker, f32::from(hit.signal(Signal::Speaker) > 0.0));
        // A date alone is a clue only where it is all that is asked about: "what did we do yesterday?"
        let is_all_asked =
            query.cues.points_back && all_subjects == 0.0 && query.programming_share == 0.0;
        raise(
            Clue::Date,
            hit.signal(Signal::SaidThen)
                * if is_all_asked { 1.0 } else { share(subjects(overlap.mask)) },
        );
        raise(Clue::Subject, (firmness * subjects(overlap.mask)).ln_1p());
        raise(
            Clue::SubjectCoverage,
            firmness * subjects(overlap.window_mask) / all_subjects.max(0.5),
        );

        raise(Clue::TwoMatches, f32::from(overlap.mask.count_ones() >= 2) * firmness);
        raise(Clue::Meaning, hit.signal(Signal::Meaning));
        raise(Clue::ForeignMeaning, hit.signal(Signal::ForeignMeaning));
    }
    let known: f32 = query
        .terms
        .iter()
        .filter(|term| term.is_only_inside || term.variants.iter().any(Variant::is_firm))
        .map(|term| term.telling)
        .sum();
    let size = ((index.summary.live_passages as f32).ln_1p() / 8.0).min(1.0);
    let cues = query.cues;

    for (clue, value) in [
        (Clue::Bias, 1.0),
        (Clue::HasTable, f32::from(query.probe.is_some())),
        (Clue::KnownShare, share(known)),
        // In a large store, a word that nobody has said points elsewhere.
        (Clue::Unknown, (1.0 - share(known)) * size),
        (Clue::ProgrammingShare, query.programming_share),
        (Clue::Length, (query.word_count.min(32) as f32).ln_1p() / 3.0),
        (Clue::StoreSize, size),
        (Clue::Question, cues.is_question.into()),
        (Clue::Order, cues.is_order.into()),
        (Clue::GenericOrder, f32::from(cues.is_order) * query.programming_share),
        (Clue::OneWord, f32::from(query.word_count == 1)),
        (Clue::Ours, cues.is_about_ours.into()),
        (Clue::FirstPerson, cues.is_first_person.into()),
        (Clue::PointsHere, cues.points_here.into()),
        (Clue::PointsBack, cues.points_back.into()),
        (Clue::General, cues.asks_in_general.into()),
    ] {
        raise(clue, value);
    }
    clues
}
