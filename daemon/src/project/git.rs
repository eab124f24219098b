//! The little of git's layout that tells one repository from another.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Git;

use super::real_path;

/// Changes when a repository is replaced or its config is rewritten.
pub type Stamp = (u64, i64, i64);

pub struct Repository {
    /// This worktree's own folder, with its `HEAD`.
    pub git_folder: PathBuf,
    /// The folder that all worktrees share.
    pub common_folder: PathBuf,
}

pub fn is_top(folder: &Path) -> bool {
    // In a folder like /tmp anybody can lay out a repository, and with it notes, around ours.
    let is_planted = |found: &fs::Metadata| {
        found.uid() != rustix::process::geteuid().as_raw()
            && folder.metadata().is_ok_and(|top| top.mode() & 0o1002 == 0o1002)
    };
    folder.join(".git").metadata().is_ok_and(|found| {
        (found.is_file() || folder.join(".git/HEAD").exists()) && !is_planted(&found)
    })
}

pub fn stamp(top: &Path) -> Option<Stamp> {
    let config = top.join(".git/config").metadata().ok();
    let config =
        config.or_else(|| Repository::open(top)?.common_folder.join("config").metadata().ok())?;
    Some((config.ino(), config.ctime(), config.ctime_nsec()))
}

pub fn branch(git_folder: &Path) -> Option<String> {
    let head = fs::read_to_string(git_folder.join("HEAD")).ok()?;
    // With reftables, HEAD names the impossible branch `.invalid`.
    head.trim()
        .strip_prefix("ref: refs/heads/")
        .filter(|name| !name.starts_with('.'))
        .map(String::from)
}

impl Repository {
    pub fn open(top: &Path) -> Option<Self> {
        let entry = top.join(".git");
        let git_folder = if entry.is_dir() {
            entry
        } else {
            real_path(&top.join(fs::read_to_string(entry).ok()?.strip_prefix("gitdir:")?.trim()))
        };
        let common = fs::read_to_string(git_folder.join("commondir")).ok();
        let common_folder = common
            .map_or_else(|| git_folder.clone(), |path| real_path(&git_folder.join(path.trim())));
        Some(Self { git_folder, common_folder })
    }

    /// The main worktree, or the repository itself if it is bare.
    pub fn main_folder(&self) -> &Path {
        self.common_folder
            .parent()
            .filter(|_| self.common_folder.ends_with(".git"))
            .unwrap_or(&self.common_folder)
    }

    /// The address of `origin`, else of the first remote.
    pub fn remote(&self) -> Option<String> {
        let config = fs::read_to_string(self.common_folder.join("config")).ok()?;
        let mut section = "";
        let mut first = None;
        for line in config.lines().map(str::trim) {
            if line.starts_with('[') {
                section = line;
            } else if let Some((key, address)) = line.split_once('=')
                && key.trim().eq_ignore_ascii_case("url")
                && section.starts_with("[remote ")
            {
                let address = address.trim().trim_matches('"').to_owned();
                if section.contains("\"origin\"") {
                    return Some(address);
                }
                first.get_or_insert(address);
            }
        }
        first
    }
}

/// `host/owner/name` for a network address, without scheme, credentials or port. `None` for a path.
pub fn normalised_remote(address: &str) -> Option<String> {
    let (authority, path) = match address.split_once("://") {
        Some(("file", _)) => return None,
        Some((_, rest)) => rest.split_once('/')?,
        None => address.split_once(':').filter(|(host, _)| !host.contains('/'))?,
    };
    let host = authority.rsplit('@').next()?.split(':').next()?;
    Some(format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git")).to_lowercase())
}

pub fn root_commit(common_folder: &Path) -> Option<String> {
    let arguments = ["--git-dir=.", "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--"];
    // Captured turns wait behind this, and must be searchable within a second.
    output_within(common_folder, &arguments, Duration::from_millis(500))?
        .lines()
        .next()
        .map(String::from)
}

/// `None` if git fails.
pub fn output(folder: &Path, arguments: &[&str]) -> Option<String> {
    output_within(folder, arguments, Duration::from_secs(20))
}

fn output_within(folder: &Path, arguments: &[&str], limit: Duration) -> Option<String> {
    Git { limit, ..Git::at(folder) }.text(arguments).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_is_one() {
        for address in [
            "git@example.com:Ada/api.git",
            "https://ada:pw@example.com/ada/api",
            "ssh://git@example.com:22/ada/api.git/",
        ] {
            assert_eq!(normalised_remote(address).as_deref(), Some("example.com/ada/api"));
        }
        assert_eq!(normalised_remote("/srv/git/a:b"), None);
    }
}
