//! Hook calls that wait on disk for the store: redacted, one JSON line each.

use std::io::Write;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, process};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::home::{Home, create_private_folder};
use crate::host::Switches;
use crate::message::{Caller, Hook};
use crate::redact::{redact_json, remember_secrets};

const EXTENSION: &str = "jsonl";

#[derive(Debug, Serialize, Deserialize)]
pub struct HookCall {
    pub host: String,
    pub event: Option<String>,
    pub caller: Caller,
    #[serde(default)]
    pub switches: Switches,
    pub time_ms: i64,
    pub payload: Value,
    /// The daemon has answered it, so only its capture is left to do.
    #[serde(default)]
    pub is_answered: bool,
}

impl HookCall {
    pub fn new(hook: &Hook, caller: Caller, time_ms: i64) -> Result<Self> {
        let mut payload =
            parse_host_json(&hook.payload).context("the hook's payload is not JSON")?;
        remember_secrets(&payload);
        redact_json(&mut payload);
        Ok(Self {
            host: hook.host.clone(),
            event: hook.event.clone(),
            caller,
            switches: hook.switches.clone(),
            time_ms,
            payload,
            is_answered: false,
        })
    }

    /// Leaves of the payload only what tells the event, its conversation and where that is.
    pub fn drop_words(&mut self) {
        const ENDINGS: [&str; 12] = [
            "id",
            "event",
            "event_name",
            "source",
            "conversation",
            "background",
            "version",
            "cwd",
            "folder",
            "transcript",
            "path",
            "num",
        ];
        let is_kept = |key: &str| {
            key.starts_with("workspace") || ENDINGS.iter().any(|ending| key.ends_with(ending))
        };
        if let Value::Object(fields) = &mut self.payload {
            fields.retain(|key, _| is_kept(&key.to_lowercase()));
        }
    }

    pub fn to_line(&self) -> Result<Vec<u8>> {
        let mut line = serde_json::to_vec(self)?;
        line.push(b'\n');
        Ok(line)
    }

    /// Leaves the call in a file of its own, which appears whole. It is not
    /// synced: a hook must not wait for a busy disk.
    pub fn spool(&self, home: &Home) -> Result<()> {
        let folder = home.spool();
        create_private_folder(&folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        draft.write_all(&self.to_line()?)?;
        draft.persist(next_file(home))?;
        Ok(())
    }
}

/// JavaScript hosts write half a surrogate pair when they cut a string inside
/// an emoji. That must cost one character, not the whole message.
pub fn parse_host_json(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes).or_else(|_| {
        let escapes =
            regex::Regex::new(r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F]..)")
                .expect("the pattern is valid");
        let text = String::from_utf8_lossy(bytes);
        serde_json::from_str(&escapes.replace_all(&text, |found: &regex::Captures| {
            match found.get(1) {
                Some(_) => char::REPLACEMENT_CHARACTER.to_string(),
                None => found[0].to_owned(),
            }
        }))
    })
}

/// A new name in the spool, which sorts after those before it.
pub fn next_file(home: &Home) -> PathBuf {
    let nanos = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    home.spool().join(format!("{nanos:020}-{}.{EXTENSION}", process::id()))
}

/// The spooled files, oldest first.
pub fn waiting_files(home: &Home) -> Vec<PathBuf> {
    let entries = fs::read_dir(home.spool()).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(|path| path.extension() == Some(EXTENSION.as_ref()))
        .collect();
    files.sort();
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_surrogate_pair_costs_one_character() {
        let parsed = parse_host_json(br#""\ud83d\ude00 \\ud83d cut \ud83d""#).unwrap();
        assert_eq!(parsed, "😀 \\ud83d cut \u{fffd}");
    }
}
