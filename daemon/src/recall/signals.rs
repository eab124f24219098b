//! The second stage of a query: everything that is measured about one candidate.

use super::index::Index;
use super::index::layout::{PIECE_WORD, PassageId, Record, RecordId};
use super::index::meaning::{Signs, differing_signs};
use super::knob;
use super::query::{Mask, Query};
use super::scan::Scan;
use crate::model::{Age, DAY_MS, named_enum};

named_enum!(
    /// Each lies between about 0 and 1. `docs/ranking.md` says what they mean.
    Signal {
        Text = "text",
        UserText = "user_text",
        Coverage = "coverage",
        TurnCoverage = "turn_coverage",
        Closeness = "closeness",
        Phrase = "phrase",
        Before = "turn_before",
        After = "turn_after",
        TwoBefore = "two_turns_before",
        TwoAfter = "two_turns_after",
        Answers = "answers_question",
        WindowCoverage = "window_coverage",
        Conversation = "conversation",
        ConversationCoverage = "conversation_coverage",
        BestInConversation = "best_in_conversation",
        Role = "role",
        Speaker = "speaker",
        SaidThen = "said_then",
        MentionsThen = "mentions_then",
        TellsWhen = "tells_when",
        NamesTime = "names_time",
        Length = "length",
        Asks = "asks",
        FirstPerson = "first_person",
        Opens = "opens_conversation",
        Meaning = "meaning",
        MeaningAlone = "meaning_alone",
        MeaningBefore = "meaning_before",
        NearWords = "near_words",
        Identifier = "identifier",
        NearMiss = "near_miss",
        Memory = "memory",
        Status = "status",
        Recency = "recency",
        Latest = "latest",
        Links = "links",
        Quoted = "quoted_turn",
    }
);

pub type Signals = [f32; Signal::ALL.len()];

/// How a record's passages matched, all told.
#[derive(Clone, Copy, Default)]
pub struct Matched {
    pub best_passage: PassageId,
    pub score: f32,
    pub mask: Mask,
}

/// What the gate needs beside the signals.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overlap {
    /// The terms in the record.
    pub mask: Mask,
    /// Those, and the terms in the turns around it.
    pub window_mask: Mask,
    pub thread_mask: Mask,
    /// How telling the passage's matches are together, weak ones counting less.
    pub telling: f32,
    /// The share of the passage's words that the query has.
    pub density: f32,
}

pub struct Judge<'a> {
    pub index: &'a Index,
    pub query: &'a Query,
    pub scan: &'a Scan,
    pub now_ms: i64,
    /// The best scores among the candidates, which the others are measured against.
    pub best_text: f32,
    pub best_thread: f32,
    /// The weight of the terms that the store has at all.
    pub known_weight: f32,
}

