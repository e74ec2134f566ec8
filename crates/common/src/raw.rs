//! Reading JSON text one level at a time. Nothing recurses, so any depth of nesting is safe.
//!
//! The text was checked when it arrived, so values are skipped without being parsed. In text that is no JSON, reading
//! ends early or gives pieces that mean nothing.

use std::borrow::Cow;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use crate::brackets::Brackets;

/// A JSON string that is borrowed unless it has escapes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// The members of a JSON object in their order, each value as text; none if it is not an object.
pub fn members(json: &str) -> Vec<(Text<'_>, &str)> {
    each_member(json).collect()
}

/// One member of a JSON object.
pub fn member<'a>(json: &'a str, name: &str) -> Option<&'a str> {
    each_member(json).find(|(key, _)| &**key == name).map(|(_, value)| value)
}

/// The elements of a JSON array; none if it is not an array.
pub fn elements(json: &str) -> Vec<&str> {
    let mut rest = json.trim_ascii_start().strip_prefix('[').unwrap_or_default();
    std::iter::from_fn(|| take_value(&mut rest)).collect()
}

pub fn each_member(json: &str) -> impl Iterator<Item = (Text<'_>, &str)> {
    let mut rest = json.trim_ascii_start().strip_prefix('{').unwrap_or_default();
    std::iter::from_fn(move || {
        let quoted = take_value(&mut rest)?;
        let name = match quoted.strip_prefix('"')?.strip_suffix('"')? {
            name if name.bytes().any(|byte| byte == b'\\') => Cow::Owned(serde_json::from_str(quoted).ok()?),
            name => Cow::Borrowed(name),
        };
        Some((Text(name), take_value(&mut rest)?))
    })
}

/// Takes the next name or value off the inside of an object or a list.
fn take_value<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let is_between = |byte: &u8| matches!(byte, b',' | b':') || byte.is_ascii_whitespace();
    let text = &rest[rest.bytes().position(|byte| !is_between(&byte))?..];
    let bytes = text.as_bytes();
    let length = match bytes[0] {
        b'}' | b']' => return None,
        b'{' | b'[' => Brackets::default().find_end(bytes)?,
        b'"' => string_len(bytes)?,
        _ => bytes.iter().position(|byte| is_between(byte) || matches!(byte, b'}' | b']'))?,
    };
    let (value, after) = text.split_at_checked(length)?;
    *rest = after;
    Some(value)
}

/// With its quotes.
fn string_len(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

/// A string's content, or any other value's JSON; nothing for null.
pub fn plain(json: &str) -> Option<String> {
    (json != "null").then(|| serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()))
}

/// Writes members back as a JSON object.
pub fn object<'a>(members: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut json = String::from("{");
    for (name, value) in members {
        let comma = if json.len() > 1 { "," } else { "" };
        json.extend([comma, &serde_json::Value::from(name).to_string(), ":", value]);
    }
    json + "}"
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    fn any_json() -> impl Strategy<Value = Value> {
        const TEXT: &str = r#"[a"\\{}\[\],: é\n]{0,70}"#;
        let leaf = prop_oneof![TEXT.prop_map(Value::from), any::<i32>().prop_map(Value::from), Just(Value::Null)];
        leaf.prop_recursive(4, 40, 5, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
                prop::collection::btree_map(TEXT, inner, 0..5).prop_map(Value::from_iter),
            ]
        })
    }

    fn rebuilt(json: &str) -> Value {
        match json.as_bytes()[0] {
            b'{' => members(json).into_iter().map(|(name, value)| (name.to_string(), rebuilt(value))).collect(),
            b'[' => elements(json).into_iter().map(rebuilt).collect(),
            _ => serde_json::from_str(json).unwrap(),
        }
    }

    proptest! {
        #[test]
        fn skipping_agrees_with_parsing(value in any_json()) {
            prop_assert_eq!(&rebuilt(&value.to_string()), &value);
            prop_assert_eq!(&rebuilt(&format!("{value:#}")), &value);
        }

        #[test]
        fn broken_text_gives_pieces_of_itself(text in r#"[{\[][a"\\{}\[\],: é]{0,100}"#) {
            let values = members(&text).into_iter().map(|(_, value)| value).chain(elements(&text));
            prop_assert!(values.map(str::len).sum::<usize>() < text.len());
        }
    }
}
