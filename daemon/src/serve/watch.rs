//! Watching the home, so that an idle daemon need not poll.

use std::sync::Arc;

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio_util::sync::CancellationToken;

use crate::engine::Engine;

pub fn start(
    engine: &Arc<Engine>,
    shutdown: &CancellationToken,
) -> notify::Result<RecommendedWatcher> {
    let (socket, spool) = (engine.home.socket(), engine.home.spool());
    let (watching, shutdown) = (engine.clone(), shutdown.clone());
    let react = move |event: notify::Result<Event>| {
        let paths = event.map(|event| event.paths).unwrap_or_default();
        // Nobody can reach us any more. Once we are gone, the next client starts a daemon that it can reach.
        if paths.contains(&socket) && !socket.exists() {
            shutdown.cancel();
        }
        // A hook in a sandbox can spool while we run.
        if paths.iter().any(|path| path.parent() == Some(&spool) && path.exists()) {
            watching.has_mail.notify_one();
        }
    };
    let kinds = EventKindMask::CREATE | EventKindMask::REMOVE | EventKindMask::MODIFY_NAME;
    let mut watcher = RecommendedWatcher::new(react, Config::default().with_event_kinds(kinds))?;
    watcher.watch(&engine.home.state, RecursiveMode::NonRecursive)?;
    watcher.watch(&engine.home.spool(), RecursiveMode::NonRecursive)?;
    Ok(watcher)
}
