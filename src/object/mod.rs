//! Objects as the pipeline holds them, and the ways to pick them and to read their fields.

mod body;
mod compressor;
mod decodes;
mod digits;
mod encoder;
mod key;
mod metadata;
mod outline;
mod patch;
mod path;
mod reads;
mod relations;
mod resource;
mod selector;
mod sketch;
mod transform;
mod weak_map;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::support::error::{Underlying, error_with_source};

pub(crate) use kinformer_common::{raw, secret};

pub use encoder::ObjectError;
pub use key::Key;
pub use path::FieldPath;
pub use relations::Owner;
pub use resource::{ResourceType, Scope};
pub use selector::{FieldSelector, Selector};
pub use transform::Transform;

pub(crate) use encoder::Encoder;
pub(crate) use reads::{Decoder, Observer, Reads};
pub(crate) use resource::ScopeId;

/// An immutable Kubernetes object that is cheap to clone: compact metadata beside the compressed JSON.
///
/// The key, version, labels and owners cost nothing to read. [`decode`](Self::decode) gives the whole object as a
/// `K`; without a type, that is a JSON value. Fields that `K` does not know are kept.
pub struct Object<K = Value> {
    inner: Arc<Inner>,
    kind: PhantomData<fn() -> K>,
}

struct Inner {
    key: Key,
    metadata: metadata::Metadata,
    body: Arc<body::Body>,
    decodes: decodes::Ticket,
}

/// An object's JSON does not fit the Rust type that it was read as.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DecodeError {
    /// The object's key.
    pub key: Key,
    /// The path of the field that does not fit.
    pub field: String,
    message: String,
    underlying: Underlying,
}

error_with_source!(DecodeError);

impl<K> Object<K> {
    /// Makes an object from a value, for a test or a [`Store`](crate::Store) used alone.
    pub fn new(value: &K) -> Result<Self, ObjectError>
    where
        K: Serialize,
    {
        let json = serde_json::to_vec(value).map_err(|error| ObjectError::Unreadable(error.to_string()))?;
        Encoder::default().encode(&json).map(Object::cast)
    }

    /// `namespace/name`, or `name` for an object outside namespaces.
    pub fn key(&self) -> &Key {
        &self.inner.key
    }

    /// The name.
    pub fn name(&self) -> &str {
        self.inner.key.name()
    }

    /// The namespace, if the type has them.
    pub fn namespace(&self) -> Option<&str> {
        self.inner.key.namespace()
    }

    /// The version: an opaque string, to be compared only for equality.
    pub fn resource_version(&self) -> &str {
        self.inner.metadata.resource_version()
    }

    /// What tells this object from an earlier one of the same name.
    pub fn uid(&self) -> &str {
        self.inner.metadata.uid()
    }

    /// The generation, for types whose server counts changes to the spec.
    pub fn generation(&self) -> Option<i64> {
        self.inner.metadata.generation()
    }

    /// When it was created.
    pub fn created(&self) -> Option<SystemTime> {
        self.inner.metadata.created()
    }

    /// Whether it has a deletion timestamp.
    pub fn is_terminating(&self) -> bool {
        self.inner.metadata.terminating
    }

    /// The labels, ordered by key.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.inner.metadata.labels()
    }

    /// One label's value.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// The owner references.
    pub fn owners(&self) -> impl Iterator<Item = Owner<'_>> {
        self.inner.metadata.owners()
    }

    /// One annotation's value. Annotations can be large, so they stay in the body, which this decompresses.
    pub fn annotation(&self, key: &str) -> Option<String> {
        self.inner.metadata.annotations?;
        let json = self.json();
        let value = ["metadata", "annotations", key].into_iter().try_fold(json.as_str(), raw::member)?;
        serde_json::from_str(value).ok()
    }

    /// The whole object as JSON text.
    pub fn json(&self) -> String {
        String::from_utf8(self.inner.body.bytes())
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }

    /// The whole object. Readers of the same informer share recent decodes.
    pub fn decode(&self) -> Result<Arc<K>, DecodeError>
    where
        K: DeserializeOwned + Send + Sync + 'static,
    {
        self.decode_once()
    }

    /// The same object, to be decoded as another type.
    pub fn cast<T>(self) -> Object<T> {
        Object { inner: self.inner, kind: PhantomData }
    }

    pub(crate) fn annotations_hash(&self) -> Option<std::num::NonZeroU64> {
        self.inner.metadata.annotations
    }

    pub(crate) fn json_len(&self) -> usize {
        self.inner.body.json_len()
    }

    /// The same, with a Secret's hidden values at their own size.
    pub(crate) fn true_len(&self) -> usize {
        self.inner.body.true_len()
    }

    /// Heap bytes of this object alone, without the dictionary that it shares.
    pub(crate) fn held_bytes(&self) -> usize {
        size_of::<Inner>() + self.inner.key.len() + self.inner.metadata.heap_bytes() + self.inner.body.held_bytes()
    }

    /// Whether nothing else holds this copy.
    pub(crate) fn is_last_handle(&self) -> bool {
        Arc::strong_count(&self.inner) == 1
    }

    /// Whether both are the very same copy.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.inner, &other.inner)
    }
}

impl<K> Clone for Object<K> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), kind: PhantomData }
    }
}

impl<K> fmt::Debug for Object<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.key(), self.resource_version())
    }
}

/// An object for unit tests.
#[cfg(test)]
pub(crate) fn sample(key: &str, version: usize) -> Object {
    let key = Key::from(key);
    let metadata =
        serde_json::json!({"namespace": key.namespace(), "name": key.name(), "resourceVersion": version.to_string()});
    Object::new(&serde_json::json!({ "metadata": metadata })).unwrap()
}
