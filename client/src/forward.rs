//! Commands that the daemon carries out.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{self, Path};

use anyhow::{Context, Result, bail, ensure};
use memd_proto::command::{Command, Forget, Input, Mirror, Sync};
use memd_proto::frame::MAX_BODY_BYTES;
use memd_proto::home::{Home, expand_home};
use memd_proto::message::{Action, Reply, Request};
use memd_proto::platform;
use serde_json::json;

use crate::connection::{Connection, caller};
use crate::{agy, doctor, start, terminal, web};

/// A larger file is read by the daemon, in bounded memory.
const MAX_SENT_FILE: u64 = 1 << 20;

pub fn run(home: &Home, mut command: Command, json: bool) -> Result<()> {
    match &mut command {
        Command::Add(add) => add.file.as_mut().map_or(Ok(()), attach)?,
        Command::Import(import) => attach(&mut import.input)?,
        Command::Forget(forget) => confirm(home, forget)?,
        Command::Proxy(proxy) => web::complete_settings(proxy)?,
        Command::Mirror(Mirror { folder: Some(folder), .. }) => {
            *folder = path::absolute(expand_home(folder))?
        }
        Command::Sync(sync) => confirm_sync(home, sync)?,
        Command::Doctor => return doctor::run(home, json),
        Command::Migrate(migrate) => {
            let settings = agy::Settings::read(migrate)?;
            settings.locate(migrate)?;
            let (entries, is_dry_run) = (settings.entries()?, migrate.dry_run);
            relay(home, command, json)?;
            terminal::notice(&agy::carry_over(home, entries, is_dry_run)?);
            return if is_dry_run { Ok(()) } else { reload(home) };
        }
        Command::Stop => {
            let was_running = stop(home)?;
            let text = if was_running { "Stopped memd" } else { "memd is not running" };
            let output =
                if json { json!({"stopped": was_running}).to_string() } else { text.into() };
            return terminal::print(&(output + "\n"));
        }
        _ => {}
    }
    relay(home, command, json)
}

fn relay(home: &Home, command: Command, json: bool) -> Result<()> {
    let (mut reply, mut connection) = send(home, command, json)?;
    loop {
        match reply {
            Reply::Progress(text) => terminal::progress(&text),
            Reply::Output(text) => terminal::print(&text)?,
            Reply::Done { output, notice } => {
                terminal::print(&output)?;
                terminal::notice(&notice);
                return Ok(());
            }
            Reply::Failed(cause) => bail!(cause),
            Reply::Stopping { .. } => bail!("memd is stopping"),
        }
        reply = connection.next_reply()?;
    }
}

/// Returns once the daemon has exited, saying whether there was one.
pub fn stop(home: &Home) -> Result<bool> {
    if !start::is_running(home)? {
        return Ok(false);
    }
    let (Reply::Stopping { pid }, connection) = send(home, Command::Stop, false)? else {
        bail!("memd refused to stop");
    };
    connection.wait_for_close()?;
    // Files close just before a process ends.
    platform::wait_for_exit(pid);
    Ok(true)
}

/// Lets a running daemon take up changed files.
pub fn reload(home: &Home) -> Result<()> {
    if start::is_running(home)?
        && let (Reply::Failed(cause), _) = send(home, Command::Reload, false)?
    {
        bail!(cause);
    }
    Ok(())
}

/// For a command that answers at once. Returns its output and its notice.
pub fn ask(home: &Home, command: Command, json: bool) -> Result<(String, String)> {
    match send(home, command, json)?.0 {
        Reply::Done { output, notice } => Ok((output, notice)),
        Reply::Failed(cause) => bail!(cause),
        _ => bail!("memd is stopping"),
    }
}

pub fn send(home: &Home, command: Command, json: bool) -> Result<(Reply, Connection)> {
    let action = Action::Command { command: Box::new(command), json };
    Connection::send(home, &Request { caller: caller(), action }, None)
}

fn confirm(home: &Home, forget: &mut Forget) -> Result<()> {
    if !forget.yes && !forget.dry_run && terminal::can_ask() {
        let rehearsal = Command::Forget(Forget { dry_run: true, ..forget.clone() });
        ensure!(is_agreed(home, rehearsal, "Erase for good?")?, "nothing was erased");
        forget.yes = true;
    }
    Ok(())
}

fn confirm_sync(home: &Home, sync: &mut Sync) -> Result<()> {
    if let Some(local) = sync.remote.as_ref().and_then(|remote| fs::canonicalize(remote).ok()) {
        sync.remote = Some(local.to_string_lossy().into_owned());
    }
    if (sync.remote.is_some() || sync.turns == Some(true))
        && !sync.yes
        && !sync.dry_run
        && terminal::can_ask()
    {
        let rehearsal = Sync {
            remote: sync.remote.clone(),
            turns: sync.turns,
            dry_run: true,
            ..Sync::default()
        };
        ensure!(is_agreed(home, Command::Sync(rehearsal), "Sync?")?, "nothing was sent");
        sync.yes = true;
    }
    Ok(())
}

/// Shows what a dry run says, and asks.
fn is_agreed(home: &Home, rehearsal: Command, question: &str) -> Result<bool> {
    terminal::notice(&ask(home, rehearsal, false)?.0);
    terminal::confirm(question)
}

fn attach(input: &mut Input) -> Result<()> {
    let unreadable = || format!("can't read {}", input.path.display());
    let source: Box<dyn Read> = if input.path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        let metadata = fs::metadata(&input.path).with_context(unreadable)?;
        if metadata.is_dir() || metadata.is_file() && metadata.len() > MAX_SENT_FILE {
            input.path = fs::canonicalize(&input.path).with_context(unreadable)?;
            return Ok(());
        }
        Box::new(File::open(&input.path).with_context(unreadable)?)
    };
    let mut bytes = Vec::new();
    source.take(MAX_BODY_BYTES as u64).read_to_end(&mut bytes).with_context(unreadable)?;
    if bytes.len() == MAX_BODY_BYTES {
        bail!(
            "a pipe can bring {} MiB at most: save it as a file and name that",
            MAX_BODY_BYTES >> 20
        );
    }
    input.bytes = Some(bytes);
    Ok(())
}
