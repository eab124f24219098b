//! The first stage of a query: BM25 over passages and conversations, and the choice of candidates.

use std::sync::LazyLock;

use super::index::Index;
use super::index::layout::{PIECE_WORD, PassageId, Posting, Record, RecordId, ThreadId};
use super::keep_best;
use super::query::{Mask, Query};
use super::variants::Variant;
use super::view::Sight;

/// A passage's or conversation's score so far, and the terms that gave it.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub score: f32,
    pub terms: Matches,
}

/// The terms that a text has at all, and those of them that it has as the same word.
#[derive(Clone, Copy, Debug, Default)]
pub struct Matches {
    pub any: Mask,
    pub firm: Mask,
}

impl std::ops::BitOr for Matches {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { any: self.any | other.any, firm: self.firm | other.firm }
    }
}

#[derive(Clone, Copy, Default)]
pub struct ThreadCell {
    pub score: f32,

    pub terms: Mask,
    /// How often the current term occurs.
    count: f32,
}

/// Kept between queries and cleaned by what was touched, so a query costs nothing for what it does not match.
#[derive(Default)]
pub struct Scan {
    pub passages: Vec<Cell>,
    pub threads: Vec<ThreadCell>,
    touched_passages: Vec<PassageId>,
    touched_threads: Vec<ThreadId>,

    /// By word: its place in `variants`, plus one.
    word_variants: Vec<u16>,
    /// Each with its term.
    variants: Vec<(Variant, u8)>,
}

/// BM25's term factor, by a posting's low byte. The pivot is fixed, since passages are bounded in length.
static SATURATION: LazyLock<[f32; 256]> = LazyLock::new(|| {
    let (k1, b, pivot) = (0.5, 0.35, 20.0);
    std::array::from_fn(|byte| {
        let (count, length) = Posting::count_and_length(byte as u8);
        count * (k1 + 1.0) / (count + k1 * (1.0 - b + b * length / pivot))
    })
});

impl Scan {
    pub fn run(&mut self, index: &Index, query: &Query) {
        self.reset(index);
        // Terms come rarest first. Past this much work, the commonest would add only time.
        let mut budget = 50_000 + index.passages.len() / 3;
        for (bit, term) in query.terms.iter().enumerate() {
            for variant in term.variants.iter().rev() {
                self.variants.push((*variant, bit as u8));
                let slot = &mut self.word_variants[variant.word as usize];
                if *slot == 0 || self.variants[*slot as usize - 1].0.strength < variant.strength {
                    *slot = self.variants.len() as u16;
                }
            }
            if term.postings <= budget || self.touched_passages.is_empty() {
                budget = budget.saturating_sub(term.postings);
                self.add_term(index, query, bit);
            }
        }
    }

    /// The term that a passage's word counts for, and how strongly.
    pub fn term_of(&self, query: &Query, word: u32) -> Option<(usize, Variant)> {
        let (variant, bit) = self.variants
            [usize::from(self.word_variants[(word & !PIECE_WORD) as usize].checked_sub(1)?)];
        (word & PIECE_WORD == 0 || !query.terms[bit as usize].is_piece)
            .then_some((bit.into(), variant))
    }

