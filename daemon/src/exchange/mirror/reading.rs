//! From files to memories: edits, new files and deleted ones.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use super::edit::{Edited, take_edit};
use super::links::relink;
use super::writing::LOG;
use super::{MARKER, Pass};
use crate::exchange::markdown::Document;
use crate::model::Actor;
use crate::store::MirrorFile;
use crate::write::{Batch, Desk};

/// The file is the source of a change with this reason, so it is not written back.
pub const EDITED: &str = "edited in the mirror";
pub const DELETED: &str = "its file was deleted from the mirror";
/// In place of the hash of a file that has missed a change. It is read again, and then written.
pub const BEHIND: i64 = 0;
const MAX_FILE_MIB: u64 = 5;
/// More files than this that go at once are an accident.
const MAX_DELETED: usize = 50;

pub fn file_hash(bytes: &[u8]) -> i64 {
    xxh3_64(bytes) as i64
}

impl Pass<'_> {
    /// `paths` are files or folders, from the mirror's top.
    pub(super) fn read_edits(&mut self, paths: &[String]) -> Result<()> {
        let (namespace, folder) =
            (self.mirror.namespace.clone(), self.mirror.settings.folder.clone());
        let (mut missing, mut present) = (BTreeMap::new(), BTreeSet::new());
        for path in paths {
            missing.extend(
                self.store
                    .mirror_files_at(&namespace, path)?
                    .into_iter()
                    .map(|file| (file.path.clone(), file)),
            );
            present.extend(notes_under(&folder, path));
            self.mirror.problems.retain(|other, _| !Path::new(other).starts_with(path));
        }
        let mut edited = Vec::new();
        for path in present {
            match read_if_changed(&folder, &path, missing.remove(&path).as_ref()) {
                Ok(file) => edited.extend(file),
                Err(error) => self.note_broken(path, &error),
            }
        }
        // A file that can't be looked at is not gone.
        missing.retain(|path, _| matches!(folder.join(path).try_exists(), Ok(false)));
        let is_accident = missing.len() > 1
            && edited.is_empty()
            && missing.len() == self.store.mirror_file_count(&namespace)? as usize;
        if edited.is_empty() && missing.is_empty() {
            return Ok(());
        }
        self.former_paths.extend(missing.values().map(|it| (it.memory, it.path.clone())));
        self.uncommitted.extend(missing.keys().chain(edited.iter().map(|it| &it.path)).cloned());
        let apply = move |batch: &Batch| {
            let (mut broken, mut taken) = (Vec::new(), Vec::new());
            for file in edited {
                batch.because(EDITED);
                match batch.store.atomically(|| take_edit(batch, &namespace, &folder, &file)) {
                    Ok(edit) => taken.push(edit),
                    Err(error) => broken.push((file.path, error)),
                }
            }
            // Last, as they may lead to each other's files.
            taken
                .iter()
                .filter(|it| it.memory.is_current())
                .try_for_each(|it| relink(batch, it))?;
            let behind = taken.iter().filter(|it| it.is_behind).map(|it| it.memory.uid).collect();
            // Those that have turned up under another name were moved.
            let mut gone = Vec::new();
            for file in missing.into_values() {
                gone.extend(
                    batch.store.mirror_file(file.memory)?.filter(|now| now.path == file.path),
                );
            }
            let is_accident =
                is_accident || gone.len() > MAX_DELETED || empties_a_folder(&folder, &gone);
            for file in &gone {
                batch.store.remove_mirror_file(file.memory)?;
                if let Some(memory) = batch
                    .store
                    .memory_by_uid(file.memory)?
                    .filter(|it| it.is_current() && !is_accident)
                {
                    batch.because(DELETED);
                    batch.save_memory(&memory.archived())?;
                }
            }
            Ok((broken, behind, is_accident))
        };
        let (broken, behind, is_accident) = self
            .shared
            .writer
            .run_blocking(|desk: &mut Desk| desk.batch(Actor::User, "", apply))?;
        broken.into_iter().for_each(|(path, error)| self.note_broken(path, &error));
        self.behind = behind;
        if is_accident {
            self.mirror.settings.cursor = None;
        }
        Ok(())
    }

    fn note_broken(&mut self, path: String, error: &anyhow::Error) {
        self.uncommitted.remove(&path);
        let problem = format!(
            "{} is left alone: {error:#}",
            self.mirror.settings.folder.join(&path).display()
        );
        self.mirror.problems.insert(path, problem);
    }
}

/// A folder is gone, or several files were all that it had.
fn empties_a_folder(top: &Path, gone: &[MirrorFile]) -> bool {
    let folders: Vec<_> = gone.iter().filter_map(|it| Path::new(&it.path).parent()).collect();
    folders.iter().any(|folder| {
        let had_several = folders.iter().filter(|other| *other == folder).count() > 1;
        !top.join(folder).exists()
            || had_several && notes_under(top, &folder.to_string_lossy()).next().is_none()
    })
}

fn notes_under(folder: &Path, path: &str) -> impl Iterator<Item = String> {
    let is_passed_over = |path: &str| {
        path == MARKER
            || Path::new(path).starts_with(LOG)
            || path.split('/').any(|part| part.starts_with('.'))
    };
    let relative = move |entry: &walkdir::DirEntry| {
        Some(entry.path().strip_prefix(folder).ok()?.to_str()?.to_owned())
    };
    let entries = WalkDir::new(folder.join(path)).follow_root_links(false).into_iter();
    let files = entries
        .filter_entry(move |entry| relative(entry).is_some_and(|path| !is_passed_over(&path)))
        .flatten();
    files
        .filter(|entry| entry.file_type().is_file())
        .filter_map(move |entry| relative(&entry))
        .filter(|path| path.to_lowercase().ends_with(".md"))
}

fn read_if_changed(
    folder: &Path,
    path: &str,
    known: Option<&MirrorFile>,
) -> Result<Option<Edited>> {
    let mut input = crate::exchange::file(&folder.join(path));
    ensure!(
        input.path.metadata()?.len() < MAX_FILE_MIB << 20,
        "it is over the limit of {MAX_FILE_MIB} MiB"
    );
    let hash = file_hash(input.bytes.insert(fs::read(&input.path)?));
    if known.is_some_and(|known| known.hash == hash) {
        return Ok(None);
    }
    let document = Document::parse(&crate::exchange::read_text(&input, MAX_FILE_MIB)?)?;
    // An editor makes a new note before anything is typed.
    let is_blank = known.is_none() && document.body.is_empty() && document.front.is_empty();
    Ok((!is_blank).then(|| Edited { path: path.into(), hash, document }))
}
