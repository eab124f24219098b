//! The only way to change anything: one thread that checks, logs, stores and indexes.

mod amend;
mod batch;
mod desk;
mod forget;
mod retire;
mod strike;
mod undo;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::oneshot;

pub use amend::Fields;
pub use batch::{Batch, Saved};
pub use desk::Desk;
pub use forget::Erased;
pub use strike::GAP;
pub use undo::undone_step;

/// The index is saved once writing has paused for this long.
const QUIET: Duration = Duration::from_secs(2);
const GONE: &str = "the write failed inside memd; its log says why";

/// `None` asks the thread to finish.
type Job = Option<Box<dyn FnOnce(&mut Desk) + Send>>;

#[derive(Clone)]
pub struct Writer {
    jobs: mpsc::Sender<Job>,
}

impl Writer {
    pub fn spawn(mut desk: Desk) -> Result<(Self, JoinHandle<()>)> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let work = move || {
            loop {
                let job = if desk.needs_tidying() {
                    queue.recv_timeout(QUIET)
                } else {
                    queue.recv().map_err(Into::into)
                };
                match job {
                    // A panic costs one job. Its transaction has rolled back by now.
                    Ok(Some(job)) => drop(catch_unwind(AssertUnwindSafe(|| job(&mut desk)))),
                    Err(RecvTimeoutError::Timeout) => desk.tidy(),
                    Ok(None) | Err(RecvTimeoutError::Disconnected) => return desk.close(),
                }
            }
        };
        Ok((Self { jobs }, thread::Builder::new().name("writer".into()).spawn(work)?))
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Desk) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.submit(work).await.ok().context(GONE)?
    }

    /// For callers on a thread of their own.
    pub fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Desk) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.submit(work).blocking_recv().ok().context(GONE)?
    }

    /// For bookkeeping that nobody waits for.
    pub fn start(&self, work: impl FnOnce(&mut Desk) -> Result<()> + Send + 'static) {
        drop(self.submit(|desk| {
            work(desk)
                .inspect_err(|error| tracing::warn!(cause = format!("{error:#}"), "a write failed"))
        }));
    }

    /// The thread ends after the jobs that it has been given.
    pub fn finish(&self) {
        let _ = self.jobs.send(None);
    }

    fn submit<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Desk) -> T + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (outcome, receiver) = oneshot::channel();
        let _ = self.jobs.send(Some(Box::new(move |desk| drop(outcome.send(work(desk))))));
        receiver
    }
}
