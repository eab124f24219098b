//! Claude Code.

use std::path::Path;

use memd_proto::spool::HookCall;
use serde_json::Value;

use super::command;
use crate::capture::adapter::{Adapter, Format, Opening};
use crate::capture::clean::without_blocks;
use crate::capture::event::{Event, Phase};
use crate::capture::item::{Item, Message, elements, text_at, text_of, tool_call};
use crate::model::Role;

pub const ADAPTER: Adapter = Adapter {
    alias: Some("claude"),
    format: Some(Format {
        pattern: Some("*/*.jsonl"),
        is_wanted: |kind| matches!(kind, "user" | "assistant"),
        opening,
        items,
    }),
    ..command::adapter("claude-code", event)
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

fn event(call: &HookCall) -> Option<Event> {
    // Cursor runs these hooks as well as its own.
    let payload = Some(&call.payload).filter(|payload| payload["cursor_version"].is_null())?;
    if command::event_name(call) != "PostToolUseFailure" {
        return command::conversation_event(call, spoken);
    }
    let error = payload["error"].as_str().filter(|_| payload["is_interrupt"] != true)?;
    let (event, tool) = (command::event(call, Phase::Failure)?, payload["tool_name"].as_str()?);
    Some(event.with_tool("", tool, &payload["tool_input"], Some(error)))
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

/// Every message names its conversation.
fn opening(line: &Value, file: &Path) -> Option<Opening> {
    let of_file = || Some(file.file_stem()?.to_str()?.to_owned());
    let is_message = line["uuid"].is_string() && line["message"].is_object();
    let conversation = text_at(line, "sessionId").or_else(of_file).filter(|_| is_message)?;
    Some(Opening::new(conversation, text_at(line, "cwd")))
}

fn items(line: &Value, conversation: &str, place: u64) -> Option<Vec<Item>> {
    let is_not_said = ["isMeta", "isCompactSummary", "isSidechain", "isApiErrorMessage"]
        .iter()
        .any(|flag| line[flag] == true);
    if is_not_said || line["message"]["model"] == "<synthetic>" {
        return Some(Vec::new());
    }
    let content = &line["message"]["content"];
    let id = text_at(line, "uuid").unwrap_or_else(|| format!("{conversation} {place}"));
    let role = if line["type"] == "user" { Role::User } else { Role::Assistant };
    let said = Message::new(&id, role, spoken(&text_of(content)?), text_at(line, "timestamp"));
    let said = said.map(|message| Message {
        folder: text_at(line, "cwd"),
        branch: text_at(line, "gitBranch").filter(|branch| branch != "HEAD"),
        ..message
    });
    Some(Item::list(said, elements(content).filter_map(tool_item)))
}

fn tool_item(block: &Value) -> Option<Item> {
    match block["type"].as_str()? {
        "tool_use" => {
            let (id, tool) = (block["id"].as_str()?, block["name"].as_str()?);
            Some(Item::ToolCall(tool_call(id, tool, &block["input"])))
        }
        "tool_result" => {
            let error =
                (block["is_error"] == true).then(|| text_of(&block["content"]).unwrap_or_default());
            Some(Item::result(block["tool_use_id"].as_str()?, error.as_deref()))
        }
        _ => None,
    }
}
