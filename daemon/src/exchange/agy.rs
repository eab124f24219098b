//! Moving in from the AGY Memory Engine.

use std::path::Path;

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use memd_proto::redact::Redacted;
use serde::Serialize;

use crate::model::{
    Age, Conversation, Details, End, Kind, Link, Memory, Moment, Origin, Role, Turn, Uid, taxonomy,
};
use crate::project::Place;
use crate::store::agy::{AgyFile, AgyRow};
use crate::write::{Batch, Saved};

/// Each layer's kind, table, and the columns of its category and text.
const LAYERS: [(Kind, &str, &str, &str); 3] = [
    (Kind::Fact, "memories", "category", "fact"),
    (Kind::Episode, "episodes", "topic", "narrative"),
    (Kind::Learning, "learnings", "category", "insight"),
];

#[derive(Debug, Default, Serialize)]
pub struct Migrated {
    pub facts: u32,
    pub episodes: u32,
    pub learnings: u32,
    pub links: u32,
    pub pending_turns: u32,
    /// Here already, changed here since, or forgotten.
    pub skipped: u32,
    /// These five are AGY's own counts: of the rows whose category, status or relation had to be normalised.
    pub facts_migrated: u32,
    pub episodes_migrated: u32,
    pub learnings_migrated: u32,
    pub links_mapped: u32,
    pub orphan_links_pruned: u32,
}

/// All that is read, before anything is stored.
pub struct AgyStore {
    layers: [Vec<AgyRow>; 3],
    links: Vec<AgyRow>,
    merges: Vec<AgyRow>,
    queue: Vec<AgyRow>,
}

impl AgyStore {
    pub fn read(store: &Path, queue: Option<&Path>) -> Result<Self> {
        let file = AgyFile::open(store)?;
        let rows = |table| file.rows(table).map(Option::unwrap_or_default);
        // Other programs have a table of that name too.
        let facts = file
            .rows(LAYERS[0].1)?
            .filter(|rows| rows.is_empty() || rows.iter().any(|row| !row.get("fact").is_empty()));
        let read_queue = |queue: &Path| {
            AgyFile::open(queue)?
                .rows("turn_queue")?
                .with_context(|| format!("{} is not AGY's queue", queue.display()))
        };
        Ok(Self {
            layers: [
                facts.with_context(|| format!("{} is not AGY's store", store.display()))?,
                rows(LAYERS[1].1)?,
                rows(LAYERS[2].1)?,
            ],
            links: rows("entity_links")?,
            merges: rows("consolidation_log")?,
            queue: queue.map(read_queue).transpose()?.unwrap_or_default(),
        })
    }

    /// AGY has no projects, so all of it is global. Doing this again brings only what has changed there.
    pub fn store(&self, batch: &Batch, namespace: &str) -> Result<Migrated> {
        let mut report = Migrated::default();
        for (layer, rows) in LAYERS.iter().zip(&self.layers) {
            for row in rows {
                let memory = self.memory(batch, namespace, layer, row);
                let is_normalised = memory.category != row.get(layer.2)
                    || layer.0 == Kind::Episode && memory.age.name() != row.get("status");
                let is_saved = save(batch, memory)?;
                let (saved, normalised) = match layer.0 {
                    Kind::Fact => (&mut report.facts, &mut report.facts_migrated),
                    Kind::Episode => (&mut report.episodes, &mut report.episodes_migrated),
                    _ => (&mut report.learnings, &mut report.learnings_migrated),
                };
                *saved += u32::from(is_saved);
                *normalised += u32::from(is_normalised);
                report.skipped += u32::from(!is_saved);
            }
        }
        for row in &self.links {
            let Some((source, target)) = end(batch, namespace, row.get("source_id"))?.zip(end(
                batch,
                namespace,
                row.get("target_id"),
            )?) else {
                report.orphan_links_pruned += 1;
                continue;
            };
            let link = Link::normalised(namespace, None, source, row.get("relation"), target);
            report.links_mapped += u32::from(link.relation != row.get("relation"));
            // One that was removed here stays so.
            report.links +=
                u32::from(batch.store.latest_change(link.uid)?.is_none() && batch.add_link(&link)?);
        }
        // AGY never retries what has failed.
        for row in
            self.queue.iter().filter(|row| !matches!(row.get("status"), "processed" | "skipped"))
        {
            report.pending_turns += enqueue(batch, namespace, row)?;
        }
        Ok(report)
    }

