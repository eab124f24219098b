//! Whether each host is wired as `setup` would wire it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, anyhow, ensure};
use memd_proto::home::Home;
use memd_proto::host::Wiring;
use serde_json::{Value, json};

use super::edit::Plan;
use super::hosts::{self, Launch};
use super::template::{Part, Template};

/// Each check's name, and what was found or how to mend it.
pub fn checks(home: &Home) -> Vec<(String, Result<String, String>)> {
    let (wirings, mut checks) = (Wiring::read_all(&home.wirings()), Vec::new());
    for host in hosts::found(home) {
        let wiring = wirings.iter().find(|wiring| wiring.host == host.name);
        if wiring.is_none()
            && Launch::current(home).is_ok_and(|launch| hosts::serves_other_home(&host, &launch))
        {
            checks.push((host.name.into(), Ok("has a memory of its own".into())));
            continue;
        }
        let hooks = check_part(home, &host, wiring, Part::Hooks).and_then(|found| {
            hosts::switched_off(&host).map_or(Ok(found), |cause| Err(anyhow!(cause)))
        });
        let approval = host.approval.as_ref().filter(|_| hooks.is_ok());
        let trust = approval.map(|advice| ("trust", check_trust(&host, advice)));
        let tools = check_part(home, &host, wiring, Part::Tools);
        checks.extend([("hooks", hooks), ("tools", tools)].into_iter().chain(trust).map(
            |(name, outcome)| {
                (format!("{} {name}", host.name), outcome.map_err(|error| format!("{error:#}")))
            },
        ));
    }
    checks
}

fn check_part(home: &Home, host: &Template, wiring: Option<&Wiring>, part: Part) -> Result<String> {
    let remedy = format!("run `memctl setup {}`", host.name);
    let program =
        wiring.and_then(|wiring| wiring.program.clone()).map_or_else(env::current_exe, Ok)?;
    ensure!(program.is_file(), "they run {}, which is gone: {remedy}", program.display());
    let (launch, mut plan, mut first) = (Launch::of(&program, home)?, Plan::default(), None);
    for placement in host.files.iter().filter(|placement| placement.part == part) {
        hosts::place(&mut plan, host, placement, &launch, false)?;
        first.get_or_insert(placement.path.choose(&host.folder()?)?);
    }
    let stale: Vec<_> = plan.changes().map(|edit| edit.path.display().to_string()).collect();
    ensure!(stale.is_empty(), "missing or outdated in {}: {remedy}", stale.join(", "));
    Ok(format!("in {}", first.unwrap_or_default().display()))
}

fn check_trust(host: &Template, advice: &str) -> Result<String> {
    let listed = list_hooks(host).with_context(|| format!("can't ask {}. {advice}", host.title))?;
    let hooks = listed["result"]["data"][0]["hooks"].as_array().into_iter().flatten();
    let ours: Vec<_> = hooks.filter(|hook| hook.to_string().contains("memctl")).collect();
    let runs = |hook: &&Value| hook["trustStatus"] == "trusted" && hook["enabled"] != false;
    ensure!(!ours.is_empty() && ours.iter().all(runs), "{advice}");
    Ok(format!("{} hooks approved", ours.len()))
}

/// Trust hangs on a hash that only the host can work out, so its app server is asked.
fn list_hooks(host: &Template) -> Result<Value> {
    let mut server = Command::new(host.program.as_deref().unwrap_or(host.name))
        .arg("app-server")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let (mut input, output) = server.stdin.take().zip(server.stdout.take()).context("no pipes")?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let lines = BufReader::new(output).lines().map_while(Result::ok);
        let mut replies = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        replies.find(|reply| reply["id"] == 2).map(|reply| sender.send(reply))
    });
    let client = json!({"name": "memctl", "version": env!("CARGO_PKG_VERSION")});
    let requests = [
        json!({"id": 1, "method": "initialize", "params": {"clientInfo": client}}),
        json!({"method": "initialized"}),
        json!({"id": 2, "method": "hooks/list", "params": {}}),
    ];
    // A server that hung up shows as one that does not answer.
    let _ = requests.iter().try_for_each(|request| writeln!(input, "{request}"));
    let reply = receiver.recv_timeout(Duration::from_secs(10));
    drop(input);
    let _ = server.kill().and_then(|()| server.wait());
    reply.context("its app server did not answer")
}
