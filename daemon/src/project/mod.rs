//! Which project and branch a folder is.
//!
//! Everything a hook needs is read from git's own files. No hook waits
//! for git itself.

mod git;
mod identity;
mod run_git;
mod survey;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use memd_proto::message::{DEFAULT_NAMESPACE, NamedProject};
use parking_lot::Mutex;

use crate::config::{Config, Folder, Namespace};
pub use identity::{
    Identity, folders_of, is_repository, portable, recognise_imported, recognise_synced,
};
pub use run_git::Git;
pub use survey::{Branch, CitedFile, checked_branches, is_trunk};

/// Where a folder is, as far as memory goes.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// `None` in the home folder, which is no project.
    pub identity: Option<Arc<Identity>>,
    git_folder: Option<PathBuf>,
    folder: PathBuf,
    named: Option<NamedProject>,
}

impl Place {
    pub fn named(project: &NamedProject) -> Self {
        let identity = Some(Arc::new(Identity::of_name(project)));
        Self { identity, named: Some(project.clone()), ..Self::default() }
    }

    /// The top of its worktree.
    pub fn top(&self) -> Option<&Path> {
        self.is_repository().then(|| top_of(&self.folder)).flatten()
    }

    /// Whether what is added here by hand belongs to its project.
    pub fn owns_additions(&self) -> bool {
        self.is_repository() || self.named.is_some()
    }

    /// Whether private life is kept out of what is injected here.
    pub fn is_for_work(&self) -> bool {
        self.is_repository() || self.named.as_ref().is_some_and(|it| it.is_repository)
    }

    pub fn is_repository(&self) -> bool {
        self.git_folder.is_some()
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn is_excluded_by(&self, config: &Config) -> bool {
        config.capture.excluded_folders.iter().any(|folder| self.is_within(folder))
    }

    /// A worktree or local clone is also where its repository is.
    pub fn is_within(&self, folder: &Folder) -> bool {
        let homes = self.identity.iter().flat_map(|identity| identity.folders());
        homes.chain([self.folder.as_path()]).any(|path| folder.holds(path))
    }

    /// The namespace that a caller here is in: the one that it asked for or, if that is the default, the one mapped here.
    pub fn namespace<'a>(&self, config: &'a Config, asked: &'a str) -> &'a str {
        let remote =
            self.identity.as_ref().and_then(|identity| identity.remote()).unwrap_or_default();
        let holds_remote = |written: &String| {
            let mapped = git::normalised_remote(written).unwrap_or_else(|| written.to_lowercase());
            let mapped = mapped.trim_end_matches(['/', '*']).trim_end_matches(".git");
            (!mapped.is_empty() && Path::new(remote).starts_with(mapped))
                .then_some((false, mapped.len()))
        };
        // A folder goes before a remote, and the narrower before the wider.
        let closeness = |settings: &Namespace| {
            let folders = settings.folders.iter().filter(|folder| self.is_within(folder));
            folders
                .map(|folder| (true, folder.depth()))
                .chain(settings.remotes.iter().filter_map(holds_remote))
                .max()
        };
        let mapped = config.namespaces.iter().filter(|_| asked == DEFAULT_NAMESPACE);
        mapped
            .filter_map(|(name, settings)| Some((closeness(settings)?, name.as_str())))
            .max()
            .map_or(asked, |(_, name)| name)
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
                named: None,
            },
            None => {
                let folder = real_path(folder);
                let identity =
                    (!self.is_no_project(&folder)).then(|| Arc::new(Identity::of_folder(&folder)));
                Place { identity, folder, ..Place::default() }
            }
        };
        let mut cache = self.cache.lock();
        if cache.len() >= Self::MAX_CACHED {
            cache.clear();
        }
        cache.insert(folder.into(), (top.and_then(git::stamp), place.clone()));
        place
    }

    /// As `Place::namespace`, without looking at the folder if nothing is mapped.
    pub fn namespace_at<'a>(&self, folder: &Path, config: &'a Config, asked: &'a str) -> &'a str {
        if config.namespaces.is_empty() {
            asked
        } else {
            self.locate(folder).namespace(config, asked)
        }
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
