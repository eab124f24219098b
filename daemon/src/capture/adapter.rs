//! All that differs between hosts.

use std::path::Path;

use memd_proto::host::EMPTY_ANSWER;
use memd_proto::spool::HookCall;
use serde_json::Value;

use super::event::{Event, Phase};
use super::item::Item;

pub struct Adapter {
    /// That of its template in `hooks/`, too.
    pub name: &'static str,
    pub(super) alias: Option<&'static str>,
    /// `None` for an event that is none of our business.
    pub(super) event: fn(&HookCall) -> Option<Event>,
    /// Words an answer that is not empty.
    pub(super) answer: fn(&HookCall, &Answer) -> Value,
    pub(super) format: Option<Format>,
    /// Without one, a conversation starts with its first prompt.
    pub has_start_event: bool,
    /// The answer to a start or a compaction reaches the model.
    pub injects_at_start: bool,
    /// Injected text stays in the model's context, so saying it again would be waste.
    pub keeps_context: bool,
    pub max_context_bytes: usize,
}

/// How to read a host's transcripts.
pub(super) struct Format {
    /// Matches its transcripts, under the folder that its template names.
    pub pattern: Option<&'static str>,
    /// Whether lines of this `type` are worth parsing. It is empty for a line without one.
    pub is_wanted: fn(&str) -> bool,
    /// The conversation, if the line is this host's and tells which.
    pub opening: fn(line: &Value, file: &Path) -> Option<Opening>,
    /// `None` if the line is not of the shape that we know. `place` identifies it, should it have no id.
    pub items: fn(line: &Value, conversation: &str, place: u64) -> Option<Vec<Item>>,
}

#[derive(Clone)]
pub(super) struct Opening {
    pub conversation: String,
    /// Where it took place, if the line says.
    pub folder: Option<String>,
    /// Looks for that beside the transcript.
    pub find_folder: fn(file: &Path, conversation: &str) -> Option<String>,
    pub is_subagent: bool,
}

impl Opening {
    pub fn new(conversation: String, folder: Option<String>) -> Self {
        Self { conversation, folder, find_folder: |_, _| None, is_subagent: false }
    }

    /// A conversation whose place is unknown gets its transcript's, so that it turns up in no other project.
    pub fn locate(&self, file: &Path) -> String {
        let known = self.folder.clone().or_else(|| (self.find_folder)(file, &self.conversation));
        known.unwrap_or_else(|| file.parent().unwrap_or(file).to_string_lossy().into_owned())
    }
}

/// What a hook tells its host.
pub struct Answer<'a> {
    pub phase: Phase,
    /// For the model.
    pub context: &'a str,
    /// For the user.
    pub warning: &'a str,
}

impl Answer<'_> {
    /// The context, with the warning for the model to pass on.
    pub(super) fn relayed(&self) -> String {
        match self.warning {
            "" => self.context.into(),
            warning => format!("Tell the user: {warning}\n{}", self.context),
        }
    }
}

impl Adapter {
    pub fn answer(&self, call: &HookCall, answer: &Answer) -> String {
        if answer.context.is_empty() && answer.warning.is_empty() {
            return EMPTY_ANSWER.into();
        }
        (self.answer)(call, answer).to_string()
    }
}
