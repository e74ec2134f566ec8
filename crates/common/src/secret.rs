//! The one place that hides Secret values.
//!
//! A value becomes `<hidden: 7 bytes> #1a2b3c4d`. The mark changes when the value does. It is a hash under a key that
//! never leaves this process, and differs from Secret to Secret, so a guess cannot be checked against it.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use memchr::memmem;
use serde_json::Value;

use crate::raw;

static MARKER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

const START: &str = "<hidden: ";
const END: &str = " bytes>";
const MARK_LEN: usize = " #1a2b3c4d".len();

/// Annotations that are known to hold no value. Tools copy whole Secrets into annotations of their own, some of them
/// compressed, so every other one is hidden.
const HARMLESS: [&str; 4] =
    ["kubernetes.io/service-account.", "kubernetes.io/description", "meta.helm.sh/", "cert-manager.io/"];

/// The fields of a Secret that are known to hold no value. A transform can move the values to any other field.
const SAFE_FIELDS: [&str; 4] = ["apiVersion", "kind", "type", "immutable"];
const SAFE_METADATA: [&str; 13] = [
    "name",
    "generateName",
    "namespace",
    "uid",
    "selfLink",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "labels",
    "ownerReferences",
    "finalizers",
];
/// Whatever is nested deeper than this and mentions a Secret is hidden whole. It bounds the recursion.
const DEEPEST: usize = 64;

/// Hides the values of every Secret in an object: the object itself, those at any depth inside it, and manifests that
/// it holds as text. `is_secret` says that the object is one, whatever its `kind` says. Doing it twice changes nothing.
pub fn hide(json: &str, is_secret: bool) -> Cow<'_, str> {
    let is_secret = is_secret || (is_mentioned(json.as_bytes()) && is_of_kind(json, "Secret"));
    let hidden = if is_secret { Some(hide_secret(json, json)) } else { hide_inside(json, json, DEEPEST) };
    hidden.map_or(Cow::Borrowed(json), Cow::Owned)
}

/// Whether [`hide`] would find a Secret inside this object.
pub fn is_inside(json: &[u8]) -> bool {
    is_mentioned(json) && str::from_utf8(json).is_ok_and(|json| hide_inside(json, json, DEEPEST).is_some())
}

/// Whether the text has the word `Secret` or `SecretList`. It is a quick test that nearly all other objects fail.
pub fn is_mentioned(json: &[u8]) -> bool {
    static WORD: LazyLock<memmem::Finder<'static>> = LazyLock::new(|| memmem::Finder::new("Secret"));
    let is_letter = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphabetic);
    WORD.find_iter(json).any(|at| {
        let after = &json[at + "Secret".len()..];
        !is_letter(json[..at].last()) && !is_letter(after.strip_prefix(b"List").unwrap_or(after).first())
    })
}

fn is_of_kind(json: &str, kind: &str) -> bool {
    raw::member(json, "kind").and_then(raw::plain).as_deref() == Some(kind)
}

/// A part of the object `owner` with its Secrets hidden, or none if that part holds no Secret.
fn hide_inside(json: &str, owner: &str, depth: usize) -> Option<String> {
    is_mentioned(json.as_bytes()).then_some(())?;
    let whole = || placeholder(json, false, salt(owner, ""));
    let Some(depth) = depth.checked_sub(1) else { return Some(whole()) };
    // A reference to a Secret has that kind too, but none of these fields.
    let has_a_body = || ["data", "stringData", "metadata"].iter().any(|field| raw::member(json, field).is_some());
    match json.trim_ascii_start().as_bytes().first()? {
        b'{' if is_of_kind(json, "Secret") && has_a_body() => Some(hide_secret(json, owner)),
        b'{' => {
            // The items of a list do not say their kind.
            let is_a_list = is_of_kind(json, "SecretList");
            rewrite(json, |name, value| match name {
                "items" if is_a_list => rewrite_elements(value, |item| Some(hide_secret(item, owner))),
                _ => hide_inside(value, owner, depth),
            })
        }
        b'[' => rewrite_elements(json, |element| hide_inside(element, owner, depth)),
        _ => is_a_manifest(&raw::plain(json)?).then(whole),
    }
}

/// Whether a text holds a Secret with values, in YAML or JSON, as the annotation of `kubectl apply` can.
fn is_a_manifest(text: &str) -> bool {
    let is_padding = |c: char| c.is_whitespace() || "\"'\\".contains(c);
    let values_of = |key: &'static str| {
        let starts = text.match_indices(key).filter(|(at, _)| !text[..*at].ends_with(char::is_alphanumeric));
        starts.filter_map(move |(at, _)| text[at + key.len()..].trim_start_matches(is_padding).strip_prefix(':'))
    };
    let is_secret = |value: &str| {
        let word = value.trim_start_matches(is_padding).split(|c: char| !c.is_alphanumeric()).next();
        matches!(word, Some("Secret" | "SecretList"))
    };
    values_of("kind").any(is_secret) && values_of("data").chain(values_of("stringData")).next().is_some()
}

