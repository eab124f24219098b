//! Reasonix. Its sessions are in a binary format, so all comes from the hooks' payloads.

use memd_proto::spool::HookCall;

use super::command;
use crate::capture::adapter::Adapter;
use crate::capture::clean::without_blocks;
use crate::capture::event::{Event, Phase};
use crate::capture::item::text_at;

pub const ADAPTER: Adapter = command::adapter("reasonix", event);

/// The host puts blocks before a prompt, ours among them. Their tags vary by release, but have a hyphen.
fn spoken(text: &str) -> String {
    let mut rest = text.trim_start();
    while let Some(tag) = rest.strip_prefix('<').and_then(|rest| rest.split(['>', ' ']).next())
        && let Some((_, after)) =
            rest.split_once(&format!("</{tag}>")).filter(|_| tag.contains('-'))
    {
        rest = after.trim_start();
    }
    without_blocks(rest, &["execution-policy"])
}

fn event(call: &HookCall) -> Option<Event> {
    let payload = &call.payload;
    let (phase, text) = match command::event_name(call) {
        "SessionStart" => (Phase::Start, None),
        "UserPromptSubmit" => (Phase::Prompt, payload["prompt"].as_str()),
        "Stop" => (Phase::Stop, payload["lastAssistantText"].as_str()),
        "PostToolUse" => (Phase::Other, None),
        _ => return None,
    };
    let event = Event {
        text: text.map(spoken),
        // It reads no other event's answer.
        takes_context: phase == Phase::Start,
        exchange: payload["turn"].to_string(),
        ..Event::new(call, phase, "sessionId", "cwd")?
    };
    let Some(tool) = payload["toolName"].as_str() else { return Some(event) };
    let error =
        text_at(payload, "error").map(|error| text_at(payload, "toolResult").unwrap_or(error));
    // Its tool calls have no id.
    Some(event.with_tool(&call.time_ms.to_string(), tool, &payload["toolArgs"], error.as_deref()))
}
