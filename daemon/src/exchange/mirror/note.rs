//! A memory as a file: its fields in the front matter, and its text as the body.

use std::fmt::Write;

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::exchange::markdown::Document;
use crate::model::{Edge, Memory, taxonomy};
use crate::write::Fields;

/// Those that every kind has. An edit can change all but the first `FIXED`.
const KEYS: [&str; 11] = [
    "id", "kind", "project", "origin", "name", "category", "pinned", "status", "date", "subject",
    "keywords",
];
pub const FIXED: usize = 4;

/// A relation, and the path or bare name that it leads to.
pub type Outlink = (String, String);

/// What a file says, whatever its layout.
pub struct Note {
    /// Every key of its kind and `text`, empty if the file lacks it.
    pub fields: Fields,
    pub links: Vec<Outlink>,
}

impl Note {
    pub fn read(document: &Document, memory: &Memory) -> Self {
        let field = |key: &str| (key.to_owned(), document.text(key).unwrap_or_default());
        let fields =
            keys(memory).map(field).chain([("text".into(), document.body.clone())]).collect();
        let links = |relation: &str| {
            document
                .texts(relation)
                .into_iter()
                .map(|text| (relation.to_owned(), link_target(&text).into()))
                .collect::<Vec<_>>()
        };
        Self { fields, links: taxonomy::relations().flat_map(links).collect() }
    }

    pub fn hashes(&self) -> Vec<u32> {
        self.fields
            .iter()
            .chain(self.links.iter().map(|(relation, target)| (relation, target)))
            .map(|(key, value)| hash(key, value))
            .collect()
    }

    /// The fields that differ from the file that had these hashes.
    pub fn changed_since(&self, hashes: &[u32]) -> Fields {
        self.fields
            .iter()
            .filter(|(key, value)| !hashes.contains(&hash(key, value)))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }
}

pub fn fixed_keys() -> &'static [&'static str] {
    &KEYS[..FIXED]
}

pub fn hash(key: &str, value: &str) -> u32 {
    xxh3_64(format!("{key}\n{value}").as_bytes()) as u32
}

/// `earlier` is the file as it stands, whose other keys are the user's and stay.
pub fn render(
    memory: &Memory,
    project: Option<&str>,
    links: &[Outlink],
    earlier: Option<&Document>,
) -> String {
    let (id, date) = (memory.uid.to_string(), memory.time.date().to_string());
    let common = [
        &id,
        memory.kind().name(),
        project.unwrap_or_default(),
        memory.origin.name(),
        memory.name.as_deref().unwrap_or_default(),
        &memory.category,
        "",
        memory.age.name(),
        &date,
        memory.subject.as_deref().unwrap_or_default(),
        &memory.keywords,
    ];
    let own = memory.details.all_fields().into_iter().map(|(_, text)| &**text);
    let mut front = String::new();
    for (key, value) in keys(memory).zip(common.into_iter().chain(own)) {
        let _ = match key {
            "pinned" => writeln!(front, "pinned: {}", memory.pinned),
            "date" => writeln!(front, "date: {value}"),
            _ if value.is_empty() => Ok(()),
            _ => writeln!(front, "{key}: {}", scalar(value)),
        };
    }
    for same in links.chunk_by(|a, b| a.0 == b.0) {
        let items =
            same.iter().map(|(_, target)| format!("\n  - {}", Value::from(wikilink(target))));
        let _ = writeln!(front, "{}:{}", same[0].0, items.collect::<String>());
    }
    let is_ours = |key: &str| {
        keys(memory).chain(taxonomy::relations()).any(|ours| ours == key)
            || Edge::parse(key).is_some()
    };
    for (_, (key, value)) in
        earlier.iter().flat_map(|document| &document.front).filter(|(key, _)| !is_ours(key))
    {
        let _ = writeln!(front, "{}: {value}", scalar(key));
    }
    format!("---\n{front}---\n\n{}\n", memory.text)
}

pub fn wikilink(target: &str) -> String {
    match target.rsplit_once('/') {
        Some((_, stem)) => format!("[[{target}|{stem}]]"),
        None => format!("[[{target}]]"),
    }
}

fn link_target(text: &str) -> &str {
    let inner = text.trim_start_matches("[[").trim_end_matches("]]");
    inner.split(['|', '#']).next().unwrap_or_default().trim().trim_end_matches(".md")
}

fn keys(memory: &Memory) -> impl Iterator<Item = &'static str> + '_ {
    KEYS.into_iter().chain(memory.details.all_fields().into_iter().map(|(label, _)| label))
}

/// Bare if YAML reads it back as this text. A JSON string is YAML too.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphabetic)
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_alphanumeric() || " ._-/,".contains(c))
        && !["y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf", "infinity"]
            .contains(&&*text.to_lowercase());
    if is_plain { text.into() } else { Value::from(text).to_string() }
}
