//! What the LLM proposes for a batch, not checked yet, and the schema that it is asked to keep to.

use memd_proto::redact::Redacted;
use serde_json::{Value, json};

use super::json::{self, items, text, texts};
use crate::llm::Failure;
use crate::model::{Age, Details, Kind, named_enum, taxonomy};

named_enum!(
    /// How a claim stands to what is known.
    Intent { Add = "add", Reinforce = "reinforce", Merge = "merge", Supersede = "supersede", Contradict = "contradict" }
);

/// Each kind's list, and its own fields: the category, the text, then the details.
const LISTS: [(Kind, &str, &[&str]); 5] = [
    (Kind::Fact, "facts", &["category", "fact", "opinion"]),
    (Kind::Decision, "decisions", &["category", "choice", "context", "consequences"]),
    (Kind::Failure, "failures", &["category", "symptom", "cause", "resolution"]),
    (Kind::Learning, "learnings", &["category", "insight", "context"]),
    (
        Kind::Episode,
        "episodes",
        &["topic", "narrative", "title", "period", "status", "entities", "stance"],
    ),
];
const COMMON_FIELDS: &[&str] =
    &["id", "action", "known", "subject", "keywords", "quotes", "about_user"];

#[derive(Debug, Default)]
pub struct Extraction {
    pub claims: Vec<Claim>,
    /// A known memory's id, and the words that call it wrong.
    pub retractions: Vec<(Redacted, Vec<Redacted>)>,
    /// Source, relation and target.
    pub links: Vec<[Redacted; 3]>,
    pub summary: Redacted,
}

#[derive(Debug)]
pub struct Claim {
    pub name: Redacted,
    /// A weak model gives none, and its id has to tell.
    pub intent: Option<Intent>,
    pub targets: Vec<Redacted>,
    pub subject: Redacted,
    pub details: Details,
    pub category: &'static str,
    pub text: Redacted,
    pub keywords: Redacted,
    pub age: Age,
    pub quotes: Vec<Redacted>,
    pub is_about_user: bool,
    pub is_opinion: bool,
}

pub fn parse(reply: &str) -> Result<Extraction, Failure> {
    let keys: Vec<_> = LISTS
        .iter()
        .map(|&(_, list, _)| list)
        .chain(["retractions", "entity_links", "summary"])
        .collect();
    let answer = json::answer(reply, &keys)?;
    let claims = LISTS.iter().flat_map(|&(kind, list, fields)| {
        items(&answer, list).map(move |item| claim(item, kind, fields))
    });
    let links = items(&answer, "entity_links")
        .map(|item| ["source", "relation", "target"].map(|name| text(item, name)));
    Ok(Extraction {
        claims: claims.filter(|claim| !claim.text.is_empty()).collect(),
        retractions: items(&answer, "retractions")
            .map(|item| (text(item, "id"), quotes(item)))
            .collect(),
        links: links
            .filter(|[source, _, target]| !source.is_empty() && !target.is_empty())
            .collect(),
        summary: text(&answer, "summary"),
    })
}

fn claim(item: &Value, kind: Kind, fields: &[&str]) -> Claim {
    let field = |name| text(item, name);
    let details = match kind {
        Kind::Decision => {
            Details::Decision { context: field("context"), consequences: field("consequences") }
        }
        Kind::Failure => {
            Details::Failure { cause: field("cause"), resolution: field("resolution") }
        }
        Kind::Learning => Details::Learning { context: field("context") },
        Kind::Episode => Details::Episode {
            title: field("title"),
            period: field("period"),
            entities: field("entities"),
            stance: field("stance"),
        },
        _ => Details::Fact,
    };
    Claim {
        name: field("id"),
        intent: Intent::parse(&field("action")),
        targets: texts(item, "known"),
        subject: field("subject"),
        details,
        category: taxonomy::category(kind, &field(fields[0])).unwrap_or(taxonomy::GENERAL),
        text: field(fields[1]),
        keywords: field("keywords"),
        age: Age::parse(&field("status")).filter(|_| kind == Kind::Episode).unwrap_or(Age::Active),
        quotes: quotes(item),
        is_about_user: item["about_user"] == true,
        is_opinion: item["opinion"] == true,
    }
}

fn quotes(item: &Value) -> Vec<Redacted> {
    [texts(item, "quotes"), texts(item, "quote")].concat()
}

pub fn schema() -> Value {
    let field = |kind, name: &str| match name {
        "about_user" | "opinion" => json!({"type": "boolean"}),
        "category" | "topic" => json::one_of(taxonomy::categories(kind)),
        "action" => json!({"type": "string", "enum": Intent::ALL}),
        "known" | "quotes" => json::list_of(json::string()),
        _ => json::string(),
    };
    let list = |kind, names: &[&'static str]| {
        json::list_of(json::object(names.iter().map(|&name| (name, field(kind, name)))))
    };
    let memories =
        LISTS.map(|(kind, name, fields)| (name, list(kind, &[fields, COMMON_FIELDS].concat())));
    json::object(memories.into_iter().chain([
        ("retractions", list(Kind::Fact, &["id", "quotes"])),
        ("entity_links", list(Kind::Fact, &["source", "target", "relation"])),
        ("summary", json::string()),
    ]))
}
