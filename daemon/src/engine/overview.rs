//! Wide views of a namespace, for the dashboard and REST.

use std::collections::BTreeSet;

use anyhow::Result;
use memd_proto::command::List;
use memd_proto::message::{Caller, DEFAULT_NAMESPACE};

use super::lookup::Lookup;
use super::search::projects_at;
use super::{Engine, Found};
use crate::model::{Conversation, Kind, Link, Memory, Standing, Uid};
use crate::recall::Projects;
use crate::store::Store;

/// A conversation with pending turns.
pub struct Queued {
    pub conversation: Conversation,
    pub turns: u32,
    pub due_ms: i64,
    pub is_at_work: bool,
    pub failure: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Part {
    All,
    Memories(&'static [Kind]),
    LinksToBareNames,
}

/// A part of a namespace's memories, of any standing, and of its links.
pub struct Contents {
    /// Each with the names of the conversations that it quotes.
    pub memories: Vec<(Memory, Vec<String>)>,
    /// Each with the time when it was made.
    pub links: Vec<(Link, i64)>,
    pub contradictions: Vec<Link>,
}

impl Engine {
    pub fn namespaces(&self) -> BTreeSet<String> {
        let (index, config) = (self.index.read(), self.config());
        let used = index.summary.scopes.iter().map(|scope| scope.namespace.clone());
        used.chain(config.namespaces.keys().cloned()).chain([DEFAULT_NAMESPACE.into()]).collect()
    }

    /// Those in which the namespace has records, by name.
    pub fn projects(&self, caller: &Caller) -> Result<Vec<(String, Uid)>> {
        let mut projects = self.reader.lock().projects()?;
        let index = self.index.read();
        let own = index.summary.scopes.iter().filter(|scope| scope.namespace == caller.namespace);
        let used: BTreeSet<_> = own.filter_map(|scope| scope.project).collect();
        projects.retain(|project| used.contains(&project.uid));
        projects.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(projects.into_iter().map(|project| (project.name, project.uid)).collect())
    }

    /// The namespace's current memories and its turns, counted in the index.
    pub fn sizes(&self, caller: &Caller) -> (usize, usize) {
        let index = self.index.read();
        let is_own: Vec<_> =
            index.summary.scopes.iter().map(|scope| scope.namespace == caller.namespace).collect();
        let own = index.records.iter().filter(|it| {
            it.passage_count > 0 && is_own[index.threads[it.thread as usize].scope as usize]
        });
        own.fold((0, 0), |(memories, turns), it| {
            (memories + usize::from(!it.is_turn()), turns + usize::from(it.is_turn()))
        })
    }

    /// With the fields that can be edited.
    pub fn memory(&self, caller: &Caller, id: &str) -> Result<Memory> {
        Lookup::of(&self.reader.lock(), caller, &self.place(caller))?.memory(id)
    }

    pub fn review_count(&self, caller: &Caller) -> Result<usize> {
        self.reader.lock().review_count(&caller.namespace)
    }

    /// The memories that `list` leaves out, newest first: of the caller's project if it has one, else of all.
    pub async fn list_retired(
        &self,
        caller: &Caller,
        standing: Standing,
        list: &List,
    ) -> Result<Vec<Found>> {
        let here = projects_at(&self.reader.lock(), &self.place(caller))?;
        let project = if let Projects::One(project) = here { Some(project) } else { None };
        let (namespace, category) = (caller.namespace.clone(), list.filters.category.clone());
        let (kind, page) = (
            list.filters.kind.first().and_then(|kind| Kind::parse(kind)),
            (list.offset, list.limit.unwrap_or(u32::MAX)),
        );
        let read = move |store: &Store| {
            store.retired_memories(&namespace, standing, kind, category.as_deref(), project, page)
        };
        Ok(self.read_apart(read).await?.iter().map(Found::of_memory).collect())
    }

    /// How many conversations wait, and the first that are due.
    pub async fn queue(&self, caller: &Caller, limit: usize) -> Result<(usize, Vec<Queued>)> {
        let mut waiting = self.read_apart(Store::waiting).await?;
        waiting.retain(|it| it.namespace == caller.namespace);
        waiting.sort_by_cached_key(|it| self.distiller.due_ms(it));
        let (store, mut queue) = (self.reader.lock(), Vec::new());
        for it in waiting.iter().take(limit) {
            queue.extend(store.conversation(it.conversation)?.map(|conversation| Queued {
                conversation,
                turns: it.turns,
                due_ms: self.distiller.due_ms(it),
                is_at_work: self.distiller.is_at_work_on(it.conversation),
                failure: it.retry.as_ref().map(|retry| retry.cause.clone()),
            }));
        }
        Ok((waiting.len(), queue))
    }

    /// `shape` runs off the serving thread too.
    pub async fn with_contents<T: Send + 'static>(
        &self,
        caller: &Caller,
        part: Part,
        shape: impl FnOnce(Contents) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let namespace = caller.namespace.clone();
        let read = move |store: &Store| {
            let with_sources = |memory: Memory| {
                let sources = if memory.evidence.is_empty() {
                    Vec::new()
                } else {
                    store.conversations_quoted_by(memory.uid)?
                };
                Ok((memory, sources))
            };
            let (kinds, links) = match part {
                Part::All => (Kind::ALL, store.dated_links(&namespace, "")?),
                Part::Memories(kinds) => (kinds, Vec::new()),
                Part::LinksToBareNames => (&[][..], store.dated_links(&namespace, "name:")?),
            };
            let memories = store.memories_among(&namespace, kinds)?.into_iter().map(with_sources);
            Ok(Contents {
                memories: memories.collect::<Result<_>>()?,
                links,
                contradictions: store.contradictions(&namespace)?,
            })
        };
        self.read_apart(move |store| shape(store.atomically(|| read(store))?)).await
    }

    /// Current statements, current pages, and open contradictions.
    pub async fn counts(&self, caller: &Caller) -> Result<[usize; 3]> {
        let namespace = caller.namespace.clone();
        let count = move |store: &Store| {
            let by_kind = store.memory_counts(&namespace)?;
            let of = |kinds: &[Kind]| {
                by_kind
                    .iter()
                    .filter(|(kind, _)| kinds.contains(kind))
                    .map(|&(_, count)| count as usize)
                    .sum()
            };
            Ok([of(Kind::STATEMENTS), of(&[Kind::Page]), store.contradictions(&namespace)?.len()])
        };
        self.read_apart(count).await
    }
}
