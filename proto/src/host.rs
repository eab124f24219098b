//! Agent hosts, and the answers that their hooks expect. The client needs them
//! too, to warn when the daemon is down.

use std::path::{Path, PathBuf};

use bincode::{Decode, Encode};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Every host takes this as "nothing to add".
pub const EMPTY_ANSWER: &str = "{}";

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum, Encode, Decode, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Host {
    #[value(alias = "claude")]
    ClaudeCode,
    #[value(alias = "antigravity")]
    Agy,
}

/// What a hook tells its host.
#[derive(Default)]
pub struct Answer<'a> {
    /// For the model.
    pub context: &'a str,
    /// For the user.
    pub warning: &'a str,
    pub is_start: bool,
}

impl Host {
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Agy => "agy",
        }
    }

    /// Whether this event opens a conversation, which is when warnings are given.
    pub fn is_start(self, event: Option<&str>, payload: &Value) -> bool {
        match self {
            Self::ClaudeCode => {
                payload["hook_event_name"].as_str().or(event) == Some("SessionStart")
            }
            Self::Agy => {
                payload["invocationNum"] == 0
                    && payload["initialNumSteps"].as_u64().unwrap_or(0) <= 2
            }
        }
    }

    pub fn answer(self, answer: &Answer) -> String {
        let Answer { context, warning, is_start } = *answer;
        if context.is_empty() && warning.is_empty() {
            return EMPTY_ANSWER.into();
        }
        let relayed = match warning {
            "" => context.to_owned(),
            _ => format!("Tell the user: {warning}\n{context}"),
        };
        match self {
            Self::ClaudeCode => {
                let event = if is_start { "SessionStart" } else { "UserPromptSubmit" };
                let mut reply =
                    json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": relayed}});
                if !warning.is_empty() {
                    reply["systemMessage"] = warning.into();
                }
                reply
            }
            Self::Agy => json!({"injectSteps": [{"ephemeralMessage": relayed}]}),
        }
        .to_string()
    }
}

/// A host that `memctl setup` has wired, so that the daemon can tell when it falls silent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wiring {
    pub host: Host,
    pub settings: PathBuf,
    pub transcripts: PathBuf,
    pub since_ms: i64,
}

impl Wiring {
    pub fn read_all(file: &Path) -> Vec<Self> {
        let bytes = std::fs::read(file).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }
}
