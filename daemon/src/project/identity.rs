//! Deciding whether a folder is a project that memd knows.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use memd_proto::home::unix_ms;
use memd_proto::message::NamedProject;

use super::git::{self, Repository};
use super::real_path;
use crate::model::{Project, Uid};

const REMOTE: &str = "remote:";
const FOLDER: &str = "folder:";
const ROOT: &str = "root:";
const HOME: &str = "home:";
/// Its uid on another machine.
const SYNCED: &str = "synced:";

/// The signs by which a project is recognised, each as the alias that the store keeps.
#[derive(Debug, Default)]
pub struct Identity {
    pub name: String,
    remote: Option<String>,
    /// The folder, and the local repositories that it was cloned from.
    folders: Vec<String>,
    /// Those repositories' inodes and birth times, which survive a rename.
    inodes: Vec<String>,
    common_folder: Option<PathBuf>,
    root: OnceLock<Option<String>>,
    /// Set once a reader has recognised it, and once the writer has recorded its aliases.
    pub recognised: OnceLock<Uid>,
    pub recorded: OnceLock<Project>,
}

impl Identity {
    const MAX_CLONE_CHAIN: usize = 4;

    pub(super) fn of_folder(folder: &Path) -> Self {
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { name, folders: vec![folder_alias(folder)], ..Self::default() }
    }

    pub(super) fn of_name(named: &NamedProject) -> Self {
        let project =
            Project { uid: Uid(named.uid), name: named.name.clone(), aliases: Vec::new() };
        Self { name: named.name.clone(), recorded: project.into(), ..Self::default() }
    }

    pub(super) fn of_repository(repository: &Repository) -> Self {
        let mut identity = Self::of_folder(repository.main_folder());
        identity.common_folder = Some(repository.common_folder.clone());

        identity.follow_remote(repository);
        identity
    }

    /// A clone of a local repository is whatever that one is.
    fn follow_remote(&mut self, repository: &Repository) {
        let inode = |folder: Metadata| {
            Some(format!("inode:{}:{}", folder.ino(), unix_ms(folder.created().ok()?)))
        };
        self.inodes.extend(repository.common_folder.metadata().ok().and_then(inode));
        let Some(address) = repository.remote() else { return };
        if let Some(remote) = git::normalised_remote(&address) {
            self.remote = Some(format!("{REMOTE}{remote}"));
            return;
        }
        let path = real_path(&repository.main_folder().join(address.trim_start_matches("file://")));
        let source = path.parent().filter(|_| path.ends_with(".git")).unwrap_or(&path);
        match Repository::open(source) {
            Some(origin) if self.folders.len() < Self::MAX_CLONE_CHAIN => {
                self.folders.push(folder_alias(origin.main_folder()));
                self.follow_remote(&origin);
            }
            None if source.exists() => self.remote = Some(format!("{REMOTE}{}", source.display())),
            _ => self.folders.push(folder_alias(source)),
        }
    }

    pub(super) fn remote(&self) -> Option<&str> {
        self.remote.as_ref()?.strip_prefix(REMOTE)
    }

    pub(super) fn folders(&self) -> impl Iterator<Item = &Path> {
        self.folders.iter().filter_map(|alias| alias.strip_prefix(FOLDER)).map(Path::new)
    }

    pub fn lacks_root(&self) -> bool {
        self.remote.is_none()
            && self.common_folder.is_some()
            && self.root.get().is_none()
            && self.recognised.get().is_none()
    }

    /// Runs git, once. A remote makes the root commit needless.
    pub fn learn_root(&self) {
        if let (None, Some(folder)) = (&self.remote, &self.common_folder) {
            self.root
                .get_or_init(|| git::root_commit(folder).map(|commit| format!("{ROOT}{commit}")));
        }
    }

    /// The known project that this is. `with_alias` lists the projects that have an alias.
    pub fn recognise(
        &self,
        with_alias: impl Fn(&str) -> Result<Vec<Project>>,
    ) -> Result<Option<Project>> {
        let has_remote =
            |project: &Project| project.aliases.iter().any(|alias| alias.starts_with(REMOTE));
        for alias in self.remote.iter().chain(&self.inodes).chain(&self.folders) {
            // Different remotes never merge. Nor does a new repository inherit from a clone that once had its path.
            let is_decisive = Some(alias) == self.remote.as_ref()
                || self.remote.is_none()
                    && (self.inodes.contains(alias) || self.common_folder.is_none());
            if let Some(project) = with_alias(alias)?.into_iter().find(|project| {
                is_decisive || !has_remote(project) && !self.only_shares_path_with(project, alias)
            }) {
                return Ok(Some(project));
            }
        }
        // Repositories made from one template share a root commit, so it counts only for one that has moved away.
        let has_moved = |project: &Project| folders_of(project).all(|folder| !folder.exists());
        let Some(Some(root)) = self.root.get() else { return Ok(None) };
        Ok(with_alias(root)?.into_iter().find(|project| !has_remote(project) && has_moved(project)))
    }

