//! Taking over what can still be read of a damaged store.

use anyhow::Result;
use memd_proto::message::Caller;

use super::Line;
use super::import::Imported;
use super::restore::Restore;
use crate::store::Store;
use crate::store::damage::{is_disk_failure, readable_rows};
use crate::write::Batch;

/// Only a failure of our own disk is an error.
pub fn salvage(from: &Store, batch: &Batch) -> Result<Imported> {
    let (mut restore, mut imported) = (Restore::new(&Caller::at("/"), false), Imported::default());
    let mut take = |namespace: &str, line: Line| {
        namespace.clone_into(&mut restore.namespace);
        match batch.store.atomically(|| restore.store_line(batch, line, &mut imported)) {
            Err(error) if is_disk_failure(&error) => Err(error),
            _ => Ok(()),
        }
    };
    // First, so that nothing forgotten comes in.
    for tombstone in from.tombstones().unwrap_or_default() {
        take("", Line::Tombstone(tombstone))?;
    }
    for project in from.projects().unwrap_or_default() {
        take("", Line::Project(project))?;
    }
    let turn_after = |id| Ok(from.turns_after(id, 1)?.pop().map(|stored| (stored.row, stored)));
    for stored in readable_rows(turn_after) {
        if let Ok(Some(conversation)) = from.conversation(stored.conversation_row) {
            take(&stored.namespace, Line::Conversation(conversation))?;
        }
        take(&stored.namespace, Line::Turn(stored.turn))?;
    }
    let change_after = |id| Ok(from.changes_after(id, 1)?.pop().map(|row| (row.0, row)));
    for (_, change, version) in readable_rows(change_after) {
        take(&change.namespace.clone(), Line::Change { change, version })?;
    }
    for pause in from.pauses().unwrap_or_default() {
        batch.store.put_pause(pause)?;
    }
    Ok(imported)
}
