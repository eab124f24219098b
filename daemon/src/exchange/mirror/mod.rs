//! The mirror: a Markdown file for each current memory, kept in step both ways.

mod edit;
mod history;
mod links;
mod names;
mod note;
mod reading;
mod writing;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use memd_proto::home::create_private_folder;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::watch::Watch;
use crate::config::Clock;
use crate::model::Uid;
use crate::store::{RowId, Store};
use crate::write::{Desk, Writer};

const TOPIC: &str = "mirror";
/// While it is there, so is the folder.
const MARKER: &str = "README.md";
const RETRY_PAUSE: Duration = Duration::from_secs(10);
const MAX_PROBLEMS_SHOWN: usize = 5;

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    pub folder: PathBuf,
    pub has_git: bool,
    /// The last change that the files show. `None` until they are all written.
    cursor: Option<RowId>,
}

#[derive(Clone)]
pub struct Mirrors(Arc<Shared>);

struct Shared {
    writer: Writer,
    clock: Clock,
    store_file: PathBuf,
    has_news: Arc<Notify>,
    watch: Watch,
    /// By namespace. Held for a pass.
    mirrors: Mutex<BTreeMap<String, Mirror>>,
    /// The same, for those who can't wait for a pass.
    status: Mutex<(BTreeMap<String, Settings>, Vec<String>)>,
}

struct Mirror {
    namespace: String,
    settings: Settings,
    /// False at first, and after the folder was away or a pass failed. Every file is then read.
    is_in_step: bool,
    /// By path; the folder's own under the empty one.
    problems: BTreeMap<String, String>,
}

/// One round of reading edits and writing changes, on a thread that may block.
struct Pass<'a> {
    mirror: &'a mut Mirror,
    shared: &'a Shared,
    store: Store,
    device: Uid,
    /// Where memories' files were before they were moved or deleted.
    former_paths: BTreeMap<Uid, String>,
    /// Changed by the user, for the next commit.
    uncommitted: BTreeSet<String>,
    /// Their files have missed a change.
    behind: Vec<Uid>,
}

impl Mirrors {
    pub fn open(
        writer: Writer,
        clock: Clock,
        store: &Store,
        store_file: PathBuf,
        has_news: Arc<Notify>,
    ) -> Result<Self> {
        let all = store.choices::<Settings>(TOPIC)?;
        let mirrors = all
            .iter()
            .map(|(namespace, settings)| {
                (namespace.clone(), Mirror::new(namespace, settings.clone()))
            })
            .collect::<BTreeMap<_, _>>();
        Ok(Self(Arc::new(Shared {
            writer,
            clock,
            store_file,
            has_news,
            watch: Watch::default(),
            mirrors: mirrors.into(),
            status: (all, Vec::new()).into(),
        })))
    }

    pub async fn run(&self) {
        let mut edited = BTreeSet::new();
        loop {
            let is_stuck = !self.catch_up(std::mem::take(&mut edited)).await;
            tokio::select! {
                () = self.0.has_news.notified() => {}
                () = self.0.watch.stirs() => edited = self.0.watch.settled().await,
                () = tokio::time::sleep(RETRY_PAUSE), if is_stuck => {}
            }
        }
    }

    /// Reads what is at these paths, and writes what has changed. False if a mirror could not be kept up.
    pub async fn catch_up(&self, edited: BTreeSet<PathBuf>) -> bool {
        if self.0.status.lock().0.is_empty() {
            return true;
        }
        let pass = move |shared: &Shared, mirrors: &mut BTreeMap<String, Mirror>| {
            mirrors.values_mut().for_each(|mirror| drop(mirror.pass(shared, &edited)));
            Ok(mirrors.values().all(|mirror| mirror.is_in_step))
        };
        self.apart(pass).await.unwrap_or(false)
    }

    pub fn settings(&self, namespace: &str) -> Option<Settings> {
        self.0.status.lock().0.get(namespace).cloned()
    }

    pub fn problems(&self) -> Vec<String> {
        self.0.status.lock().1.clone()
    }

    /// Starts one, or writes again what is missing from it.
    pub async fn start(&self, namespace: String, folder: PathBuf, has_git: bool) -> Result<()> {
        self.apart(move |shared, mirrors| {
            if !folder.exists() {
                create_private_folder(&folder)?;
            }
            let folder = folder.canonicalize()?;
            let others = mirrors.values().filter(|it| it.namespace != namespace).map(|it| &it.settings.folder);
            ensure!(!others.into_iter().any(|other| other.starts_with(&folder) || folder.starts_with(other)), "another namespace is mirrored there");
            let mut entries = fs::read_dir(&folder).with_context(|| format!("can't read {}", folder.display()))?.flatten();
            let is_empty = entries.all(|entry| entry.file_name().to_string_lossy().starts_with('.'));
            let is_own = mirrors.get(&namespace).is_some_and(|it| it.settings.folder == folder);
            ensure!(
                is_empty || is_own || marks(&folder, &namespace),
                "{} is not empty, and every note in it would become a memory: choose a new folder inside it, or use `memctl import`",
                folder.display()
            );
            if !is_own || !marks(&folder, &namespace) {
                let namespace = namespace.clone();
                shared.writer.run_blocking(move |desk| desk.store.remove_mirror_files(&namespace))?;
            }
            fs::write(folder.join(MARKER), marker_text(&namespace))?;
            let mut mirror = Mirror::new(&namespace, Settings { folder, has_git, cursor: None });
            let outcome = mirror.pass(shared, &BTreeSet::new());
            mirrors.insert(namespace, mirror).filter(|_| !is_own).inspect(|old| shared.watch.remove(&old.settings.folder));
            outcome
        })
        .await
    }

