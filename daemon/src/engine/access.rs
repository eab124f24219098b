//! Which namespace a caller is in, and which others it may read. Every door comes through here.

use anyhow::{Result, ensure};
use memd_proto::message::Caller;

use super::Engine;
use crate::config::Sharing;
use crate::model::Project;
use crate::recall::named;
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
            let readable = self.readable(namespace);
            named::project(&self.reader.lock(), &self.index.read(), &readable, name)
        };
        Ok(Caller { project: name.map(named).transpose()?, ..Caller::remote(namespace) })
    }

    pub(super) fn project_called(
        &self,
        store: &Store,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Project>> {
        let readable = self.readable(namespace);
        named::known_project(store, &self.index.read(), &readable, name)
    }

    fn readable(&self, namespace: &str) -> Vec<String> {
        [self.shared_with(namespace), vec![namespace.into()]].concat()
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
