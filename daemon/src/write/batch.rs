//! The changes that a transaction can make. Each to a memory or link is logged.

use std::cell::Cell;
use std::sync::Arc;

use anyhow::{Result, ensure};
use memd_proto::redact::Redacted;

use super::Desk;
use crate::config::{Clock, Config};
use crate::model::{
    Action, Actor, Change, End, Link, MAX_TEXT_BYTES, Memory, Moment, Role, Standing, Subject,
    Tombstone, Turn, Uid, Version, named_enum,
};
use crate::project::Place;
use crate::store::{RowId, Store, StoredTurn};

named_enum!(Saved { Added = "added", Updated = "updated", Unchanged = "unchanged" });

pub struct Batch<'a> {
    pub store: &'a Store,
    pub clock: &'a Clock,
    pub config: Arc<Config>,
    pub now: Moment,
    pub machine: &'a str,
    uid: Uid,
    device: Uid,
    actor: Actor,
    reason: &'a str,
    pub(super) has_erased: Cell<bool>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(desk: &'a Desk, actor: Actor, reason: &'a str) -> Self {
        let (store, now, machine, device) =
            (&desk.store, desk.clock.now(), desk.machine.as_str(), desk.device);
        Self {
            store,
            clock: &desk.clock,
            config: desk.config(),
            now,
            machine,
            uid: Uid::random(),
            device,
            actor,
            reason,
            has_erased: Cell::new(false),
        }
    }

    /// The project of a place, recorded if it is new. It is put again each time, in case an earlier batch rolled back.
    pub fn project(&self, place: &Place) -> Result<Option<Uid>> {
        let Some(identity) = &place.identity else { return Ok(None) };
        if identity.recorded.get().is_none() {
            identity.learn_root();
            let known = identity.recognise(|alias| self.store.projects_with_alias(alias))?;
            identity.recorded.get_or_init(|| identity.to_project(known));
        }
        identity
            .recorded
            .get()
            .map(|project| self.store.put_project(project).map(|()| project.uid))
            .transpose()
    }

    pub fn rewrite_turn(&self, stored: &StoredTurn, text: &Redacted) -> Result<()> {
        self.store.set_turn_text(stored.row, text)?;
        self.log(Subject::Turn, stored.turn.uid, Action::Update, None)
    }

    /// Whether the user has asked that this is not kept. The replies to such a message are not kept either.
    pub fn is_off_record(
        &self,
        role: Role,
        text: &Redacted,
        time: Moment,
        place: &Place,
    ) -> Result<bool> {
        Ok(role == Role::User && text.had_private_part()
            || self.config.capture.excluded_folders.iter().any(|folder| place.is_within(folder))
            || self.store.was_paused_at(time.ms)?)
    }

    /// `None` if the turn is there already, or was forgotten.
    pub fn add_turn(
        &self,
        conversation: RowId,
        turn: &Turn,
        is_to_distil: bool,
    ) -> Result<Option<RowId>> {
        if self.store.is_forgotten(turn.uid, Some(turn.fingerprint()))? {
            // A fork of its conversation would know it only by this id.
            return self
                .store
                .add_tombstone(&Tombstone { uid: turn.uid, fingerprint: None })
                .map(|()| None);
        }
        let row = self.store.insert_turn(conversation, turn)?;
        if let Some(row) = row.filter(|_| is_to_distil) {
            self.store.enqueue(row, conversation, self.now.ms)?;
        }
        Ok(row)
    }

    pub fn save_memory(&self, memory: &Memory) -> Result<Saved> {
        let bytes: usize = memory.searchable_texts().map(|text| text.len()).sum();
        ensure!(!memory.text.trim().is_empty(), "a memory needs some text");
        ensure!(
            bytes <= MAX_TEXT_BYTES,
            "a memory can hold {} MiB of text at most",
            MAX_TEXT_BYTES >> 20
        );
        let (action, saved) = match self.store.memory_by_uid(memory.uid)? {
            Some(stored) if stored == *memory => return Ok(Saved::Unchanged),
            Some(_) => (Action::Update, Saved::Updated),
            None => (Action::Add, Saved::Added),
        };
        self.log(
            Subject::Memory,
            memory.uid,
            action,
            Some(Version::Memory(Box::new(memory.clone()))),
        )?;

        // Links that were waiting for this name now have their memory.
        if let Some(name) = memory.name.clone().filter(|_| memory.standing == Standing::Current) {
            let is_in_sight = |link: &Link| {
                memory.project.is_none() || link.project.is_none() || link.project == memory.project
            };
            self.repoint_links(&memory.namespace, &End::Name(name), memory.uid, is_in_sight)?;
        }
        Ok(saved)
    }

    /// The old memory stays, pointing to its successor, which takes over its links.
    pub fn supersede(&self, old: &Memory, successor: &Memory) -> Result<()> {
        let retired = Memory {
            standing: Standing::Superseded,
            successor: Some(successor.uid),
            until: Some(successor.time),
            pinned: false,
            ..old.clone()
        };
        self.save_memory(&retired)?;
        self.save_memory(successor)?;
        self.repoint_links(&old.namespace, &End::Memory(old.uid), successor.uid, |_| true)
    }

    /// False if it is there already.
    pub fn add_link(&self, link: &Link) -> Result<bool> {
        let is_new = !self.store.has_link(link.uid)?;
        if is_new {
            self.log(Subject::Link, link.uid, Action::Add, Some(Version::Link(link.clone())))?;
        }
        Ok(is_new)
    }

    pub fn remove_link(&self, link: &Link) -> Result<()> {
        self.log(Subject::Link, link.uid, Action::Remove, None)
    }

    fn repoint_links(
        &self,
        namespace: &str,
        old: &End,
        new: Uid,
        applies: impl Fn(&Link) -> bool,
    ) -> Result<()> {
        for link in self.store.links_at(namespace, old)?.into_iter().filter(applies) {
            self.remove_link(&link)?;
            let moved = link.repointed(old, &End::Memory(new));
            if moved.source != moved.target {
                self.add_link(&moved)?;
            }
        }
        Ok(())
    }

    pub(super) fn log(
        &self,
        subject: Subject,
        record: Uid,
        action: Action,
        version: Option<Version>,
    ) -> Result<()> {
        let (sequence, clock) = self.store.log_position(self.device)?;
        let change = Change {
            uid: Uid::random(),
            device: self.device,
            sequence: sequence + 1,
            clock: self.now.ms.max(clock + 1),
            subject,
            record,
            parent: self.store.latest_change(record)?,
            batch: self.uid,
            action,
            actor: self.actor,
            reason: self.reason.into(),
        };
        self.store.apply_change(&change, version.as_ref())
    }
}
