//! What differs between agent CLIs. Each reads untrusted chat text, so it runs
//! without tools, in an empty folder, and never with permission checks off.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use super::{ANTHROPIC_COUNTS, Question, agent, usage_in};
use crate::config::{Agent, AgentCli};
use crate::store::Usage;

const SYSTEM_PROMPT: &str = "You turn conversations into JSON, as the user's message instructs.";

const CLAUDE_ARGUMENTS: &[&str] = &[
    "--print",
    "--output-format=json",
    "--tools=",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
    r#"--settings={"disableAllHooks":true}"#,
];

/// agy has no flag for it, but runs an agent that its folder defines. It reads stdin when given no `--print`.
const AGY_AGENT: &str = "---
name: memd
description: Turns conversations into JSON
mainAgent: true
subagent: false
tools: []
inheritMcp: false
inheritCustomizations: false
excludeDefaultComponents: true
commandExecutionPolicy: \"off\"
---
";

/// Set by `-c`, which unlike `--disable` passes over a name that a version does not know.
const CODEX_FEATURES_OFF: &str = "shell_tool unified_exec view_image hooks apps plugins multi_agent goals browser_use \
    computer_use image_generation sleep_tool tool_suggest memories";
const CODEX_SETTINGS: &[&str] = &[
    "web_search=disabled",
    "approval_policy=never",
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "tools.experimental_request_user_input.enabled=false",
    "notify=[]",
];

const GEMINI_SETTINGS: &str = r#"{"tools": {"core": []}, "hooksConfig": {"enabled": false}, "skills": {"enabled": false},
    "context": {"fileName": "none.md", "includeDirectoryTree": false}}"#;
const GEMINI_POLICY: &str = "[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 999\n";
const GEMINI_FOLDER: &str = "memd-internal-run";

/// What the CLI adds to a prompt. Its own count replaces this after the call; agy gives none.
pub fn overhead_tokens(cli: AgentCli) -> i64 {
    match cli {
        AgentCli::Claude | AgentCli::Gemini => 500,
        AgentCli::Codex => 1500,
        AgentCli::Agy => 5000,
    }
}

pub enum Workplace {
    Temporary(TempDir),
    /// Gemini CLI lists every folder that it has run in, so it always gets the same one.
    Gemini(PathBuf),
}

impl Workplace {
    pub fn new(cli: AgentCli) -> io::Result<Self> {
        if cli != AgentCli::Gemini {
            return tempfile::Builder::new().prefix("memd-").tempdir().map(Self::Temporary);
        }
        let folder = memd_proto::home::user_home()
            .map_err(io::Error::other)?
            .join(".gemini")
            .join(GEMINI_FOLDER);
        fs::create_dir_all(&folder).map(|()| Self::Gemini(folder))
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Temporary(folder) => folder.path(),
            Self::Gemini(folder) => folder,
        }
    }
}

impl Drop for Workplace {
    /// Gemini CLI saves each prompt, where `forget` would not reach it.
    fn drop(&mut self) {
        if let Self::Gemini(folder) = self {
            let _ =
                fs::remove_dir_all(folder.with_file_name("tmp").join(GEMINI_FOLDER).join("chats"));
        }
    }
}

