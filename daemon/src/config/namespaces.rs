//! What is set for each namespace: where it applies, who may read it, and where its text may go.

use serde::Deserialize;

use super::{Config, Folder, Llm, Telegram};
use crate::model::named_enum;

named_enum!(
    /// Which namespaces see each other, beside what `visible_to` grants.
    Sharing { Isolated = "isolated", All = "all" }
);

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Namespace {
    /// It is used in these, and in their worktrees and local clones.
    pub folders: Vec<Folder>,
    /// Such as `github.com/acme`, for all the repositories below it.
    pub remotes: Vec<String>,
    /// The namespaces that may read this one.
    pub visible_to: Vec<String>,
    /// Its own `[llm]`.
    llm: Option<Llm>,
    /// Its own `[telegram]`.
    telegram: Option<Telegram>,
}

impl Namespace {
    pub fn is_mapped(&self) -> bool {
        !self.folders.is_empty() || !self.remotes.is_empty()
    }
}

impl Config {
    pub fn llm(&self, namespace: &str) -> Option<&Llm> {
        self.service(namespace, |own| &own.llm, &self.llm)
    }

    pub fn has_llm(&self) -> bool {
        self.llm.is_some() || self.namespaces.values().any(|own| own.llm.is_some())
    }

    pub fn telegram(&self, namespace: &str) -> Option<&Telegram> {
        self.service(namespace, |own| &own.telegram, &self.telegram)
    }

    /// A namespace that has folders or remotes is somebody's, such as a client's, and sends nothing anywhere until it is told to.
    fn service<'a, T>(
        &'a self,
        namespace: &str,
        own: fn(&Namespace) -> &Option<T>,
        common: &'a Option<T>,
    ) -> Option<&'a T> {
        let settings = self.namespaces.get(namespace);
        let may_inherit = namespace == memd_proto::message::DEFAULT_NAMESPACE
            || !settings.is_some_and(Namespace::is_mapped);
        settings
            .and_then(|settings| own(settings).as_ref())
            .or(common.as_ref().filter(|_| may_inherit))
    }
}
