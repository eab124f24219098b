//! Going back to a snapshot. It is done by logged changes, so it can be undone, and what was forgotten stays so.

use anyhow::Result;
use serde::Serialize;

use crate::exchange;
use crate::model::{Actor, Memory, Standing, Uid};
use crate::store::Store;
use crate::store::snapshots::{Occasion, Snapshot};
use crate::write::{Batch, Desk, Saved};

#[derive(Debug, Serialize)]
pub struct Restored {
    /// What `undo` takes.
    pub batch: Uid,
    /// Of the state before.
    pub snapshot: String,
    pub reverted: u32,
    /// Memories that were added after the snapshot.
    pub archived: u32,
    /// Turns that the store lacked. None is taken away.
    pub turns: u64,
}

pub fn restore(desk: &mut Desk, snapshot: &Snapshot) -> Result<Restored> {
    let then = Store::open_snapshot(snapshot)?;
    let before = desk.take_snapshot(Occasion::Restore)?;
    desk.batch(Actor::User, "restored a snapshot", |batch| {
        let turns = exchange::copy(&then, batch)?.turns;
        let mut restored =
            Restored { batch: batch.uid, snapshot: before.name, reverted: 0, archived: 0, turns };
        for namespace in batch.store.namespaces()? {
            revert_memories(batch, &then, &namespace, &mut restored)?;
        }
        revert_links(batch, &then).map(|()| restored)
    })
}

fn revert_memories(
    batch: &Batch,
    then: &Store,
    namespace: &str,
    restored: &mut Restored,
) -> Result<()> {
    let mut memories = batch.store.memories_in(namespace)?;
    // Last, as a change to any other memory marks them as outdated.
    memories.sort_by_key(|memory| memory.kind().is_digest());
    for now in memories {
        match then.memory_by_uid(now.uid)? {
            Some(old) => {
                restored.reverted += u32::from(
                    batch.save_memory(&Memory { project: now.project, ..old })? != Saved::Unchanged,
                )
            }
            None if now.standing == Standing::Archived && now.proposal.is_none() => {}
            None => {
                batch.save_memory(&Memory {
                    proposal: None,
                    successor: None,
                    until: None,
                    ..now.archived()
                })?;
                restored.archived += 1;
            }
        }
    }
    Ok(())
}

fn revert_links(batch: &Batch, then: &Store) -> Result<()> {
    for link in batch.store.links()? {
        if !then.has_link(link.uid)? {
            batch.remove_link(&link)?;
        }
    }
    then.links()?.iter().try_for_each(|link| batch.add_link(link).map(drop))
}
