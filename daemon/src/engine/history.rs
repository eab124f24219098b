//! The log as people read it, and taking changes back.

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use memd_proto::command::Log;
use memd_proto::message::Caller;
use serde::Serialize;

use super::lookup::{Lookup, Record};
use super::search::projects_at;
use super::{Engine, Found, LinkView};
use crate::config::Clock;
use crate::model::{
    Action, Actor, Change, Evidence, Kind, Memory, Moment, Role, Standing, Subject, Uid, Version,
};
use crate::recall::Projects;
use crate::store::{Store, StoredTurn};
use crate::text::{clipped, one_line};
use crate::text::{closest_sentence, voice};
use crate::write::{Batch, undone_step};

/// A restore can change thousands in one step.
const MAX_EFFECTS: usize = 20;

/// The changes of one decision.
#[derive(Debug, Serialize)]
pub struct Step {
    pub id: Uid,
    pub batch: Uid,
    pub time: Moment,
    pub actor: Actor,
    pub reason: String,
    pub effects: Vec<Effect>,
    /// Those beyond the ones listed.
    pub more_effects: usize,
}

#[derive(Debug, Serialize)]
pub struct Effect {
    /// Such as added, superseded or linked.
    pub action: &'static str,
    pub id: Uid,
    pub kind: Option<Kind>,
    pub name: Option<String>,
    /// How the record begins, as the change left it. None once it is erased.
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rationale: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Why {
    #[serde(flatten)]
    pub found: Found,
    pub quotes: Vec<Source>,
    /// Its own and those of the memories that it has replaced, oldest first.
    pub changes: Vec<Step>,
}

#[derive(Debug, Serialize)]
pub struct Source {
    #[serde(flatten)]
    pub evidence: Evidence,
    /// None if the turn is past the retention limit.
    pub role: Option<Role>,
    pub time: Option<Moment>,
}

impl Engine {
    pub async fn log(&self, caller: &Caller, log: &Log) -> Result<Vec<Step>> {
        self.log_where(caller, log, "").await
    }

    /// What upkeep has merged, and why.
    pub async fn merges(&self, caller: &Caller, log: &Log) -> Result<Vec<Step>> {
        self.log_where(caller, log, "merge").await
    }

    async fn log_where(
        &self,
        caller: &Caller,
        log: &Log,
        in_reason: &'static str,
    ) -> Result<Vec<Step>> {
        let (offset, limit) = (log.offset as usize, log.limit as usize);
        let here = projects_at(&self.reader.lock(), &self.place(caller))?;
        let projects = if log.all_projects { Projects::All } else { here };
        let (namespace, clock) = (caller.namespace.clone(), self.clock.clone());
        let read = move |store: &Store| {
            let (wanted, mut steps, mut seen) = (offset + limit, Vec::new(), HashSet::default());
            store.visit_changes(&namespace, in_reason, |change| {
                // Completing a captured turn is nobody's decision.
                let is_news = !(change.subject == Subject::Turn && change.action == Action::Update);
                if is_news && is_seen(store, &change, projects)? && seen.insert(change.step) {
                    steps.push(change.step);
                }
                Ok(steps.len() < wanted)
            })?;
            let steps = steps.into_iter().take(wanted).skip(offset);
            steps
                .map(|uid| {
                    describe(store, &clock, &store.changes_under(&namespace, (uid, uid))?, projects)
                })
                .collect()
        };
        self.read_apart(move |store| store.atomically(|| read(store))).await
    }

    pub fn why(&self, caller: &Caller, id: &str) -> Result<Why> {
        let store = self.reader.lock();
        let record = Lookup::of(&store, caller, &self.place(caller))?
            .record_among(id, &self.shared_with(&caller.namespace))?;
        let (mut quotes, mut changes) = (Vec::new(), store.history(record.uid())?);
        if let Record::Memory(memory) = &record {
            for evidence in &memory.evidence {
                let turn = store
                    .turn_by_uid(evidence.turn)?
                    .map(|stored| (stored.turn.role, stored.turn.time))
                    .unzip();
                quotes.push(Source { evidence: evidence.clone(), role: turn.0, time: turn.1 });
            }
            for earlier in store.predecessors(memory.uid)? {
                changes.extend(store.history(earlier.uid)?);
            }
        }
        changes.sort_by_key(|(change, _)| change.clock);
        let steps = changes
            .chunk_by(|a, b| a.0.step == b.0.step)
            .map(|step| describe(&store, &self.clock, step, Projects::All));
        Ok(Why { found: record.found(), quotes, changes: steps.collect::<Result<_>>()? })
    }

