//! Memories that the user adds by hand.

use anyhow::{Context, Result, bail, ensure};
use memd_proto::command::{Add, AddEpisode, AddLearning, Filing};
use memd_proto::message::Caller;
use memd_proto::redact::{Redacted, broken_rule};
use serde::Serialize;

use super::Engine;
use crate::exchange::facts::{self, Fact};
use crate::model::{Actor, Age, Details, Kind, Memory, Origin, Uid, taxonomy};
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
            fact: Fact { category: fact.category.or(add.category.clone()), ..fact },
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
        let place = Some(self.place(&caller.folder))
            .filter(|place| place.is_repository() && !filing.global);
        let (namespace, is_bulk) = (caller.namespace.clone(), drafts.len() >= 100);
        let work = move |desk: &mut crate::write::Desk| {
            desk.batch(Actor::User, "added by hand", |batch| {
                let project = place.map(|place| batch.project(&place)).transpose()?.flatten();
                let add = |draft: Draft| {
                    let place = draft.fact.place.clone();
                    let added = add_one(batch, &namespace, project, draft, &filing);
                    if place.is_empty() { added } else { added.context(place) }
                };
                drafts.into_iter().map(add).collect()
            })
        };
        let added = self.writer.run(work).await;
        self.check_repository(&self.place(&caller.folder))?;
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
    batch.because("added by hand");
    let category = fact.category.as_deref().map(|word| taxonomy::category(details.kind(), word));
    let mut memory = Memory {
        project,
        name: fact.name.as_deref().map(typed).filter(|name| !name.is_empty()),
        category: category.flatten().unwrap_or(taxonomy::GENERAL).into(),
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
        if !filing.keep_secret {
            bail!(
                "this looks like a secret (rule: {rule}), so nothing was added; --keep-secret stores it all the same"
            );
        }
        memory.keeps_secret = true;
    }

    if let Some(old) = earlier_self(batch, &memory)? {
        // What the command does not mention stays: an update must not move a health fact out of its category.
        let was_pinned_by_hand =
            old.pinned && (old.category != taxonomy::PREFERENCES || category.is_none());
        let is_same_text = old.text == memory.text;
        memory = Memory {
            uid: old.uid,
            subject: memory.subject.or(old.subject.clone()),
            since: is_same_text.then(|| old.first_said()).filter(|&since| since < memory.time),
            sources: if is_same_text { old.sources.clone() } else { Vec::new() },
            name: memory.name.or(old.name.clone()),
            category: if category.is_some() { memory.category } else { old.category.clone() },
            keywords: if memory.keywords.is_empty() && is_same_text {
                old.keywords.clone()
            } else {
                memory.keywords
            },
            pinned: memory.pinned || was_pinned_by_hand,
            evidence: if is_same_text { old.evidence.clone() } else { Vec::new() },
            ..memory
        };
        if (Memory { time: old.time, since: old.since, ..memory.clone() }) == old {
            memory = old;
        }
    }
    batch.store.lift_tombstones(memory.fingerprint())?;
    Ok(Added {
        outcome: batch.save_memory(&memory)?,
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
