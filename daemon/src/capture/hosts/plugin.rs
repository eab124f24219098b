//! The payload that our plugins send, which `hooks/plugins/memd/memctl.ts` defines.

use std::path::PathBuf;

use memd_proto::spool::HookCall;
use serde_json::json;

use crate::capture::adapter::Adapter;
use crate::capture::clean::without_blocks;
use crate::capture::event::{Event, Phase};
use crate::capture::item::{elements, text_at, text_of};

pub const fn adapter(name: &'static str) -> Adapter {
    Adapter {
        name,
        alias: None,
        event,
        answer: |_, answer| json!({"context": answer.relayed()}),
        format: None,
        has_start_event: false,
        injects_at_start: false,
        keeps_context: true,
        max_context_bytes: 16_000,
    }
}

pub fn event(call: &HookCall) -> Option<Event> {
    event_with(call, |text| without_blocks(text, &[]))
}

/// `prompt` takes out what the host has added to the user's words.
pub fn event_with(call: &HookCall, prompt: fn(&str) -> String) -> Option<Event> {
    let payload = Some(&call.payload).filter(|payload| payload["background"] != true)?;
    let (name, text) = (payload["event"].as_str()?, text_of(&payload["text"]));
    let (phase, text) = match name {
        "prompt" => (Phase::Prompt, Some(prompt(&text.unwrap_or_default()))),
        "reply" => (Phase::Stop, text.map(|text| without_blocks(&text, &[]))),
        "compacted" => (Phase::Compacted, None),
        "tool" => (Phase::Other, None),
        _ => return None,
    };
    let id = text_at(payload, "id").unwrap_or_default();
    let event = Event {
        text,
        transcript: text_at(payload, "transcript").map(PathBuf::from),
        exchange: id.clone(),
        lines: elements(&payload["lines"]).cloned().collect(),
        ..Event::new(call, phase, "conversation", "folder")?
    };
    Some(match payload["tool"].as_str() {
        Some(tool) => {
            event.with_tool(&id, tool, &payload["input"], text_of(&payload["error"]).as_deref())
        }
        None => event,
    })
}
