//! `memctl mcp`: lines between the host and the daemon. A daemon that goes away is asked again what it had not answered.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use anyhow::{Result, bail};
use memd_proto::home::Home;
use memd_proto::message::{Action, Reply, Request};
use rustix::event::{PollFd, PollFlags, poll};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::connection::{Connection, caller};
use crate::terminal;

/// A request that ends the daemon's connection each time is given up.
const MAX_ATTEMPTS: u32 = 3;

/// All that is read of a message.
#[derive(Default, Deserialize)]
struct Head {
    id: Option<Value>,
    method: Option<String>,
}

impl Head {
    fn of(line: &[u8]) -> Self {
        serde_json::from_slice(line).unwrap_or_default()
    }
}

struct Unanswered {
    id: Value,
    line: Vec<u8>,
    attempts: u32,
}

struct Relay<'a> {
    home: &'a Home,
    daemon: Option<UnixStream>,
    unanswered: Vec<Unanswered>,
}

pub fn run(home: &Home) -> Result<()> {
    let mut relay = Relay { home, daemon: None, unanswered: Vec::new() };
    let (stdin, mut is_open) = (io::stdin(), true);
    let (mut from_host, mut from_daemon) = (Lines::default(), Lines::default());
    while is_open || !relay.unanswered.is_empty() {
        let sources = [is_open.then(|| stdin.as_fd()), relay.daemon.as_ref().map(AsFd::as_fd)];
        let mut waited: Vec<_> =
            sources.iter().flatten().map(|source| PollFd::new(source, PollFlags::IN)).collect();
        rustix::io::retry_on_intr(|| poll(&mut waited, None))?;
        let mut ready = waited.iter().map(|source| !source.revents().is_empty());
        let [host_has_spoken, daemon_has_spoken] =
            sources.map(|source| source.is_some() && ready.next() == Some(true));

        if let Some(daemon) = relay.daemon.as_ref().filter(|_| daemon_has_spoken) {
            if from_daemon.fill(daemon) {
                from_daemon.take().iter().try_for_each(|line| relay.answer(line))?;
            } else {
                from_daemon = Lines::default();
                relay.reconnect()?;
            }
        }
        if host_has_spoken {
            is_open = from_host.fill(&stdin);
            if !is_open {
                from_host.bytes.push(b'\n');
            }
            from_host.take().into_iter().try_for_each(|line| relay.ask(line))?;
        }
    }
    Ok(())
}

impl Relay<'_> {
    fn ask(&mut self, line: Vec<u8>) -> Result<()> {
        // Should this fail, the read that follows finds the connection closed.
        let is_sent = self.daemon.as_ref().map(|mut daemon| daemon.write_all(&line)).is_some();
        match Head::of(&line) {
            Head { id: Some(id), method: Some(_) } => {
                self.unanswered.push(Unanswered { id, line, attempts: is_sent.into() })
            }
            // It gets no answer.
            Head { method: Some(method), .. } if method == "notifications/cancelled" => {
                let notice: Value = serde_json::from_slice(&line)?;
                self.unanswered.retain(|request| request.id != notice["params"]["requestId"]);
            }
            _ => {}
        }
        if is_sent { Ok(()) } else { self.reconnect() }
    }

    fn answer(&mut self, line: &[u8]) -> Result<()> {
        terminal::print(&String::from_utf8_lossy(line))?;
        if let Head { id: Some(id), method: None } = Head::of(line) {
            self.unanswered.retain(|request| request.id != id);
        }
        Ok(())
    }

    /// Only for a request, so that a daemon which was stopped stays so until it is needed.
    fn reconnect(&mut self) -> Result<()> {
        self.daemon = None;
        self.give_up(|request| request.attempts >= MAX_ATTEMPTS, "memd hung up on this request")?;
        if self.unanswered.is_empty() {
            return Ok(());
        }
        match self.connect() {
            Ok(mut daemon) => {
                for request in &mut self.unanswered {
                    request.attempts += 1;
                    let _ = daemon.write_all(&request.line);
                }
                self.daemon = Some(daemon);
                Ok(())
            }
            Err(error) => self.give_up(|_| true, &format!("{error:#}")),
        }
    }

    fn connect(&self) -> Result<UnixStream> {
        match Connection::send(self.home, &Request { caller: caller(), action: Action::Mcp }, None)?
        {
            (Reply::Done { .. }, connection) => Ok(connection.into_stream()),
            _ => bail!("memd does not serve MCP"),
        }
    }

    fn give_up(&mut self, applies: impl Fn(&Unanswered) -> bool, cause: &str) -> Result<()> {
        const INTERNAL_ERROR: i32 = -32603;
        self.unanswered.extract_if(.., |request| applies(request)).try_for_each(|request| {
            let error = json!({"jsonrpc": "2.0", "id": request.id, "error": {"code": INTERNAL_ERROR, "message": cause}});
            terminal::print(&format!("{error}\n"))
        })
    }
}

/// What has been read, and not yet passed on.
#[derive(Default)]
struct Lines {
    bytes: Vec<u8>,
    /// So much of it is known to hold no line end.
    searched: usize,
}

impl Lines {
    /// False at the end.
    fn fill(&mut self, source: impl AsFd) -> bool {
        self.bytes.reserve(32 << 10);
        rustix::io::retry_on_intr(|| {
            rustix::io::read(&source, rustix::buffer::spare_capacity(&mut self.bytes))
        })
        .is_ok_and(|count| count > 0)
    }

    /// The whole lines that are not blank.
    fn take(&mut self) -> Vec<Vec<u8>> {
        let end = self.bytes[self.searched..]
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or(0, |at| self.searched + at + 1);
        let lines = self.bytes[..end].split_inclusive(|&byte| byte == b'\n');
        let lines = lines.filter(|line| !line.trim_ascii().is_empty()).map(Vec::from).collect();
        self.bytes.drain(..end);
        self.searched = self.bytes.len();
        lines
    }
}
