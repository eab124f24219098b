//! Memories that the user adds by hand.

use anyhow::{Context, Result, ensure};
use memd_proto::command::{Add, AddEpisode, AddLearning, Filing};
use memd_proto::message::Caller;
use memd_proto::redact::{Redacted, broken_rule};
use serde::Serialize;

use super::Engine;
use super::edit::actor;
use crate::exchange::agent_cli::project_of_conversation;
use crate::exchange::facts::{self, Fact};
use crate::model::{Actor, Age, Details, Kind, Memory, Origin, Uid, taxonomy};
use crate::text::voice;
use crate::write::{Batch, Saved};

#[derive(Debug, Serialize)]
pub struct Added {
    pub id: Uid,
    pub kind: Kind,
    pub name: Option<String>,
    pub category: String,
    pub pinned: bool,
    /// The project's name; none if it is global.
    pub project: Option<String>,
    pub outcome: Saved,
    /// A category that was asked for and does not exist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown_category: Option<String>,
}

/// The text here is as the user gave it, and is checked for secrets before it is stored.
struct Draft {
    fact: Fact,
    details: Details,
    age: Age,
}

fn typed(text: &str) -> Redacted {
    Redacted::trusted(text.trim().into())
}

impl Engine {
    pub async fn add(&self, caller: &Caller, add: Add) -> Result<Vec<Added>> {
        let texts = add.texts.into_iter().chain(add.fact);
        let mut facts: Vec<_> =
            texts.map(|text| Fact { text, name: add.id.clone(), ..Fact::default() }).collect();
        if let Some(file) = add.file {
            facts.extend(tokio::task::spawn_blocking(move || facts::read(&file)).await??);
        }
        ensure!(!facts.is_empty(), "there is nothing to add");
        let draft = |fact: Fact| Draft {
            fact: Fact {
                category: fact.category.or(add.category.clone()),
                project: fact.project.or(add.conversation_id.clone()),
                ..fact
            },
            details: Details::Fact,
            age: Age::Active,
        };
        self.file(caller, facts.into_iter().map(draft).collect(), add.filing).await
    }

    pub async fn add_episode(&self, caller: &Caller, add: AddEpisode) -> Result<Vec<Added>> {
        let [title, period, entities, stance] =
            [&add.title, &add.period, &add.entities, &add.stance].map(|text| typed(text));
        let fact = Fact {
            text: add.narrative,
            name: Some(add.id),
            category: Some(add.topic),
            ..Fact::default()
        };
        // As in AGY, any other status, such as "monitoring", means that it is going on.
        let age = Age::parse(&add.status).unwrap_or(Age::Active);
        self.file(
            caller,
            vec![Draft {
                fact,
                details: Details::Episode { title, period, entities, stance },
                age,
            }],
            add.filing,
        )
        .await
    }

    pub async fn add_learning(&self, caller: &Caller, add: AddLearning) -> Result<Vec<Added>> {
        let fact = Fact {
            text: add.insight,
            name: Some(add.id),
            category: add.category,
            ..Fact::default()
        };
        self.file(
            caller,
            vec![Draft {
                fact,
                details: Details::Learning { context: typed(&add.context) },
                age: Age::Active,
            }],
            add.filing,
        )
        .await
    }

    /// All or none of them are stored.
    async fn file(
        &self,
        caller: &Caller,
        drafts: Vec<Draft>,
        filing: Filing,
    ) -> Result<Vec<Added>> {
        let here = self.place(caller);
        let to_check = here.clone();
        let place = Some(here.clone()).filter(|place| place.owns_additions() && !filing.global);
        let (namespace, actor, is_bulk) =
            (caller.namespace.clone(), actor(caller), drafts.len() >= 100);
        let mut named = foldhash::HashMap::default();
        for name in drafts.iter().filter_map(|draft| draft.fact.project.as_ref()) {
            if !named.contains_key(name) {
                named.insert(
                    name.clone(),
                    self.place(&self.admit_remote(&namespace, project_of_conversation(name))?),
                );
            }
        }
        let work = move |desk: &mut crate::write::Desk| {
            desk.batch(actor, "", |batch| {
                ensure!(
                    actor != Actor::Agent || !batch.is_closed_at(batch.now, &here)?,
                    "the user has taken this conversation off the record, so nothing was stored"
                );
                let project = place.map(|place| batch.project(&place)).transpose()?.flatten();
                let add = |draft: Draft| {
                    let place = draft.fact.place.clone();
                    let project = draft
                        .fact
                        .project
                        .as_ref()
                        .map_or(Ok(project), |name| batch.project(&named[name]))?;
                    let added = add_one(batch, &namespace, project, draft, &filing);
                    if place.is_empty() { added } else { added.context(place) }
                };
                drafts.into_iter().map(add).collect()
            })
        };
        let added = self.writer.run(work).await;
        self.check_repository(&to_check)?;
        if is_bulk {
            crate::platform::release_code();
        }
        added
    }
}

