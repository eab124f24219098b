//! From a query to hits: gather candidates, measure each, and add up the weighted signals.

use std::cell::RefCell;

use super::index::Index;
use super::index::layout::{PassageId, Record, RecordId};
use super::knob;
use super::query::Query;
use super::scan::Scan;
use super::signals::{Judge, Overlap, Signal, Signals};
use super::view::Sight;
use super::weights::Weights;
use crate::model::DAY_MS;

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
        self.signals[signal as usize]
    }

    fn raise(&mut self, signal: Signal, value: f32, weights: &Weights) {
        let gain = (value - self.signal(signal)).max(0.0);
        self.signals[signal as usize] += gain;
        self.score += gain * weights.signals[signal as usize];
    }
}

/// Every candidate, best first. There are more than `wanted` if the store has them.
pub fn rank(
    sight: &Sight,
    query: &Query,
    weights: &Weights,
    wanted: usize,
    now_ms: i64,
) -> Vec<Hit> {
    thread_local!(static SCAN: RefCell<Scan> = RefCell::default());
    let index = sight.index;
    let mut hits = SCAN.with_borrow_mut(|scan| {
        scan.run(index, query);
        let best = scan.best_records(sight, query, (2 * wanted).max(knob!("CANDS", 40.0) as usize));
        let known_weight = query
            .terms
            .iter()
            .filter(|term| !term.variants.is_empty())
            .map(|term| term.weight)
            .sum::<f32>();
        let mut judge =
            Judge { index, query, scan, now_ms, best_text: 0.0, best_thread: 0.0, known_weight };
        let highest = |score: &dyn Fn(RecordId) -> f32| {
            best.iter().map(|&id| score(id)).fold(f32::MIN_POSITIVE, f32::max)
        };
        let best_text = highest(&|id| judge.matched(id).score);
        judge.best_thread = highest(&|id| scan.threads[index.record(id).thread as usize].score);
        // The best of poor matches is still poor, and must leave room for meaning.
        judge.best_text = best_text.max(query.weight * knob!("FLOOR", 0.35)).max(f32::MIN_POSITIVE);
        judge.best_thread *= judge.best_text / best_text.max(0.01);
        judge.known_weight =
            known_weight.max(query.weight * knob!("KNOWN", 0.7)).max(f32::MIN_POSITIVE);

        let measure = |record| {
            let (passage, signals, overlap) = judge.measure(record);
            Hit { record, passage, score: weights.score(&signals), signals, overlap }
        };
        candidates(sight, query, &best, weights).into_iter().map(measure).collect::<Vec<_>>()
    });
    hits.retain(|hit| sight.shows(hit.passage));
    sort(index, &mut hits);
    lift_best_of_each_conversation(index, &mut hits, weights);
    lift_linked(index, &mut hits, weights);
    lift_latest(index, query, &mut hits, weights);
    fold_quoted_turns(index, query, &mut hits, weights);
    sort(index, &mut hits);
    hits
}

fn sort(index: &Index, hits: &mut [Hit]) {
    let time = |hit: &Hit| (index.record(hit.record).time_ms, hit.record);
    hits.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| time(b).cmp(&time(a))));
}

/// The best matches, the turns around them, what is near in meaning, and what was said on the date asked about.
fn candidates(sight: &Sight, query: &Query, best: &[RecordId], weights: &Weights) -> Vec<RecordId> {
    let index = sight.index;
    let mut ids = best.to_vec();
    // Who asks for one word or address wants that, not the talk around it.
    let is_lookup =
        query.terms.iter().filter(|term| !term.is_piece && term.identifier.is_none()).count()
            <= usize::from(query.word_count == 1);
    if !is_lookup || query.cues.is_question {
        for (place, &id) in best.iter().enumerate().take(best.len().div_ceil(2).max(8)) {
            let reach = if place < 8 { 2 } else { 1 };
            for step in [|it: &Record| it.previous, |it: &Record| it.next] {
                let walk =
                    std::iter::successors(Some(id), |&id| index.records.get(id as usize).map(step));
                ids.extend(
                    walk.skip(1).take(reach).filter(|&id| (id as usize) < index.records.len()),
                );
            }
        }
    }
    if let (Some(meaning), Some(probe)) = (&index.meaning, &query.probe)
        && weights.signals[Signal::Meaning as usize] != 0.0
    {
        let record_of = |passage: PassageId| index.passages[passage as usize].record;
        let admits = |passage: PassageId| {
            sight.sees_thread(index.passage_threads[passage as usize])
                && sight.sees(record_of(passage))
        };
        let nearest = meaning.nearest(probe, knob!("NEAREST", 16.0) as usize, admits);
        ids.extend(
            nearest
                .into_iter()
                .filter(|&(cosine, _)| cosine >= knob!("MINCOS", 0.3))
                .map(|(_, passage)| record_of(passage)),
        );
    }
    if let Some(period) =
        query.period.filter(|period| period.last - period.first < 7 || best.len() < 10)
    {
        let threads = (0..index.threads.len() as u32).rev().filter(|&id| {
            let thread = &index.threads[id as usize];
            period.distance(thread.first_day, thread.last_day) == 0 && sight.sees_thread(id)
        });
        let turns = |id: u32| {
            let back = |&id: &RecordId| {
                Some(index.record(id).previous).filter(|&id| (id as usize) < index.records.len())
            };
            std::iter::successors(Some(index.threads[id as usize].last_record), back)
        };
        ids.extend(
            threads
                .flat_map(turns)
                .filter(|&id| period.distance(index.record(id).day, index.record(id).day) == 0)
                .take(32),
        );
    }
    ids.sort_unstable();
    ids.dedup();
    ids.retain(|&id| sight.sees(id));
    ids
}

/// One conversation should not fill the list while another has an answer too.
fn lift_best_of_each_conversation(index: &Index, hits: &mut [Hit], weights: &Weights) {
    let mut seen = foldhash::HashSet::default();
    for hit in hits.iter_mut().filter(|hit| seen.insert(index.record(hit.record).thread)) {
        hit.raise(Signal::BestInConversation, 1.0, weights);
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
        hits.first().filter(|best| is_statement(best) && best.signal(Signal::TurnCoverage) > 0.65)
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
            && index.record(hit.record).time_ms > time_ms + DAY_MS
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
