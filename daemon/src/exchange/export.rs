use anyhow::Result;
use foldhash::HashMap;

use super::{EXPORT_VERSION, Line};
use crate::model::{Project, Subject, Uid, Version};
use crate::store::Store;

const CHUNK_BYTES: usize = 256 << 10;

/// Writes one namespace, from one unchanging view of the store, in bounded memory.
pub fn export(
    store: &Store,
    namespace: &str,
    write: impl FnMut(String) -> Result<()>,
) -> Result<()> {
    store.atomically(|| {
        let projects =
            store.projects()?.into_iter().map(|project| (project.uid, project)).collect();
        let mut out = Output { chunk: String::new(), write, projects };
        out.line(&Line::MemdExport { version: EXPORT_VERSION })?;
        for conversation in
            store.conversations_with_turns()?.into_iter().filter(|it| it.namespace == namespace)
        {
            out.line(&Line::Conversation(conversation))?;
        }

        let mut row = 0;
        while let turns = store.turns_after(row, 1000)?
            && let Some(last) = turns.last()
        {
            row = last.row;
            for stored in turns.into_iter().filter(|stored| stored.namespace == namespace) {
                out.introduce(stored.turn.project)?;
                out.line(&Line::Turn(stored.turn))?;
            }
        }

        // A change without a version belongs where its record does. What is left of erased records names nobody.
        let mut foreign = foldhash::HashSet::default();
        let mut row = 0;
        while let changes = store.changes_after(row, 1000)?
            && let Some(last) = changes.last()
        {
            row = last.0;
            for (_, change, version) in changes {
                let (owner, project) = match &version {
                    Some(Version::Memory(memory)) => (memory.namespace.as_str(), memory.project),
                    Some(Version::Link(link)) => (link.namespace.as_str(), link.project),
                    None => (namespace, None),
                };
                if owner != namespace {
                    foreign.insert(change.record);
                } else if change.subject == Subject::Turn || !foreign.contains(&change.record) {
                    out.introduce(project)?;
                    out.line(&Line::Change { change, version })?;
                }
            }
        }
        store
            .tombstones()?
            .into_iter()
            .try_for_each(|tombstone| out.line(&Line::Tombstone(tombstone)))?;
        (out.write)(out.chunk)
    })
}

struct Output<W> {
    chunk: String,
    write: W,
    /// Those not written yet. Only the namespace's own are.
    projects: HashMap<Uid, Project>,
}

impl<W: FnMut(String) -> Result<()>> Output<W> {
    fn introduce(&mut self, project: Option<Uid>) -> Result<()> {
        project
            .and_then(|uid| self.projects.remove(&uid))
            .map_or(Ok(()), |project| self.line(&Line::Project(project)))
    }

    fn line(&mut self, line: &Line) -> Result<()> {
        self.chunk += &serde_json::to_string(line)?;
        self.chunk.push('\n');
        if self.chunk.len() >= CHUNK_BYTES {
            (self.write)(std::mem::take(&mut self.chunk))?;
        }
        Ok(())
    }
}
