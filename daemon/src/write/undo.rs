//! Taking changes back, by further changes.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::Batch;
use crate::model::{Action, Change, Edge, Memory, Uid, Version};

const REASON: &str = "undid ";

/// The step that this change takes back, by its short id.
pub fn undone_step(change: &Change) -> Option<&str> {
    change.reason.strip_prefix(REASON)
}

impl Batch<'_> {
    /// Takes back these changes, given oldest first. What else has changed in their records since is kept.
    pub fn undo(&self, changes: &[(Change, Option<Version>)]) -> Result<()> {
        for step in changes.chunk_by(|a, b| a.0.step == b.0.step).rev() {
            self.because(&format!("{REASON}{}", step[0].0.step.short()));
            let replaces = step.iter().any(|(_, it)| matches!(it, Some(Version::Link(link)) if link.edge() == Some(Edge::Sequel)));
            for (change, version) in step.iter().rev() {
                self.undo_change(change, version.as_ref(), replaces)?;
            }
        }
        changes.iter().try_for_each(|(change, _)| self.check_name(change.record))
    }

    fn undo_change(
        &self,
        change: &Change,
        version: Option<&Version>,
        replaces: bool,
    ) -> Result<()> {
        let before = change.parent.map(|parent| self.store.version(parent)).transpose()?.flatten();
        match (change.action, version, before) {
            (Action::Forget, ..) => {
                bail!(
                    "what was forgotten is erased, and can't be brought back; `memctl undo ID` takes an earlier change from `memctl log`"
                )
            }
            (Action::Dispute | Action::Reinstate, ..) => {
                let turn = self.store.turn_by_uid(change.record)?;
                turn.map_or(Ok(()), |turn| {
                    self.set_turn_wrong(&turn, change.action == Action::Reinstate)
                })
            }
            (_, Some(Version::Link(link)), _) if self.store.has_link(link.uid)? => {
                self.remove_link(link)
            }
            (Action::Remove, _, Some(Version::Link(link))) => self.add_link(&link).map(drop),
            (_, Some(Version::Memory(after)), before) => {
                let Some(now) = self.store.memory_by_uid(change.record)? else { return Ok(()) };
                // Whoever takes a replacement back says that the new value is untrue, and its passages with it.
                let is_wrong = replaces && after.sources.is_empty() && after.is_current();
                let never_added = || Memory {
                    proposal: None,
                    successor: None,
                    until: None,
                    is_wrong,
                    ..after.archived()
                };
                let before = before.and_then(Version::into_memory).unwrap_or_else(never_added);
                match reverted(&now, after, &before)? {
                    Some(memory) => self.save_memory(&memory).map(drop),
                    // It has been written anew, or will be.
                    None if now.kind().is_digest() => Ok(()),
                    None => {
                        let latest = self
                            .store
                            .history(now.uid)?
                            .pop()
                            .map(|(latest, _)| latest.step.short());
                        bail!(
                            "{} has changed again since; undo {} first",
                            now.label(),
                            latest.unwrap_or_default()
                        )
                    }
                }
            }
            _ => Ok(()),
        }
    }

    /// Two current memories must not end up with one name.
    pub fn check_name(&self, memory: Uid) -> Result<()> {
        let Some(memory) = self.store.memory_by_uid(memory)?.filter(Memory::is_current) else {
            return Ok(());
        };
        for other in self
            .store
            .current_memories_named(&memory.namespace, memory.name.as_deref().unwrap_or(""))?
        {
            ensure!(
                other.uid == memory.uid
                    || other.kind() != memory.kind()
                    || other.project != memory.project,
                "the name {} belongs to {} now; undo or forget that first",
                memory.label(),
                other.uid.short()
            );
        }
        Ok(())
    }
}

/// `now`, with each field that went from `before` to `after` set back. `None` if one has gone on to something else.
fn reverted(now: &Memory, after: &Memory, before: &Memory) -> Result<Option<Memory>> {
    let (mut result, after, before) =
        (serde_json::to_value(now)?, serde_json::to_value(after)?, serde_json::to_value(before)?);
    let names =
        [&after, &before].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    for name in names.filter(|&name| after[name] != before[name]) {
        if result[name] != after[name] && result[name] != before[name] {
            return Ok(None);
        }
        result[name] = before[name].clone();
    }
    result
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| !value.is_null()));
    Ok(Some(serde_json::from_value(result)?))
}
