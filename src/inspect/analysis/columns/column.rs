//! One column of a table of objects, and the parts of an object that it reads.

use super::custom::PrinterColumn;
use super::sieve;
use super::sieve::KeptNames;
use super::value::ColumnValue;
use crate::object::{Object, raw};
use serde_json::Value as Json;
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Column {
    pub title: String,
    pub(super) source: ValueSource,
}

#[derive(Clone)]
pub(super) enum ValueSource {
    Metadata(fn(&Object) -> ColumnValue),
    /// With the names of the only members that it reads, where those are known.
    BuiltIn(Compute, Option<KeptNames>),
    Custom(Arc<PrinterColumn>),
    /// It cannot be computed, for this reason.
    Unknown(String),
}

pub(super) type Compute = fn(&Parts<'_>) -> ColumnValue;

/// An object of a built-in type.
pub(super) struct Parts<'a> {
    pub(super) object: &'a Object,
    /// All but its metadata, which is half of the text.
    pub(super) json: Json,
}

impl<'a> Parts<'a> {
    pub(super) fn of(object: &'a Object, read: Option<KeptNames>) -> Self {
        let text = object.json();
        if let Some(names) = read {
            return Self { object, json: sieve::parse(&text, names) };
        }
        let members = raw::members(&text).into_iter().filter(|(name, _)| &**name != "metadata");
        let parsed = members.map(|(name, value)| (name.to_string(), serde_json::from_str(value).unwrap_or_default()));
        Self { object, json: Json::Object(parsed.collect()) }
    }

    /// The field at a path such as `/spec/replicas`; null if there is none.
    pub(super) fn at(&self, path: &str) -> &Json {
        path.split('/').skip(1).fold(&self.json, |json, name| &json[name])
    }

    pub(super) fn text(&self, path: &str) -> &str {
        text(self.at(path))
    }

    pub(super) fn number(&self, path: &str) -> i64 {
        number(self.at(path))
    }

    pub(super) fn list(&self, path: &str) -> &[Json] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    /// One field of each element of a list, where it is set.
    pub(super) fn texts(&self, path: &str, field: &str) -> Vec<&str> {
        self.list(path).iter().map(|element| text(&element[field])).filter(|text| !text.is_empty()).collect()
    }

    pub(super) fn condition(&self, kind: &str) -> Option<&Json> {
        self.list("/status/conditions").iter().find(|condition| condition["type"] == kind)
    }

    pub(super) fn is(&self, condition: &str) -> bool {
        self.condition(condition).is_some_and(|condition| condition["status"] == "True")
    }
}

pub(super) fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

pub(super) fn number(json: &Json) -> i64 {
    json.as_i64().unwrap_or_default()
}

impl Column {
    pub(super) fn new(title: &str, source: ValueSource) -> Self {
        Self { title: title.to_uppercase(), source }
    }
}
