//! What the writer thread owns, and how it keeps the index and its file in step with the store.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use memd_proto::home::Folders;
use parking_lot::RwLock;
use tokio::sync::{Notify, watch};
use tracing::{info, warn};

use super::batch::Batch;
use crate::config::{Clock, Config};
use crate::model::{Actor, Uid};
use crate::platform;

use crate::recall::index::{Index, follow};
use crate::store::snapshots::{self, Occasion, Snapshot};
use crate::store::{Store, damage};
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
    pub folders: Folders,
    /// The index file is missing, or the write-ahead log may hold erased text.
    is_untidy: bool,
    /// Goes up with each batch that erases, so that an LLM's reply to an earlier state can be thrown away.
    pub erasures: Arc<AtomicU64>,
    /// A memory or link has changed.
    pub has_news: Arc<Notify>,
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
            erasures: Arc::default(),
            has_news: Arc::default(),
        };
        follow(&desk.index, &desk.store)?;
        if let Err(error) = desk.scrub_snapshots() {
            warn!(cause = format!("{error:#}"), "forgotten text may still be in a snapshot");
        }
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
            self.store.stretch_pause(batch.now.ms)?;
            let value = work(&batch)?;
            batch.finish_erasing()?;
            if batch.has_erased.get() {
                self.store.count_erasure()?;
                // It holds the erased words. Deleted before the commit, it can't outlive them through a crash.
                let _ = fs::remove_file(self.folders.index());
            }
            Ok(value)
        });
        let value = value.map_err(|error| match damage::is_disk_failure(&error) {
            true => error.context(format!("can't write to {}", self.folders.store().display())),
            false => error,
        })?;
        let has_erased = batch.has_erased.get();
        let last_change = self.index.read().summary.cursor.change;
        follow(&self.index, &self.store)?;
        if self.index.read().summary.cursor.change != last_change {
            self.has_news.notify_one();
        }
        if has_erased {
            self.is_untidy = true;
            self.erasures.fetch_add(1, Ordering::Relaxed);
            let scrubbed = self.scrub_snapshots();
            self.store.truncate_log()?;
            scrubbed.context("it is erased from the store, but not yet from every snapshot")?;
        }
        Ok(value)
    }

    /// Like `batch`, but nothing is kept.
    pub fn rehearse<T>(&self, actor: Actor, work: impl FnOnce(&Batch) -> Result<T>) -> Result<T> {
        self.store.without_effect(|| work(&Batch::new(self, actor, "")))
    }

    pub fn take_snapshot(&self, occasion: Occasion) -> Result<Snapshot> {
        let (folder, now) = (self.folders.snapshots(), self.clock.now().local());
        self.store.take_snapshot(&folder, now, occasion)
    }

    /// What is still to erase there is kept in the store, so this is tried again after a crash or a failure.
    fn scrub_snapshots(&self) -> Result<()> {
        snapshots::remove_draft(&self.folders.snapshots());
        if !self.store.has_erasures()? {
            return Ok(());
        }
        let scrub = |snapshot: &Snapshot| {
            Store::open_snapshot(snapshot)?.take_erasures_from(&self.folders.store())
        };
        let outcomes: Vec<_> =
            snapshots::list(&self.folders.snapshots()).iter().map(scrub).collect();
        outcomes.into_iter().collect::<Result<()>>()?;
        self.store.clear_erasures()
    }

    /// Takes an index that another thread has built from the store, unless the word vectors have changed meanwhile.
    pub fn adopt_index(&mut self, rebuilt: RwLock<Index>) -> Result<()> {
        if fingerprint(&rebuilt.read().table()) == fingerprint(&self.index.read().table()) {
            follow(&rebuilt, &self.store)?;
            self.replace_index(rebuilt.into_inner());
            self.tidy();
        }
        Ok(())
    }

    /// Queries go on against the old index meanwhile.
    pub fn change_table(&mut self, table: Option<Arc<Table>>) -> Result<()> {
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

fn fingerprint(table: &Option<Arc<Table>>) -> Option<u64> {
    table.as_ref().map(|table| table.fingerprint())
}
