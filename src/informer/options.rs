//! How an informer is set up.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use crate::cluster::WatchError;
use crate::intake::ErrorHandler;
use crate::object::{FieldSelector, ResourceType, Scope, Selector, Transform};
use crate::queue::QueueKind;
use crate::reflector::ListMode;
use crate::support::debug_as_handle;

/// The settings of an informer: a factory's defaults, or one type's own.
///
/// The namespace, the selectors and `metadata_only` are its [`Scope`]: another scope makes another informer. The rest
/// counts only on the first use of a scope.
#[derive(Clone)]
#[must_use]
pub struct Options {
    scope: Scope,
    pub(super) resync: Duration,
    pub(super) transforms: Vec<Transform>,
    pub(super) keep_decoded: bool,
    pub(super) queue: QueueKind,
    pub(super) queue_limit: usize,
    pub(super) list_mode: ListMode,
    pub(super) watch_timeout: Duration,
    pub(super) on_error: ErrorHandler,
}

impl Options {
    /// Whole objects in all namespaces, with no resync.
    pub fn new() -> Self {
        Self {
            scope: Scope::default(),
            resync: Duration::ZERO,
            transforms: Vec::new(),
            keep_decoded: false,
            queue: QueueKind::default(),
            queue_limit: 10_000,
            list_mode: ListMode::default(),
            watch_timeout: Duration::from_secs(60),
            on_error: Arc::new(|error| tracing::warn!("{error}")),
        }
    }

    /// Covers one namespace, several as in `a,b`, or all if it is empty. A type without namespaces ignores it.
    ///
    /// Several are listed and watched one by one, into one cache. A failure in one is a failure of the informer.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        let given = namespace.into();
        let names: BTreeSet<&str> = given.split(',').filter(|name| !name.is_empty()).collect();
        self.scope.namespace = (!names.is_empty()).then(|| Vec::from_iter(names).join(","));
        self
    }

    /// Has the server filter by label.
    pub fn labels(mut self, selector: &Selector) -> Self {
        self.scope.labels = selector.to_string();
        self
    }

    /// Has the server filter by field.
    pub fn fields(mut self, selector: &FieldSelector) -> Self {
        self.scope.fields = selector.to_string();
        self
    }

    /// Fetches and keeps only each object's metadata.
    pub fn metadata_only(mut self, metadata_only: bool) -> Self {
        self.scope.metadata_only = metadata_only;
        self
    }

    /// The resync period of listeners that name none. Zero is off, and anything else is at least a second.
    pub fn resync(self, resync: Duration) -> Self {
        Self { resync, ..self }
    }

    /// Adds a transform, which runs after those added before it.
    pub fn transform(mut self, transform: Transform) -> Self {
        self.transforms.push(transform);
        self
    }

    /// Keeps each object decoded from its first read on. That spares readers of whole objects the repeated decode,
    /// and takes 50 to 150 KB a pod, also for the versions that wait in a backlog.
    pub fn keep_decoded(self, keep_decoded: bool) -> Self {
        Self { keep_decoded, ..self }
    }

    /// The kind of delta queue.
    pub fn queue(self, queue: QueueKind) -> Self {
        Self { queue, ..self }
    }

    /// How many objects the delta queue holds before the reflector has to wait: 10,000 by default.
    pub fn queue_limit(self, limit: usize) -> Self {
        Self { queue_limit: limit.max(1), ..self }
    }

    /// How the whole collection is read.
    pub fn list_mode(self, list_mode: ListMode) -> Self {
        Self { list_mode, ..self }
    }

    /// How long a watch lasts at most before it is renewed: 60 s by default, and from a second to a day.
    ///
    /// A quiet watch and a dead one look the same until the server should have ended it, so this, plus 5 s, is how
    /// long a frozen connection can go unnoticed.
    pub fn watch_timeout(self, timeout: Duration) -> Self {
        Self { watch_timeout: timeout.clamp(Duration::from_secs(1), Duration::from_secs(86_400)), ..self }
    }

    /// Replaces the watch-error handler, which by default logs a warning. It runs on the reflector's task.
    pub fn on_error(self, handler: impl Fn(&WatchError) + Send + Sync + 'static) -> Self {
        Self { on_error: Arc::new(handler), ..self }
    }

    pub(crate) fn within(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    pub(crate) fn scope_of(&self, resource: ResourceType) -> Scope {
        let namespace = self.scope.namespace.clone().filter(|_| resource.namespaced);
        Scope { resource, namespace, ..self.scope.clone() }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

debug_as_handle!(Options, scope: |own| &own.scope, resync: |own| &own.resync);
