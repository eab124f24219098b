//! Who sees what. Every recalled record passes through here.

use super::index::Index;
use super::index::layout::{PassageId, Record, RecordId, ThreadId};
use crate::model::{Kind, Uid};
use crate::store::RowId;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Projects {
    One(Uid),
    /// Outside any project.
    Outside,
    /// In a project that the store does not know yet, where only global memories apply.
    Unknown,
    All,
}

impl Projects {
    /// Whether a turn that was said in this project, or in none, is seen.
    pub fn hold(self, project: Option<Uid>) -> bool {
        match self {
            Self::One(here) => project == Some(here),
            Self::Outside => project.is_none(),
            Self::Unknown => false,
            Self::All => true,
        }
    }

    /// Likewise for a memory, which is global if it has no project.
    pub fn admit(self, project: Option<Uid>) -> bool {
        project.is_none() || self.hold(project)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// Somebody asked, and will judge the hits.
    Search,
    /// The hits go to a model unasked.
    Injection { is_in_repository: bool },
}

#[derive(Clone, Debug)]
pub struct View {
    pub namespace: String,
    /// The other namespaces that it may read.
    pub shared: Vec<String>,
    pub projects: Projects,
    pub purpose: Purpose,
    /// Its turns are in the model's context already.
    pub own_conversation: Option<RowId>,
    /// Likewise, for a client that sends only part of its conversation. Sorted.
    pub own_turns: Vec<RowId>,
    pub times_ms: std::ops::Range<i64>,
    /// Empty admits all.
    pub kinds: Vec<Kind>,
    pub category: Option<String>,
}

impl View {
    pub fn new(namespace: &str, projects: Projects, purpose: Purpose) -> Self {
        let times_ms = i64::MIN..i64::MAX;
        Self {
            namespace: namespace.into(),
            shared: Vec::new(),
            projects,
            purpose,
            own_conversation: None,
            own_turns: Vec::new(),
            times_ms,
            kinds: Vec::new(),
            category: None,
        }
    }
}

/// A view, resolved against an index once for a query.
pub struct Sight<'a> {
    pub index: &'a Index,
    view: &'a View,
    /// By scope: whether its turns are seen, and whether its memories are.
    scopes: Vec<[bool; 2]>,
}

impl<'a> Sight<'a> {
    pub fn new(index: &'a Index, view: &'a View) -> Self {
        let scopes = index.summary.scopes.iter().map(|scope| {
            [view.projects.hold(scope.project), view.projects.admit(scope.project)].map(|is_seen| {
                is_seen
                    && (scope.namespace == view.namespace || view.shared.contains(&scope.namespace))
            })
        });
        Self { index, view, scopes: scopes.collect() }
    }

    pub(super) fn is_search(&self) -> bool {
        self.view.purpose == Purpose::Search
    }

    pub fn sees_thread(&self, id: ThreadId) -> bool {
        let thread = &self.index.threads[id as usize];
        self.scopes[thread.scope as usize][usize::from(thread.conversation == 0)]
            && Some(thread.conversation) != self.view.own_conversation
    }

    pub fn sees(&self, id: RecordId) -> bool {
        let (record, view) = (self.index.record(id), self.view);
        record.passage_count > 0
            && self.sees_thread(record.thread)
            // A summary is as close as its conversation's turns.
            && (record.kind() != Kind::Summary || self.scopes[self.index.threads[record.thread as usize].scope as usize][0])
            && !(record.is_turn() && view.own_turns.binary_search(&record.row).is_ok())
            && view.times_ms.contains(&record.time_ms)
            && (view.kinds.is_empty() || view.kinds.contains(&record.kind()))
            && view.category.as_deref().is_none_or(|category| record.category() == Some(category))
            && !(record.has(Record::IS_PRIVATE)
                && view.purpose == Purpose::Injection { is_in_repository: true })
    }

    /// Whether it is a memory made only of what this conversation has said.
    pub fn is_from_own_conversation(&self, id: RecordId) -> bool {
        let (index, record) = (self.index, self.index.record(id));
        let conversation_of = |&row: &RowId| {
            index
                .turn_record(row)
                .map(|turn| index.threads[index.record(turn).thread as usize].conversation)
        };
        let quoted = if record.is_turn() { &[] } else { index.quotes.get(record.row) };
        self.view.own_conversation.is_some()
            && !quoted.is_empty()
            && quoted.iter().all(|row| conversation_of(row) == self.view.own_conversation)
    }

    /// A question that is seen leads to its answer, but is not worth injecting itself.
    pub(super) fn shows(&self, id: PassageId) -> bool {
        let passage = &self.index.passages[id as usize];
        let is_empty_talk =
            self.index.record(passage.record).has(Record::ONLY_ASKS | Record::IS_NOISE);
        self.is_search() || passage.is_outdated == 0 && !is_empty_talk
    }
}
