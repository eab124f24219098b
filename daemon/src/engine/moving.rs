//! What users of the AGY Memory Engine bring along: its store, and its `sync-turn`.

use anyhow::{Context, Result, ensure};
use memd_proto::command::{Import, Input, Migrate, SyncTurn};
use memd_proto::home::user_home;
use memd_proto::message::{Caller, DEFAULT_NAMESPACE};
use serde_json::json;

use super::Engine;
use crate::capture::is_kept_out;
use crate::distil::Outcome;
use crate::exchange::agy::{AgyStore, Migrated};
use crate::model::Actor;
use crate::write::Batch;

impl Engine {
    pub async fn migrate(&self, caller: &Caller, migrate: Migrate) -> Result<Migrated> {
        ensure!(
            !caller.is_agent || caller.namespace == DEFAULT_NAMESPACE,
            "only the user can bring their own store into this namespace, with `memctl migrate`"
        );
        let store = migrate
            .db
            .map_or_else(|| user_home().map(|home| home.join(".gemini/memory.db")), Ok)?;
        let queue = migrate
            .queue
            .or(Some(store.with_file_name("turn_queue.db")).filter(|beside| beside.exists()));
        let agy = tokio::task::spawn_blocking(move || AgyStore::read(&store, queue.as_deref()))
            .await
            .context("the read failed inside memd")??;
        let namespace = caller.namespace.clone();
        let work = move |batch: &Batch| agy.store(batch, &namespace);
        let migrated = self.writer.run(move |desk| match migrate.dry_run {
            true => desk.rehearse(Actor::Import, work),
            false => desk.batch(Actor::Import, "migrated from AGY", work),
        });
        let migrated = migrated.await;
        self.distiller.wake.notify_one();
        crate::platform::release_code();
        migrated
    }

    /// `None` without an LLM.
    pub async fn sync_turn(&self, caller: &Caller, exchange: SyncTurn) -> Result<Option<Outcome>> {
        if is_kept_out(&exchange.switches, &self.config()) {
            return Ok(Some(Outcome::default()));
        }
        let line = |role: &str, text: &str| {
            format!(
                "{}\n",
                json!({"conversation": "sync-turn", "role": role, "time": self.clock.now(), "text": text})
            )
        };
        let lines = line("user", &exchange.user) + &line("assistant", &exchange.assistant);
        let input = Input { path: "-".into(), bytes: Some(lines.into()) };
        self.import(caller, Import { input, distil: true }, |_| Ok(())).await?;
        self.flush().await
    }
}
