//! A chat request. What memd does not change is sent on byte for byte.

use std::collections::BTreeMap;

use axum::body::Bytes;
use memd_proto::spool::parse_host_json;
use serde_json::Value;
use serde_json::value::RawValue;

use super::fit::Cut;
use crate::serve::http::refusal::{Answer, Refusal};

type Fields = BTreeMap<String, Box<RawValue>>;

pub struct ChatRequest {
    /// All but the messages and our own keys.
    pub fields: Fields,
    pub raw_messages: Vec<Box<RawValue>>,
    pub messages: Vec<Value>,
    pub memory: MemoryKeys,
}

/// agent-cli's `memory_*` keys.
pub struct MemoryKeys {
    id: Option<String>,
    pub top_k: Option<f64>,
    pub recency_weight: Option<f64>,
    pub threshold: Option<f64>,
}

impl MemoryKeys {
    pub fn project(&self) -> Option<&str> {
        self.id.as_deref().and_then(crate::exchange::agent_cli::project_of_conversation)
    }

    fn take(fields: &mut Fields) -> Answer<Self> {
        let mut take = |key: &str| {
            fields
                .remove(key)
                .map(|raw| parse_host_json(raw.get().as_bytes()).unwrap_or_default())
                .filter(|it| !it.is_null())
        };
        // Passing over a wrong id would put its turns with everybody's.
        let id = take("memory_id").map(|id| match id {
            Value::String(id) => Ok(id),
            Value::Number(id) => Ok(id.to_string()),
            _ => Err(Refusal::bad("`memory_id` must be text")),
        });
        let mut number = |key: &str| {
            let read = |it: Value| {
                it.as_f64()
                    .or_else(|| it.as_str()?.trim().parse().ok().filter(|it: &f64| it.is_finite()))
            };
            take(key)
                .map(|it| read(it).ok_or_else(|| Refusal::bad(format!("`{key}` must be a number"))))
                .transpose()
        };
        Ok(Self {
            id: id.transpose()?,
            top_k: number("memory_top_k")?,
            recency_weight: number("memory_recency_weight")?,
            threshold: number("memory_score_threshold")?,
        })
    }
}

impl ChatRequest {
    /// `None` if it has no list of messages, which is for the model's server to complain of.
    pub fn parse(body: Bytes) -> Option<Answer<Self>> {
        let mut fields: Fields = serde_json::from_slice(&body).ok()?;
        let raw_messages: Vec<Box<RawValue>> =
            serde_json::from_str(fields.remove("messages")?.get()).ok()?;
        let messages = raw_messages
            .iter()
            .map(|raw| parse_host_json(raw.get().as_bytes()).unwrap_or_default())
            .collect();
        Some(MemoryKeys::take(&mut fields).map(|memory| Self {
            fields,
            raw_messages,
            messages,
            memory,
        }))
    }

    pub fn uses_tools(&self) -> bool {
        ["tools", "functions"]
            .iter()
            .any(|key| self.fields.get(*key).is_some_and(|raw| !matches!(raw.get(), "null" | "[]")))
            || self.messages.iter().any(is_tool_result)
    }

    /// The memories go into the prompt's own message, so that a provider's cache of what comes before it holds.
    pub fn rewritten(&self, prompt: Option<usize>, memories: &str, cut: &Cut) -> String {
        let kept = self.raw_messages.iter().enumerate().filter(|(place, _)| !cut.drops(*place));
        let messages = kept.map(|(place, raw)| {
            let additions = [(cut.summary_place, &*cut.summary), (prompt, memories)];
            let added: Vec<_> = additions
                .into_iter()
                .filter(|(at, text)| *at == Some(place) && !text.is_empty())
                .map(|(_, text)| text)
                .collect();
            let changed = (!added.is_empty()).then(|| prefixed(raw, &added.join("\n\n"))).flatten();
            changed.unwrap_or_else(|| raw.get().into())
        });
        let messages = format!("[{}]", messages.collect::<Vec<_>>().join(","));
        object(
            self.fields
                .iter()
                .map(|(key, raw)| (&**key, raw.get()))
                .chain([("messages", &*messages)]),
        )
    }
}

pub fn is_tool_result(message: &Value) -> bool {
    message["role"] == "tool" || message["role"] == "function"
}

/// The message, with the text before its content, which is a string or a list of parts.
fn prefixed(message: &RawValue, text: &str) -> Option<String> {
    let fields: Fields = serde_json::from_str(message.get()).ok()?;
    let content = match fields.get("content")?.get().split_at_checked(1)? {
        ("\"", rest) => format!("{}\\n\\n{rest}", Value::from(text).to_string().strip_suffix('"')?),
        ("[", rest) => format!("[{},{rest}", serde_json::json!({"type": "text", "text": text})),
        _ => return None,
    };
    Some(object(
        fields
            .iter()
            .map(|(key, raw)| (&**key, if key == "content" { &*content } else { raw.get() })),
    ))
}

fn object<'a>(fields: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let mut object = fields.fold(String::from("{"), |object, (key, raw)| {
        object + &Value::from(key).to_string() + ":" + raw + ","
    });
    object.pop();
    object + "}"
}
