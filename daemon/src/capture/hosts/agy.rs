//! Antigravity.

use std::io::BufReader;
use std::iter;
use std::path::{Path, PathBuf};

use memd_proto::spool::HookCall;
use serde_json::{Value, json};

use crate::capture::adapter::{Adapter, Format, Opening};
use crate::capture::clean::without_blocks;
use crate::capture::event::{Event, Phase};
use crate::capture::item::{Item, Message, text_at};
use crate::capture::lines;
use crate::model::Role;

pub const ADAPTER: Adapter = Adapter {
    name: "agy",
    alias: Some("antigravity"),
    event,
    answer: |_, answer| json!({"injectSteps": [{"ephemeralMessage": answer.relayed()}]}),
    format: Some(Format {
        pattern: Some("*/.system_generated/logs/transcript*.jsonl"),
        is_wanted: |kind| matches!(kind, "USER_INPUT" | "PLANNER_RESPONSE" | "MODEL_RESPONSE"),
        opening,
        items,
    }),
    has_start_event: false,
    injects_at_start: false,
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
    let event = Event::new(call, phase, "conversationId", "cwd")?;
    let usual_place = || {
        Some(
            memd_proto::home::user_home()
                .ok()?
                .join(".gemini/antigravity-cli/brain")
                .join(&event.conversation)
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
        transcript: text_at(payload, "transcriptPath")
            .map(PathBuf::from)
            .or_else(usual_place)
            .map(untruncated),
        // Without a workspace it is in no project. The hook's own folder is that of its config.
        folder: workspace
            .or(payload["workspacePaths"].is_array().then_some("/"))
            .unwrap_or(&call.caller.folder)
            .into(),
        text: payload["lastUserInput"].as_str().filter(|_| phase == Phase::Prompt).map(request),
        ..event
    })
}

/// The host puts its metadata around the user's request.
fn request(content: &str) -> String {
    let tagged = content
        .split_once("<USER_REQUEST>")
        .map(|(_, rest)| rest.rsplit_once("</USER_REQUEST>").map_or(rest, |(inside, _)| inside));
    without_blocks(tagged.unwrap_or(content), &["ADDITIONAL_METADATA", "USER_SETTINGS_CHANGE"])
}

/// Only the transcript's path names the conversation.
fn opening(line: &Value, file: &Path) -> Option<Opening> {
    let is_in_place = file.parent()?.ends_with(Path::new(LOG).parent()?);
    let name = if is_in_place { file.ancestors().nth(3)?.file_name()? } else { file.as_os_str() };
    let opening = Opening::new(name.to_str()?.into(), None);
    line["step_index"].is_number().then_some(Opening { find_folder: workspace, ..opening })
}

/// The host's history of prompts, beside `brain`, says where each conversation was.
fn workspace(file: &Path, conversation: &str) -> Option<String> {
    let history = lines::open(&file.ancestors().nth(5)?.join("history.jsonl")).ok()?;
    let mut reader = BufReader::new(history);
    iter::from_fn(|| lines::next(&mut reader, |_| true).ok()?)
        .filter_map(|(_, prompt)| prompt.filter(|prompt| prompt["conversationId"] == conversation))
        .find_map(|prompt| text_at(&prompt, "workspace"))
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
    let said = Message::new("", role, text, text_at(line, "created_at"));
    Some(Item::list(said.map(|message| Message { id, ..message }), []))
}
