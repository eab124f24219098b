//! A repository's `ai-memory/` folder, as that project's memory. It comes with a clone, so it is only ever data.

mod append;
mod sections;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use memd_proto::home::unix_ms;
use parking_lot::Mutex;
use tracing::warn;
use walkdir::WalkDir;

pub use append::perform;

use super::watch::Watch;
use crate::model::{Actor, Memory, Uid};
use crate::project::Place;
use crate::write::{Batch, Desk, Writer};

pub const FOLDER: &str = "ai-memory";
const MAX_FILES: usize = 5000;
const MAX_FILE_MIB: u64 = 2;
const MAX_TOTAL_BYTES: u64 = 32 << 20;
const MAX_FOLLOWED: usize = 64;

/// Each file's length and time, by its path in the folder.
type Stamps = BTreeMap<String, (u64, SystemTime)>;
/// The stamp of a file that is to be tried again.
const UNREAD: (u64, SystemTime) = (0, SystemTime::UNIX_EPOCH);

struct Followed {
    namespace: String,
    place: Place,
    folder: PathBuf,
    /// As they were last read.
    stamps: Mutex<Option<Stamps>>,
    /// The memories that its files have, by their title.
    sections: Mutex<HashMap<String, HashSet<Uid>>>,
    problem: Mutex<Option<String>>,
}

pub struct Team {
    writer: Writer,
    watch: Watch,
    /// The latest first.
    followed: Mutex<Vec<Arc<Followed>>>,
    /// By namespace and folder: checkouts that are known to have no notes.
    bare: Mutex<HashSet<(String, PathBuf)>>,
}

impl Team {
    pub fn new(writer: Writer) -> Self {
        Self { writer, watch: Watch::default(), followed: Mutex::default(), bare: Mutex::default() }
    }

    pub async fn run(&self) {
        loop {
            self.watch.stirs().await;
            let paths = self.watch.settled().await;
            let followed = self.followed.lock().clone();
            for it in followed.into_iter().filter(|it| {
                paths.iter().any(|path| path.starts_with(&it.folder) || it.folder.starts_with(path))
            }) {
                // A folder that was replaced has lost its watch, and is taken up anew at the next visit.
                if self.watch.add(&it.folder).is_err() {
                    self.followed.lock().retain(|other| !Arc::ptr_eq(other, &it));
                }
                self.refresh(it).await;
            }
        }
    }

    /// Reads the place's notes if they are not followed yet, or if `is_stale`.
    pub async fn visit(
        &self,
        namespace: &str,
        place: Place,
        is_stale: bool,
        has_stored_notes: impl FnOnce(&Place) -> bool,
    ) {
        let Some(folder) = place.top().map(|top| top.join(FOLDER)) else { return };
        if !folder.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            // It may have gone while the daemon was down.
            let is_first = self.bare.lock().insert((namespace.into(), folder.clone()));
            if is_first && has_stored_notes(&place) {
                self.refresh(Followed::new(namespace, place, folder, None)).await;
            }
            return;
        }
        let known = {
            let mut followed = self.followed.lock();
            let at =
                followed.iter().position(|it| it.folder == folder && it.namespace == namespace);
            at.map(|at| {
                followed[..=at].rotate_right(1);
                followed[0].clone()
            })
        };
        let followed = match known {
            Some(_) if !is_stale => return,
            Some(known) => known,
            None => {
                let problem = self.watch.add(&folder).err().map(|error| format!("{error:#}"));
                self.bare.lock().remove(&(namespace.into(), folder.clone()));
                let new = Followed::new(namespace, place, folder, problem);
                let mut followed = self.followed.lock();
                followed.insert(0, new.clone());
                let kept = followed.len().min(MAX_FOLLOWED);
                followed.drain(kept..).for_each(|old| self.watch.remove(&old.folder));
                new
            }
        };
        self.refresh(followed).await;
    }

    pub fn problems(&self) -> Vec<String> {
        let followed = self.followed.lock();
        followed
            .iter()
            .filter_map(|it| {
                Some(format!("Not all team notes are read: {}.", it.problem.lock().as_ref()?))
            })
            .collect()
    }

    async fn refresh(&self, followed: Arc<Followed>) {
        let (writer, all) = (self.writer.clone(), self.followed.lock().clone());
        let read = move || followed.read(&writer, all);
        if !matches!(tokio::task::spawn_blocking(read).await, Ok(Ok(()))) {
            warn!("a repository's team notes were not stored");
        }
    }
}

impl Followed {
    fn new(namespace: &str, place: Place, folder: PathBuf, problem: Option<String>) -> Arc<Self> {
        let (stamps, sections) = Default::default();
        Arc::new(Self {
            namespace: namespace.into(),
            place,
            folder,
            stamps,
            sections,
            problem: problem.into(),
        })
    }

