//! From what a user typed to the record that it names.

use anyhow::{Result, bail};
use memd_proto::message::Caller;

use super::Found;
use super::search::projects_at;
use crate::model::{Kind, Memory, Uid};
use crate::project::Place;
use crate::recall::Projects;
use crate::store::{Store, StoredTurn};

pub enum Record {
    Memory(Box<Memory>),
    Turn(Box<StoredTurn>),
}

/// The id names no record that the caller can see.
#[derive(Debug)]
pub struct Missing(String);

impl std::fmt::Display for Missing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "there is no memory or turn {:?}", self.0)
    }
}

pub struct Lookup<'a> {
    pub store: &'a Store,
    pub namespace: &'a str,
    pub here: Projects,
    /// An agent finds only what its project can see.
    is_confined: bool,
}

impl Record {
    pub fn found(&self) -> Found {
        match self {
            Self::Memory(memory) => Found::of_memory(memory),
            Self::Turn(stored) => Found::of_turn(stored),
        }
    }

    pub fn uid(&self) -> Uid {
        match self {
            Self::Memory(memory) => memory.uid,
            Self::Turn(stored) => stored.turn.uid,
        }
    }
}

impl<'a> Lookup<'a> {
    pub fn of(store: &'a Store, caller: &'a Caller, place: &Place) -> Result<Self> {
        Ok(Self {
            store,
            namespace: &caller.namespace,
            here: projects_at(store, place)?,
            is_confined: caller.is_agent,
        })
    }

    /// Whether the caller may be shown it.
    pub fn sees(&self, memory: &Memory) -> bool {
        !self.is_confined
            || if memory.kind() == Kind::Summary {
                self.here.hold(memory.project)
            } else {
                self.here.admit(memory.project)
            }
    }

    pub fn sees_turn(&self, stored: &StoredTurn) -> bool {
        !self.is_confined || self.here.hold(stored.turn.project)
    }

    /// For reading: also in these other namespaces, if the caller's own has none.
    pub fn record_among(&self, id: &str, shared: &[String]) -> Result<Record> {
        for namespace in [self.namespace].into_iter().chain(shared.iter().map(String::as_str)) {
            if let Some(record) = (Lookup { namespace, ..*self }).find(id)? {
                return Ok(record);
            }
        }
        bail!(Missing(id.into()))
    }

    pub fn record(&self, id: &str) -> Result<Record> {
        self.record_among(id, &[])
    }

    /// A name means this project's memory, else the global one, else the only one there is.
    pub fn find(&self, id: &str) -> Result<Option<Record>> {
        let mut memories = self.store.current_memories_named(self.namespace, id)?;
        if let Some((kind, name)) = id.split_once(':').filter(|_| memories.is_empty()) {
            memories = self.store.current_memories_named(self.namespace, name)?;
            memories.retain(|memory| Some(memory.kind()) == Kind::parse(kind));
        }
        let distance = |memory: &Memory| match memory.project {
            Some(project) if self.here == Projects::One(project) => 0,
            None => 1,
            Some(_) => 2,
        };
        memories.retain(|memory| self.sees(memory));
        let nearest = memories.iter().map(distance).min();
        memories.retain(|memory| Some(distance(memory)) == nearest);

        let mut turns = Vec::new();
        if let Some(range) = Uid::range_of_prefix(id).filter(|_| memories.is_empty()) {
            memories = self.store.memories_between(self.namespace, range)?;
            memories.retain(|memory| self.sees(memory));
            turns = self.store.turns_between(self.namespace, range)?;
            turns.retain(|stored| self.sees_turn(stored));
        }
        // A name that nothing current has still means the memory that had it last.
        if memories.is_empty() && turns.is_empty() {
            memories.extend(
                self.store
                    .last_memories_named(self.namespace, id)?
                    .into_iter()
                    .filter(|it| self.sees(it))
                    .min_by_key(distance),
            );
        }
        if memories.len() + turns.len() > 1 {
            let memories =
                memories.iter().map(|memory| format!("{} {}", memory.kind().name(), memory.uid));
            let turns = turns.iter().map(|stored| format!("turn {}", stored.turn.uid));
            bail!(
                "{id:?} is ambiguous; use one of these ids: {}",
                memories.chain(turns).collect::<Vec<_>>().join(", ")
            );
        }
        Ok(memories
            .pop()
            .map(|memory| Record::Memory(memory.into()))
            .or(turns.pop().map(|turn| Record::Turn(turn.into()))))
    }

    pub fn memory(&self, id: &str) -> Result<Memory> {
        match self.record(id)? {
            Record::Memory(memory) => Ok(*memory),
            Record::Turn(_) => {
                bail!("{id:?} is a turn, not a memory; `memctl add` makes a fact of its words")
            }
        }
    }
}
