//! The daemon's life: take the home, open the engine, serve, drain, exit.

mod commands;
mod http;
mod logging;
mod mcp;
mod render;
mod socket;
mod watch;

use std::fs::File;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use memd_proto::home::{Home, create_private_folder};
use sd_notify::NotifyState;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook_tokio::Signals;
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use crate::config::Clock;
use crate::engine::Engine;
use crate::platform;
use http::Ports;

pub fn run(clock: Clock, is_detached: bool) -> Result<()> {
    platform::tune_allocator();
    let activated = platform::activated_socket()?;
    let home = Home::from_environment()?;
    create_private_folder(&home.state)?;
    let lock = take_lock(&home)?;
    logging::start(&home, is_detached);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_keep_alive(Duration::from_millis(500))
        .build()?;
    let served = runtime.block_on(serve(home, clock, activated));
    if let Err(cause) = &served {
        error!(cause = format!("{cause:#}"), "memd failed");
    }
    runtime.shutdown_background();
    // Held until the process ends, so that "the lock is free" means "it has exited".
    std::mem::forget(lock);
    served
}

/// A client that probes the lock holds it for an instant.
fn take_lock(home: &Home) -> Result<File> {
    for _ in 0..40 {
        if let Some(lock) = home
            .try_lock_daemon()
            .with_context(|| format!("can't lock {}", home.state.display()))?
        {
            return Ok(lock);
        }
        thread::sleep(Duration::from_millis(5));
    }
    bail!("another memd is serving {}; `memctl stop` ends it", home.state.display())
}

async fn serve(home: Home, clock: Clock, activated: Option<std::os::fd::OwnedFd>) -> Result<()> {
    let signals = Signals::new([SIGTERM, SIGINT, SIGHUP])?;
    let (engine, writer_thread) = Engine::open(home, clock)?;
    let (engine, shutdown) = (Arc::new(engine), CancellationToken::new());
    let listener = socket::Listener::open(&engine.home, activated)?;
    let ports = Arc::new(Ports::new(engine.clone(), shutdown.clone()));
    ports.follow_config().await;
    let _watcher = watch::start(&engine, &shutdown)
        .inspect_err(|cause| warn!(%cause, "the spool is drained only at hooks and commands"));

    // The first query should find what was spooled, but no hook should wait for a long outage's worth.
    let _ = tokio::time::timeout(Duration::from_millis(200), engine.settle()).await;
    let working = engine.clone();
    let workers = [
        tokio::spawn(async move { working.work().await }),
        tokio::spawn(obey(signals, engine.clone(), ports.clone(), shutdown.clone())),
        tokio::spawn(ping_watchdog()),
    ];
    info!(
        version = env!("CARGO_PKG_VERSION"),
        passages = engine.index.read().summary.live_passages,
        "memd is ready"
    );
    let _ = sd_notify::notify(&[NotifyState::Ready]);
    tokio::spawn(async {
        // By then each worker has taken its first look.
        tokio::time::sleep(Duration::from_millis(500)).await;
        platform::release_code();
    });

    let guard = async {
        let damage = shutdown.run_until_cancelled(engine.until_damaged()).await;
        shutdown.cancel();
        damage
    };
    let (damage, ()) = tokio::join!(guard, listener.serve(&engine, &ports, &shutdown));
    let _ = sd_notify::notify(&[NotifyState::Stopping]);
    // This also ends an LLM call. Its turns are still pending.
    for worker in workers {
        worker.abort();
        let _ = worker.await;
    }
    engine.close().await;
    let _ = writer_thread.join();
    info!("memd has stopped");
    damage.map_or(Ok(()), |damage| bail!(damage))
}

async fn obey(
    mut signals: Signals,
    engine: Arc<Engine>,
    ports: Arc<Ports>,
    shutdown: CancellationToken,
) {
    while signals.next().await == Some(SIGHUP) {
        match engine.reload().await {
            Ok(()) => info!("reloaded the config"),
            Err(cause) => warn!(cause = format!("{cause:#}"), "the old config stays in force"),
        }
        ports.follow_config().await;
    }
    shutdown.cancel();
}

/// From the thread that answers hooks, so that the pings stop when the answers do.
async fn ping_watchdog() {
    let Some(limit) = sd_notify::watchdog_enabled() else { return };
    loop {
        tokio::time::sleep(limit / 2).await;
        let _ = sd_notify::notify(&[NotifyState::Watchdog]);
    }
}