    fn memory(
        &self,
        batch: &Batch,
        namespace: &str,
        &(kind, _, category, text): &(Kind, &str, &str, &str),
        row: &AgyRow,
    ) -> Memory {
        let field = |column| Redacted::new(row.get(column));
        let details = match kind {
            Kind::Episode => Details::Episode {
                title: field("title"),
                period: field("period"),
                entities: field("entities"),
                stance: field("stance"),
            },
            Kind::Learning => Details::Learning { context: field("context") },
            _ => Details::Fact,
        };
        let category = taxonomy::category(kind, row.get(category)).unwrap_or(taxonomy::GENERAL);
        let merge = self
            .merges
            .iter()
            .rfind(|merge| kind == Kind::Fact && merge.get("target_id") == row.get("id"));
        Memory {
            uid: Uid::derived(&["agy", namespace, kind.name(), row.get("id")]),
            name: Some(field("id")).filter(|name| !name.is_empty()),
            category: category.into(),
            keywords: field("keywords"),
            pinned: category == taxonomy::PREFERENCES,
            age: Age::parse(row.get("status")).unwrap_or(Age::Active),
            rationale: merge
                .map(|merge| Redacted::new(merge.get("rationale")))
                .filter(|it| !it.is_empty()),
            machine: batch.machine.into(),
            ..Memory::new(
                namespace,
                details,
                field(text),
                Origin::Import,
                time(batch, row.get("updated_at")),
            )
        }
    }
}

/// AGY writes UTC without saying so.
fn time(batch: &Batch, text: &str) -> Moment {
    Moment::parse(text, &TimeZone::UTC).map_or(batch.now, |time| batch.clock.at(time.ms))
}

/// False if what is here is as new, or newer.
fn save(batch: &Batch, mut memory: Memory) -> Result<bool> {
    if memory.text.trim().is_empty()
        || batch.store.is_forgotten(memory.uid, Some(memory.fingerprint()))?
    {
        return Ok(false);
    }
    let namesakes = batch.store.current_memories_named(&memory.namespace, &memory.label())?;
    let namesake =
        namesakes.into_iter().find(|it| it.kind() == memory.kind() && it.project.is_none());
    if let Some(here) = namesake.or(batch.store.memory_by_uid(memory.uid)?) {
        let was_undone = here.is_set_aside();
        if !was_undone && (here.time >= memory.time || here.full_text() == memory.full_text()) {
            return Ok(false);
        }
        (memory.uid, memory.pinned) = (here.uid, memory.pinned || here.pinned);
    }
    Ok(batch.save_memory(&memory)? != Saved::Unchanged)
}

/// An id is unique only in its table. A fact goes before an episode or a learning.
fn end(batch: &Batch, namespace: &str, id: &str) -> Result<Option<End>> {
    let named = batch
        .store
        .current_memories_named(namespace, id)?
        .into_iter()
        .filter(|it| it.project.is_none());
    Ok(named.min_by_key(Memory::kind).map(|memory| End::Memory(memory.uid)))
}

/// Returns the number of new turns. Each chat is a conversation of its own.
fn enqueue(batch: &Batch, namespace: &str, row: &AgyRow) -> Result<u32> {
    let (source, chat, said) =
        (row.get("source"), row.get("chat_id"), time(batch, row.get("created_at")));
    let uid = Uid::derived(&["agy queue", namespace, source, chat]);
    let name = Redacted::new(format!("{source} {chat}").trim());
    let conversation = batch.store.ensure_conversation(&Conversation {
        uid,
        namespace: namespace.into(),
        host: "import".into(),
        name,
    })?;
    if source == "telegram" && !chat.is_empty() {
        batch.store.set_conversation_chat(conversation, chat)?;
    }
    let mut added = 0;
    for (role, text) in
        [(Role::User, row.get("user_prompt")), (Role::Assistant, row.get("assistant_response"))]
    {
        let text = Redacted::new(text.trim());
        if batch.is_off_record(role, &text, said, &Place::default())? {
            break;
        }
        let id = Uid::derived(&[
            "agy turn",
            &uid.to_string(),
            row.get("created_at"),
            role.name(),
            &text,
        ]);
        let turn = Turn { machine: batch.machine.into(), ..Turn::new(id, uid, role, said, text) };
        added += u32::from(
            !turn.text.is_empty() && batch.add_turn(conversation, &turn, true)?.is_some(),
        );
    }
    Ok(added)
}