    fn add_term(&mut self, index: &Index, query: &Query, bit: usize) {
        let (term, flag, saturation) = (&query.terms[bit], 1 << bit, &*SATURATION);
        let excluded = if term.is_piece { Posting::PIECE } else { 0 };
        let mut threads = Vec::new();
        for variant in &term.variants {
            let weight = term.weight * variant.strength;
            let terms = Matches { any: flag, firm: if variant.is_firm() { flag } else { 0 } };
            for &posting in index.postings.get(variant.word) {
                let passage = Posting::passage(posting);
                let cell = &mut self.passages[passage as usize];
                if cell.terms.any & flag != 0 || posting & excluded != 0 {
                    continue;
                }
                if cell.terms.any == 0 {
                    self.touched_passages.push(passage);
                }
                let factor = saturation[usize::from(posting as u8)];
                *cell = Cell { score: cell.score + weight * factor, terms: cell.terms | terms };

                let id = index.passage_threads[passage as usize];
                let thread = &mut self.threads[id as usize];
                if thread.count == 0.0 {
                    threads.push(id);
                    self.touched_threads.extend((thread.score == 0.0).then_some(id));
                }
                // Many weak matches must not add up to a firm one.
                thread.count += factor * variant.strength * variant.strength;
                thread.terms |= terms.firm;
            }
        }
        let (k1, b, pivot) = (1.4, 0.7, 100.0);
        // A word that every conversation has does not tell them apart.
        let holders =
            threads.iter().filter(|&&id| self.threads[id as usize].terms & flag != 0).count();
        let weight = term.weight * (1.0 - holders as f32 / (index.threads.len() as f32 + 5.0));
        for id in threads {
            let thread = &mut self.threads[id as usize];
            let half_way =
                k1 * (1.0 - b + b * index.threads[id as usize].word_count as f32 / pivot);
            let count = std::mem::take(&mut thread.count);
            thread.score += weight * count / (count + half_way);
        }
    }

    /// The visible records with the best passages, best first. The date, the speaker and the
    /// user's voice count here already, or they would have nothing to lift later.
    pub fn best_records(&self, sight: &Sight, query: &Query, count: usize) -> Vec<RecordId> {
        const USER: f32 = 1.25;
        let speaker = if query.speakers.is_empty() { 1.0 } else { 1.4 };
        let date = if query.period.is_some() { 2.0 } else { 1.0 };
        let index = sight.index;
        let mut best: Vec<(f32, RecordId)> = Vec::with_capacity(4 * count);
        let mut floor = 0.0;
        // The rarest term's passages come first, and raise the floor soonest.
        for &passage in &self.touched_passages {
            let score = self.passages[passage as usize].score;
            if score * USER * speaker * date < floor || !sight.sees_thread(index.thread_of(passage))
            {
                continue;
            }
            let id = index.passages[passage as usize].record;
            let record = index.record(id);
            let lift = |factor: f32, applies: bool| if applies { factor } else { 1.0 };
            let score = score
                * lift(USER, record.has(Record::FROM_USER))
                * lift(speaker, query.speakers.contains(&record.speaker))
                * lift(
                    date,
                    query
                        .period
                        .is_some_and(|period| period.distance(record.day - 7, record.day) == 0),
                );
            if score < floor || !sight.sees(id) {
                continue;
            }
            match best.last_mut() {
                Some(last) if last.1 == id => last.0 = last.0.max(score),
                _ => best.push((score, id)),
            }
            if best.len() == 4 * count {
                keep_distinct(&mut best, count);
                floor = best.get(count - 1).map_or(floor, |last| last.0);
            }
        }
        keep_distinct(&mut best, count);
        best.into_iter().map(|(_, id)| id).collect()
    }

    fn reset(&mut self, index: &Index) {
        self.touched_passages.drain(..).for_each(|id| self.passages[id as usize] = Cell::default());
        self.touched_threads
            .drain(..)
            .for_each(|id| self.threads[id as usize] = ThreadCell::default());
        self.variants
            .drain(..)
            .for_each(|(variant, _)| self.word_variants[variant.word as usize] = 0);
        self.passages.resize(index.passages.len(), Cell::default());
        self.threads.resize(index.threads.len(), ThreadCell::default());
        self.word_variants.resize(index.vocabulary.len(), 0);
    }
}

/// One long turn must not fill every place with its passages.
fn keep_distinct(best: &mut Vec<(f32, RecordId)>, count: usize) {
    best.sort_unstable_by(|a, b| a.1.cmp(&b.1).then(b.0.total_cmp(&a.0)));
    best.dedup_by_key(|(_, id)| *id);
    keep_best(best, count);
}
