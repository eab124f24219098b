//! Codex.

use std::path::Path;

use memd_proto::spool::HookCall;
use serde_json::Value;

use super::command;
use crate::capture::adapter::{Adapter, Format, Opening};
use crate::capture::clean::without_blocks;
use crate::capture::event::{Event, Phase};
use crate::capture::item::{Item, Message, ended, text_at, text_of, tool_call};
use crate::capture::transcript;
use crate::model::Role;

pub const ADAPTER: Adapter = Adapter { format: Some(FORMAT), ..command::adapter("codex", event) };

/// `response_item` lines repeat the messages, mixed with the host's text and ours.
const FORMAT: Format = Format {
    pattern: Some("*/*/*/rollout-*.jsonl"),
    is_wanted: |kind| matches!(kind, "session_meta" | "turn_context" | "event_msg"),
    opening,
    items,
};

/// What hooks call the tool that runs commands.
const SHELL: &str = "Bash";

fn event(call: &HookCall) -> Option<Event> {
    if command::event_name(call) != "PostToolUse" {
        return command::conversation_event(call, spoken);
    }
    // The payload has the command's output, but only the transcript says whether it failed.
    let (payload, event) = (&call.payload, command::event(call, Phase::Failure)?);
    let id = payload["tool_use_id"].as_str()?;
    let error = transcript::find_last(&FORMAT, event.transcript.as_ref()?, |item| match item {
        Item::ToolCall(call) if call.id == id => Some(call.error),
        _ => None,
    })??;
    Some(event.with_tool(id, payload["tool_name"].as_str()?, &payload["tool_input"], Some(&error)))
}

/// The editor extension lists open files before the request.
fn spoken(text: &str) -> String {
    let request =
        text.split_once("## My request for Codex:").filter(|_| text.trim_start().starts_with("# "));
    without_blocks(
        request.map_or(text, |(_, request)| request),
        &["environment_context", "subagent_notification"],
    )
}

fn opening(line: &Value, _: &Path) -> Option<Opening> {
    let meta = Some(&line["payload"]).filter(|_| line["type"] == "session_meta")?;
    Some(Opening {
        is_subagent: meta["parent_thread_id"].is_string() || !meta["source"]["subagent"].is_null(),
        ..Opening::new(text_at(meta, "id")?, text_at(meta, "cwd"))
    })
}

fn items(line: &Value, conversation: &str, _: u64) -> Option<Vec<Item>> {
    let (payload, time) = (&line["payload"], text_at(line, "timestamp"));
    if line["type"] != "event_msg" {
        return Some(text_at(payload, "cwd").map(Item::Folder).into_iter().collect());
    }
    let item = &payload["item"];
    let (role, text) = match item["type"].as_str().or(payload["type"].as_str())? {
        "UserMessage" => (Role::User, text_of(&item["content"])?),
        "AgentMessage" => (Role::Assistant, text_of(&item["content"])?),
        // As earlier releases wrote them.
        "user_message" => (Role::User, text_of(&payload["message"])?),
        "agent_message" => (Role::Assistant, text_of(&payload["message"])?),
        _ if payload["type"] == "item_completed" => return Some(Item::list(None, tool_item(item))),
        _ => return Some(Vec::new()),
    };
    // A provider's message ids may repeat from turn to turn.
    let id = match item["id"].as_str() {
        Some(id) => format!("{} {id}", payload["turn_id"]),
        None => format!("{conversation} {}", line["timestamp"]),
    };
    Some(Item::list(Message::new(&id, role, spoken(&text), time), []))
}

fn tool_item(item: &Value) -> Option<Item> {
    let id = item["id"].as_str()?;
    let (call, output) = match item["type"].as_str()? {
        "CommandExecution" => {
            (tool_call(id, SHELL, item["command"].as_array()?.last()?), &item["aggregated_output"])
        }
        "FileChange" => {
            let file = item["changes"].as_object()?.keys().next()?;
            (tool_call(id, "apply_patch", &file.as_str().into()), &item["stderr"])
        }
        "McpToolCall" => {
            let name = format!("mcp__{}__{}", item["server"].as_str()?, item["tool"].as_str()?);
            (tool_call(id, &name, &item["arguments"]), &item["error"]["message"])
        }
        _ => return None,
    };
    Some(Item::ToolCall(match item["status"].as_str() {
        Some("completed") => ended(call, None),
        Some("failed") => ended(call, Some(output.as_str().unwrap_or_default())),
        _ => call,
    }))
}
