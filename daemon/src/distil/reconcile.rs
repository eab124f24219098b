//! Weighing a checked statement against what is known, in the order in which things were said.

use anyhow::Result;
use memd_proto::redact::Redacted;

use super::check::Flaw;
use super::reply::Intent;
use crate::model::{Age, Edge, End, Link, Memory, Origin, Standing, taxonomy};
use crate::text::{Gist, voice};
use crate::write::Batch;

/// Two statements that share this much of their words are linked as related.
const RELATED_LIKENESS: f32 = 0.6;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Added,
    Updated,
    /// It waits in the review list.
    Held,
    Dropped(Flaw),
    /// It is known, and this is no further support.
    Known,
}

pub struct Case<'a> {
    pub batch: &'a Batch<'a>,
    /// The memories that the LLM was shown, as they were then.
    pub known: &'a [Memory],
    pub intent: Option<Intent>,
    /// The current memories that it is meant to act on.
    pub targets: Vec<Memory>,
}

impl Case<'_> {
    pub fn decide(mut self, mut new: Memory) -> Result<Verdict> {
        let saying_it: Vec<_> = self
            .batch
            .store
            .memories_saying(new.fingerprint())?
            .into_iter()
            .filter(|old| applies(old, &new))
            .collect();
        // It was ruled out, or overtaken, after this was said.
        let is_settled = |old: &&Memory| match old.standing {
            Standing::Current => false,
            Standing::Superseded => {
                old.until.is_some_and(|until| new.time < until) || new.origin != Origin::User
            }
            Standing::Archived => {
                !old.is_set_aside() && (new.origin != Origin::User || new.time <= old.time)
            }
        };
        if let Some(old) =
            saying_it.iter().find(is_settled).filter(|_| !saying_it.iter().any(Memory::is_current))
        {
            return self.reinforce(old.clone(), &new);
        }
        if let Some(old) = self.same_as(&new, saying_it)? {
            self.targets.retain(|target| target.uid != old.uid && applies(&new, target));
            // Said again, it settles what stood against it.
            if self.intent == Some(Intent::Supersede) && new.origin == Origin::User {
                self.targets.retain(|target| target.time <= new.time);
            } else {
                self.targets.clear();
            }
            return self.reinforce(old, &new);
        }
        if new.origin != Origin::User
            && let Some(verdict) = self.objection_to(&new)?
        {
            return Ok(verdict);
        }

        // What the user says about themselves was global before, wherever they now change it.
        let is_personal = |old: &Memory| old.project.is_none() && voice::is_personal(&old.text);
        let changes = matches!(self.intent, Some(Intent::Supersede | Intent::Merge))
            && new.origin == Origin::User;
        if changes
            && self.targets.iter().any(is_personal)
            && !voice::is_about_here(&new.text)
            && voice::is_personal(&new.text)
        {
            (new.project, new.branch) = (None, None);
        }
        // What holds in one project does not replace what holds everywhere.
        let (rivals, mut disputed): (Vec<_>, _) =
            std::mem::take(&mut self.targets).into_iter().partition(|old| {
                applies(&new, old)
                    && (self.intent != Some(Intent::Contradict) || !old.origin.is_users_word())
            });
        disputed.retain(|_| matches!(self.intent, Some(Intent::Contradict | Intent::Supersede)));
        let Some(latest) = rivals.iter().max_by_key(|old| old.time) else {
            disputed.extend(self.unseen_rival(&new)?);
            return self.add(new, &disputed);
        };
        inherit(&mut new, &rivals);
        self.free_name(&mut new, &rivals)?;
        // A merge that loses a number is a change.
        let kept = new.full_text();
        let is_kept = |old: &Memory| {
            voice::numbers(&old.text).all(|number| voice::numbers(&kept).any(|it| it == number))
        };
        if self.intent == Some(Intent::Merge) && rivals.iter().all(is_kept) {
            self.batch.because("merged with what adds to it");
            self.batch.supersede(&rivals, &merged(new, &rivals))?;
        } else if new.time < latest.time
            && (latest.origin.is_users_word() || new.origin != Origin::User)
        {
            self.add_late(&new, latest)?;
        } else {
            self.batch.because("superseded by a later statement");
            self.batch.supersede(&rivals, &new)?;
        }
        Ok(Verdict::Updated)
    }

    /// The current memory that says what the new one does.
    fn same_as(&self, new: &Memory, saying_it: Vec<Memory>) -> Result<Option<Memory>> {
        let is_restated = |old: &&Memory| {
            let (new_text, old_text) = (new.full_text(), old.full_text());
            old.kind() == new.kind()
                && applies(old, new)
                && is_unchanged(old, new)
                && voice::restates(&new_text, &old_text)
        };
        // A changed number is never a mere repetition, whatever the LLM calls it.
        let is_confirmed = |old: &&Memory| {
            let known: Vec<_> = voice::numbers(&old.text).collect();
            self.intent == Some(Intent::Reinforce)
                && voice::numbers(&new.text).all(|number| known.contains(&number))
        };
        let is_identical = |old: &&Memory| {
            old.is_current()
                && is_unchanged(old, new)
                && (old.details == new.details || self.targets.is_empty())
        };
        let same =
            saying_it.iter().find(is_identical).or_else(|| self.targets.iter().find(is_confirmed));
        let same = same.or_else(|| self.targets.iter().chain(self.known).find(is_restated));
        Ok(same
            .map(|old| self.batch.store.memory_by_uid(old.uid))
            .transpose()?
            .flatten()
            .filter(Memory::is_current))
    }

    /// Only the user's word is support. The assistant may be repeating what we told it.
    fn reinforce(&self, mut old: Memory, new: &Memory) -> Result<Verdict> {
        let is_new_source =
            new.evidence.iter().any(|it| old.evidence.iter().all(|known| known.turn != it.turn));
        if new.origin != Origin::User || !is_new_source || old.standing == Standing::Archived {
            return Ok(Verdict::Known);
        }
        // What was true, then not, and is true again has not been true all along.
        let since = old.since;
        let has_history =
            self.batch.store.predecessors(old.uid)?.iter().any(|it| !old.sources.contains(&it.uid));
        let first = old.first_said();
        old.absorb(new);
        if has_history && new.first_said() < first {
            old.since = since;
        }
        old.pinned |= new.pinned && old.is_current() && !old.origin.is_users_word();
        // Each further source halves the doubt, and only a memory added by hand has none.
        old.confidence = old.confidence.max(((1.0 + old.confidence) / 2.0).min(0.99));
        old.origin = Origin::User;
        old.subject = old.subject.or(new.subject.clone());
        if old.age != Age::Resolved && old.time == new.time {
            old.age = Age::Active;
        }
        self.batch.because("said again");
        self.batch.supersede(&self.targets, &old).map(|()| Verdict::Updated)
    }

    /// What keeps a statement that is not the user's own from being taken as it is.
    fn objection_to(&self, new: &Memory) -> Result<Option<Verdict>> {
        let gist = Gist::of(&new.full_text());
        if self.targets.is_empty()
            && self.known.iter().any(|known| gist.is_echo_of(&Gist::of(&known.full_text())))
        {
            return Ok(Some(Verdict::Dropped(Flaw::Overruled)));
        }
        if self.targets.iter().any(Memory::is_protected) {
            self.batch.because("held for review: it would change a protected memory");
            let mut proposal = new.clone();
            inherit(&mut proposal, &self.targets);
            return self.batch.propose(&self.targets, &proposal).map(|()| Some(Verdict::Held));
        }
        Ok(self
            .targets
            .iter()
            .any(|old| old.origin.is_users_word())
            .then_some(Verdict::Dropped(Flaw::Overruled)))
    }

    /// A private memory on the same matter, with another number. The LLM is shown none of those from inside a project.
    fn unseen_rival(&self, new: &Memory) -> Result<Option<Memory>> {
        if new.project.is_some()
            || !taxonomy::is_private(&new.category)
            || new.origin != Origin::User
        {
            return Ok(None);
        }
        let matter = |memory: &Memory| {
            Gist::of(&memory.text).telling(|stem| !stem.contains(|c: char| c.is_ascii_digit()))
        };
        let has_number = |memory: &Memory| voice::numbers(&memory.text).next().is_some();
        Ok(self.batch.store.current_memories_of(new.kind())?.into_iter().find(|old| {
            (&old.namespace, old.project, &old.category) == (&new.namespace, None, &new.category)
                && old.time < new.first_said()
                && self.known.iter().all(|known| known.uid != old.uid)
                && has_number(old)
                && has_number(new)
                && matter(old).share_in(&matter(new)).min(matter(new).share_in(&matter(old)))
                    >= 0.75
        }))
    }

    fn add(&self, mut new: Memory, disputed: &[Memory]) -> Result<Verdict> {
        self.free_name(&mut new, &[])?;
        self.batch.because(if disputed.is_empty() {
            "distilled"
        } else {
            "distilled, and contradicts what is known"
        });
        self.batch.save_memory(&new)?;
        for old in disputed {
            self.batch.add_link(&Link::between(&new, Edge::Contradicts, End::Memory(old.uid)))?;
        }
        let gist = Gist::of(&new.text).without_framing();
        let likeness = |old: &&Memory| gist.likeness(&Gist::of(&old.text).without_framing());
        let others =
            self.known.iter().filter(|old| old.project == new.project && disputed.is_empty());
        if let Some(old) = others
            .filter(|old| likeness(old) >= RELATED_LIKENESS)
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        {
            self.batch.add_link(&Link::between(&new, Edge::Related, End::Memory(old.uid)))?;
        }
        Ok(Verdict::Added)
    }

    /// An older conversation has come in late, and takes its place in the line.
    fn add_late(&self, late: &Memory, current: &Memory) -> Result<()> {
        self.batch.because("said before what is known now, so kept as history");
        let line = self.batch.store.predecessors(current.uid)?;
        let next = line.iter().rev().find(|old| old.first_said() > late.time).unwrap_or(current);
        if let Some(before) =
            line.iter().find(|old| old.time <= late.time && old.until > Some(late.time))
        {
            self.batch.save_memory(&Memory { until: Some(late.first_said()), ..before.clone() })?;
        }
        self.batch.add_as_history(late, next)
    }

    /// An id that the LLM chose by chance must not be another memory's.
    fn free_name(&self, new: &mut Memory, replaced: &[Memory]) -> Result<()> {
        let Some(name) = &new.name else { return Ok(()) };
        let holders = self.batch.store.current_memories_named(&new.namespace, name)?;
        let is_in_the_way = |old: &Memory| {
            old.project == new.project && replaced.iter().all(|it| it.uid != old.uid)
        };
        if holders.iter().any(is_in_the_way) {
            new.name = Some(Redacted::trusted(format!("{name}.{}", &new.uid.short()[..4])));
        }
        Ok(())
    }
}

