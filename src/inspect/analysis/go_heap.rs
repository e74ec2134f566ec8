//! What an object would take in the cache of a Go informer, estimated from its JSON.
//!
//! The sizes are those of 64-bit Go from 1.24 on, and of the structs in k8s.io/api 0.36. tests/go_heap.rs holds the
//! estimates to the heap of real informers.

use crate::object::{Scope, raw, secret};
use kinformer_common::go_allocator::rounded;

/// A string's or an interface's two words, and a slice's three.
const TWO_WORDS: u64 = 16;
const SLICE: u64 = 24;
const WORD: u64 = 8;
const MAP_HEADER: u64 = 48;
const QUANTITY: u64 = 56;
/// `TypeMeta` and `ObjectMeta`.
const META: u64 = 264;
/// An object's slots in the store and in the index of namespaces, beside the text of its key.
const STORE_SLOTS: u64 = 140;
/// What lies deeper counts as text, which bounds the recursion.
const DEEPEST: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CacheForm {
    Typed,
    Unstructured,
    Metadata,
}

/// The forms in which Go could hold what this scope holds.
pub(super) fn forms(scope: &Scope) -> impl Iterator<Item = CacheForm> {
    let forms: &[CacheForm] =
        if scope.metadata_only { &[CacheForm::Metadata] } else { &[CacheForm::Typed, CacheForm::Unstructured] };
    forms.iter().copied()
}

impl CacheForm {
    pub fn label(self) -> &'static str {
        match self {
            Self::Typed => "typed",
            Self::Unstructured => "unstructured",
            Self::Metadata => "metadata only",
        }
    }

    /// The largest error to expect, as a share of the true size.
    pub fn error(self, scope: &Scope) -> f64 {
        if self == Self::Typed && struct_of(scope).is_none() { 0.4 } else { 0.15 }
    }
}

pub(super) fn estimate(json: &str, form: CacheForm, scope: &Scope) -> usize {
    let object = match form {
        CacheForm::Unstructured => WORD + unstructured(json, 0),
        CacheForm::Typed | CacheForm::Metadata => {
            let Size { inline, behind } = typed("", json, 0);
            let size = if form == CacheForm::Metadata { META } else { struct_of(scope).unwrap_or(inline) };
            rounded(size, true) + behind - undecoded(json, scope)
        }
    };
    (object + STORE_SLOTS) as usize
}

/// A typed Secret holds its values as bytes, which are three quarters of their base64.
fn undecoded(json: &str, scope: &Scope) -> u64 {
    let data = raw::member(json, "data").filter(|_| scope.resource.is_secret()).unwrap_or_default();
    raw::members(data).iter().map(|(_, value)| text(value) - rounded(text_len(value) * 3 / 4, false)).sum()
}

fn text_len(json: &str) -> u64 {
    let text = raw::plain(json).unwrap_or_default();
    secret::hidden_size(&text).map_or(text.len() as u64, |size| u64::from(size).div_ceil(3) * 4)
}

fn text(json: &str) -> u64 {
    rounded(text_len(json), false)
}

/// A map without what its entries point to. It has groups of 8 slots; beyond one, it doubles at seven eighths full.
fn map(entries: usize, value: u64) -> u64 {
    let group = WORD + 8 * (TWO_WORDS + value);
    MAP_HEADER
        + match entries as u64 {
            0 => 0,
            1..=8 => rounded(group, true),
            entries => 40 + rounded(entries.div_ceil(7).next_power_of_two() * group, true),
        }
}

/// Decoders append, so a slice has room for the next power of two.
fn slice(elements: usize, each: u64) -> u64 {
    if elements == 0 { 0 } else { rounded(elements.next_power_of_two() as u64 * each, true) }
}

/// The heap behind an `any` that holds this value.
fn unstructured(json: &str, depth: usize) -> u64 {
    let inner = |json: &str| unstructured(json, depth + 1);
    match json.as_bytes().first() {
        Some(b'{') if depth < DEEPEST => {
            let members = raw::members(json);
            let entries = members.iter().map(|(name, value)| rounded(name.len() as u64, false) + inner(value));
            map(members.len(), TWO_WORDS) + entries.sum::<u64>()
        }
        Some(b'[') if depth < DEEPEST => {
            let elements = raw::elements(json);
            SLICE + slice(elements.len(), TWO_WORDS) + elements.into_iter().map(inner).sum::<u64>()
        }
        Some(b'"' | b'{' | b'[') => TWO_WORDS + text(json),
        // Go has these ready-made.
        _ if json.parse::<u8>().is_ok() || ["true", "false", "null"].contains(&json) => 0,
        _ => WORD,
    }
}

