//! From files to memories: edits, new files and deleted ones.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use memd_proto::redact::Redacted;
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use super::note::{self, Note};
use super::writing::{LOG, outlinks};
use super::{MARKER, Pass, names};
use crate::exchange::markdown::Document;
use crate::model::{Actor, Details, End, Kind, Link, Memory, Origin, Uid};
use crate::store::MirrorFile;
use crate::write::{Batch, Desk};

/// The file is the source of a change with this reason, so it is not written back.
pub const EDITED: &str = "edited in the mirror";
const MAX_FILE_MIB: u64 = 5;
/// More files than this that go at once are an accident.
const MAX_DELETED: usize = 50;

pub fn file_hash(bytes: &[u8]) -> i64 {
    xxh3_64(bytes) as i64
}

struct Edited {
    path: String,
    hash: i64,
    document: Document,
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
        let apply = move |batch: &Batch| {
            let mut broken = Vec::new();
            for file in edited {
                batch.because(EDITED);
                let outcome =
                    batch.store.atomically(|| take_edit(batch, &namespace, &folder, &file));
                broken.extend(outcome.err().map(|error| (file.path, error)));
            }
            // Those that have turned up under another name were moved.
            let mut gone = Vec::new();
            for file in missing.into_values() {
                gone.extend(
                    batch.store.mirror_file(file.memory)?.filter(|now| now.path == file.path),
                );
            }
            let is_accident = is_accident || gone.len() > MAX_DELETED;
            for file in &gone {
                batch.store.remove_mirror_file(file.memory)?;
                if let Some(memory) = batch
                    .store
                    .memory_by_uid(file.memory)?
                    .filter(|it| it.is_current() && !is_accident)
                {
                    batch.because("its file was deleted from the mirror");
                    batch.save_memory(&memory.archived())?;
                }
            }
            Ok((broken, is_accident))
        };
        let (broken, is_accident) = self
            .shared
            .writer
            .run_blocking(|desk: &mut Desk| desk.batch(Actor::User, "", apply))?;
        broken.into_iter().for_each(|(path, error)| self.note_broken(path, &error));
        if is_accident {
            self.mirror.settings.cursor = None;
        }
        Ok(())
    }

    fn note_broken(&mut self, path: String, error: &anyhow::Error) {
        let problem = format!(
            "{} is left alone: {error:#}",
            self.mirror.settings.folder.join(&path).display()
        );
        self.mirror.problems.insert(path, problem);
    }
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

fn take_edit(
    batch: &Batch,
    namespace: &str,
    folder: &Path,
    Edited { path, hash, document }: &Edited,
) -> Result<()> {
    let (store, at) = (batch.store, |key: &str| format!("line {}", document.line_of(key)));
    if let Some(line) = document.body.lines().position(|line| line.starts_with("<<<<<<< ")) {
        bail!("line {}: it has a merge conflict's marker", document.line_of("text") + line);
    }
    let id = document.text("id").map(|id| Uid::try_from(id.to_lowercase())).transpose();
    let id =
        id.map_err(|_| anyhow!("{}: `id` is memd's to set; a name goes under `name`", at("id")))?;
    let here = store.mirror_files_at(namespace, path)?.pop();
    let known = id
        .map(|id| store.mirror_file(id))
        .transpose()?
        .flatten()
        .or(here.clone().filter(|_| id.is_none()));
    let uid = id.or(known.as_ref().map(|it| it.memory)).unwrap_or_else(Uid::random);
    ensure!(here.is_none_or(|here| here.memory == uid), "{}: `id` can't be changed", at("id"));
    if let Some(original) =
        known.as_ref().filter(|it| it.path != *path && folder.join(&it.path).exists())
    {
        bail!(
            "{}: it has the `id` of {}; take that line out to make it a memory of its own",
            at("id"),
            original.path
        );
    }
    ensure!(!store.is_forgotten(uid, None)?, "{}: its memory has been forgotten", at("id"));

    let stored = store.memory_by_uid(uid)?;
    ensure!(
        stored.as_ref().is_none_or(|it| it.namespace == namespace),
        "{}: this `id` is not of this namespace",
        at("id")
    );
    let (is_new, mut old) = (
        stored.is_none(),
        stored.map_or_else(|| blank(batch, namespace, uid, path, document), Ok)?,
    );
    ensure!(
        old.is_current() || old.is_set_aside(),
        "{}: its memory has been replaced or called wrong; take `id` out to add it anew",
        at("id")
    );
    let note = Note::read(document, &old);
    let earlier = known.map(|it| it.field_hashes).unwrap_or_default();
    let mut changed = note.changed_since(&earlier);
    if earlier.is_empty() {
        changed.retain(|key, value| !value.is_empty() || key == "text");
    } else if let Some(key) = note::fixed_keys()[1..].iter().find(|&&key| {
        changed.get(key).is_some_and(|it| !it.is_empty() && !is_as_before(key, it, &earlier))
    }) {
        bail!("{}: `{key}` can't be changed", at(key));
    }
    // A file that comes back, as from the trash, brings its memory back.
    old.standing = crate::model::Standing::Current;
    if is_new {
        (old.text, old.time) = (Redacted::default(), batch.now);
    }
    batch.amend(&old, &changed).map_err(|error| {
        let key = error.to_string().split('`').nth(1).unwrap_or("text").to_owned();
        error.context(at(&key))
    })?;
    relink(batch, &old, &note, &earlier)?;
    store.put_mirror_file(
        namespace,
        &MirrorFile { memory: uid, path: path.clone(), hash: *hash, field_hashes: note.hashes() },
    )
}

