//! A scratch user with a home, a daemon and folders of their own.

#![allow(dead_code, reason = "each test program uses a part of this")]

pub mod chats;
pub mod claude;
pub mod http;
pub mod learner;
pub mod mcp;
pub mod mock;
pub mod turns;
pub mod wire;

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const MEMCTL: &str = env!("CARGO_BIN_EXE_memctl");
pub const MEMD: &str = env!("CARGO_BIN_EXE_memd");
/// 2026-03-10, noon UTC.
pub const START_MS: i64 = 1_773_144_000_000;

pub struct User {
    root: TempDir,
    /// Without it, the XDG folders under `HOME` are used.
    pub has_memd_home: bool,
    /// As `TZ` takes it.
    pub zone: &'static str,
    daemon: Option<Child>,
    now_ms: i64,
}

impl User {
    pub fn new() -> Self {
        let user = Self {
            root: tempfile::tempdir().unwrap(),
            has_memd_home: true,
            zone: "UTC",
            daemon: None,
            now_ms: START_MS,
        };
        fs::create_dir_all(user.home()).unwrap();
        fs::create_dir_all(user.path("memd")).unwrap();
        user
    }

    pub fn with_default_home() -> Self {
        let mut user = Self::new();
        user.has_memd_home = false;
        user
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(relative)
    }

    pub fn home(&self) -> PathBuf {
        self.path("home")
    }

    /// The folder of the socket and the spool.
    pub fn state(&self) -> PathBuf {
        self.path(if self.has_memd_home { "memd" } else { "home/.local/state/memd" })
    }

    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn configure(&self, config: &str) {
        self.write("memd/config.toml", config);
    }

    /// With none of the real user's variables, and a `PATH` without their agents.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", self.home())
            .env("PATH", self.tools())
            .env("TZ", self.zone)
            .current_dir(self.home());
        if self.has_memd_home {
            command.env("MEMD_HOME", self.state());
        }
        command
    }

    /// A folder with git and a few basic programs, and whatever a test puts there.
    pub fn tools(&self) -> PathBuf {
        let folder = self.path("bin");
        if fs::create_dir(&folder).is_ok() {
            for name in ["git", "sh", "cat", "ls", "env", "sleep"] {
                std::os::unix::fs::symlink(on_path(name).unwrap(), folder.join(name)).unwrap();
            }
        }
        folder
    }

    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        // Written by a child: a descriptor open here could leak into another test's fork, and make the file busy.
        let path = self.tools().join(name);
        let mut write = Command::new("sh");
        write.args(["-c", r#"cat > "$0" && chmod +x "$0""#]).arg(&path);
        succeeded(run(&mut write, format!("#!/bin/sh\n{body}\n").as_bytes()));
        path
    }

    pub fn at(&self, folder: &Path) -> Shell<'_> {
        Shell { user: self, folder: folder.into() }
    }

    pub fn shell(&self) -> Shell<'_> {
        self.at(&self.home())
    }

    pub fn ok(&self, arguments: &[&str]) -> String {
        self.shell().ok(arguments)
    }

    pub fn fails(&self, arguments: &[&str]) -> String {
        self.shell().fails(arguments)
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        self.shell().json(arguments)
    }

    pub fn search(&self, query: &str) -> Vec<String> {
        self.shell().search(query)
    }

    /// Each outlink as "RELATION NAME", then each backlink as "NAME RELATION".
    pub fn links(&self, id: &str) -> Vec<String> {
        let shown = self.json(&["show", id]);
        let ends = |list: &str, [first, second]: [&str; 2]| -> Vec<String> {
            let line = |link: &Value| {
                format!("{} {}", link[first].as_str().unwrap(), link[second].as_str().unwrap())
            };
            shown[list].as_array().unwrap().iter().map(line).collect()
        };
        [ends("outlinks", ["relation", "name"]), ends("backlinks", ["name", "relation"])].concat()
    }

    /// Also waits until every answered hook is stored.
    pub fn count(&self, what: &str) -> u64 {
        self.json(&["status"])[what].as_u64().unwrap()
    }

    pub fn git(&self, folder: &Path, arguments: &[&str]) {
        let mut git = self.command("git");
        succeeded(run(
            git.current_dir(folder)
                .args(["-c", "user.name=T", "-c", "user.email=t@example.com"])
                .args(arguments),
            b"",
        ));
    }

    pub fn repository(&self, relative: &str) -> PathBuf {
        let folder = self.path(relative);
        fs::create_dir_all(&folder).unwrap();
        self.git(&folder, &["init", "-b", "main"]);
        self.git(&folder, &["commit", "--allow-empty", "-m", "Start"]);
        folder
    }

    /// Runs the daemon in the foreground, on a clock that only `advance` moves.
    pub fn start_on_test_clock(&mut self) {
        self.advance_while_down(0);
        let mut daemon = self.command(MEMD);
        self.daemon =
            Some(daemon.arg("--detached").arg("--clock").arg(self.path("clock")).spawn().unwrap());
        wait_until("the daemon listens", || self.connect().is_ok());
    }

    pub fn connect(&self) -> std::io::Result<UnixStream> {
        UnixStream::connect(self.state().join("memd.sock"))
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.state().join("memd.log")).unwrap_or_default()
    }

    /// What `doctor` finds wrong, each as its name and advice.
    pub fn problems(&self) -> Vec<String> {
        let output = self.shell().run(&["doctor", "--json"], b"");
        let checks: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
        let problems: Vec<_> = checks
            .iter()
            .filter(|check| check["ok"] == false)
            .map(|check| format!("{} {}", check["name"], check["detail"]))
            .collect();
        assert_eq!(output.status.success(), problems.is_empty());
        problems
    }

    pub fn advance_while_down(&mut self, seconds: i64) {
        self.now_ms += seconds * 1000;
        fs::rename(self.write("clock.new", self.now_ms.to_string()), self.path("clock")).unwrap();
    }

    pub fn advance(&mut self, seconds: i64) {
        self.count("turns");
        self.advance_while_down(seconds);
        self.ok(&["reload"]);
    }

    pub fn signal(&self, signal: Signal) -> Pid {
        let pid = Pid::from_raw(self.count("pid") as i32).unwrap();
        kill_process(pid, signal).unwrap();
        pid
    }

    pub fn kill(&mut self, pid: u64) {
        kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL).unwrap();
        wait_until("the daemon is gone", || !is_alive(pid));
        self.reap();
    }

    pub fn reap(&mut self) -> Option<std::process::ExitStatus> {
        self.daemon.take().map(|mut daemon| daemon.wait().unwrap())
    }

    /// The files under the state folder that hold these bytes.
    pub fn files_holding(&self, text: &str) -> Vec<PathBuf> {
        let holds = |file: &PathBuf| {
            fs::read(file).is_ok_and(|bytes| {
                bytes.windows(text.len()).any(|window| window == text.as_bytes())
            })
        };
        files_under(&self.state()).into_iter().filter(holds).collect()
    }
}

