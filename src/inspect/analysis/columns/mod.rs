//! The columns of a table of objects. Those of a type are kubectl's, and the version and the size are ours.

mod built_in;
mod custom;
mod json_path;
mod pods;
mod sieve;
mod value;
mod workloads;

use std::sync::Arc;

use serde_json::Value as Json;

use self::custom::PrinterColumn;
use self::sieve::Names;
pub(crate) use self::value::{Value, cells, compare};
use crate::inspect::api::{Cell, Tone};
use crate::object::{Object, Scope, raw};

#[derive(Clone)]
pub(crate) struct Column {
    pub title: String,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Metadata(fn(&Object) -> Value),
    /// With the names of the only members that it reads, where those are known.
    BuiltIn(Compute, Option<Names>),
    Custom(Arc<PrinterColumn>),
    /// It cannot be computed, for this reason.
    Unknown(String),
}

type Compute = fn(&Parts<'_>) -> Value;

/// An object of a built-in type.
struct Parts<'a> {
    object: &'a Object,
    /// All but its metadata, which is half of the text.
    json: Json,
}

impl<'a> Parts<'a> {
    fn of(object: &'a Object, read: Option<Names>) -> Self {
        let text = object.json();
        if let Some(names) = read {
            return Self { object, json: sieve::parse(&text, names) };
        }
        let members = raw::members(&text).into_iter().filter(|(name, _)| &**name != "metadata");
        let parsed = members.map(|(name, value)| (name.to_string(), serde_json::from_str(value).unwrap_or_default()));
        Self { object, json: Json::Object(parsed.collect()) }
    }

    /// The field at a path such as `/spec/replicas`; null if there is none.
    fn at(&self, path: &str) -> &Json {
        path.split('/').skip(1).fold(&self.json, |json, name| &json[name])
    }

    fn text(&self, path: &str) -> &str {
        text(self.at(path))
    }

    fn number(&self, path: &str) -> i64 {
        number(self.at(path))
    }

    fn list(&self, path: &str) -> &[Json] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    /// One field of each element of a list, where it is set.
    fn texts(&self, path: &str, field: &str) -> Vec<&str> {
        self.list(path).iter().map(|element| text(&element[field])).filter(|text| !text.is_empty()).collect()
    }

    fn condition(&self, kind: &str) -> Option<&Json> {
        self.list("/status/conditions").iter().find(|condition| condition["type"] == kind)
    }

    fn is(&self, condition: &str) -> bool {
        self.condition(condition).is_some_and(|condition| condition["status"] == "True")
    }
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

fn number(json: &Json) -> i64 {
    json.as_i64().unwrap_or_default()
}

impl Column {
    fn new(title: &str, source: Source) -> Self {
        Self { title: title.to_uppercase(), source }
    }
}

fn of_the_type(scope: &Scope) -> Vec<Column> {
    if scope.metadata_only {
        let owners = |object: &Object| Value::list(&object.owners().map(|owner| owner.name).collect::<Vec<_>>(), "");
        return vec![Column::new("OWNER", Source::Metadata(owners))];
    }
    let is_pods = scope.resource.group.is_empty() && scope.resource.plural == "pods";
    let read = is_pods.then_some(pods::is_read as Names);
    match built_in::columns(&scope.resource.group, &scope.resource.plural) {
        [] => custom::columns(&scope.resource),
        built_in => {
            built_in.iter().map(|(title, compute)| Column::new(title, Source::BuiltIn(*compute, read))).collect()
        }
    }
}

/// The columns of an informer's objects. Without `bodies`, only those that metadata fills.
pub(crate) fn columns(scope: &Scope, bodies: bool) -> Vec<Column> {
    let mut all = Vec::new();
    if scope.resource.namespaced && scope.namespaces().len() != 1 {
        all.push(Column::new("NAMESPACE", Source::Metadata(|o| Value::text(o.namespace().unwrap_or_default()))));
    }
    all.push(Column::new("NAME", Source::Metadata(|object| Value::text(object.name()))));
    if bodies {
        all.extend(of_the_type(scope));
    }
    let is_taken = |title: &str| all.iter().any(|column| column.title == title);
    let has_an_age = is_taken("AGE");
    let version = if is_taken("VERSION") { "RESOURCE-VERSION" } else { "VERSION" };
    let size = if is_taken("SIZE") { "JSON-SIZE" } else { "SIZE" };
    if !has_an_age {
        all.push(Column::new("AGE", Source::Metadata(|object| object.created().map_or(Value::text(""), Value::Age))));
    }
    all.push(Column::new(version, Source::Metadata(|object| Value::toned(object.resource_version(), Tone::Quiet))));
    all.push(Column::new(size, Source::Metadata(|object| Value::Fixed(Cell::Bytes(object.true_len() as u64)))));
    all
}

/// Why a column shows `?`, if one does.
pub(crate) fn note(columns: &[Column]) -> Option<String> {
    columns.iter().find_map(|column| match &column.source {
        Source::Unknown(why) => Some(format!("{} is ?: {why}", column.title)),
        _ => None,
    })
}

/// One object's values. It is decompressed only if a column needs that.
pub(crate) fn values(columns: &[Column], object: &Object) -> Vec<Value> {
    let mut parts = None;
    let mut whole = None;
    let mut values = Vec::with_capacity(columns.len());
    for column in columns {
        values.push(match &column.source {
            Source::Metadata(compute) => compute(object),
            Source::BuiltIn(compute, read) => compute(parts.get_or_insert_with(|| Parts::of(object, *read))),
            Source::Custom(column) => match whole.get_or_insert_with(|| serde_json::from_str(&object.json())) {
                Ok(json) => column.value(json),
                Err(_) => Value::toned("? (nested too deeply)", Tone::Quiet),
            },
            Source::Unknown(_) => Value::toned("?", Tone::Quiet),
        });
    }
    values
}
