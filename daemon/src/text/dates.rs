//! Dates in English and German text, such as "on 8 May", "2026-05-08" or "letzte Woche".

use jiff::ToSpan;
use jiff::civil::Date;

use super::split::{Form, Tokens};
use crate::model::day_number;

/// A stretch of days, counted from 1970, both ends included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    pub first: i32,
    pub last: i32,
    /// No year was given, so any year fits.
    pub is_yearly: bool,
}

pub struct Mention {
    pub period: Period,
    /// The offsets of the first and last word that say it.
    pub offsets: std::ops::RangeInclusive<u32>,
    /// A bare year, which is as often a plain number.
    pub is_year: bool,
}

impl Period {
    fn between(first: Date, last: Date) -> Self {
        Self { first: day_number(first), last: day_number(last), is_yearly: false }
    }

    /// Days between this period and the other stretch; 0 if they overlap.
    pub fn distance(self, first: i32, last: i32) -> i32 {
        let years_apart =
            if self.is_yearly { ((first - self.first) as f32 / 365.25).round() } else { 0.0 };
        let shift = (years_apart * 365.25).round() as i32;
        (first - self.last - shift).max(self.first + shift - last).max(0)
    }
}

/// The first date that the text mentions, for someone speaking on `today`.
pub fn first_mention(tokens: &Tokens, today: Date) -> Option<Mention> {
    let (words, offsets): (Vec<&str>, Vec<u32>) = tokens
        .iter()
        .filter(|(_, token)| matches!(token.form, Form::Word | Form::Identifier))
        .map(|(word, token)| (word, token.offset))
        .unzip();
    (0..words.len()).find_map(|at| {
        let before = at.checked_sub(1).map_or("", |at| words[at]);
        let (period, length) =
            calendar(before, &words[at..], today).or_else(|| relative(&words[at..], today))?;
        Some(Mention {
            period,
            offsets: offsets[at]..=offsets[at + length - 1],
            is_year: year(words[at]).is_some(),
        })
    })
}

/// A period and the number of words that say it.
type Found = Option<(Period, usize)>;

fn calendar(before: &str, words: &[&str], today: Date) -> Found {
    let word = |at: usize| words.get(at).copied().unwrap_or("");
    if let Some(date) = numeric_date(word(0)) {
        return Some((Period::between(date, date), 1));
    }
    let is_announced = matches!(
        before,
        "in" | "on"
            | "of"
            | "during"
            | "since"
            | "last"
            | "early"
            | "late"
            | "mid"
            | "from"
            | "im"
            | "seit"
            | "anfang"
            | "ende"
            | "mitte"
    );
    let (month, day, length) = if let Some(month) = month(word(0)) {
        let day = day_of_month(word(1));
        // "May" and "march" are verbs too.
        if day.is_none() && !is_announced && year(word(1)).is_none() {
            return None;
        }
        (month, day, 1 + usize::from(day.is_some()))
    } else if let Some(day) = day_of_month(word(0)) {
        let at = 1 + usize::from(word(1) == "of");
        (month(word(at))?, Some(day), at + 1)
    } else {
        let first = Date::new(year(word(0)).filter(|_| is_announced)?, 1, 1).ok()?;
        return Some((Period::between(first, first.last_of_year()), 1));
    };
    let year = year(word(length));
    let first = Date::new(year.unwrap_or(today.year()), month, day.unwrap_or(1)).ok()?;
    let period = Period::between(first, if day.is_some() { first } else { first.last_of_month() });
    Some((Period { is_yearly: year.is_none(), ..period }, length + usize::from(year.is_some())))
}

fn relative(words: &[&str], today: Date) -> Found {
    let word = |at: usize| words.get(at).copied().unwrap_or("");
    let (unit, steps, length) = match word(0) {
        "today" | "tonight" | "heute" => (Unit::Day, 0, 1),
        "yesterday" | "gestern" => (Unit::Day, -1, 1),
        "vorgestern" => (Unit::Day, -2, 1),
        "tomorrow" => (Unit::Day, 1, 1),
        "übermorgen" => (Unit::Day, 2, 1),
        "day" if word(1) == "before" && word(2) == "yesterday" => (Unit::Day, -2, 3),
        "last" | "past" | "previous" | "letzte" | "letzten" | "letztes" | "letzter" | "vorige"
        | "vorigen" | "vergangene" | "vergangenen" => (unit(word(1))?, -1, 2),
        "this" | "diese" | "diesen" | "dieses" | "dieser" => (unit(word(1))?, 0, 2),
        "next" | "nächste" | "nächsten" | "nächstes" | "kommende" | "kommenden" => {
            (unit(word(1))?, 1, 2)
        }
        "vor" => (unit(word(2))?, -count(word(1))?, 3),
        "couple" if word(1) == "of" && word(3) == "ago" => (unit(word(2))?, -2, 4),
        amount if word(2) == "ago" => (unit(word(1))?, -count(amount)?, 3),
        _ => return None,
    };
    let shifted = |span| today.checked_add(span).ok();
    let days_into_week = i32::from(today.weekday().to_monday_zero_offset());
    let from_monday = |day: i32| shifted((day - days_into_week + 7 * steps).days());
    let (first, last) = match unit {
        Unit::Day => (shifted(steps.days())?, shifted(steps.days())?),
        Unit::Week => (from_monday(0)?, from_monday(6)?),
        Unit::Weekend => (from_monday(5)?, from_monday(6)?),
        Unit::Weekday(day) => {
            // "Last Friday", said on a Saturday, was yesterday.
            let is_in_this_week = (day - days_into_week).signum() == steps;
            let date = from_monday(if is_in_this_week { day - 7 * steps } else { day })?;
            (date, date)
        }
        Unit::Month => {
            shifted(steps.months()).map(|date| (date.first_of_month(), date.last_of_month()))?
        }
        Unit::Year => {
            shifted(steps.years()).map(|date| (date.first_of_year(), date.last_of_year()))?
        }
    };
    Some((Period::between(first, last), length))
}

