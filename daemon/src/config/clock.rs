use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use jiff::ToSpan;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use memd_proto::home::unix_ms;
use tokio::sync::Notify;

use crate::model::{DAY_MS, Moment};
use crate::platform;

/// The wall clock and time zone. Tests replace the clock by a file of milliseconds since 1970.
#[derive(Clone, Debug)]
pub struct Clock {
    file: Option<PathBuf>,
    pub zone: TimeZone,
}

impl Clock {
    pub fn new(file: Option<PathBuf>) -> Self {
        Self { file, zone: TimeZone::system() }
    }

    pub fn now_ms(&self) -> i64 {
        let injected =
            self.file.as_ref().and_then(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
        injected.unwrap_or_else(|| unix_ms(SystemTime::now()))
    }

    pub fn now(&self) -> Moment {
        self.at(self.now_ms())
    }

    /// When the local clock next shows this time. One that summer time skips comes an hour later.
    pub fn next_ms(&self, time: Time, after_ms: i64) -> i64 {
        let days = self.at(after_ms).date().series(1.day()).take(3);
        let mut times = days.filter_map(|day| self.zone.to_timestamp(day.to_datetime(time)).ok());
        times
            .find(|time| time.as_millisecond() > after_ms)
            .map_or(after_ms + DAY_MS, |time| time.as_millisecond())
    }

    /// Waits for the time, if there is one, or for `wake`. An injected clock moves only by a wake.
    pub async fn wait(&self, until_ms: Option<i64>, wake: &Notify) {
        match until_ms.filter(|_| self.file.is_none()) {
            Some(ms) => {
                tokio::select! { Ok(()) = platform::sleep_until(ms) => {}, () = wake.notified() => {} }
            }
            None => wake.notified().await,
        }
    }

    pub fn at(&self, ms: i64) -> Moment {
        Moment::in_zone(ms, &self.zone)
    }
}
