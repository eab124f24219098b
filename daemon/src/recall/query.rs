//! A text, turned into weighted terms. A query has no syntax, so it can't be wrong.

use jiff::civil::Date;

use super::index::meaning::{Meaning, Probe, Sum};
use super::index::vocabulary::WordId;
use super::index::{Index, speaker_key};
use super::term::{Term, rarity};
use super::variants::Lookup;
use super::weights::Weights;
use super::words::{Word, bounded, distinct_words};
use crate::text::Analysis;
use crate::text::cues::Cues;
use crate::text::dates::{self, Period};
use crate::text::language::{Language, Languages};
use crate::text::routine::Commonness;
use crate::text::split::Form;

/// One bit for each term.
pub type Mask = u32;
const MAX_TERMS: usize = Mask::BITS as usize;
/// Beyond this many words, only those in the prompt's focus are matched loosely.
const MAX_LOOSE_WORDS: usize = 16;

/// How much less a word counts that is part of a compound, or a speaker's name.
const PART_EMPHASIS: f32 = 0.3;
const SPEAKER_EMPHASIS: f32 = 0.2;

pub struct Sentence {
    pub terms: Mask,
    pub telling: f32,
}

pub struct Query {
    pub terms: Vec<Term>,
    pub sentences: Vec<Sentence>,
    /// The sums over its words, known to the store or not.
    pub weight: f32,
    pub telling: f32,
    pub word_count: usize,
    /// The share of its words that any programming talk has.
    pub programming_share: f32,
    /// The speakers that it names, and their names as stored words.
    pub speakers: Vec<u32>,
    pub speaker_words: Vec<WordId>,
    pub period: Option<Period>,
    pub cues: Cues,
    pub language: Option<Language>,
    pub probe: Option<Probe>,
}

impl Query {
    pub fn new(index: &Index, text: &str, today: Date, weights: &Weights) -> Self {
        let text = bounded(text);
        let analysis = Analysis::of(&text);
        let mention = dates::first_mention(&analysis.tokens, today);
        let mut query = Self {
            terms: Vec::new(),
            sentences: Vec::new(),
            weight: 0.0,
            telling: 0.0,
            word_count: 0,

            programming_share: 0.0,
            speakers: Vec::new(),
            speaker_words: Vec::new(),
            period: mention.as_ref().map(|mention| mention.period),
            cues: Cues::of(&text, &analysis.tokens),
            probe: None,
            language: analysis.reading.likely,
        };
        let mut words =
            distinct_words(&text, &analysis, mention.filter(|mention| !mention.is_year));
        query.word_count = words.len();
        query.take_speakers(index, &mut words);
        // A long prompt is asked by its rarest words.
        if words.len() > MAX_TERMS {
            let known = |word: &Word| {
                index.vocabulary.find(word.text).map(|id| index.postings.get(id).len())
            };
            let worth = |word: &Word| {
                word.emphasis
                    * known(word)
                        .map_or(f32::from(word.is_in_focus) * 3.0, |count| rarity(index, count))
            };
            words.sort_by_cached_key(|word| std::cmp::Reverse(worth(word).to_bits()));
        }
        query.add_terms(
            index,
            &words,
            languages_of(index, &analysis),
            index.meaning.as_ref().filter(|_| weights.uses_meaning),
        );
        query
    }

    /// In a chat, a speaker's name is mostly the other one addressing them, so it counts little as text.
    fn take_speakers(&mut self, index: &Index, words: &mut Vec<Word>) {
        const COMMON_NAME: usize = 400;
        let (known, is_alone) = (&index.summary.speakers, words.len() == 1);
        words.retain_mut(|word| {
            if known.is_empty() || !known.contains(&speaker_key(word.text)) {
                return true;
            }
            let name = index.vocabulary.find(word.text);
            self.speakers.push(speaker_key(word.text));
            self.speaker_words.extend(name);
            word.emphasis = SPEAKER_EMPHASIS;
            is_alone || name.is_some_and(|name| index.postings.get(name).len() < COMMON_NAME)
        });
    }

