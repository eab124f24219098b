//! The Unix socket: one request a connection.

use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result};
use interprocess::local_socket::{GenericFilePath, ListenerOptions, ToFsName};
use interprocess::os::unix::uds_local_socket;
use memd_proto::command::Command;
use memd_proto::frame::{self, HEADER_BYTES, Header, Version};
use memd_proto::home::Home;
use memd_proto::message::{Action, Reply, Request};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{info, warn};

use super::http::Ports;
use super::{commands, mcp};
use crate::engine::Engine;

/// Below the usual limit of 1024 open files. Further clients wait in the backlog.
const MAX_CONNECTIONS: usize = 768;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
const OUTPUT_CHUNK_BYTES: usize = 4 << 20;

pub struct Listener {
    socket: UnixListener,
    /// The socket's file, unless it is systemd's.
    file: Option<PathBuf>,
}

impl Listener {
    pub fn open(home: &Home, activated: Option<OwnedFd>) -> Result<Self> {
        let file = activated.is_none().then(|| home.socket());
        let socket = activated
            .map_or_else(|| bind(home), Ok)
            .with_context(|| format!("can't listen on {}", home.socket().display()))?;
        let socket = std::os::unix::net::UnixListener::from(socket);
        socket.set_nonblocking(true)?;
        Ok(Self { socket: UnixListener::from_std(socket)?, file })
    }

    /// Returns once it has stopped accepting and the requests under way are answered.
    pub async fn serve(
        self,
        engine: &Arc<Engine>,
        ports: &Arc<Ports>,
        shutdown: &CancellationToken,
    ) {
        let (connections, places) = (TaskTracker::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        let uid = rustix::process::geteuid().as_raw();
        let accept = async {
            while let Ok(place) = places.clone().acquire_owned().await {
                match self.socket.accept().await {
                    Ok((stream, _)) if stream.peer_cred().is_ok_and(|peer| peer.uid() == uid) => {
                        let connection = Connection {
                            stream,
                            engine: engine.clone(),
                            ports: ports.clone(),
                            shutdown: shutdown.clone(),
                        };
                        connections.spawn(async move { drop((connection.handle().await, place)) });
                    }
                    Ok(_) => warn!("refused a connection from another user"),
                    Err(cause) => {
                        warn!(%cause, "can't accept a connection");
                        tokio::time::sleep(Duration::from_millis(100)).await;
                    }
                }
            }
        };
        shutdown.run_until_cancelled(accept).await;
        let _ = self.file.map(fs::remove_file);
        drop(self.socket);
        connections.close();
        let _ = timeout(DRAIN_TIMEOUT, connections.wait()).await;
    }
}

/// We hold the home's lock, so a socket that refuses is a dead daemon's. One that accepts is systemd's.
fn bind(home: &Home) -> io::Result<OwnedFd> {
    home.with_socket_path(|path| {
        match std::os::unix::net::UnixStream::connect(path) {
            Ok(_) => {
                return Err(io::Error::other(
                    "systemd listens there: use `systemctl --user start memd`",
                ));
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                fs::remove_file(path)?
            }
            Err(_) => {}
        }
        let options =
            ListenerOptions::new().name(path.to_fs_name::<GenericFilePath>()?).reclaim_name(false);
        let listener: uds_local_socket::Listener = options.create_sync_as()?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
        Ok(listener.into())
    })
}

struct Connection {
    stream: UnixStream,
    engine: Arc<Engine>,
    ports: Arc<Ports>,
    shutdown: CancellationToken,
}

impl Connection {
    async fn handle(mut self) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(2048);
        let header = timeout(REQUEST_TIMEOUT, self.read_frame(&mut bytes)).await??;
        if header.version > Version::OURS {
            info!(client = %header.version, "a newer client has come, so this daemon steps down");
            self.stream.write_all(&Header::REFUSAL.to_bytes()).await?;
            return self.stop();
        }
        if header.version.wire != Version::OURS.wire {
            return self.stream.write_all(&Header::REFUSAL.to_bytes()).await;
        }
        let Request { caller, action } = frame::decode(&bytes[HEADER_BYTES..])?;
        drop(bytes);

        let engine = self.engine.clone();
        engine.follow_config_file();
        match action {
            Action::Hook(hook) => match engine.hook(caller, &hook).await {
                Ok(mut answered) => {
                    let sent = self
                        .send(&Reply::Done {
                            output: std::mem::take(&mut answered.output),
                            notice: String::new(),
                        })
                        .await;
                    engine.after_hook(answered, sent.is_ok());
                    sent
                }
                Err(cause) => self.send(&Reply::Failed(format!("{cause:#}"))).await,
            },
            Action::Mcp => {
                self.send(&Reply::Done { output: String::new(), notice: String::new() }).await?;
                engine.arrive(&engine.admit(caller.clone())).await;
                mcp::serve(engine, caller, self.stream, &self.shutdown).await;
                Ok(())
            }
            Action::Command { command, .. } if matches!(*command, Command::Stop) => {
                let _ = self.send(&Reply::Stopping { pid: std::process::id() }).await;
                self.stop()
            }
            Action::Command { command, json } => {
                let (early, mut early_replies) = mpsc::channel(2);
                // An import maps each turn by where it was said.
                let caller = if matches!(*command, Command::Import(_)) {
                    caller
                } else {
                    engine.admit(caller)
                };
                let (ports, shutdown) = (self.ports.clone(), self.shutdown.clone());
                let mut outcome = std::pin::pin!(commands::run(
                    &engine, &ports, &caller, *command, json, early, &shutdown
                ));
                let outcome = loop {
                    tokio::select! {
                        biased;
                        Some(reply) = early_replies.recv() => self.send(&reply).await?,
                        outcome = &mut outcome => break outcome,
                    }
                };
                while let Ok(reply) = early_replies.try_recv() {
                    self.send(&reply).await?;
                }
                match outcome {
                    Ok((output, notice)) => self.finish(&output, notice).await,
                    Err(cause) => self.send(&Reply::Failed(format!("{cause:#}"))).await,
                }
            }
        }
    }

    /// The buffer grows with what arrives, not with what a header promises. Another version's body is not waited for.
    async fn read_frame(&mut self, bytes: &mut Vec<u8>) -> io::Result<Header> {
        loop {
            if let Some(header) = bytes.first_chunk().map(Header::parse).transpose()?
                && (header.version.wire != Version::OURS.wire
                    || bytes.len() >= HEADER_BYTES + header.body_bytes)
            {
                return Ok(header);
            }
            if self.stream.read_buf(bytes).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }

    async fn finish(&mut self, mut output: &str, notice: String) -> io::Result<()> {
        while output.len() > OUTPUT_CHUNK_BYTES {
            let (chunk, rest) = output.split_at(output.floor_char_boundary(OUTPUT_CHUNK_BYTES));
            self.send(&Reply::Output(chunk.into())).await?;
            output = rest;
        }
        self.send(&Reply::Done { output: output.into(), notice }).await
    }

    async fn send(&mut self, reply: &Reply) -> io::Result<()> {
        self.stream.write_all(&frame::encode(reply)?).await
    }

    /// The connection closes when the process ends, which is how the client knows.
    fn stop(self) -> io::Result<()> {
        self.shutdown.cancel();
        self.stream.into_std().map(std::mem::forget)
    }
}
