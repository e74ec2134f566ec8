//! Changing objects once, before they are queued.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::{raw, secret};
use crate::support::task::contain;

/// A change to every object on its way into the cache, mostly to drop what no reader needs.
///
/// If it panics, that version of the object is reported and not cached. A delete still takes effect, as a tombstone.
#[derive(Clone)]
pub struct Transform {
    change: Arc<dyn Fn(String) -> Result<String, String> + Send + Sync>,
    /// It runs the user's code, which may be slow or never return.
    pub(crate) may_block: bool,
    /// A quick test of an object's JSON. Objects that fail it are not changed, and cost no more than with no transform.
    pub(crate) applies_to: Option<fn(&[u8]) -> bool>,
}

impl Transform {
    /// Edits each object as a JSON value, which costs a full decode and allows 128 levels of nesting.
    pub fn new(edit: impl Fn(&mut Value) + Send + Sync + 'static) -> Self {
        let change = Arc::new(move |json: String| {
            let mut value = serde_json::from_str(&json).map_err(|error| error.to_string())?;
            edit(&mut value);
            Ok(value.to_string())
        });
        Self { change, may_block: true, applies_to: None }
    }

    fn built_in(change: impl Fn(String) -> String + Send + Sync + 'static) -> Self {
        Self { change: Arc::new(move |json| Ok(change(json))), may_block: false, applies_to: None }
    }

    /// Drops `metadata.managedFields`, often a third of an object.
    pub fn strip_managed_fields() -> Self {
        Self::built_in(|json| {
            let members = raw::members(&json);
            let metadata = members.iter().find(|(name, _)| &**name == "metadata");
            let fields = raw::members(metadata.map_or("{}", |(_, value)| value));
            let fields = fields.iter().map(|(name, value)| (&**name, *value));
            let metadata = raw::object(fields.filter(|(name, _)| *name != "managedFields"));
            raw::object(members.iter().map(|(name, value)| match &**name {
                "metadata" => ("metadata", metadata.as_str()),
                name => (name, *value),
            }))
        })
    }

    /// Replaces a Secret's values, and every annotation that could repeat them, by their size and a mark that
    /// changes with the value. That includes Secrets inside objects of other kinds.
    pub fn hide_secret_values() -> Self {
        Self {
            applies_to: Some(secret::is_mentioned),
            ..Self::built_in(|json| secret::hide(&json, false).into_owned())
        }
    }

    /// Keeps the metadata alone, under the type's own kind where the server says `PartialObjectMetadata`.
    pub(crate) fn metadata_only(api_version: &str, kind: &str) -> Self {
        let api_version = Value::from(api_version).to_string();
        let kind = Value::from(kind).to_string();
        Self::built_in(move |json| {
            let metadata = raw::member(&json, "metadata").unwrap_or("{}");
            raw::object([("kind", kind.as_str()), ("apiVersion", &api_version), ("metadata", metadata)])
        })
    }

    /// Keeps what tells one version of an object from all others.
    pub(crate) fn identity_only() -> Self {
        Self::built_in(|json| {
            let fields = raw::members(raw::member(&json, "metadata").unwrap_or("{}"));
            let fields = fields.iter().map(|(name, value)| (&**name, *value));
            let kept = fields.filter(|(name, _)| ["namespace", "name", "uid", "resourceVersion"].contains(name));
            raw::object([("metadata", raw::object(kept).as_str())])
        })
    }

    pub(crate) fn apply(&self, json: String) -> Result<String, String> {
        contain(|| (self.change)(json))?
    }
}

impl fmt::Debug for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Transform")
    }
}
