//! Noticing that a host has fallen silent, and catching up once it is mended.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::HashSet;
use memd_proto::home::unix_ms;
use memd_proto::host::Wiring;
use memd_proto::message::Caller;
use memd_proto::spool::HookCall;

use super::adapter::{Adapter, Format, Opening};
use super::event::catch_up_call;
use super::{is_internal_prompt, transcript};
use crate::store::Store;

/// A wired host, and the conversations that it has had without a hook.
pub struct Silence {
    pub host: &'static Adapter,
    missed: Vec<(Opening, PathBuf)>,
    has_hook: bool,
    /// Its settings have changed since its last hook.
    pub was_edited: bool,
}

impl Silence {
    pub fn of(host: &'static Adapter, wiring: &Wiring, store: &Store) -> Result<Self> {
        let last_hook_ms =
            store.latest_transcript(host.name, false)?.map_or(0, |latest| latest.last_hook_ms);
        let is_newer = |file: &Path| {
            fs::metadata(file)
                .and_then(|file| file.modified())
                .is_ok_and(|time| unix_ms(time) > last_hook_ms.max(wiring.since_ms))
        };
        let mut missed = Vec::new();
        if let Some((format, folder)) = host.format.as_ref().zip(wiring.transcripts.as_ref()) {
            for file in transcripts(format, folder).filter(|file| is_newer(file)) {
                if let Some(opening) = transcript::opening(format, &file)
                    && !opening.is_subagent
                    && store.namespaces_holding(host.name, &opening.conversation)?.is_empty()
                    && is_users_own(format, &file)
                {
                    missed.push((opening, file));
                }
            }
        }
        let has_hook = fs::read(&wiring.settings)
            .is_ok_and(|settings| memchr::memmem::find(&settings, b"memctl").is_some());
        Ok(Self { host, missed, has_hook, was_edited: is_newer(&wiring.settings) })
    }

    pub fn warning(&self) -> Option<String> {
        let name = self.host.name;
        let missed: HashSet<_> =
            self.missed.iter().map(|(opening, _)| &opening.conversation).collect();
        let problem = match missed.len() {
            _ if !self.has_hook => "its hooks are gone from its settings".into(),
            0 => return None,
            count => format!("it has had {count} conversation(s) without running memd's hooks"),
        };
        Some(format!(
            "memd is not capturing {name}: {problem}. Run `memctl setup {name}`, and memd will catch up."
        ))
    }

    /// Calls that have the missed transcripts read.
    pub fn catch_up(&self, time_ms: i64) -> impl Iterator<Item = HookCall> {
        self.missed.iter().map(move |(opening, file)| {
            let caller = Caller::at(&opening.locate(file));
            catch_up_call(self.host, &opening.conversation, file, caller, time_ms)
        })
    }
}

fn transcripts(format: &Format, folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    let found = format.pattern.and_then(|pattern| glob::glob(&format!("{folder}/{pattern}")).ok());
    found.into_iter().flatten().flatten()
}

fn is_users_own(format: &Format, file: &Path) -> bool {
    transcript::last_prompt(format, file).is_some_and(|prompt| !is_internal_prompt(&prompt))
}

/// A warning if the host's last finished conversation left a transcript that we can't read.
pub fn unreadable_transcripts(store: &Store, host: &Adapter) -> Result<Option<String>> {
    let latest = store.latest_transcript(host.name, true)?;
    Ok(latest.filter(|latest| latest.is_understood == Some(false)).map(|_| {
        format!("memd can't read {}'s transcripts, whose format has changed. Upgrade memd, and it will catch up.", host.name)
    }))
}