/// Completes the command, and returns what goes to its stdin.
pub async fn prepare(
    agent: &Agent,
    command: &mut Command,
    folder: &Path,
    question: &Question,
) -> io::Result<String> {
    let put = |name: &str, text: &str| {
        let file = folder.join(name);
        fs::create_dir_all(file.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&file, text))
            .map(|()| file)
    };
    let mut material = question.material.clone();
    match agent.cli {
        AgentCli::Claude => command.args(CLAUDE_ARGUMENTS).args(["--system-prompt", SYSTEM_PROMPT]),
        AgentCli::Agy => {
            put(".agents/agents/memd/agent.md", &format!("{AGY_AGENT}{SYSTEM_PROMPT}\n"))?;
            command.args(["--agent", "memd", "--sandbox"])
        }
        AgentCli::Codex => {
            let features =
                CODEX_FEATURES_OFF.split_whitespace().map(|name| format!("features.{name}=false"));
            let system = format!(
                "model_instructions_file={}",
                put(".memd/system.md", SYSTEM_PROMPT)?.display()
            );
            let mut settings: Vec<_> = CODEX_SETTINGS
                .iter()
                .map(|&it| it.into())
                .chain(features)
                .chain([system])
                .collect();
            settings.push(codex_servers_off(agent, folder, &settings).await?);
            command.args([
                "exec",
                "--json",
                "--ephemeral",
                "--skip-git-repo-check",
                "--sandbox",
                "read-only",
            ]);
            command
                .arg("--output-schema")
                .arg(put(".memd/schema.json", &question.schema.to_string())?);
            command.args(settings.iter().flat_map(|setting| ["-c", setting]))
        }
        AgentCli::Gemini => {
            put(".gemini/settings.json", GEMINI_SETTINGS)?;
            command
                .env("GEMINI_SYSTEM_MD", put(".gemini/system.md", SYSTEM_PROMPT)?)
                .env("GEMINI_CLI_TRUST_WORKSPACE", "true");
            command.args([
                "--output-format",
                "json",
                "--extensions",
                "none",
                "--allowed-mcp-server-names",
                "none",
            ]);
            command.arg("--policy").arg(put(".gemini/deny.toml", GEMINI_POLICY)?)
        }
    };
    // `@path` in a prompt makes a CLI attach that file, tools or no tools. In JSON the escape means the same.
    if agent.cli != AgentCli::Codex {
        material = material.replace('@', "\\u0040");
    }
    Ok(format!("{}\n\n{material}", question.instructions))
}

/// Codex has no one switch for its MCP servers.
async fn codex_servers_off(
    agent: &Agent,
    folder: &Path,
    settings: &[String],
) -> io::Result<String> {
    let mut list = agent::command(agent, folder)?;
    list.args(settings.iter().flat_map(|setting| ["-c", setting])).args(["mcp", "list", "--json"]);
    let servers: Vec<Value> =
        serde_json::from_str(&agent::run(list, "").await?.1).map_err(|_| {
            io::Error::other("it does not list its MCP servers, so they can't be turned off")
        })?;
    let entries: Vec<_> =
        servers.iter().map(|server| format!("{}={{enabled=false}}", server["name"])).collect();
    Ok(format!("mcp_servers={{{}}}", entries.join(",")))
}

/// The reply, unless the CLI reports a failure, and the tokens that it reports.
pub fn read(cli: AgentCli, output: &str) -> (Option<String>, Option<Usage>) {
    let text = |value: &Value| Some(value.as_str().unwrap_or_default().to_owned());
    let whole = serde_json::from_str::<Value>(output).unwrap_or_default();
    match cli {
        AgentCli::Claude if whole["type"] == "result" => (
            text(&whole["result"]).filter(|_| whole["is_error"] != true),
            usage_in(&whole["usage"], ANTHROPIC_COUNTS),
        ),
        AgentCli::Claude | AgentCli::Agy => (Some(output.into()), None),
        AgentCli::Codex => {
            let events: Vec<Value> =
                output.lines().rev().filter_map(|line| serde_json::from_str(line).ok()).collect();
            let end = events.iter().find(|event| event["type"] == "turn.completed");
            let message = events.iter().find(|event| event["item"]["type"] == "agent_message");
            let counts: [&[&str]; 3] =
                [&["/input_tokens"], &["/output_tokens"], &["/cached_input_tokens"]];
            (
                end.and_then(|_| {
                    text(message.map_or(&Value::Null, |message| &message["item"]["text"]))
                }),
                end.and_then(|end| usage_in(&end["usage"], counts)),
            )
        }
        AgentCli::Gemini => {
            // It may ask a second model which one to use.
            let models =
                whole["stats"]["models"].as_object().into_iter().flat_map(|models| models.values());
            let usages = models.filter_map(|model| {
                usage_in(
                    &model["tokens"],
                    [&["/prompt"], &["/candidates", "/thoughts"], &["/cached"]],
                )
            });
            let total = usages.reduce(|a, b| Usage {
                input_tokens: a.input_tokens + b.input_tokens,
                output_tokens: a.output_tokens + b.output_tokens,
                cached_tokens: a.cached_tokens + b.cached_tokens,
                ..a
            });
            (text(&whole["response"]).filter(|_| whole["error"].is_null()), total)
        }
    }
}