impl Drop for User {
    fn drop(&mut self) {
        let _ = self.command(MEMCTL).arg("stop").output();
        if let Some(mut daemon) = self.daemon.take() {
            let _ = daemon.kill().and_then(|()| daemon.wait());
        }
    }
}

/// The user's shell, in one folder.
pub struct Shell<'a> {
    pub user: &'a User,
    pub folder: PathBuf,
}

impl Shell<'_> {
    pub fn run(&self, arguments: &[&str], stdin: &[u8]) -> Output {
        run(self.user.command(MEMCTL).current_dir(&self.folder).args(arguments), stdin)
    }

    pub fn ok(&self, arguments: &[&str]) -> String {
        succeeded(self.run(arguments, b""))
    }

    /// Returns the message.
    pub fn fails(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments, b"");
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[&["--json"], arguments].concat())).unwrap()
    }

    pub fn texts(&self, arguments: &[&str]) -> Vec<String> {
        self.json(arguments)
            .as_array()
            .unwrap()
            .iter()
            .map(|hit| hit["text"].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn search(&self, query: &str) -> Vec<String> {
        self.texts(&["search", "--", query])
    }

    pub fn prefetch(&self, prompt: &str) -> Vec<String> {
        self.texts(&["prefetch", "--", prompt])
    }

    /// Conversation, role, time and text of each turn.
    pub fn import(&self, turns: &[(&str, &str, &str, &str)]) -> String {
        succeeded(self.run(&["import", "-"], turn_lines(turns).as_bytes()))
    }
}

pub fn turn_lines(turns: &[(&str, &str, &str, &str)]) -> String {
    let line = |(conversation, role, time, text): &(&str, &str, &str, &str)| {
        format!(
            "{}\n",
            serde_json::json!({"conversation": conversation, "role": role, "time": time, "text": text})
        )
    };
    turns.iter().map(line).collect()
}

pub fn run(command: &mut Command, stdin: &[u8]) -> Output {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let _ = child.stdin.take().unwrap().write_all(stdin);
    child.wait_with_output().unwrap()
}

#[track_caller]
pub fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The limit only turns a hang into a failure.
#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(60), "waited in vain until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

pub fn is_alive(pid: u64) -> bool {
    // A process whose first thread is a zombie may still have others.
    let is_running = |task: fs::DirEntry| {
        fs::read_to_string(task.path().join("stat")).is_ok_and(|stat| !stat.contains(") Z "))
    };
    fs::read_dir(format!("/proc/{pid}/task")).is_ok_and(|tasks| tasks.flatten().any(is_running))
}

pub fn on_path(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

pub fn fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}

/// Put together here, so that no scanner takes this file for a leak.
pub fn made_up_token() -> String {
    format!("ghp_{}", "a7Qz".repeat(9))
}
