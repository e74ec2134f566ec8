//! Which events are worth acting on.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::event::Event;
use crate::object::{Object, Selector};
use crate::support::syntax::SyntaxError;

/// A test of events that reads only metadata. Combine them with [`and`](Self::and), [`or`](Self::or) and `!`.
///
/// The tests for a change pass every add and delete, and an update in which the UID changed. They drop resyncs.
///
/// It also parses from `generation`, `labels`, `annotations`, `version` or a label selector, joined by `&` and `|`.
#[derive(Clone)]
#[must_use]
pub struct Predicate(Arc<dyn Fn(&Event) -> bool + Send + Sync>);

type Named = (&'static str, fn() -> Predicate);

const NAMED: [Named; 4] = [
    ("generation", Predicate::generation_changed),
    ("labels", Predicate::labels_changed),
    ("annotations", Predicate::annotations_changed),
    ("version", Predicate::version_changed),
];

impl Predicate {
    /// A test of one's own.
    pub fn new(test: impl Fn(&Event) -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(test))
    }

    /// Passes everything.
    pub fn always() -> Self {
        Self::new(|_| true)
    }

    fn changed(differ: fn(&Object, &Object) -> bool) -> Self {
        Self::new(move |event| match event {
            Event::Update { old, new, .. } => old.uid() != new.uid() || differ(old, new),
            _ => true,
        })
    }

    /// The spec changed, or deletion began. A type without generations, such as ConfigMap, has no such updates.
    pub fn generation_changed() -> Self {
        Self::changed(|old, new| (old.generation(), old.is_terminating()) != (new.generation(), new.is_terminating()))
    }

    /// A label changed.
    pub fn labels_changed() -> Self {
        Self::changed(|old, new| old.labels().ne(new.labels()))
    }

    /// An annotation changed.
    pub fn annotations_changed() -> Self {
        Self::changed(|old, new| old.annotations_hash() != new.annotations_hash())
    }

    /// Anything changed.
    pub fn version_changed() -> Self {
        Self::changed(|old, new| old.resource_version() != new.resource_version())
    }

    /// The labels match, or did before this update, so that an object's leaving is heard too.
    pub fn selector(selector: Selector) -> Self {
        Self::new(move |event| selector.matches(event.object()) || event.old().is_some_and(|old| selector.matches(old)))
    }

    /// Both pass.
    pub fn and(self, other: Self) -> Self {
        Self::new(move |event| self.passes(event) && other.passes(event))
    }

    /// Either passes.
    pub fn or(self, other: Self) -> Self {
        Self::new(move |event| self.passes(event) || other.passes(event))
    }

    /// Whether the event passes.
    pub fn passes(&self, event: &Event) -> bool {
        (self.0)(event)
    }

    fn term(term: &str) -> Result<Self, SyntaxError> {
        // A misspelt name would be a valid selector, which silently matches nothing.
        match NAMED.iter().find(|(name, _)| strsim::damerau_levenshtein(term.trim(), name) < 2) {
            Some((name, make)) if *name == term.trim() => Ok(make()),
            Some((name, _)) => Err(SyntaxError::new("filter", term, 0, format!("did you mean {name}?"))),
            None if term.trim().is_empty() => Err(SyntaxError::new(
                "filter",
                term,
                0,
                "expected generation, labels, annotations, version or a selector",
            )),
            None => term.parse().map(Self::selector),
        }
    }
}

impl std::ops::Not for Predicate {
    type Output = Self;

    fn not(self) -> Self {
        Self::new(move |event| !self.passes(event))
    }
}

impl FromStr for Predicate {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let term = |term: &str| {
            Self::term(term).map_err(|e| e.within("filter", text, term.as_ptr().addr() - text.as_ptr().addr()))
        };
        let any: Vec<Vec<Self>> =
            text.split('|').map(|all| all.split('&').map(term).collect()).collect::<Result<_, _>>()?;
        Ok(Self::new(move |event| any.iter().any(|all| all.iter().all(|one| one.passes(event)))))
    }
}

impl fmt::Debug for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Predicate")
    }
}
