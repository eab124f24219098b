//! The branch on the remote, through a bare repository with no files checked out.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use memd_proto::home::create_private_folder;

use super::Settings;
use super::files::FileId;
use crate::project::Git;

const TIP: &str = "refs/heads/remote";
const DRAFT: &str = "refs/heads/draft";
const MAX_FILE_BYTES: usize = 256 << 20;

pub struct Branch {
    git: Git,
    remote: String,
    name: String,
}

/// A commit in the making.
pub struct Draft {
    files: BufWriter<File>,
    pub count: u32,
}

/// Fit for a branch's name and a folder's.
pub fn plain(namespace: &str) -> String {
    percent_encoding::utf8_percent_encode(namespace, percent_encoding::NON_ALPHANUMERIC)
        .to_string()
        .replace("%2D", "-")
}

impl Branch {
    pub fn open(repository: &Path, namespace: &str, settings: &Settings) -> Result<Self> {
        let variables = settings
            .variables
            .iter()
            .cloned()
            .chain([("GIT_DIR".into(), repository.to_string_lossy().into_owned())]);
        let git = Git { variables: variables.collect(), ..Git::at(repository) };
        if !repository.join("HEAD").exists() {
            create_private_folder(repository)?;
            git.text(&["init", "--quiet", "--bare"])?;
        }
        Ok(Self {
            git,
            remote: settings.remote.clone(),
            name: format!("refs/heads/memd/{}", plain(namespace)),
        })
    }

    /// `None` if the remote has no such branch yet.
    pub fn fetch(&self) -> Result<Option<String>> {
        match self.git.text(&[
            "fetch",
            "--quiet",
            "--no-tags",
            "--",
            &self.remote,
            &format!("+{}:{TIP}", self.name),
        ]) {
            Err(error) if error.to_string().contains("couldn't find remote ref") => Ok(None),
            fetched => {
                fetched.and_then(|_| Ok(Some(self.git.text(&["rev-parse", TIP])?.trim().into())))
            }
        }
    }

    pub fn follows(&self, earlier: &str, tip: &str) -> bool {
        earlier == tip || self.git.text(&["merge-base", "--is-ancestor", earlier, tip]).is_ok()
    }

    /// The files that differ from an earlier commit, or all.
    pub fn paths(&self, earlier: Option<&str>, tip: &str) -> Result<Vec<String>> {
        let listed = match earlier {
            Some(earlier) if earlier == tip => String::new(),
            Some(earlier) => {
                self.git.text(&["diff-tree", "-r", "--name-only", "--no-renames", earlier, tip])?
            }
            None => self.git.text(&["ls-tree", "-r", "--name-only", tip])?,
        };
        Ok(listed.lines().map(String::from).collect())
    }

    pub fn read_files(
        &self,
        tip: Option<&str>,
        ids: &[FileId],
    ) -> Result<impl Iterator<Item = Result<String>> + use<>> {
        self.read(tip, &ids.iter().map(|id| id.path()).collect::<Vec<_>>())
    }

    /// Each of these files in turn; empty if it is not there.
    pub fn read(
        &self,
        tip: Option<&str>,
        paths: &[String],
    ) -> Result<impl Iterator<Item = Result<String>> + use<>> {
        let mut output = None;
        if let Some(tip) = tip.filter(|_| !paths.is_empty()) {
            let mut list = tempfile::tempfile()?;
            list.write_all(
                paths.iter().map(|path| format!("{tip}:{path}\n")).collect::<String>().as_bytes(),
            )?;
            output = Some(BufReader::new(self.git.run(&["cat-file", "--batch"], Some(list))?));
        }
        Ok((0..paths.len()).map(move |_| output.as_mut().map_or(Ok(String::new()), next_file)))
    }

    /// Fails if the remote's branch is no longer at `tip`. With `is_alone`, the new commit has no history.
    pub fn push(
        &self,
        tip: Option<&str>,
        draft: Draft,
        is_alone: bool,
        now_ms: i64,
    ) -> Result<String> {
        let (message, mut script) =
            (format!("Sync {} file(s)", draft.count), tempfile::tempfile()?);
        write!(
            script,
            "commit {DRAFT}\ncommitter memd <memd@localhost> {} +0000\ndata {}\n{message}\n",
            now_ms / 1000,
            message.len()
        )?;
        match tip {
            Some(tip) if is_alone => writeln!(
                script,
                "M 040000 {} \"\"",
                self.git.text(&["rev-parse", &format!("{tip}^{{tree}}")])?.trim()
            )?,
            Some(tip) => writeln!(script, "from {tip}")?,
            None => {}
        }
        let mut files = draft.files.into_inner()?;
        std::io::Seek::rewind(&mut files)?;
        std::io::copy(&mut files, &mut script)?;
        self.git.run(&["fast-import", "--quiet", "--force"], Some(script))?;
        let lease = format!("--force-with-lease={}:{}", self.name, tip.unwrap_or_default());
        self.git.text(&[
            "push",
            "--quiet",
            &lease,
            "--",
            &self.remote,
            &format!("{DRAFT}:{}", self.name),
        ])?;
        self.git.text(&["update-ref", TIP, DRAFT])?;
        Ok(self.git.text(&["rev-parse", TIP])?.trim().into())
    }

    /// Deletes what only a history that has been replaced had.
    pub fn prune(&self) -> Result<()> {
        self.git.text(&["update-ref", "-d", DRAFT])?;
        self.git.text(&["gc", "--prune=now", "--quiet"]).map(drop)
    }
}

impl Draft {
    pub fn new() -> Result<Self> {
        Ok(Self { files: BufWriter::new(tempfile::tempfile()?), count: 0 })
    }

    pub fn put(&mut self, path: &str, text: &str) -> Result<()> {
        self.count += 1;
        Ok(writeln!(self.files, "M 100644 inline {path}\ndata {}\n{text}", text.len())?)
    }
}

fn next_file(output: &mut BufReader<File>) -> Result<String> {
    let mut head = String::new();
    output.read_line(&mut head)?;
    if head.ends_with(" missing\n") {
        return Ok(String::new());
    }
    let size: usize = head
        .split_whitespace()
        .last()
        .unwrap_or_default()
        .parse()
        .context("git's answer was cut off")?;
    ensure!(
        size <= MAX_FILE_BYTES,
        "a file on the remote is over the limit of {} MiB",
        MAX_FILE_BYTES >> 20
    );
    let mut bytes = vec![0; size + 1];
    output.read_exact(&mut bytes)?;
    bytes.pop();
    Ok(String::from_utf8(bytes)?)
}
