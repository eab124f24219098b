use anyhow::Result;
use foldhash::HashMap;

use super::{EXPORT_VERSION, Line};
use crate::model::Uid;
use crate::store::Store;

const CHUNK_BYTES: usize = 256 << 10;

/// Writes one namespace, in bounded memory.
pub fn export(
    store: &Store,
    namespace: &str,
    mut write: impl FnMut(String) -> Result<()>,
) -> Result<()> {
    let mut chunk = String::new();
    each_line(store, namespace, |line| {
        chunk += &serde_json::to_string(&line)?;
        chunk.push('\n');
        if chunk.len() < CHUNK_BYTES { Ok(()) } else { write(std::mem::take(&mut chunk)) }
    })?;
    write(chunk)
}

/// From one unchanging view of the store.
pub(super) fn each_line(
    store: &Store,
    namespace: &str,
    mut take: impl FnMut(Line) -> Result<()>,
) -> Result<()> {
    store.atomically(|| {
        // Only the namespace's own projects are written, each before its first record.
        let mut projects: HashMap<_, _> =
            store.projects()?.into_iter().map(|project| (project.uid, project)).collect();
        let mut take = |project: Option<Uid>, line: Line| {
            project
                .and_then(|uid| projects.remove(&uid))
                .map_or(Ok(()), |project| take(Line::Project(project)))?;
            take(line)
        };
        take(None, Line::MemdExport { version: EXPORT_VERSION })?;
        for conversation in
            store.conversations_with_turns()?.into_iter().filter(|it| it.namespace == namespace)
        {
            take(None, Line::Conversation(conversation))?;
        }

        let mut row = 0;
        while let turns = store.turns_after(row, 1000)?
            && let Some(last) = turns.last()
        {
            row = last.row;
            for stored in turns.into_iter().filter(|stored| stored.namespace == namespace) {
                take(stored.turn.project, Line::Turn(stored.turn))?;
            }
        }

        let mut row = 0;
        while let changes = store.changes_after(row, 1000)?
            && let Some(last) = changes.last()
        {
            row = last.0;
            for (_, change, version) in
                changes.into_iter().filter(|(_, change, _)| change.namespace == namespace)
            {
                take(
                    change.project.filter(|_| version.is_some()),
                    Line::Change { change, version },
                )?;
            }
        }
        store
            .tombstones()?
            .into_iter()
            .try_for_each(|tombstone| take(None, Line::Tombstone(tombstone)))
    })
}
