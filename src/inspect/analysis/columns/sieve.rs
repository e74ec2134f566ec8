//! Parsing only some members of an object. A pod's columns read a twentieth of it, and a search reads every pod.

use serde_json::Value as Json;

use crate::object::raw;

/// Says whether members of this name are kept.
pub(super) type KeptNames = fn(&str) -> bool;

/// No column reads anything deeper.
const DEEPEST: usize = 8;

pub(super) fn parse(json: &str, is_kept: KeptNames) -> Json {
    parse_within(json, is_kept, DEEPEST)
}

fn parse_within(json: &str, is_kept: KeptNames, levels: usize) -> Json {
    let inner = |json| parse_within(json, is_kept, levels - 1);
    match json.as_bytes().first() {
        _ if levels == 0 => Json::Null,
        Some(b'{') => {
            let kept = raw::each_member(json).filter(|(name, _)| is_kept(name));
            kept.map(|(name, value)| (name.0.into_owned(), inner(value))).collect()
        }
        Some(b'[') => raw::elements(json).into_iter().map(inner).collect(),
        _ => serde_json::from_str(json).unwrap_or_default(),
    }
}
