//! `forget`: choosing what to erase.

use anyhow::{Result, bail, ensure};
use memd_proto::command::Forget;
use memd_proto::message::Caller;
use serde::Serialize;

use super::lookup::{Lookup, Record};
use super::{Engine, Found, Remains};
use crate::model::{Actor, End, Memory, Uid};
use crate::recall::Projects;
use crate::text::fold::fold;
use crate::write::{Batch, Desk};

/// Of the records, for a person to look over.
const MAX_SHOWN: usize = 30;

#[derive(Debug, Serialize)]
pub struct Forgotten {
    /// Empty after a dry run.
    pub forgotten: Vec<Uid>,
    /// With those that were made of the ones asked for.
    pub memories: usize,
    pub turns: usize,
    /// Turns that stay, without a sentence.
    pub cut_turns: usize,
    /// In a dry run, the first of those that would be erased.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub would_forget: Vec<Found>,
    pub remains: Remains,
}

impl Engine {
    pub async fn forget(&self, caller: &Caller, forget: Forget) -> Result<Forgotten> {
        self.settle().await;
        let project = forget
            .project
            .as_ref()
            .map(|name| self.projects_named(&self.reader.lock(), caller, name))
            .transpose()?;
        let (place, caller, is_dry_run) = (self.place(caller), caller.clone(), forget.dry_run);
        let namespace = caller.namespace.clone();
        let work = move |batch: &Batch| {
            erase(batch, &Lookup::of(batch.store, &caller, &place)?, &forget, project)
        };
        let run = move |desk: &mut Desk| match is_dry_run {
            true => desk.rehearse(Actor::User, work),
            false => desk.batch(Actor::User, "forgotten by hand", work),
        };
        let mut forgotten = self.writer.run(run).await?;
        if !forgotten.forgotten.is_empty() {
            forgotten.remains = self.remains(&namespace, forgotten.remains.team_notes).await?;
        }
        Ok(forgotten)
    }
}

fn erase(
    batch: &Batch,
    lookup: &Lookup,
    forget: &Forget,
    project: Option<Projects>,
) -> Result<Forgotten> {
    let records = choose(lookup, forget, project)?;
    ensure!(
        forget.yes || forget.dry_run || forget.ids.len() == 1,
        "erasing {} record(s) needs --yes; --dry-run lists them",
        records.len()
    );
    batch.erasure.borrow_mut().is_of_project = project.is_some();
    // Turns first, so that none is cut up only to be erased.
    for record in records.iter().rev() {
        match record {
            Record::Memory(memory) => batch.forget_memory(memory)?,
            Record::Turn(stored) => {
                batch.store.turn(stored.row)?.map_or(Ok(()), |_| batch.forget_turn(stored))?
            }
        }
    }
    // A link's bare name is text, too.
    let words = forget.query.as_deref().map(Words::of);
    for link in
        &if project.is_some() || words.is_some() { batch.store.links()? } else { Vec::new() }
    {
        let names = [&link.source, &link.target].map(End::key).join(" ");
        let is_chosen = project.is_some_and(|it| it.hold(link.project))
            || words.as_ref().is_some_and(|it| it.are_in(&names));
        if is_chosen && link.namespace == lookup.namespace {
            batch.forget_link(link)?;
        }
    }

    let erasure = batch.erasure.borrow();
    let turns: Vec<_> = records.iter().filter(|record| matches!(record, Record::Turn(_))).collect();
    let erased =
        erasure.memories.iter().map(Found::of_memory).chain(turns.iter().map(|turn| turn.found()));
    let (listed, erased): (Vec<_>, Vec<_>) = if forget.dry_run {
        (erased.take(MAX_SHOWN).collect(), Vec::new())
    } else {
        (Vec::new(), erased.map(|it| it.id).collect())
    };
    Ok(Forgotten {
        forgotten: erased,
        memories: erasure.memories.len(),
        turns: turns.len(),
        cut_turns: erasure.cut_turns.len()
            - turns.iter().filter(|turn| erasure.cut_turns.contains(&turn.uid())).count(),
        would_forget: listed,
        remains: Remains {
            team_notes: !forget.dry_run && erasure.memories.iter().any(Memory::is_team_note),
            ..Remains::default()
        },
    })
}

