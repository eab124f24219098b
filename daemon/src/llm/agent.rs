//! Running the user's own agent CLI as the LLM, so that nothing of it outlives the call.

use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::{env, io};

use memd_proto::message::LOOP_GUARD_VARIABLE;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::clis::{self, Workplace};
use super::{Call, Failure, MAX_REPLY_BYTES, Question, Trouble};
use crate::config::Agent;

pub async fn ask(agent: &Agent, model: Option<&str>, question: &Question) -> Result<Call, Failure> {
    let name = agent.cli.name();
    let attempt = async {
        let workplace = Workplace::new(agent.cli)?;
        let mut command = command(agent, workplace.path())?;
        let prompt = clis::prepare(agent, &mut command, workplace.path(), question).await?;
        command.args(model.into_iter().flat_map(|model| ["--model", model]));
        run(command, &prompt).await
    };
    let (status, output) = attempt.await.map_err(|error| {
        let cause =
            format!("can't run `{name}`: {error}; `memctl setup --llm {name}` records where it is");
        Failure::new(Trouble::Unreachable, cause)
    })?;
    let (text, usage) = clis::read(agent.cli, &output);
    let failure = || {
        Failure::new(
            Trouble::Outage,
            format!("`{name}` failed ({status}); is it logged in, and within its quota?"),
        )
    };
    Ok(Call { text: text.filter(|_| status.success()).ok_or_else(failure), usage })
}

/// Leads the CLI's process group and kills it once its stdin closes. That
/// happens however the call ends, even if the daemon is killed outright.
fn start_guard() -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", "read _; kill -9 0"])
        .stdin(Stdio::piped())
        .process_group(0)
        .spawn()
}

pub(super) async fn run(mut command: Command, input: &str) -> io::Result<(ExitStatus, String)> {
    let guard = start_guard()?;
    let mut child = command.process_group(guard.id().unwrap_or(0) as i32).spawn()?;
    let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");

    let mut output = Vec::new();
    // A CLI that exits unread has failed, and its status says so.
    let send = async move { drop(stdin.write_all(input.as_bytes()).await) };
    let receive = async { stdout.take(MAX_REPLY_BYTES as u64).read_to_end(&mut output).await };
    // Whatever it leaves running would hold its output open.
    let finish = async {
        let status = child.wait().await;
        drop(guard);
        status
    };
    let ((), received, status) = tokio::join!(send, receive, finish);
    received?;
    Ok((status?, String::from_utf8_lossy(&output).into_owned()))
}

pub(super) fn command(agent: &Agent, folder: &Path) -> io::Result<Command> {
    let mut command = Command::new(agent.path.as_deref().unwrap_or(Path::new(agent.cli.name())));
    // An npm shim finds `node` beside itself.
    if let Some(beside) = agent.path.as_deref().and_then(Path::parent) {
        let inherited =
            env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        let folders = [beside.into()].into_iter().chain(env::split_paths(&inherited));
        command.env("PATH", env::join_paths(folders).map_err(io::Error::other)?);
    }
    for name in ["NOTIFY_SOCKET", "LISTEN_FDS", "LISTEN_PID", "WATCHDOG_USEC", "WATCHDOG_PID"] {
        command.env_remove(name);
    }
    command.envs(&agent.env).env(LOOP_GUARD_VARIABLE, "1").current_dir(folder);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    Ok(command)
}
