//! A hook's call, whichever host made it.

use std::path::{Path, PathBuf};

use memd_proto::message::Caller;
use memd_proto::spool::HookCall;
use serde_json::{Value, json};

use super::adapter::Adapter;
use super::hosts::plugin;
use super::item::{ended, text_at, tool_call};
use super::transcript;
use crate::model::ToolCall;

/// Names the calls that memd makes up. Their payload is a plugin's, whatever the host.
const CATCH_UP: &str = "memd-catch-up";
const ERROR_END_BYTES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Start,
    /// The host has dropped the earlier context.
    Compacted,
    Prompt,
    /// A tool call has failed.
    Failure,
    Stop,
    /// The conversation is over.
    End,
    Other,
}

pub struct Event {
    pub phase: Phase,
    /// The host's id for the conversation.
    pub conversation: String,
    pub folder: String,
    pub transcript: Option<PathBuf>,
    /// The prompt or the reply, where the payload has it. Of a failure, `TOOL TARGET: ERROR`.
    pub text: Option<String>,
    /// Context in the answer to this event reaches the model.
    pub takes_context: bool,
    /// Tells two equal messages of one conversation apart.
    pub(super) exchange: String,
    pub(super) tool: Option<ToolCall>,
    /// Transcript lines that the payload brings along.
    pub(super) lines: Vec<Value>,
}

impl Event {
    pub fn of(adapter: &Adapter, call: &HookCall) -> Option<Self> {
        let is_catch_up = call.event.as_deref() == Some(CATCH_UP);
        let read = if is_catch_up { plugin::event } else { adapter.event };
        let mut event = read(call).filter(|_| !call.caller.internal)?;
        event.takes_context &= !call.switches.is_recall_off
            && match event.phase {
                Phase::Start | Phase::Compacted => adapter.injects_at_start,
                Phase::Prompt | Phase::Failure => true,
                Phase::Stop | Phase::End | Phase::Other => false,
            };
        Some(event)
    }

    /// `conversation` and `folder` are the payload's keys for those.
    pub(super) fn new(
        call: &HookCall,
        phase: Phase,
        conversation: &str,
        folder: &str,
    ) -> Option<Self> {
        Some(Self {
            phase,
            conversation: text_at(&call.payload, conversation)?,
            folder: text_at(&call.payload, folder).unwrap_or_else(|| call.caller.folder.clone()),
            transcript: None,
            text: None,
            takes_context: true,
            exchange: String::new(),
            tool: None,
            lines: Vec::new(),
        })
    }

    /// Makes it the report of a tool call that has ended, which is a failure if there is an error.
    pub(super) fn with_tool(
        self,
        id: &str,
        name: &str,
        input: &Value,
        error: Option<&str>,
    ) -> Self {
        let tool = ended(tool_call(id, name, input), error);
        let text = error.map(|error| {
            format!("{}: {}", format!("{name} {}", &*tool.target).trim_end(), ends_of(error))
        });
        let phase = if text.is_some() { Phase::Failure } else { Phase::Other };
        Self { phase, text, tool: Some(tool), ..self }
    }

    /// What the user has just asked: from the payload, else from the transcript's end.
    pub fn prompt(&self, adapter: &Adapter) -> Option<String> {
        let last = || transcript::last_prompt(adapter.format.as_ref()?, self.transcript.as_ref()?);
        self.text.clone().or_else(last)
    }
}

/// Compilers and test runners say what is wrong first or last.
fn ends_of(error: &str) -> String {
    let (head, rest) = error.split_at(error.floor_char_boundary(ERROR_END_BYTES));
    let tail = rest.ceil_char_boundary(rest.len().saturating_sub(ERROR_END_BYTES));
    [head, if tail > 0 { "\n" } else { "" }, &rest[tail..]].concat()
}

/// A call that has a transcript read which no hook announced.
pub(super) fn catch_up_call(
    host: &Adapter,
    conversation: &str,
    transcript: &Path,
    caller: Caller,
    time_ms: i64,
) -> HookCall {
    let transcript = transcript.to_string_lossy();
    HookCall {
        host: host.name.into(),
        event: Some(CATCH_UP.into()),
        caller,
        switches: Default::default(),
        time_ms,
        payload: json!({"event": "reply", "conversation": conversation, "transcript": transcript}),
        is_answered: true,
    }
}
