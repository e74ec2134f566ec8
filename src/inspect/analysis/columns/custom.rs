//! A custom resource's printer columns, computed as the API server computes them for kubectl.

use std::sync::Arc;

use serde_json::Value as Json;

use super::json_path::{JsonPath, Miss};
use super::{Column, ColumnValue, ValueSource};
use crate::inspect::api::Tone;
use crate::object::ResourceType;

pub(super) struct PrinterColumn {
    path: JsonPath,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    String,
    Integer,
    Number,
    Boolean,
    Date,
}

pub(super) fn columns(resource: &ResourceType) -> Vec<Column> {
    if let Some(why) = &resource.columns_unknown {
        return vec![Column::new(
            "COLUMNS",
            ValueSource::Unknown(format!("the type's definition was not read ({why})")),
        )];
    }
    let mut columns = Vec::new();
    for (at, (title, path)) in resource.columns.iter().enumerate() {
        let kind = match resource.column_types.get(at).map(String::as_str) {
            Some("integer") => Kind::Integer,
            Some("number") => Kind::Number,
            Some("boolean") => Kind::Boolean,
            Some("date") => Kind::Date,
            None if path == ".metadata.creationTimestamp" => Kind::Date,
            _ => Kind::String,
        };
        let source = match JsonPath::parse(path) {
            Ok(path) => ValueSource::Custom(Arc::new(PrinterColumn { path, kind })),
            Err(problem) => ValueSource::Unknown(format!("{problem} in {path}")),
        };
        columns.push(Column::new(title, source));
    }
    columns
}

impl PrinterColumn {
    /// Only the first match counts, and only if it has the column's type.
    pub fn value(&self, object: &Json) -> ColumnValue {
        let found = match self.path.first(object) {
            Ok(found) => found,
            Err(Miss::Nothing) => return ColumnValue::text(""),
            Err(Miss::TooMany) => return ColumnValue::toned("? (too many matches)", Tone::Quiet),
        };
        match (self.kind, found) {
            (Kind::String, _) => ColumnValue::text(&printed(found)),
            (Kind::Integer, Json::Number(number)) => {
                ColumnValue::Number(number.as_i64().unwrap_or(number.as_f64().unwrap_or_default() as i64))
            }
            (Kind::Number, Json::Number(number)) => match number.as_i64() {
                Some(whole) => ColumnValue::Number(whole),
                None => ColumnValue::text(&printed(found)),
            },
            (Kind::Boolean, Json::Bool(_)) => ColumnValue::text(&printed(found)),
            (Kind::Date, Json::String(date)) if ["", "null", "0001-01-01T00:00:00Z"].contains(&date.as_str()) => {
                ColumnValue::toned("<unknown>", Tone::Quiet)
            }
            (Kind::Date, Json::String(date)) => ColumnValue::since(date, "<invalid>"),
            _ => ColumnValue::text(""),
        }
    }
}

/// A value as Go prints it.
fn printed(json: &Json) -> String {
    match json {
        Json::Null => "<no value>".to_owned(),
        Json::String(text) => text.clone(),
        Json::Number(number) if !number.is_i64() => go_float(number.as_f64().unwrap_or_default()),
        other => other.to_string().replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"),
    }
}

/// `0.25`, `1.5e+06` or `1e-05`.
fn go_float(number: f64) -> String {
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    match exponent.parse::<i32>().unwrap_or_default() {
        -4..6 => number.to_string(),
        exponent => format!("{digits}e{exponent:+03}"),
    }
}