    pub async fn stop(&self, namespace: String) -> Result<()> {
        self.apart(move |shared, mirrors| {
            mirrors.remove(&namespace).inspect(|old| shared.watch.remove(&old.settings.folder));
            shared.writer.run_blocking(move |desk: &mut Desk| {
                desk.store.set_choice(TOPIC, &namespace, None::<&Settings>)?;
                desk.store.remove_mirror_files(&namespace)
            })
        })
        .await
    }

    /// Reads every file now. With `purges`, the git history then starts anew.
    pub async fn refresh(&self, namespace: String, purges: bool) -> Result<()> {
        self.apart(move |shared, mirrors| {
            let mirror = mirrors
                .get_mut(&namespace)
                .context("there is no mirror yet: `memctl mirror DIR` starts one")?;
            mirror.pass(shared, &[mirror.settings.folder.clone()].into())?;
            if purges { history::purge(&mirror.settings.folder) } else { Ok(()) }
        })
        .await
    }

    async fn apart<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Shared, &mut BTreeMap<String, Mirror>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.0.clone();
        let run = move || {
            let mut mirrors = shared.mirrors.lock();
            let outcome = work(&shared, &mut mirrors);
            let problems =
                mirrors.values().flat_map(|it| it.problems.values().take(MAX_PROBLEMS_SHOWN));
            let settings = mirrors
                .iter()
                .map(|(namespace, it)| (namespace.clone(), it.settings.clone()))
                .collect();
            *shared.status.lock() =
                (settings, problems.map(|problem| format!("The mirror: {problem}.")).collect());
            crate::platform::release_memory();
            outcome
        };
        tokio::task::spawn_blocking(run).await.context("the mirror failed inside memd")?
    }
}

impl Mirror {
    fn new(namespace: &str, settings: Settings) -> Self {
        Self { namespace: namespace.into(), settings, is_in_step: false, problems: BTreeMap::new() }
    }

    fn pass(&mut self, shared: &Shared, edited: &BTreeSet<PathBuf>) -> Result<()> {
        let folder = self.settings.folder.clone();
        let reads_all = !std::mem::take(&mut self.is_in_step)
            || edited.iter().any(|path| folder.starts_with(path));
        let inside = edited
            .iter()
            .filter_map(|path| Some(path.strip_prefix(&folder).ok()?.to_str()?.to_owned()));
        let paths: Vec<_> = if reads_all { vec![String::new()] } else { inside.collect() };
        self.problems.remove("");
        let mut work = || {
            ensure!(
                folder.join(MARKER).exists(),
                "{0} is gone, emptied or without its {MARKER}, so it waits and nothing is archived; `memctl mirror {0}` fills it again",
                folder.display()
            );
            if reads_all {
                shared.watch.add(&folder)?;
            }
            let store = Store::open_for_reading(&shared.store_file)?;
            let mut pass = Pass {
                device: store.device()?,
                store,
                mirror: self,
                shared,
                former_paths: BTreeMap::new(),
                uncommitted: BTreeSet::new(),
                behind: Vec::new(),
            };
            pass.read_edits(&paths)?;
            pass.write_changes()?;
            pass.write_leftovers()
        };
        let outcome = work();
        self.is_in_step = outcome.is_ok();
        outcome.inspect_err(|error| drop(self.problems.insert(String::new(), format!("{error:#}"))))
    }
}

/// The files of a mirror that are no memories.
pub(super) fn is_furniture(folder: &Path, file: &Path) -> bool {
    (file == folder.join(MARKER) || file.starts_with(folder.join(writing::LOG)))
        && fs::read_to_string(folder.join(MARKER)).is_ok_and(|it| it.contains("<!-- memd mirror: "))
}

fn marker_text(namespace: &str) -> String {
    format!("{}\n<!-- memd mirror: {namespace} -->\n", include_str!("readme.md"))
}

fn marks(folder: &Path, namespace: &str) -> bool {
    fs::read_to_string(folder.join(MARKER))
        .is_ok_and(|text| text.contains(&format!("<!-- memd mirror: {namespace} -->")))
}
