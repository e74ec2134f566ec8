//! A workqueue's key in words. A key can be anything, even a Secret, so of a struct only what names a thing is shown.

use kinformer_go_runtime::{Kind, Value};

use crate::objects;

/// What stands for the parts that are not shown.
const LEFT_OUT: &str = "…";
/// A text field is shown if its name ends with one of these, and has none of the others in it.
const NAMING: [&str; 15] = [
    "name",
    "namespace",
    "ns",
    "key",
    "id",
    "kind",
    "group",
    "version",
    "resource",
    "type",
    "cluster",
    "node",
    "op",
    "action",
    "event",
];
const SENSITIVE: [&str; 8] = ["secretkey", "password", "token", "credential", "private", "apikey", "accesskey", "cert"];
const MOST_FIELDS: usize = 8;
const LONGEST_TEXT: usize = 512;

pub(crate) fn key_text(key: &Value<'_>) -> Option<String> {
    let key = key.target()?;
    match key.ty.kind {
        Kind::String => key.string(),
        Kind::Struct => name(&key).or_else(|| Some(objects::identity(&key)?.key)).or_else(|| Some(fields(&key, 2))),
        _ => number(&key).or_else(|| Some(format!("{}{LEFT_OUT}", key.ty.base_name()))),
    }
}

/// Whether different keys can have this text.
pub(crate) fn is_ambiguous(text: &str) -> bool {
    text.contains(LEFT_OUT)
}

fn number(value: &Value<'_>) -> Option<String> {
    match value.ty.kind {
        Kind::Int => value.signed().map(|number| number.to_string()),
        Kind::Uint => value.unsigned().map(|number| number.to_string()),
        Kind::Bool => value.boolean().map(|truth| truth.to_string()),
        _ => None,
    }
}

/// Of a struct that has a namespace and a name, and nothing else.
fn name(key: &Value<'_>) -> Option<String> {
    let named = key.get("NamespacedName").filter(|_| key.ty.fields.len() == 1).unwrap_or_else(|| key.clone());
    let text = |fields: [&str; 2]| fields.iter().find_map(|field| named.get(field)?.string());
    (named.ty.fields.len() == 2).then_some(())?;
    Some(objects::key(&text(["Namespace", "namespace"])?, &text(["Name", "name"])?))
}

/// Such as `{Key: shop/web, Tries: 2}`.
fn fields(key: &Value<'_>, depth: usize) -> String {
    let text_of = |field_name: &str, member: Value<'_>| {
        let lower = field_name.to_lowercase();
        let is_naming =
            NAMING.iter().any(|end| lower.ends_with(end)) && !SENSITIVE.iter().any(|part| lower.contains(part));
        let member = if member.ty.kind == Kind::Interface { member.held()? } else { member };
        match member.ty.kind {
            // A lock says nothing about which key it is.
            _ if member.ty.base_name().starts_with("sync.") => None,
            Kind::String => member.string().filter(|text| is_naming && text.len() <= LONGEST_TEXT),
            Kind::Struct => name(&member).or_else(|| Some(fields(&member, depth.checked_sub(1)?))),
            Kind::Pointer => Some(objects::identity(&member)?.key),
            _ => number(&member),
        }
    };
    let shown = key
        .ty
        .fields
        .iter()
        .filter_map(|field| Some(format!("{}: {}", field.name, text_of(&field.name, key.member(field)?)?)));
    let mut parts: Vec<String> =
        shown.filter(|part| !part.ends_with(&format!("{{{LEFT_OUT}}}"))).take(MOST_FIELDS).collect();
    parts.extend((parts.len() < key.ty.fields.len()).then(|| LEFT_OUT.to_owned()));
    format!("{{{}}}", parts.join(", "))
}
