//! `search` and `list`, and the filters that they share with `prefetch`.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use memd_proto::command::{Filters, List, Search};
use memd_proto::message::Caller;

use super::lookup::Lookup;
use super::notes::Reader;
use super::{Engine, Found, LinkView};
use crate::model::{Age, DAY_MS, Edge, End, Kind, Memory, Moment, taxonomy};
use crate::project::Place;
use crate::recall::{Projects, Purpose, Query, Sight, View, rank};
use crate::store::Store;

impl Engine {
    pub fn search(&self, caller: &Caller, search: &Search) -> Result<Vec<Found>> {
        let (store, place, now) = (self.reader.lock(), self.place(caller), self.clock.now());
        store.atomically(|| {
            let view = self.filtered(
                &store,
                caller,
                self.view(&store, &caller.namespace, &place)?,
                &search.filters,
            )?;
            let (index, weights) = (self.index.read(), self.weights.read());
            let query = Query::new(&index, &search.query.join(" "), now.date(), &weights);
            let hits =
                rank(&Sight::new(&index, &view), &query, &weights, search.limit as usize, now.ms);
            let found = hits.iter().filter_map(|hit| {
                Found::of_hit(&store, &index, hit, search.explain.then_some(&*weights)).transpose()
            });
            let mut found = found.take(search.limit as usize).collect::<Result<Vec<_>>>()?;
            self.annotate(&store, &view, &place, &mut found)?;
            Ok(found)
        })
    }

    pub async fn list(&self, caller: &Caller, list: &List) -> Result<Vec<Found>> {
        self.list_of_age(caller, list, None).await
    }

    pub async fn list_of_age(
        &self,
        caller: &Caller,
        list: &List,
        age: Option<Age>,
    ) -> Result<Vec<Found>> {
        let place = self.place(caller);
        let mut view = {
            let store = self.reader.lock();
            self.filtered(
                &store,
                caller,
                self.view(&store, &caller.namespace, &place)?,
                &list.filters,
            )?
        };
        if view.kinds.is_empty() {
            view.kinds = Kind::MEMORIES.to_vec();
        }
        let (index, limit, is_pins_only) =
            (self.index.clone(), list.limit.unwrap_or(u32::MAX) as usize, list.pinned);
        let (now, offset, namespace) =
            (self.clock.now(), list.offset as usize, caller.namespace.clone());
        self.read_apart(move |store| {
            let mut records: Vec<_> = {
                let index = index.read();
                let sight = Sight::new(&index, &view);
                let ids = (0..index.records.len() as u32).filter(|id| {
                    sight.sees(*id)
                        && age.is_none_or(|age| index.record(*id).age() == age)
                        && (!is_pins_only || index.summary.pins.contains(id))
                });
                ids.map(|id| index.record(id))
                    .map(|record| (record.time_ms, record.row, record.is_turn()))
                    .collect()
            };
            records.sort_unstable_by(|a, b| b.cmp(a));
            let read = |&(_, row, is_turn): &(i64, u32, bool)| {
                Found::of_row(store, row, is_turn).transpose()
            };
            let mut found = store.atomically(|| {
                records.iter().skip(offset).take(limit).filter_map(read).collect::<Result<Vec<_>>>()
            })?;
            Reader { store, namespace: &namespace, place: &place, projects: view.projects, now }
                .annotate(&mut found)?;
            Ok(found)
        })
        .await
    }

    /// The memories behind some hits, and the relations that they have with memories that the caller sees.
    pub fn expand(
        &self,
        caller: &Caller,
        hits: &[Found],
    ) -> Result<(Vec<Option<Memory>>, Vec<LinkView>)> {
        let store = self.reader.lock();
        let lookup = Lookup::of(&store, caller, &self.place(caller))?;
        let (mut memories, mut links) = (Vec::new(), Vec::new());
        for found in hits {
            memories.push(if found.kind == Kind::Turn {
                None
            } else {
                store.memory_by_uid(found.id)?
            });
            let end = End::Memory(found.id);
            for link in if found.kind != Kind::Turn {
                store.links_at(&found.namespace, &end)?
            } else {
                Vec::new()
            } {
                let other = link
                    .other_end(&end)
                    .memory()
                    .map(|uid| store.memory_by_uid(uid))
                    .transpose()?
                    .flatten();
                let is_seen =
                    other.map_or(lookup.here.admit(link.project), |other| lookup.sees(&other));
                if is_seen
                    && link.edge().is_none_or(|edge| edge == Edge::Contradicts)
                    && !links.contains(&link)
                {
                    links.push(link);
                }
            }
        }
        Ok((memories, links.iter().map(|link| LinkView::of(&store, link)).collect::<Result<_>>()?))
    }

