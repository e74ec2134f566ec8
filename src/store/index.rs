//! What an index is: a name and a function, or a SPEC that stands for both.

use std::any::{Any, TypeId};
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::object::{FieldPath, Object, Selector};
use crate::support::error::clip;
use crate::support::syntax::{SyntaxError, did_you_mean};
use crate::support::task::contain;

pub(super) const NAMESPACE: &str = "namespace";

/// The bucket values of one object, or why it has none.
pub(super) type Indexed = Result<Vec<String>, String>;

/// A named function that puts each object into any number of buckets.
///
/// An object on which it fails or panics is in no bucket, and is reported by
/// [`Lister::index_failures`](crate::Lister::index_failures). An index also parses from a SPEC, which is its name:
///
/// | SPEC | Buckets |
/// |---|---|
/// | `label:KEY`, or `KEY` | The label's value. A missing label is in no bucket; an empty value is a bucket |
/// | `annotation:KEY` | Likewise |
/// | `field:PATH` | Each value at a [`FieldPath`] |
/// | `owner` | `namespace/Kind/name` of each owner, with the object's own namespace |
/// | `namespace` | The namespace. Every store has this one |
pub struct Index<K = Value> {
    pub(super) definition: Arc<Definition>,
    kind: PhantomData<fn() -> K>,
}

pub(crate) struct Definition {
    pub(super) name: String,
    function: Arc<dyn Fn(&Object) -> Indexed + Send + Sync>,
    /// Two indexes with one name and one origin give the same buckets. It is none for a closure that captures something.
    origin: Option<TypeId>,
    pub(super) calls: AtomicU64,
    pub(super) nanos: AtomicU64,
}

/// Why an index cannot be added, dropped or read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum IndexError {
    /// There is none of that name.
    #[error("there is no index {name}{hint}")]
    #[non_exhaustive]
    Unknown {
        /// The name that was asked for.
        name: String,
        /// The nearest names, as the end of a sentence.
        hint: String,
    },
    /// The name is taken.
    #[error("the index {0} exists already")]
    Exists(String),
    /// It does not cover every object yet.
    #[error("the index {0} is still being filled")]
    Filling(String),
    /// `namespace` is always there.
    #[error("the namespace index is built in, and stays")]
    BuiltIn,
}

impl<K> Index<K> {
    /// An index over objects as they are held. It costs no decode unless the function makes one.
    pub fn new<E: fmt::Display>(
        name: impl Into<String>,
        values: impl Fn(&Object<K>) -> Result<Vec<String>, E> + Send + Sync + 'static,
    ) -> Self
    where
        K: 'static,
    {
        let origin = (size_of_val(&values) == 0).then(|| Any::type_id(&values));
        let function = move |object: &Object| values(&object.clone().cast()).map_err(|e| clip(&e.to_string()));
        Self::with_origin(name.into(), origin, function)
    }

    /// An index over decoded objects.
    pub fn decoded(name: impl Into<String>, values: impl Fn(&K) -> Vec<String> + Send + Sync + 'static) -> Self
    where
        K: DeserializeOwned + Send + Sync + 'static,
    {
        Self::new(name, move |object| object.decode().map(|decoded| values(&decoded)))
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// The buckets that it puts an object into; none if it fails on it.
    pub(crate) fn values(&self, object: &Object) -> Vec<String> {
        self.definition.run(object).unwrap_or_default()
    }

    /// For a SPEC, which is its name, and so says all about it.
    fn untyped(name: String, function: impl Fn(&Object) -> Indexed + Send + Sync + 'static) -> Self {
        Self::with_origin(name, Some(TypeId::of::<Definition>()), function)
    }

    fn with_origin(
        name: String,
        origin: Option<TypeId>,
        function: impl Fn(&Object) -> Indexed + Send + Sync + 'static,
    ) -> Self {
        let definition = Definition { name, function: Arc::new(function), origin, calls: 0.into(), nanos: 0.into() };
        Self { definition: Arc::new(definition), kind: PhantomData }
    }

    pub(super) fn namespace() -> Self {
        Self::untyped(NAMESPACE.to_owned(), |object| Ok(object.namespace().map(str::to_owned).into_iter().collect()))
    }

    pub(crate) fn cast<T>(self) -> Index<T> {
        Index { definition: self.definition, kind: PhantomData }
    }
}

impl Definition {
    /// The same function, whose calls are counted apart.
    pub(super) fn copy(&self) -> Self {
        Self { name: self.name.clone(), function: self.function.clone(), calls: 0.into(), nanos: 0.into(), ..*self }
    }

    pub(super) fn is_the_same_as(&self, other: &Self) -> bool {
        self.name == other.name && self.origin.is_some() && self.origin == other.origin
    }

    pub(super) fn is_a_copy_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.function, &other.function)
    }

    pub(super) fn run(&self, object: &Object) -> Indexed {
        let started = Instant::now();
        let outcome = contain(|| (self.function)(object)).flatten();
        self.calls.fetch_add(1, Relaxed);
        self.nanos.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
        outcome
    }
}

fn owners(object: &Object) -> Indexed {
    let namespace = object.namespace().map(|namespace| format!("{namespace}/")).unwrap_or_default();
    Ok(object.owners().map(|owner| format!("{namespace}{}/{}", owner.kind, owner.name)).collect())
}

impl<K> FromStr for Index<K> {
    type Err = SyntaxError;

    fn from_str(spec: &str) -> Result<Self, SyntaxError> {
        const WHAT: &str = "index SPEC";
        let (kind, argument) = match spec {
            NAMESPACE => return Ok(Self::namespace()),
            "owner" => return Ok(Self::untyped(spec.to_owned(), owners)),
            _ => spec.split_once(':').unwrap_or(("label", spec)),
        };
        let name = format!("{kind}:{argument}");
        let offset = spec.len() - argument.len();
        // The server checks an annotation's key in lower case.
        let check = |key: &str| {
            Selector::check_key(key).map_err(|(at, problem)| SyntaxError::new(WHAT, spec, offset + at, problem))
        };
        let key = argument.to_owned();
        match kind {
            "label" => check(&key).map(|()| {
                Self::untyped(name, move |object| Ok(object.label(&key).map(str::to_owned).into_iter().collect()))
            }),
            "annotation" => check(&key.to_ascii_lowercase())
                .map(|()| Self::untyped(name, move |object| Ok(object.annotation(&key).into_iter().collect()))),
            "field" => {
                let path: FieldPath = argument.parse().map_err(|e: SyntaxError| e.within(WHAT, spec, offset))?;
                Ok(Self::untyped(name, move |object| Ok(path.values(object))))
            }
            _ => {
                let hint = did_you_mean(kind, ["label", "annotation", "field"]);
                let problem = format!("expected label:KEY, annotation:KEY, field:PATH, owner or namespace{hint}");
                Err(SyntaxError::new(WHAT, spec, 0, problem))
            }
        }
    }
}

impl<K> fmt::Debug for Index<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Index").field(&self.name()).finish()
    }
}
