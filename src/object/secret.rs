//! The one place that hides Secret values.
//!
//! A value becomes `<hidden: 7 bytes> #1a2b3c4d`. The mark changes when the value does. It is a hash under a key that
//! never leaves this process, and differs from Secret to Secret, so a guess cannot be checked against it.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use serde_json::Value;

use super::raw;

static MARKER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

const START: &str = "<hidden: ";
const END: &str = " bytes>";
const MARK_LEN: usize = " #1a2b3c4d".len();

/// Annotations that are known to hold no value. Tools copy whole Secrets into annotations of their own, some of them
/// compressed, so every other one is hidden.
const HARMLESS: [&str; 4] =
    ["kubernetes.io/service-account.", "kubernetes.io/description", "meta.helm.sh/", "cert-manager.io/"];

/// Hides the values of a Secret, and returns any other object as it is. Doing it twice changes nothing more.
pub(super) fn hide_values(json: String) -> String {
    if raw::member(&json, "kind").and_then(raw::plain).as_deref() != Some("Secret") {
        return json;
    }
    hide_in_secret(&json)
}

/// The same for what is known to be a Secret, whatever its `kind` says.
pub(crate) fn hide_in_secret(json: &str) -> String {
    let metadata = raw::member(json, "metadata").unwrap_or_default();
    let identity = ["uid", "namespace", "name"].map(|field| raw::member(metadata, field));
    let hide = |name: &str, value: &str, base64: bool| placeholder(value, base64, MARKER.hash_one((identity, name)));
    let hide_annotation = |name: &str, value: &str| {
        let is_harmless = HARMLESS.iter().any(|start| name.starts_with(start));
        (!is_harmless).then(|| hide(name, value, false))
    };
    rewrite(json, |name, value| match name {
        "data" => Some(rewrite(value, |name, value| Some(hide(name, value, true)))),
        "stringData" => Some(rewrite(value, |name, value| Some(hide(name, value, false)))),
        "metadata" => {
            Some(rewrite(value, |name, value| (name == "annotations").then(|| rewrite(value, hide_annotation))))
        }
        _ => None,
    })
}

/// The object with each member replaced for which `change` gives a value.
fn rewrite(json: &str, change: impl Fn(&str, &str) -> Option<String>) -> String {
    let members = raw::members(json);
    let changes: Vec<_> = members.iter().map(|(name, value)| change(name, value)).collect();
    raw::object(members.iter().zip(&changes).map(|((name, old), new)| (&**name, new.as_deref().unwrap_or(old))))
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
pub(crate) fn hidden_size(text: &str) -> Option<u32> {
    let (size, mark) = text.strip_prefix(START)?.split_once(END)?;
    let is_hex = |digits: &str| digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    let is_a_mark = mark.len() == MARK_LEN && mark.strip_prefix(" #").is_some_and(is_hex);
    size.parse().ok().filter(|_| mark.is_empty() || is_a_mark)
}

/// Whether a text is, or holds, what stands for a value.
pub(crate) fn has_hidden_values(text: &str) -> bool {
    text.contains(START)
}

/// For grouping by value, where a mark would suggest that equal values differ.
pub(super) fn without_mark(text: String) -> String {
    match hidden_size(&text) {
        Some(size) => format!("{START}{size}{END}"),
        None => text,
    }
}

/// How long a Secret's JSON was before its values were hidden.
pub(super) fn true_len(json: &str) -> usize {
    let members = raw::members(json);
    let shown: usize = members.iter().map(|(_, value)| value.len()).sum();
    json.len() - shown + members.iter().map(|(name, value)| true_len_of_member(name, value)).sum::<usize>()
}

/// The same for a part of it.
pub(crate) fn true_len_of_member(name: &str, json: &str) -> usize {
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