    fn add_terms(
        &mut self,
        index: &Index,
        words: &[Word],
        languages: Languages,
        meaning: Option<&Meaning>,
    ) {
        let mut sum = Sum::default();
        let mut sentence_tellings = [0.0; 64];
        let is_short = words.len() <= MAX_LOOSE_WORDS;
        // Words past the last term still count in the sums, as what no hit covers.
        for (rank, word) in words.iter().enumerate().take(4 * MAX_TERMS) {
            let is_term = rank < MAX_TERMS;
            let stemmers = if word.form == Form::Word && is_term {
                languages.for_word(word.text)
            } else {
                Languages::default()
            };
            let mut lookup = Lookup::forms(index, word.text, stemmers);
            let mut parts = Vec::new();
            if stemmers.0 != 0 && (is_short || word.is_in_focus && rank < MAX_LOOSE_WORDS) {
                parts = lookup.parts();
                lookup.loosen();
            }
            // A code name's words follow it, and speak for it where the whole is unknown.
            if word.form == Form::Joined && lookup.variants.is_empty() {
                continue;
            }
            let (commonness, is_only_inside) = (word.commonness(), lookup.is_only_inside());
            if let Some(meaning) = meaning.filter(|_| is_term && word.has_meaning())
                && let Some(vector) =
                    sum.add_word(&meaning.table, word.text, commonness, word.emphasis)
                && word.form == Form::Word
                && word.emphasis >= 0.5
                && !commonness.is_plain()
                && (is_short || rank < MAX_LOOSE_WORDS / 4)
            {
                lookup.add_neighbours(meaning, &vector);
            }

            let term =
                Term { is_only_inside, ..Term::new(index, word, lookup.variants, commonness) };
            self.weight += term.weight;
            self.telling += term.telling;
            self.programming_share +=
                f32::from(commonness == Commonness::Programming) / words.len() as f32;
            (0..64)
                .filter(|at| word.sentences >> at & 1 == 1)
                .for_each(|at| sentence_tellings[at] += term.telling);
            self.terms.extend(is_term.then_some(term));
            for &text in parts.iter().filter(|&&part| words.iter().all(|word| word.text != part)) {
                let part = Word { text, emphasis: word.emphasis * PART_EMPHASIS, ..*word };
                self.terms.push(Term::new(
                    index,
                    &part,
                    Lookup::forms(index, text, stemmers).variants,
                    commonness,
                ));
            }
        }
        self.probe = sum.direction().map(|direction| Probe::new(&direction));

        self.terms.sort_by(|a, b| {
            a.variants.is_empty().cmp(&b.variants.is_empty()).then(b.weight.total_cmp(&a.weight))
        });
        self.terms.truncate(MAX_TERMS);
        let sentence = |(at, &telling): (usize, &f32)| {
            let members =
                self.terms.iter().enumerate().filter(|(_, term)| term.sentences >> at & 1 == 1);
            Sentence { terms: members.fold(0, |mask, (bit, _)| mask | 1 << bit), telling }
        };
        self.sentences = sentence_tellings
            .iter()
            .enumerate()
            .filter(|&(_, &telling)| telling > 0.0)
            .map(sentence)
            .collect();
    }

    /// The sum of `amount` over the terms in the mask.
    pub fn sum(&self, mut mask: Mask, amount: impl Fn(&Term) -> f32) -> f32 {
        let mut sum = 0.0;
        while mask != 0 {
            sum += amount(&self.terms[mask.trailing_zeros() as usize]);
            mask &= mask - 1;
        }
        sum
    }
}

/// A query too short to show its language may be in any that the store has much of.
fn languages_of(index: &Index, analysis: &Analysis) -> Languages {
    let is_common = |&language: &Language| {
        analysis.reading.sure.is_none()
            && index.passages_in(language) * 20 > index.summary.live_passages
    };
    analysis.reading.languages.iter().chain(Languages::ALL.iter().filter(is_common)).collect()
}
