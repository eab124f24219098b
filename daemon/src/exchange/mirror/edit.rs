//! What one edited file changes in its memory.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use memd_proto::redact::Redacted;

use super::names;
use super::note::{self, Note};
use super::reading::{BEHIND, DELETED};
use crate::exchange::markdown::Document;
use crate::model::{Details, Kind, Memory, Origin, Standing, Uid};
use crate::store::{MirrorFile, Store};
use crate::write::Batch;

pub struct Edited {
    pub path: String,
    pub hash: i64,
    pub document: Document,
}

pub struct Taken {
    pub memory: Memory,
    pub note: Note,
    /// The hashes of the fields and links that the file had.
    pub earlier: Vec<u32>,
    /// It is from an earlier mirror, or from the trash.
    pub is_adopted: bool,
    /// It may have missed a change.
    pub is_behind: bool,
}

/// All but its links.
pub fn take_edit(
    batch: &Batch,
    namespace: &str,
    folder: &Path,
    Edited { path, hash, document }: &Edited,
) -> Result<Taken> {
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
    let note = Note::read(document, &old);
    let is_adopted = known.is_none() && !is_new;
    let is_behind = is_adopted || known.as_ref().is_some_and(|it| it.hash == BEHIND);
    let earlier =
        known.map_or_else(|| closest_version(store, uid, &note), |it| Ok(it.field_hashes))?;
    let mut changed = note.changed_since(&earlier);
    if earlier.is_empty() {
        changed.retain(|key, value| !value.is_empty() || key == "text");
    } else if let Some(key) = note::fixed_keys()[1..].iter().find(|&&key| {
        changed.get(key).is_some_and(|it| !it.is_empty() && !is_as_before(key, it, &earlier))
    }) {
        bail!("{}: `{key}` can't be changed", at(key));
    }
    let is_back =
        is_adopted && store.history(uid)?.last().is_some_and(|(it, _)| it.reason == DELETED);
    if old.is_current() || is_back || !changed.is_empty() {
        ensure!(
            old.is_current() || old.is_set_aside(),
            "{}: its memory has been replaced or called wrong; take `id` out to add it anew",
            at("id")
        );
        old.standing = Standing::Current;
        if is_new {
            (old.text, old.time) = (Redacted::default(), batch.now);
        }
        batch.amend(&old, &changed).map_err(|error| {
            let key = error.to_string().split('`').nth(1).unwrap_or("text").to_owned();
            error.context(at(&key))
        })?;
    }
    let file =
        MirrorFile { memory: uid, path: path.clone(), hash: *hash, field_hashes: note.hashes() };
    store.put_mirror_file(namespace, &file)?;
    Ok(Taken { memory: old, note, earlier, is_adopted, is_behind })
}

/// The hashes of the version that a file of unknown age was most likely written from.
fn closest_version(store: &Store, memory: Uid, note: &Note) -> Result<Vec<u32>> {
    let mut versions = Vec::new();
    for memory in store.history(memory)?.into_iter().filter_map(|(_, it)| it?.into_memory()) {
        let project = memory.project.map(|uid| store.project_name(uid)).transpose()?.flatten();
        let document = Document::parse(&note::render(&memory, project.as_deref(), &[], None))?;
        versions.push(Note::read(&document, &memory).hashes());
    }
    let likeness = |hashes: &Vec<u32>| Reverse(note.changed_since(hashes).len());
    Ok(versions.into_iter().max_by_key(likeness).unwrap_or_default())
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