enum Unit {
    Day,
    Week,
    Weekend,
    /// Monday is 0.
    Weekday(i32),
    Month,
    Year,
}

fn unit(word: &str) -> Option<Unit> {
    Some(match word {
        "day" | "days" | "night" | "morning" | "afternoon" | "evening" | "tag" | "tagen"
        | "nacht" => Unit::Day,
        "week" | "weeks" | "woche" | "wochen" => Unit::Week,
        "weekend" | "weekends" | "wochenende" => Unit::Weekend,
        "month" | "months" | "monat" | "monaten" => Unit::Month,
        "year" | "years" | "jahr" | "jahren" => Unit::Year,
        "monday" | "mon" | "montag" => Unit::Weekday(0),
        "tuesday" | "tue" | "tues" | "dienstag" => Unit::Weekday(1),
        "wednesday" | "wed" | "mittwoch" => Unit::Weekday(2),
        "thursday" | "thu" | "thurs" | "donnerstag" => Unit::Weekday(3),
        "friday" | "fri" | "freitag" => Unit::Weekday(4),
        "saturday" | "sat" | "samstag" => Unit::Weekday(5),
        "sunday" | "sonntag" => Unit::Weekday(6),
        _ => return None,
    })
}

fn month(word: &str) -> Option<i8> {
    Some(match word {
        "january" | "jan" | "januar" => 1,
        "february" | "feb" | "februar" => 2,
        "march" | "mar" | "märz" | "maerz" => 3,
        "april" | "apr" => 4,
        "may" | "mai" => 5,
        "june" | "jun" | "juni" => 6,
        "july" | "jul" | "juli" => 7,
        "august" | "aug" => 8,
        "september" | "sep" | "sept" => 9,
        "october" | "oct" | "oktober" => 10,
        "november" | "nov" => 11,
        "december" | "dec" | "dezember" => 12,
        _ => return None,
    })
}

fn count(word: &str) -> Option<i32> {
    Some(match word {
        "a" | "an" | "one" | "einem" | "einer" => 1,
        "two" | "couple" | "zwei" => 2,
        "three" | "few" | "drei" => 3,
        "four" | "vier" => 4,
        "five" | "fünf" => 5,
        "six" | "sechs" => 6,
        "seven" | "sieben" => 7,
        "eight" | "acht" => 8,
        "nine" | "neun" => 9,
        "ten" | "zehn" => 10,
        _ => word.parse().ok().filter(|number| (0..1000).contains(number))?,
    })
}

fn day_of_month(word: &str) -> Option<i8> {
    let digits = word.trim_end_matches(|c: char| c.is_ascii_lowercase());
    let is_ordinal = matches!(&word[digits.len()..], "" | "st" | "nd" | "rd" | "th");
    digits.parse().ok().filter(|day| is_ordinal && (1..=31).contains(day))
}

fn year(word: &str) -> Option<i16> {
    word.parse().ok().filter(|year| (1970..2100).contains(year))
}

/// `2026-05-08` and `8.5.2026`. With slashes, the order of day and month is anyone's guess.
fn numeric_date(word: &str) -> Option<Date> {
    if !word.starts_with(|c: char| c.is_ascii_digit()) || word.len() < 8 {
        return None;
    }
    Date::strptime("%Y-%m-%d", word)
        .or_else(|_| Date::strptime("%d.%m.%Y", word))
        .ok()
        .filter(|date| date.year() >= 1970)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::split::split;

    #[test]
    fn phrases_resolve_against_the_day_they_were_said() {
        let tuesday = jiff::civil::date(2026, 3, 10);
        for (text, expected) in [
            ("I fixed it yesterday", Some(("2026-03-09", "2026-03-09"))),
            ("letzte Woche", Some(("2026-03-02", "2026-03-08"))),
            ("last Monday", Some(("2026-03-09", "2026-03-09"))),
            ("last Friday", Some(("2026-03-06", "2026-03-06"))),
            ("vor zwei Monaten", Some(("2026-01-01", "2026-01-31"))),
            ("3 days ago", Some(("2026-03-07", "2026-03-07"))),
            ("on the 8th of May, 2023", Some(("2023-05-08", "2023-05-08"))),
            ("am 8. Mai 2023", Some(("2023-05-08", "2023-05-08"))),
            ("am 8.5.2023", Some(("2023-05-08", "2023-05-08"))),
            ("in February", Some(("2026-02-01", "2026-02-28"))),
            ("it may be the last one", None),
        ] {
            let period = expected.map(|(first, last)| {
                (day_number(first.parse().unwrap()), day_number(last.parse().unwrap()))
            });
            let found = first_mention(&split(text), tuesday)
                .map(|mention| (mention.period.first, mention.period.last));
            assert_eq!(found, period, "{text}");
        }
    }
}
