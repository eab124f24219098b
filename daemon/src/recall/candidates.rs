//! Which records are worth measuring, beside those that match the query's words best.

use super::index::Index;
use super::index::layout::{PassageId, Record, RecordId};
use super::query::Query;
use super::view::Sight;

const NEAREST: usize = 12;
const LEAST_COSINE: f32 = 0.25;
const DATED: usize = 32;
const TOLD_WITHIN_DAYS: i32 = 2;

/// The best matches, the turns around them, what is near in meaning, and what was said on the date asked about.
pub fn gather(sight: &Sight, query: &Query, best: &[RecordId]) -> Vec<RecordId> {
    let (index, is_thorough) = (sight.index, sight.is_search());
    let near = near_in_meaning(sight, query, if is_thorough { NEAREST } else { NEAREST / 2 });
    let mut ids = [best, &near].concat();
    // Who asks for one word or address wants that, not the talk around it.
    let words =
        query.terms.iter().filter(|term| !term.is_piece && term.identifier.is_none()).count();
    if words > usize::from(query.word_count == 1) || query.cues.is_question {
        for (place, &id) in best.iter().enumerate().chain(near.iter().take(4).map(|id| (10, id))) {
            // Only hits close to the best are injected, and a far neighbour is never that.
            let reach = match (place, is_thorough) {
                (0..4, true) => 6,
                (4..12, true) | (0..2, false) => 2,
                (12..24, true) | (2..6, false) => 1,
                _ => continue,
            };
            let around = walk(index, id, |it| it.previous)
                .take(reach + 1)
                .chain(walk(index, id, |it| it.next).take(reach + 1));
            ids.extend(around.filter(|&id| place < 12 || is_by_whom_asked(index, query, id)));
        }
    }
    ids.extend(said_then(sight, query));
    if best.is_empty() && !query.speakers.is_empty() {
        // "What did Ada say?" has nothing else to go by.
        let latest = (0..index.records.len() as RecordId).rev().take(20_000);
        ids.extend(
            latest.filter(|&id| query.speakers.contains(&index.record(id).speaker)).take(DATED),
        );
    }
    ids.sort_unstable();
    ids.dedup();
    ids.retain(|&id| sight.sees(id));
    ids
}

/// The record, and those after it in one direction.
fn walk(
    index: &Index,
    start: RecordId,
    step: fn(&Record) -> RecordId,
) -> impl Iterator<Item = RecordId> {
    std::iter::successors(Some(start), move |&id| {
        Some(step(index.record(id))).filter(|&next| (next as usize) < index.records.len())
    })
}

fn is_by_whom_asked(index: &Index, query: &Query, id: RecordId) -> bool {
    query.speakers.is_empty()
        || index.record(id).speaker == 0
        || query.speakers.contains(&index.record(id).speaker)
}

fn near_in_meaning(sight: &Sight, query: &Query, count: usize) -> Vec<RecordId> {
    let index = sight.index;
    let Some((meaning, probe)) = index.meaning.as_ref().zip(query.probe.as_ref()) else {
        return Vec::new();
    };
    let record_of = |passage: PassageId| index.passages[passage as usize].record;
    let admits = |passage| {
        sight.sees_thread(index.thread_of(passage))
            && is_by_whom_asked(index, query, record_of(passage))
            && sight.sees(record_of(passage))
    };
    meaning
        .passages
        .nearest(probe, count, LEAST_COSINE, &admits)
        .into_iter()
        .map(|(_, passage)| record_of(passage))
        .collect()
}

/// Some of the turns from the days asked about, latest first.
fn said_then(sight: &Sight, query: &Query) -> Vec<RecordId> {
    let index = sight.index;
    let Some(period) = query.period.filter(|period| period.last - period.first <= 31) else {
        return Vec::new();
    };
    let is_then = |first: i32, last: i32| period.distance(first - TOLD_WITHIN_DAYS, last) == 0;
    let threads = (0..index.threads.len() as u32).rev().map(|id| (id, &index.threads[id as usize]));
    let threads = threads.filter(|&(id, thread)| {
        is_then(thread.first_day, thread.last_day) && sight.sees_thread(id)
    });
    let turns = threads
        .flat_map(|(_, thread)| walk(index, thread.last_record, |it| it.previous))
        .take(2000);
    turns
        .filter(|&id| {
            is_then(index.record(id).day, index.record(id).day)
                && is_by_whom_asked(index, query, id)
        })
        .take(DATED)
        .collect()
}
