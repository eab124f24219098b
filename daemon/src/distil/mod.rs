//! The calm worker: once a conversation is quiet, one LLM pass turns its turns into memories.

mod apply;
mod check;
pub mod consolidate;
mod json;
mod pages;
mod prompt;
mod quote;
mod reconcile;
mod reply;
mod schedule;
mod telegram;
mod tending;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Result, bail};
use jiff::civil::Time;
use tokio::sync::{Mutex, Notify, watch};
use tracing::{info, warn};

pub use apply::{Outcome, dropped_claims};

use crate::config::{Clock, Config};
use crate::llm::{self, Failure, Trouble};
use crate::model::Actor;
use crate::store::{RowId, Waiting};
use crate::write::{Desk, Writer};
use prompt::Work;
use reply::Extraction;
use schedule::{Hold, Holds};
use telegram::Messenger;

pub struct Distiller {
    writer: Writer,
    clock: Clock,
    config: watch::Receiver<Arc<Config>>,
    /// Something has changed that may move the next deadline.
    pub wake: Notify,
    pub messenger: Messenger,
    /// Held for a call, so that the timer, `flush` and upkeep never ask about the same thing.
    turn: Mutex<()>,
    holds: parking_lot::Mutex<Holds>,
    /// The conversation that the LLM is being asked about.
    at_work: parking_lot::Mutex<Option<RowId>>,
    /// Pages that the LLM was asked for in vain, which wait for upkeep or `flush`.
    unwritten: parking_lot::Mutex<BTreeSet<pages::Address>>,
}

/// When a namespace's pending turns will next be tried, and what keeps them if not the quiet spell.
pub struct Prospect {
    pub due_ms: i64,
    pub cause: Option<String>,
}

impl Distiller {
    pub fn new(writer: Writer, clock: Clock, config: watch::Receiver<Arc<Config>>) -> Self {
        let messenger = Messenger::new(writer.clone(), clock.clone());
        Self {
            writer,
            clock,
            config,
            wake: Notify::new(),
            messenger,
            turn: Mutex::new(()),
            holds: Default::default(),
            at_work: Default::default(),
            unwritten: Default::default(),
        }
    }

    /// Sleeps until the earliest deadline. Deadlines are derived from the store, so they survive a restart.
    pub async fn run(&self) {
        loop {
            let next_ms = self.distil_what_is_due().await.unwrap_or_else(|error| {
                warn!(cause = format!("{error:#}"), "distilling stopped for a minute");
                Some(self.clock.now_ms() + 60_000)
            });
            self.clock.wait(next_ms, &self.wake).await;
        }
    }

    pub fn after_reload(&self) {
        self.holds.lock().lift_caps();
        self.wake.notify_one();
        self.messenger.wake.notify_one();
    }

