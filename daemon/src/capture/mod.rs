//! Each host's payloads and transcripts, turned into turns.
//!
//! A hook call is journalled and answered at once. The writer picks it up from
//! the spool, by the same path as a call that found the daemon down.

mod agy;
mod claude_code;
mod clean;
pub mod health;
mod inbox;
mod record;
mod sitting;
mod transcript;

use std::path::{Path, PathBuf};

use memd_proto::host::Host;
use memd_proto::redact::Redacted;
use memd_proto::spool::HookCall;
use serde_json::Value;

pub use clean::{CONTEXT_TAG, is_internal_prompt};
pub use inbox::{Inbox, Note};
pub use record::Recorder;

use crate::model::{Conversation, Role, ToolCall, Uid};

/// All that differs between hosts.
pub struct Adapter {
    /// `None` for an event that is none of our business.
    event: fn(&HookCall) -> Option<Event>,
    /// Whether lines of this `type` hold messages.
    is_message_type: fn(&str) -> bool,
    /// `None` if the line is not of the shape that we know. `place` identifies it, should it have no id.
    items: fn(line: &Value, conversation: &str, place: u64) -> Option<Vec<Item>>,
    /// Each conversation's id and transcript, under the host's folder.
    transcripts: fn(&Path) -> Vec<(String, PathBuf)>,
    /// A payload that has this transcript read, for one that no hook announced.
    stop_payload: fn(conversation: &str, transcript: &Path) -> Value,
    /// Injected text stays in the model's context, so saying it again would be waste.
    pub keeps_context: bool,
    pub max_context_bytes: usize,
}

pub fn adapter(host: Host) -> &'static Adapter {
    match host {
        Host::ClaudeCode => &claude_code::ADAPTER,
        Host::Agy => &agy::ADAPTER,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Start,
    /// The host has dropped the earlier context.
    Compacted,
    Prompt,
    Stop,
    Other,
}

pub struct Event {
    pub phase: Phase,
    /// The host's id for the conversation.
    pub conversation: String,
    pub folder: String,
    pub transcript: Option<PathBuf>,
    /// The prompt or the reply, where the payload has it.
    pub text: Option<String>,
    /// Tells two equal messages of one conversation apart.
    pub exchange: String,
}

impl Event {
    pub fn of(call: &HookCall) -> Option<Self> {
        (adapter(call.host).event)(call)
    }

    /// What the user has just asked: from the payload, else from the transcript's end.
    pub fn prompt(&self, host: Host) -> Option<String> {
        self.text
            .clone()
            .or_else(|| transcript::last_prompt(adapter(host), self.transcript.as_ref()?))
    }
}

pub fn conversation(namespace: &str, host: Host, name: &str) -> Conversation {
    let uid = Uid::derived(&["conversation", namespace, host.name(), name]);
    Conversation {
        uid,
        namespace: namespace.into(),
        host: host.name().into(),
        name: Redacted::new(name),
    }
}

/// What a transcript's line holds.
enum Item {
    Message(Message),
    ToolCall(ToolCall),
    ToolResult { id: String, error: Option<String> },
}

struct Message {
    /// The same wherever the host repeats this message, as in a forked conversation.
    id: String,
    role: Role,
    text: String,
    time: Option<String>,
    folder: Option<String>,
    branch: Option<String>,
}

fn text_at(value: &Value, key: &str) -> Option<String> {
    value[key].as_str().filter(|text| !text.is_empty()).map(String::from)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
