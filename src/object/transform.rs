//! Changing objects once, before they are queued.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::{raw, secret};
use crate::task::contain;

/// A change to every object on its way into the cache, mostly to drop what no reader needs.
///
/// If it panics, that version of the object is reported and not cached.
#[derive(Clone)]
pub struct Transform(Arc<dyn Fn(String) -> Result<String, String> + Send + Sync>);

impl Transform {
    /// Edits each object as a JSON value, which costs a full decode and allows 128 levels of nesting.
    pub fn new(edit: impl Fn(&mut Value) + Send + Sync + 'static) -> Self {
        Self(Arc::new(move |json| {
            let mut value = serde_json::from_str(&json).map_err(|error| error.to_string())?;
            edit(&mut value);
            Ok(value.to_string())
        }))
    }

    /// Drops `metadata.managedFields`, often a third of an object.
    pub fn strip_managed_fields() -> Self {
        Self(Arc::new(|json| {
            let members = raw::members(&json);
            let metadata = members.iter().find(|(name, _)| &**name == "metadata");
            let fields = raw::members(metadata.map_or("{}", |(_, value)| value));
            let kept =
                fields.iter().map(|(name, value)| (&**name, *value)).filter(|(name, _)| *name != "managedFields");
            let kept = raw::object(kept);
            Ok(raw::object(
                members
                    .iter()
                    .map(|(name, value)| (&**name, if &**name == "metadata" { kept.as_str() } else { *value })),
            ))
        }))
    }

    /// Replaces a Secret's values, and every annotation that could repeat them, by their size. Other kinds pass.
    pub fn hide_secret_values() -> Self {
        Self(Arc::new(|json| Ok(secret::hide_values(json))))
    }

    /// Keeps the metadata alone, under the type's own kind where the server says `PartialObjectMetadata`.
    pub(crate) fn metadata_only(api_version: &str, kind: &str) -> Self {
        let (api_version, kind) = (Value::from(api_version).to_string(), Value::from(kind).to_string());
        Self(Arc::new(move |json| {
            let metadata = raw::member(&json, "metadata").unwrap_or("{}");
            Ok(raw::object([("kind", kind.as_str()), ("apiVersion", &api_version), ("metadata", metadata)]))
        }))
    }

    pub(crate) fn apply(&self, json: String) -> Result<String, String> {
        contain(|| (self.0)(json))?
    }
}

impl fmt::Debug for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Transform")
    }
}