/// Whether the first holds wherever the second does.
fn applies(wider: &Memory, narrower: &Memory) -> bool {
    wider.project.is_none() || wider.project == narrower.project
}

/// An episode that has ended is not the same as one that goes on.
fn is_unchanged(old: &Memory, new: &Memory) -> bool {
    new.age != Age::Resolved || old.age == Age::Resolved
}

/// A successor keeps its place: the name, the subject, the user's pin, and a category that keeps it private.
pub fn inherit(new: &mut Memory, old: &[Memory]) {
    if old.iter().all(|old| old.name != new.name) {
        new.name = old.iter().find_map(|old| old.name.clone()).or(new.name.take());
    }
    new.subject = old.iter().find_map(|old| old.subject.clone()).or(new.subject.take());
    new.pinned |= new.origin.is_users_word() && old.iter().any(|old| old.pinned);
    if let Some(private) = old.iter().find(|old| taxonomy::is_private(&old.category)) {
        new.category =
            taxonomy::category(new.kind(), &private.category).unwrap_or("finance").into();
    }
}

/// With the sources of all its parts.
pub fn merged(mut new: Memory, parts: &[Memory]) -> Memory {
    for part in parts {
        new.absorb(part);
        new.sources.push(part.uid);
    }
    new.confidence = new.confidence.min(0.99);
    new
}
