//! The JSON that goes to the LLM and comes back. Prose around a reply is passed over; nothing is ever repaired, as that invents values.

use memd_proto::redact::{Redacted, redact};
use serde_json::{Map, Value, json};

use crate::llm::Failure;
use crate::model::Memory;
use crate::text::clipped;

const MAX_ITEMS: usize = 100;
const MAX_FIELD_BYTES: usize = 4000;
const MAX_ATTEMPTS: usize = 200;
pub const MAX_SHOWN_BYTES: usize = 600;

/// A memory as the LLM is shown it. A secret that the user chose to keep is still not for a provider.
pub fn shown(memory: &Memory, id: &str) -> Value {
    let text = clipped(&redact(&memory.full_text()), MAX_SHOWN_BYTES).into_owned();
    let mut line =
        json!({"id": redact(id), "kind": memory.kind(), "date": memory.time.date(), "text": text});
    if let Some(subject) = &memory.subject {
        line["subject"] = json!(subject);
    }
    if !memory.origin.is_users_word() {
        line["unconfirmed"] = true.into();
    }
    line
}

/// The object in the reply that has one of these keys.
pub fn answer(reply: &str, keys: &[&str]) -> Result<Value, Failure> {
    let answer = reply
        .rsplit_once("</think>")
        .filter(|_| !reply.trim_start().starts_with('{'))
        .map_or(reply, |(_, answer)| answer)
        .trim();
    if answer.is_empty() {
        return Err(Failure::of_reply("the LLM's reply was empty"));
    }
    let starts = answer
        .match_indices('{')
        .map(|(at, _)| &answer[at..])
        .filter(|rest| rest[1..].trim_start().starts_with('"'));
    let objects = starts.take(MAX_ATTEMPTS).filter_map(|rest| {
        serde_json::Deserializer::from_str(rest).into_iter::<Value>().next()?.ok()
    });
    let has_no_lists = |whole: &Map<_, _>| whole.keys().all(|key: &String| keys.contains(&&**key));
    // A model may show the empty form before it fills it in.
    objects
        .filter(|object| keys.iter().any(|key| object[key].is_array()))
        .max_by_key(text_bytes)
        .or_else(|| serde_json::from_str(answer).ok().filter(has_no_lists).map(Value::Object))
        .ok_or_else(|| Failure::of_reply("the LLM's reply held no complete JSON answer"))
}

fn text_bytes(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(text_bytes).sum(),
        Value::Object(fields) => fields.values().map(text_bytes).sum(),
        _ => value.as_str().map_or(0, str::len),
    }
}

pub fn items<'a>(object: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    object[name].as_array().into_iter().flatten().take(MAX_ITEMS)
}

/// Models give a string for a list, and a list for a string, as often as not.
pub fn texts(item: &Value, name: &str) -> Vec<Redacted> {
    let texts = items(item, name).chain([&item[name]]).filter_map(Value::as_str).map(str::trim);
    let clean =
        |text| Redacted::trusted(clipped(&Redacted::new(text), MAX_FIELD_BYTES).into_owned());
    texts.filter(|text| !text.is_empty()).map(clean).collect()
}

pub fn text(item: &Value, name: &str) -> Redacted {
    let joined = texts(item, name).iter().map(|text| &**text).collect::<Vec<_>>().join(", ");
    Redacted::trusted(clipped(&joined, MAX_FIELD_BYTES).into_owned())
}

/// An object's schema. Strict mode wants every field required and no others allowed.
pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let properties: Map<_, _> =
        fields.into_iter().map(|(name, schema)| (name.into(), schema)).collect();
    let required: Vec<_> = properties.keys().cloned().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

pub fn list_of(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

pub fn string() -> Value {
    json!({"type": "string"})
}

pub fn one_of(choices: &[&str]) -> Value {
    json!({"type": "string", "enum": choices})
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
            format!(
                r#"<think>{{"facts": [{{"fact": "a longer thought than the answer"}}]}}</think>{ANSWER}"#
            ),
            format!(r#"The form is {{"facts": []}}, so: {ANSWER}"#),
        ] {
            let fact = &answer(&reply, &["facts"]).unwrap()["facts"][0];
            assert_eq!(
                (&*text(fact, "fact"), &*text(fact, "keywords")),
                ("Port {81}", "x, y"),
                "{reply}"
            );
        }
    }

    #[test]
    fn no_cut_off_reply_is_taken_for_an_answer() {
        assert!((0..ANSWER.len()).all(|cut| answer(&ANSWER[..cut], &["facts"]).is_err()));
    }
}
