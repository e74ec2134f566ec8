//! What the small grammars share: an error that points at the fault, durations, and "did you mean".

use std::fmt;
use std::time::Duration;

/// A selector, field path, index SPEC, model or duration that cannot be read.
///
/// It prints on one line, with `▸` before the fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    what: &'static str,
    input: String,
    at: usize,
    problem: String,
}

impl SyntaxError {
    pub(crate) fn new(what: &'static str, input: &str, at: usize, problem: impl Into<String>) -> Self {
        Self { what, input: input.to_owned(), at: input.floor_char_boundary(at), problem: problem.into() }
    }

    /// The same fault, seen in the longer text in which this error's input starts at `offset`.
    pub(crate) fn within(self, what: &'static str, input: &str, offset: usize) -> Self {
        Self::new(what, input, offset + self.at, self.problem)
    }

    /// The byte offset of the fault in the input.
    pub fn offset(&self) -> usize {
        self.at
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const AROUND: usize = 60;
        let (before, after) = self.input.split_at(self.at);
        let column = before.chars().count() + 1;
        let before = &before[before.floor_char_boundary(before.len().saturating_sub(AROUND))..];
        let after = &after[..after.floor_char_boundary(AROUND)];
        write!(f, "bad {} at column {column} of \"{before}▸{after}\": {}", self.what, self.problem)
    }
}

impl std::error::Error for SyntaxError {}

/// Reads a duration such as `250ms`, `1.5s`, `1m30s` or `0`, of at most a year.
pub fn parse_duration(text: &str) -> Result<Duration, SyntaxError> {
    use humantime::DurationError as Fault;
    const YEAR: Duration = Duration::from_secs(366 * 86_400);
    let (at, problem) = match humantime::parse_duration(text) {
        Ok(duration) if duration <= YEAR => return Ok(duration),
        Ok(_) | Err(Fault::NumberOverflow) => (0, "the longest is a year, the finest a nanosecond"),
        Err(Fault::UnknownUnit { start, .. }) => (start, "expected a unit: us, ms, s, m or h"),
        Err(Fault::InvalidCharacter(at) | Fault::NumberExpected(at)) => (at, "expected a number and a unit, as in 30s"),
        Err(Fault::Empty) => (0, "expected a number and a unit, as in 30s"),
    };
    Err(SyntaxError::new("duration", text, at, problem))
}

/// A sentence's end that offers up to three of `known` that are close to `given`; empty if none is.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let given: String = given.to_lowercase().chars().take(100).collect();
    let score = |name: &str| {
        let name = name.to_lowercase();
        let start = name.split('.').next().unwrap_or_default();
        let part = if given.len() > 2 && name.contains(&given) { 0.6 } else { 0.0 };
        [&name, start].map(|name| strsim::normalized_damerau_levenshtein(&given, name)).into_iter().fold(part, f64::max)
    };
    let mut close: Vec<(f64, &str)> =
        known.into_iter().map(|name| (score(name), name)).filter(|(score, _)| *score >= 0.5).collect();
    close.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    close.dedup();
    let best = close.first().map_or(0.0, |(score, _)| *score);
    let names: Vec<&str> = close.iter().take(3).filter(|(score, _)| *score > best - 0.2).map(|(_, n)| *n).collect();
    if names.is_empty() { String::new() } else { format!("; did you mean {}?", names.join(" or ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations() {
        assert_eq!(parse_duration("1m30s"), Ok(Duration::from_secs(90)));
        assert_eq!(parse_duration("1.5s"), Ok(Duration::from_millis(1500)));
        assert_eq!(parse_duration("0"), Ok(Duration::ZERO));
        let message = parse_duration("30x").unwrap_err().to_string();
        assert_eq!(message, "bad duration at column 3 of \"30▸x\": expected a unit: us, ms, s, m or h");
        for bad in ["", "10", "-1s", "99999999999y", "é"] {
            assert!(parse_duration(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn suggestions_are_close_or_absent() {
        let known = ["pods", "nodes", "deployments.apps"];
        assert_eq!(did_you_mean("deploymnt", known), "; did you mean deployments.apps?");
        assert_eq!(did_you_mean("zzz", known), "");
    }
}
