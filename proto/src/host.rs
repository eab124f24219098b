//! What the client and the daemon both know of agent hosts.

use std::env;
use std::path::{Path, PathBuf};

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

/// Every host takes this as "nothing to add".
pub const EMPTY_ANSWER: &str = "{}";

/// What the environment of a hook says about its conversation.
#[derive(Clone, Debug, Default, Encode, Decode, Serialize, Deserialize)]
pub struct Switches {
    pub is_recall_off: bool,
    pub is_capture_off: bool,
    /// The Hermes kanban board that the agent works for.
    pub board: Option<String>,
}

impl Switches {
    pub fn from_environment() -> Self {
        let is_off = |name| {
            env::var(name).is_ok_and(|value| {
                matches!(value.trim().to_ascii_lowercase().as_str(), "off" | "0" | "false" | "no")
            })
        };
        Self {
            is_recall_off: is_off("MEMD_RECALL"),
            is_capture_off: is_off("MEMD_CAPTURE"),
            board: env::var("HERMES_KANBAN_BOARD").ok(),
        }
    }
}

/// A host that `memctl setup` has wired, so that the daemon can tell when it falls silent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wiring {
    pub host: String,
    /// The `memctl` that its hooks run.
    pub program: Option<PathBuf>,
    /// The file that holds its hooks.
    pub settings: PathBuf,
    pub transcripts: Option<PathBuf>,
    pub since_ms: i64,
}

impl Wiring {
    pub fn read_all(file: &Path) -> Vec<Self> {
        let bytes = std::fs::read(file).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }
}
