//! Running the git program.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use memd_proto::redact::redact;
use wait_timeout::ChildExt;

/// A repository's config must not make us run its programs, wait for a person, or leave work running.
const SETTINGS: [&str; 7] = [
    "core.fsmonitor=false",
    "core.quotePath=false",
    "core.hooksPath=/dev/null",
    "commit.gpgSign=false",
    "push.gpgSign=false",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
];

pub struct Git {
    pub folder: PathBuf,
    pub limit: Duration,
    pub variables: Vec<(String, String)>,
}

impl Git {
    pub fn at(folder: &Path) -> Self {
        Self { folder: folder.into(), limit: Duration::from_secs(300), variables: Vec::new() }
    }

    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(io::read_to_string(self.run(arguments, None)?)?)
    }

    /// Input and output are files, as a pipe would fill up while we wait.
    pub fn run(&self, arguments: &[&str], mut input: Option<File>) -> Result<File> {
        let (mut output, mut complaint) = (tempfile::tempfile()?, tempfile::tempfile()?);
        input.iter_mut().try_for_each(Seek::rewind)?;
        let mut git = Command::new("git");
        git.current_dir(&self.folder)
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .args(arguments);
        git.env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_NO_LAZY_FETCH", "1")
            .env("LC_ALL", "C")
            .envs(self.variables.iter().cloned());
        git.stdin(input.map_or(Stdio::null(), Stdio::from))
            .stdout(output.try_clone()?)
            .stderr(complaint.try_clone()?);
        let mut git = git.spawn().context("can't run git")?;
        match git.wait_timeout(self.limit)? {
            Some(status) if status.success() => Ok(output.rewind().map(|()| output)?),
            Some(_) => {
                complaint.rewind()?;
                let said = io::read_to_string(complaint).unwrap_or_default();
                bail!(
                    "git {} failed: {}",
                    arguments[0],
                    redact(&said.lines().take(3).collect::<Vec<_>>().join(" ")).trim()
                )
            }
            None => {
                git.kill().and_then(|()| git.wait())?;
                bail!("git {} took over {} seconds", arguments[0], self.limit.as_secs())
            }
        }
    }
}
