//! pi.

use std::path::Path;

use serde_json::Value;

use super::plugin;
use crate::capture::adapter::{Adapter, Format, Opening};
use crate::capture::clean::without_blocks;
use crate::capture::item::{Item, Message, elements, text_at, text_of, tool_call};
use crate::model::Role;

pub const ADAPTER: Adapter = Adapter {
    event: |call| plugin::event_with(call, spoken),
    format: Some(Format {
        pattern: Some("*/*.jsonl"),
        is_wanted: |kind| matches!(kind, "session" | "message"),
        opening,
        items,
    }),
    ..plugin::adapter("pi")
};

/// The host puts skills and attached files into the prompt.
fn spoken(text: &str) -> String {
    without_blocks(text, &["skill", "file"])
}

fn opening(line: &Value, _: &Path) -> Option<Opening> {
    let folder = text_at(line, "cwd").filter(|_| line["type"] == "session")?;
    Some(Opening::new(text_at(line, "id")?, Some(folder)))
}

fn items(line: &Value, _: &str, _: u64) -> Option<Vec<Item>> {
    if line["type"] == "session" {
        return Some(Vec::new());
    }
    let message = &line["message"];
    let text = || text_of(&message["content"]);
    let (role, text) = match message["role"].as_str()? {
        "user" => (Role::User, spoken(&text()?)),
        "assistant" => (Role::Assistant, without_blocks(&text()?, &[])),
        "toolResult" => {
            let error = text().filter(|_| message["isError"] == true);
            return Some(vec![Item::result(message["toolCallId"].as_str()?, error.as_deref())]);
        }
        _ => return Some(Vec::new()),
    };
    let calls = elements(&message["content"]).filter(|block| block["type"] == "toolCall");
    let calls = calls.filter_map(|call| {
        Some(tool_call(call["id"].as_str()?, call["name"].as_str()?, &call["arguments"]))
    });
    // An entry's id is short, and a fork keeps both it and the time.
    let id = format!("{} {}", line["id"], line["timestamp"]);
    let said = Message::new(&id, role, text, text_at(line, "timestamp"));
    Some(Item::list(said, calls.map(Item::ToolCall)))
}
