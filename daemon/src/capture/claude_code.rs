//! Claude Code.

use std::path::{Path, PathBuf};

use memd_proto::redact::Redacted;
use memd_proto::spool::HookCall;
use serde_json::{Value, json};

use super::clean::without_blocks;
use super::{Adapter, Event, Item, Message, Phase, entries, text_at, transcript};
use crate::model::{Role, ToolCall};
use crate::text::{clipped, one_line};

pub const ADAPTER: Adapter = Adapter {
    event,
    is_message_type: |kind| matches!(kind, "user" | "assistant"),
    items,
    transcripts,
    stop_payload,
    keeps_context: true,
    // Past 10,000 characters, the model gets only a preview.
    max_context_bytes: 9500,
};

const HOST_TAGS: &[&str] = &["system-reminder", "ide_opened_file", "ide_selection"];
/// What the host writes in the user's name.
const HOST_OPENINGS: &[&str] = &[
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "<bash-",
    "<task-notification>",
    "[Request interrupted",
];
const TARGET_KEYS: &[&str] =
    &["file_path", "path", "command", "url", "pattern", "query", "description"];

fn event(call: &HookCall) -> Option<Event> {
    let (name, payload) = (call.event.as_deref(), &call.payload);
    // A subagent's prompt is not the user's.
    if payload["agent_id"].is_string() {
        return None;
    }
    let (phase, text) = match payload["hook_event_name"].as_str().or(name)? {
        "SessionStart" if payload["source"] == "compact" => (Phase::Compacted, None),
        "PostCompact" => (Phase::Compacted, None),
        "SessionStart" => (Phase::Start, None),
        "UserPromptSubmit" => (Phase::Prompt, Some(spoken(payload["prompt"].as_str()?))),
        "Stop" => (Phase::Stop, payload["last_assistant_message"].as_str().map(spoken)),
        "SessionEnd" | "PreCompact" => (Phase::Other, None),
        _ => return None,
    };
    Some(Event {
        phase,
        conversation: text_at(payload, "session_id")?,
        folder: text_at(payload, "cwd").unwrap_or_else(|| call.caller.folder.clone()),
        transcript: text_at(payload, "transcript_path").map(PathBuf::from),
        text,
        exchange: text_at(payload, "prompt_id").unwrap_or_default(),
    })
}

fn spoken(text: &str) -> String {
    let text = without_blocks(text, HOST_TAGS);
    // What follows a slash command is the user's own, where it is more than a setting.
    let arguments = text
        .split_once("<command-args>")
        .and_then(|(_, rest)| rest.split_once("</command-args>"))
        .filter(|_| text.starts_with("<command-"));
    if let Some((arguments, _)) =
        arguments.filter(|(words, _)| words.split_whitespace().count() >= 3)
    {
        arguments.trim().into()
    } else if HOST_OPENINGS.iter().any(|opening| text.starts_with(opening)) {
        String::new()
    } else {
        text
    }
}

fn items(line: &Value, conversation: &str, place: u64) -> Option<Vec<Item>> {
    let is_not_said = ["isMeta", "isCompactSummary", "isSidechain", "isApiErrorMessage"]
        .iter()
        .any(|flag| line[flag] == true);
    if is_not_said || line["message"]["model"] == "<synthetic>" {
        return Some(Vec::new());
    }
    let content = &line["message"]["content"];
    let text = spoken(&text_of(content)?);
    let message = (!text.is_empty()).then(|| Message {
        id: text_at(line, "uuid").unwrap_or_else(|| format!("{conversation} {place}")) + &text,
        role: if line["type"] == "user" { Role::User } else { Role::Assistant },
        text,
        time: text_at(line, "timestamp"),
        folder: text_at(line, "cwd"),
        branch: text_at(line, "gitBranch").filter(|branch| branch != "HEAD"),
    });
    let tools = content.as_array().into_iter().flatten().filter_map(tool_item);
    Some(message.map(Item::Message).into_iter().chain(tools).collect())
}

fn text_of(content: &Value) -> Option<String> {
    let blocks =
        || content.as_array().map(|blocks| blocks.iter().filter(|block| block["type"] == "text"));
    let joined = || {
        Some(blocks()?.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n"))
    };
    content.as_str().map(String::from).or_else(joined)
}

fn tool_item(block: &Value) -> Option<Item> {
    // Redacted before it is cut, or half a secret would be left.
    let digest = |text: &str| {
        clipped(&one_line(&Redacted::new(&without_blocks(text, HOST_TAGS))), 200).into_owned()
    };
    match block["type"].as_str()? {
        "tool_use" => {
            let target = TARGET_KEYS
                .iter()
                .find_map(|key| block["input"][key].as_str())
                .map(digest)
                .unwrap_or_default();
            let (id, tool) = (text_at(block, "id")?, text_at(block, "name")?);
            Some(Item::ToolCall(ToolCall {
                id,
                tool,
                target: Redacted::new(&target),
                succeeded: None,
                error: None,
            }))
        }
        "tool_result" => {
            let error = (block["is_error"] == true)
                .then(|| digest(&text_of(&block["content"]).unwrap_or_default()));
            Some(Item::ToolResult { id: text_at(block, "tool_use_id")?, error })
        }
        _ => None,
    }
}

fn transcripts(projects: &Path) -> Vec<(String, PathBuf)> {
    let files = entries(projects).flat_map(|project| entries(&project));
    files
        .filter_map(|file| {
            Some((file.file_name()?.to_str()?.strip_suffix(".jsonl")?.to_owned(), file))
        })
        .collect()
}

fn stop_payload(conversation: &str, file: &Path) -> Value {
    let folder = transcript::opening_lines(file).find_map(|line| text_at(&line, "cwd"));
    json!({"hook_event_name": "Stop", "session_id": conversation, "transcript_path": file, "cwd": folder})
}
