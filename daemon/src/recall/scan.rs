//! The first stage of a query: BM25 over passages and conversations, and the choice of candidates.

use std::cmp::Reverse;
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

/// The matched passages' cells. A query finds the processor's caches cold, so
/// the cells lie side by side, and a first match reads nothing but one bit.
#[derive(Default)]
struct Cells {
    is_matched: Vec<u64>,
    /// By passage: where its cell is. Only valid for a matched one.
    places: Vec<u32>,
    cells: Vec<(PassageId, Cell)>,
}

impl Cells {
    fn place(&self, passage: PassageId) -> Option<usize> {
        (self.is_matched[passage as usize / 64] >> (passage % 64) & 1 == 1)
            .then(|| self.places[passage as usize] as usize)
    }

    fn get_or_add(&mut self, passage: PassageId) -> &mut Cell {
        let place = self.place(passage).unwrap_or_else(|| {
            self.is_matched[passage as usize / 64] |= 1 << (passage % 64);
            self.places[passage as usize] = self.cells.len() as u32;
            self.cells.push((passage, Cell::default()));
            self.cells.len() - 1
        });
        &mut self.cells[place].1
    }
}

/// Kept between queries and cleaned by what was touched, so a query costs next to nothing for what it does not match.
#[derive(Default)]
pub struct Scan {
    passages: Cells,
    pub threads: Vec<ThreadCell>,
    touched_threads: Vec<ThreadId>,
    /// Scratch space, which in a large store is too big to allocate each time.
    owners: Vec<ThreadId>,
    ranked: Vec<Reverse<u64>>,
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
        // In case the last query panicked.
        self.clean();
        self.passages.is_matched.resize(index.passages.len().div_ceil(64), 0);
        self.passages.places.resize(index.passages.len(), 0);
        self.threads.resize(index.threads.len(), ThreadCell::default());
        self.word_variants.resize(index.vocabulary.len(), 0);
        // Terms come rarest first. Past this much work, the commonest would add only time.
        let mut budget = 50_000 + index.passages.len() / 8;
        for (bit, term) in query.terms.iter().enumerate() {
            for variant in term.variants.iter().rev() {
                self.variants.push((*variant, bit as u8));
                let slot = &mut self.word_variants[variant.word as usize];
                if *slot == 0 || self.variants[*slot as usize - 1].0.strength < variant.strength {
                    *slot = self.variants.len() as u16;
                }
            }
            if term.postings <= budget || self.passages.cells.is_empty() {
                budget = budget.saturating_sub(term.postings);
                self.add_term(index, query, bit);
            }
        }
    }

    pub fn cell(&self, passage: PassageId) -> Cell {
        self.passages.place(passage).map(|place| self.passages.cells[place].1).unwrap_or_default()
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
        let (first_thread, owners) = (self.touched_threads.len(), &mut self.owners);
        for variant in &term.variants {
            let (postings, weight) =
                (index.postings.get(variant.word), term.weight * variant.strength);
            let terms = Matches { any: flag, firm: if variant.is_firm() { flag } else { 0 } };
            // In a loop without branches, these scattered reads overlap.
            owners.clear();
            owners
                .extend(postings.iter().map(|&posting| index.thread_of(Posting::passage(posting))));
            for (&posting, &id) in
                postings.iter().zip(&*owners).filter(|&(posting, _)| posting & excluded == 0)
            {
                let cell = self.passages.get_or_add(Posting::passage(posting));
                if cell.terms.any & flag != 0 {
                    continue;
                }
                let factor = saturation[usize::from(posting as u8)];
                *cell = Cell { score: cell.score + weight * factor, terms: cell.terms | terms };

                let thread = &mut self.threads[id as usize];
                if thread.count == 0.0 {
                    self.touched_threads.push(id);
                }
                // Many weak matches must not add up to a firm one.
                thread.count += factor * variant.strength * variant.strength;
                thread.terms |= terms.firm;
            }
        }
        let threads = &self.touched_threads[first_thread..];
        let (k1, b, pivot) = (1.4, 0.7, 100.0);
        // A word that every conversation has does not tell them apart.
        let holders =
            threads.iter().filter(|&&id| self.threads[id as usize].terms & flag != 0).count();
        let weight = term.weight * (1.0 - holders as f32 / (index.threads.len() as f32 + 5.0));
        for &id in threads {
            let thread = &mut self.threads[id as usize];
            let half_way =
                k1 * (1.0 - b + b * index.threads[id as usize].word_count as f32 / pivot);
            let count = std::mem::take(&mut thread.count);
            thread.score += weight * count / (count + half_way);
        }
    }

    /// The visible records with the best passages, best first. The date, the speaker and the
    /// user's voice count here already, or they would have nothing to lift later.
    pub fn best_records(&mut self, sight: &Sight, query: &Query, count: usize) -> Vec<RecordId> {
        let (index, mut ranked) = (sight.index, std::mem::take(&mut self.ranked));
        let lifted = |passage: PassageId| {
            let id = index.passages[passage as usize].record;
            let record = index.record(id);
            let lift = |factor: f32, applies: bool| if applies { factor } else { 1.0 };
            let lift = lift(1.25, record.has(Record::FROM_USER))
                * lift(1.4, query.speakers.contains(&record.speaker))
                * lift(
                    2.0,
                    query
                        .period
                        .is_some_and(|period| period.distance(record.day - 7, record.day) == 0),
                );
            sight.sees(id).then_some((self.cell(passage).score * lift, id))
        };
        // A positive float's bits sort as it does. Of equal scores, the later passage wins.
        let key = |&(passage, cell): &(PassageId, Cell)| {
            Reverse(u64::from(cell.score.to_bits()) << 32 | u64::from(passage))
        };
        ranked.clear();
        ranked.extend(self.passages.cells.iter().map(key));

        // Records are far apart in memory, so only the leading passages' are looked at, and more only if those won't do.
        let (mut rest, mut best) = (&mut ranked[..], Vec::new());
        let mut step = count * if query.period.is_some() { 12 } else { 3 };
        while best.len() < count && !rest.is_empty() {
            if step < rest.len() {
                rest.select_nth_unstable(step);
            }
            let leading = rest
                .split_off_mut(..step.min(rest.len()))
                .unwrap_or_default()
                .iter()
                .map(|key| key.0 as PassageId);
            best.extend(
                leading
                    .filter(|&passage| sight.sees_thread(index.thread_of(passage)))
                    .filter_map(lifted),
            );
            // One long turn must not fill every place with its passages.
            best.sort_unstable_by_key(|&(score, id)| (id, Reverse(score.to_bits())));
            best.dedup_by_key(|(_, id)| *id);
            drop_repeated_questions(
                index,
                &mut best,
                if sight.is_search() { count / 2 } else { 2 },
            );
            step *= 4;
        }
        self.ranked = ranked;
        keep_best(&mut best, count);
        best.into_iter().map(|(_, id)| id).collect()
    }

    pub fn clean(&mut self) {
        self.passages.is_matched.fill(0);
        self.passages.cells.clear();
        self.touched_threads
            .drain(..)
            .for_each(|id| self.threads[id as usize] = ThreadCell::default());
        self.variants
            .drain(..)
            .for_each(|(variant, _)| self.word_variants[variant.word as usize] = 0);
    }
}

/// A question that is asked again and again must leave room for its answer. Those that score the same are taken for one.
fn drop_repeated_questions(index: &Index, best: &mut Vec<(f32, RecordId)>, most_kept: usize) {
    let asks = |id: RecordId| index.record(id).has(Record::ONLY_ASKS);
    let mut questions: Vec<_> = best.iter().copied().filter(|&(_, id)| asks(id)).collect();
    questions.sort_unstable_by_key(|&(score, id)| (score.to_bits(), Reverse(id)));
    let surplus =
        questions.chunk_by(|a, b| a.0 == b.0).flat_map(|same| same.iter().skip(most_kept));
    let mut dropped: Vec<_> = surplus.map(|&(_, id)| id).collect();
    dropped.sort_unstable();
    best.retain(|(_, id)| dropped.binary_search(id).is_err());
}
