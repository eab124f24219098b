//! When capture runs: after hooks, and a few times more for transcripts that are written late.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::warn;

use super::Engine;
use crate::platform;
use crate::store::RowId;
use crate::write::Desk;

/// Hooks that come close together share one commit.
const COMMIT_PAUSE: Duration = Duration::from_millis(25);
/// After a hook, a transcript is looked at often at first, then ever more rarely, then no more.
const LOOK_INTERVAL: Duration = Duration::from_millis(400);
const BRISK_SPELL: Duration = Duration::from_secs(10);
const LAST_LOOK: Duration = Duration::from_secs(120);
const RETRY_PAUSE: Duration = Duration::from_secs(5);

pub struct Watched {
    conversation: RowId,
    since: Instant,
    next_look: Instant,
}

impl Engine {
    pub async fn keep_capturing(&self) {
        // What was written while no daemon ran, and what an older release could not read.
        let recorder = self.recorder.clone();
        self.note_capture(self.writer.run(move |desk| recorder.catch_up(desk)).await);
        loop {
            let is_stuck = !self.settle().await;
            self.look_again().await;
            sleep(if is_stuck { RETRY_PAUSE } else { COMMIT_PAUSE }).await;
            let next_look = self.watched.lock().iter().map(|watched| watched.next_look).min();
            match next_look {
                _ if is_stuck => {}
                Some(time) => {
                    tokio::select! { () = sleep_until(time) => {}, () = self.has_mail.notified() => {} }
                }
                None => self.has_mail.notified().await,
            }
        }
    }

    /// Stores every hook call that has been answered or spooled. False if they have to wait.
    pub async fn settle(&self) -> bool {
        self.follow_config_file();
        let recorder = self.recorder.clone();
        let touched = self.writer.run(move |desk| recorder.drain(desk)).await;
        let Some(mut touched) = self.note_capture(touched) else { return false };
        if !touched.is_empty() {
            touched.sort_unstable();
            touched.dedup();
            let (mut watched, since) = (self.watched.lock(), Instant::now());
            watched.retain(|watched| touched.binary_search(&watched.conversation).is_err());
            watched.extend(touched.into_iter().map(|conversation| Watched {
                conversation,
                since,
                next_look: since + LOOK_INTERVAL,
            }));
            self.distiller.wake.notify_one();
            self.has_mail.notify_one();
        }
        true
    }

    async fn look_again(&self) {
        let (now, mut due) = (Instant::now(), Vec::new());
        self.watched.lock().retain_mut(|watched| {
            let age = now - watched.since;
            // Those due soon go along, so that many conversations cost no more wake-ups than one.
            if watched.next_look <= now + LOOK_INTERVAL / 2 {
                due.push(watched.conversation);
                watched.next_look = now + if age < BRISK_SPELL { LOOK_INTERVAL } else { age };
            }
            age < LAST_LOOK
        });
        if !due.is_empty() {
            let recorder = self.recorder.clone();
            let reread = move |desk: &mut Desk| {
                recorder.reread(desk, &due).inspect(|()| platform::release_memory())
            };
            self.note_capture(self.writer.run(reread).await);
            self.distiller.wake.notify_one();
        }
    }

    fn note_capture<T>(&self, outcome: Result<T>) -> Option<T> {
        let cause = outcome.as_ref().err().map(|error| format!("{error:#}"));
        if let Some(cause) = &cause {
            warn!(cause, "capture failed; the calls stay in the spool");
        }
        self.problems.lock().capture = cause
            .map(|cause| format!("memd can't store new turns ({cause}); they wait until it can."));
        outcome.ok()
    }
}
