//! `search --as-of`: what held at an earlier time.

use anyhow::{Result, anyhow};
use jiff::civil::Time;
use memd_proto::command::Search;
use memd_proto::message::Caller;

use super::notes::Reader;
use super::{Engine, Found};
use crate::model::{Kind, Memory, Moment, Standing};
use crate::recall::index::Index;
use crate::recall::{Query, Sight, View, rank};
use crate::store::Store;

/// Of today's index, beside all that has changed since.
const CANDIDATES: usize = 30;

impl Engine {
    /// The index holds only what is current, so its best hits are ranked again together with all that is not.
    pub async fn search_as_of(
        &self,
        caller: &Caller,
        search: Search,
        date: &str,
    ) -> Result<Vec<Found>> {
        let mut then =
            Moment::parse(date, &self.clock.zone).map_err(|cause| anyhow!("--as-of: {cause}"))?;
        if !date.contains(':') {
            then = self.clock.at(self.clock.next_ms(Time::midnight(), then.ms) - 1);
        }
        let place = self.place(caller);
        let mut view = {
            let store = self.reader.lock();
            self.filtered(
                &store,
                caller,
                self.view(&store, &caller.namespace, &place)?,
                &search.filters,
            )?
        };
        let (index, weights, text) =
            (self.index.clone(), self.weights.read().clone(), search.query.join(" "));
        self.read_apart(move |store| {
            let wanted = search.limit as usize;
            let best = |index: &Index, view: &View, count| {
                rank(
                    &Sight::new(index, view),
                    &Query::new(index, &text, then.date(), &weights),
                    &weights,
                    count,
                    then.ms,
                )
            };
            let statements = View {
                kinds: Kind::STATEMENTS.to_vec(),
                times_ms: i64::MIN..i64::MAX,
                ..view.clone()
            };
            view.times_ms.end = view.times_ms.end.min(then.ms + 1);
            let (records, table) = {
                let index = index.read();
                let hits = [&statements, &View { kinds: vec![Kind::Turn], ..view.clone() }]
                    .map(|view| best(&index, view, CANDIDATES.max(wanted)));
                (
                    hits.iter().flatten().map(|hit| *index.record(hit.record)).collect::<Vec<_>>(),
                    index.table(),
                )
            };

            let (mut turns, mut today) = (Vec::new(), Vec::new());
            for namespace in view.shared.iter().chain([&view.namespace]) {
                today.extend(store.memories_with_past(namespace)?);
            }
            for record in records {
                if record.is_turn() {
                    turns.extend(store.turn(record.row)?);
                } else {
                    today.extend(store.memory(record.row)?);
                }
            }
            turns.sort_by_key(|stored| stored.row);
            today.retain(|memory| view.projects.admit(memory.project));
            today.sort_by_key(|memory| memory.uid);
            today.dedup_by_key(|memory| memory.uid);
            let memories =
                today.into_iter().filter_map(|memory| as_it_was(store, memory, then).transpose());
            let memories = memories.collect::<Result<Vec<_>>>()?;

            let past = Index::of(&turns, &memories, table)?;
            let hits = best(&past, &view, wanted);
            let found = hits.iter().filter_map(|hit| {
                let record = past.record(hit.record);
                let found = match record.is_turn() {
                    true => Found::of_turn(turns.iter().find(|stored| stored.row == record.row)?),
                    false => Found::of_memory(&memories[record.row as usize]),
                };
                Some(
                    found
                        .cut_to(&past.passages[hit.passage as usize])
                        .scored(hit, search.explain.then_some(&weights)),
                )
            });
            let mut found: Vec<_> = found.take(wanted).collect();
            Reader {
                store,
                namespace: &view.namespace,
                place: &place,
                projects: view.projects,
                now: then,
            }
            .annotate(&mut found)?;
            Ok(found)
        })
        .await
    }
}

/// The version of the memory that held then, if one did.
fn as_it_was(store: &Store, today: Memory, then: Moment) -> Result<Option<Memory>> {
    if today.standing == Standing::Archived || today.until.is_some_and(|until| until.ms <= then.ms)
    {
        return Ok(None);
    }
    let mut until = today.until;
    for (_, version) in store.versions_of(today.uid)?.into_iter().rev() {
        let first = version.first_said();
        if first.ms <= then.ms {
            let standing =
                if version.text == today.text { today.standing } else { Standing::Superseded };
            let time = if version.time.ms <= then.ms { version.time } else { first };
            return Ok(Some(Memory { time, until, standing, ..version }));
        }
        until = Some(first);
    }
    Ok(None)
}
