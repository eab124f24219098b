//! The second stage of a query: everything that is measured about one candidate.

use super::index::Index;
use super::index::layout::{PIECE_WORD, PassageId, Record, RecordId};
use super::query::{Mask, Query};
use super::scan::{Matches, Scan};
use super::signals::{Signal, Signals};
use crate::model::{Age, DAY_MS};

/// How a record's passages matched, all told.
#[derive(Clone, Copy, Default)]
struct Matched {
    best_passage: PassageId,
    score: f32,
    terms: Matches,
}

/// What the gate needs beside the signals.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overlap {
    /// The terms in the record.
    pub mask: Mask,
    /// Those, and the terms in the turns beside it.
    pub window_mask: Mask,
    pub thread_mask: Mask,
    /// How telling the passage's matches are together, weak ones counting less.
    pub telling: f32,
}

/// Measures candidates against the best of them.
pub struct Judge<'a> {
    index: &'a Index,
    query: &'a Query,
    scan: &'a Scan,
    now_ms: i64,
    best_text: f32,
    best_thread: f32,
    /// Grows with the best score: where much has matched, a lead means more.
    strength: f32,
    /// The weight of the terms that the store has at all.
    known_weight: f32,
    /// The query's language, else that of its matches, numbered as a passage's is.
    language: Option<u8>,
    /// The share of the query that no text has in writing.
    unwritten: f32,
}

impl<'a> Judge<'a> {
    pub fn new(
        index: &'a Index,
        query: &'a Query,
        scan: &'a Scan,
        best: &[RecordId],
        now_ms: i64,
    ) -> Self {
        let mut judge = Self {
            index,
            query,
            scan,
            now_ms,
            best_text: 0.0,
            best_thread: 0.0,
            strength: 0.0,
            known_weight: 0.0,
            language: None,
            unwritten: 1.0,
        };
        let thread = |id: RecordId| scan.threads[index.record(id).thread as usize];
        let best_text = best.iter().map(|&id| judge.matched(id).score).fold(0.001, f32::max);
        // The best of poor matches is still poor, and must leave room for meaning.
        judge.best_text = best_text.max(query.weight * 0.25);
        judge.best_thread = best.iter().map(|&id| thread(id).score).fold(0.001, f32::max)
            * judge.best_text
            / best_text;
        judge.strength = (judge.best_text / 20.0).ln_1p();
        let known = query.terms.iter().filter(|term| !term.variants.is_empty());
        judge.known_weight =
            known.map(|term| term.weight).sum::<f32>().max(0.7 * query.weight).max(0.001);

        let written = |terms: Matches| {
            query.sum(terms.firm, |term| term.weight)
                + query.sum(terms.any & !terms.firm, |term| {
                    if term.is_only_inside { term.weight } else { 0.0 }
                })
        };
        let most_written =
            best.iter().take(8).map(|&id| written(judge.matched(id).terms)).fold(0.0, f32::max);
        judge.unwritten = (2.0 * (1.0 - most_written / query.weight.max(0.001))).clamp(0.0, 1.0);
        let languages = best
            .iter()
            .take(8)
            .filter(|&&id| thread(id).terms != 0)
            .map(|&id| index.passages[index.record(id).first_passage as usize].language);
        judge.language = query
            .language
            .map(|language| language.index() as u8 + 1)
            .or_else(|| languages.into_iter().find(|&language| language != 0));
        judge
    }

    /// Returns the passage to show, too.
    pub fn measure(&self, id: RecordId) -> (PassageId, Signals, Overlap) {
        let (record, own) = (self.index.record(id), self.matched(id));
        let (mut signals, mut overlap) =
            (Signals([0.0; _]), Overlap { mask: own.terms.any, ..Overlap::default() });
        let passage = self.measure_meaning(record, own, &mut signals);
        self.measure_words(passage, own, &mut signals, &mut overlap);
        self.measure_surroundings(record, own, &mut signals, &mut overlap);
        self.measure_voice(record, passage, &mut signals);
        self.measure_time(record, &mut signals);
        (passage, signals, overlap)
    }

    fn matched(&self, id: RecordId) -> Matched {
        let Some(record) = self.index.records.get(id as usize) else { return Matched::default() };
        let mut matched = Matched { best_passage: record.first_passage, ..Matched::default() };
        for passage in record.passages() {
            let cell = self.scan.cell(passage);
            matched.terms = matched.terms | cell.terms;
            if cell.score > matched.score {
                (matched.best_passage, matched.score) = (passage, cell.score);
            }
        }
        matched
    }

    fn coverage(&self, terms: Matches) -> f32 {
        const WEAK: f32 = 0.3;
        let weight = |mask| self.query.sum(mask, |term| term.weight);
        (weight(terms.firm) + WEAK * weight(terms.any & !terms.firm)) / self.known_weight
    }