/// A Secret with only its safe fields shown. `owner` is the object that it is in, or the Secret itself.
fn hide_secret(json: &str, owner: &str) -> String {
    let identity = salt(owner, "") ^ salt(json, "inner");
    let hide = |name: &str, value: &str, base64: bool| {
        (value != "null").then(|| placeholder(value, base64, MARKER.hash_one((identity, name))))
    };
    let hide_annotation = |name: &str, value: &str| {
        let is_harmless = HARMLESS.iter().any(|start| name.starts_with(start));
        if is_harmless { None } else { hide(name, value, false) }
    };
    let hide_in_metadata = |name: &str, value: &str| match name {
        "annotations" if value.starts_with('{') => rewrite(value, hide_annotation),
        // These name fields, and have none of their values.
        "managedFields" => None,
        _ if SAFE_METADATA.contains(&name) => None,
        _ => hide(name, value, false),
    };
    let hidden = rewrite(json, |name, value| match name {
        "data" | "stringData" if value.starts_with('{') => {
            rewrite(value, |key, value| hide(key, value, name == "data"))
        }
        "metadata" if value.starts_with('{') => rewrite(value, hide_in_metadata),
        _ if SAFE_FIELDS.contains(&name) => None,
        _ => hide(name, value, false),
    });
    hidden.unwrap_or_else(|| json.to_owned())
}

/// A number that differs from object to object.
fn salt(object: &str, purpose: &str) -> u64 {
    let metadata = raw::member(object, "metadata").unwrap_or_default();
    MARKER.hash_one((["uid", "namespace", "name"].map(|field| raw::member(metadata, field)), purpose))
}

/// As [`rewrite`], for the elements of a list.
fn rewrite_elements(json: &str, change: impl Fn(&str) -> Option<String>) -> Option<String> {
    let elements = raw::elements(json);
    let changes: Vec<_> = elements.iter().map(|element| change(element)).collect();
    let all: Vec<&str> = elements.iter().zip(&changes).map(|(old, new)| new.as_deref().unwrap_or(old)).collect();
    changes.iter().any(Option::is_some).then(|| format!("[{}]", all.join(",")))
}

/// The object with each member replaced for which `change` gives a value, or none if it gives no value at all.
fn rewrite(json: &str, change: impl Fn(&str, &str) -> Option<String>) -> Option<String> {
    let members = raw::members(json);
    let changes: Vec<_> = members.iter().map(|(name, value)| change(name, value)).collect();
    let all = members.iter().zip(&changes).map(|((name, old), new)| (&**name, new.as_deref().unwrap_or(old)));
    changes.iter().any(Option::is_some).then(|| raw::object(all))
}

fn placeholder(json: &str, base64: bool, salt: u64) -> String {
    let text = raw::plain(json).unwrap_or_default();
    if hidden_size(&text).is_some() {
        return Value::from(text).to_string();
    }
    let size = if base64 { text.trim_end_matches('=').len() * 3 / 4 } else { text.len() };
    let mark = MARKER.hash_one((salt, &text)) as u32;
    format!("\"{START}{size}{END} #{mark:08x}\"")
}

/// The size of the value, if this text stands for one. A recording of format 1 has no marks.
pub fn hidden_size(text: &str) -> Option<u32> {
    let (size, mark) = text.strip_prefix(START)?.split_once(END)?;
    let is_hex = |digits: &str| digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    let is_a_mark = mark.len() == MARK_LEN && mark.strip_prefix(" #").is_some_and(is_hex);
    size.parse().ok().filter(|_| mark.is_empty() || is_a_mark)
}

/// Whether a text is, or holds, what stands for a value.
pub fn has_hidden_values(text: &str) -> bool {
    text.contains(START)
}

/// For grouping by value, where a mark would suggest that equal values differ.
pub fn without_mark(text: String) -> String {
    match hidden_size(&text) {
        Some(size) => format!("{START}{size}{END}"),
        None => text,
    }
}

/// How long a Secret's JSON was before its values were hidden.
pub fn true_len(json: &str) -> usize {
    let members = raw::members(json);
    let shown: usize = members.iter().map(|(_, value)| value.len()).sum();
    json.len() - shown + members.iter().map(|(name, value)| true_len_of_member(name, value)).sum::<usize>()
}

