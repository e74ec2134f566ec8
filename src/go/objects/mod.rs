//! Kubernetes objects in a Go program's memory, as the JSON that `encoding/json` would make of them.

mod quantity;
mod special;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value as Json};

use super::runtime::{Kind, Value};

/// Enough to read the largest object that the API server takes.
pub(crate) const STEPS: u64 = 3_000_000;
const DEPTH: usize = 200;

/// An object's place in a cache, and its version.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Identity {
    pub key: String,
    pub version: String,
}

/// A typed, unstructured or metadata-only object's identity, or that of the object in a tombstone.
pub(crate) fn identity(object: &Value<'_>) -> Option<Identity> {
    let object = object.target()?;
    if object.ty.name == "cache.DeletedFinalStateUnknown" {
        return Some(Identity { key: object.get("Key")?.string()?, version: String::new() });
    }
    let [namespace, name, version] = match object.get("ObjectMeta") {
        Some(typed) => ["Namespace", "Name", "ResourceVersion"].map(|field| typed.get(field)?.string()),
        None => {
            let metadata = object.get("Object")?.lookup("metadata")?.target()?;
            let text = |key| metadata.lookup(key).map_or(Some(String::new()), |value| value.target()?.string());
            ["namespace", "name", "resourceVersion"].map(text)
        }
    };
    Some(Identity { key: key(&namespace?, &name.filter(|name| !name.is_empty())?), version: version? })
}

pub(crate) fn key(namespace: &str, name: &str) -> String {
    if namespace.is_empty() { name.to_owned() } else { format!("{namespace}/{name}") }
}

/// The whole of a value, or nothing if any part cannot be read.
pub(crate) fn json(value: &Value<'_>) -> Option<Json> {
    marshal(value, DEPTH)
}

fn marshal(value: &Value<'_>, depth: usize) -> Option<Json> {
    let depth = depth.checked_sub(1)?;
    let kind = value.ty.kind;
    if matches!(kind, Kind::Pointer | Kind::Interface | Kind::Slice | Kind::Map) && value.is_nil() {
        return Some(Json::Null);
    }
    if matches!(kind, Kind::Pointer | Kind::Interface) {
        return marshal(&value.held()?, depth);
    }
    if special::marshals_itself(&value.ty) {
        return special::marshal(value, &|inner| marshal(inner, depth));
    }
    Some(match kind {
        Kind::Bool => value.boolean()?.into(),
        Kind::Int => value.signed()?.into(),
        Kind::Uint => value.unsigned()?.into(),
        Kind::Float => float(value)?,
        Kind::String => value.string()?.into(),
        Kind::Slice if value.is_bytes() => BASE64_STANDARD.encode(value.bytes()?).into(),
        Kind::Slice | Kind::Array => {
            (0..value.length()?).map(|at| marshal(&value.element(at)?, depth)).collect::<Option<_>>()?
        }
        Kind::Map => map(value, depth)?.into(),
        Kind::Struct => members(value, depth)?.into(),
        _ => return None,
    })
}

/// Go writes a whole number without a fraction.
fn float(value: &Value<'_>) -> Option<Json> {
    let bits = value.unsigned()?;
    let number = match value.ty.size {
        4 => f32::from_bits(bits as u32).to_string().parse().ok()?,
        _ => f64::from_bits(bits),
    };
    Some(if number as i64 as f64 == number { (number as i64).into() } else { number.into() })
}

fn map(value: &Value<'_>, depth: usize) -> Option<Map<String, Json>> {
    let entry = |(key, element): (Value<'_>, Value<'_>)| {
        let key = if key.ty.kind == Kind::Int { key.signed()?.to_string() } else { key.string()? };
        Some((key, marshal(&element, depth)?))
    };
    let all: Map<_, _> = value.entries()?.into_iter().map(entry).collect::<Option<_>>()?;
    (Some(all.len()) == value.length()).then_some(all)
}

fn members(value: &Value<'_>, depth: usize) -> Option<Map<String, Json>> {
    let mut all = Map::new();
    for field in value.ty.fields.iter().filter(|field| (field.is_exported || field.is_embedded) && field.json != "-") {
        let member = value.member(field)?;
        let mut tag = field.json.split(',');
        let name = tag.next().unwrap_or_default();
        let options: Vec<&str> = tag.collect();
        if options.contains(&"omitempty") && is_empty(&member)? {
            continue;
        }
        if options.contains(&"omitzero") && is_zero(&member, depth)? {
            continue;
        }
        match marshal(&member, depth)? {
            Json::Object(inner) if field.is_embedded && name.is_empty() => all.extend(inner),
            // Only old versions of the API's types write this null.
            Json::Null if name == "creationTimestamp" || (field.is_embedded && name.is_empty()) => {}
            other => drop(all.insert(if name.is_empty() { &field.name } else { name }.to_owned(), other)),
        }
    }
    Some(all)
}

fn is_empty(value: &Value<'_>) -> Option<bool> {
    Some(match value.ty.kind {
        Kind::Struct => false,
        Kind::String | Kind::Slice | Kind::Map | Kind::Array => value.length()? == 0,
        Kind::Bool | Kind::Int | Kind::Uint | Kind::Float => value.unsigned()? == 0,
        _ => value.word(0)? == 0,
    })
}

fn is_zero(value: &Value<'_>, depth: usize) -> Option<bool> {
    let depth = depth.checked_sub(1)?;
    match value.ty.kind {
        Kind::Struct => {
            let mut fields = value.ty.fields.iter();
            fields.try_fold(true, |so_far, field| Some(so_far && is_zero(&value.member(field)?, depth)?))
        }
        Kind::Slice | Kind::Map => Some(value.is_nil()),
        _ => is_empty(value),
    }
}
