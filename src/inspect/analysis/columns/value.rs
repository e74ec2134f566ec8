//! What a column has for an object. It becomes a cell only when it is shown, since some values grow with the clock.

use std::cmp::Ordering;
use std::time::{Duration, SystemTime};

use k8s_openapi::jiff::Timestamp;

use crate::inspect::api::{Cell, Tone, words};
use crate::support::error::clip;

/// kubectl takes a moment that is this far ahead for a mistake, and not for a clock that is a little off.
const TOO_FAR_AHEAD: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) enum ColumnValue {
    Fixed(Cell),
    /// A whole number, such as a port, which gets no separators.
    Number(i64),
    /// When the object was created.
    Age(SystemTime),
    /// Any other moment, shown as the time since.
    Since(SystemTime),
    Restarts {
        count: i64,
        last: SystemTime,
    },
}

impl ColumnValue {
    /// Like kubectl, it shows only the first line.
    pub(super) fn text(text: &str) -> Self {
        Self::Fixed(Cell::Text(match text.split_once(['\n', '\r', '\x0c']) {
            Some((first, _)) => format!("{}...", clip(first)),
            None => clip(text),
        }))
    }

    pub(super) fn toned(text: &str, tone: Tone) -> Self {
        Self::Fixed(Cell::Status(clip(text), tone))
    }

    /// The text, or a quiet word in place of an empty one.
    pub(super) fn text_or(text: &str, otherwise: &str) -> Self {
        if text.is_empty() { Self::toned(otherwise, Tone::Quiet) } else { Self::text(text) }
    }

    pub(super) fn list(texts: &[&str], otherwise: &str) -> Self {
        Self::text_or(&texts.join(","), otherwise)
    }

    pub(super) fn since(timestamp: &str, otherwise: &str) -> Self {
        moment(timestamp).map_or_else(|| Self::toned(otherwise, Tone::Quiet), Self::Since)
    }

    /// Whether its cell depends on when it is shown.
    pub fn is_aging(&self) -> bool {
        matches!(self, Self::Age(_) | Self::Since(_) | Self::Restarts { .. })
    }

    fn cell(&self, now: SystemTime) -> Cell {
        match *self {
            Self::Fixed(ref cell) => cell.clone(),
            Self::Number(number @ 0..1000) => Cell::Count(number as u64),
            Self::Number(number) => Cell::Text(number.to_string()),
            Self::Since(at) if at >= now + TOO_FAR_AHEAD => Cell::Status("<invalid>".to_owned(), Tone::Quiet),
            Self::Age(at) | Self::Since(at) => Cell::Age(now.duration_since(at).unwrap_or_default()),
            Self::Restarts { count, last } if last >= now + TOO_FAR_AHEAD => {
                Cell::Text(format!("{count} (<invalid> ago)"))
            }
            Self::Restarts { count, last } => {
                Cell::Text(format!("{count} ({} ago)", words::age(now.duration_since(last).unwrap_or_default())))
            }
        }
    }

    /// Where it sorts. Values without a number come after those with one.
    fn rank(&self, now: SystemTime) -> (f64, &str) {
        match self {
            Self::Number(number) | Self::Restarts { count: number, .. } => (*number as f64, ""),
            Self::Age(at) | Self::Since(at) => match now.duration_since(*at) {
                Ok(age) => (age.as_secs_f64(), ""),
                Err(ahead) => (-ahead.duration().as_secs_f64(), ""),
            },
            Self::Fixed(Cell::Bytes(bytes)) => (*bytes as f64, ""),
            Self::Fixed(Cell::Age(age)) => (age.as_secs_f64(), ""),
            Self::Fixed(Cell::Text(text) | Cell::Status(text, _)) => {
                let leading = text.split('/').next().and_then(|number| number.parse::<f64>().ok());
                (leading.filter(|number| number.is_finite()).unwrap_or(f64::INFINITY), text)
            }
            Self::Fixed(_) => (f64::INFINITY, ""),
        }
    }
}

pub(super) fn moment(timestamp: &str) -> Option<SystemTime> {
    timestamp.parse::<Timestamp>().ok().map(SystemTime::from)
}

pub(crate) fn cells(values: &[ColumnValue], now: SystemTime) -> Vec<Cell> {
    values.iter().map(|value| value.cell(now)).collect()
}

/// Orders values as people expect: `9` before `10`, in texts too.
pub(crate) fn compare(a: &ColumnValue, b: &ColumnValue, now: SystemTime) -> Ordering {
    let (a_number, a_text) = a.rank(now);
    let (b_number, b_text) = b.rank(now);
    a_number.total_cmp(&b_number).then_with(|| a_text.cmp(b_text))
}
