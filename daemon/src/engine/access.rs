//! Which namespace a caller is in, and which others it may read. Every door comes through here.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use memd_proto::message::{Caller, NamedProject};
use memd_proto::redact::redact;

use super::Engine;
use crate::config::Sharing;
use crate::model::{Project, Uid};
use crate::project::{folders_of, is_repository};
use crate::store::Store;

const MAX_NAME_CHARS: usize = 200;

impl Engine {
    /// The caller, in the namespace that its folder is mapped to.
    pub fn admit(&self, mut caller: Caller) -> Caller {
        let config = self.config();
        caller.namespace = self
            .recorder
            .locator
            .namespace_at(caller.folder.as_ref(), &config, &caller.namespace)
            .into();
        caller
    }

    /// A caller from the network, who names its namespace and perhaps a project, which may be new.
    pub fn admit_remote(&self, namespace: &str, project: Option<&str>) -> Result<Caller> {
        for name in [namespace].into_iter().chain(project) {
            let is_plain =
                name.chars().count() <= MAX_NAME_CHARS && !name.contains(char::is_control);
            ensure!(
                is_plain && !namespace.is_empty(),
                "a namespace's or project's name is one line of up to {MAX_NAME_CHARS} characters"
            );
        }
        let name = project.map(str::trim).filter(|name| !name.is_empty());
        let named = |name: &str| {
            let (store, uid) = (self.reader.lock(), Uid::derived(&["named project", name]));
            // One that was made by its name stays apart from a repository that later has the same.
            let known = match store.project_name(uid)? {
                Some(_) => None,
                None => self.project_called(&store, namespace, name)?,
            };
            anyhow::Ok(match known {
                Some(it) => {
                    NamedProject { uid: it.uid.0, is_repository: is_repository(&it), name: it.name }
                }
                None => NamedProject {
                    uid: uid.0,
                    name: redact(name).into_owned(),
                    is_repository: false,
                },
            })
        };
        Ok(Caller { project: name.map(named).transpose()?, ..Caller::remote(namespace) })
    }

    /// By its name or short id, among those of which the namespace can read something.
    pub(super) fn project_called(
        &self,
        store: &Store,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Project>> {
        let (mut named, shared) = (store.projects_called(name)?, self.shared_with(namespace));
        let index = self.index.read();
        named.retain(|project| {
            let mut scopes =
                index.summary.scopes.iter().filter(|it| it.project == Some(project.uid));
            scopes.any(|it| it.namespace == namespace || shared.contains(&it.namespace))
        });
        if named.len() > 1 {
            let describe = |project: &Project| {
                let folder = folders_of(project).next().unwrap_or(Path::new(""));
                format!("{} ({})", project.uid.short(), folder.display())
            };
            let ids: Vec<_> = named.iter().map(describe).collect();
            bail!("several projects are named {name:?}; give a folder or id: {}", ids.join(", "));
        }
        Ok(named.pop())
    }

    /// Sharing is for reading alone, and is not passed on.
    pub(super) fn shared_with(&self, namespace: &str) -> Vec<String> {
        let config = self.config();
        let mut shared: Vec<_> = match config.recall.namespaces {
            Sharing::All => self
                .index
                .read()
                .summary
                .scopes
                .iter()
                .map(|scope| scope.namespace.clone())
                .collect(),
            Sharing::Isolated => {
                let open = config
                    .namespaces
                    .iter()
                    .filter(|(_, settings)| settings.visible_to.iter().any(|it| it == namespace));
                open.map(|(name, _)| name.clone()).collect()
            }
        };
        shared.retain(|other| other != namespace);
        shared.sort_unstable();
        shared.dedup();
        shared
    }
}
