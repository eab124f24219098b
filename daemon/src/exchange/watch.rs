//! Noticing changes in folders that people edit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

/// An editor saves in several steps, between which the file may be empty or gone.
const QUIET: Duration = Duration::from_millis(200);
const MAX_ROUNDS: usize = 10;

#[derive(Default)]
pub struct Watch {
    /// It has a thread, so it is made when first needed.
    watcher: Mutex<Option<RecommendedWatcher>>,
    news: Arc<News>,
}

#[derive(Default)]
struct News {
    paths: Mutex<BTreeSet<PathBuf>>,
    wake: Notify,
}

impl Watch {
    pub fn add(&self, folder: &Path) -> Result<()> {
        let (mut watcher, news) = (self.watcher.lock(), self.news.clone());
        let note = move |event: notify::Result<Event>| {
            // Where events were lost, anything may have changed.
            let paths =
                event.ok().filter(|it| !it.need_rescan()).map_or(vec!["/".into()], |it| it.paths);
            for path in paths.into_iter().filter(|path| !path.iter().any(|part| part == ".git")) {
                news.paths.lock().insert(path);
                news.wake.notify_one();
            }
        };
        let watcher = match &mut *watcher {
            Some(watcher) => watcher,
            none => {
                let settings = Config::default()
                    .with_event_kinds(EventKindMask::CORE)
                    .with_follow_symlinks(false);
                none.insert(RecommendedWatcher::new(note, settings)?)
            }
        };
        watcher
            .watch(folder, RecursiveMode::Recursive)
            .with_context(|| format!("can't watch {}", folder.display()))
    }

    pub fn remove(&self, folder: &Path) {
        let _ = self.watcher.lock().as_mut().map(|watcher| watcher.unwatch(folder));
    }

    pub async fn stirs(&self) {
        self.news.wake.notified().await;
    }

    /// The paths that have changed, once they have been left alone for a moment.
    pub async fn settled(&self) -> BTreeSet<PathBuf> {
        for _ in 0..MAX_ROUNDS {
            if timeout(QUIET, self.stirs()).await.is_err() {
                break;
            }
            tokio::time::sleep(QUIET / 2).await;
        }
        std::mem::take(&mut *self.news.paths.lock())
    }
}
