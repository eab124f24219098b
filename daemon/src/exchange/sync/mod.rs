//! Sync between machines, through a branch of any git remote.
//!
//! Each round takes in the branch's tip and commits on top of it, so git never merges. A conflict
//! is seen and settled only by the machine that has changes to send, before it sends them.

mod branch;
mod conflicts;
mod files;
mod pull;
mod push;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use memd_proto::command::Sync;
use memd_proto::home::Folders;
use memd_proto::redact::broken_rule;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tracing::warn;

use crate::config::Clock;
use crate::store::{Cursor, Store};
use crate::write::Writer;
use branch::Branch;

const TOPIC: &str = "sync";
const USUAL_MINUTES: u32 = 15;
/// Another machine may push between our fetch and our push.
const ATTEMPTS: usize = 5;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    pub remote: String,
    pub every_minutes: u32,
    pub sends_turns: bool,
    pub consolidates: bool,
    variables: Vec<(String, String)>,
    /// The commit that was last taken in.
    commit: Option<String>,
    /// How far the store has been sent, and how many erasures it had had by then.
    sent: Cursor,
    erasures: i64,
    /// What was sent before does not cover all that is to be.
    is_partial: bool,
}

#[derive(Default, Serialize)]
pub struct Synced {
    pub received: u32,
    pub sent: u32,
    /// Edits that now wait in review.
    pub conflicts: u32,
}

pub struct Syncer {
    writer: Writer,
    clock: Clock,
    folders: Folders,
    pub wake: Notify,
    /// Held for a round.
    turn: tokio::sync::Mutex<()>,
    /// By namespace: when it was last tried, and why that failed.
    states: Mutex<BTreeMap<String, (i64, Option<String>)>>,
}

struct Round {
    namespace: String,
    settings: Settings,
    writer: Writer,
    clock: Clock,
    store: Store,
    branch: Branch,
    report: Synced,
}

pub fn all_settings(store: &Store) -> Result<BTreeMap<String, Settings>> {
    store.choices(TOPIC)
}

pub fn settings_of(store: &Store, namespace: &str) -> Result<Option<Settings>> {
    Ok(all_settings(store)?.remove(namespace))
}

impl Settings {
    /// With what the command changes.
    pub fn changed_by(known: Option<Self>, asked: &Sync) -> Result<Self> {
        let mut settings = match (&asked.remote, known) {
            (Some(remote), known) if known.as_ref().is_none_or(|it| it.remote != *remote) => {
                ensure!(
                    broken_rule(remote).is_none(),
                    "the remote's address holds a password; leave that to git's credential helper, or use SSH"
                );
                Self { remote: remote.clone(), every_minutes: USUAL_MINUTES, ..Self::default() }
            }
            (_, known) => known.context("there is no remote yet: `memctl sync REMOTE` sets one")?,
        };
        settings.is_partial |= asked.turns == Some(true) && !settings.sends_turns;
        settings.sends_turns = asked.turns.unwrap_or(settings.sends_turns);
        settings.every_minutes = asked.every.unwrap_or(settings.every_minutes);
        if !asked.variables.is_empty() {
            settings.variables.clone_from(&asked.variables);
        }
        Ok(settings)
    }
}

impl Syncer {
    pub fn new(writer: Writer, clock: Clock, folders: Folders) -> Self {
        Self {
            writer,
            clock,
            folders,
            wake: Notify::new(),
            turn: Default::default(),
            states: Mutex::default(),
        }
    }

    pub async fn run(&self) {
        loop {
            let mut next_ms = None::<i64>;
            let all = self.writer.run(|desk| all_settings(&desk.store)).await.unwrap_or_default();
            for (namespace, settings) in all.into_iter().filter(|(_, it)| it.every_minutes > 0) {
                let (pause_ms, now_ms) =
                    (i64::from(settings.every_minutes) * 60_000, self.clock.now_ms());
                let tried_ms = self
                    .states
                    .lock()
                    .get(&namespace)
                    .map(|(ms, _)| *ms)
                    .filter(|ms| (now_ms - pause_ms + 1..=now_ms).contains(ms));
                if tried_ms.is_none() && self.sync(namespace, Sync::default()).await.is_err() {
                    warn!("a sync failed; `memctl status` says why");
                }
                let due_ms = tried_ms.unwrap_or(now_ms) + pause_ms;
                next_ms = Some(next_ms.map_or(due_ms, |next| next.min(due_ms)));
            }
            self.clock.wait(next_ms, &self.wake).await;
        }
    }

    /// A new remote is remembered only once it has worked.
    pub async fn sync(&self, namespace: String, asked: Sync) -> Result<Synced> {
        let _turn = self.turn.lock().await;
        let (writer, clock, folders, name) =
            (self.writer.clone(), self.clock.clone(), self.folders.clone(), namespace.clone());
        let (repository, is_remembered) = (self.repository(&namespace), asked.remote.is_none());
        let run = move || {
            let store = Store::open_for_reading(&folders.store())?;
            let settings = Settings::changed_by(settings_of(&store, &namespace)?, &asked)?;
            let branch = Branch::open(&repository, &namespace, &settings)?;
            Round { namespace, settings, writer, clock, store, branch, report: Synced::default() }
                .run(&asked)
        };
        let outcome =
            tokio::task::spawn_blocking(run).await.context("the sync failed inside memd")?;
        crate::platform::release_memory();
        if outcome.is_ok() || is_remembered {
            self.states.lock().insert(
                name,
                (self.clock.now_ms(), outcome.as_ref().err().map(|error| format!("{error:#}"))),
            );
        }
        self.wake.notify_one();
        outcome
    }

    pub async fn stop(&self, namespace: String) -> Result<()> {
        let (_turn, repository) = (self.turn.lock().await, self.repository(&namespace));
        self.states.lock().remove(&namespace);
        self.writer
            .run(move |desk| desk.store.set_choice(TOPIC, &namespace, None::<&Settings>))
            .await?;
        if repository.exists() {
            std::fs::remove_dir_all(repository)?;
        }
        Ok(())
    }

    pub fn problem(&self, namespace: &str) -> Option<String> {
        Some(format!("The last sync failed: {}", self.states.lock().get(namespace)?.1.as_ref()?))
    }

    fn repository(&self, namespace: &str) -> PathBuf {
        self.folders.sync().join(branch::plain(namespace))
    }
}

impl Round {
    fn run(mut self, asked: &Sync) -> Result<Synced> {
        let mut tip = self.branch.fetch()?;
        for attempt in 1.. {
            let read = self.pull(tip.as_deref())?;
            let Err(refusal) = self.push(tip.as_deref(), read, asked) else { break };
            let earlier = std::mem::replace(&mut tip, self.branch.fetch()?);
            if earlier == tip || attempt == ATTEMPTS {
                return Err(refusal);
            }
        }
        let Self { namespace, settings, writer, report, .. } = self;
        writer
            .run_blocking(move |desk| desk.store.set_choice(TOPIC, &namespace, Some(&settings)))
            .map(|()| report)
    }
}
