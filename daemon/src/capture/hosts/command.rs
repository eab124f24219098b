//! Command hooks as Claude Code has them, which other hosts have taken up.

use std::path::PathBuf;

use memd_proto::spool::HookCall;
use serde_json::{Value, json};

use crate::capture::adapter::{Adapter, Answer};
use crate::capture::event::{Event, Phase};
use crate::capture::item::text_at;

pub const fn adapter(name: &'static str, event: fn(&HookCall) -> Option<Event>) -> Adapter {
    Adapter {
        name,
        alias: None,
        event,
        answer,
        format: None,
        has_start_event: true,
        injects_at_start: true,
        keeps_context: true,
        // Past 10,000, these hosts cut the text or give the model only a preview.
        max_context_bytes: 9500,
    }
}

pub fn event_name(call: &HookCall) -> &str {
    let named = ["hook_event_name", "event"].iter().find_map(|key| call.payload[key].as_str());
    named.or(call.event.as_deref()).unwrap_or_default()
}

/// The event without its text. `None` for a subagent's, whose prompt is not the user's.
pub fn event(call: &HookCall, phase: Phase) -> Option<Event> {
    let payload = Some(&call.payload).filter(|payload| !payload["agent_id"].is_string())?;
    let exchange =
        ["prompt_id", "turn_id", "timestamp"].iter().find_map(|key| text_at(payload, key));
    Some(Event {
        transcript: text_at(payload, "transcript_path").map(PathBuf::from),
        exchange: exchange.unwrap_or_default(),
        ..Event::new(call, phase, "session_id", "cwd")?
    })
}

/// The events that Claude Code and Codex have in common. `spoken` takes out what the host has added.
pub fn conversation_event(call: &HookCall, spoken: fn(&str) -> String) -> Option<Event> {
    let (name, payload) = (event_name(call), &call.payload);
    let (phase, text) = match name {
        "SessionStart" if payload["source"] == "compact" => (Phase::Compacted, None),
        "PostCompact" => (Phase::Compacted, None),
        "SessionStart" => (Phase::Start, None),
        "UserPromptSubmit" => (Phase::Prompt, Some(payload["prompt"].as_str().unwrap_or_default())),
        "Stop" => (Phase::Stop, payload["last_assistant_message"].as_str()),
        "SessionEnd" => (Phase::End, None),
        "PreCompact" => (Phase::Other, None),
        _ => return None,
    };
    Some(Event {
        text: text.map(spoken),
        takes_context: name != "PostCompact",
        ..event(call, phase)?
    })
}

/// Codex drops an answer whole if it has any other key.
pub fn answer(call: &HookCall, answer: &Answer) -> Value {
    let output = json!({"hookEventName": event_name(call), "additionalContext": answer.relayed()});
    let mut reply = json!({"hookSpecificOutput": output});
    if !answer.warning.is_empty() {
        reply["systemMessage"] = answer.warning.into();
    }
    reply
}
