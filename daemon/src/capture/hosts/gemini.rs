//! Gemini CLI.

use std::fs;
use std::path::Path;

use memd_proto::spool::HookCall;
use serde_json::{Value, json};

use super::command;
use crate::capture::adapter::{Adapter, Answer, Format, Opening};
use crate::capture::clean::without_blocks;
use crate::capture::event::{Event, Phase};
use crate::capture::item::{Item, Message, elements, ended, text_at, text_of, tool_call};
use crate::model::Role;

pub const ADAPTER: Adapter = Adapter {
    alias: Some("gemini-cli"),
    answer,
    format: Some(Format {
        pattern: Some("*/chats/*.jsonl"),
        is_wanted: |kind| matches!(kind, "" | "user" | "gemini"),
        opening,
        items,
    }),
    // It would go in front of the prompt, and on resuming the host drops such a message whole.
    injects_at_start: false,
    max_context_bytes: 16_000,
    ..command::adapter("gemini", event)
};

const SHELL: &str = "run_shell_command";

fn event(call: &HookCall) -> Option<Event> {
    let payload = &call.payload;
    let event = |phase| command::event(call, phase);
    Some(match command::event_name(call) {
        // On resuming, this event names a stub of a transcript.
        "SessionStart" => Event { transcript: None, ..event(Phase::Start)? },
        "BeforeAgent" => {
            let prompt = payload["prompt"].as_str().unwrap_or_default();
            Event { text: Some(spoken(prompt)), ..event(Phase::Prompt)? }
        }
        // The payload runs a turn's replies together. The transcript has them apart, and is whole by now.
        "AfterAgent" => event(Phase::Stop)?,
        "SessionEnd" => event(Phase::End)?,
        "AfterTool" => {
            let (tool, response) = (payload["tool_name"].as_str()?, &payload["tool_response"]);
            let error = error(tool, &response["error"], &response["llmContent"])?;
            event(Phase::Failure)?.with_tool("", tool, &payload["tool_input"], Some(error))
        }
        _ => return None,
    })
}

fn answer(call: &HookCall, answer: &Answer) -> Value {
    match answer.phase {
        Phase::Start => json!({"systemMessage": answer.warning}),
        _ => command::answer(call, answer),
    }
}

fn spoken(text: &str) -> String {
    let typed = text.split("--- Content from referenced files ---").next().unwrap_or(text);
    without_blocks(typed, &["hook_context", "session_context", "loaded_context", "state_snapshot"])
}

/// A command that fails counts as a success, and only its output tells.
fn error<'a>(tool: &str, error: &'a Value, output: &'a Value) -> Option<&'a str> {
    let of_command = || {
        let (printed, code) =
            output.as_str().filter(|_| tool == SHELL)?.rsplit_once("\nExit Code: ")?;
        let printed = printed.split_once("Output: ").map_or(printed, |(_, printed)| printed);
        code.starts_with(|digit| matches!(digit, '1'..='9')).then_some(printed)
    };
    error.as_str().or(error["message"].as_str()).or_else(of_command)
}

fn opening(line: &Value, _: &Path) -> Option<Opening> {
    let conversation = text_at(line, "sessionId").filter(|_| line["projectHash"].is_string())?;
    Some(Opening {
        find_folder: |file, _| {
            let marker = |folder: &Path| fs::read_to_string(folder.join(".project_root")).ok();
            Some(file.ancestors().skip(1).take(2).find_map(marker)?.trim().into())
        },
        is_subagent: line["kind"] == "subagent",
        ..Opening::new(conversation, None)
    })
}

/// The host writes a message again as its tool calls get on, under the same id.
fn items(line: &Value, _: &str, _: u64) -> Option<Vec<Item>> {
    let content = || text_of(&line["content"]);
    let (role, text) = match line["type"].as_str() {
        Some("user") => {
            let whole = text_of(&line["displayContent"]).or_else(content)?;
            if let Some(folder) = workspace(&whole) {
                return Some(vec![Item::Folder(folder.into())]);
            }
            (Role::User, spoken(&whole))
        }
        Some("gemini") => (Role::Assistant, without_blocks(&content()?, &[])),
        _ => return Some(Vec::new()),
    };
    let said = Message::new(line["id"].as_str()?, role, text, text_at(line, "timestamp"));
    Some(Item::list(said, elements(&line["toolCalls"]).filter_map(tool_item)))
}

/// The folder that the host names when it sets the scene.
fn workspace(message: &str) -> Option<&str> {
    let (_, listed) =
        message.strip_prefix("<session_context>")?.split_once("Workspace Directories:")?;
    listed.lines().nth(1)?.trim().strip_prefix("- ")
}

fn tool_item(entry: &Value) -> Option<Item> {
    let (tool, response) =
        (entry["name"].as_str()?, &entry["result"][0]["functionResponse"]["response"]);
    let call = tool_call(entry["id"].as_str()?, tool, &entry["args"]);
    let error = error(tool, &response["error"], &response["output"]);
    Some(Item::ToolCall(match entry["status"].as_str()? {
        "success" => ended(call, error),
        "error" => ended(call, Some(error.unwrap_or_default())),
        _ => call,
    }))
}
