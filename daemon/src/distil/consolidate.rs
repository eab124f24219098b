//! Merging memories that say the same, and noting those that can't both be true.

use anyhow::Result;
use memd_proto::redact::Redacted;
use serde_json::{Value, json};

use super::check::has_only_numbers_of;
use super::json::{self, items, text, texts};
use super::prompt::similar;
use super::reconcile::{inherit, merged};
use crate::llm::{Failure, Question};
use crate::model::{Edge, End, Link, Memory, Uid};
use crate::store::{RowId, Store};
use crate::text::{Gist, voice};
use crate::write::{Batch, Desk};

const CURSOR: &str = "consolidated up to";
const MAX_EXAMINED: u32 = 300;
const MAX_GROUPS: usize = 15;
const LEAST_LIKENESS: f32 = 0.6;

#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Consolidated {
    pub merged: u32,
    /// Merges of protected memories, which wait in `memctl review`.
    pub held: u32,
    pub contradictions: u32,
    /// Groups of similar memories that the LLM was asked about, or would be.
    pub similar_groups: u32,
}

/// Needs no LLM: these are the same word for word.
pub fn merge_repeats(batch: &Batch) -> Result<u32> {
    let mut count = 0;
    for fingerprint in batch.store.repeated_statements()? {
        let mut same = batch.store.memories_saying(fingerprint)?;
        same.retain(Memory::is_current);
        while let Some(first) = same.first().cloned() {
            let is_twin = |it: &mut Memory| {
                it.project == first.project
                    && it.details == first.details
                    && it.origin == first.origin
                    && it.category == first.category
            };
            let mut twins: Vec<_> = same.extract_if(.., is_twin).collect();
            twins.sort_by_key(|it| (it.name.is_none(), it.time));
            let mut kept = twins.remove(0);
            // A user's script finds its memory by the name.
            twins.retain(|it| it.name.is_none() || !it.is_by_hand());
            if !twins.is_empty()
                && batch.store.may_consolidate(&kept)?
                && !was_merged(batch.store, twins[0].uid)?
            {
                kept.pinned |= twins.iter().any(|it| it.pinned);
                batch.because("merged: they say the same, word for word");
                batch.supersede(
                    &twins,
                    &Memory { confidence: kept.confidence, ..merged(kept, &twins) },
                )?;
                count += twins.len() as u32;
            }
        }
    }
    Ok(count)
}

/// A merge that the user has undone or rejected is not made again.
fn was_merged(store: &Store, memory: Uid) -> Result<bool> {
    Ok(store.memories_derived_from(memory)?.iter().any(|derived| !derived.kind().is_digest()))
}

/// Similar memories of one place, of which one has changed since the last consolidation.
pub struct Groups {
    groups: Vec<Vec<Memory>>,
    /// The last change that was looked at.
    reached: RowId,
}

impl Groups {
    pub fn cursor(desk: &Desk) -> Result<RowId> {
        Ok(desk.store.setting(CURSOR)?.unwrap_or(0))
    }

    /// `None` once nothing has changed after `cursor`, which is moved on.
    pub fn next(desk: &Desk, cursor: &mut RowId) -> Result<Option<Self>> {
        let (mut groups, start) = (Vec::<Vec<Memory>>::new(), *cursor);
        for (change, memory) in desk.store.statements_changed_after(start, MAX_EXAMINED)? {
            if !desk.store.may_consolidate(&memory)? {
                *cursor = change;
                continue;
            }
            let mut group = group_around(desk, memory)?;
            group.retain(|it| !it.is_team_note());
            let is_elsewhere =
                groups.first().is_some_and(|first| first[0].namespace != group[0].namespace);
            if groups.len() == MAX_GROUPS || group.len() > 1 && is_elsewhere {
                break;
            }
            *cursor = change;
            if group.len() > 1 && !groups.iter().flatten().any(|taken| taken.uid == group[0].uid) {
                groups.push(group);
            }
        }
        Ok((*cursor > start).then_some(Self { groups, reached: *cursor }))
    }

    pub fn count(&self) -> u32 {
        self.groups.len() as u32
    }

    pub fn namespace(&self) -> Option<&str> {
        self.groups.first().map(|group| &*group[0].namespace)
    }

    pub fn question(&self) -> Question {
        let shown = |group: &Vec<Memory>| {
            json!(group.iter().map(|it| json::shown(it, &it.uid.short())).collect::<Vec<_>>())
        };
        let finding = json::object([
            ("action", json::one_of(&["merge", "contradict"])),
            ("ids", json::list_of(json::string())),
            ("text", json::string()),
            ("reason", json::string()),
        ]);
        let sections = [("Groups", self.groups.iter().map(shown).collect())];
        Question::new(
            include_str!("prompts/consolidate.txt"),
            &sections,
            json::object([("findings", json::list_of(finding))]),
        )
    }

