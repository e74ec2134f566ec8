//! The one place that hides Secret values.

use serde_json::Value;

use super::raw;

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
    rewrite(json, |name, value| match name {
        "data" => Some(rewrite(value, |_, value| Some(placeholder(value, true)))),
        "stringData" => Some(rewrite(value, |_, value| Some(placeholder(value, false)))),
        "metadata" => Some(rewrite(value, |name, value| (name == "annotations").then(|| hide_annotations(value)))),
        _ => None,
    })
}

fn hide_annotations(json: &str) -> String {
    rewrite(json, |name, value| {
        (!HARMLESS.iter().any(|start| name.starts_with(start))).then(|| placeholder(value, false))
    })
}

/// The object with each member replaced for which `change` gives a value.
fn rewrite(json: &str, change: impl Fn(&str, &str) -> Option<String>) -> String {
    let members = raw::members(json);
    let changes: Vec<_> = members.iter().map(|(name, value)| change(name, value)).collect();
    raw::object(members.iter().zip(&changes).map(|((name, old), new)| (&**name, new.as_deref().unwrap_or(old))))
}

fn placeholder(json: &str, base64: bool) -> String {
    let text = raw::plain(json).unwrap_or_default();
    let hidden_before = text.strip_prefix("<hidden: ").and_then(|rest| rest.strip_suffix(" bytes>")?.parse().ok());
    let size = hidden_before.unwrap_or(if base64 { text.trim_end_matches('=').len() * 3 / 4 } else { text.len() });
    Value::from(format!("<hidden: {size} bytes>")).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn values_and_copies_of_them_are_hidden() {
        let secret = json!({"kind": "Secret", "type": "Opaque", "data": {"a": "aHVudGVyMg=="}, "stringData": {"b": "xy"},
            "metadata": {"name": "s", "annotations": {"tool/original": "hunter2", "meta.helm.sh/release-name": "r"}}});
        let hidden = hide_values(secret.to_string());
        let expected = json!({"kind": "Secret", "type": "Opaque", "data": {"a": "<hidden: 7 bytes>"},
            "stringData": {"b": "<hidden: 2 bytes>"}, "metadata": {"name": "s",
            "annotations": {"tool/original": "<hidden: 7 bytes>", "meta.helm.sh/release-name": "r"}}});
        assert_eq!(hidden, expected.to_string());
        assert_eq!(hide_values(hidden.clone()), hidden);
        let other = json!({"kind": "ConfigMap", "data": {"a": "b"}}).to_string();
        assert_eq!(hide_values(other.clone()), other);
    }
}