    pub(super) fn annotate(
        &self,
        store: &Store,
        view: &View,
        place: &Place,
        found: &mut [Found],
    ) -> Result<()> {
        Reader {
            store,
            namespace: &view.namespace,
            place,
            projects: view.projects,
            now: self.clock.now(),
        }
        .annotate_and_check(found, &self.surveyor)
    }

    /// What a search from this place sees.
    pub(super) fn view(&self, store: &Store, namespace: &str, place: &Place) -> Result<View> {
        Ok(View {
            shared: self.shared_with(namespace),
            ..View::new(namespace, projects_at(store, place)?, Purpose::Search)
        })
    }

    pub(super) fn injection_view(
        &self,
        store: &Store,
        namespace: &str,
        place: &Place,
    ) -> Result<View> {
        Ok(View {
            purpose: Purpose::Injection { is_in_repository: place.is_for_work() },
            ..self.view(store, namespace, place)?
        })
    }

    pub(super) fn filtered(
        &self,
        store: &Store,
        caller: &Caller,
        mut view: View,
        filters: &Filters,
    ) -> Result<View> {
        let bound = |flag: &str, text: &Option<String>| {
            let parse = |text: &String| {
                Moment::parse(text, &self.clock.zone).map_err(|cause| anyhow!("--{flag}: {cause}"))
            };
            text.as_ref().map(parse).transpose().map(|moment| moment.map(|moment| moment.ms))
        };
        let recent = filters.days.map(|days| self.clock.now_ms() - i64::from(days) * DAY_MS);
        view.times_ms = bound("after", &filters.after)?.or(recent).unwrap_or(i64::MIN)
            ..bound("before", &filters.before)?.unwrap_or(i64::MAX);
        view.kinds = filters.kind.iter().filter_map(|kind| Kind::parse(kind)).collect();
        if let Some(word) = &filters.category {
            let known = Kind::MEMORIES.iter().find_map(|&kind| taxonomy::category(kind, word));
            let choices = || {
                format!(
                    "there is no category {word:?}; facts have {}",
                    taxonomy::categories(Kind::Fact).join(", ")
                )
            };
            view.category = Some(known.with_context(choices)?.into());
        }
        if filters.all_projects {
            view.projects = Projects::All;
        } else if let Some(project) = &filters.project {
            view.projects = self.projects_named(store, caller, project)?;
        }
        Ok(view)
    }

    pub(super) fn projects_named(
        &self,
        store: &Store,
        caller: &Caller,
        name: &str,
    ) -> Result<Projects> {
        let folder = Path::new(&caller.folder).join(name);
        match self.project_called(store, &caller.namespace, name)? {
            Some(project) => Ok(Projects::One(project.uid)),
            None if folder.is_dir() => {
                projects_at(store, &self.recorder.locator.locate(&folder.canonicalize()?))
            }
            None => bail!("there is no project or folder {name:?}"),
        }
    }
}

/// Only reads: a project is recorded when something is first stored in it.
pub(super) fn projects_at(store: &Store, place: &Place) -> Result<Projects> {
    let Some(identity) = &place.identity else { return Ok(Projects::Outside) };
    if let Some(uid) =
        identity.recorded.get().map(|project| project.uid).or(identity.recognised.get().copied())
    {
        return Ok(Projects::One(uid));
    }
    let known = identity.recognise(|alias| store.projects_with_alias(alias))?;
    Ok(known.map_or(Projects::Unknown, |project| {
        Projects::One(*identity.recognised.get_or_init(|| project.uid))
    }))
}
