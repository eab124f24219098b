//! Bringing the index up to the store.

use anyhow::Result;
use parking_lot::{RwLock, RwLockWriteGuard};

use super::document::Document;
use super::{Index, get};
use crate::model::{Memory, Subject};
use crate::store::{RowId, Store};
use crate::text::vectors::Table;

/// Records applied under one lock, which is as long as a query can be kept waiting.
const STEP: usize = 64;

/// Only one thread may call this for an index.
pub fn follow(index: &RwLock<Index>, store: &Store) -> Result<()> {
    let (mut cursor, table) = {
        let index = index.read();
        (index.summary.cursor, index.table())
    };
    let table = table.as_deref();
    loop {
        let turns = store.turns_after(cursor.turn, STEP)?;
        let Some(last) = turns.last() else { break };
        cursor.turn = last.row;
        let documents: Vec<_> =
            turns.iter().map(|stored| Document::of_turn(stored, table)).collect();
        let mut index = index.write();
        documents.iter().try_for_each(|document| index.put(document))?;
        index.summary.cursor = cursor;
        RwLockWriteGuard::unlock_fair(index);
    }
    loop {
        let changed = store.rows_changed_after(cursor.change, STEP as u32)?;
        if changed.is_empty() {
            return Ok(());
        }
        for (change, subject, row) in changed {
            match subject {
                Subject::Turn => refresh_turn(index, store, row, table)?,
                Subject::Memory => refresh_memory(index, store, row, table)?,
                Subject::Link => refresh_link(index, store, row)?,
            }
            cursor.change = change;
        }
        index.write().summary.cursor = cursor;
    }
}

fn refresh_turn(
    index: &RwLock<Index>,
    store: &Store,
    row: RowId,
    table: Option<&Table>,
) -> Result<()> {
    let document = store.turn(row)?.map(|stored| Document::of_turn(&stored, table));
    let outdated = store.outdated_offsets(row)?;
    let mut index = index.write();
    match document {
        Some(document) => index.put(&document)?,
        None => get(&index.turn_records, row).into_iter().for_each(|id| index.remove(id)),
    }
    index.mark_outdated(row, &outdated);
    Ok(())
}

fn refresh_memory(
    index: &RwLock<Index>,
    store: &Store,
    row: RowId,
    table: Option<&Table>,
) -> Result<()> {
    let memory = store.memory(row)?.filter(Memory::is_current);
    let document = memory.map(|memory| Document::of_memory(row, &memory, table));
    let quoted = store.quoted_turns(row)?;
    let outdated: Vec<_> =
        quoted.iter().map(|&(turn, _)| store.outdated_offsets(turn)).collect::<Result<_>>()?;

    let mut index = index.write();
    match document {
        Some(document) => index.put(&document)?,
        None => get(&index.memory_records, row).into_iter().for_each(|id| index.remove(id)),
    }
    index.quotes.clear(row);
    for (&(turn, is_current), offsets) in quoted.iter().zip(&outdated) {
        index.mark_outdated(turn, offsets);
        if is_current {
            index.quotes.push(row, turn);
        }
    }
    RwLockWriteGuard::unlock_fair(index);
    Ok(())
}

fn refresh_link(index: &RwLock<Index>, store: &Store, row: RowId) -> Result<()> {
    let uids = store.link(row)?.and_then(|link| link.source.memory().zip(link.target.memory()));
    let ends = match uids {
        Some((source, target)) => store.memory_row(source)?.zip(store.memory_row(target)?),
        None => None,
    };
    index.write().set_link(row, ends.map(<[RowId; 2]>::from));
    Ok(())
}
