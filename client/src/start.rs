//! Starting the daemon, once, however many clients want it at the same moment.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::{env, io};

use anyhow::{Context, Result, bail};
use memd_proto::home::{HOME_VARIABLE, Home, create_private_folder};

use crate::setup::systemd;

/// All that the daemon inherits. An API key of the caller's must not be among them.
const KEPT_VARIABLES: &[&str] = &[
    "HOME",
    "PATH",
    "USER",
    "LOGNAME",
    "LANG",
    "TZ",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "AGY_BIN",
    "AGY_MEMORY_MODEL",
    "AGY_MEMORY_INACTIVITY_SECONDS",
    "AGY_MEMORY_MAX_WAIT_SECONDS",
    "AGY_MEMORY_TELEGRAM_CHAT_ID",
];

pub struct Starter<'a> {
    home: &'a Home,
    turn: Option<File>,
    has_asked_systemd: bool,
    daemon: Option<Child>,
}

impl<'a> Starter<'a> {
    pub fn new(home: &'a Home) -> Self {
        Self { home, turn: None, has_asked_systemd: false, daemon: None }
    }

    /// Takes the next step towards a daemon that listens, without waiting for it.
    pub fn advance(&mut self) -> Result<()> {
        if let Some(daemon) = &mut self.daemon {
            if daemon.try_wait()?.is_none() {
                return Ok(());
            }
            let complaint = io::read_to_string(daemon.stderr.take().expect("stderr is piped"))?;
            self.daemon = None;
            if !is_running(self.home)? {
                bail!("memd could not start: {}", complaint.trim().trim_start_matches("memd: "));
            }
        }
        if self.turn.is_none() {
            create_private_folder(&self.home.state)?;
            self.turn = self
                .home
                .try_lock_start()
                .with_context(|| format!("can't start memd in {}", self.home.state.display()))?;
        }
        if self.turn.is_none() || is_running(self.home)? {
            return Ok(());
        }
        if !self.has_asked_systemd && self.home.systemd_marker().exists() {
            self.has_asked_systemd = true;
            if systemd::start_socket() {
                return Ok(());
            }
        }
        self.daemon = Some(spawn_detached(self.home)?);
        Ok(())
    }
}

pub fn is_running(home: &Home) -> Result<bool> {
    match home.try_lock_daemon() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        lock => Ok(lock.context("can't tell whether memd is running")?.is_none()),
    }
}

pub fn daemon_path() -> Result<PathBuf> {
    Ok(env::current_exe().context("can't tell where memctl is")?.with_file_name("memd"))
}

fn spawn_detached(home: &Home) -> Result<Child> {
    let path = daemon_path()?;
    let mut command = Command::new(&path);
    command.arg("--detached").current_dir("/").env_clear();
    command.envs(KEPT_VARIABLES.iter().filter_map(|&name| Some((name, env::var_os(name)?))));
    if home.is_explicit {
        command.env(HOME_VARIABLE, &home.state);
    }
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    // A host waits until every pipe that it gave its hook is closed.
    close_fds::set_fds_cloexec(3, &[]);
    #[expect(unsafe_code)]
    // SAFETY: setsid is async-signal-safe.
    unsafe {
        command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?))
    };
    command.spawn().with_context(|| format!("can't run {}", path.display()))
}
