//! `memctl doctor`. What can be checked without the daemon is, since that may be what is broken.

use std::process::Command as Process;

use anyhow::{Context, Result, ensure};
use memd_proto::command::Command;
use memd_proto::home::Home;
use memd_proto::message::Check;

use crate::{forward, setup, start, terminal};

pub fn run(home: &Home, json: bool) -> Result<()> {
    let mut checks =
        vec![Check::new("versions", check_versions().map_err(|error| format!("{error:#}")))];
    checks.extend(ask_daemon(home).unwrap_or_else(|error| {
        vec![Check::new("daemon", Err(format!("{error:#}. Its log is {}.", home.log().display())))]
    }));
    let hosts = setup::checks(home);
    if hosts.is_empty() {
        checks
            .push(Check::new("agents", Ok("none was found; `memctl setup NAME` wires one".into())));
    }
    checks.extend(hosts.into_iter().map(|(name, outcome)| Check::new(&name, outcome)));

    let line = |check: &Check| {
        format!(
            "{:7}  {:20}  {}\n",
            if check.ok { "ok" } else { "PROBLEM" },
            check.name,
            check.detail
        )
    };
    terminal::print(&if json {
        serde_json::to_string(&checks)? + "\n"
    } else {
        checks.iter().map(line).collect()
    })?;
    let problems = checks.iter().filter(|check| !check.ok).count();
    ensure!(problems == 0, "{problems} check(s) found a problem");
    Ok(())
}

fn check_versions() -> Result<String> {
    let (daemon, ours) = (start::daemon_path()?, env!("CARGO_PKG_VERSION"));
    let output = Process::new(&daemon).arg("--version").output();
    let output = output
        .with_context(|| format!("can't run {}: install memd beside memctl", daemon.display()))?;
    let theirs = String::from_utf8_lossy(&output.stdout);
    ensure!(
        theirs.trim() == format!("memd {ours}"),
        "memctl is {ours}, but beside it is {}: install both again",
        theirs.trim()
    );
    Ok(format!("memctl and memd are {ours}"))
}

fn ask_daemon(home: &Home) -> Result<Vec<Check>> {
    Ok(serde_json::from_str(&forward::ask(home, Command::Doctor, true)?.0)?)
}
