//! Importing an export of ours.

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use memd_proto::message::Caller;
use memd_proto::redact::redact_json;
use serde_json::Value;

use super::import::Imported;
use super::line_file::Format;
use super::{EXPORT_VERSION, Line, localise};
use crate::config::Clock;
use crate::model::{Action, Actor, Change, Conversation, Project, Tombstone, Uid, Version};
use crate::store::Store;
use crate::write::{Batch, Desk, Erased};

pub struct Restore {
    pub namespace: String,
    is_to_distil: bool,
    /// The export's projects that this store knows under another uid.
    projects: HashMap<Uid, Uid>,
}

impl Format for Restore {
    type Item = Line;

    fn parse(mut line: Value, _: &Clock) -> Result<Option<Line>> {
        if line["version"]["memory"]["keeps_secret"] != true {
            redact_json(&mut line);
        }
        let line = serde_json::from_value(line)?;
        if let Line::MemdExport { version } = line {
            ensure!(
                version <= EXPORT_VERSION,
                "this export is from a newer memd: upgrade to read it"
            );
        }
        Ok(Some(line))
    }

    fn store(&mut self, desk: &mut Desk, lines: Vec<Line>, imported: &mut Imported) -> Result<()> {
        desk.batch(Actor::Import, "imported", |batch| {
            lines.into_iter().try_for_each(|line| self.store_line(batch, line, imported))
        })
    }
}

/// Adds all that the other store has and this one lacks, unless it was forgotten here.
pub fn copy(from: &Store, batch: &Batch) -> Result<Imported> {
    let mut imported = Imported::default();
    for namespace in from.namespaces()? {
        let mut restore =
            Restore::new(&Caller { namespace: namespace.clone(), ..Caller::at("/") }, false);
        super::export::each_line(from, &namespace, |line| {
            restore.store_line(batch, line, &mut imported)
        })?;
    }
    Ok(imported)
}

impl Restore {
    pub fn new(caller: &Caller, is_to_distil: bool) -> Self {
        Self { namespace: caller.namespace.clone(), is_to_distil, projects: HashMap::default() }
    }

    pub fn store_line(&mut self, batch: &Batch, line: Line, imported: &mut Imported) -> Result<()> {
        match line {
            Line::MemdExport { .. } => Ok(()),
            Line::Project(project) => self.store_project(batch, project),
            Line::Conversation(conversation) => {
                let row = batch.store.ensure_conversation(&Conversation {
                    namespace: self.namespace.clone(),
                    ..conversation
                })?;
                self.check_namespace(batch.store.conversation(row)?.map(|known| known.namespace))
            }
            Line::Turn(mut turn) => {
                // A file cut down by hand may have lost the conversation's own line.
                let unnamed = Conversation {
                    uid: turn.conversation,
                    namespace: self.namespace.clone(),
                    host: "import".into(),
                    name: Default::default(),
                };
                turn.project = self.project(turn.project);
                imported.count_turn(
                    batch,
                    batch.store.ensure_conversation(&unnamed)?,
                    &turn,
                    self.is_to_distil,
                )
            }
            Line::Change { mut change, mut version } => {
                localise(&mut change, version.as_mut(), &self.namespace, |it| self.project(it));
                self.store_change(batch, &change, version, imported)
            }
            Line::Tombstone(tombstone) => {
                store_tombstone(batch, &self.namespace, &tombstone, imported)
            }
        }
    }

    fn store_project(&mut self, batch: &Batch, project: Project) -> Result<()> {
        let known = crate::project::recognise_imported(&project, |alias| {
            batch.store.projects_with_alias(alias)
        })?;
        let uid = known.map_or(project.uid, |known| known.uid);
        self.projects.insert(project.uid, uid);
        batch.store.put_project(&Project { uid, ..project }).context("can't store a project")
    }

    /// A uid is in one namespace only, and an import must not reach into another.
    fn check_namespace(&self, known: Option<String>) -> Result<()> {
        ensure!(
            known.is_none_or(|known| known == self.namespace),
            "this export's records are in another namespace of this home already"
        );
        Ok(())
    }

    fn project(&self, exported: Option<Uid>) -> Option<Uid> {
        exported.map(|uid| self.projects.get(&uid).copied().unwrap_or(uid))
    }

    fn store_change(
        &self,
        batch: &Batch,
        change: &Change,
        version: Option<Version>,
        imported: &mut Imported,
    ) -> Result<()> {
        let store = batch.store;
        self.check_namespace(store.memory_by_uid(change.record)?.map(|known| known.namespace))?;
        let mut is_skipped = store.has_change(change.uid)?;
        match &version {
            _ if is_skipped => {}
            Some(Version::Memory(memory)) => {
                is_skipped = store.is_forgotten(memory.uid, Some(memory.fingerprint()))?;
            }
            Some(Version::Link(link)) => {
                for end in link.memories() {
                    if !is_skipped && store.memory_row(end)?.is_none() {
                        is_skipped = true;
                        if !store.is_forgotten(end, None)? {
                            imported.dangling_links.push(format!(
                                "{} --[{}]--> {}",
                                link.source.key(),
                                link.relation,
                                link.target.key()
                            ));
                        }
                    }
                }
            }
            // A record that is here is erased properly by its tombstone.
            None => {
                is_skipped =
                    change.action == Action::Forget && store.memory_row(change.record)?.is_some()
            }
        }
        if is_skipped {
            imported.skipped += 1;
            return Ok(());
        }
        imported.changes += 1;
        store.apply_change(change, version.as_ref())
    }
}

/// What was forgotten there is forgotten here.
fn store_tombstone(
    batch: &Batch,
    namespace: &str,
    tombstone: &Tombstone,
    imported: &mut Imported,
) -> Result<()> {
    match batch.forget_uid(namespace, tombstone.uid)? {
        Erased::Now => imported.erased += 1,
        Erased::NotOurs => return Ok(()),
        Erased::NotHere => {}
    }
    // One that an explicit add has lifted here stays lifted.
    if batch.store.is_forgotten(tombstone.uid, None)? {
        Ok(())
    } else {
        batch.store.add_tombstone(tombstone)
    }
}
