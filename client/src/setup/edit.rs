//! Planned changes to the user's files.

use std::fs;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use memd_proto::home::write_atomically;
use memd_proto::input::read_text;

/// One edit for each file, however many things go into it.
#[derive(Default)]
pub struct Plan(Vec<Edit>);

impl Plan {
    pub fn open(&mut self, path: PathBuf) -> Result<&mut Edit> {
        Ok(match self.0.iter().position(|edit| edit.path == path) {
            Some(position) => &mut self.0[position],
            None => self.0.push_mut(Edit::open(path)?),
        })
    }

    pub fn changes(&self) -> impl Iterator<Item = &Edit> {
        self.0.iter().filter(|edit| edit.before != edit.after)
    }
}

pub struct Edit {
    pub path: PathBuf,
    /// `None` is a file that does not exist.
    pub before: Option<String>,
    pub after: Option<String>,
    /// Nothing in it is the user's, so it needs no backup.
    pub is_ours: bool,
}

impl Edit {
    /// An edit that changes nothing yet.
    fn open(path: PathBuf) -> Result<Self> {
        let before = match read_text(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            text => Some(text.with_context(|| format!("can't read {}", path.display()))?),
        };
        Ok(Self { path, after: before.clone(), before, is_ours: false })
    }

    pub fn describe(&self, is_dry_run: bool) -> String {
        let (planned, done) = match (&self.before, &self.after) {
            (None, _) => ("Would create", "Created"),
            (_, None) => ("Would delete", "Deleted"),
            _ => ("Would update", "Updated"),
        };
        format!("{} {}", if is_dry_run { planned } else { done }, self.path.display())
    }

    pub fn apply(&self) -> Result<()> {
        self.write().with_context(|| format!("can't change {}", self.path.display()))
    }

    fn write(&self) -> Result<()> {
        let Some(text) = &self.after else { return self.delete() };
        if self.before.is_none() {
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(self.path.parent().unwrap_or(Path::new(".")))?;
            // It may be a link to a file that is not there yet.
            let linked =
                fs::read_link(&self.path).map(|target| self.path.with_file_name("").join(target));
            return write_atomically(linked.as_ref().unwrap_or(&self.path), text.as_bytes());
        }
        let backup = self.path.with_added_extension("before-memd");
        if !self.is_ours && !backup.exists() {
            fs::copy(&self.path, backup)?;
        }
        // Dotfile managers link these files; the link must stay a link.
        let target = fs::canonicalize(&self.path)?;
        let permissions = fs::metadata(&target)?.permissions();
        write_atomically(&target, text.as_bytes())?;
        Ok(fs::set_permissions(&target, permissions)?)
    }

    /// A plugin's own folder goes with its last file.
    fn delete(&self) -> Result<()> {
        fs::remove_file(&self.path)?;
        for folder in self.path.ancestors().skip(1).take_while(|folder| folder.ends_with("memd")) {
            let _ = fs::remove_dir_all(folder.join("__pycache__"));
            let _ = fs::remove_dir(folder);
        }
        Ok(())
    }
}
