//! One batch: its turns, the memories that bear on them, and the question to the LLM.

use anyhow::Result;
use memd_proto::redact::redact;
use serde_json::{Map, Value, json};

use crate::config::Recall;
use crate::llm::{PROMPT_MARKER, Question};
use crate::model::{Kind, Memory, Role, taxonomy};
use crate::recall::{Projects, Purpose, Query, Sight, View, Weights, rank};
use crate::store::{StoredTurn, Waiting};
use crate::text::{clipped, cues};
use crate::write::Desk;

const MAX_BATCH_BYTES: usize = 24_000;
const MAX_BATCH_TURNS: u32 = 200;
/// Only these go into the prompt, so its cost does not grow with the store.
const MAX_KNOWN: usize = 16;

pub struct Work {
    /// Never empty, and all of one project.
    pub turns: Vec<StoredTurn>,
    pub known: Vec<Memory>,
}

impl Work {
    pub fn gather(desk: &Desk, waiting: &Waiting) -> Result<Option<Self>> {
        let mut turns =
            desk.store.pending_turns(waiting.conversation, waiting.last_turn, MAX_BATCH_TURNS)?;
        let Some(project) = turns.first().map(|first| first.turn.project) else { return Ok(None) };
        // A batch that keeps failing may be too long for the model.
        let halvings =
            waiting.retry.as_ref().map_or(0, |retry| retry.failures.saturating_sub(2).min(3));
        let mut bytes = 0;
        let fits = |stored: &&StoredTurn| {
            bytes += shown_text(stored).len();
            bytes <= MAX_BATCH_BYTES >> halvings && stored.turn.project == project
        };
        turns.truncate(turns.iter().take_while(fits).count().max(1));
        Ok(Some(Self { known: related_memories(desk, &turns)?, turns }))
    }

    /// `None` if the turns are not worth a token.
    pub fn question(&self) -> Option<Question> {
        let is_substantial = |stored: &StoredTurn| {
            !cues::is_trivial(&stored.turn.text)
                && (stored.turn.role == Role::User || stored.turn.text.len() > 80)
        };
        if !self.turns.iter().any(is_substantial) {
            return None;
        }
        let instructions = include_str!("instructions.txt")
            .replace("{fact_categories}", &taxonomy::categories(Kind::Fact).join(", "))
            .replace("{topics}", &taxonomy::categories(Kind::Episode).join(", "))
            .replace("{learning_categories}", &taxonomy::categories(Kind::Learning).join(", "))
            .replace("{relations}", &taxonomy::relations().collect::<Vec<_>>().join(", "));

        // One JSON line each, so that no text can pass for a heading or another turn.
        let known = self.known.iter().map(|memory| {
            // A secret that the user chose to keep is still not for a provider.
            let text = clipped(&redact(&memory.full_text()), 600).into_owned();
            json!({"id": redact(&memory.label()), "kind": memory.kind(), "date": memory.time.date(), "text": text}).to_string()
        });
        let turns = self.turns.iter().map(|stored| {
            let date = stored.turn.time.date().strftime("%A %Y-%m-%d").to_string();
            let mut line =
                json!({"role": stored.turn.role, "date": date, "text": shown_text(stored)});
            if let Some(speaker) = &stored.turn.speaker {
                line["speaker"] = json!(speaker);
            }
            line.to_string()
        });
        let lines = |lines: &mut dyn Iterator<Item = String>| lines.collect::<Vec<_>>().join("\n");
        let material = format!(
            "Known memories:\n{}\n\nConversation:\n{}",
            lines(&mut { known }),
            lines(&mut { turns })
        );
        Some(Question {
            instructions: format!("{PROMPT_MARKER}\n{instructions}"),
            material,
            schema: schema(),
        })
    }
}

/// The middle of a long turn is mostly code or a paste.
fn shown_text(stored: &StoredTurn) -> String {
    let (text, limit) =
        (&*stored.turn.text, if stored.turn.role == Role::User { 6000 } else { 2400 });
    if text.len() <= limit {
        return text.into();
    }
    format!(
        "{} […] {}",
        &text[..text.floor_char_boundary(limit * 2 / 3)],
        &text[text.ceil_char_boundary(text.len() - limit / 3)..]
    )
}

/// The memories that the turns would have been given: private ones stay out of a project's prompts.
fn related_memories(desk: &Desk, turns: &[StoredTurn]) -> Result<Vec<Memory>> {
    let StoredTurn { namespace, turn: first, .. } = &turns[0];
    let purpose = Purpose::Injection { is_in_repository: first.project.is_some() };
    let kinds = Kind::MEMORIES.to_vec();
    let view = View {
        kinds,
        ..View::new(namespace, first.project.map_or(Projects::Outside, Projects::One), purpose)
    };
    let (index, weights) = (desk.index.read(), Weights::new(&Recall::default()));
    let sight = Sight::new(&index, &view);
    let mut found = Vec::new();
    for StoredTurn { turn, .. } in turns {
        let hits = rank(
            &sight,
            &Query::new(&index, &turn.text, turn.time.date(), &weights),
            &weights,
            4,
            turn.time.ms,
        );
        let places = hits.iter().take(4).enumerate();
        found.extend(places.map(|(place, hit)| {
            (place + 2 * usize::from(turn.role != Role::User), index.record(hit.record).row)
        }));
    }
    found.sort_by_key(|&(place, _)| place);
    let mut seen = foldhash::HashSet::default();
    let rows =
        found.into_iter().map(|(_, row)| row).filter(|&row| seen.insert(row)).take(MAX_KNOWN);
    rows.filter_map(|row| desk.store.memory(row).transpose()).collect()
}

/// Strict mode wants every field required and no others allowed.
fn schema() -> Value {
    let object = |properties: Map<String, Value>| {
        let required: Vec<_> = properties.keys().cloned().collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    };
    let field = |kind, name: &str| match name {
        "about_user" => json!({"type": "boolean"}),
        "category" | "topic" => json!({"type": "string", "enum": taxonomy::categories(kind)}),
        _ => json!({"type": "string"}),
    };
    let list = |kind, names: &[&str]| json!({"type": "array", "items": object(names.iter().map(|&name| (name.into(), field(kind, name))).collect())});
    let memories =
        |kind, names: &[&str]| list(kind, &[names, &["keywords", "quote", "about_user"]].concat());
    object(Map::from_iter([
        ("facts".into(), memories(Kind::Fact, &["id", "category", "fact"])),
        (
            "episodes".into(),
            memories(
                Kind::Episode,
                &["id", "topic", "title", "period", "status", "narrative", "entities", "stance"],
            ),
        ),
        ("learnings".into(), memories(Kind::Learning, &["id", "category", "insight", "context"])),
        ("entity_links".into(), list(Kind::Fact, &["source", "target", "relation"])),
    ]))
}
