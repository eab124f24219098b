//! Noticing that a host has fallen silent, and catching up once it is mended.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use memd_proto::home::unix_ms;
use memd_proto::host::{Host, Wiring};
use memd_proto::message::Caller;
use memd_proto::spool::HookCall;

use super::{adapter, is_internal_prompt, transcript};
use crate::store::Store;

/// A wired host, and the conversations that it has had without a hook.
pub struct Silence {
    pub host: Host,
    missed: Vec<(String, PathBuf)>,
    has_hook: bool,
    /// Its settings have changed since its last hook.
    pub was_edited: bool,
}

impl Silence {
    pub fn of(wiring: &Wiring, store: &Store) -> Result<Self> {
        let host = wiring.host;
        let last_hook_ms =
            store.latest_transcript(host.name(), false)?.map_or(0, |latest| latest.last_hook_ms);
        let is_newer = |file: &Path| {
            fs::metadata(file)
                .and_then(|file| file.modified())
                .is_ok_and(|time| unix_ms(time) > last_hook_ms.max(wiring.since_ms))
        };
        let mut missed = Vec::new();
        for (name, file) in (adapter(host).transcripts)(&wiring.transcripts)
            .into_iter()
            .filter(|(_, file)| is_newer(file))
        {
            if !store.has_conversation_named(host.name(), &name)? && !is_our_run(host, &file) {
                missed.push((name, file));
            }
        }
        let has_hook = fs::read(&wiring.settings)
            .is_ok_and(|settings| memchr::memmem::find(&settings, b"memctl").is_some());
        Ok(Self { host, missed, has_hook, was_edited: is_newer(&wiring.settings) })
    }

    pub fn warning(&self) -> Option<String> {
        let name = self.host.name();
        let problem = match self.missed.len() {
            _ if !self.has_hook => "its hooks are gone from its settings".into(),
            0 => return None,
            count => format!("it has had {count} conversation(s) without running memd's hooks"),
        };
        Some(format!(
            "memd is not capturing {name}: {problem}. Run `memctl setup {name}`, and memd will catch up."
        ))
    }

    /// Calls that have the missed transcripts read.
    pub fn catch_up(&self, caller: &Caller, time_ms: i64) -> impl Iterator<Item = HookCall> {
        self.missed.iter().map(move |(name, file)| HookCall {
            host: self.host,
            event: Some("Stop".into()),
            // Where a transcript does not say where it took place, it must not turn up in this project.
            caller: Caller {
                folder: file.parent().unwrap_or(file).to_string_lossy().into_owned(),
                ..caller.clone()
            },
            time_ms,
            payload: (adapter(self.host).stop_payload)(name, file),
            is_answered: true,
        })
    }
}

fn is_our_run(host: Host, file: &Path) -> bool {
    transcript::last_prompt(adapter(host), file).is_some_and(|prompt| is_internal_prompt(&prompt))
}

/// A warning if the host's last finished conversation left a transcript that we can't read.
pub fn unreadable_transcripts(store: &Store, host: Host) -> Result<Option<String>> {
    let latest = store.latest_transcript(host.name(), true)?;
    Ok(latest.filter(|latest| latest.is_understood == Some(false)).map(|_| {
        format!("memd can't read {}'s transcripts, whose format has changed. Upgrade memd, and it will catch up.", host.name())
    }))
}
