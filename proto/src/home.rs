//! Where memd keeps its files.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, path};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::platform;

pub const HOME_VARIABLE: &str = "MEMD_HOME";
const STORE_FILE: &str = "memd.db";
const SOCKET_FILE: &str = "memd.sock";
/// `sun_path` holds 104 bytes on the BSDs and 108 on Linux.
const MAX_SOCKET_PATH: usize = 100;

/// The folder of the socket and spool. It depends on `MEMD_HOME` or `HOME`
/// alone, because hosts strip other variables from their hooks.
#[derive(Clone, Debug)]
pub struct Home {
    pub state: PathBuf,
    /// `MEMD_HOME` chose it, and everything lives inside.
    pub is_explicit: bool,
}

/// The folders that follow XDG variables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Folders {
    pub config: PathBuf,
    pub data: PathBuf,
}

impl Home {
    pub fn from_environment() -> Result<Self> {
        Ok(match path_variable(HOME_VARIABLE) {
            Some(folder) => Self { state: path::absolute(folder)?, is_explicit: true },
            None => Self { state: user_home()?.join(".local/state/memd"), is_explicit: false },
        })
    }

    pub fn socket(&self) -> PathBuf {
        self.state.join(SOCKET_FILE)
    }

    pub fn spool(&self) -> PathBuf {
        self.state.join("spool")
    }

    pub fn log(&self) -> PathBuf {
        self.state.join("memd.log")
    }

    pub fn wirings(&self) -> PathBuf {
        self.state.join("hosts.json")
    }

    pub fn tokens(&self) -> PathBuf {
        self.state.join("tokens.json")
    }

    /// Present while systemd's units serve this home.
    pub fn systemd_marker(&self) -> PathBuf {
        self.state.join("systemd")
    }

    /// Calls `open` with a path to the socket that fits a socket address, however deep the home is.
    pub fn with_socket_path<T>(&self, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let socket = self.socket();
        if socket.as_os_str().len() <= MAX_SOCKET_PATH {
            return open(&socket);
        }
        let folder = File::open(&self.state)?;
        open(&platform::short_path(&folder).map_or(socket, |short| short.join(SOCKET_FILE)))
    }

    /// The lock that a daemon holds for as long as it lives, or `None` if one does.
    pub fn try_lock_daemon(&self) -> io::Result<Option<File>> {
        self.try_lock("memd.lock")
    }

    /// The lock that a client holds while it starts a daemon, or `None` if one does.
    pub fn try_lock_start(&self) -> io::Result<Option<File>> {
        self.try_lock("start.lock")
    }

    fn try_lock(&self, name: &str) -> io::Result<Option<File>> {
        let file =
            File::options().create(true).append(true).mode(0o600).open(self.state.join(name))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Creates the folders, and remembers them for callers without the XDG variables.
    /// A store that exists is never left behind for a new, empty one.
    pub fn folders(&self) -> Result<Folders> {
        create_private_folder(&self.state)?;
        if self.is_explicit {
            return Ok(Folders { config: self.state.clone(), data: self.state.clone() });
        }
        let record = self.state.join("folders.json");
        let known: Option<Folders> =
            fs::read(&record).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let xdg = |name| {
            path_variable(name).filter(|path| path.is_absolute()).map(|path| path.join("memd"))
        };
        let choose =
            |known: Option<&PathBuf>, file: &str, variable, default: &str| -> Result<PathBuf> {
                let in_use = known.filter(|folder| folder.join(file).exists()).cloned();
                let chosen = in_use.or(xdg(variable)).or(known.cloned());
                Ok(chosen.unwrap_or(user_home()?.join(default)))
            };
        let folders = Folders {
            config: choose(
                known.as_ref().map(|k| &k.config),
                "config.toml",
                "XDG_CONFIG_HOME",
                ".config/memd",
            )?,
            data: choose(
                known.as_ref().map(|k| &k.data),
                STORE_FILE,
                "XDG_DATA_HOME",
                ".local/share/memd",
            )?,
        };
        create_private_folder(&folders.data)?;
        if known.as_ref() != Some(&folders) {
            write_atomically(&record, &serde_json::to_vec(&folders)?)?;
        }
        Ok(folders)
    }
}

impl Folders {
    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn store(&self) -> PathBuf {
        self.data.join(STORE_FILE)
    }

    pub fn index(&self) -> PathBuf {
        self.data.join("index.bin")
    }

    pub fn word_vectors(&self) -> PathBuf {
        self.data.join("vectors.bin")
    }

    pub fn sync(&self) -> PathBuf {
        self.data.join("sync")
    }

    pub fn snapshots(&self) -> PathBuf {
        self.data.join("snapshots")
    }

    pub fn damaged(&self) -> PathBuf {
        self.data.join("damaged")
    }
}

pub fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// From `HOME` only: a static binary must not ask the user database.
pub fn user_home() -> Result<PathBuf> {
    path_variable("HOME").context("neither HOME nor MEMD_HOME is set")
}

/// A path in a file has met no shell.
pub fn expand_home(path: &Path) -> PathBuf {
    path.strip_prefix("~")
        .ok()
        .and_then(|rest| Some(user_home().ok()?.join(rest)))
        .unwrap_or_else(|| path.into())
}

pub fn create_private_folder(folder: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .and_then(|()| match fs::metadata(folder)?.permissions().mode() {
            mode if mode & 0o077 == 0 => Ok(()),
            mode => fs::set_permissions(folder, fs::Permissions::from_mode(mode & 0o700)),
        })
        .with_context(|| format!("can't create the private folder {}", folder.display()))
}

/// Replaces a file whole or not at all. The new file is private.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        draft.write_all(bytes)?;
        draft.as_file().sync_data()?;
        draft.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("can't write {}", path.display()))
}

/// A file time, or the present, as milliseconds since 1970.
pub fn unix_ms(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64)
}
