//! What waits for the user's decision: held changes, and open contradictions.

use anyhow::{Result, bail, ensure};
use memd_proto::command::Decision;
use memd_proto::message::Caller;
use serde::Serialize;

use super::history::{call_wrong, steps_of};
use super::lookup::Record;
use super::{Engine, Found, Step};
use crate::model::{Evidence, Memory, Origin, Proposal, Standing, Uid, named_enum};
use crate::store::Store;
use crate::write::Batch;

named_enum!(Matter { Change = "change", Merge = "merge", Forget = "forget", Contradiction = "contradiction" });

#[derive(Debug, Serialize)]
pub struct Question {
    pub matter: Matter,
    /// What is proposed, or one side of a contradiction.
    #[serde(flatten)]
    pub memory: Found,
    pub evidence: Vec<Evidence>,
    pub rationale: Option<String>,
    /// What it would replace, or the other side.
    pub against: Vec<Found>,
}

impl Engine {
    /// From every project.
    pub fn review(&self, caller: &Caller) -> Result<Vec<Question>> {
        questions(&self.reader.lock(), &caller.namespace)
    }

    /// All that an agent's "forget" does: the memory is archived until the user decides.
    pub async fn propose_forgetting(&self, caller: &Caller, id: String) -> Result<Found> {
        self.edit(caller, "an agent asks that it be forgotten", move |batch, lookup| {
            let Record::Memory(memory) = lookup.record(&id)? else {
                bail!("only the user can erase a turn, with `memctl forget {id}`");
            };
            ensure!(memory.is_current(), "{id:?} is {} already", memory.standing.name());
            let archived = Memory { proposal: Some(Proposal::Forget), ..memory.archived() };
            batch.save_memory(&archived).map(|_| Found::of_memory(&archived))
        })
        .await
    }

    pub async fn decide(
        &self,
        caller: &Caller,
        id: String,
        decision: Decision,
    ) -> Result<Vec<Step>> {
        let is_accepted = decision == Decision::Accept;
        self.edit(
            caller,
            if is_accepted { "accepted in review" } else { "rejected in review" },
            move |batch, lookup| {
                let memory = lookup.memory(&id)?;
                let settled =
                    Memory { proposal: None, standing: Standing::Current, ..memory.clone() };
                let opponents = current(batch.store, &batch.store.contradicting(memory.uid)?)?;
                match &memory.proposal {
                    Some(Proposal::Replace(old)) if is_accepted => {
                        accept(batch, settled, &current(batch.store, old)?)?
                    }
                    Some(Proposal::Replace(_)) if memory.sources.is_empty() => {
                        call_wrong(batch, &memory)?
                    }
                    Some(Proposal::Replace(_)) => drop(batch.save_memory(&settled.archived())?),
                    Some(Proposal::Forget) if is_accepted => {
                        let history = batch.store.predecessors(memory.uid)?;
                        history
                            .iter()
                            .chain([&memory])
                            .try_for_each(|memory| batch.forget_memory(memory))?
                    }
                    Some(Proposal::Forget) => drop(batch.save_memory(&settled)?),
                    None if opponents.is_empty() => {
                        bail!("{id:?} is not in `memctl review`; give the id that it lists")
                    }
                    None if is_accepted => accept(batch, settled, &opponents)?,
                    None => call_wrong(batch, &memory)?,
                }
                batch.check_name(memory.uid)?;
                steps_of(batch, lookup)
            },
        )
        .await
    }
}

/// From here on it is the user's word.
fn accept(batch: &Batch, memory: Memory, replaced: &[Memory]) -> Result<()> {
    let pinned = memory.pinned || replaced.iter().any(|old| old.pinned);
    batch.supersede(
        replaced,
        &Memory { origin: Origin::User, confidence: memory.confidence.max(0.9), pinned, ..memory },
    )
}

fn current(store: &Store, uids: &[Uid]) -> Result<Vec<Memory>> {
    let memories = uids.iter().filter_map(|&uid| store.memory_by_uid(uid).transpose());
    memories.filter(|memory| memory.as_ref().map_or(true, Memory::is_current)).collect()
}

fn questions(store: &Store, namespace: &str) -> Result<Vec<Question>> {
    let question = |matter, memory: &Memory, against: &[Memory]| Question {
        matter,
        memory: Found { standing: None, ..Found::of_memory(memory) },
        evidence: memory.evidence.clone(),
        rationale: memory.rationale.as_deref().map(String::from),
        against: against.iter().map(Found::of_memory).collect(),
    };
    let mut questions = Vec::new();
    for memory in store.memories_in_review(namespace)? {
        questions.push(match &memory.proposal {
            Some(Proposal::Replace(old)) => question(
                if memory.sources.is_empty() { Matter::Change } else { Matter::Merge },
                &memory,
                &current(store, old)?,
            ),
            _ => question(Matter::Forget, &memory, &[]),
        });
    }
    for link in store.contradictions(namespace)? {
        let sides: Vec<_> =
            [link.source.memory(), link.target.memory()].into_iter().flatten().collect();
        if let [one, other] = &current(store, &sides)?[..] {
            questions.push(question(Matter::Contradiction, one, std::slice::from_ref(other)));
        }
    }
    Ok(questions)
}
