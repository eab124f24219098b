//! The calm worker: once a conversation is quiet, one LLM pass turns its turns into memories.

mod apply;
mod prompt;
mod quote;
mod reply;
mod schedule;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};

use anyhow::{Result, bail};
use tokio::sync::{Mutex, Notify, watch};
use tracing::{info, warn};

pub use apply::{DROPPED_CLAIMS, Outcome};

use crate::config::{Clock, Config, Llm};
use crate::llm::{self, Failure};
use crate::model::Actor;
use crate::platform;
use crate::store::Waiting;
use crate::write::Writer;
use prompt::Work;

pub struct Distiller {
    writer: Writer,
    clock: Clock,
    config: watch::Receiver<Arc<Config>>,
    /// Something has changed that may move the next deadline.
    pub wake: Notify,
    /// Held for a batch, so that the timer and `flush` never ask about the same turns.
    turn: Mutex<()>,
    /// While the provider is down, the conversations do not each find that out in turn.
    outages: AtomicU32,
    paused_until_ms: AtomicI64,
}

impl Distiller {
    pub fn new(writer: Writer, clock: Clock, config: watch::Receiver<Arc<Config>>) -> Self {
        Self {
            writer,
            clock,
            config,
            wake: Notify::new(),
            turn: Mutex::new(()),
            outages: 0.into(),
            paused_until_ms: 0.into(),
        }
    }

    /// Sleeps until the earliest deadline. Deadlines are derived from the store, so they survive a restart.
    pub async fn run(&self) {
        loop {
            let next_ms = self.distil_what_is_due().await.unwrap_or_else(|error| {
                warn!(cause = format!("{error:#}"), "distilling stopped for a minute");
                Some(self.clock.now_ms() + 60_000)
            });
            match next_ms.filter(|_| self.clock.is_real()) {
                Some(ms) => {
                    tokio::select! { Ok(()) = platform::sleep_until(ms) => {}, () = self.wake.notified() => {} }
                }
                None => self.wake.notified().await,
            }
        }
    }

    /// Distils every turn that is pending now. One conversation's failure does not stop the others.
    pub async fn flush(&self) -> Result<Outcome> {
        let Some(llm) = self.config.borrow().llm.clone() else { return Ok(Outcome::default()) };
        let _turn = self.turn.lock().await;
        let (mut total, mut failure) = (Outcome::default(), None::<Failure>);
        for mut waiting in self.writer.run(|desk| desk.store.waiting()).await? {
            while !failure.as_ref().is_some_and(|failure| failure.is_outage) {
                match self.distil_batch(&llm, &waiting).await? {
                    Ok(Some(outcome)) => total += outcome,
                    Ok(None) => break,
                    Err(cause) => {
                        failure = Some(cause);
                        break;
                    }
                }
                waiting.retry = None;
            }
        }
        self.wake.notify_one();
        if let Some(failure) = failure {
            bail!("{}; the turns stay pending and will be retried", failure.cause);
        }
        Ok(total)
    }

    /// Returns the next deadline.
    async fn distil_what_is_due(&self) -> Result<Option<i64>> {
        loop {
            let config = self.config.borrow().clone();
            let Some(llm) = &config.llm else { return Ok(None) };
            let _turn = self.turn.lock().await;
            let waiting = self.writer.run(|desk| desk.store.waiting()).await?;
            let now_ms = self.clock.now_ms();
            let paused_ms = self.paused_until_ms.load(Relaxed);
            let Some((next, due_ms)) = schedule::next(&waiting, &config.distil, paused_ms, now_ms)
            else {
                return Ok(None);
            };
            if due_ms > now_ms {
                return Ok(Some(due_ms));
            }
            // A failure is in the store by now, with its retry time.
            let _ = self.distil_batch(llm, next).await?;
        }
    }

    /// The inner error is the LLM's, and has been recorded. `None` if nothing was left.
    async fn distil_batch(
        &self,
        llm: &Llm,
        waiting: &Waiting,
    ) -> Result<Result<Option<Outcome>, Failure>> {
        let for_writer = waiting.clone();
        let Some(work) = self.writer.run(move |desk| Work::gather(desk, &for_writer)).await? else {
            return Ok(Ok(None));
        };
        let extraction = match work.question() {
            Some(question) => llm::ask(llm, &question).await.and_then(|reply| reply::parse(&reply)),
            None => Ok(reply::Extraction::default()),
        };
        platform::release_code();
        let failure = match extraction {
            Ok(extraction) => {
                self.outages.store(0, Relaxed);
                self.paused_until_ms.store(0, Relaxed);
                let apply = move |desk: &mut crate::write::Desk| {
                    desk.batch(Actor::Distiller, "distilled", |batch| {
                        apply::apply(batch, &work, &extraction)
                    })
                };
                let outcome = self.writer.run(apply).await?;
                info!(
                    turns = outcome.turns,
                    added = outcome.added,
                    updated = outcome.updated,
                    dropped = outcome.dropped,
                    "distilled a batch"
                );
                return Ok(Ok(Some(outcome)));
            }
            Err(failure) => failure,
        };

        let now_ms = self.clock.now_ms();
        let retry = schedule::after_failure(waiting.retry.as_ref(), &failure, now_ms);
        if failure.is_outage {
            let pause_ms =
                schedule::back_off_ms(self.outages.fetch_add(1, Relaxed) + 1, failure.retry_after);
            self.paused_until_ms.store(now_ms + pause_ms, Relaxed);
        }
        warn!(
            cause = failure.cause,
            failures = retry.failures,
            "distilling failed; the turns stay pending"
        );
        let conversation = waiting.conversation;
        self.writer.run(move |desk| desk.store.set_retry(conversation, Some(&retry))).await?;
        Ok(Err(failure))
    }
}
