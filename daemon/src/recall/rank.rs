//! From a query to hits: gather candidates, measure each, and add up the weighted signals.

use std::cell::RefCell;

use super::candidates;
use super::index::Index;
use super::index::layout::{PassageId, Record, RecordId};
use super::judge::{Judge, Overlap};
use super::query::Query;
use super::scan::Scan;
use super::signals::{Signal, Signals};
use super::view::Sight;
use super::weights::Weights;

/// A search measures at least this many matches.
const SEARCH_MATCHES: usize = 36;
const A_WHILE_MS: i64 = 10 * 60 * 1000;

#[derive(Clone, Debug)]
pub struct Hit {
    pub record: RecordId,
    pub passage: PassageId,
    pub score: f32,
    pub signals: Signals,
    pub(super) overlap: Overlap,
}

impl Hit {
    pub fn signal(&self, signal: Signal) -> f32 {
        self.signals.get(signal)
    }

    fn raise(&mut self, signal: Signal, value: f32, weights: &Weights) {
        let gain = (value - self.signal(signal)).max(0.0);
        self.signals.set(signal, self.signal(signal) + gain);
        self.score += gain * weights.signals.get(signal);
    }
}

/// The best candidates, best first: a few times as many as `wanted`, if the store has them.
pub fn rank(
    sight: &Sight,
    query: &Query,
    weights: &Weights,
    wanted: usize,
    now_ms: i64,
) -> Vec<Hit> {
    thread_local!(static SCAN: RefCell<Scan> = RefCell::default());
    let index = sight.index;
    let mut hits: Vec<_> = SCAN.with_borrow_mut(|scan| {
        scan.run(index, query);
        let best = scan.best_records(
            sight,
            query,
            (2 * wanted).max(if sight.is_search() { SEARCH_MATCHES } else { 1 }),
        );
        let judge = Judge::new(index, query, scan, &best, now_ms);
        let measure = |record| {
            let (passage, signals, overlap) = judge.measure(record);
            Hit { record, passage, score: weights.score(&signals), signals, overlap }
        };
        let hits = candidates::gather(sight, query, &best).into_iter().map(measure).collect();
        // Now, while the cells are still in the processor's cache.
        scan.clean();
        hits
    });
    lift_conversations(index, &mut hits, weights);
    hits.retain(|hit| sight.shows(hit.passage));
    sort(index, &mut hits);
    hits.truncate(3 * wanted + 10);
    lift_linked(index, &mut hits, weights);
    lift_latest(index, query, &mut hits, weights);
    fold_quoted_turns(index, query, &mut hits, weights);
    sort(index, &mut hits);
    hits
}

/// Of equal scores, the later goes first.
fn sort(index: &Index, hits: &mut [Hit]) {
    // Rounded, so that the order does not hang on a sum's last bit.
    hits.sort_by_cached_key(|hit| {
        std::cmp::Reverse(((hit.score * 1e4) as i32, index.record(hit.record).time_ms, hit.record))
    });
}

/// What the user said on the matter speaks for the rest of that conversation.
fn lift_conversations(index: &Index, hits: &mut [Hit], weights: &Weights) {
    let mut bests = foldhash::HashMap::with_capacity_and_hasher(hits.len(), Default::default());
    for hit in hits.iter().filter(|hit| hit.signal(Signal::Role) > 0.0) {
        let (text, meaning) = bests.entry(index.record(hit.record).thread).or_insert((0.0, 0.0));
        (*text, *meaning) =
            (hit.signal(Signal::Text).max(*text), hit.signal(Signal::Meaning).max(*meaning));
    }
    for hit in hits {
        let (text, meaning) =
            bests.get(&index.record(hit.record).thread).copied().unwrap_or_default();
        hit.raise(Signal::ConversationText, text, weights);
        hit.raise(Signal::ConversationMeaning, meaning, weights);
    }
}

fn lift_linked(index: &Index, hits: &mut [Hit], weights: &Weights) {
    let is_memory = |hit: &&Hit| !index.record(hit.record).is_turn();
    let sources: Vec<_> = hits
        .iter()
        .take(5)
        .filter(is_memory)
        .map(|hit| (index.record(hit.record).row, hit.signal(Signal::Text)))
        .collect();
    for (row, strength) in sources {
        let linked = index.links.get(row);
        for hit in hits
            .iter_mut()
            .filter(|hit| is_memory(&&**hit) && linked.contains(&index.record(hit.record).row))
        {
            hit.raise(Signal::Links, strength, weights);
        }
    }
}

/// Asked about the present, the user's later statements on a matter go before the earlier ones.
fn lift_latest(index: &Index, query: &Query, hits: &mut [Hit], weights: &Weights) {
    let is_statement = |hit: &Hit| {
        let record = index.record(hit.record);
        record.has(Record::FROM_USER) && !record.has(Record::ENDS_IN_QUESTION)
    };
    let Some(best) =
        hits.first().filter(|best| is_statement(best) && best.signal(Signal::Coverage) > 0.65)
    else {
        return;
    };
    if query.cues.points_back || query.period.is_some() || !query.speakers.is_empty() {
        return;
    }
    let (mask, time_ms) = (best.overlap.mask, index.record(best.record).time_ms);
    let is_later_on_it = |hit: &&mut Hit| {
        is_statement(hit)
            && hit.overlap.mask & mask == mask
            && index.record(hit.record).time_ms > time_ms + A_WHILE_MS
    };
    if let Some(latest) = hits
        .iter_mut()
        .take(10)
        .filter(is_later_on_it)
        .max_by_key(|hit| index.record(hit.record).time_ms)
    {
        latest.raise(Signal::Latest, 1.0, weights);
    }
}

/// A memory takes the place of the turn that it quotes, unless the turn matched for something else that it says.
fn fold_quoted_turns(index: &Index, query: &Query, hits: &mut Vec<Hit>, weights: &Weights) {
    let mut replaced = Vec::new();
    for at in 0..hits.len() {
        let memory = index.record(hits[at].record);
        for turn in index
            .quotes
            .get(memory.row)
            .iter()
            .filter(|_| !memory.is_turn())
            .filter_map(|&row| index.turn_record(row))
        {
            let Some(quoted) = hits.iter().find(|hit| hit.record == turn) else { continue };
            let weight = |mask| query.sum(mask, |term| term.weight);
            if 2.0 * weight(quoted.overlap.mask & hits[at].overlap.mask)
                >= weight(quoted.overlap.mask)
            {
                let lead =
                    (quoted.score - hits[at].score).max(0.0) + hits[at].signal(Signal::Quoted);
                hits[at].raise(Signal::Quoted, lead, weights);
                replaced.push(turn);
            }
        }
    }
    hits.retain(|hit| !replaced.contains(&hit.record));
}
