//! What is stored, what waits, and what is wrong.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use memd_proto::message::Caller;
use serde::Serialize;

use super::Engine;
use crate::capture::{ADAPTERS, health};
use crate::config::Llm;
use crate::distil::{Outcome, dropped_claims};
use crate::model::{DAY_MS, Moment};
use crate::store::{Store, aside};
use crate::upkeep::{Keeper, repository};

#[derive(Debug, Default)]
pub struct Problems {
    pub table: Option<String>,
    pub capture: Option<String>,
    pub config: Option<String>,
    pub ports: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Status {
    pub pid: u32,
    pub version: &'static str,
    pub memories: u32,
    pub turns: u32,
    pub pending_turns: u32,
    pub dropped_claims: u32,
    pub dropped_because: BTreeMap<&'static str, u32>,
    /// Held changes and open contradictions.
    pub in_review: usize,
    pub paused: bool,
    pub tokens_today: i64,
    /// When pending turns next go to the LLM.
    pub next_pass: Option<Moment>,
    pub last_upkeep: Option<Moment>,
    /// Where turns are sent to be distilled.
    pub llm: Option<String>,
    /// Why the pending turns are not distilled yet, if the LLM has failed or the cap is spent.
    pub llm_error: Option<String>,
    pub word_vectors: Option<String>,
    pub mirror: Option<PathBuf>,
    /// The remote.
    pub sync: Option<String>,
    pub store: PathBuf,
    pub config: PathBuf,
    pub warnings: Vec<String>,
}

impl Engine {
    pub async fn status(&self, caller: &Caller) -> Result<Status> {
        self.settle().await;
        let namespace = caller.namespace.clone();
        let count = move |store: &Store| {
            Ok([
                store.memory_count(&namespace)?,
                store.turn_count(&namespace)?,
                store.pending_count(&namespace)?,
            ])
        };
        let [memories, turns, pending_turns] =
            self.writer.run(move |desk| count(&desk.store)).await?;
        let silences = self.silences().await?;
        let prospect = self.distiller.prospect(&caller.namespace).await?;
        let store = self.reader.lock();
        let mut warnings = self.warnings(&store)?;
        warnings.extend(silences.iter().filter_map(health::Silence::warning));
        warnings.extend(self.file_problems(&caller.namespace));
        let dropped = dropped_claims(&store)?;
        Ok(Status {
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION"),
            memories,
            turns,
            pending_turns,
            dropped_claims: dropped.values().sum(),
            dropped_because: dropped,
            in_review: store.review_count(&caller.namespace)?,
            paused: store.paused_since()?.is_some(),
            tokens_today: store.tokens_spent(self.clock.now().date())?,
            next_pass: prospect.as_ref().map(|prospect| self.clock.at(prospect.due_ms)),
            last_upkeep: Keeper::last_run_ms(&store)?.map(|ms| self.clock.at(ms)),
            llm: self.config().llm(&caller.namespace).map(Llm::destination),
            llm_error: prospect.and_then(|prospect| prospect.cause),
            word_vectors: self.index.read().table().map(|table| table.name().into()),
            mirror: self.mirrors.settings(&caller.namespace).map(|it| it.folder),
            sync: crate::exchange::sync::settings_of(&store, &caller.namespace)?
                .map(|it| it.remote),
            store: self.folders.store(),
            config: self.folders.config_file(),
            warnings,
        })
    }

    pub fn note_port_problem(&self, problem: Option<String>) {
        self.problems.lock().ports = problem;
    }

    /// What hooks have brought so far is stored first, under the old state.
    pub async fn set_paused(&self, is_paused: bool) -> Result<()> {
        self.settle().await;
        self.writer.run(move |desk| desk.store.set_paused(is_paused, desk.clock.now_ms())).await
    }

    /// `None` without an LLM.
    pub async fn flush(&self) -> Result<Option<Outcome>> {
        self.settle().await;
        let outcome = self.distiller.flush().await?;
        repository::survey_all(&self.writer).await?;
        Ok(self.config().has_llm().then_some(outcome))
    }

    /// They name paths and failures of the whole home, so they are not for a guest of one namespace.
    pub fn all_warnings(&self, caller: &Caller) -> Result<Vec<String>> {
        Ok([self.warnings(&self.reader.lock())?, self.file_problems(&caller.namespace)].concat())
    }

    /// What the user should hear of at the start of a conversation.
    pub(super) fn warnings(&self, store: &Store) -> Result<Vec<String>> {
        let problems = self.problems.lock();
        let mut warnings: Vec<_> =
            [&problems.capture, &problems.config, &problems.table, &problems.ports]
                .into_iter()
                .flatten()
                .cloned()
                .collect();
        warnings.extend(
            [&self.keeper.problem, &self.distiller.messenger.problem]
                .map(|it| it.lock().clone())
                .into_iter()
                .flatten(),
        );
        warnings.extend(aside::notes(&self.folders));
        warnings.extend(store.paused_since()?.map(|since_ms| {
            let date = self.clock.at(since_ms).date();
            format!("memd has been paused since {date}, and keeps nothing that is said until `memctl resume`.")
        }));
        for host in ADAPTERS {
            warnings.extend(health::unreadable_transcripts(store, host)?);
        }
        if let Some((since_ms, cause)) =
            store.longest_failure()?.filter(|_| self.config().has_llm())
            && self.clock.now_ms() - since_ms >= DAY_MS
        {
            warnings.push(format!(
                "memd's LLM has been failing since {}: {cause}. Turns are still kept and recalled.",
                self.clock.at(since_ms).date()
            ));
        }
        Ok(warnings)
    }
}
