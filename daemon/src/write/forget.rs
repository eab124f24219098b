//! Erasing: the text goes from every version, quote and retelling, and a tombstone keeps it out.

use anyhow::Result;
use memd_proto::redact::Redacted;

use super::Batch;
use super::batch::Logged;
use crate::model::{
    Action, End, Evidence, Link, Memory, Role, Standing, Subject, Tombstone, Uid, Version,
};
use crate::store::StoredTurn;
use crate::text::{closest_sentence, sentences};

/// It has no word that could be found.
const GAP: &str = "[…]";

impl Batch<'_> {
    /// Erases the memory with its versions and links, the sentences that it quotes, and what was made of it.
    pub fn forget_memory(&self, memory: &Memory) -> Result<()> {
        if self.store.memory_row(memory.uid)?.is_none() {
            return Ok(());
        }
        let versions = self.store.versions_of(memory.uid)?;
        for link in self.store.links_at(&memory.namespace, &End::Memory(memory.uid))? {
            self.forget_link(&link)?;
        }
        let names = memory.name.iter().map(Redacted::to_string);
        self.erased_ends.borrow_mut().extend(names.chain([memory.uid.to_string()]));
        self.erase(memory.into(), Some(memory.fingerprint()))?;

        let mut texts: Vec<&str> = versions.iter().map(|(_, version)| &*version.text).collect();
        texts.dedup();
        self.strike_echoes(memory.uid, &texts)?;
        let mut struck = Vec::new();
        for (_, version) in versions.iter().filter(|_| !memory.kind().is_digest()) {
            self.bury_text(version.fingerprint())?;
            for evidence in
                version.evidence.iter().filter(|it| !struck.contains(it)).collect::<Vec<_>>()
            {
                self.strike_quote(evidence, &version.text)?;
                struck.push(evidence);
            }
        }
        for derived in self.store.memories_derived_from(memory.uid)? {
            self.forget_derived(&derived)?;
        }
        Ok(())
    }

    /// Erases the turn, its quotes, its conversation's summary, and the memories that rest on it alone.
    pub fn forget_turn(&self, stored: &StoredTurn) -> Result<()> {
        let uid = stored.turn.uid;
        let quoting = self.store.memories_quoting(stored.row)?;
        for sighting in self.store.sightings_of(stored.row)? {
            self.store.add_tombstone(&Tombstone { uid: sighting, fingerprint: None })?;
        }
        self.erase(stored.into(), Some(stored.turn.fingerprint()))?;
        self.store.delete_turn(stored.row)?;
        self.forget_summaries(stored)?;
        self.strike_echoes(uid, &[&stored.turn.text])?;

        for memory in quoting {
            // One that was added by hand, and only repeated in the turn, stands without it.
            if memory.rests_on(uid) && !memory.is_by_hand() {
                self.forget_derived(&memory)?;
                continue;
            }
            let versions = self.store.versions_of(memory.uid)?;
            for (change, _) in
                versions.iter().filter(|(_, it)| it.rests_on(uid) && it.text != memory.text)
            {
                self.store.erase_version(*change)?;
            }
            self.edit_quotes(memory.uid, |evidence| {
                evidence.retain(|evidence| evidence.turn != uid)
            })?;
        }
        Ok(())
    }

    pub fn forget_link(&self, link: &Link) -> Result<()> {
        self.log(self.logged(link)?, Action::Forget, None)?;
        self.erase_versions(link.uid)
    }

    /// Deletes the turns that are past the retention limit, and returns how many they were.
    pub fn expire_turns(&self) -> Result<usize> {
        let Some(oldest_ms) = self.retention_ms() else { return Ok(0) };
        let count = self.store.delete_turns_before(oldest_ms, self.config.has_llm())?;
        if count > 0 {
            self.has_erased.set(true);
            self.because(&format!("deleted {count} turn(s) past capture.keep_days"));
            let namespace = memd_proto::message::DEFAULT_NAMESPACE;
            self.log(
                Logged { subject: Subject::Turn, record: Uid::random(), namespace, project: None },
                Action::Forget,
                None,
            )?;
        }
        Ok(count)
    }

    /// Once for a batch, as it reads the whole log.
    pub(super) fn finish_erasing(&self) -> Result<()> {
        let ends = self.erased_ends.take();
        if ends.is_empty() {
            return Ok(());
        }
        self.store
            .removed_links_naming(&ends)?
            .into_iter()
            .try_for_each(|link| self.erase_versions(link))
    }

    /// The other parts of an erased merge are current again, and keep their quotes.
    fn forget_derived(&self, memory: &Memory) -> Result<()> {
        let mut parts = Vec::new();
        for &source in &memory.sources {
            parts.extend(
                self.store.memory_by_uid(source)?.filter(|part| part.successor == Some(memory.uid)),
            );
        }
        if !parts.is_empty() {
            self.edit_quotes(memory.uid, |quotes| {
                quotes.retain(|it| parts.iter().all(|part| !part.evidence.contains(it)))
            })?;
        }
        self.forget_memory(memory)?;
        for part in parts {
            if let Some(part) = self.store.memory_by_uid(part.uid)? {
                let (standing, successor, until) =
                    (memory.standing, memory.successor, memory.until);
                let pinned = memory.pinned && standing == Standing::Current;
                self.save_memory(&Memory { standing, successor, until, pinned, ..part })?;
            }
        }
        Ok(())
    }

    fn forget_summaries(&self, stored: &StoredTurn) -> Result<()> {
        let summaries = self.store.summaries(&stored.namespace, stored.turn.conversation)?;
        summaries.iter().try_for_each(|summary| self.forget_memory(summary))
    }

    /// The reply to a turn often says it back.
    fn strike_quote(&self, evidence: &Evidence, text: &str) -> Result<()> {
        let Some(stored) = self.store.turn_by_uid(evidence.turn)? else { return Ok(()) };
        self.strike(&stored, &evidence.quote)?;
        for words in [&evidence.quote, text] {
            for (reply, sentence) in self.store.restatements(&stored, words)? {
                self.strike(&reply, &sentence)?;
            }
        }
        Ok(())
    }

    /// So do the replies in conversations that were given the record.
    fn strike_echoes(&self, record: Uid, texts: &[&str]) -> Result<()> {
        for (conversation, _) in self.store.conversations_given(record)? {
            for text in texts {
                let turns = self.store.turns_in(conversation)?;
                turns.first().map_or(Ok(()), |first| self.forget_summaries(first))?;
                for reply in turns.iter().filter(|it| it.turn.role == Role::Assistant) {
                    let echo = reply
                        .turn
                        .is_echo
                        .then_some(&*reply.turn.text)
                        .filter(|echo| closest_sentence(text, echo).is_some());
                    closest_sentence(&reply.turn.text, text)
                        .or(echo)
                        .map_or(Ok(()), |words| self.strike(reply, words))?;
                }
            }
        }
        Ok(())
    }

    /// Cuts out each sentence that holds the words, as the rest of it would give them away.
    fn strike(&self, stored: &StoredTurn, words: &str) -> Result<()> {
        let (old, words) =
            (&*stored.turn.text, words.trim_matches(|c: char| GAP.contains(c) || c == ' '));
        let (mut kept, mut cut, mut end) = (String::new(), Vec::new(), 0);
        for (at, _) in old.match_indices(words).filter(|_| !words.is_empty()) {
            let sentence = sentences::around(old, at..at + words.len());
            if sentence.start >= end {
                kept.extend([&old[end..sentence.start], GAP]);
            }
            cut.push(&old[sentence.clone()]);
            end = end.max(sentence.end);
        }
        if cut.is_empty() {
            return Ok(());
        }
        self.rewrite_turn(stored, &Redacted::trusted(kept + &old[end..]))?;
        self.store.note_erasure(stored.turn.uid)?;
        self.bury_text(stored.turn.fingerprint())?;
        self.forget_summaries(stored)?;
        // Another memory may quote the same sentence.
        let strike = |evidence: &mut Evidence| {
            for &sentence in &cut {
                let rest = if sentence.contains(&*evidence.quote) {
                    GAP.into()
                } else {
                    evidence.quote.replace(sentence, GAP)
                };
                evidence.quote = Redacted::trusted(rest.replace(words, GAP));
                evidence.urls.retain(|url| !sentence.contains(&**url));
            }
        };
        for other in self.store.memories_quoting(stored.row)? {
            self.edit_quotes(other.uid, |quotes| {
                quotes.iter_mut().filter(|it| it.turn == stored.turn.uid).for_each(strike)
            })?;
        }
        Ok(())
    }

    /// Rewrites history, which nothing but forgetting may do.
    fn edit_quotes(&self, memory: Uid, edit: impl Fn(&mut Vec<Evidence>)) -> Result<()> {
        for (change, mut version) in self.store.versions_of(memory)? {
            edit(&mut version.evidence);
            self.store.rewrite_version(change, &Version::Memory(Box::new(version)))?;
        }
        self.store.note_erasure(memory)
    }

    fn erase(&self, logged: Logged, fingerprint: Option<Uid>) -> Result<()> {
        let uid = logged.record;
        self.log(logged, Action::Forget, None)?;
        self.erase_versions(uid)?;
        self.store.add_tombstone(&Tombstone { uid, fingerprint })
    }

    fn erase_versions(&self, record: Uid) -> Result<()> {
        self.has_erased.set(true);
        self.store.note_erasure(record)?;
        self.store.erase_versions(record)
    }

    fn bury_text(&self, fingerprint: Uid) -> Result<()> {
        self.store.add_tombstone(&Tombstone { uid: fingerprint, fingerprint: Some(fingerprint) })
    }
}
