//! The changes that a transaction can make. Each to a memory or link is logged.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use anyhow::{Result, ensure};
use memd_proto::redact::Redacted;

use super::Desk;
use super::forget::Erasure;
use crate::config::{Clock, Config};
use crate::model::{
    Action, Actor, Change, DAY_MS, End, Link, MAX_TEXT_BYTES, Memory, Moment, Role, Subject,
    Tombstone, Turn, Uid, Version, named_enum,
};
use crate::project::Place;
use crate::store::{RowId, Store, StoredTurn};

named_enum!(Saved { Added = "added", Updated = "updated", Unchanged = "unchanged", Held = "held" });

pub struct Batch<'a> {
    pub store: &'a Store,
    pub clock: &'a Clock,
    pub config: Arc<Config>,
    pub now: Moment,
    pub machine: &'a str,
    pub uid: Uid,
    device: Uid,
    pub actor: Actor,
    /// The decision that is being carried out, and its reason.
    step: RefCell<(Uid, String)>,
    pub(super) has_erased: Cell<bool>,
    pub erasure: RefCell<Erasure>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(desk: &'a Desk, actor: Actor, reason: &str) -> Self {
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
            step: RefCell::new((Uid::random(), reason.into())),
            has_erased: Cell::new(false),
            erasure: RefCell::default(),
        }
    }

    /// Begins a new step. The reason goes into the log, so it holds nothing that a user said.
    pub fn because(&self, reason: &str) {
        self.step.replace((Uid::random(), reason.into()));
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
        self.log(stored.into(), Action::Update, None)
    }

    /// Deletes it to make room. What was distilled from it stays.
    pub fn evict_turn(&self, stored: &StoredTurn) -> Result<()> {
        self.log(stored.into(), Action::Remove, None)?;
        self.store.delete_turn(stored.row)
    }

    pub fn set_turn_wrong(&self, stored: &StoredTurn, is_wrong: bool) -> Result<()> {
        if stored.turn.is_wrong == is_wrong {
            return Ok(());
        }
        self.log(stored.into(), if is_wrong { Action::Dispute } else { Action::Reinstate }, None)
    }

    /// Whether the user has asked that this is not kept. The replies to such a message are not kept either.
    pub fn is_off_record(
        &self,
        role: Role,
        text: &Redacted,
        time: Moment,
        place: &Place,
    ) -> Result<bool> {
        Ok(role == Role::User && text.had_private_part() || self.is_closed_at(time, place)?)
    }

    /// By an excluded folder, or a pause.
    pub fn is_closed_at(&self, time: Moment, place: &Place) -> Result<bool> {
        Ok(place.is_excluded_by(&self.config) || self.store.was_paused_at(time.ms)?)
    }

    /// Turns from before this are not kept.
    pub fn retention_ms(&self, now_ms: i64) -> Option<i64> {
        self.config.capture.keep_days.map(|days| now_ms - i64::from(days.get()) * DAY_MS)
    }

    /// `None` if the turn is there already, was forgotten, or is too old to keep.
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
        if self.retention_ms(self.now.ms).is_some_and(|oldest_ms| turn.time.ms < oldest_ms) {
            return Ok(None);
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
        let stored = self.store.memory_by_uid(memory.uid)?;
        let (action, saved) = match &stored {
            Some(stored) if stored == memory => return Ok(Saved::Unchanged),
            Some(_) => (Action::Update, Saved::Updated),
            None => (Action::Add, Saved::Added),
        };
        self.log(memory.into(), action, Some(Version::Memory(Box::new(memory.clone()))))?;
        if let Some(old) = stored.filter(|old| old.is_current() && !old.kind().is_digest())
            && (!memory.is_current() || memory.text != old.text || memory.details != old.details)
        {
            self.after_change_of(&old)?;
        }

        // Links that were waiting for this name now have their memory.
        if let Some(name) = memory.name.clone().filter(|_| memory.is_current()) {
            let is_in_sight = |link: &Link| {
                memory.project.is_none() || link.project.is_none() || link.project == memory.project
            };
            self.repoint_links(&memory.namespace, &End::Name(name), memory.uid, is_in_sight)?;
        }
        Ok(saved)
    }

    /// False if it is there already, or if one of its memories is not.
    pub fn add_link(&self, link: &Link) -> Result<bool> {
        let mut is_new = !self.store.has_link(link.uid)?;
        for end in link.memories() {
            is_new &= self.store.memory_row(end)?.is_some();
        }
        if is_new {
            self.log(self.logged(link)?, Action::Add, Some(Version::Link(link.clone())))?;
        }
        Ok(is_new)
    }

    pub fn remove_link(&self, link: &Link) -> Result<()> {
        self.log(self.logged(link)?, Action::Remove, None)
    }

    pub(super) fn repoint_links(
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

    /// A link's change names both ends, so it is seen only where both are.
    pub(super) fn logged<'b>(&self, link: &'b Link) -> Result<Logged<'b>> {
        let mut project = link.project;
        for end in link.memories() {
            project = project.or(self.store.memory_by_uid(end)?.and_then(|memory| memory.project));
        }
        Ok(Logged { subject: Subject::Link, record: link.uid, namespace: &link.namespace, project })
    }

    pub(super) fn log(
        &self,
        Logged { subject, record, namespace, project }: Logged,
        action: Action,
        version: Option<Version>,
    ) -> Result<()> {
        let (sequence, clock) = self.store.log_position(self.device)?;
        let (step, reason) = self.step.borrow().clone();
        let change = Change {
            uid: Uid::random(),
            device: self.device,
            sequence: sequence + 1,
            clock: self.now.ms.max(clock + 1),
            time_ms: self.now.ms,
            subject,
            record,
            parent: self.store.latest_change(record)?,
            batch: self.uid,
            action,
            actor: self.actor,
            reason,
            step,
            namespace: namespace.into(),
            project,
        };
        self.store.apply_change(&change, version.as_ref())
    }
}

/// What a change is to.
pub(super) struct Logged<'a> {
    pub subject: Subject,
    pub record: Uid,
    pub namespace: &'a str,
    pub project: Option<Uid>,
}

impl<'a> From<&'a Memory> for Logged<'a> {
    fn from(it: &'a Memory) -> Self {
        Self {
            subject: Subject::Memory,
            record: it.uid,
            namespace: &it.namespace,
            project: it.project,
        }
    }
}

impl<'a> From<&'a StoredTurn> for Logged<'a> {
    fn from(it: &'a StoredTurn) -> Self {
        Self {
            subject: Subject::Turn,
            record: it.turn.uid,
            namespace: &it.namespace,
            project: it.turn.project,
        }
    }
}
