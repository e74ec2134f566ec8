//! Parsing only some members of an object. A pod's columns read a twentieth of it, and a search reads every pod.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value as Json};

use crate::object::raw::Text;

/// Says whether members of this name are kept.
pub(super) type Names = fn(&str) -> bool;

/// Null if the text is no JSON.
pub(super) fn parse(json: &str, names: Names) -> Json {
    Sieve(names).deserialize(&mut serde_json::Deserializer::from_str(json)).unwrap_or_default()
}

#[derive(Clone, Copy)]
struct Sieve(Names);

impl<'de> DeserializeSeed<'de> for Sieve {
    type Value = Json;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Json, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Sieve {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Json, A::Error> {
        let mut kept = Map::new();
        while let Some(name) = members.next_key::<Text<'de>>()? {
            if (self.0)(&name) {
                kept.insert(name.0.into_owned(), members.next_value_seed(self)?);
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(kept.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Json, A::Error> {
        std::iter::from_fn(|| elements.next_element_seed(self).transpose()).collect()
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(text.into())
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json, E> {
        Ok(number.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json, E> {
        Ok(number.into())
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }
}
