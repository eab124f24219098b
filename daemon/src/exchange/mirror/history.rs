//! The mirror's git history.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::project::Git;

/// Only these paths are looked at, so a commit does not cost more as the mirror grows.
pub fn commit(folder: &Path, paths: &BTreeSet<String>, message: &str) -> Result<()> {
    let git = signing(folder);
    if !folder.join(".git").exists() {
        git.text(&["init", "--quiet", "--initial-branch=main"])?;
    }
    let mut list = tempfile::tempfile()?;
    list.write_all(paths.iter().flat_map(|path| [path, "\0"]).collect::<String>().as_bytes())?;
    git.run(&["update-index", "--add", "--remove", "-z", "--stdin"], Some(list))?;
    let (tree, last) = (
        git.text(&["write-tree"])?,
        git.text(&["rev-parse", "HEAD", "HEAD^{tree}"]).unwrap_or_default(),
    );
    if last.ends_with(&tree) {
        return Ok(());
    }
    let parent = last.lines().take(1).flat_map(|commit| ["-p", commit]);
    let commit = git.text(
        &["commit-tree", tree.trim(), "-m", message].into_iter().chain(parent).collect::<Vec<_>>(),
    )?;
    git.text(&["update-ref", "HEAD", commit.trim()])?;
    git.text(&["gc", "--auto", "--quiet"]).map(drop)
}

/// Leaves one commit, of the files as they are.
pub fn purge(folder: &Path) -> Result<()> {
    let git = signing(folder);
    ensure!(folder.join(".git").exists(), "the mirror has no git history");
    git.text(&["add", "--update"])?;
    let commit = git.text(&[
        "commit-tree",
        git.text(&["write-tree"])?.trim(),
        "-m",
        "Start the history anew",
    ])?;
    git.text(&["update-ref", "HEAD", commit.trim()])?;
    git.text(&["reflog", "expire", "--expire=now", "--all"])?;
    git.text(&["gc", "--prune=now", "--quiet"])?;
    let others = git.text(&["for-each-ref", "--no-contains=HEAD", "--format=%(refname:short)"])?;
    ensure!(
        others.is_empty(),
        "these branches or tags of yours still hold the old history: {}",
        others.trim().replace('\n', ", ")
    );
    Ok(())
}

fn signing(folder: &Path) -> Git {
    let identity = ["AUTHOR", "COMMITTER"].map(|role| {
        [
            (format!("GIT_{role}_NAME"), "memd".into()),
            (format!("GIT_{role}_EMAIL"), "memd@localhost".into()),
        ]
    });
    Git { variables: identity.concat(), ..Git::at(folder) }
}
