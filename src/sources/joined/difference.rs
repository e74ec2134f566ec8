//! Where an object from a Go program's cache differs from the server's JSON, beyond what decoding into Go does to it.

use kinformer_common::secret;
use serde_json::Value;

use crate::inspect::analysis::changes;
use crate::sources::quantity;

/// A Go type can be older than the server, and lack fields. But these are maps and lists, or in every version.
const ALWAYS_DECODED: [&str; 7] =
    ["labels", "annotations", "data", "binaryData", "nodeSelector", "finalizers", "ownerReferences"];
/// Decoding clears the first two, and many programs drop the others.
const IGNORED: [&str; 4] = ["apiVersion", "kind", "metadata.managedFields", "metadata.selfLink"];

pub(super) struct Difference {
    pub path: String,
    pub kind: DifferenceKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum DifferenceKind {
    Added,
    Changed,
    Removed,
}

/// `is_typed` says that the program holds the object as a struct.
pub(super) fn between(served: &str, cached: &str, is_typed: bool) -> Vec<Difference> {
    let mut found = Vec::new();
    if let (Ok(served), Ok(cached)) = (served.parse(), cached.parse()) {
        walk(&served, &cached, &mut Vec::new(), is_typed, &mut found);
    }
    found
}

/// Whether an object has a value at the path of a difference.
pub(super) fn has(json: &str, path: &str) -> bool {
    between(json, "{}", false).iter().any(|field| field.path == path)
}

fn walk(served: &Value, cached: &Value, steps: &mut Vec<String>, is_typed: bool, found: &mut Vec<Difference>) {
    let path = changes::display(steps);
    let mut step = |name: String, served: &Value, cached: &Value| {
        steps.push(name);
        walk(served, cached, steps, is_typed, found);
        steps.pop();
    };
    let is_unknown = |value: &Value| {
        value.as_str().is_some_and(|text| secret::has_hidden_values(text) || text.starts_with("<unknown: "))
    };
    let kind = match (served, cached) {
        _ if served == cached || IGNORED.contains(&path.as_str()) || is_unknown(served) || is_unknown(cached) => return,
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            let names = [served, cached].into_iter().filter_map(Value::as_object).flat_map(|members| members.keys());
            return names
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter()
                .for_each(|name| step(name.clone(), &served[name], &cached[name]));
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            return old.iter().zip(new).enumerate().for_each(|(at, (old, new))| step(format!("[{at}]"), old, new));
        }
        (Value::Array(old), Value::Array(new)) if new.len() < old.len() && !new.is_empty() => DifferenceKind::Changed,
        _ if (is_zero(served) && is_zero(cached)) || is_same_value(served, cached) => return,
        (Value::Null, _) => DifferenceKind::Added,
        (_, Value::Null)
            if is_typed && !steps.iter().rev().take(2).any(|name| ALWAYS_DECODED.contains(&name.as_str())) =>
        {
            return;
        }
        _ if is_zero(cached) => DifferenceKind::Removed,
        _ => DifferenceKind::Changed,
    };
    found.push(Difference { path, kind });
}

/// Go writes these where the server has nothing, and the other way round.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::Array(elements) => elements.is_empty(),
        Value::String(text) => ["", "0", "0s", "0001-01-01T00:00:00Z"].contains(&text.as_str()),
        other => other.is_null() || *other == false || other.as_f64() == Some(0.0),
    }
}

/// Go writes a quantity, a duration and a time in its own form.
fn is_same_value(one: &Value, other: &Value) -> bool {
    let number = |value: &Value| value.as_f64().or_else(|| quantity::parse(value.as_str()?));
    let duration = |value: &Value| humantime::parse_duration(value.as_str()?).ok();
    let second = |value: &Value| Some(value.as_str()?.parse::<jiff::Timestamp>().ok()?.as_second());
    number(one).zip(number(other)).is_some_and(|(one, other)| (one - other).abs() <= 1e-9 * one.abs())
        || (duration(one).is_some() && duration(one) == duration(other))
        || (second(one).is_some() && second(one) == second(other))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn paths(served: Value, cached: Value) -> Vec<String> {
        between(&served.to_string(), &cached.to_string(), true).into_iter().map(|one| one.path).collect()
    }

    #[test]
    fn what_decoding_does_to_an_object_is_no_difference() {
        let served = json!({"kind": "Shop", "metadata": {"managedFields": [{"manager": "a"}]},
            "spec": {"cpu": 0.5, "every": "1h", "at": "2026-01-01T01:00:00.5+01:00", "newer": {"a": 1}, "off": false, "own": 3}});
        let cached = json!({"metadata": {}, "status": {"ready": 0, "parts": {}},
            "spec": {"cpu": "500m", "every": "1h0m0s", "at": "2026-01-01T00:00:00Z", "own": "<unknown: a.B writes its own JSON>"}});
        assert_eq!(paths(served, cached), [""; 0]);
    }

    #[test]
    fn a_changed_an_added_and_a_removed_value_are_named() {
        let served =
            json!({"metadata": {"labels": {"a": "1", "b": "1"}}, "data": {"n": "1"}, "spec": {"list": [1, 2]}});
        let cached = json!({"metadata": {"labels": {"b": "1", "c": "1"}}, "data": {"n": "2"}, "spec": {"list": [1]}});
        assert_eq!(paths(served, cached), ["data.n", "metadata.labels.a", "metadata.labels.c", "spec.list"]);
    }
}
