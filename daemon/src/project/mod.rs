//! Which project and branch a folder is.
//!
//! Everything a hook needs is read from git's own files. Git itself is
//! run only off the query path.

mod git;
mod identity;
mod survey;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::config::Folder;
pub use identity::{Identity, folders_of, recognise_imported};
pub use survey::{Branch, CitedFile, checked_branches, is_trunk};

/// Where a folder is, as far as memory goes.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// `None` in the home folder, which is no project.
    pub identity: Option<Arc<Identity>>,
    git_folder: Option<PathBuf>,
    folder: PathBuf,
}

impl Place {
    pub fn is_repository(&self) -> bool {
        self.git_folder.is_some()
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A worktree or local clone is also where its repository is.
    pub fn is_within(&self, folder: &Folder) -> bool {
        let homes = self.identity.iter().flat_map(|identity| identity.folders());
        homes.chain([self.folder.as_path()]).any(|path| folder.holds(path))
    }

    pub fn branch(&self) -> Option<String> {
        git::branch(self.git_folder.as_ref()?)
    }
}

pub struct Locator {
    user_home: Option<PathBuf>,
    cache: Mutex<HashMap<PathBuf, (Option<git::Stamp>, Place)>>,
}

impl Locator {
    const MAX_CACHED: usize = 512;

    pub fn new(user_home: Option<PathBuf>) -> Self {
        Self { user_home: user_home.map(|home| real_path(&home)), cache: Mutex::default() }
    }

    /// A cached answer is checked with a few `stat` calls, so `git init` and a new remote count at once.
    pub fn locate(&self, folder: &Path) -> Place {
        // A repository of dotfiles at home must not swallow every folder below it.
        let top = folder
            .ancestors()
            .take_while(|&above| !self.is_no_project(above))
            .find(|above| git::is_top(above));
        if let Some((stamp, place)) = self.cache.lock().get(folder)
            && *stamp == top.and_then(git::stamp)
        {
            return place.clone();
        }

        let place = match top.map(real_path).as_deref().and_then(git::Repository::open) {
            Some(repository) => Place {
                identity: Some(Arc::new(Identity::of_repository(&repository))),
                git_folder: Some(repository.git_folder),
                folder: real_path(folder),
            },
            None => {
                let folder = real_path(folder);
                let identity =
                    (!self.is_no_project(&folder)).then(|| Arc::new(Identity::of_folder(&folder)));
                Place { identity, git_folder: None, folder }
            }
        };
        let mut cache = self.cache.lock();
        if cache.len() >= Self::MAX_CACHED {
            cache.clear();
        }
        cache.insert(folder.into(), (top.and_then(git::stamp), place.clone()));
        place
    }

    /// Where a conversation is that began in one folder and has moved to another. An agent
    /// that changes into a subfolder is still in the same project, unless that is a repository.
    pub fn locate_moved(&self, began_in: impl FnOnce() -> Option<String>, folder: &Path) -> Place {
        let place = self.locate(folder);
        let began_in = (!place.is_repository()).then(began_in).flatten();
        began_in
            .filter(|began_in| folder.starts_with(began_in))
            .map_or(place, |began_in| self.locate(began_in.as_ref()))
    }

    fn is_no_project(&self, folder: &Path) -> bool {
        folder.parent().is_none() || Some(folder) == self.user_home.as_deref()
    }
}

/// The top of the worktree that the folder is in.
pub fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| git::is_top(above)).filter(|_| folder.exists())
}

/// An imported turn can name a folder that is not on this machine.
fn real_path(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.into())
}
