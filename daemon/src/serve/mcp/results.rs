//! Hits as the AGY Memory Engine's tools give them: by layer, under its keys.

use anyhow::Result;
use memd_proto::message::Caller;
use serde_json::{Map, Value, json};

use crate::engine::{Engine, Found};
use crate::model::{Details, Memory};
use crate::text::clipped;

/// `open_memory` gives the rest.
const MAX_TEXT_BYTES: usize = 1500;
const MAX_LINKS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Search,
    List,
}

/// AGY's three layers and its links are always there, and memd's others where they have a hit.
pub fn layers(engine: &Engine, caller: &Caller, hits: &[Found], shape: Shape) -> Result<Value> {
    let (memories, mut links) = engine.expand(caller, hits)?;
    links.truncate(MAX_LINKS);
    let mut layers = json!({"facts": [], "episodes": [], "learnings": [], "entity_links": links});
    for (found, memory) in hits.iter().zip(memories) {
        match &mut layers[found.kind.plural()] {
            Value::Array(items) => items.push(item(found, memory.as_ref(), shape)),
            absent => *absent = json!([item(found, memory.as_ref(), shape)]),
        }
    }
    Ok(layers)
}

fn item(found: &Found, memory: Option<&Memory>, shape: Shape) -> Value {
    let mut item = Map::new();
    let mut put =
        |key: &str, text: &str| item.insert(key.into(), clipped(text, MAX_TEXT_BYTES).into());
    if shape == Shape::Search {
        put("type", found.kind.name());
    }
    put("id", &found.name.clone().unwrap_or_else(|| found.id.short()));
    put(
        "notes",
        &found
            .labels()
            .into_iter()
            .chain(found.from.iter().map(|it| format!("[from: {it}]")))
            .collect::<Vec<_>>()
            .join(", "),
    );
    let fields: Vec<(&str, &str)> = match memory.map(|memory| (memory, &memory.details)) {
        Some((memory, Details::Fact)) => {
            vec![
                ("category", &memory.category),
                (if shape == Shape::List { "fact" } else { "content" }, &memory.text),
            ]
        }
        Some((memory, Details::Episode { title, period, stance, .. })) => vec![
            ("topic", &memory.category),
            ("title", title),
            ("period", period),
            ("status", memory.age.name()),
            ("narrative", &memory.text),
            ("stance", stance),
        ],
        Some((memory, Details::Learning { context })) => {
            vec![("category", &memory.category), ("insight", &memory.text), ("context", context)]
        }
        _ => vec![("content", &found.text)],
    };
    for (key, text) in fields {
        put(key, text);
    }
    item.into()
}
