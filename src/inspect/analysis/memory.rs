//! Where a cache's memory goes, and what would save some.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::go_heap;
use crate::inspect::api::words::percent;
use crate::inspect::api::{Cell, Row, Tone};
use crate::object::{Encoder, Object, Scope, Transform, raw, secret};
use crate::store::Lister;

/// The sample: runs of neighbours by key, because siblings are compressed against each other.
const RUNS: usize = 50;
const RUN: usize = 20;
const SHOWN: usize = 10;

pub(crate) const COLUMNS: [&str; 5] = ["KIND", "WHAT", "BYTES", "SHARE", ""];

fn row(kind: &str, what: &str, bytes: f64, of: usize) -> Row {
    let share = bytes.max(0.0) / of.max(1) as f64;
    let cells = [
        Cell::Status(kind.to_owned(), Tone::Quiet),
        Cell::text(what),
        Cell::Bytes(bytes as u64),
        Cell::Share(share),
        Cell::Bar(share),
    ];
    Row::new(format!("{kind}:{what}"), cells.into())
}

/// The bytes that some objects take.
struct Weight {
    json: f64,
    held: f64,
}

fn weigh(sample: &[String], transforms: Vec<Transform>) -> Weight {
    let mut encoder = Encoder::new("", "", transforms, false);
    let objects: Vec<Object> = sample.iter().flat_map(|json| encoder.encode(json.as_bytes())).collect();
    let total = |size: fn(&Object) -> usize| objects.iter().map(size).sum::<usize>().max(1) as f64;
    Weight { json: total(Object::true_len), held: total(Object::held_bytes) }
}

pub(crate) fn rows(cache: &Lister, scope: &Scope) -> Vec<Row> {
    let resource = &scope.resource;
    let mut objects = cache.scan();
    let stats = cache.stats();
    let json = stats.json_bytes.unwrap_or_default();
    let held = stats.held_bytes.unwrap_or_default();
    objects.sort_unstable_by(|a, b| a.key().cmp(b.key()));
    let runs = objects.chunks(RUN).step_by(objects.len().div_ceil(RUN * RUNS).max(1));
    let sample: Vec<String> = runs.flatten().map(Object::json).collect();
    let about = if sample.len() < objects.len() { " (sampled)" } else { "" };
    let mut rows = vec![row("total", "JSON", json as f64, json), row("total", "held", held as f64, json)];

    let whole = weigh(&sample, Vec::new());
    for form in go_heap::forms(scope) {
        let sampled: usize = sample.iter().map(|json| go_heap::estimate(json, form, scope)).sum();
        let what = format!("{}, estimated to within {}", form.label(), percent(form.error(scope)));
        let each = sampled as f64 / sample.len().max(1) as f64;
        rows.push(row("in Go", &what, each * objects.len() as f64, json));
    }
    let metadata_only = Transform::metadata_only(&resource.api_version(), &resource.kind);
    for (what, transform) in
        [("by stripping managedFields", Transform::strip_managed_fields()), ("by caching metadata only", metadata_only)]
    {
        let left = weigh(&sample, vec![transform]);
        rows.push(row("JSON saved", &format!("{what}{about}"), json as f64 * (1.0 - left.json / whole.json), json));
        rows.push(row("held saved", &format!("{what}{about}"), held as f64 * (1.0 - left.held / whole.held), held));
    }

    let mut fields = HashMap::<String, usize>::new();
    let size =
        |name: &str, json: &str| if resource.is_secret() { secret::true_len_of_member(name, json) } else { json.len() };
    for (top, value) in sample.iter().flat_map(|json| raw::members(json)) {
        let inner = if ["metadata", "spec", "status"].contains(&&*top) { raw::members(value) } else { Vec::new() };
        if inner.is_empty() {
            *fields.entry(top.to_string()).or_default() += size(&top, value);
        }
        for (name, value) in inner {
            *fields.entry(format!("{}.{}", &*top, &*name)).or_default() += size(&name, value);
        }
    }
    let mut fields: Vec<_> = fields.into_iter().map(|(name, size)| (Reverse(size), name)).collect();
    fields.sort_unstable();
    let heavy = fields
        .iter()
        .take(SHOWN)
        .map(|(size, name)| row("field", name, json as f64 * size.0 as f64 / whole.json, json));
    rows.extend(heavy);
    objects.sort_by_key(|object| Reverse(object.true_len()));
    rows.extend(
        objects.iter().take(SHOWN).map(|one| row("object", one.key(), one.true_len() as f64, json).about(one.key())),
    );
    rows
}
