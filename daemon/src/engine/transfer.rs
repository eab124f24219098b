//! Import and export, off the serving thread.

use std::time::Instant;

use anyhow::Result;
use memd_proto::command::Import;
use memd_proto::message::Caller;

use super::Engine;
use crate::exchange::{self, Imported, Importer};

impl Engine {
    pub async fn import(
        &self,
        caller: &Caller,
        import: Import,
        progress: impl Fn(String) -> Result<()> + Send + 'static,
    ) -> Result<Imported> {
        // Hooks that are still waiting may say that a conversation is to stay out.
        self.settle().await;
        let (writer, clock, locator, caller) = (
            self.writer.clone(),
            self.clock.clone(),
            self.recorder.locator.clone(),
            caller.clone(),
        );
        let admitted = self.admit(caller.clone());
        let run = move || {
            let importer = Importer {
                writer: &writer,
                clock: &clock,
                caller: &caller,
                admitted: &admitted,
                locator: &locator,
                is_to_distil: import.distil,
                progress: &progress,
                last_report: Instant::now().into(),
            };
            importer.run(&import.input)
        };
        let imported = tokio::task::spawn_blocking(run).await?;
        crate::platform::release_code();
        self.distiller.wake.notify_one();
        imported
    }

    pub async fn export(
        &self,
        caller: &Caller,
        write: impl FnMut(String) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.settle().await;
        let namespace = caller.namespace.clone();
        self.read_apart(move |store| exchange::export(store, &namespace, write)).await
    }
}
