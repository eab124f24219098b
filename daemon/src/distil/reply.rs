//! Reading the LLM's reply. Prose around it is passed over; nothing is ever repaired, as that invents values.

use memd_proto::redact::Redacted;
use serde_json::Value;

use crate::llm::Failure;
use crate::model::{Age, Details, Kind, taxonomy};
use crate::text::clipped;

const LISTS: [&str; 5] = ["facts", "episodes", "learnings", "entity_links", "links"];
const MAX_ITEMS: usize = 100;
const MAX_FIELD_BYTES: usize = 4000;
const MAX_ATTEMPTS: usize = 200;

#[derive(Debug, Default)]
pub struct Extraction {
    pub claims: Vec<Claim>,
    /// Source, relation and target.
    pub links: Vec<[Redacted; 3]>,
}

/// A memory as the LLM proposes it, not checked yet.
#[derive(Debug)]
pub struct Claim {
    pub name: Redacted,
    pub details: Details,
    pub category: &'static str,
    pub text: Redacted,
    pub keywords: Redacted,
    pub age: Age,
    pub quote: Redacted,
    pub is_about_user: bool,
}

pub fn parse(reply: &str) -> Result<Extraction, Failure> {
    let answer = reply
        .rsplit_once("</think>")
        .filter(|_| !reply.trim_start().starts_with('{'))
        .map_or(reply, |(_, answer)| answer)
        .trim();
    if answer.is_empty() {
        return Err(Failure::of_reply("the LLM's reply was empty"));
    }
    let is_ours = |value: &Value| LISTS.iter().any(|list| value[list].is_array());
    let starts = answer
        .match_indices('{')
        .map(|(at, _)| &answer[at..])
        .filter(|rest| rest[1..].trim_start().starts_with('"'));
    let objects = starts.take(MAX_ATTEMPTS).filter_map(|rest| {
        serde_json::Deserializer::from_str(rest).into_iter::<Value>().next()?.ok()
    });
    // A model may show the empty form before it fills it in.
    let fullest = objects
        .filter(is_ours)
        .map(|object| extraction(&object))
        .max_by_key(|found| found.claims.len() + found.links.len());
    fullest
        .or_else(|| (answer == "{}").then(Extraction::default))
        .ok_or_else(|| Failure::of_reply("the LLM's reply held no complete JSON answer"))
}

fn extraction(object: &Value) -> Extraction {
    let list = |name: &str| object[name].as_array().into_iter().flatten().take(MAX_ITEMS);
    let facts = list("facts").map(|item| claim(item, Details::Fact, "fact", "category"));
    let episodes = list("episodes").map(|item| {
        let [title, period, entities, stance] =
            ["title", "period", "entities", "stance"].map(|name| field(item, name));
        claim(item, Details::Episode { title, period, entities, stance }, "narrative", "topic")
    });
    let learnings = list("learnings").map(|item| {
        claim(item, Details::Learning { context: field(item, "context") }, "insight", "category")
    });
    let links = list("entity_links")
        .chain(list("links"))
        .map(|item| ["source", "relation", "target"].map(|name| field(item, name)));
    Extraction {
        claims: facts
            .chain(episodes)
            .chain(learnings)
            .filter(|claim| !claim.text.is_empty())
            .collect(),
        links: links
            .filter(|[source, _, target]| !source.is_empty() && !target.is_empty())
            .collect(),
    }
}

fn claim(item: &Value, details: Details, text: &str, category: &str) -> Claim {
    let kind = details.kind();
    Claim {
        name: field(item, "id"),
        category: taxonomy::category(kind, &field(item, category)).unwrap_or(taxonomy::GENERAL),
        details,
        text: field(item, text),
        keywords: field(item, "keywords"),
        age: Age::parse(&field(item, "status"))
            .filter(|_| kind == Kind::Episode)
            .unwrap_or(Age::Active),
        quote: field(item, "quote"),
        is_about_user: item["about_user"] == true,
    }
}

/// Models give keywords and entities as lists as often as not.
fn field(item: &Value, name: &str) -> Redacted {
    let text = match &item[name] {
        Value::Array(words) => {
            words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ")
        }
        value => value.as_str().unwrap_or_default().into(),
    };
    Redacted::trusted(clipped(&Redacted::new(text.trim()), MAX_FIELD_BYTES).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANSWER: &str =
        r#"{"facts": [{"id": "a", "fact": "Port {81}", "keywords": ["x", "y"]}], "episodes": []}"#;

    #[test]
    fn the_answer_is_found_among_prose_and_braces() {
        for reply in [
            ANSWER.to_owned(),
            format!("Sure {{as asked}}:\n```json\n{ANSWER}\n```\nDone :-}}"),
            format!(r#"<think>{{"facts": [{{"fact": "x"}}, {{"fact": "y"}}]}}</think>{ANSWER}"#),
            format!(r#"The form is {{"facts": []}}, so: {ANSWER}"#),
        ] {
            let claims = parse(&reply).unwrap().claims;
            assert_eq!(
                (claims.len(), &*claims[0].text, &*claims[0].keywords),
                (1, "Port {81}", "x, y"),
                "{reply}"
            );
        }
    }

    #[test]
    fn no_cut_off_reply_is_taken_for_an_answer() {
        assert!((0..ANSWER.len()).all(|cut| parse(&ANSWER[..cut]).is_err()));
    }
}
