//! opencode. It has no transcript file: its plugin and its export bring the same messages.

use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use super::plugin;
use crate::capture::adapter::{Adapter, Format, Opening};
use crate::capture::clean::without_blocks;
use crate::capture::item::{Item, Message, elements, ended, text_at, text_of, tool_call};
use crate::model::Role;

pub const ADAPTER: Adapter = Adapter {
    event: |call| plugin::event_with(call, spoken),
    format: Some(Format { pattern: None, is_wanted: str::is_empty, opening, items }),
    ..plugin::adapter("opencode")
};

/// `opencode run` puts a prompt in quotes, and escapes those inside it.
fn spoken(text: &str) -> String {
    let text = without_blocks(text, &[]);
    let inside = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    match inside.filter(|inside| !inside.replace("\\\"", "").contains('"')) {
        Some(inside) => inside.replace("\\\"", "\""),
        None => text,
    }
}

fn opening(line: &Value, _: &Path) -> Option<Opening> {
    let info = &line["info"];
    let opening = Opening::new(text_at(info, "id")?, Some(text_at(info, "directory")?));
    Some(Opening { is_subagent: info["parentID"].is_string(), ..opening })
}

fn items(line: &Value, _: &str, _: u64) -> Option<Vec<Item>> {
    let (info, parts) = (&line["info"], &line["parts"]);
    let (role, text) = match info["role"].as_str()? {
        "user" => (Role::User, spoken(&text_of(parts)?)),
        // A compaction's summary.
        _ if info["summary"] == true => return Some(Vec::new()),
        _ => (Role::Assistant, without_blocks(&text_of(parts)?, &[])),
    };
    let time = info["time"]["created"].as_i64().and_then(|ms| Timestamp::from_millisecond(ms).ok());
    let said = Message::new(info["id"].as_str()?, role, text, time.map(|time| time.to_string()));
    Some(Item::list(said, elements(parts).filter_map(tool_item)))
}

fn tool_item(part: &Value) -> Option<Item> {
    let state = &part["state"];
    let call = tool_call(part["callID"].as_str()?, part["tool"].as_str()?, &state["input"]);
    let has_exited_badly = state["metadata"]["exit"].as_i64().is_some_and(|code| code != 0);
    Some(Item::ToolCall(match state["status"].as_str()? {
        "error" => ended(call, Some(state["error"].as_str().unwrap_or_default())),
        "completed" => ended(call, state["output"].as_str().filter(|_| has_exited_badly)),
        _ => call,
    }))
}
