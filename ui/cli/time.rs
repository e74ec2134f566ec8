//! A moment as people name it: from the start, from the end, or by the clock.

use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use jiff::civil::{DateTime, Time};
use jiff::{Timestamp, Zoned};
use kinformer::parse_duration;

use crate::term::text::{self, zone};

const FORMS: &str = "a time is 90s from the start, -2m from the end, or by the clock, as in 14:03:20";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    FromStart(Duration),
    FromEnd(Duration),
    /// In the local time zone.
    OfDay(Time),
    Date(Timestamp),
}

impl FromStr for When {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let fault = |at: usize, problem: &str| {
            let (before, after) = text.split_at(at);
            format!("bad time at column {} of \"{before}▸{after}\": {problem}", before.chars().count() + 1)
        };
        if !text.contains(':') {
            let length = text.strip_prefix(['-', '+']).unwrap_or(text);
            let parsed =
                parse_duration(length).map_err(|error| fault(text.len() - length.len() + error.offset(), FORMS))?;
            return Ok(if text.starts_with('-') { Self::FromEnd(parsed) } else { Self::FromStart(parsed) });
        }
        if text.contains('-') {
            let local = || text.parse::<DateTime>()?.to_zoned(zone()).map(|date| date.timestamp());
            let date = text.parse().or_else(|_| local());
            return date
                .map(Self::Date)
                .map_err(|_| fault(0, "expected a date and a time, as in 2026-03-01T14:03:20Z"));
        }
        let mut at = 0;
        let mut parts = text.split(':');
        for (part, (name, most)) in
            parts.by_ref().take(3).zip([("an hour", 24.0), ("a minute", 60.0), ("a second", 60.0)])
        {
            if !part.parse().is_ok_and(|number: f64| (0.0..most).contains(&number)) {
                return Err(fault(at, &format!("expected {name} from 0 to {}", most - 1.0)));
            }
            at += part.len() + 1;
        }
        let padding = if text.find(':') == Some(1) { "0" } else { "" };
        format!("{padding}{text}").parse().map(Self::OfDay).map_err(|_| fault(0, FORMS))
    }
}

impl When {
    /// The reading of a clock that has run for `end`, and whose zero was at the date `zero`; none if it
    /// has had no such reading.
    pub fn within(self, zero: Duration, end: Duration) -> Option<Duration> {
        let since_zero = |date: Timestamp| Duration::try_from(date.as_duration()).ok()?.checked_sub(zero);
        let moment = match self {
            Self::FromStart(time) => Some(time),
            Self::FromEnd(time) => end.checked_sub(time),
            Self::Date(date) => since_zero(date),
            // Its last occurrence, for a span of more than a day.
            Self::OfDay(time) => last_occurrence(time, &text::zoned(zero + end)).and_then(since_zero),
        };
        moment.filter(|moment| *moment <= end)
    }
}

fn last_occurrence(time: Time, end: &Zoned) -> Option<Timestamp> {
    let day = if time <= end.time() { end.date() } else { end.date().yesterday().ok()? };
    Some(day.to_datetime(time).to_zoned(zone()).ok()?.timestamp())
}

/// Such as `the 2m05s from 14:01:15.0 to 14:03:20.0`.
pub fn span(zero: Duration, span: Range<Duration>) -> String {
    let [from, to] = [span.start, span.end].map(|at| text::time_of_day(zero + at));
    format!("the {} from {from} to {to}", text::time(span.end.saturating_sub(span.start)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In ten minutes from 23:55 on the first of January 1970.
    fn seconds(text: &str) -> Result<f64, String> {
        let moment = text.parse::<When>()?.within(Duration::from_secs(86_100), Duration::from_secs(600));
        moment.map(|moment| moment.as_secs_f64()).ok_or("outside".to_owned())
    }

    #[test]
    fn each_form_names_its_moment() {
        let all = ["90s", "-2m", "0", "23:56", "0:01:30.5", "1970-01-02T01:04:00+01:00", "1970-01-01 23:55:07"];
        assert_eq!(all.map(|text| seconds(text).unwrap()), [90.0, 480.0, 0.0, 60.0, 390.5, 540.0, 7.0]);
    }

    #[test]
    fn a_fault_is_pointed_at() {
        for (text, words) in [
            ("-2x", "column 3 of \"-2▸x\""),
            ("14:63", "\"14:▸63\": expected a minute"),
            ("14:", "\"14:▸\""),
            ("yesterday", "90s from the start"),
            ("11m", "outside"),
            ("-11m", "outside"),
            ("12:00", "outside"),
        ] {
            assert!(seconds(text).unwrap_err().contains(words), "{:?}", seconds(text));
        }
    }
}
