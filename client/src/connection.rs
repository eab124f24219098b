//! One request to the daemon, which is started or replaced if need be.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail};
use memd_proto::command::Command;
use memd_proto::frame::{self, Version};
use memd_proto::home::Home;
use memd_proto::message::{Action, Caller, DEFAULT_NAMESPACE, LOOP_GUARD_VARIABLE, Reply, Request};
use memd_proto::platform;
use rustix::net::{self, SocketAddrUnix};

use crate::start::Starter;

/// Long enough to rebuild the index of a very large store.
const START_LIMIT: Duration = Duration::from_secs(600);
const RETRY_PAUSE: Duration = Duration::from_millis(1);

pub fn caller() -> Caller {
    Caller {
        folder: env::current_dir().unwrap_or_else(|_| "/".into()).to_string_lossy().into_owned(),
        namespace: env::var("MEMD_NAMESPACE")
            .ok()
            .filter(|name| !name.is_empty())
            .unwrap_or(DEFAULT_NAMESPACE.into()),
        internal: env::var_os(LOOP_GUARD_VARIABLE).is_some_and(|value| value == "1"),
        chat: env::var("AGY_TELEGRAM_CHAT_ID").ok().filter(|chat| !chat.is_empty()),
        is_agent: false,
        project: None,
    }
}

pub struct Connection {
    reader: BufReader<Socket>,
}

impl Connection {
    /// Sends the request, and returns the first reply with the connection that the rest arrive on.
    pub fn send(
        home: &Home,
        request: &Request,
        deadline: Option<Instant>,
    ) -> Result<(Reply, Self)> {
        let frame = frame::encode(request)?;
        let mut has_replaced = false;
        let mut retries = 0;
        loop {
            let mut socket = connect_or_start(home, deadline)?;
            // A daemon of another version hangs up early, and its reply says why.
            let _ = socket.write_all(&frame);
            let mut reader = BufReader::new(socket);
            match frame::read(&mut reader) {
                Ok((header, body))
                    if !body.is_empty() && header.version.wire == Version::OURS.wire =>
                {
                    return Ok((frame::decode(&body)?, Self { reader }));
                }
                Ok((header, _)) if header.version > Version::OURS => {
                    bail!(
                        "memd {} is newer than this memctl {}: upgrade memctl",
                        header.version,
                        Version::OURS
                    )
                }
                Ok((header, _)) if has_replaced => {
                    bail!(
                        "the installed memd {} is older than memctl {}: upgrade memd",
                        header.version,
                        Version::OURS
                    )
                }
                // An older daemon steps down, and hangs up as it exits.
                Ok(_) => {
                    Self { reader }.wait_for_close()?;
                    has_replaced = true;
                }
                // A reset means that it never read the request.
                Err(error)
                    if error.kind() == ErrorKind::UnexpectedEof && !is_repeatable(request) =>
                {
                    bail!(
                        "memd stopped before it answered: look whether it was done before you try again"
                    )
                }
                // It was exiting as we came.
                Err(error) if is_hang_up(&error) && retries < 3 => {
                    retries += 1;
                    thread::sleep(10 * retries * RETRY_PAUSE);
                }
                Err(error) => return Err(error).context("memd did not answer"),
            }
        }
    }

    pub fn next_reply(&mut self) -> Result<Reply> {
        let (_, body) =
            frame::read(&mut self.reader).context("memd stopped before it had finished")?;
        Ok(frame::decode(&body)?)
    }

    /// Nothing is buffered, as the daemon then waits to be spoken to.
    pub fn into_stream(self) -> UnixStream {
        self.reader.into_inner().stream
    }

    pub fn wait_for_close(mut self) -> Result<()> {
        match io::copy(&mut self.reader, &mut io::sink()) {
            Err(error) if !is_hang_up(&error) => Err(error).context("memd did not exit"),
            _ => Ok(()),
        }
    }
}

/// Whether doing it twice comes to the same as doing it once.
fn is_repeatable(request: &Request) -> bool {
    !matches!(&request.action, Action::Command { command, .. }
        if matches!(**command, Command::Undo(_) | Command::Note(_) | Command::SyncTurn(_)))
}

fn is_hang_up(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset)
}

fn connect_or_start(home: &Home, deadline: Option<Instant>) -> Result<Socket> {
    let began = Instant::now();
    let mut starter = Starter::new(home);
    loop {
        match Socket::connect(home, deadline) {
            Ok(socket) => return Ok(socket),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) =>
            {
                starter.advance()?;
            }
            // Out of reach, as from a sandbox. A second daemon would fight the first.
            Err(error) => {
                return Err(error)
                    .with_context(|| format!("can't reach memd at {}", home.socket().display()));
            }
        }
        if Instant::now() >= deadline.unwrap_or(began + START_LIMIT) {
            bail!("memd is still starting; its log is {}", home.log().display());
        }
        thread::sleep(RETRY_PAUSE.max(began.elapsed() / 16).min(Duration::from_millis(50)));
    }
}

/// A stream whose every step, connecting included, ends by one deadline.
struct Socket {
    stream: UnixStream,
    deadline: Option<Instant>,
}

impl Socket {
    fn connect(home: &Home, deadline: Option<Instant>) -> io::Result<Self> {
        let socket = Self { stream: platform::unix_socket()?.into(), deadline };
        // The send timeout also bounds the wait in a hung daemon's full backlog.
        socket.limit(UnixStream::set_write_timeout)?;
        home.with_socket_path(|path| {
            Ok(net::connect(&socket.stream, &SocketAddrUnix::new(path)?)?)
        })?;
        Ok(socket)
    }

    fn limit(&self, set: fn(&UnixStream, Option<Duration>) -> io::Result<()>) -> io::Result<()> {
        match self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
            None => Ok(()),
            Some(Duration::ZERO) => Err(ErrorKind::TimedOut.into()),
            left => set(&self.stream, left),
        }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.limit(UnixStream::set_read_timeout)?;
        self.stream.read(buffer)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.limit(UnixStream::set_write_timeout)?;
        // The timeout restarts whenever the peer makes room, so offer only what one wait can take.
        self.stream.write(&bytes[..bytes.len().min(64 << 10)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