/// Memories first.
fn choose(lookup: &Lookup, forget: &Forget, project: Option<Projects>) -> Result<Vec<Record>> {
    let (store, namespace) = (lookup.store, lookup.namespace);
    let (mut memories, mut turns) = (Vec::<Memory>::new(), Vec::new());
    for id in &forget.ids {
        match lookup.record(id)? {
            Record::Turn(stored) => turns.push(*stored),
            // Those that it has replaced are its history.
            Record::Memory(memory) => {
                let mut earlier = store.predecessors(memory.uid)?;
                // A sync or an import may have brought the same words a second time.
                let is_twin = |it: &Memory| {
                    it.uid != memory.uid && it.name.is_none() && it.project == memory.project
                };
                earlier.extend(
                    store.memories_saying(memory.fingerprint())?.into_iter().filter(is_twin),
                );
                memories.extend([*memory].into_iter().chain(earlier));
            }
        }
    }
    if let Some(id) = &forget.conversation {
        let (row, uid) = match store.conversations_called(namespace, id)?[..] {
            [one] => one,
            [] => bail!("there is no conversation {id:?}; `memctl show` gives a turn's"),
            ref several => {
                let ids: Vec<_> = several.iter().map(|(_, uid)| uid.short()).collect();
                bail!(
                    "several conversations are called {id:?}; use one of these ids: {}",
                    ids.join(", ")
                )
            }
        };
        (turns, memories) = (store.turns_in(row)?, store.summaries(namespace, uid)?);
    }
    if let Some(project) = project {
        ensure!(matches!(project, Projects::One(_)), "that folder is no project that memd knows");
        turns = store.turns_where(namespace, |turn| project.hold(turn.project))?;
        memories = store.memories_in(namespace)?;
        memories.retain(|memory| project.hold(memory.project));
    }
    if let Some(words) = forget.query.as_deref().map(Words::of) {
        ensure!(!words.0.is_empty(), "--query needs a word");
        turns = store.turns_where(namespace, |turn| {
            let tools =
                turn.tools.iter().flat_map(|call| [&call.target].into_iter().chain(&call.error));
            [&turn.text].into_iter().chain(tools).any(|text| words.are_in(text))
        })?;
        for memory in store.memories_in(namespace)? {
            if store
                .versions_of(memory.uid)?
                .iter()
                .any(|(_, version)| words.are_in(&all_text(version)))
            {
                memories.push(memory);
            }
        }
    }
    let memories = memories.into_iter().map(|memory| Record::Memory(memory.into()));
    Ok(memories.chain(turns.into_iter().map(|stored| Record::Turn(stored.into()))).collect())
}

fn all_text(memory: &Memory) -> String {
    let quotes = memory.evidence.iter().flat_map(|it| [&it.quote].into_iter().chain(&it.urls));
    let texts =
        memory.searchable_texts().chain(quotes).chain(&memory.subject).chain(&memory.rationale);
    texts.map(|text| &**text).collect::<Vec<_>>().join("\n")
}

/// Ranking is generous, and erasing must not be: these match as whole words, but for case, accents and a plural.
struct Words(Vec<String>);

impl Words {
    fn of(query: &str) -> Self {
        let words = query
            .split_whitespace()
            .map(|word| word.trim_matches(|c: char| "\"',.;:!?()".contains(c)));
        Self(
            words
                .filter(|word| !word.is_empty())
                .map(|word| fold(&word.to_lowercase()).into_owned())
                .collect(),
        )
    }

    fn are_in(&self, text: &str) -> bool {
        let text = fold(&text.to_lowercase()).into_owned();
        // Scripts that write no spaces lie above this.
        let joins = |letter: char| letter.is_alphanumeric() && letter < '\u{e00}';
        self.0.iter().all(|word| {
            text.match_indices(word).any(|(at, _)| {
                let rest = &text[at + word.len()..];
                let ends = ["", "s", "es"]
                    .iter()
                    .filter_map(|plural| rest.strip_prefix(plural))
                    .any(|rest| !rest.starts_with(joins));
                (ends || !word.ends_with(joins))
                    && !(text[..at].ends_with(joins) && word.starts_with(joins))
            })
        })
    }
}
