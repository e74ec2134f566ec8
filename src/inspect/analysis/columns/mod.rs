//! The columns of a table of objects. Those of a type are kubectl's, and the version and the size are ours.

mod built_in;
mod column;
mod custom;
mod json_path;
mod pods;
mod sieve;
mod value;
mod workloads;

use self::sieve::KeptNames;
pub(crate) use self::value::{ColumnValue, cells, compare};
use crate::inspect::api::{Cell, Tone};
use crate::object::{Object, Scope};
pub(crate) use column::Column;
use column::Compute;
use column::Parts;
use column::ValueSource;
use column::number;
use column::text;

fn of_the_type(scope: &Scope) -> Vec<Column> {
    if scope.metadata_only {
        let owners =
            |object: &Object| ColumnValue::list(&object.owners().map(|owner| owner.name).collect::<Vec<_>>(), "");
        return vec![Column::new("OWNER", ValueSource::Metadata(owners))];
    }
    let is_pods = scope.resource.group.is_empty() && scope.resource.plural == "pods";
    let read = is_pods.then_some(pods::is_read as KeptNames);
    match built_in::columns(&scope.resource.group, &scope.resource.plural) {
        [] => custom::columns(&scope.resource),
        built_in => {
            built_in.iter().map(|(title, compute)| Column::new(title, ValueSource::BuiltIn(*compute, read))).collect()
        }
    }
}

/// The columns of an informer's objects. Without `bodies`, only those that metadata fills.
pub(crate) fn columns(scope: &Scope, bodies: bool) -> Vec<Column> {
    let mut all = Vec::new();
    if scope.resource.namespaced && scope.namespaces().len() != 1 {
        all.push(Column::new(
            "NAMESPACE",
            ValueSource::Metadata(|o| ColumnValue::text(o.namespace().unwrap_or_default())),
        ));
    }
    all.push(Column::new("NAME", ValueSource::Metadata(|object| ColumnValue::text(object.name()))));
    if bodies {
        all.extend(of_the_type(scope));
    }
    let is_taken = |title: &str| all.iter().any(|column| column.title == title);
    let has_an_age = is_taken("AGE");
    let version = if is_taken("VERSION") { "RESOURCE-VERSION" } else { "VERSION" };
    let size = if is_taken("SIZE") { "JSON-SIZE" } else { "SIZE" };
    if !has_an_age {
        all.push(Column::new(
            "AGE",
            ValueSource::Metadata(|object| object.created().map_or(ColumnValue::text(""), ColumnValue::Age)),
        ));
    }
    all.push(Column::new(
        version,
        ValueSource::Metadata(|object| ColumnValue::toned(object.resource_version(), Tone::Quiet)),
    ));
    all.push(Column::new(
        size,
        ValueSource::Metadata(|object| ColumnValue::Fixed(Cell::Bytes(object.true_len() as u64))),
    ));
    all
}

/// Why a column shows `?`, if one does.
pub(crate) fn note(columns: &[Column]) -> Option<String> {
    columns.iter().find_map(|column| match &column.source {
        ValueSource::Unknown(why) => Some(format!("{} is ?: {why}", column.title)),
        _ => None,
    })
}

/// One object's values. It is decompressed only if a column needs that.
pub(crate) fn values(columns: &[Column], object: &Object) -> Vec<ColumnValue> {
    let mut parts = None;
    let mut whole = None;
    let mut values = Vec::with_capacity(columns.len());
    for column in columns {
        values.push(match &column.source {
            ValueSource::Metadata(compute) => compute(object),
            ValueSource::BuiltIn(compute, read) => compute(parts.get_or_insert_with(|| Parts::of(object, *read))),
            ValueSource::Custom(column) => match whole.get_or_insert_with(|| serde_json::from_str(&object.json())) {
                Ok(json) => column.value(json),
                Err(_) => ColumnValue::toned("? (nested too deeply)", Tone::Quiet),
            },
            ValueSource::Unknown(_) => ColumnValue::toned("?", Tone::Quiet),
        });
    }
    values
}
