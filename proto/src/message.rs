//! Requests and replies.

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::command::Command;
use crate::host::Switches;

/// Set in every LLM run that memd starts, so that the run's own hooks do nothing.
pub const LOOP_GUARD_VARIABLE: &str = "AGY_INTERNAL_INVOCATION";
pub const DEFAULT_NAMESPACE: &str = "default";

#[derive(Debug, Encode, Decode)]
pub struct Request {
    pub caller: Caller,
    pub action: Action,
}

/// Where a request comes from.
#[derive(Clone, Debug, Encode, Decode, Serialize, Deserialize)]
pub struct Caller {
    pub folder: String,
    pub namespace: String,
    /// The caller runs inside one of memd's own LLM calls.
    pub internal: bool,
    /// The Telegram chat that the conversation comes from, as `CHAT` or `CHAT:THREAD`.
    #[serde(default)]
    pub chat: Option<String>,
}

impl Caller {
    /// The user, at work in this folder.
    pub fn at(folder: &str) -> Self {
        Self {
            folder: folder.into(),
            namespace: DEFAULT_NAMESPACE.into(),
            internal: false,
            chat: None,
        }
    }
}

#[derive(Debug, Encode, Decode)]
pub enum Action {
    Hook(Hook),
    Command { command: Box<Command>, json: bool },
}

#[derive(Debug, Encode, Decode)]
pub struct Hook {
    pub host: String,
    /// For hosts whose payload does not name the event.
    pub event: Option<String>,
    pub switches: Switches,
    pub payload: Vec<u8>,
}

/// A request is answered by any number of `Progress` and `Output`, then one of the others.
#[derive(Debug, Encode, Decode)]
pub enum Reply {
    Progress(String),
    Output(String),
    Done { output: String, notice: String },
    Failed(String),
    Stopping { pid: u32 },
}