    fn measure_words(
        &self,
        passage: PassageId,
        own: Matched,
        signals: &mut Signals,
        overlap: &mut Overlap,
    ) {
        let (query, words) = (self.query, self.index.words_of(passage));
        signals.set(Signal::Text, own.score / self.best_text);
        signals.set(Signal::StrongText, own.score / self.best_text * self.strength);
        signals.set(Signal::Coverage, self.coverage(own.terms));
        signals.set(Signal::Length, (words.len().min(30) as f32 / 30.0).sqrt());
        let (identifiers, is_near_miss) = self.identifiers(passage, own.terms.any);
        signals.set(Signal::Identifier, identifiers);
        signals.set(Signal::NearMiss, is_near_miss);
        if own.terms.any == 0 {
            return;
        }

        let mut strengths = [0.0f32; Mask::BITS as usize];
        let (mut count, mut paired, mut last) = (0, 0, None);
        for (at, (bit, variant)) in words
            .iter()
            .enumerate()
            .filter_map(|(at, &word)| Some((at, self.scan.term_of(query, word)?)))
        {
            overlap.telling +=
                (variant.strength - strengths[bit]).max(0.0) * query.terms[bit].telling;
            strengths[bit] = strengths[bit].max(variant.strength);
            if !variant.is_firm() {
                continue;
            }
            count += 1;
            if let Some((last_at, last_bit)) = last.replace((at, bit))
                && at - last_at <= 2
                && query.terms[bit].position.abs_diff(query.terms[last_bit].position) == 1
            {
                paired |= 1 << bit | 1 << last_bit;
            }
        }
        signals.set(Signal::Phrase, query.sum(paired, |term| term.weight) / self.known_weight);
        signals.set(Signal::Density, (count as f32 / words.len().max(1) as f32).sqrt());
    }

    fn measure_surroundings(
        &self,
        record: &Record,
        own: Matched,
        signals: &mut Signals,
        overlap: &mut Overlap,
    ) {
        let index = self.index;
        let step = |id: &mut RecordId, next: fn(&Record) -> RecordId| {
            let matched = self.matched(*id);
            *id = index.records.get(*id as usize).map_or(*id, next);
            matched
        };
        let (mut back, mut on) = (record.previous, record.next);
        let before: [Matched; 6] = std::array::from_fn(|_| step(&mut back, |it| it.previous));
        let after: [Matched; 2] = std::array::from_fn(|_| step(&mut on, |it| it.next));
        let with =
            |turns: &[Matched]| turns.iter().fold(own.terms, |terms, turn| terms | turn.terms);
        let previous = index.records.get(record.previous as usize);
        let is_new = !(before[0].terms.firm | before[1].terms.firm);

        signals.set(
            Signal::Introduces,
            self.coverage(Matches { any: own.terms.any & is_new, firm: own.terms.firm & is_new }),
        );
        signals.set(Signal::Before, before[0].score / self.best_text);
        signals.set(Signal::TwoBefore, before[1].score / self.best_text);
        if previous.is_some_and(|it| it.has(Record::ENDS_IN_QUESTION)) {
            signals.set(Signal::Answers, signals.get(Signal::Before));
        }
        signals.set(Signal::WindowCoverage, self.coverage(with(&before[..2]) | with(&after)));
        signals.set(Signal::EarlierCoverage, self.coverage(with(&before)));
        signals.set(Signal::Opens, previous.is_none());
        let thread = self.scan.threads[record.thread as usize];
        // A memory stands for a whole exchange, and is not marked down for having no conversation around it.
        let conversation = if record.is_turn() {
            thread.score / self.best_thread
        } else {
            signals.get(Signal::Text)
        };
        signals.set(Signal::Conversation, conversation * self.strength);
        overlap.window_mask = own.terms.any | before[0].terms.firm | after[0].terms.firm;
        overlap.thread_mask = thread.terms;
    }

    fn measure_voice(&self, record: &Record, passage: PassageId, signals: &mut Signals) {
        let (query, is_users) = (self.query, record.has(Record::FROM_USER));
        signals.set(Signal::Role, is_users);
        signals.set(Signal::OwnWord, is_users && query.cues.is_first_person);
        // A memory has no speaker, but may be about one.
        let names = |name| record.speaker == 0 && self.index.words_of(passage).contains(name);
        if query.speakers.contains(&record.speaker) || query.speaker_words.iter().any(names) {
            signals.set(Signal::Speaker, 1.0 / query.speakers.len() as f32);
            signals.set(Signal::SpeakerText, signals.get(Signal::Text));
        }
        signals.set(Signal::Asks, record.has(Record::ENDS_IN_QUESTION));
        signals.set(Signal::FirstPerson, record.has(Record::FIRST_PERSON));
        signals.set(
            Signal::Reports,
            f32::from(record.has(Record::REPORTS))
                * if query.cues.points_back { 1.0 } else { 0.35 },
        );
        signals.set(Signal::Memory, !record.is_turn());
    }

