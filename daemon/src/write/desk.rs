//! What the writer thread owns, and how it keeps the index and its file in step with the store.

use std::fs;
use std::sync::Arc;

use anyhow::Result;
use memd_proto::home::Folders;
use parking_lot::RwLock;
use tokio::sync::watch;
use tracing::{info, warn};

use super::batch::Batch;
use crate::config::{Clock, Config};
use crate::model::{Actor, Uid};
use crate::platform;

use crate::recall::index::{Index, follow};
use crate::store::Store;
use crate::text::vectors::Table;

/// A start after a crash analyses at most about this many passages again.
const MAX_UNSAVED: usize = 2000;

pub struct Desk {
    pub store: Store,
    pub index: Arc<RwLock<Index>>,
    pub clock: Clock,
    config: watch::Receiver<Arc<Config>>,
    pub(super) device: Uid,
    pub(super) machine: String,
    folders: Folders,
    /// The index file is missing, or the write-ahead log may hold erased text.
    is_untidy: bool,
}

impl Desk {
    pub fn open(
        folders: &Folders,
        clock: Clock,
        config: watch::Receiver<Arc<Config>>,
        table: Option<Arc<Table>>,
    ) -> Result<Self> {
        let store = Store::open_for_writing(&folders.store(), &folders.snapshots())?;
        let loaded = Index::load(&folders.index(), &store, table.clone()).inspect_err(|error| {
            if folders.index().exists() {
                info!(cause = %error, "rebuilding the index");
            }
        });
        let index = Arc::new(RwLock::new(loaded.unwrap_or_else(|_| Index::new(table))));
        let (device, machine) = (store.device()?, platform::machine_name());
        let mut desk = Self {
            store,
            index,
            clock,
            config,
            device,
            machine,
            folders: folders.clone(),
            is_untidy: false,
        };
        follow(&desk.index, &desk.store)?;
        if desk.needs_tidying() {
            desk.tidy();
        }
        Ok(desk)
    }

    pub fn config(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }

    /// One transaction. When this returns, its changes are on disk and searchable.
    pub fn batch<T>(
        &mut self,
        actor: Actor,
        reason: &str,
        work: impl FnOnce(&Batch) -> Result<T>,
    ) -> Result<T> {
        let batch = Batch::new(self, actor, reason);
        let value = self.store.atomically(|| {
            let value = work(&batch)?;
            if batch.has_erased.get() {
                // It holds the erased words. Deleted before the commit, it can't outlive them through a crash.
                let _ = fs::remove_file(self.folders.index());
            }
            Ok(value)
        })?;
        if batch.has_erased.get() {
            self.is_untidy = true;
            self.store.truncate_log()?;
        }
        follow(&self.index, &self.store)?;
        Ok(value)
    }

    /// Queries go on against the old index meanwhile.
    pub fn change_table(&mut self, table: Option<Arc<Table>>) -> Result<()> {
        let fingerprint =
            |table: &Option<Arc<Table>>| table.as_ref().map(|table| table.fingerprint());
        if fingerprint(&table) != fingerprint(&self.index.read().table()) {
            let rebuilt = RwLock::new(Index::new(table));
            follow(&rebuilt, &self.store)?;
            self.replace_index(rebuilt.into_inner());
            self.tidy();
        }
        Ok(())
    }

    pub fn needs_tidying(&self) -> bool {
        self.is_untidy || self.index.read().unsaved >= MAX_UNSAVED
    }

    /// Saves the index and loads it back, which also packs it.
    pub fn tidy(&mut self) {
        let reloaded = self.save_index().and_then(|()| {
            Index::load(&self.folders.index(), &self.store, self.index.read().table())
        });
        match reloaded {
            Ok(index) => self.replace_index(index),
            Err(error) => {
                warn!(
                    cause = format!("{error:#}"),
                    "the index was not saved; the next start rebuilds it"
                );
                self.index.write().unsaved = 0;
            }
        }
        self.is_untidy = matches!(self.store.truncate_log(), Ok(false)) && self.is_untidy;
        platform::release_memory();
    }

    pub(super) fn close(self) {
        if (self.is_untidy || self.index.read().unsaved >= MAX_UNSAVED / 20)
            && let Err(error) = self.save_index()
        {
            warn!(cause = format!("{error:#}"), "the index was not saved");
        }
        let _ = self.store.truncate_log();
    }

    fn save_index(&self) -> Result<()> {
        self.index.read().save(&self.folders.index(), &self.store)
    }

    /// The old one is freed outside the lock.
    fn replace_index(&self, index: Index) {
        let old = std::mem::replace(&mut *self.index.write(), index);
        drop(old);
    }
}
