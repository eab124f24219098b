//! Erasing: the text goes from every version, quote and retelling, and a tombstone keeps it out.

use anyhow::Result;
use memd_proto::redact::Redacted;

use super::Batch;
use super::batch::Logged;
use crate::model::{
    Action, Change, End, Evidence, Link, Memory, Proposal, Standing, Subject, Tombstone, Uid,
    Version,
};
use crate::store::StoredTurn;

/// What a batch has erased.
#[derive(Default)]
pub struct Erasure {
    pub memories: Vec<Memory>,
    /// Those that have lost a sentence.
    pub cut_turns: foldhash::HashSet<Uid>,
    /// A whole project goes, and not certain words.
    pub is_of_project: bool,
}

pub enum Erased {
    Now,
    NotHere,
    /// It is in another namespace, and stays.
    NotOurs,
}

impl Batch<'_> {
    /// For a tombstone from elsewhere.
    pub fn forget_uid(&self, namespace: &str, uid: Uid) -> Result<Erased> {
        match (self.store.memory_by_uid(uid)?, self.store.turn_by_uid(uid)?) {
            (None, None) => return Ok(Erased::NotHere),
            (Some(memory), _) if memory.namespace == namespace => self.forget_memory(&memory)?,
            (_, Some(turn)) if turn.namespace == namespace => self.forget_turn(&turn)?,
            _ => return Ok(Erased::NotOurs),
        }
        Ok(Erased::Now)
    }

    /// Erases the memory with its versions and links, the sentences that it quotes, and what was made of it.
    pub fn forget_memory(&self, memory: &Memory) -> Result<()> {
        if self.store.memory_row(memory.uid)?.is_none() {
            return Ok(());
        }
        let versions = self.store.versions_of(memory.uid)?;
        for link in self.store.links_at(&memory.namespace, &End::Memory(memory.uid))? {
            self.forget_link(&link)?;
        }
        self.erasure.borrow_mut().memories.push(memory.clone());
        // Another project may well say the same of itself.
        let bars_text = !memory.kind().is_digest()
            && (memory.project.is_none() || !self.erasure.borrow().is_of_project);
        self.erase(memory.into(), bars_text.then(|| memory.fingerprint()))?;

        let mut texts: Vec<&str> = versions.iter().map(|(_, version)| &*version.text).collect();
        texts.dedup();
        self.strike_echoes(memory.uid, &texts, versions.iter().any(|(_, version)| version.pinned))?;
        let mut struck = Vec::new();
        for (_, version) in &versions {
            if bars_text {
                self.bury_text(version.fingerprint())?;
            }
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
        let is_against_it = |held: &&Memory| matches!(&held.proposal, Some(Proposal::Replace(old)) if old.contains(&memory.uid));
        self.store
            .memories_in_review(&memory.namespace)?
            .iter()
            .filter(is_against_it)
            .try_for_each(|held| self.forget_derived(held))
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
        self.strike_echoes(uid, &[&stored.turn.text], true)?;
        self.strike_replies(stored)?;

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

    /// Leaves of one version no more than another machine has left: less of its quotes, or nothing.
    pub fn cut_version(&self, change: &Change, left: Option<&Version>) -> Result<()> {
        self.has_erased.set(true);
        self.store.note_erasure(change.record)?;
        match left {
            Some(version) => self.store.rewrite_version(change.uid, version),
            None => self.store.erase_version(change.uid),
        }
    }

    /// Likewise, of a turn.
    pub fn cut_turn(&self, stored: &StoredTurn, left: &Redacted) -> Result<()> {
        self.has_erased.set(true);
        self.store.note_erasure(stored.turn.uid)?;
        self.bury_text(stored.turn.fingerprint())?;
        self.rewrite_turn(stored, left)
    }

    /// Deletes the turns that are past the retention limit, and returns how many they were.
    pub fn expire_turns(&self, now_ms: i64) -> Result<usize> {
        let Some(oldest_ms) = self.retention_ms(now_ms) else { return Ok(0) };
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
        let erased = &self.erasure.borrow().memories;
        let ends: Vec<_> =
            erased.iter().flat_map(|memory| [memory.label(), memory.uid.to_string()]).collect();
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

    pub(super) fn forget_summaries(&self, stored: &StoredTurn) -> Result<()> {
        let summaries = self.store.summaries(&stored.namespace, stored.turn.conversation)?;
        summaries.iter().try_for_each(|summary| self.forget_memory(summary))
    }

    /// Rewrites history, which nothing but forgetting may do.
    pub(super) fn edit_quotes(&self, memory: Uid, edit: impl Fn(&mut Vec<Evidence>)) -> Result<()> {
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

    pub(super) fn bury_text(&self, fingerprint: Uid) -> Result<()> {
        self.store.add_tombstone(&Tombstone { uid: fingerprint, fingerprint: Some(fingerprint) })
    }
}
