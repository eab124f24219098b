//! A memory's links, as its file writes them.

use anyhow::Result;
use memd_proto::redact::Redacted;

use super::edit::Taken;
use super::note::{self, Outlink};
use crate::model::{End, Link, Memory, Uid};
use crate::store::Store;
use crate::write::Batch;

/// Sorted, each as its file writes it. `new_path` knows the files that the store does not have yet.
pub fn outlinks(
    store: &Store,
    memory: &Memory,
    new_path: impl Fn(Uid) -> Option<String>,
) -> Result<Vec<(Outlink, Link)>> {
    let (own, mut links) = (End::Memory(memory.uid), Vec::new());
    for link in store.links_from(&own)?.into_iter().filter(|it| it.namespace == memory.namespace) {
        let target = match &link.target {
            End::Name(name) => Some(name.replace(['[', ']', '|', '#'], " ")),
            End::Memory(uid) if store.memory_row(*uid)?.is_none() => None,
            End::Memory(uid) => store
                .mirror_file(*uid)?
                .map(|it| it.path)
                .or(new_path(*uid))
                .map(|path| path.trim_end_matches(".md").into()),
        };
        links.extend(target.map(|target| ((link.relation.clone(), target), link)));
    }
    links.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(links)
}

/// Removes the links that the file had and has lost, and adds those that it has gained.
pub fn relink(
    batch: &Batch,
    Taken { memory, note, earlier, is_adopted, .. }: &Taken,
) -> Result<()> {
    let had = |(relation, target): &note::Outlink| earlier.contains(&note::hash(relation, target));
    let mut wanted = Vec::new();
    for link @ (relation, target) in &note.links {
        let target = end_called(batch, memory, target)?;
        let new =
            Link::new(&memory.namespace, memory.project, End::Memory(memory.uid), relation, target);
        wanted
            .push((had(link) || *is_adopted && batch.store.latest_change(new.uid)?.is_some(), new));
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