    fn measure_time(&self, record: &Record, signals: &mut Signals) {
        if let Some(period) = self.query.period {
            signals.set(
                Signal::SaidThen,
                (-period.distance(record.day - 1, record.day) as f32 / 3.0).exp(),
            );
            let (first, days) =
                (record.day + i32::from(record.mentioned_from), i32::from(record.mentioned_days));
            signals.set(
                Signal::MentionsThen,
                (1..=31).contains(&days) && period.distance(first, first + days - 1) == 0,
            );
        }
        signals.set(Signal::TellsWhen, self.query.cues.asks_when && record.mentioned_days > 0);
        let status: f32 = match record.age() {
            Age::Active => 1.0,
            Age::Cooling => 0.5,
            Age::Historic | Age::Resolved => 0.0,
        };
        signals.set(Signal::Status, status);
        signals.set(
            Signal::Recency,
            1.0 / (1.0 + (self.now_ms - record.time_ms).max(0) as f32 / (90 * DAY_MS) as f32),
        );
    }

    /// Returns the passage that fits best by words and meaning together.
    fn measure_meaning(&self, record: &Record, own: Matched, signals: &mut Signals) -> PassageId {
        const MAX_COMPARED: usize = 16;
        let (index, query) = (self.index, self.query);
        let (Some(meaning), Some(probe)) = (&index.meaning, &query.probe) else {
            return own.best_passage;
        };
        let fit = |&(cosine, passage): &(f32, PassageId)| {
            cosine + self.scan.cell(passage).score / self.best_text
        };
        let others =
            record.passages().take(MAX_COMPARED).filter(|&passage| passage != own.best_passage);
        let scored = others
            .chain([own.best_passage])
            .map(|passage| (meaning.passages.cosine(probe, passage), passage));
        let (cosine, passage) = scored
            .max_by(|a, b| fit(a).total_cmp(&fit(b)))
            .expect("the best passage is among them");

        // Cosines crowd between 0.2 and 0.7; doubled, they are on the other signals' scale.
        let unmatched = (1.0
            - query.sum(own.terms.firm, |term| term.weight) / query.weight.max(0.001))
        .max(0.0);
        signals.set(Signal::Meaning, 2.0 * cosine);
        signals.set(Signal::MeaningAlone, 2.0 * cosine * unmatched);
        let neighbour = |id: RecordId| {
            index
                .records
                .get(id as usize)
                .and_then(|it| it.passages().next())
                .map_or(cosine, |it| meaning.passages.cosine(probe, it))
        };
        signals.set(Signal::MeaningAround, neighbour(record.previous) + neighbour(record.next));
        // A text in another language can't share words with the query, so that is not held against it.
        if self.language != Some(index.passages[passage as usize].language) && own.terms.firm == 0 {
            signals.set(Signal::ForeignMeaning, 4.0 * (cosine - 0.2).max(0.0) * self.unwritten);
        }
        passage
    }

    /// The share of the query's identifiers that the record has, and whether it has a look-alike in place of one.
    fn identifiers(&self, passage: PassageId, mask: Mask) -> (f32, bool) {
        let terms = self
            .query
            .terms
            .iter()
            .enumerate()
            .filter(|(_, term)| term.identifier.as_ref().is_some_and(|text| text.len() >= 2));
        let (found, lacking) = (
            terms.clone().filter(|(bit, _)| mask >> bit & 1 == 1),
            terms.clone().filter(|(bit, _)| mask >> bit & 1 == 0),
        );
        let unasked = self
            .index
            .words_of(passage)
            .iter()
            .filter(|&&word| self.scan.term_of(self.query, word).is_none());
        let mut lacking = lacking
            .filter(|(_, term)| !term.is_quantity)
            .filter_map(|(_, term)| term.identifier.as_deref())
            .take(4);
        let is_near_miss = lacking.any(|asked| {
            unasked
                .clone()
                .any(|&word| looks_alike(asked, self.index.vocabulary.text(word & !PIECE_WORD)))
        });
        (found.count() as f32 / terms.count().max(1) as f32, is_near_miss)
    }
}

/// `8080` for `80`, `192.168.1.100` for `192.168.1.10`, `SN-4471-B` for `SN-4471-A`, `PROJ-987` for `PROJ-1243`.
fn looks_alike(asked: &str, stored: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    if asked.len().abs_diff(stored.len()) > 2 || !stored.contains(|c: char| is_digit(c) || c == '/')
    {
        return false;
    }
    if asked.chars().all(is_digit) {
        let is_one_off = asked.len() >= 4 && strsim::osa_distance(asked, stored) == 1;
        return stored.chars().all(is_digit)
            && (stored.starts_with(asked) || stored.ends_with(asked) || is_one_off);
    }
    let series = asked.trim_end_matches(is_digit);
    let is_same_series = series.ends_with('-') && series == stored.trim_end_matches(is_digit);
    is_same_series
        || asked.len() >= 5 && strsim::osa_distance(asked, stored) <= (asked.len() / 5).min(2)
}
