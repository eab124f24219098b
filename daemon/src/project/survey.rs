//! Asking a repository whether cited files are still there, and whether branches are merged. This runs git.

use std::path::Path;

use super::git;

#[derive(Clone, Debug, PartialEq)]
pub struct CitedFile {
    pub path: String,
    /// From the repository's top. `None` until git was asked, and empty if it never was there.
    pub found_at: Option<String>,
    pub is_gone: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    pub name: String,
    /// Its last known commit, which is all that is left once it is deleted.
    pub tip: Option<String>,
    /// The commits at the last look. While they are the same, so is the answer.
    pub compared: Option<String>,
    pub is_merged: bool,
}

const TRUNKS: [&str; 3] = ["main", "master", "trunk"];

pub fn is_trunk(branch: &str) -> bool {
    TRUNKS.contains(&branch)
}

impl CitedFile {
    pub fn checked(&self, top: &Path) -> Self {
        // A memory may name a file from a package's folder, or by its name alone.
        let pattern = format!(":(glob)**/{}", self.path);
        let first_line = |arguments: &[&str]| {
            let lines = git::output(top, &[arguments, &["--", &pattern]].concat())?;
            Some(lines.lines().next().unwrap_or_default().to_owned())
        };
        let is_there =
            |path: &String| !path.is_empty() && top.join(path).symlink_metadata().is_ok();
        let found_at = match &self.found_at {
            _ if is_there(&self.path) => Some(self.path.clone()),
            Some(path) if path.is_empty() || self.is_gone || is_there(path) => Some(path.clone()),
            earlier => {
                first_line(&["ls-files"]).filter(is_there).or(earlier.clone()).or_else(|| {
                    first_line(&[
                        "log",
                        "--all",
                        "-1",
                        "--no-show-signature",
                        "--name-only",
                        "--format=",
                    ])
                })
            }
        };
        let file = Self { path: self.path.clone(), found_at, is_gone: false };
        Self { is_gone: file.is_gone_from(top), ..file }
    }

    pub fn is_gone_from(&self, top: &Path) -> bool {
        let found_at = self.found_at.as_ref().filter(|path| !path.is_empty());
        found_at.is_some_and(|path| top.join(path).symlink_metadata().is_err())
    }
}

/// The branches as they stand now.
pub fn checked_branches(top: &Path, branches: &[Branch]) -> Vec<Branch> {
    let list =
        ["for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/remotes/origin"];
    let references = branches.first().and_then(|_| git::output(top, &list)).unwrap_or_default();
    let commit = |reference: &str| {
        references.lines().find_map(|line| line.strip_prefix(reference)?.strip_prefix(' '))
    };
    let trunks = TRUNKS
        .iter()
        .flat_map(|name| [format!("refs/heads/{name}"), format!("refs/remotes/origin/{name}")]);
    let mut trunks: Vec<_> = trunks
        .chain(["refs/remotes/origin/HEAD".into()])
        .filter_map(|name| commit(&name))
        .collect();
    trunks.dedup();
    let check = |branch: &Branch| {
        let present = commit(&format!("refs/heads/{}", branch.name));
        let tip = present.map(String::from).or(branch.tip.clone());
        let compared = Some(format!("{present:?} {trunks:?}"));
        let is_merged = compared != branch.compared
            && trunks.iter().any(|trunk| {
                // A branch with no commit of its own yet is contained in the trunk, too.
                let contained = |tip: &str| {
                    has_own_commit(top, &branch.name, present.is_some()) && is_in(top, tip, trunk)
                };
                tip.as_deref().is_some_and(contained)
                    || present.is_none() && was_merged_by_name(top, &branch.name, trunk)
            });
        Branch { name: branch.name.clone(), tip, compared, is_merged }
    };
    branches.iter().map(check).collect()
}

fn has_own_commit(top: &Path, branch: &str, is_present: bool) -> bool {
    let moves = || {
        git::output(top, &["reflog", "show", "--format=%gs", &format!("refs/heads/{branch}"), "--"])
    };
    !is_present
        || moves().is_some_and(|moves| {
            moves.lines().any(|line| {
                !line.starts_with("branch: Created from") || line.ends_with(&format!("/{branch}"))
            })
        })
}

/// By ancestry or, after a squash or rebase, by the trunk having each file as the branch left it.
fn is_in(top: &Path, tip: &str, trunk: &str) -> bool {
    let changed = |range: &[&str]| {
        git::output(top, &[&["diff", "--name-only", "--no-renames"], range, &["--"]].concat())
    };
    let own_and_different = changed(&[&format!("{trunk}...{tip}")]).zip(changed(&[trunk, tip]));
    own_and_different.is_some_and(|(own, different)| {
        let different: foldhash::HashSet<_> = different.lines().collect();
        own.lines().all(|file| !different.contains(file))
    })
}

/// For a branch that was finished, merged and deleted between two looks.
fn was_merged_by_name(top: &Path, branch: &str, trunk: &str) -> bool {
    let merges = git::output(
        top,
        &["log", "--merges", "-200", "--no-show-signature", "--format=%s", trunk, "--"],
    );
    let moves = git::output(top, &["reflog", "show", "-200", "--format=%gs", "HEAD", "--"]);
    let names_it = |line: &str| {
        line.starts_with(&format!("merge {branch}:"))
            || line.starts_with(&format!("Merge branch '{branch}'"))
            || line.starts_with("Merge pull request") && line.ends_with(&format!("/{branch}"))
    };
    [merges, moves].iter().flatten().flat_map(|lines| lines.lines()).any(names_it)
}
