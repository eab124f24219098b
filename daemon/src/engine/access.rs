//! Which namespace a caller is in, and which others it may read. Every door comes through here.

use memd_proto::message::Caller;

use super::Engine;
use crate::config::Sharing;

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
