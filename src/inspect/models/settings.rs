//! The grammar of models: `key=value,key=value`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::support::syntax::{SyntaxError, did_you_mean, parse_duration};

/// A key, and the check of its value. A value's faults count from its own start.
pub(super) type Setting = (&'static str, fn(&str) -> Result<(), SyntaxError>);

/// Values that may hold commas. One ends where another known key begins.
const OPEN_ENDED: [&str; 2] = ["filter", "exec"];

/// Checked settings, as they were written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Settings(Vec<(&'static str, String)>);

impl Settings {
    pub fn parse(what: &'static str, text: &str, rules: &[Setting]) -> Result<Self, SyntaxError> {
        let keys = || rules.iter().map(|(key, _)| *key);
        let starts_setting = |text: &str| text.split_once('=').is_some_and(|(key, _)| keys().any(|k| k == key.trim()));
        let mut settings = Self::default();
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let at = text.len() - rest.len();
            let name = rest[..rest.find(['=', ',']).unwrap_or(rest.len())].trim_end();
            let Some((key, check)) = rules.iter().find(|(key, _)| *key == name) else {
                let all = keys().collect::<Vec<_>>().join(", ");
                return Err(SyntaxError::new(
                    what,
                    text,
                    at,
                    format!("expected one of {all}{}", did_you_mean(name, keys())),
                ));
            };
            let value = rest[name.len()..].trim_start().strip_prefix('=').map(str::trim_start);
            let value = value.ok_or_else(|| SyntaxError::new(what, text, at + name.len(), "expected ="))?;
            let mut commas = value.match_indices(',').map(|(comma, _)| comma);
            let end = commas.find(|comma| !OPEN_ENDED.contains(key) || starts_setting(&value[comma + 1..]));
            let written = value[..end.unwrap_or(value.len())].trim_end();
            check(written).map_err(|error| error.within(what, text, text.len() - value.len()))?;
            if settings.get(key).is_some() {
                return Err(SyntaxError::new(what, text, at, format!("{key} is given twice")));
            }
            settings.set(key, written.to_owned());
            rest = end.map_or("", |end| value[end + 1..].trim_start());
        }
        Ok(settings)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| *name == key).map(|(_, value)| value.as_str())
    }

    pub fn parsed<T: FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse().ok()
    }

    pub fn duration(&self, key: &str) -> Option<Duration> {
        parse_duration(self.get(key)?).ok()
    }

    pub fn set(&mut self, key: &'static str, value: String) {
        match self.0.iter_mut().find(|(name, _)| *name == key) {
            Some((_, old)) => *old = value,
            None if key == "name" => self.0.insert(0, (key, value)),
            None => self.0.push((key, value)),
        }
    }

    pub fn remove(&mut self, key: &str) {
        self.0.retain(|(name, _)| *name != key);
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(key, value)| self.set(key, value.clone()));
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(","))
    }
}

pub(super) fn require(holds: bool, value: &str, problem: impl Into<String>) -> Result<(), SyntaxError> {
    if holds { Ok(()) } else { Err(SyntaxError::new("value", value, 0, problem)) }
}

pub(super) fn is_name(value: &str) -> Result<(), SyntaxError> {
    let fits =
        (1..=253).contains(&value.len()) && !value.contains(|c: char| c.is_whitespace() || c.is_control() || c == '=');
    require(fits, value, "expected a name without spaces; settings are separated by commas")
}

pub(super) fn is_duration(value: &str) -> Result<(), SyntaxError> {
    parse_duration(value).map(drop)
}

pub(super) fn is_count(value: &str) -> Result<(), SyntaxError> {
    require(value.parse::<u32>().is_ok_and(|count| count > 0), value, "expected a whole number above 0")
}

/// `0.01` or `1%`.
pub(super) fn share(value: &str) -> Option<f64> {
    let share = value.strip_suffix('%').map_or(value.parse(), |percent| percent.parse().map(|p: f64| p / 100.0));
    share.ok().filter(|share| (0.0..=1.0).contains(share))
}

pub(super) fn is_share(value: &str) -> Result<(), SyntaxError> {
    require(share(value).is_some(), value, "expected a share, as in 0.01 or 1%")
}

/// An empty one takes the filter away.
pub(super) fn is_filter(value: &str) -> Result<(), SyntaxError> {
    if value.is_empty() { Ok(()) } else { value.parse::<crate::informer::Predicate>().map(drop) }
}