    /// Distils every turn that is pending now. One conversation's failure does not stop the others.
    pub async fn flush(&self) -> Result<Outcome> {
        let _turn = self.turn.lock().await;
        let (mut total, mut failure, mut down) = (Outcome::default(), None, Vec::new());
        let (mut queue, now_ms) = (self.waiting().await?, self.clock.now_ms());
        queue.sort_by_key(|waiting| schedule::urgency(waiting, now_ms));
        for mut waiting in queue {
            while !down.contains(&waiting.namespace) {
                match self.distil_batch(&waiting, true).await? {
                    Ok(Some(outcome)) => total += outcome,
                    Ok(None) => break,
                    Err(cause) => {
                        // One that has failed before may simply be a bad batch.
                        let is_down = cause.trouble != Trouble::Reply
                            || waiting.retry.is_none()
                                && self.holds.lock().is_failing(&waiting.namespace);
                        down.extend(is_down.then(|| waiting.namespace.clone()));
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
        total.pages = self.write_due_pages(true, true).await?.0;
        Ok(total)
    }

    pub async fn prospect(&self, namespace: &str) -> Result<Option<Prospect>> {
        let mut waiting = self.waiting().await?;
        waiting.retain(|waiting| waiting.namespace == namespace);
        let (holds, now_ms) = (self.holds.lock(), self.clock.now_ms());
        let cause =
            waiting.iter().find_map(|it| holds.on(it, now_ms)).map(|hold| hold.cause.clone());
        let cause =
            cause.or_else(|| waiting.iter().find_map(|it| Some(it.retry.as_ref()?.cause.clone())));
        Ok(schedule::next(&waiting, &self.config().distil, &holds, now_ms)
            .map(|(_, due_ms)| Prospect { due_ms, cause }))
    }

    pub fn is_at_work_on(&self, conversation: RowId) -> bool {
        *self.at_work.lock() == Some(conversation)
    }

    pub fn due_ms(&self, waiting: &Waiting) -> i64 {
        let (holds, now_ms) = (self.holds.lock(), self.clock.now_ms());
        let next =
            schedule::next(std::slice::from_ref(waiting), &self.config().distil, &holds, now_ms);
        next.map_or(now_ms, |(_, due_ms)| due_ms)
    }

    fn config(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }

    /// The conversations that have pending turns and an LLM.
    async fn waiting(&self) -> Result<Vec<Waiting>> {
        let config = self.config();
        let mut waiting = if config.has_llm() {
            self.writer.run(|desk| desk.store.waiting()).await?
        } else {
            Vec::new()
        };
        waiting.retain(|waiting| config.llm(&waiting.namespace).is_some());
        Ok(waiting)
    }

    /// Returns the next deadline.
    async fn distil_what_is_due(&self) -> Result<Option<i64>> {
        let mut has_distilled = false;
        loop {
            let _turn = self.turn.lock().await;
            let (waiting, now_ms) = (self.waiting().await?, self.clock.now_ms());
            let next = schedule::next(&waiting, &self.config().distil, &self.holds.lock(), now_ms);
            match next {
                Some((waiting, due_ms)) if due_ms <= now_ms => {
                    // A failure has been recorded by now, with its retry time.
                    let outcome =
                        self.distil_batch(waiting, !schedule::is_backlog(waiting, now_ms)).await?;
                    has_distilled |= outcome.is_ok();
                }
                _ if std::mem::take(&mut has_distilled) => {
                    drop(self.write_due_pages(false, false).await?)
                }
                _ => return Ok(next.map(|(_, due_ms)| due_ms)),
            }
        }
    }

    /// The inner error is the LLM's, and has been recorded. `None` if nothing was left.
    async fn distil_batch(
        &self,
        waiting: &Waiting,
        is_urgent: bool,
    ) -> Result<Result<Option<Outcome>, Failure>> {
        let config = self.config();
        let Some(llm) = config.llm(&waiting.namespace) else { return Ok(Ok(None)) };
        let limit = schedule::token_limit(&config.distil, is_urgent);
        let gather = {
            let (waiting, llm) = (waiting.clone(), llm.clone());
            move |desk: &mut Desk| Work::gather(desk, &waiting, &llm, limit)
        };
        let Some(work) = self.writer.run(gather).await? else { return Ok(Ok(None)) };
        let extraction = match &work.question {
            Some(question) => {
                *self.at_work.lock() = Some(waiting.conversation);
                let reply = llm::ask(&self.writer, llm, question, limit).await;
                *self.at_work.lock() = None;
                reply?.and_then(|reply| reply::parse(&reply))
            }
            None => Ok(Extraction::default()),
        };
        match extraction {
            Ok(extraction) => {
                if work.question.is_some() {
                    self.holds.lock().note_success(&waiting.namespace);
                }
                self.apply(work, extraction).await.map(|outcome| Ok(Some(outcome)))
            }
            Err(failure) => {
                self.note_failure(waiting, &failure, is_urgent).await.map(|()| Err(failure))
            }
        }
    }

    async fn apply(&self, work: Work, extraction: Extraction) -> Result<Outcome> {
        let apply = move |desk: &mut Desk| {
            // The reply may retell what has been forgotten since, so the turns are asked about again.
            if desk.erasures.load(Ordering::Relaxed) != work.erasures {
                return Ok(Outcome::default());
            }
            desk.batch(Actor::Distiller, "distilled", |batch| {
                let outcome = apply::apply(batch, &work, &extraction)?;
                batch.store.finish_jobs(work.first().conversation_row, batch.now.ms)?;
                if outcome.has_changes() {
                    telegram::enqueue(batch, work.first())?;
                }
                Ok(outcome)
            })
        };
        let outcome = self.writer.run(apply).await?;
        self.messenger.wake.notify_one();
        let Outcome { turns, added, updated, held, dropped, .. } = outcome;
        info!(turns, added, updated, held, dropped, "distilled a batch");
        Ok(outcome)
    }

    async fn note_failure(
        &self,
        waiting: &Waiting,
        failure: &Failure,
        is_urgent: bool,
    ) -> Result<()> {
        let now_ms = self.clock.now_ms();
        match failure.trouble {
            Trouble::Cap => {
                let kept = if is_urgent {
                    ""
                } else {
                    "; the last quarter is kept for live conversations"
                };
                let hold = Hold {
                    until_ms: self.clock.next_ms(Time::midnight(), now_ms),
                    cause: format!("{}{kept}", failure.cause),
                };
                self.holds.lock().note_cap(!is_urgent, hold);
                return Ok(());
            }
            _ => self.holds.lock().note_failure(&waiting.namespace, failure, now_ms),
        }
        let (retry, conversation) = (
            schedule::after_failure(waiting.retry.as_ref(), failure, now_ms),
            waiting.conversation,
        );
        warn!(
            cause = failure.cause,
            failures = retry.failures,
            "distilling failed; the turns stay pending"
        );
        self.writer.run(move |desk| desk.store.set_retry(conversation, Some(&retry))).await
    }
}
