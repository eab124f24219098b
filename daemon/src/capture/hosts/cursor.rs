//! Cursor. The format of its transcripts is not documented, so all comes from the hooks' payloads.

use memd_proto::spool::HookCall;
use serde_json::{Value, json};

use super::command;
use crate::capture::adapter::{Adapter, Answer};
use crate::capture::clean::without_blocks;
use crate::capture::event::{Event, Phase};
use crate::capture::item::text_at;

pub const ADAPTER: Adapter = Adapter { answer, ..command::adapter("cursor", event) };

fn event(call: &HookCall) -> Option<Event> {
    let payload = &call.payload;
    let (phase, text) = match command::event_name(call) {
        "sessionStart" => (Phase::Start, None),
        "beforeSubmitPrompt" => (Phase::Prompt, payload["prompt"].as_str()),
        "afterAgentResponse" => (Phase::Stop, payload["text"].as_str()),
        "preCompact" => (Phase::Compacted, None),
        "postToolUse" | "postToolUseFailure" if payload["is_interrupt"] != true => {
            (Phase::Other, None)
        }
        _ => return None,
    };
    let event = Event {
        // Without a workspace it is in no project. The hook's own folder is that of its config.
        folder: payload["workspace_roots"][0].as_str().unwrap_or("/").into(),
        text: text.map(|text| without_blocks(text, &[])),
        takes_context: phase != Phase::Compacted,
        exchange: text_at(payload, "generation_id").unwrap_or_default(),
        ..Event::new(call, phase, "conversation_id", "cwd")?
    };
    let Some(tool) = payload["tool_name"].as_str() else { return Some(event) };
    let id = text_at(payload, "tool_use_id").unwrap_or_else(|| call.time_ms.to_string());
    Some(event.with_tool(&id, tool, &payload["tool_input"], payload["error_message"].as_str()))
}

fn answer(_: &HookCall, answer: &Answer) -> Value {
    let mut reply = json!({"additional_context": answer.relayed()});
    if answer.phase == Phase::Prompt {
        reply["continue"] = true.into();
    }
    reply
}
