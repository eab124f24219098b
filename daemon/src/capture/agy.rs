//! Antigravity.

use std::path::{Path, PathBuf};

use memd_proto::spool::HookCall;
use serde_json::{Value, json};

use super::clean::without_blocks;
use super::{Adapter, Event, Item, Message, Phase, entries, text_at};
use crate::model::Role;

pub const ADAPTER: Adapter = Adapter {
    event,
    is_message_type: |kind| matches!(kind, "USER_INPUT" | "PLANNER_RESPONSE" | "MODEL_RESPONSE"),
    items,
    transcripts,
    stop_payload: |conversation, file| json!({"conversationId": conversation, "transcriptPath": file}),
    // An ephemeral message lasts for one model call, so each call gets it anew.
    keeps_context: false,
    max_context_bytes: 16_000,
};

const LOG: &str = ".system_generated/logs/transcript.jsonl";

fn event(call: &HookCall) -> Option<Event> {
    let (name, payload) = (call.event.as_deref(), &call.payload);
    let phase = match name {
        Some("PreInvocation") => Phase::Prompt,
        None if payload["invocationNum"].is_number() => Phase::Prompt,
        Some("Stop") | None => Phase::Stop,
        Some("SessionStart") => Phase::Start,
        Some(_) => return None,
    };
    let conversation = text_at(payload, "conversationId")?;
    let usual_place = || {
        Some(
            memd_proto::home::user_home()
                .ok()?
                .join(".gemini/antigravity-cli/brain")
                .join(&conversation)
                .join(LOG),
        )
    };
    // The plain transcript cuts long fields.
    let untruncated = |file: PathBuf| {
        Some(file.with_file_name("transcript_full.jsonl"))
            .filter(|full| full.exists())
            .unwrap_or(file)
    };
    let workspace =
        payload["workspacePaths"][0].as_str().map(|path| path.trim_start_matches("file://"));
    Some(Event {
        phase,
        transcript: text_at(payload, "transcriptPath")
            .map(PathBuf::from)
            .or_else(usual_place)
            .map(untruncated),
        conversation,
        // Without a workspace it is in no project. The hook's own folder is that of its config.
        folder: workspace
            .or(payload["workspacePaths"].is_array().then_some("/"))
            .unwrap_or(&call.caller.folder)
            .into(),
        text: payload["lastUserInput"].as_str().filter(|_| phase == Phase::Prompt).map(request),
        exchange: String::new(),
    })
}

/// The host puts its metadata around the user's request.
fn request(content: &str) -> String {
    let tagged = content
        .split_once("<USER_REQUEST>")
        .map(|(_, rest)| rest.rsplit_once("</USER_REQUEST>").map_or(rest, |(inside, _)| inside));
    without_blocks(tagged.unwrap_or(content), &["ADDITIONAL_METADATA", "USER_SETTINGS_CHANGE"])
}

fn items(line: &Value, conversation: &str, place: u64) -> Option<Vec<Item>> {
    let (role, text) = match line["type"].as_str()? {
        "USER_INPUT" => (Role::User, request(line["content"].as_str()?)),
        // A step that only calls tools has no content.
        _ => (Role::Assistant, without_blocks(line["content"].as_str().unwrap_or_default(), &[])),
    };
    // Its opening tells a step from one that replaced it after a rewind, and is the same in both transcripts.
    let step = line["step_index"].as_u64().unwrap_or(place);
    let id = format!("{conversation} {step} {}", &text[..text.floor_char_boundary(200)]);
    let message = (!text.is_empty()).then(|| Message {
        id,
        role,
        text,
        time: text_at(line, "created_at"),
        folder: None,
        branch: None,
    });
    Some(message.map(Item::Message).into_iter().collect())
}

fn transcripts(brain: &Path) -> Vec<(String, PathBuf)> {
    entries(brain)
        .filter_map(|folder| Some((folder.file_name()?.to_str()?.to_owned(), folder.join(LOG))))
        .collect()
}
