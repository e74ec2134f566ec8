//! The values that flags take.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use kinformer::{Index, ResourceType, SyntaxError, parse_duration};

const MOST_NAMESPACES: usize = 500;

/// A setting for one type, or for all.
#[derive(Clone, Debug, PartialEq)]
pub struct ForType<T> {
    pub resource: Option<String>,
    pub value: T,
}

/// An index's SPEC, checked and spelled out.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec(pub String);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period(pub Duration);

impl<T> ForType<T> {
    pub fn applies_to(&self, resource: &ResourceType) -> bool {
        self.resource.as_ref().is_none_or(|name| resource.is_named(name))
    }
}

impl<T: FromStr> FromStr for ForType<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        // An = after a colon belongs to a filter in a field path.
        Ok(match text.split_once('=').filter(|(name, _)| !name.is_empty() && !name.contains(':')) {
            Some((name, value)) => Self { resource: Some(name.to_owned()), value: value.parse()? },
            None => Self { resource: None, value: text.parse()? },
        })
    }
}

impl FromStr for Spec {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        text.parse().map(|index: Index| Self(index.name().to_owned()))
    }
}

impl FromStr for Period {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        parse_duration(if text == "off" { "0" } else { text }).map(Self)
    }
}

/// One name, or several with commas between them, which come back in order and each once.
pub fn namespace(names: &str) -> Result<String, String> {
    let names: BTreeSet<&str> = names.split(',').map(str::trim).collect();
    let is_allowed = |c: u8| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-';
    if let Some(unfit) = names.iter().find(|name| name.len() > 63 || !name.bytes().all(is_allowed)) {
        return Err(format!("a namespace has at most 63 lower-case letters, digits and -, unlike \"{unfit}\""));
    } else if names.len() > 1 && names.contains("") {
        return Err("a namespace is missing beside a comma".to_owned());
    } else if names.len() > MOST_NAMESPACES {
        return Err(format!("the limit is {MOST_NAMESPACES} namespaces, since each has its own watches"));
    }
    Ok(Vec::from_iter(names).join(","))
}

pub fn watch_timeout(text: &str) -> Result<Duration, String> {
    let timeout = parse_duration(text).map_err(|error| error.to_string())?;
    (1..=86_400).contains(&timeout.as_secs()).then_some(timeout).ok_or_else(|| "expected 1s to 24h".to_owned())
}

/// Virtual seconds per real second. Infinity is as fast as the machine goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Speed(pub f64);

impl FromStr for Speed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let speed = text.trim_end_matches(['x', '×']).parse().ok().filter(|speed| (0.001..=1e6).contains(speed));
        speed
            .or((text == "max").then_some(f64::INFINITY))
            .map(Self)
            .ok_or_else(|| "expected max, or a number from 0.001 to 1000000".to_owned())
    }
}

impl fmt::Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_infinite() {
            f.write_str("max speed")
        } else {
            write!(f, "{}×", (self.0 * 1000.0).round() / 1000.0)
        }
    }
}
