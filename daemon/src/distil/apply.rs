//! Applying a batch: checking each claim, and weighing it against what is known.

use anyhow::Result;
use memd_proto::redact::Redacted;
use serde::Serialize;

use super::prompt::Work;
use super::quote;
use super::reply::{Claim, Extraction};
use crate::model::{End, Evidence, Link, Memory, Origin, Role, Standing, Uid, taxonomy};
use crate::text::Gist;
use crate::write::Batch;

pub const DROPPED_CLAIMS: &str = "dropped claims";
const MAX_EVIDENCE: usize = 20;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Outcome {
    pub turns: u32,
    pub added: u32,
    pub updated: u32,
    pub links: u32,
    /// Claims that quoted no turn, or that only the assistant made against the user.
    pub dropped: u32,
}

impl std::ops::AddAssign for Outcome {
    fn add_assign(&mut self, other: Self) {
        self.turns += other.turns;
        self.added += other.added;
        self.updated += other.updated;
        self.links += other.links;
        self.dropped += other.dropped;
    }
}

/// The turns leave the queue in the transaction that stores their memories, so a batch counts exactly once.
pub fn apply(batch: &Batch, work: &Work, extraction: &Extraction) -> Result<Outcome> {
    let (mut outcome, first) = (Outcome::default(), &work.turns[0]);
    // A turn may have been forgotten while the LLM was thinking.
    let mut turns = Vec::new();
    for stored in &work.turns {
        if batch.store.dequeue(stored.row)? {
            turns.extend(batch.store.turn(stored.row)?);
        }
    }
    batch.store.set_retry(first.conversation_row, None)?;
    outcome.turns = turns.len() as u32;

    for claim in &extraction.claims {
        let proposed = quote::ground(claim, &turns)
            .map(|(turn, quote)| memory_of(claim, &first.namespace, turn, quote));
        match proposed {
            Some(memory)
                if !batch.store.is_forgotten(memory.uid, Some(memory.fingerprint()))? =>
            {
                reconcile(batch, work, memory, &mut outcome)?;
            }
            _ => outcome.dropped += 1,
        }
    }
    for [source, relation, target] in extraction.links.iter().filter(|_| !turns.is_empty()) {
        let end = |name: &Redacted| -> Result<End> {
            let memory = named(batch, work, name, first.turn.project)?.into_iter().next();
            Ok(memory.map_or_else(|| End::Name(name.clone()), |memory| End::Memory(memory.uid)))
        };
        let link = Link::normalised(
            &first.namespace,
            first.turn.project,
            end(source)?,
            relation,
            end(target)?,
        );
        // A link between two unknown names is evidence of nothing.
        if link.source != link.target && link.source.memory().or(link.target.memory()).is_some() {
            outcome.links += u32::from(batch.add_link(&link)?);
        }
    }
    if outcome.dropped > 0 {
        batch.store.set_setting(
            DROPPED_CLAIMS,
            batch.store.setting(DROPPED_CLAIMS)?.unwrap_or(0) + outcome.dropped,
        )?;
    }
    Ok(outcome)
}

fn memory_of(claim: &Claim, namespace: &str, turn: &crate::model::Turn, quote: &str) -> Memory {
    let is_users = turn.role == Role::User;
    let origin = if is_users { Origin::User } else { Origin::Assistant };
    let is_preference = claim.category == taxonomy::PREFERENCES;
    let project = turn.project.filter(|_| !(is_users && claim.is_about_user));
    Memory {
        project,
        name: Some(claim.name.clone()).filter(|name| !name.is_empty()),
        category: if is_preference && !is_users { taxonomy::GENERAL } else { claim.category }
            .into(),
        keywords: claim.keywords.clone(),
        pinned: is_preference && is_users,
        confidence: if is_users { 0.9 } else { 0.6 },
        age: claim.age,
        evidence: vec![Evidence { turn: turn.uid, quote: Redacted::trusted(quote.into()) }],
        machine: turn.machine.clone(),
        branch: turn.branch.clone().filter(|_| project.is_some()),
        ..Memory::new(namespace, claim.details.clone(), claim.text.clone(), origin, turn.time)
    }
}

/// The memories that the LLM may mean by an id, this project's first.
fn named(batch: &Batch, work: &Work, name: &str, project: Option<Uid>) -> Result<Vec<Memory>> {
    let mut memories = batch.store.current_memories_named(&work.turns[0].namespace, name)?;
    // One without a name was shown under its short id.
    if let Some(known) =
        work.known.iter().find(|known| known.name.is_none() && known.label() == name)
    {
        memories.extend(
            batch
                .store
                .memory_by_uid(known.uid)?
                .filter(|memory| memory.standing == Standing::Current),
        );
    }
    memories.retain(|memory| memory.project.is_none() || memory.project == project);
    memories.sort_by_key(|memory| memory.project.is_none());
    Ok(memories)
}

fn reconcile(batch: &Batch, work: &Work, mut new: Memory, outcome: &mut Outcome) -> Result<()> {
    let here = work.turns[0].turn.project;
    let mut rivals = named(batch, work, new.name.as_deref().unwrap_or_default(), here)?;
    rivals.retain(|old| old.kind() == new.kind());
    // An id that the LLM was not shown, and that is about something else, is the same only by chance.
    let gist = Gist::of(&new.text);
    let is_meant = |old: &Memory| {
        work.known.iter().any(|known| known.uid == old.uid)
            || gist.share_in(&Gist::of(&old.text)) >= 0.4
    };
    if rivals.iter().any(|old| old.project == new.project && !is_meant(old)) {
        new.name =
            new.name.map(|name| Redacted::trusted(format!("{name}.{}", &new.uid.short()[..4])));
    }
    rivals.retain(is_meant);
    let mut same = batch.store.current_memories_saying(new.fingerprint())?;
    same.retain(|old| old.project.is_none() || old.project == here);

    if let Some(mut old) = same.into_iter().next() {
        // Only the user's word is support. The assistant may be repeating what we told it.
        let is_new_source =
            old.evidence.iter().all(|evidence| evidence.turn != new.evidence[0].turn);
        if new.origin == Origin::User && is_new_source {
            old.evidence.truncate(MAX_EVIDENCE - 1);
            old.evidence.append(&mut new.evidence);
            (old.origin, old.confidence, old.time) =
                (Origin::User, old.confidence.max(new.confidence), old.time.max(new.time));
            batch.save_memory(&old)?;
            outcome.updated += 1;
        }
        return Ok(());
    }
    if new.origin != Origin::User {
        let is_known =
            work.known.iter().any(|known| gist.is_echo_of(&Gist::of(&known.full_text())));
        if is_known || rivals.iter().any(|old| old.origin != Origin::Assistant) {
            outcome.dropped += 1;
            return Ok(());
        }
    }

    // What holds in one project and what holds everywhere do not replace each other.
    let Some(old) = rivals.into_iter().find(|old| old.project == new.project) else {
        batch.save_memory(&new)?;
        outcome.added += 1;
        return Ok(());
    };
    new.name.clone_from(&old.name);
    if new.time < old.time && !(new.origin == Origin::User && old.origin == Origin::Assistant) {
        // An older conversation has come in late.
        batch.save_memory(&Memory {
            standing: Standing::Superseded,
            successor: Some(old.uid),
            until: Some(old.time),
            pinned: false,
            ..new
        })?;
    } else {
        batch.supersede(
            &old,
            &Memory { pinned: new.pinned || old.pinned && new.origin == Origin::User, ..new },
        )?;
    }
    outcome.updated += 1;
    Ok(())
}
