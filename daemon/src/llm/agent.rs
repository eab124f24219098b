//! The user's own agent CLI as the LLM. It reads untrusted chat text, so it
//! runs without tools, in an empty folder, and never with permission checks off.

use std::path::Path;
use std::process::Stdio;
use std::{env, fs, io};

use memd_proto::message::LOOP_GUARD_VARIABLE;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::{Failure, MAX_REPLY_BYTES, Question};
use crate::config::{Agent, AgentCli};

const CLAUDE_ARGUMENTS: &[&str] = &[
    "--print",
    "--output-format=json",
    "--tools=",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
    r#"--settings={"disableAllHooks":true}"#,
    "--system-prompt=You turn conversations into JSON, as the user's message instructs.",
];

/// agy has no flag for it, but runs an agent that its folder defines. It reads stdin when given no `--print`.
const AGY_ARGUMENTS: &[&str] = &["--agent", "memd", "--sandbox"];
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
You turn conversations into JSON, as the user's message instructs.
";

/// Leads the CLI's process group and kills it once its stdin closes. That
/// happens however the call ends, even if the daemon is killed outright.
fn start_guard() -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", "read _; kill -9 0"])
        .stdin(Stdio::piped())
        .process_group(0)
        .spawn()
}

pub async fn ask(
    agent: &Agent,
    model: Option<&str>,
    question: &Question,
) -> Result<String, Failure> {
    let name = agent.cli.name();
    let prompt = format!("{}\n\n{}", question.instructions, question.material);
    let (status, output) = run(agent, model, &prompt).await.map_err(|error| {
        Failure::outage(format!(
            "can't run `{name}`: {error}; `memctl setup --llm {name}` records where it is"
        ))
    })?;
    let output = String::from_utf8_lossy(&output);
    let envelope =
        serde_json::from_str::<Value>(&output).ok().filter(|reply| reply["type"] == "result");
    if !status.success() || envelope.as_ref().is_some_and(|reply| reply["is_error"] == true) {
        return Err(Failure::outage(format!(
            "`{name}` failed ({status}); is it logged in, and within its quota?"
        )));
    }
    Ok(envelope
        .as_ref()
        .map_or(&*output, |reply| reply["result"].as_str().unwrap_or_default())
        .into())
}

async fn run(
    agent: &Agent,
    model: Option<&str>,
    prompt: &str,
) -> io::Result<(std::process::ExitStatus, Vec<u8>)> {
    let folder = tempfile::Builder::new().prefix("memd-").tempdir()?;
    let mut command = command(agent, folder.path())?;
    command.args(model.into_iter().flat_map(|model| ["--model", model]));
    let guard = start_guard()?;
    let mut child = command.process_group(guard.id().unwrap_or(0) as i32).spawn()?;
    let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");

    let mut output = Vec::new();
    // A CLI that exits unread has failed, and its status says so.
    let send = async move { drop(stdin.write_all(prompt.as_bytes()).await) };
    let receive = async { stdout.take(MAX_REPLY_BYTES as u64).read_to_end(&mut output).await };
    // Whatever it leaves running would hold its output open.
    let finish = async {
        let status = child.wait().await;
        drop(guard);
        status
    };
    let ((), received, status) = tokio::join!(send, receive, finish);
    received?;
    Ok((status?, output))
}

fn command(agent: &Agent, folder: &Path) -> io::Result<Command> {
    let mut command = Command::new(agent.path.as_deref().unwrap_or(Path::new(agent.cli.name())));
    match agent.cli {
        AgentCli::Claude => command.args(CLAUDE_ARGUMENTS),
        AgentCli::Agy => {
            let definition = folder.join(".agents/agents/memd");
            fs::create_dir_all(&definition)?;
            fs::write(definition.join("agent.md"), AGY_AGENT)?;
            command.args(AGY_ARGUMENTS)
        }
    };
    // An npm shim finds `node` beside itself.
    if let Some(beside) = agent.path.as_deref().and_then(Path::parent) {
        let inherited =
            env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        command.env(
            "PATH",
            env::join_paths([beside.into()].into_iter().chain(env::split_paths(&inherited)))
                .map_err(io::Error::other)?,
        );
    }
    for name in ["NOTIFY_SOCKET", "LISTEN_FDS", "LISTEN_PID", "WATCHDOG_USEC", "WATCHDOG_PID"] {
        command.env_remove(name);
    }
    command.envs(&agent.env).env(LOOP_GUARD_VARIABLE, "1").current_dir(folder);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    Ok(command)
}
