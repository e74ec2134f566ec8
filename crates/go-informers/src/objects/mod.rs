//! Kubernetes objects in a Go program's memory, as the JSON that `encoding/json` would make of them.

mod quantity;
mod special;

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kinformer_common::secret;
use serde::Serialize;
use serde_json::value::RawValue;

use kinformer_go_runtime::{Kind, Value};
use special::Form;

use crate::answers::Version;

/// Enough to read the largest object that the API server takes.
pub(crate) const STEPS: u64 = 3_000_000;
const DEPTH: usize = 300;

/// A typed, unstructured or metadata-only object's identity, or that of the object in a tombstone.
pub(crate) fn identity(object: &Value<'_>) -> Option<Version> {
    let object = object.target()?;
    if object.ty.name == "cache.DeletedFinalStateUnknown" {
        return Some(Version { key: object.get("Key")?.string()?, version: String::new() });
    }
    let [namespace, name, version] = match object.get("ObjectMeta") {
        Some(typed) => ["Namespace", "Name", "ResourceVersion"].map(|field| typed.get(field)?.string()),
        None => {
            let metadata = object.get("Object")?.lookup("metadata")?.target()?;
            let text = |key| metadata.lookup(key).map_or(Some(String::new()), |value| value.target()?.string());
            ["namespace", "name", "resourceVersion"].map(text)
        }
    };
    Some(Version { key: key(&namespace?, &name.filter(|name| !name.is_empty())?), version: version? })
}

pub(crate) fn uid(object: &Value<'_>) -> Option<String> {
    let unstructured = || object.get("Object")?.lookup("metadata")?.target()?.lookup("uid")?.target();
    object.get("ObjectMeta.UID").or_else(unstructured)?.string()
}

pub(crate) fn key(namespace: &str, name: &str) -> String {
    if namespace.is_empty() { name.to_owned() } else { format!("{namespace}/{name}") }
}

/// The whole of a value, or nothing if any part cannot be read.
pub(crate) fn json(value: &Value<'_>) -> Option<String> {
    let mut text = Vec::new();
    write(&mut text, value, DEPTH)?;
    String::from_utf8(text).ok()
}

fn write(text: &mut Vec<u8>, value: &Value<'_>, depth: usize) -> Option<()> {
    let depth = depth.checked_sub(1)?;
    match value.ty.kind {
        Kind::Pointer | Kind::Interface | Kind::Slice | Kind::Map if value.is_nil() => put(text, ()),
        Kind::Pointer | Kind::Interface => write(text, &value.held()?, depth),
        _ if special::marshals_itself(&value.ty) => match special::form(value)? {
            Form::Text(string) => put(text, string),
            Form::Json(bytes) => put(text, serde_json::from_slice::<&RawValue>(&bytes).ok()?),
            Form::Like(inner) => write(text, &inner, depth),
        },
        Kind::Bool => put(text, value.boolean()?),
        Kind::Int => put(text, value.signed()?),
        Kind::Uint => put(text, value.unsigned()?),
        Kind::Float => write_float(text, value),
        Kind::String => put(text, value.string()?),
        Kind::Slice if value.is_bytes() => put(text, BASE64_STANDARD.encode(value.bytes()?)),
        Kind::Slice | Kind::Array => within(text, *b"[]", |text| {
            (0..value.length()?).try_for_each(|at| {
                write(text, &value.element(at)?, depth)?;
                text.push(b',');
                Some(())
            })
        }),
        Kind::Map => within(text, *b"{}", |text| write_entries(text, value, depth)),
        Kind::Struct => {
            let start = text.len();
            within(text, *b"{}", |text| write_members(text, value, depth))?;
            if is_secret(value, depth) {
                let hidden = secret::hide(str::from_utf8(&text[start..]).ok()?, true).into_owned();
                text.splice(start.., hidden.into_bytes());
            }
            Some(())
        }
        _ => None,
    }
}

/// Whether a struct is a Secret, or embeds one. A typed Secret's `kind` is usually empty, so only its type tells.
fn is_secret(value: &Value<'_>, depth: usize) -> bool {
    let embeds_one = || {
        let embedded = value.ty.fields.iter().filter(|field| field.is_embedded && field.json_name.is_empty());
        embedded.filter_map(|field| value.member(field)?.target()).any(|inner| is_secret(&inner, depth - 1))
    };
    (value.ty.name.ends_with(".Secret") && value.ty.package.contains("k8s.io/")) || (depth > 0 && embeds_one())
}

fn put(text: &mut Vec<u8>, value: impl Serialize) -> Option<()> {
    serde_json::to_writer(text, &value).ok()
}

/// `parts` writes each of them with a comma after it.
fn within(text: &mut Vec<u8>, [open, close]: [u8; 2], parts: impl FnOnce(&mut Vec<u8>) -> Option<()>) -> Option<()> {
    text.push(open);
    parts(text)?;
    text.pop_if(|last| *last == b',');
    text.push(close);
    Some(())
}

fn write_member(text: &mut Vec<u8>, name: &str, value: &Value<'_>, depth: usize) -> Option<()> {
    put(text, name)?;
    text.push(b':');
    write(text, value, depth)?;
    text.push(b',');
    Some(())
}

/// Go writes a whole number without a fraction.
fn write_float(text: &mut Vec<u8>, value: &Value<'_>) -> Option<()> {
    let bits = value.unsigned()?;
    let number = match value.ty.size {
        4 => f32::from_bits(bits as u32).to_string().parse().ok()?,
        _ => f64::from_bits(bits),
    };
    if number as i64 as f64 == number { put(text, number as i64) } else { put(text, number) }
}

fn write_entries(text: &mut Vec<u8>, map: &Value<'_>, depth: usize) -> Option<()> {
    let mut sorted = BTreeMap::new();
    for (key, element) in map.entries()? {
        sorted.insert(if key.ty.kind == Kind::Int { key.signed()?.to_string() } else { key.string()? }, element);
    }
    (sorted.len() == map.length()?).then_some(())?;
    sorted.iter().try_for_each(|(key, element)| write_member(text, key, element, depth))
}

fn write_members(text: &mut Vec<u8>, value: &Value<'_>, depth: usize) -> Option<()> {
    let depth = depth.checked_sub(1)?;
    for field in value.ty.fields.iter().filter(|field| field.is_exported || field.is_embedded) {
        let member = value.member(field)?;
        let name = field.json_name.as_str();
        // Old versions of the API's types would write a null for this one.
        let omits_zero = field.omits_zero || name == "creationTimestamp";
        if name == "-" || (field.omits_empty && is_empty(&member)?) || (omits_zero && is_zero(&member, depth)?) {
            continue;
        }
        let is_inline = field.is_embedded && name.is_empty();
        match member.ty.kind {
            Kind::Pointer if is_inline && member.is_nil() => {}
            Kind::Pointer | Kind::Struct if is_inline => write_members(text, &member.target()?, depth)?,
            _ => write_member(text, if name.is_empty() { &field.name } else { name }, &member, depth)?,
        }
    }
    Some(())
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
