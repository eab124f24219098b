//! A scratch home with the binaries copied into it, as an install would.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use memd_proto::command::Command as Operation;
use memd_proto::frame;
use memd_proto::message::{Action, Caller, Reply, Request};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Daemon {
    root: TempDir,
    /// A repository, as most prompts come from one.
    pub project: PathBuf,
}

impl Daemon {
    pub fn new(table: Option<&Path>) -> Result<Self> {
        let root = tempfile::tempdir()?;
        let daemon = Self { project: root.path().join("project"), root };
        fs::create_dir(daemon.path("memd-home"))?;
        fs::copy(env!("CARGO_BIN_EXE_memctl"), daemon.path("memctl"))?;
        fs::copy(env!("CARGO_BIN_EXE_memd"), daemon.path("memd"))?;
        table.map(|table| fs::copy(table, daemon.path("memd-home/vectors.bin"))).transpose()?;
        ensure!(
            Command::new("git").args(["init", "-q"]).arg(&daemon.project).status()?.success(),
            "git init failed"
        );
        Ok(daemon)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("MEMD_HOME", self.path("memd-home"))
            .env("HOME", self.root.path())
            .current_dir(&self.project);
        command
    }

    pub fn memctl(&self, arguments: &[&str]) -> Result<Value> {
        let output = self.command(&self.path("memctl")).arg("--json").args(arguments).output()?;
        ensure!(
            output.status.success(),
            "memctl {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    pub fn fill(&self, turns: &str, facts: &str) -> Result<Duration> {
        let (turns_file, facts_file) = (self.path("turns.jsonl"), self.path("facts.jsonl"));
        fs::write(&turns_file, turns)?;
        self.memctl(&["status"])?;
        let began = Instant::now();
        self.memctl(&["import", &turns_file.to_string_lossy()])?;
        let took = began.elapsed();
        if !facts.is_empty() {
            fs::write(&facts_file, facts)?;
            self.memctl(&["add", "--keep-secret", "-f", &facts_file.to_string_lossy()])?;
        }
        Ok(took)
    }

    /// From spawning a process to having its output and exit status.
    pub fn time_process(
        &self,
        program: &Path,
        arguments: &[&str],
        stdin: &[u8],
    ) -> Result<Duration> {
        let (reader, mut writer) = std::io::pipe()?;
        writer.write_all(stdin)?;
        drop(writer);
        let mut command = self.command(program);
        command.args(arguments).stdin(reader).stdout(Stdio::piped()).stderr(Stdio::null());
        let began = Instant::now();
        let output = command.spawn()?.wait_with_output()?;
        let took = began.elapsed();
        ensure!(output.status.success(), "{} {arguments:?} failed", program.display());
        Ok(took)
    }

    /// One request over the socket, from connecting to having the reply.
    pub fn time_request(&self, operation: Operation) -> Result<Duration> {
        self.time_action(Action::Command { command: operation.into(), json: true })
    }

    pub fn socket(&self) -> PathBuf {
        self.path("memd-home/memd.sock")
    }

    pub fn time_action(&self, action: Action) -> Result<Duration> {
        let caller = Caller::at(&self.project.to_string_lossy());
        let request = frame::encode(&Request { caller, action })?;
        let (socket, began) = (self.socket(), Instant::now());
        let mut stream = UnixStream::connect(socket)?;
        stream.write_all(&request)?;
        let (_, body) = frame::read(&mut stream)?;
        let took = began.elapsed();
        match frame::decode(&body)? {
            Reply::Done { .. } => Ok(took),
            other => bail!("the daemon answered {other:?}"),
        }
    }

    /// Each from writing to a running `memctl mcp` to having the result.
    pub fn time_tools<'a>(
        &self,
        calls: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Result<Vec<Duration>> {
        let mut command = self.command(&self.path("memctl"));
        let mut relay = command.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut input, output) =
            relay.stdin.take().zip(relay.stdout.take()).context("no pipes")?;
        let (mut output, mut times) = (BufReader::new(output), Vec::new());
        for (tool, arguments) in calls {
            let call = json!({"name": tool, "arguments": arguments});
            let request =
                json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call});
            let (request, mut reply, began) =
                (format!("{request}\n"), String::new(), Instant::now());
            input.write_all(request.as_bytes())?;
            output.read_line(&mut reply)?;
            times.push(began.elapsed());
            ensure!(
                reply.contains("\"content\"") && !reply.contains("\"isError\":true"),
                "the tool answered {reply}"
            );
        }
        drop(input);
        relay.wait()?;
        Ok(times)
    }

    /// After a status request and a pause, in megabytes.
    pub fn idle_rss(&self) -> Result<f64> {
        // A new daemon gives back its start-up code, which must not take the request's along.
        self.memctl(&["status"])?;
        thread::sleep(Duration::from_secs(1));
        let pid = self.memctl(&["status"])?["pid"].clone();
        thread::sleep(Duration::from_secs(3));
        let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
        let kibibytes = status.lines().find_map(|line| {
            line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok()
        });
        Ok(kibibytes.context("no VmRSS")? * 1024.0 / 1e6)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.memctl(&["stop"]);
    }
}
