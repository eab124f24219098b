//! A part of the graph that is small enough to look at.

use std::cmp::Reverse;
use std::collections::VecDeque;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use memd_proto::message::Caller;

use super::{Engine, Found};
use crate::model::{End, Kind, Uid};
use crate::store::{RowId, Store};

const MAX_NODES: usize = 60;
/// Filters may hide most of what is walked.
const MAX_VISITS: usize = 400;
const MAX_LINKS_OF_ONE: u32 = 40;

pub struct GraphFilter {
    /// Without one, it opens on the memories with most links.
    pub focus: Option<Uid>,
    pub kind: Option<Kind>,
    /// An age or a standing.
    pub status: Option<String>,
}

#[derive(Default)]
pub struct Graph {
    /// A memory, or a name that none has yet. The nearest come first.
    pub nodes: Vec<Result<Found, String>>,
    /// By their ends' places in `nodes`.
    pub edges: Vec<(usize, String, usize)>,
    pub is_cut: bool,
}

impl Engine {
    pub async fn graph(&self, caller: &Caller, filter: GraphFilter) -> Result<Graph> {
        let (namespace, hubs) = (caller.namespace.clone(), self.hubs(caller, filter.kind));
        let read = move |store: &Store| {
            let mut starts = Vec::from_iter(filter.focus);
            for &row in hubs.iter().filter(|_| filter.focus.is_none()) {
                starts.extend(store.memory(row)?.map(|memory| memory.uid));
            }
            walk(store, &namespace, &starts, &filter)
        };
        self.read_apart(move |store| store.atomically(|| read(store))).await
    }

    fn hubs(&self, caller: &Caller, kind: Option<Kind>) -> Vec<RowId> {
        let index = self.index.read();
        let memories = index.records.iter().filter(|it| !it.is_turn() && it.passage_count > 0);
        let mut hubs: Vec<_> = memories
            .filter(|it| kind.is_none_or(|kind| it.kind() == kind))
            .filter(|it| {
                index.summary.scopes[index.threads[it.thread as usize].scope as usize].namespace
                    == caller.namespace
            })
            .map(|it| Reverse((index.links.get(it.row).len(), it.row)))
            .collect();
        hubs.sort_unstable();
        hubs.iter().take(MAX_NODES).map(|hub| hub.0.1).collect()
    }
}

/// Outwards from each start in turn, for as long as there is room.
fn walk(store: &Store, namespace: &str, starts: &[Uid], filter: &GraphFilter) -> Result<Graph> {
    let (mut graph, mut links) = (Graph::default(), Vec::new());
    let (mut seen, mut places) = (HashSet::default(), HashMap::default());
    let (mut starts, mut queue) = (starts.iter().map(|&uid| End::Memory(uid)), VecDeque::new());
    while let Some(end) = queue.pop_front().or_else(|| starts.next()) {
        if !seen.insert(end.key()) {
            continue;
        }
        if graph.nodes.len() == MAX_NODES || seen.len() > MAX_VISITS {
            graph.is_cut = true;
            break;
        }
        let node = match &end {
            End::Name(name) => Err(name.to_string()),
            End::Memory(uid) => {
                match store.memory_by_uid(*uid)?.filter(|it| it.namespace == namespace) {
                    Some(memory) => Ok(Found::of_memory(&memory)),
                    None => continue,
                }
            }
        };
        if end.memory().is_some_and(|uid| Some(uid) == filter.focus)
            || filter.admits(node.as_ref().ok())
        {
            places.insert(end.key(), graph.nodes.len());
            graph.nodes.push(node);
        }
        for link in store
            .some_links_at(&end, MAX_LINKS_OF_ONE)?
            .into_iter()
            .filter(|it| it.namespace == namespace)
        {
            queue.push_back(link.other_end(&end).clone());
            links.push(link);
        }
    }
    let place = |end: &End| places.get(&end.key()).copied();
    graph.edges = links
        .into_iter()
        .filter_map(|it| Some((place(&it.source)?, it.relation, place(&it.target)?)))
        .collect();
    graph.edges.sort();
    graph.edges.dedup();
    Ok(graph)
}

impl GraphFilter {
    fn admits(&self, found: Option<&Found>) -> bool {
        self.kind.is_none_or(|kind| found.is_some_and(|it| it.kind == kind))
            && self
                .status
                .as_deref()
                .is_none_or(|status| found.is_some_and(|it| it.status() == status))
    }
}