impl Judge<'_> {
    pub fn matched(&self, id: RecordId) -> Matched {
        let Some(record) = self.index.records.get(id as usize) else { return Matched::default() };
        let mut matched = Matched { best_passage: record.first_passage, ..Matched::default() };
        for passage in record.passages() {
            let cell = self.scan.passages[passage as usize];
            matched.mask |= cell.mask;
            if cell.score > matched.score {
                (matched.best_passage, matched.score) = (passage, cell.score);
            }
        }
        matched
    }

    /// Returns the passage to show, too.
    pub fn measure(&self, id: RecordId) -> (PassageId, Signals, Overlap) {
        let (index, query, record) = (self.index, self.query, self.index.record(id));
        let mut signals = [0.0; Signal::ALL.len()];
        let mut set = |signal: Signal, value: f32| signals[signal as usize] = value;
        let own = self.matched(id);
        let (cosine, passage) = self.meaning_of(record, own);
        let words = self.read_words(passage);
        let is_users = f32::from(record.has(Record::FROM_USER));

        set(Signal::Text, own.score / self.best_text);
        set(Signal::UserText, own.score / self.best_text * is_users);
        set(Signal::Coverage, words.weight / self.known_weight);
        set(Signal::TurnCoverage, self.coverage(own.mask));
        set(Signal::Closeness, words.closest / self.known_weight);
        set(Signal::Phrase, words.paired / self.known_weight);

        let step = |id: RecordId, next: fn(&Record) -> RecordId| {
            index.records.get(id as usize).map_or(id, next)
        };
        let around = [
            step(record.previous, |it| it.previous),
            record.previous,
            record.next,
            step(record.next, |it| it.next),
        ];
        let [two_before, before, after, two_after] = around.map(|id| self.matched(id));
        let previous = index.records.get(record.previous as usize);
        set(Signal::TwoBefore, two_before.score / self.best_text);
        set(Signal::Before, before.score / self.best_text);
        set(Signal::After, after.score / self.best_text);
        set(Signal::TwoAfter, two_after.score / self.best_text);
        set(
            Signal::Answers,
            before.score / self.best_text
                * f32::from(previous.is_some_and(|it| it.has(Record::ENDS_IN_QUESTION))),
        );
        set(
            Signal::WindowCoverage,
            self.coverage(own.mask | before.mask | after.mask | two_before.mask | two_after.mask),
        );
        let thread = self.scan.threads[record.thread as usize];
        // A memory stands for a whole exchange, and is not marked down for having no conversation around it.
        set(
            Signal::Conversation,
            if record.is_turn() {
                thread.score / self.best_thread
            } else {
                own.score / self.best_text
            },
        );
        set(Signal::ConversationCoverage, self.coverage(thread.mask));

        set(Signal::Role, is_users);
        set(
            Signal::Speaker,
            f32::from(query.speakers.contains(&record.speaker))
                / query.speakers.len().max(1) as f32,
        );
        if let Some(period) = query.period {
            let closeness = |days: i32| (-days as f32 / knob!("DAYS", 5.0)).exp();
            set(Signal::SaidThen, closeness(period.distance(record.day - 1, record.day)));
            let first = record.day + i32::from(record.mentioned_from);
            let is_precise = (1..=31).contains(&record.mentioned_days);
            set(
                Signal::MentionsThen,
                f32::from(
                    is_precise
                        && period.distance(first, first + i32::from(record.mentioned_days) - 1)
                            == 0,
                ),
            );
        }
        set(Signal::NamesTime, f32::from(record.mentioned_days > 0));
        set(Signal::TellsWhen, f32::from(query.cues.asks_when && record.mentioned_days > 0));
        // Short chat turns are mostly pleasantries; a short memory is not.
        let length = if record.is_turn() { index.words_of(passage).len().min(24) } else { 24 };
        set(Signal::Length, (1.0 + length as f32).ln() / 25f32.ln());
        set(Signal::Asks, f32::from(record.has(Record::ENDS_IN_QUESTION)));
        set(Signal::FirstPerson, f32::from(record.has(Record::FIRST_PERSON)));
        set(Signal::Opens, f32::from(previous.is_none()));

        if let (Some(meaning), Some(probe)) = (&index.meaning, &query.probe) {
            set(Signal::Meaning, cosine);
            set(
                Signal::MeaningAlone,
                cosine
                    * (1.0 - self.query.sum(own.mask, |term| term.weight) / query.weight).max(0.0),
            );
            let last_passage = previous.and_then(|previous| previous.passages().last());
            set(
                Signal::MeaningBefore,
                last_passage.map_or(cosine, |passage| meaning.cosine(probe, passage)),
            );
            set(Signal::NearWords, self.near_words(passage, &meaning.word_signs));
        }
        let (identifiers, is_near_miss) = self.identifiers(passage, own.mask);
        set(Signal::Identifier, identifiers);
        set(Signal::NearMiss, f32::from(is_near_miss));
        set(Signal::Memory, f32::from(!record.is_turn()));
        set(
            Signal::Status,
            match record.age() {
                Age::Active => 1.0,
                Age::Cooling => 0.5,
                Age::Historic | Age::Resolved => 0.0,
            },
        );
        set(
            Signal::Recency,
            1.0 / (1.0 + (self.now_ms - record.time_ms).max(0) as f32 / (90 * DAY_MS) as f32),
        );

        let overlap = Overlap {
            mask: own.mask,
            window_mask: own.mask | before.mask | after.mask,
            thread_mask: thread.mask,
            telling: words.telling,
            density: words.count as f32 / index.words_of(passage).len().max(1) as f32,
        };
        (passage, signals, overlap)
    }

    fn coverage(&self, mask: Mask) -> f32 {
        self.query.sum(mask, |term| term.weight) / self.known_weight
    }

    /// The passage that fits best by words and meaning together, and its cosine.
    fn meaning_of(&self, record: &Record, own: Matched) -> (f32, PassageId) {
        const MAX_COMPARED: usize = 32;
        let (Some(meaning), Some(probe)) = (&self.index.meaning, &self.query.probe) else {
            return (0.0, own.best_passage);
        };
        let fit = |&(cosine, passage): &(f32, PassageId)| {
            cosine + self.scan.passages[passage as usize].score / self.best_text
        };
        let others =
            record.passages().take(MAX_COMPARED).filter(|&passage| passage != own.best_passage);
        let scored = others
            .chain([own.best_passage])
            .map(|passage| (meaning.cosine(probe, passage), passage));
        scored.max_by(|a, b| fit(a).total_cmp(&fit(b))).expect("the best passage is among them")
    }

    /// Walks the passage's words in order.
    fn read_words(&self, passage: PassageId) -> Words {
        /// Terms within two blocks of this many words are close.
        const BLOCK: usize = 5;
        let (query, mut found) = (self.query, Words::default());
        let mut strengths = [0.0f32; Mask::BITS as usize];
        let (mut paired, mut previous_block): (Mask, Mask) = (0, 0);
        let mut last: Option<(usize, usize)> = None;
        for (number, words) in self.index.words_of(passage).chunks(BLOCK).enumerate() {
            let mut block: Mask = 0;
            for (at, &word) in (number * BLOCK..).zip(words) {
                let Some((bit, strength)) = self.scan.term_of(query, word) else { continue };
                let gain = (strength - strengths[bit]).max(0.0);
                strengths[bit] += gain;
                found.weight += gain * query.terms[bit].weight;
                found.telling += gain * query.terms[bit].telling;
                found.count += 1;
                block |= 1 << bit;
                if let Some((last_at, last_bit)) = last.replace((at, bit))
                    && at - last_at <= 2
                    && query.terms[bit].position.abs_diff(query.terms[last_bit].position) == 1
                {
                    paired |= 1 << bit | 1 << last_bit;
                }
            }
            if block != 0 {
                found.closest =
                    found.closest.max(query.sum(block | previous_block, |term| term.weight));
            }
            previous_block = block;
        }
        found.paired = query.sum(paired, |term| term.weight);
        found
    }

    /// How well the passage's words stand in for the terms that it lacks.
    fn near_words(&self, passage: PassageId, word_signs: &[Signs]) -> f32 {
        let mask = self.scan.passages[passage as usize].mask;
        let words = self.index.words_of(passage);
        let lacking =
            self.query.terms.iter().enumerate().filter(|(bit, _)| mask >> bit & 1 == 0).take(12);
        let (unrelated, same) = (knob!("FAR", 46.0), knob!("NEAR", 20.0));
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                let mut sum = 0.0;
                for (signs, weight) in
                    lacking.filter_map(|(_, term)| Some((term.signs?, term.weight)))
                {
                    let mut least = u32::MAX;
                    for &word in words {
                        least = least.min(differing_signs(
                            &signs,
                            &word_signs[(word & !PIECE_WORD) as usize],
                        ));
                    }
                    sum +=
                        weight * ((unrelated - least as f32) / (unrelated - same)).clamp(0.0, 1.0);
                }
                sum / self.query.weight
            },
        )
    }

    /// The share of the query's identifiers that the record has, and whether it has only a look-alike.
    fn identifiers(&self, passage: PassageId, mask: Mask) -> (f32, bool) {
        let is_distinctive = |text: &str| text.len() >= 2;
        let asked = || {
            self.query.terms.iter().enumerate().filter_map(|(bit, term)| {
                Some((bit, term.identifier.as_deref().filter(|it| is_distinctive(it))?))
            })
        };
        let found = asked().filter(|(bit, _)| mask >> bit & 1 == 1).count();
        let stored = || {
            self.index
                .words_of(passage)
                .iter()
                .map(|&word| self.index.vocabulary.text(word & !PIECE_WORD))
        };
        let is_near_miss = found == 0
            && asked().take(4).any(|(_, asked)| stored().any(|stored| looks_alike(asked, stored)));
        (found as f32 / asked().count().max(1) as f32, is_near_miss)
    }
}

#[derive(Default)]
struct Words {
    count: usize,
    weight: f32,
    telling: f32,
    /// The most weight that stands close together.
    closest: f32,
    /// The weight that stands side by side as in the query.
    paired: f32,
}

/// `8080` for `80`, `192.168.1.100` for `192.168.1.10`, `SN-4471-B` for `SN-4471-A`.
fn looks_alike(asked: &str, stored: &str) -> bool {
    let is_number = |text: &str| text.bytes().all(|b| b.is_ascii_digit());
    if asked == stored
        || asked.len().abs_diff(stored.len()) > 2
        || stored.bytes().all(|b| b.is_ascii_alphabetic())
    {
        return false;
    }
    if is_number(asked) {
        return is_number(stored) && (stored.starts_with(asked) || stored.ends_with(asked));
    }
    asked.len() >= 5 && strsim::levenshtein(asked, stored) <= (asked.len() / 5).min(2)
}
