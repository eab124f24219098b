//! Plays Claude Code's part: its hook payloads and its transcript.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{User, succeeded};

pub struct Chat<'a> {
    user: &'a User,
    pub id: String,
    pub folder: PathBuf,
    pub transcript: PathBuf,
    serial: Cell<u32>,
}

impl<'a> Chat<'a> {
    pub fn new(user: &'a User, id: &str, folder: &Path) -> Self {
        let transcript = user.home().join(format!(".claude/projects/p/{id}.jsonl"));
        fs::create_dir_all(transcript.parent().unwrap()).unwrap();
        Self { user, id: id.into(), folder: folder.into(), transcript, serial: Cell::new(0) }
    }

    pub fn payload(&self, event: &str, mut fields: Value) -> Vec<u8> {
        fields["session_id"] = json!(self.id);
        fields["transcript_path"] = json!(self.transcript);
        fields["cwd"] = json!(self.folder);
        fields["hook_event_name"] = json!(event);
        fields.to_string().into()
    }

    pub fn hook(&self, event: &str, fields: Value) -> Value {
        serde_json::from_str(&succeeded(
            self.user.shell().run(&["hook", "claude-code"], &self.payload(event, fields)),
        ))
        .unwrap()
    }

    /// Returns the warning to the user.
    pub fn start(&self, source: &str) -> String {
        self.hook("SessionStart", json!({"source": source}))["systemMessage"]
            .as_str()
            .unwrap_or_default()
            .into()
    }

    /// Returns the brief.
    pub fn open(&self, source: &str) -> String {
        context_of(&self.hook("SessionStart", json!({"source": source})))
    }

    /// Returns what was injected in answer.
    pub fn fail(&self, command: &str, error: &str) -> String {
        let call = json!({"tool_name": "Bash", "tool_input": {"command": command}, "error": error});
        context_of(&self.hook("PostToolUseFailure", call))
    }

    /// Returns what was injected.
    pub fn prompt(&self, text: &str) -> String {
        self.serial.set(self.serial.get() + 1);
        let answer = self.hook(
            "UserPromptSubmit",
            json!({"prompt": text, "prompt_id": self.serial.get().to_string()}),
        );
        self.append(&self.line("user", json!(text)));
        context_of(&answer)
    }

    pub fn reply(&self, text: &str) {
        self.append(&self.line("assistant", json!([{"type": "text", "text": text}])));
        self.stop(Some(text));
    }

    pub fn stop(&self, reply: Option<&str>) {
        assert_eq!(
            self.hook(
                "Stop",
                json!({"last_assistant_message": reply, "prompt_id": self.serial.get().to_string()})
            ),
            json!({})
        );
    }

    /// One prompt and its reply, stored by the time this returns.
    pub fn exchange(&self, prompt: &str, reply: &str) -> String {
        let injected = self.prompt(prompt);
        self.reply(reply);
        self.user.count("turns");
        injected
    }

    pub fn line(&self, role: &str, content: Value) -> String {
        let uuid = format!("{}-{}", self.id, fastrand::u64(..));
        format!(
            "{}\n",
            json!({"type": role, "uuid": uuid, "cwd": self.folder, "message": {"role": role, "content": content}})
        )
    }

    pub fn append(&self, text: &str) {
        File::options()
            .create(true)
            .append(true)
            .open(&self.transcript)
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }
}

fn context_of(answer: &Value) -> String {
    answer["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default().into()
}