fn is_as_before(key: &str, value: &str, hashes: &[u32]) -> bool {
    hashes.contains(&note::hash(key, &value.to_lowercase()))
        || hashes.contains(&note::hash(key, ""))
}

/// Of the kind and in the project that the file names, or else that its folders do.
fn blank(
    batch: &Batch,
    namespace: &str,
    uid: Uid,
    path: &str,
    document: &Document,
) -> Result<Memory> {
    let (project, kind) = names::meaning(path);
    let kind = document.text("kind").map_or(kind.or(Some(Kind::Fact)), |kind| Kind::parse(&kind));
    let details = kind.and_then(Details::blank);
    let details = details.with_context(|| {
        format!(
            "line {}: `kind` must be fact, episode, learning, decision, failure or page",
            document.line_of("kind")
        )
    })?;
    let mut memory = Memory {
        uid,
        ..Memory::new(namespace, details, Redacted::default(), Origin::User, batch.now)
    };
    if let Some(name) = document.text("project").or(project.map(String::from)) {
        let mut projects = batch.store.projects()?;
        projects.retain(|it| {
            names::safe(&it.name).to_lowercase() == names::safe(&name).to_lowercase()
                || it.uid.short() == name
        });
        let [project] = &projects[..] else {
            let ids: Vec<_> = projects
                .iter()
                .map(|it| format!("; `project: \"{}\"` is one", it.uid.short()))
                .collect();
            bail!(
                "line {}: {} projects are named {name:?}{}",
                document.line_of("project"),
                projects.len(),
                ids.concat()
            );
        };
        memory.project = Some(project.uid);
    }
    Ok(memory)
}

/// Removes the links that the file had and has lost, and adds those that it has gained.
fn relink(batch: &Batch, memory: &Memory, note: &Note, earlier: &[u32]) -> Result<()> {
    let had = |(relation, target): &note::Outlink| earlier.contains(&note::hash(relation, target));
    let mut wanted = Vec::new();
    for link @ (relation, target) in &note.links {
        let target = end_called(batch, memory, target)?;
        wanted.push((
            had(link),
            Link::new(&memory.namespace, memory.project, End::Memory(memory.uid), relation, target),
        ));
    }
    for ((relation, path), link) in outlinks(batch.store, memory, |_| None)? {
        let name = match link.target {
            End::Memory(uid) => batch.store.memory_by_uid(uid)?.and_then(|it| it.name),
            End::Name(_) => None,
        };
        // People type a link in any of the forms that `end_called` takes.
        let forms = [Some(path.as_str()), path.rsplit('/').next(), name.as_deref()];
        let mut forms = forms.into_iter().flatten().map(|form| (relation.clone(), form.into()));
        if forms.any(|form| had(&form) && !note.links.contains(&form))
            && wanted.iter().all(|(_, it)| it.uid != link.uid)
        {
            batch.remove_link(&link)?;
        }
    }
    wanted
        .iter()
        .filter(|(had, link)| !had && link.source != link.target)
        .try_for_each(|(_, link)| batch.add_link(link).map(drop))
}

/// By a file's path or name, as Obsidian writes them, or by a memory's name.
fn end_called(batch: &Batch, from: &Memory, target: &str) -> Result<End> {
    let (store, file) = (batch.store, format!("{target}.md"));
    let mut files = store.mirror_files_at(&from.namespace, &file)?;
    if files.is_empty() {
        files = store.mirror_files_at(&from.namespace, "")?;
        files.retain(|it| it.path.to_lowercase().ends_with(&format!("/{}", file.to_lowercase())));
    }
    let named = store
        .current_memories_named(&from.namespace, target)?
        .into_iter()
        .find(|it| it.project.is_none() || it.project == from.project);
    Ok(named
        .map(|it| it.uid)
        .or(files.first().map(|it| it.memory))
        .map_or(End::Name(Redacted::new(target)), End::Memory))
}
