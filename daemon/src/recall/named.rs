//! Finding a project by its name, among those of which some namespaces have records.

use std::path::Path;

use anyhow::{Result, bail};
use memd_proto::message::NamedProject;
use memd_proto::redact::redact;

use super::index::Index;
use crate::model::{Project, Uid};
use crate::project::{folders_of, is_repository};
use crate::store::Store;

/// The known one, or else a new one, which is the same on every machine.
pub fn project(
    store: &Store,
    index: &Index,
    namespaces: &[String],
    name: &str,
) -> Result<NamedProject> {
    let uid = Uid::derived(&["named project", name]);
    // One that was made by its name stays apart from a repository that later has the same.
    let was_made = is_used(index, namespaces, uid);
    Ok(match if was_made { None } else { known_project(store, index, namespaces, name)? } {
        Some(it) => {
            NamedProject { uid: it.uid.0, is_repository: is_repository(&it), name: it.name }
        }
        None => NamedProject { uid: uid.0, name: redact(name).into_owned(), is_repository: false },
    })
}

/// `name` may also be its short id.
pub fn known_project(
    store: &Store,
    index: &Index,
    namespaces: &[String],
    name: &str,
) -> Result<Option<Project>> {
    let mut named = store.projects_called(name)?;
    named.retain(|project| is_used(index, namespaces, project.uid));
    if named.len() > 1 {
        let describe = |it: &Project| {
            format!(
                "{} ({})",
                it.uid.short(),
                folders_of(it).next().unwrap_or(Path::new("")).display()
            )
        };
        let ids: Vec<_> = named.iter().map(describe).collect();
        bail!("several projects are named {name:?}; give a folder or id: {}", ids.join(", "));
    }
    Ok(named.pop())
}

fn is_used(index: &Index, namespaces: &[String], project: Uid) -> bool {
    index
        .summary
        .scopes
        .iter()
        .any(|it| it.project == Some(project) && namespaces.contains(&it.namespace))
}