    /// The project that this very repository was before its remote changed.
    pub fn former_self(
        &self,
        with_alias: impl Fn(&str) -> Result<Vec<Project>>,
    ) -> Result<Option<Project>> {
        Ok(self
            .inodes
            .first()
            .map(|inode| with_alias(inode))
            .transpose()?
            .and_then(|mut it| it.pop()))
    }

    /// Whether the project is another repository that once had this one's folder.
    fn only_shares_path_with(&self, project: &Project, alias: &str) -> bool {
        let mut roots = project.aliases.iter().filter(|alias| alias.starts_with(ROOT)).peekable();
        let is_own_folder =
            self.folders.first().is_some_and(|own| own == alias) && !self.inodes.is_empty();
        is_own_folder
            && roots.peek().is_some()
            && roots.all(|root| Some(root) != self.root.get().and_then(Option::as_ref))
    }

    /// The project to record for it: the known one with this place's aliases added, or a new one.
    pub fn to_project(&self, known: Option<Project>) -> Project {
        let uid = || {
            self.remote
                .as_ref()
                .map_or_else(Uid::random, |remote| Uid::derived(&["project", remote]))
        };
        let mut project = known.unwrap_or_else(|| Project {
            uid: uid(),
            name: self.name.clone(),
            aliases: Vec::new(),
        });
        let root = self.root.get().into_iter().flatten();
        project.aliases.extend(
            self.remote.iter().chain(&self.inodes).chain(&self.folders).chain(root).cloned(),
        );
        project
    }
}

/// The known project that an imported one is: by its remote or, where neither has one, by its folder.
pub fn recognise_imported(
    project: &Project,
    with_alias: impl Fn(&str) -> Result<Vec<Project>>,
) -> Result<Option<Project>> {
    let aliases = |kind: &'static str| {
        project.aliases.iter().filter(move |alias| alias.starts_with(kind)).cloned()
    };
    let identity = Identity {
        remote: aliases(REMOTE).next(),
        folders: aliases(FOLDER).collect(),
        common_folder: Some(PathBuf::new()),
        ..Identity::default()
    };
    identity.recognise(with_alias)
}

/// With only the aliases that mean the same on another machine. A plain folder goes by its place in the home folder.
pub fn portable(project: &Project, home: &Path) -> Project {
    let own = project
        .aliases
        .iter()
        .filter(|alias| [REMOTE, ROOT, SYNCED].iter().any(|kind| alias.starts_with(kind)));
    let at_home = folders_of(project)
        .filter(|_| !is_repository(project))
        .filter_map(|folder| folder.strip_prefix(home).ok());
    Project {
        aliases: own
            .cloned()
            .chain(at_home.map(|rest| format!("{HOME}{}", rest.display())))
            .collect(),
        ..project.clone()
    }
}

/// What to record for a project of another machine: ours with its aliases added, or a new one.
pub fn recognise_synced(
    project: &Project,
    all_synced: &[Project],
    known: &[Project],
    home: &Path,
) -> Project {
    let localised = |alias: &String| {
        alias.strip_prefix(HOME).map_or(alias.clone(), |rest| folder_alias(&home.join(rest)))
    };
    let mut aliases: Vec<_> = project.aliases.iter().map(localised).collect();
    let (sign, has) = (
        |it: &Project| format!("{SYNCED}{}", it.uid),
        |it: &Project, kind| it.aliases.iter().any(|alias| alias.starts_with(kind)),
    );
    let shares = |it: &Project, kind| {
        aliases.iter().any(|alias| alias.starts_with(kind) && it.aliases.contains(alias))
    };
    let is_same = |it: &&Project| {
        it.uid == project.uid || it.aliases.contains(&sign(project)) || aliases.contains(&sign(it))
    };
    let is_in_same_place =
        |it: &&Project| shares(it, REMOTE) || shares(it, FOLDER) && !is_repository(it);
    // Repositories made from one template share a root commit, and then the name has to tell.
    let is_only = |among: &[Project]| among.iter().filter(|it| shares(it, ROOT)).count() == 1;
    let has_same_root = |it: &&Project| {
        shares(it, ROOT)
            && !has(it, REMOTE)
            && !has(project, REMOTE)
            && (it.name == project.name || is_only(all_synced) && is_only(known))
    };
    let ours = known
        .iter()
        .find(is_same)
        .or_else(|| known.iter().find(is_in_same_place))
        .or_else(|| known.iter().find(has_same_root));
    let uid = ours.map_or(project.uid, |it| it.uid);
    aliases.extend((uid != project.uid).then(|| sign(project)));
    Project { uid, name: project.name.clone(), aliases }
}

/// Where the project has been seen, on any machine.
pub fn folders_of(project: &Project) -> impl Iterator<Item = &Path> {
    project.aliases.iter().filter_map(|alias| alias.strip_prefix(FOLDER)).map(Path::new)
}

pub fn is_repository(project: &Project) -> bool {
    project.aliases.iter().any(|alias| !alias.starts_with(FOLDER) && !alias.starts_with(SYNCED))
}

fn folder_alias(folder: &Path) -> String {
    format!("{FOLDER}{}", folder.display())
}