/// The same for a part of it.
pub fn true_len_of_member(name: &str, json: &str) -> usize {
    let between_quotes = json.split('"');
    let len = |text: &str| match hidden_size(text) {
        Some(size) if name == "data" => (size as usize).div_ceil(3) * 4,
        Some(size) => size as usize,
        None => text.len(),
    };
    between_quotes.map(|text| len(text) + 1).sum::<usize>() - 1
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn hide_values(json: String) -> String {
        hide(&json, false).into_owned()
    }

    fn secret(name: &str, value: &str) -> String {
        json!({"kind": "Secret", "type": "Opaque", "data": {"a": value}, "stringData": {"b": "xy"},
            "metadata": {"name": name, "annotations": {"tool/original": "hunter2", "meta.helm.sh/release-name": "r"}}})
        .to_string()
    }

    #[test]
    fn values_and_copies_of_them_are_hidden() {
        let hidden = hide_values(secret("s", "aHVudGVyMg=="));
        let expected = json!({"kind": "Secret", "type": "Opaque", "data": {"a": "<hidden: 7 bytes>"},
            "stringData": {"b": "<hidden: 2 bytes>"}, "metadata": {"name": "s",
            "annotations": {"tool/original": "<hidden: 7 bytes>", "meta.helm.sh/release-name": "r"}}});
        let unmarked: Vec<String> = hidden.split('"').map(|text| without_mark(text.to_owned())).collect();
        assert_eq!(unmarked.join("\""), expected.to_string());
        assert_eq!(hide_values(hidden.clone()), hidden);
        assert_eq!(hide_values(expected.to_string()), expected.to_string());
        let other = json!({"kind": "ConfigMap", "data": {"a": "b"}}).to_string();
        assert_eq!(hide_values(other.clone()), other);
    }

    #[test]
    fn of_a_secret_only_the_safe_fields_are_shown() {
        let slim = json!({"metadata": {"name": "s", "labels": {"a": "b"}, "extra": "CANARY"}, "Password": "CANARY",
        "nested": {"CANARY": ["CANARY"]}, "data": "CANARY", "type": "Opaque"});
        let hidden: Value = serde_json::from_str(&hide(&slim.to_string(), true)).unwrap();
        assert!(!hidden.to_string().contains("CANARY"), "{hidden}");
        assert_eq!([&hidden["type"], &hidden["metadata"]["labels"]["a"]], ["Opaque", "b"]);
        assert_eq!(hidden_size(hidden["Password"].as_str().unwrap()), Some(6));
    }

    #[test]
    fn a_secret_inside_another_object_is_hidden_at_any_depth_and_as_text() {
        let inner = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"password": "CANARY"}});
        let deep = (0..100).fold(inner.clone(), |inner, _| json!([inner]));
        for spec in [
            json!({"manifests": [1, inner]}),
            deep,
            json!({"kind": "SecretList", "items": [{"data": {"a": "CANARY"}}]}),
            json!(inner.to_string()),
            json!(json!({"quoted twice": inner.to_string()}).to_string()),
            json!("kind: Service\n---\nkind: 'Secret'\ndata:\n  a: CANARY\n"),
        ] {
            let parcel = json!({"kind": "Parcel", "metadata": {"name": "p"}, "size": 7, "spec": spec});
            for text in [parcel.to_string(), format!("{parcel:#}")] {
                assert!(is_inside(text.as_bytes()), "{text}");
                let hidden = hide(&text, false);
                assert!(!hidden.contains("CANARY") && has_hidden_values(&hidden), "{hidden}");
                assert_eq!(serde_json::from_str::<Value>(&hidden).unwrap()["size"], 7);
                assert_eq!(hide(&hidden, false), hidden);
            }
        }
    }

    #[test]
    fn what_only_names_a_secret_is_left_alone() {
        let event = json!({"kind": "Event", "involvedObject": {"kind": "Secret", "name": "s", "namespace": "n"},
        "message": "Secret s has no data: try again", "manifest": "kind: SecretStore\ndata: x",
        "reference": "kind: Secret\nmetadata:\n  name: s", "imagePullSecrets": [{"name": "s"}]});
        assert!(matches!(hide(&event.to_string(), false), Cow::Borrowed(_)));
    }

    #[test]
    fn a_mark_follows_its_value_and_says_nothing_of_another_secret() {
        let data = |name, value| raw::member(&hide_values(secret(name, value)), "data").unwrap().to_owned();
        assert_eq!(data("s", "YWJj"), data("s", "YWJj"));
        assert_ne!(data("s", "YWJj"), data("s", "YWJk"));
        assert_ne!(data("s", "YWJj"), data("t", "YWJj"));
    }

    #[test]
    fn the_size_before_hiding_is_known() {
        for value in ["", "YQ==", "YWI=", &"YWJj".repeat(1000)] {
            assert_eq!(true_len(&hide_values(secret("s", value))), secret("s", value).len());
        }
    }
}
