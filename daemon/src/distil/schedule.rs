//! When a conversation is distilled. These take the time as an argument and do nothing.

use std::time::Duration;

use foldhash::HashMap;

use crate::config::Distil;
use crate::llm::{Failure, Trouble};
use crate::model::DAY_MS;
use crate::store::{Retry, Waiting};

const FAILURES_IN_A_ROW: u32 = 3;
const LONGEST_DOUBT_MS: i64 = 30 * 60_000;
const FIRST_RETRY_MS: i64 = 1000;
const LONGEST_RETRY_MS: i64 = 6 * 3_600_000;

/// Why no call is made for now, and until when.
#[derive(Clone, Debug)]
pub struct Hold {
    pub until_ms: i64,
    pub cause: String,
}

/// What holds up more than one conversation, so that they do not each find it out in turn.
#[derive(Default)]
pub struct Holds {
    /// By namespace, with the number of failures in a row.
    outages: HashMap<String, (u32, Hold)>,
    /// For live conversations, and for the backlog.
    caps: [Option<Hold>; 2],
}

impl Holds {
    pub fn on(&self, waiting: &Waiting, now_ms: i64) -> Option<&Hold> {
        let caps = self.caps[..=usize::from(is_backlog(waiting, now_ms))].iter().flatten();
        let holds = caps.chain(self.outages.get(&waiting.namespace).map(|(_, hold)| hold));
        // One that lasts longer than any can was made before the clock was set back.
        holds
            .filter(|hold| (now_ms + 1..=now_ms + 2 * DAY_MS).contains(&hold.until_ms))
            .max_by_key(|hold| hold.until_ms)
    }

    /// A failure that may be one batch's fault holds the others up only when it keeps coming, and never for long.
    pub fn note_failure(&mut self, namespace: &str, failure: &Failure, now_ms: i64) {
        let failures = self.outages.get(namespace).map_or(0, |(failures, _)| *failures) + 1;
        let pause_ms = match failure.trouble {
            Trouble::Reply if failures <= FAILURES_IN_A_ROW => 0,
            Trouble::Reply => back_off_ms(failures - FAILURES_IN_A_ROW, None).min(LONGEST_DOUBT_MS),
            _ => back_off_ms(failures, failure.retry_after),
        };
        self.outages.insert(
            namespace.into(),
            (failures, Hold { until_ms: now_ms + pause_ms, cause: failure.cause.clone() }),
        );
    }

    /// Whether so many calls in a row have failed that the next would too.
    pub fn is_failing(&self, namespace: &str) -> bool {
        self.outages.get(namespace).is_some_and(|(failures, _)| *failures > 2 * FAILURES_IN_A_ROW)
    }

    pub fn note_success(&mut self, namespace: &str) {
        self.outages.remove(namespace);
    }

    pub fn note_cap(&mut self, is_backlog: bool, hold: Hold) {
        self.caps[usize::from(is_backlog)] = Some(hold);
    }

    /// The cap may have been raised.
    pub fn lift_caps(&mut self) {
        self.caps = Default::default();
    }
}

pub fn is_backlog(waiting: &Waiting, now_ms: i64) -> bool {
    waiting.said_ms < now_ms - DAY_MS
}

/// Backlog and upkeep leave a quarter of the day's tokens to live conversations.
pub fn token_limit(settings: &Distil, is_urgent: bool) -> i64 {
    i64::from(settings.daily_tokens) * if is_urgent { 4 } else { 3 } / 4
}

/// The conversation to distil next, and when. Of those that are due, the liveliest goes first.
pub fn next<'a>(
    waiting: &'a [Waiting],
    settings: &Distil,
    holds: &Holds,
    now_ms: i64,
) -> Option<(&'a Waiting, i64)> {
    let timed = waiting.iter().map(|waiting| {
        let held_ms = holds.on(waiting, now_ms).map_or(now_ms, |hold| hold.until_ms);
        (waiting, due_ms(waiting, settings, now_ms).max(held_ms))
    });
    timed.min_by_key(|(waiting, due_ms)| (*due_ms, urgency(waiting, now_ms)))
}

/// Lower goes first.
pub fn urgency(waiting: &Waiting, now_ms: i64) -> impl Ord + use<> {
    (is_backlog(waiting, now_ms), waiting.retry.is_some(), -waiting.said_ms, waiting.last_turn)
}

/// A time in the future means that the clock was set back. Waiting for it could take years.
fn due_ms(waiting: &Waiting, settings: &Distil, now_ms: i64) -> i64 {
    match &waiting.retry {
        Some(retry) if retry.last_failure_ms <= now_ms => retry.retry_ms,
        None if waiting.last_queued_ms <= now_ms => {
            let quiet_ms = waiting.last_queued_ms + i64::from(settings.idle_seconds) * 1000;
            quiet_ms.min(waiting.first_queued_ms + i64::from(settings.max_wait_seconds) * 1000)
        }
        _ => now_ms,
    }
}

pub fn after_failure(earlier: Option<&Retry>, failure: &Failure, now_ms: i64) -> Retry {
    let failures = earlier.map_or(0, |retry| retry.failures) + 1;
    Retry {
        failures,
        first_failure_ms: earlier.map_or(now_ms, |retry| retry.first_failure_ms),
        last_failure_ms: now_ms,
        retry_ms: now_ms + back_off_ms(failures, failure.retry_after),
        cause: failure.cause.clone(),
    }
}

pub fn back_off_ms(failures: u32, retry_after: Option<Duration>) -> i64 {
    let asked_ms =
        retry_after.map_or(0, |wait| wait.as_millis().min(LONGEST_RETRY_MS as u128) as i64);
    (FIRST_RETRY_MS << (failures - 1).min(20)).min(LONGEST_RETRY_MS).max(asked_ms)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn due(first_queued_s: i64, last_queued_s: i64, now_s: i64) -> i64 {
        let waiting = Waiting {
            conversation: 1,
            first_queued_ms: first_queued_s * 1000,
            last_queued_ms: last_queued_s * 1000,
            last_turn: 1,
            turns: 1,
            namespace: String::new(),
            said_ms: 0,
            retry: None,
        };
        next(&[waiting], &Distil::default(), &Holds::default(), now_s * 1000).unwrap().1 / 1000
    }

    #[test]
    fn quiet_or_the_longest_wait_whichever_comes_first() {
        assert_eq!(due(0, 100, 100), 400);
        assert_eq!(due(0, 800, 800), 900);
        assert_eq!(due(5000, 5000, 10), 10);
    }

    #[test]
    fn retries_double_and_honour_the_provider() {
        assert_eq!(
            [1, 2, 3, 99].map(|failures| back_off_ms(failures, None)),
            [1000, 2000, 4000, LONGEST_RETRY_MS]
        );
        assert_eq!(back_off_ms(1, Some(Duration::from_secs(30))), 30_000);
    }
}
