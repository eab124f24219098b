//! What a transcript's line holds, and the pieces that hosts' lines have in common.

use memd_proto::redact::Redacted;
use serde_json::Value;

use super::clean::without_blocks;
use crate::model::{Role, ToolCall};
use crate::text::{clipped, one_line};

const DIGEST_BYTES: usize = 200;
/// Which of a tool's arguments says what it was used on.
const TARGET_KEYS: &[&str] =
    &["file_path", "filePath", "path", "command", "url", "pattern", "query", "description"];
/// What hosts wrap around or add to a tool's output.
const OUTPUT_TAGS: &[&str] = &["system-reminder", "hook_context"];

#[derive(Clone)]
pub(super) enum Item {
    Message(Message),
    ToolCall(ToolCall),
    ToolResult {
        id: String,
        error: Option<Redacted>,
    },
    /// The messages that follow were said here.
    Folder(String),
}

#[derive(Clone)]
pub(super) struct Message {
    /// The same wherever the host repeats this message, as in a forked conversation.
    pub id: String,
    pub role: Role,
    pub text: String,
    pub time: Option<String>,
    pub folder: Option<String>,
    pub branch: Option<String>,
}

impl Message {
    /// `None` if nothing was said. The text is part of its id, since hosts reuse theirs after an edit.
    pub fn new(id: &str, role: Role, text: String, time: Option<String>) -> Option<Self> {
        let id = (!text.is_empty()).then(|| format!("{id}{text}"))?;
        Some(Self { id, role, text, time, folder: None, branch: None })
    }
}

impl Item {
    pub fn result(id: &str, error: Option<&str>) -> Self {
        Self::ToolResult { id: id.into(), error: error.map(digest) }
    }

    pub fn folder(&self) -> Option<&String> {
        match self {
            Self::Message(message) => message.folder.as_ref(),
            Self::Folder(folder) => Some(folder),
            _ => None,
        }
    }

    /// A message, if there is one, and the tool traffic that follows it.
    pub fn list(message: Option<Message>, tools: impl IntoIterator<Item = Self>) -> Vec<Self> {
        message.map(Self::Message).into_iter().chain(tools).collect()
    }
}

pub(super) fn tool_call(id: &str, name: &str, input: &Value) -> ToolCall {
    let target = input.as_str().or_else(|| TARGET_KEYS.iter().find_map(|key| input[key].as_str()));
    let target = digest(target.unwrap_or_default());
    ToolCall { id: id.into(), tool: name.into(), target, succeeded: None, error: None }
}

pub(super) fn ended(call: ToolCall, error: Option<&str>) -> ToolCall {
    ToolCall { succeeded: Some(error.is_none()), error: error.map(digest), ..call }
}

/// Redacted before it is cut, or half a secret would be left.
fn digest(text: &str) -> Redacted {
    let redacted = Redacted::new(&without_blocks(text, OUTPUT_TAGS));
    Redacted::trusted(clipped(&one_line(&redacted), DIGEST_BYTES).into_owned())
}

/// The words of a content that is a string or a list of blocks, without the model's thoughts and the host's additions.
pub(super) fn text_of(content: &Value) -> Option<String> {
    let is_said = |block: &&Value| {
        block["type"].as_str().is_none_or(|kind| kind.eq_ignore_ascii_case("text"))
            && ["thought", "synthetic", "ignored"].iter().all(|flag| block[flag] != true)
    };
    let joined = || {
        let blocks = content.as_array()?.iter().filter(is_said);
        Some(blocks.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n"))
    };
    content.as_str().map(String::from).or_else(joined)
}

pub(super) fn text_at(value: &Value, key: &str) -> Option<String> {
    value[key].as_str().filter(|text| !text.is_empty()).map(String::from)
}

pub(super) fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
