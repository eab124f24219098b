use std::fmt;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::{Pieces, PiecesOffset};
use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Serialize};

pub const DAY_MS: i64 = 86_400_000;

/// An instant, with the UTC offset of whoever lived it: "yesterday" depends on both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Moment {
    pub ms: i64,
    pub offset_seconds: i32,
}

impl Moment {
    pub fn in_zone(ms: i64, zone: &TimeZone) -> Self {
        let unshifted = Self { ms, offset_seconds: 0 };
        Self { ms, offset_seconds: zone.to_offset(unshifted.timestamp()).seconds() }
    }

    /// Reads ISO 8601, and other spellings that are not ambiguous. A date is its midnight, and a time without an offset is in `zone`.
    pub fn parse(text: &str, zone: &TimeZone) -> Result<Self, String> {
        Self::parse_iso(text, zone).or_else(|cause| match &Self::other_readings(text, zone)[..] {
            [] => Err(cause),
            [one, rest @ ..] if rest.iter().all(|other| other == one) => Ok(*one),
            _ => {
                Err(format!("{text:?} may have the day or the month first; write it as 2026-05-08"))
            }
        })
    }

    fn other_readings(text: &str, zone: &TimeZone) -> Vec<Self> {
        const DATES: &str = "%Y-%m-%d|%Y/%m/%d|%Y.%m.%d|%d.%m.%Y|%d/%m/%Y|%m/%d/%Y|%d %B %Y|%d %b %Y|%d-%b-%Y|%B %d %Y|%b %d %Y|%a %d %b %Y";
        const TIMES: [&str; 7] = [
            "",
            " %H:%M",
            " %H:%M:%S%.f",
            " %I:%M %p",
            " %I:%M:%S %p",
            " %H:%M:%S%.f %z",
            " %H:%M:%S%.f %:z",
        ];
        let text = text.trim().replace(',', "").replace(" UTC", " +0000").replace(" GMT", " +0000");
        let read = |format: String| {
            let parts = jiff::fmt::strtime::parse(format, &text).ok()?;
            let civil = parts.to_datetime().ok().filter(|it| it.year() >= 1000)?;
            let zone = parts.offset().map_or(zone.clone(), TimeZone::fixed);
            Some(Self::in_zone(zone.to_timestamp(civil).ok()?.as_millisecond(), &zone))
        };
        DATES
            .split('|')
            .flat_map(|date| TIMES.map(|time| [date, time].concat()))
            .filter_map(read)
            .collect()
    }

    fn parse_iso(text: &str, zone: &TimeZone) -> Result<Self, String> {
        let read = || -> Result<Self, jiff::Error> {
            let pieces = Pieces::parse(text.trim())?;
            let civil = DateTime::from_parts(pieces.date(), pieces.time().unwrap_or_default());
            let offset = match pieces.offset() {
                Some(PiecesOffset::Numeric(numeric)) => numeric.offset(),
                Some(_) => Offset::UTC,
                None => return Ok(Self::in_zone(zone.to_timestamp(civil)?.as_millisecond(), zone)),
            };
            Ok(Self {
                ms: offset.to_timestamp(civil)?.as_millisecond(),
                offset_seconds: offset.seconds(),
            })
        };
        read().map_err(|_| {
            format!("{text:?} is not a date or time such as 2026-05-08 or 2026-05-08T13:56:00Z")
        })
    }

    pub fn date(self) -> Date {
        self.local().date()
    }

    pub fn local(self) -> DateTime {
        self.offset().to_datetime(self.timestamp())
    }

    /// The local date, as days since 1970.
    pub fn day(self) -> i32 {
        (self.ms + i64::from(self.offset_seconds) * 1000).div_euclid(DAY_MS) as i32
    }

    fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.ms).unwrap_or_default()
    }

    fn offset(self) -> Offset {
        Offset::from_seconds(self.offset_seconds).unwrap_or(Offset::UTC)
    }
}

pub fn day_number(date: Date) -> i32 {
    (date.duration_since(jiff::civil::date(1970, 1, 1)).as_hours() / 24) as i32
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offset_seconds {
            0 => self.timestamp().fmt(f),
            _ => self.timestamp().display_with_offset(self.offset()).fmt(f),
        }
    }
}

impl From<Moment> for String {
    fn from(moment: Moment) -> Self {
        moment.to_string()
    }
}

impl TryFrom<String> for Moment {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text, &TimeZone::UTC)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_spellings_are_read_unless_they_are_ambiguous() {
        let read = |text| Moment::parse(text, &TimeZone::UTC);
        for text in [
            "2026/03/14",
            "14.3.2026",
            "3/14/2026",
            "14/03/2026 12:00 AM",
            "March 14, 2026",
            "Sat, 14 Mar 2026 00:00:00 GMT",
        ] {
            assert_eq!(read(text), read("2026-03-14"), "{text}");
        }
        assert!(read("03/04/2026").unwrap_err().contains("day or the month"));
        assert!(read("14.03.26").is_err());
    }

    #[test]
    fn the_date_is_the_speakers_own() {
        let late = Moment::parse("2026-03-10T23:30-08:00", &TimeZone::UTC).unwrap();
        assert_eq!(late.to_string(), "2026-03-10T23:30:00-08:00");
        assert_eq!(late.date().to_string(), "2026-03-10");
        assert_eq!(late.day(), day_number(late.date()));
    }
}