fn add_one(
    batch: &Batch,
    namespace: &str,
    project: Option<Uid>,
    draft: Draft,
    filing: &Filing,
) -> Result<Added> {
    let Draft { fact, details, age } = draft;
    let is_agents = batch.actor == Actor::Agent;
    let category = fact.category.as_deref().map(|word| taxonomy::category(details.kind(), word));
    // Left in `general`, it would be injected at work.
    let is_personal = project.is_none() && voice::is_about_oneself(&fact.text);
    let private = is_personal.then(|| voice::private_category(&fact.text)).flatten();
    let usual = private.and_then(|word| taxonomy::category(details.kind(), word));
    let mut memory = Memory {
        project,
        name: fact.name.as_deref().map(typed).filter(|name| !name.is_empty()),
        category: category.flatten().or(usual).unwrap_or(taxonomy::GENERAL).into(),
        keywords: typed(fact.keywords.as_ref().unwrap_or(&filing.keywords)),
        pinned: category == Some(Some(taxonomy::PREFERENCES)),
        age,
        subject: filing
            .subject
            .as_deref()
            .map(Redacted::new)
            .filter(|subject| !subject.trim().is_empty()),
        machine: batch.machine.into(),
        ..Memory::new(namespace, details, typed(&fact.text), Origin::User, batch.now)
    };
    let broken = memory.searchable_texts().find_map(|text| broken_rule(text));
    if let Some(rule) = broken {
        let way_out = if is_agents { "" } else { "; --keep-secret stores it all the same" };
        ensure!(
            filing.keep_secret,
            "this looks like a secret (rule: {rule}), so nothing was added{way_out}"
        );
        memory.keeps_secret = true;
    }

    let has_category = category.is_some();
    let outcome = if is_agents {
        save_for_agent(batch, &mut memory, has_category)?
    } else {
        save_for_user(batch, &mut memory, has_category)?
    };
    Ok(Added {
        outcome,
        id: memory.uid,
        kind: memory.kind(),
        name: memory.name.as_deref().map(String::from),
        project: memory
            .project
            .map(|project| batch.store.project_name(project))
            .transpose()?
            .flatten(),
        unknown_category: fact
            .category
            .filter(|word| category == Some(None) && !word.trim().is_empty()),
        category: memory.category,
        pinned: memory.pinned,
    })
}

fn save_for_user(batch: &Batch, memory: &mut Memory, has_category: bool) -> Result<Saved> {
    if let Some(old) = earlier_self(batch, memory)? {
        *memory = updated(old, memory.clone(), has_category);
    }
    batch.because("added by hand");
    batch.store.lift_tombstones(memory.fingerprint())?;
    batch.save_memory(memory)
}

/// An agent can't pin, bring back what was forgotten, or change a protected memory.
fn save_for_agent(batch: &Batch, memory: &mut Memory, has_category: bool) -> Result<Saved> {
    (memory.origin, memory.confidence, memory.pinned) = (Origin::Agent, 0.7, false);
    let is_forgotten = batch.store.is_forgotten(memory.uid, Some(memory.fingerprint()))?;
    ensure!(!is_forgotten, "the user has had this forgotten, and only they can add it again");
    // In a project it would stand in front of a global memory of its name.
    let global = || earlier_self(batch, &Memory { project: None, ..memory.clone() });
    let old = earlier_self(batch, memory)?.map_or_else(global, |own| Ok(Some(own)))?;
    batch.because("stored by a tool call");
    match old {
        Some(old) if old.full_text() == memory.full_text() && old.age == memory.age => {
            *memory = old;
            return Ok(Saved::Unchanged);
        }
        Some(old) if old.is_protected() => {
            (memory.project, memory.category) = (old.project, old.category.clone());
            let is_this =
                |held: &Memory| held.name == memory.name && held.full_text() == memory.full_text();

            if !batch.store.memories_in_review(&memory.namespace)?.iter().any(is_this) {
                batch.because("held for review: it would change a protected memory");
                batch.propose(&[old], memory)?;
            }
            return Ok(Saved::Held);
        }
        Some(old) if old.project == memory.project => {
            *memory = updated(old, memory.clone(), has_category)
        }
        _ => {}
    }
    batch.save_memory(memory)
}

/// What the command does not mention stays: an update must not move a health fact out of its category.
fn updated(old: Memory, new: Memory, has_category: bool) -> Memory {
    let was_pinned_by_hand = old.pinned && (old.category != taxonomy::PREFERENCES || !has_category);
    let mut memory = Memory {
        uid: old.uid,
        subject: new.subject.or(old.subject.clone()),
        name: new.name.or(old.name.clone()),
        category: if has_category || old.category == taxonomy::GENERAL {
            new.category
        } else {
            old.category.clone()
        },
        pinned: new.pinned || was_pinned_by_hand,
        ..new
    };
    if memory.text == old.text {
        (memory.evidence, memory.sources) = (old.evidence.clone(), old.sources.clone());
        memory.since = Some(old.first_said()).filter(|&since| since < memory.time);
        if memory.keywords.is_empty() {
            memory.keywords = old.keywords.clone();
        }
    }
    if (Memory { time: old.time, since: old.since, ..memory.clone() }) == old {
        old
    } else {
        memory
    }
}

/// The memory that this one updates: the one of its name or, without a name, the one that says the same.
/// It is always in the same project, so that a project's text can't replace a global one.
fn earlier_self(batch: &Batch, memory: &Memory) -> Result<Option<Memory>> {
    let found = match &memory.name {
        Some(name) => batch.store.current_memories_named(&memory.namespace, name)?,
        None => batch.store.memories_saying(memory.fingerprint())?,
    };
    Ok(found
        .into_iter()
        .filter(|old| {
            old.is_current() && old.kind() == memory.kind() && old.project == memory.project
        })
        .max_by_key(|old| old.time))
}
