//! Replacing a memory, and marking what depended on it.

use anyhow::Result;

use super::Batch;
use crate::model::{Edge, End, Kind, Link, Memory, Proposal, Standing};
use crate::text::closest_sentence;

const MAX_HOPS: usize = 3;

impl Batch<'_> {
    /// The old memories stay, pointing to their successor, which takes over their relations.
    pub fn supersede(&self, old: &[Memory], successor: &Memory) -> Result<()> {
        for old in old {
            self.save_memory(&retired(old, successor))?;
        }
        self.save_memory(successor)?;
        for old in old {
            self.repoint_links(&old.namespace, &End::Memory(old.uid), successor.uid, |link| {
                link.edge().is_none()
            })?;
            self.add_link(&Link::between(old, Edge::Sequel, End::Memory(successor.uid)))?;
        }
        Ok(())
    }

    /// Files a statement that was overtaken before it came in.
    pub fn add_as_history(&self, late: &Memory, successor: &Memory) -> Result<()> {
        self.save_memory(&retired(late, successor))?;
        self.add_link(&Link::between(late, Edge::Sequel, End::Memory(successor.uid))).map(drop)
    }

    /// Leaves it to the user whether the new memory replaces the old ones.
    pub fn propose(&self, old: &[Memory], new: &Memory) -> Result<()> {
        let proposal = Some(Proposal::Replace(old.iter().map(|old| old.uid).collect()));
        self.save_memory(&Memory { proposal, ..new.archived() }).map(drop)
    }

    /// Closes the memory's contradictions, and marks the summaries and pages that may retell it.
    pub(super) fn after_change_of(&self, old: &Memory) -> Result<()> {
        let mut digests = Vec::new();
        for evidence in &old.evidence {
            if let Some(stored) = self.store.turn_by_uid(evidence.turn)? {
                digests.extend(self.store.summaries(&old.namespace, stored.turn.conversation)?);
            }
        }
        // Every conversation is given a pin, and few speak of it.
        for (_, uid) in self.store.conversations_given(old.uid)? {
            let summaries = self.store.summaries(&old.namespace, uid)?.into_iter();
            digests.extend(
                summaries
                    .filter(|it| !old.pinned || closest_sentence(&it.text, &old.text).is_some()),
            );
        }
        digests.extend(
            self.store
                .memories_derived_from(old.uid)?
                .into_iter()
                .filter(|it| it.kind().is_digest()),
        );

        let (mut reached, mut first_new) = (vec![End::Memory(old.uid)], 0);
        for hop in 0..MAX_HOPS {
            for at in std::mem::replace(&mut first_new, reached.len())..reached.len() {
                for link in self.store.links_at(&old.namespace, &reached[at])? {
                    if hop == 0 && link.edge() == Some(Edge::Contradicts) {
                        self.remove_link(&link)?;
                    }
                    reached.extend(link.dependent().filter(|end| !reached.contains(end)).cloned());
                }
            }
        }
        for uid in reached.iter().filter_map(End::memory) {
            digests.extend(
                self.store.memory_by_uid(uid)?.filter(|memory| memory.kind() == Kind::Page),
            );
        }
        for digest in digests.into_iter().filter(Memory::is_current) {
            self.save_memory(&Memory { is_outdated: true, ..digest })?;
        }
        Ok(())
    }
}

fn retired(old: &Memory, successor: &Memory) -> Memory {
    // A merge is as old as its oldest part, but takes over only from its latest.
    let until = if successor.first_said() > old.time {
        successor.first_said()
    } else {
        successor.time.max(old.time)
    };
    Memory {
        standing: Standing::Superseded,
        successor: Some(successor.uid),
        until: Some(until),
        pinned: false,
        ..old.clone()
    }
}
