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
    /// An agent asks through a tool, and may do less than its user.
    #[serde(default)]
    pub is_agent: bool,
    /// In place of the folder's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<NamedProject>,
}

/// The project that a caller without a folder has asked for.
#[derive(Clone, Debug, Encode, Decode, Serialize, Deserialize)]
pub struct NamedProject {
    pub uid: [u8; 16],
    pub name: String,
    pub is_repository: bool,
}

impl Caller {
    /// The user, at work in this folder.
    pub fn at(folder: &str) -> Self {
        Self {
            folder: folder.into(),
            namespace: DEFAULT_NAMESPACE.into(),
            internal: false,
            chat: None,
            is_agent: false,
            project: None,
        }
    }

    /// Somebody with no folder here, and so outside any project.
    pub fn remote(namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..Self::at("/") }
    }
}

#[derive(Debug, Encode, Decode)]
pub enum Action {
    Hook(Hook),
    /// After the reply, the connection carries MCP's own messages.
    Mcp,
    Command {
        command: Box<Command>,
        json: bool,
    },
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

/// One finding of `memctl doctor`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub ok: bool,
    /// What was found or, if it is not ok, how to mend it.
    pub detail: String,
}

impl Check {
    pub fn new(name: &str, outcome: Result<String, String>) -> Self {
        Self {
            name: name.into(),
            ok: outcome.is_ok(),
            detail: outcome.unwrap_or_else(|advice| advice),
        }
    }
}