    /// Blocks. Only the files that have changed are read. A section stays while any of `checkouts` has it.
    fn read(self: &Arc<Self>, writer: &Writer, checkouts: Vec<Arc<Self>>) -> Result<()> {
        let (mut known, (mut stamps, mut problem)) = (self.stamps.lock(), stamps(&self.folder));
        if known.as_ref() == Some(&stamps) {
            return Ok(());
        }
        let mut changed = Vec::new();
        for (path, stamp) in stamps
            .iter_mut()
            .filter(|(path, stamp)| known.as_ref().and_then(|it| it.get(*path)) != Some(stamp))
        {
            match super::read_text(&super::file(&self.folder.join(path)), MAX_FILE_MIB) {
                Ok(text) => changed.push((sections::title(path), text, unix_ms(stamp.1))),
                Err(error) => (problem, *stamp) = (Some(format!("{error:#}")), UNREAD),
            }
        }
        let titles: HashSet<_> = stamps.keys().map(|path| sections::title(path)).collect();
        let has_all =
            known.as_ref().is_some_and(|known| known.keys().all(|path| stamps.contains_key(path)));
        let this = self.clone();
        let store = move |batch: &Batch| {
            let (namespace, mut old) = (&this.namespace, Vec::new());
            let Some(project) = batch.project(&this.place)? else { return Ok(()) };
            for (title, text, saved_ms) in &changed {
                let sections =
                    sections::read(namespace, project, title, text, batch.clock, *saved_ms);
                this.sections
                    .lock()
                    .insert(title.clone(), sections.iter().map(|it| it.uid).collect());
                old.extend(batch.store.memories_named_from(
                    namespace,
                    project,
                    &format!("{title}#"),
                )?);
                sections.iter().try_for_each(|section| save(batch, section))?;
            }
            this.sections.lock().retain(|title, _| titles.contains(title));
            if !has_all {
                let all =
                    batch.store.memories_named_from(namespace, project, &format!("{FOLDER}/"))?;
                old.extend(all.into_iter().filter(|it| !titles.contains(&title_of(it))));
            }
            let is_held =
                |it: &Memory| checkouts.iter().chain([&this]).any(|checkout| checkout.has(it));
            let mut gone =
                old.iter().filter(|it| it.is_team_note() && it.is_current() && !is_held(it));
            gone.try_for_each(|it| {
                batch.save_memory(&Memory { pinned: false, ..it.archived() }).map(drop)
            })
        };
        writer.run_blocking(|desk: &mut Desk| {
            desk.batch(Actor::Import, "the team's notes changed", store)
        })?;
        (*known, *self.problem.lock()) = (Some(stamps), problem);
        Ok(())
    }

    fn has(&self, memory: &Memory) -> bool {
        self.sections.lock().get(&title_of(memory)).is_some_and(|all| all.contains(&memory.uid))
    }
}

fn title_of(memory: &Memory) -> String {
    memory.label().split('#').next().unwrap_or_default().into()
}

/// Links are not followed. Also returns why some files are left out, if they are.
fn stamps(folder: &Path) -> (Stamps, Option<String>) {
    let (mut stamps, mut bytes) = (Stamps::new(), 0);
    for entry in WalkDir::new(folder)
        .follow_root_links(false)
        .max_depth(6)
        .sort_by_file_name()
        .into_iter()
        .flatten()
    {
        let path = entry
            .path()
            .strip_prefix(folder)
            .ok()
            .and_then(Path::to_str)
            .filter(|path| path.to_lowercase().ends_with(".md"));
        let Some((path, file)) = path.zip(entry.metadata().ok().filter(|it| it.is_file())) else {
            continue;
        };
        bytes += file.len().min(MAX_FILE_MIB << 20);
        if stamps.len() == MAX_FILES || bytes > MAX_TOTAL_BYTES {
            return (
                stamps,
                Some(format!(
                    "{} has over {MAX_FILES} files or {} MiB",
                    folder.display(),
                    MAX_TOTAL_BYTES >> 20
                )),
            );
        }
        // That is about the convention, not the project.
        if !path.eq_ignore_ascii_case("README.md") {
            stamps.insert(
                path.into(),
                (file.len(), file.modified().unwrap_or(SystemTime::UNIX_EPOCH)),
            );
        }
    }
    (stamps, None)
}

/// What the user has done to a section's memory holds.
fn save(batch: &Batch, section: &Memory) -> Result<()> {
    let known = batch.store.memory_by_uid(section.uid)?;
    let is_due = known.is_none_or(|it| it.is_team_note() && it.is_set_aside());
    if is_due && !batch.store.is_forgotten(section.uid, Some(section.fingerprint()))? {
        batch.save_memory(section)?;
    }
    Ok(())
}