    pub fn apply(&self, batch: &Batch, answer: &Value, total: &mut Consolidated) -> Result<()> {
        for finding in items(answer, "findings") {
            let ids = texts(finding, "ids");
            let named = |group: &Vec<Memory>| -> Vec<_> {
                group
                    .iter()
                    .filter(|it| ids.iter().any(|id| **id == it.uid.short()))
                    .cloned()
                    .collect()
            };
            let Some(parts) = self
                .groups
                .iter()
                .map(named)
                .find(|parts| parts.len() > 1 && parts.len() == ids.len())
            else {
                continue;
            };
            match &*text(finding, "action") {
                _ if !batch.store.still_holds(&parts)? => {}
                "merge" => {
                    merge(batch, &parts, text(finding, "text"), text(finding, "reason"), total)?
                }
                "contradict" => {
                    batch.because("found to contradict each other");
                    total.contradictions += u32::from(batch.add_link(&Link::between(
                        &parts[0],
                        Edge::Contradicts,
                        End::Memory(parts[1].uid),
                    ))?);
                }
                _ => {}
            }
        }
        batch.store.set_setting(CURSOR, self.reached)
    }
}

pub fn parse(reply: &str) -> Result<Value, Failure> {
    json::answer(reply, &["findings"])
}

/// The memory, and those like it. What the LLM is shown only in part is not for it to rewrite.
fn group_around(desk: &Desk, memory: Memory) -> Result<Vec<Memory>> {
    let is_open = |it: &Memory| {
        !it.keeps_secret && it.details.fields().is_empty() && it.text.len() <= json::MAX_SHOWN_BYTES
    };
    let (gist, mut group) = (Gist::of(&memory.text).without_framing(), vec![memory.clone()]);
    if !is_open(&memory) || was_merged(&desk.store, memory.uid)? {
        return Ok(group);
    }
    let disputed = desk.store.contradicting(memory.uid)?;
    for row in similar(desk, &memory.namespace, memory.project, &memory.text, memory.time) {
        let other = desk.store.memory(row)?.filter(|other| {
            other.uid != memory.uid
                && (other.project, other.kind()) == (memory.project, memory.kind())
                && is_open(other)
                && !disputed.contains(&other.uid)
                && gist.likeness(&Gist::of(&other.text).without_framing()) >= LEAST_LIKENESS
        });
        if let Some(other) = other
            && !was_merged(&desk.store, other.uid)?
        {
            group.push(other);
        }
    }
    Ok(group)
}

fn merge(
    batch: &Batch,
    parts: &[Memory],
    text: Redacted,
    reason: Redacted,
    total: &mut Consolidated,
) -> Result<()> {
    let whole = parts.iter().map(|part| &*part.text).collect::<Vec<_>>().join("\n");
    let kept: Vec<_> = voice::numbers(&text).collect();
    let is_faithful = has_only_numbers_of(&text, &whole)
        && voice::numbers(&whole).all(|number| kept.contains(&number))
        && Gist::of(&text).without_framing().share_in(&Gist::of(&whole)) >= LEAST_LIKENESS;
    // The assistant's word must not become the user's by a merge, nor the other way round.
    let is_one_voice =
        parts.iter().all(|part| part.origin.is_users_word() == parts[0].origin.is_users_word());
    if !is_faithful || !is_one_voice {
        return Ok(());
    }
    let keywords: Vec<_> =
        parts.iter().map(|part| &*part.keywords).filter(|words| !words.is_empty()).collect();
    let oldest =
        parts.iter().min_by_key(|part| (part.name.is_none(), part.time)).unwrap_or(&parts[0]);
    let mut new = Memory {
        uid: Uid::random(),
        text,
        keywords: Redacted::trusted(keywords.join(", ")),
        rationale: Some(reason).filter(|reason| !reason.is_empty()),
        sources: Vec::new(),
        ..oldest.clone()
    };
    inherit(&mut new, parts);
    let new = merged(new, parts);
    let named_by_hand =
        parts.iter().filter(|part| part.name.is_some() && part.is_by_hand()).count();
    if named_by_hand > 1 || parts.iter().any(Memory::is_protected) {
        batch.because("held for review: it would merge protected or hand-named memories");
        total.held += 1;
        return batch.propose(parts, &new);
    }
    batch.because("merged: they say the same");
    total.merged += parts.len() as u32 - 1;
    batch.supersede(parts, &new)
}
