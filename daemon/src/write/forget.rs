//! Erasing: the text goes from every version and quote, and a tombstone keeps it out.

use anyhow::Result;
use memd_proto::redact::Redacted;

use super::Batch;
use crate::model::{Action, End, Evidence, Memory, Role, Subject, Tombstone, Uid, Version};
use crate::store::StoredTurn;
use crate::text::closest_sentence;

/// It has no word that could be found.
const GAP: &str = "[…]";

impl Batch<'_> {
    /// Erases the memory with its history and links, and the words that it quotes from their turns.
    pub fn forget_memory(&self, memory: &Memory) -> Result<()> {
        let versions = self.versions_of(memory.uid)?;
        for evidence in versions.iter().flat_map(|(_, version)| &version.evidence) {
            self.strike_quote(evidence)?;
        }
        for link in self.store.links_at(&memory.namespace, &End::Memory(memory.uid))? {
            self.log(Subject::Link, link.uid, Action::Forget, None)?;
            self.store.erase_versions(link.uid)?;
        }
        if let Some(name) = &memory.name {
            self.store.erase_removed_links_naming(name)?;
        }
        self.log(Subject::Memory, memory.uid, Action::Forget, None)?;
        self.store.erase_versions(memory.uid)?;
        self.bury(memory.uid, Some(memory.fingerprint()))?;
        versions.iter().try_for_each(|(_, version)| self.bury_text(version.fingerprint()))
    }

    /// Erases the turn, its quotes, and the memories that rest on it alone.
    pub fn forget_turn(&self, stored: &StoredTurn) -> Result<()> {
        let uid = stored.turn.uid;
        let quoting = self.store.memories_quoting(stored.row)?;
        for sighting in self.store.sightings_of(stored.row)? {
            self.bury(sighting, None)?;
        }
        self.log(Subject::Turn, uid, Action::Forget, None)?;
        self.store.delete_turn(stored.row)?;
        self.bury(uid, Some(stored.turn.fingerprint()))?;

        for memory in quoting {
            if !memory.evidence.is_empty()
                && memory.evidence.iter().all(|evidence| evidence.turn == uid)
            {
                self.forget_memory(&memory)?;
            } else {
                self.edit_quotes(memory.uid, |evidence| {
                    evidence.retain(|evidence| evidence.turn != uid)
                })?;
            }
        }
        Ok(())
    }

    /// The reply to a turn often says it back.
    fn strike_quote(&self, evidence: &Evidence) -> Result<()> {
        let Some(stored) = self.store.turn_by_uid(evidence.turn)? else { return Ok(()) };
        self.strike(&stored, &evidence.quote)?;
        for reply in self
            .store
            .turns_following(&stored, 8)?
            .iter()
            .take_while(|next| next.turn.role == Role::Assistant)
        {
            closest_sentence(&reply.turn.text, &evidence.quote)
                .map_or(Ok(()), |sentence| self.strike(reply, sentence))?;
        }
        Ok(())
    }

    fn strike(&self, stored: &StoredTurn, words: &str) -> Result<()> {
        let strike = |text: &str| Redacted::trusted(text.replace(words, GAP));
        if words == GAP || !stored.turn.text.contains(words) {
            return Ok(());
        }
        self.rewrite_turn(stored, &strike(&stored.turn.text))?;
        self.bury_text(stored.turn.fingerprint())?;
        // Another memory may quote the same words.
        for other in self.store.memories_quoting(stored.row)? {
            self.edit_quotes(other.uid, |quotes| {
                quotes.iter_mut().for_each(|it| it.quote = strike(&it.quote))
            })?;
        }
        Ok(())
    }

    /// Rewrites history, which nothing but forgetting may do.
    fn edit_quotes(&self, memory: Uid, edit: impl Fn(&mut Vec<Evidence>)) -> Result<()> {
        for (change, mut version) in self.versions_of(memory)? {
            edit(&mut version.evidence);
            self.store.rewrite_version(change, &Version::Memory(Box::new(version)))?;
        }
        Ok(())
    }

    fn versions_of(&self, memory: Uid) -> Result<Vec<(Uid, Memory)>> {
        let history = self.store.history(memory)?.into_iter();
        Ok(history
            .filter_map(|(change, version)| match version? {
                Version::Memory(memory) => Some((change.uid, *memory)),
                Version::Link(_) => None,
            })
            .collect())
    }

    fn bury_text(&self, fingerprint: Uid) -> Result<()> {
        self.bury(fingerprint, Some(fingerprint))
    }

    fn bury(&self, uid: Uid, fingerprint: Option<Uid>) -> Result<()> {
        self.has_erased.set(true);
        self.store.add_tombstone(&Tombstone { uid, fingerprint })
    }
}
