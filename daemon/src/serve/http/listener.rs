//! One TCP port, and the limits on its connections.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::{info, warn};

use crate::platform;

/// Further clients wait in the backlog.
const MAX_CONNECTIONS: usize = 512;
/// Also ends a connection that is idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(15);
/// After this, a connection takes no new request, and its last has `LAST_REPLY` to finish.
const LIFETIME: Duration = Duration::from_secs(600);
const LAST_REPLY: Duration = Duration::from_secs(3600);

/// A request's connection.
#[derive(Clone, Copy)]
pub struct Ends {
    pub local: SocketAddr,
    pub peer: SocketAddr,
}

/// Dropping it closes the port.
pub struct Listener {
    pub address: SocketAddr,
    routes: Arc<Mutex<Router>>,
    accepting: JoinHandle<Option<()>>,
    closer: DropGuard,
}

impl Listener {
    pub async fn open(
        address: SocketAddr,
        routes: Router,
        shutdown: &CancellationToken,
    ) -> Result<Self> {
        let socket = TcpListener::bind(address)
            .await
            .with_context(|| format!("can't listen on {address}"))?;
        let (address, routes, closing) =
            (socket.local_addr()?, Arc::new(Mutex::new(routes)), shutdown.child_token());
        platform::allow_more_files();
        info!(%address, "listening");
        let accepting = closing.clone().run_until_cancelled_owned(accept(
            socket,
            routes.clone(),
            closing.clone(),
        ));
        Ok(Self {
            address,
            routes,
            accepting: tokio::spawn(accepting),
            closer: closing.drop_guard(),
        })
    }

    /// Open connections take them with their next request.
    pub fn replace_routes(&self, routes: Router) {
        *self.routes.lock() = routes;
    }

    /// Returns once the port is free.
    pub async fn close(self) {
        drop(self.closer);
        let _ = self.accepting.await;
    }
}

async fn accept(socket: TcpListener, routes: Arc<Mutex<Router>>, closing: CancellationToken) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        match socket.accept().await {
            Ok((stream, _)) => {
                let served = serve(stream, routes.clone(), closing.clone());
                tokio::spawn(async move { drop((served.await, place)) });
            }
            Err(cause) => {
                warn!(%cause, "can't accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn serve(
    stream: TcpStream,
    routes: Arc<Mutex<Router>>,
    closing: CancellationToken,
) -> Result<()> {
    let ends = Ends { local: stream.local_addr()?, peer: stream.peer_addr()? };
    stream.set_nodelay(true)?;
    let service = service_fn(move |mut request: hyper::Request<_>| {
        request.extensions_mut().insert(ends);
        TowerToHyperService::new(routes.lock().clone()).call(request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        outcome = &mut connection => return Ok(outcome?),
        _ = timeout(LIFETIME, closing.cancelled()) => connection.as_mut().graceful_shutdown(),
    }
    Ok(timeout(LAST_REPLY, connection).await??)
}