    /// Returns what the undoing has changed.
    pub async fn undo(&self, caller: &Caller, id: Option<String>) -> Result<Vec<Step>> {
        self.edit(caller, "", move |batch, lookup| {
            let changes = match &id {
                Some(id) => changes_called(lookup, id)?,
                None => last_batch(lookup)?,
            };
            batch.undo(&changes)?;
            let steps = steps_of(batch, lookup)?;
            ensure!(!steps.is_empty(), "that has been undone already");
            Ok(steps)
        })
        .await
    }

    pub async fn wrong(&self, caller: &Caller, id: String) -> Result<Vec<Step>> {
        self.settle().await;
        self.edit(caller, "called wrong by hand", move |batch, lookup| {
            match lookup.record(&id)? {
                Record::Memory(memory) => call_wrong(batch, &memory)?,
                Record::Turn(stored) => {
                    batch.set_turn_wrong(&stored, true)?;
                    let replies = match stored.turn.role {
                        Role::User => batch.store.replies_to(&stored)?,
                        _ => Vec::new(),
                    };
                    call_retellings_wrong(batch, stored.turn.uid, &stored.turn.text, replies)?;
                    let quoting = batch.store.memories_quoting(stored.row)?;
                    let rests_on_it = |it: &&Memory| {
                        it.is_current() && it.rests_on(stored.turn.uid) && !it.is_by_hand()
                    };
                    quoting
                        .iter()
                        .filter(rests_on_it)
                        .try_for_each(|memory| call_wrong(batch, memory))?;
                    for summary in
                        batch.store.summaries(&stored.namespace, stored.turn.conversation)?
                    {
                        batch.save_memory(&Memory { is_outdated: true, ..summary })?;
                    }
                }
            }
            steps_of(batch, lookup)
        })
        .await
    }
}

pub(super) fn call_wrong(batch: &Batch, memory: &Memory) -> Result<()> {
    batch.save_memory(&Memory { is_wrong: true, proposal: None, ..memory.archived() })?;
    let mut replies = Vec::new();
    for evidence in &memory.evidence {
        let prompt = batch.store.turn_by_uid(evidence.turn)?;
        replies
            .extend(prompt.map(|it| batch.store.replies_to(&it)).transpose()?.unwrap_or_default());
    }
    call_retellings_wrong(batch, memory.uid, &memory.text, replies)
}

/// Among these replies, and those of the conversations that were given the record.
fn call_retellings_wrong(
    batch: &Batch,
    record: Uid,
    text: &str,
    mut replies: Vec<StoredTurn>,
) -> Result<()> {
    for (conversation, _) in batch.store.conversations_given(record)? {
        replies.extend(batch.store.turns_in(conversation)?);
    }
    let agrees = |sentence| voice::negates(sentence) == voice::negates(text);
    for reply in replies.iter().filter(|it| it.turn.role == Role::Assistant) {
        if closest_sentence(&reply.turn.text, text).is_some_and(agrees) {
            batch.set_turn_wrong(reply, true)?;
        }
    }
    Ok(())
}

/// What the batch has done so far.
pub(super) fn steps_of(batch: &Batch, lookup: &Lookup) -> Result<Vec<Step>> {
    let changes = batch.store.changes_under(lookup.namespace, (batch.uid, batch.uid))?;
    changes
        .chunk_by(|a, b| a.0.step == b.0.step)
        .map(|step| describe(batch.store, batch.clock, step, Projects::All))
        .collect()
}

fn changes_called(lookup: &Lookup, id: &str) -> Result<Vec<(Change, Option<Version>)>> {
    let under = |range| lookup.store.changes_under(lookup.namespace, range);
    let changes = Uid::range_of_prefix(id).map(under).transpose()?.unwrap_or_default();
    if let Some((first, _)) = changes.first() {
        ensure!(
            changes.iter().all(|(change, _)| change.batch == first.batch),
            "{id:?} is ambiguous; give more of it"
        );
        return Ok(changes);
    }
    let record =
        lookup.find(id)?.with_context(|| format!("there is no change, batch or record {id:?}"))?;
    let (last, _) =
        lookup.store.history(record.uid())?.pop().context("that turn has never been changed")?;
    under((last.step, last.step))
}

/// The latest that a user or the LLM has made here, and that is neither an undoing nor undone.
fn last_batch(lookup: &Lookup) -> Result<Vec<(Change, Option<Version>)>> {
    let (mut undone, mut last) = (HashSet::default(), None);
    lookup.store.visit_changes(lookup.namespace, "", |change| {
        match undone_step(&change) {
            Some(step) => drop(undone.insert(step.to_owned())),
            None if change.actor == Actor::Upkeep || undone.contains(&change.step.short()) => {}
            None if change.subject == Subject::Turn && change.action == Action::Update => {}
            // Pages and summaries are written unasked, and would keep getting in the way.
            None if change.actor == Actor::Distiller
                && !is_statement(lookup.store, change.record)? => {}
            None => last = is_seen(lookup.store, &change, lookup.here)?.then_some(change.batch),
        }
        Ok(last.is_none())
    })?;
    let last = last.context("there is nothing to undo")?;
    let mut changes = lookup.store.changes_under(lookup.namespace, (last, last))?;
    changes.retain(|(change, _)| !undone.contains(&change.step.short()));
    Ok(changes)
}

fn is_statement(store: &Store, record: Uid) -> Result<bool> {
    Ok(store.memory_by_uid(record)?.is_some_and(|memory| !memory.kind().is_digest()))
}

/// Turns and summaries without a project are not global.
fn is_seen(store: &Store, change: &Change, projects: Projects) -> Result<bool> {
    let is_summary = || {
        anyhow::Ok(store.memory_by_uid(change.record)?.is_some_and(|it| it.kind() == Kind::Summary))
    };
    Ok(projects.hold(change.project)
        || change.project.is_none() && change.subject != Subject::Turn && !is_summary()?)
}

/// `changes` are those of one step, and never none.
fn describe(
    store: &Store,
    clock: &Clock,
    changes: &[(Change, Option<Version>)],
    projects: Projects,
) -> Result<Step> {
    let first = &changes[0].0;
    let has_record = changes.iter().any(|(change, _)| change.subject != Subject::Link);
    // Links that only follow their memories would bury what happened.
    let mut told = Vec::new();
    for entry in
        changes.iter().filter(|(change, _)| (change.subject == Subject::Link) != has_record)
    {
        told.extend(is_seen(store, &entry.0, projects)?.then_some(entry));
    }
    let effects = told
        .iter()
        .take(MAX_EFFECTS)
        .map(|(change, version)| effect(store, change, version.clone()));
    Ok(Step {
        id: first.step,
        batch: first.batch,
        time: clock.at(first.time_ms),
        actor: first.actor,
        reason: first.reason.clone(),
        effects: effects.collect::<Result<_>>()?,
        more_effects: told.len().saturating_sub(MAX_EFFECTS),
    })
}

fn effect(store: &Store, change: &Change, version: Option<Version>) -> Result<Effect> {
    let before = change.parent.map(|parent| store.version(parent)).transpose()?.flatten();
    let opening = |text: &str| Some(clipped(&one_line(text), 200).into_owned());
    let action = match (change.action, change.subject) {
        (Action::Add, Subject::Link) => "linked",
        (Action::Add, _) => "added",
        (Action::Update, _) => "updated",
        (Action::Remove, Subject::Turn) => "evicted",
        (Action::Remove, _) => "unlinked",
        (Action::Forget, _) => "erased",
        (Action::Dispute, _) => "called wrong",
        (Action::Reinstate, _) => "reinstated",
    };
    let plain =
        Effect { action, id: change.record, kind: None, name: None, text: None, rationale: None };
    Ok(match (version, before) {
        (Some(Version::Memory(after)), before) => Effect {
            action: transition(before.and_then(Version::into_memory).as_ref(), &after)
                .unwrap_or(action),
            kind: Some(after.kind()),
            name: after.name.as_deref().map(String::from),
            text: opening(&after.full_text()),
            rationale: after.rationale.as_deref().map(String::from),
            ..plain
        },
        (Some(Version::Link(link)), _) | (None, Some(Version::Link(link))) => {
            Effect { text: opening(&LinkView::of(store, &link)?.to_string()), ..plain }
        }
        _ if change.subject == Subject::Turn => Effect {
            kind: Some(Kind::Turn),
            text: store.turn_by_uid(change.record)?.and_then(|stored| opening(&stored.turn.text)),
            ..plain
        },
        _ => plain,
    })
}

/// A word for what became of a memory, where "added" or "updated" says too little.
fn transition(before: Option<&Memory>, after: &Memory) -> Option<&'static str> {
    let differs =
        |what: fn(&Memory) -> usize| before.is_some_and(|before| what(before) != what(after));
    Some(match after.standing {
        Standing::Archived if after.proposal.is_some() => "held",
        Standing::Archived if after.is_wrong => "called wrong",
        Standing::Archived => "archived",
        Standing::Superseded if before.is_none() => "kept as history",
        Standing::Superseded if differs(|it| it.standing as usize) => "superseded",
        Standing::Current if differs(|it| it.standing as usize) => "reinstated",
        _ if before.is_none_or(|before| before.text != after.text) => return None,
        _ if differs(|it| it.pinned.into()) => ["unpinned", "pinned"][usize::from(after.pinned)],
        _ if differs(|it| it.is_outdated.into()) && after.is_outdated => "outdated",
        _ if before.is_some_and(|before| {
            before.confidence < after.confidence || before.time < after.time
        }) =>
        {
            "reinforced"
        }
        _ if differs(|it| it.age as usize) => after.age.name(),
        _ => return None,
    })
}