/// What a field takes in its struct, and on the heap behind it.
#[derive(Default)]
struct Size {
    inline: u64,
    behind: u64,
}

/// Where a struct is not known, it is taken to have the fields that the JSON has.
fn typed(name: &str, json: &str, depth: usize) -> Size {
    match json.as_bytes().first() {
        Some(b'{') if name == "fieldsV1" => Size { inline: WORD, behind: SLICE + rounded(json.len() as u64, false) },
        Some(b'{') if depth < DEEPEST => typed_object(name, json, depth),
        Some(b'[') if depth < DEEPEST => {
            let elements: Vec<Size> = raw::elements(json).into_iter().map(|one| typed("[]", one, depth + 1)).collect();
            let widest = elements.iter().map(|element| element.inline).max().unwrap_or(0);
            let array = slice(elements.len(), element_of(name).unwrap_or(widest));
            Size { inline: SLICE, behind: array + elements.iter().map(|element| element.behind).sum::<u64>() }
        }
        Some(b'"') if name == "time" || name.ends_with("Time") || name.ends_with("Timestamp") => {
            Size { inline: SLICE, behind: 0 }
        }
        Some(b'"' | b'{' | b'[') => Size { inline: TWO_WORDS, behind: text(json) },
        _ => Size { inline: WORD, behind: 0 },
    }
}

fn typed_object(name: &str, json: &str, depth: usize) -> Size {
    let members = raw::members(json);
    if let Some(value) = map_value_of(name).filter(|_| members.iter().all(|(_, value)| value.starts_with('"'))) {
        let texts = members.iter().map(|(key, value)| rounded(key.len() as u64, false) + text(value));
        return Size { inline: WORD, behind: map(members.len(), value) + texts.sum::<u64>() };
    }
    let mut size = Size::default();
    for (name, value) in &members {
        let field = typed(name, value, depth + 1);
        size.inline += field.inline;
        size.behind += field.behind;
    }
    match name {
        "metadata" => Size { inline: META - 2 * TWO_WORDS, ..size },
        "" | "[]" | "spec" | "status" | "template" | "jobTemplate" | "resources" | "state" | "lastState" => size,
        _ => Size { inline: WORD, behind: size.behind + rounded(pointee_of(name).unwrap_or(size.inline), true) },
    }
}

/// The size of a built-in kind's struct.
fn struct_of(scope: &Scope) -> Option<u64> {
    Some(match (scope.resource.group.as_str(), scope.resource.kind.as_str()) {
        ("", "Pod") | ("apps", "Deployment" | "DaemonSet") => 1200,
        ("apps", "ReplicaSet") => 1144,
        ("apps", "StatefulSet") | ("batch", "Job") => 1288,
        ("batch", "CronJob") => 1528,
        ("", "Node") => 768,
        ("", "Service" | "Event" | "PersistentVolume") => 600,
        ("", "PersistentVolumeClaim") => 472,
        ("", "ConfigMap" | "Secret" | "ServiceAccount" | "Namespace") | ("coordination.k8s.io", "Lease") => 304,
        _ => return None,
    })
}

/// The size of an element of a well-known list.
fn element_of(name: &str) -> Option<u64> {
    Some(match name {
        "containers" | "initContainers" => 408,
        "volumes" => 256,
        "containerStatuses" | "initContainerStatuses" => 208,
        "conditions" => 112,
        "managedFields" | "topologySpreadConstraints" => 96,
        "ownerReferences" | "volumeMounts" => 80,
        "tolerations" => 72,
        "ports" | "matchExpressions" | "sources" => 56,
        "env" | "items" => 40,
        _ => return None,
    })
}

/// The size of a well-known struct that has many more fields than are usually set.
fn pointee_of(name: &str) -> Option<u64> {
    Some(match name {
        "httpGet" | "terminated" | "securityContext" => 104,
        "livenessProbe" | "readinessProbe" | "startupProbe" => 64,
        "configMap" | "secret" | "tcpSocket" => 48,
        "valueFrom" | "secretKeyRef" | "configMapKeyRef" => 40,
        _ => return None,
    })
}

/// The size of a value in a well-known map.
fn map_value_of(name: &str) -> Option<u64> {
    match name {
        "labels" | "annotations" | "data" | "binaryData" | "matchLabels" | "nodeSelector" | "selector" => {
            Some(TWO_WORDS)
        }
        "limits" | "requests" | "capacity" | "allocatable" | "allocatedResources" | "hard" | "used" => Some(QUANTITY),
        _ => None,
    }
}
