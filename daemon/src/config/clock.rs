use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use jiff::tz::TimeZone;
use memd_proto::home::unix_ms;

use crate::model::Moment;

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

    pub fn is_real(&self) -> bool {
        self.file.is_none()
    }

    pub fn now_ms(&self) -> i64 {
        let injected =
            self.file.as_ref().and_then(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
        injected.unwrap_or_else(|| unix_ms(SystemTime::now()))
    }

    pub fn now(&self) -> Moment {
        self.at(self.now_ms())
    }

    pub fn at(&self, ms: i64) -> Moment {
        Moment::in_zone(ms, &self.zone)
    }
}
