//! What a controller watches, and what it does with a key.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt};

use super::Error;
use super::keys::Backoff;
use super::outcome::Outcome;
use super::stats::TriggerRole;
use crate::informer::{Informer, Predicate};
use crate::object::{Key, Object};
use crate::support::debug_as_handle;

pub(super) type Reconciler = Arc<dyn Fn(Key) -> BoxFuture<'static, Result<Outcome, Error>> + Send + Sync>;
pub(super) type ErrorPolicy = Box<dyn Fn(&Key, &Error, u32) -> Outcome + Send + Sync>;
type Mapper = Box<dyn Fn(&Object) -> Vec<Key> + Send + Sync>;

/// A controller that is ready for a [`Manager`](super::Manager) to run.
#[must_use]
pub struct Controller {
    pub(super) builder: ControllerBuilder,
    pub(super) reconciler: Reconciler,
}

/// Sets up a [`Controller`].
#[must_use]
pub struct ControllerBuilder {
    /// The primary type first.
    pub(super) triggers: Vec<Trigger>,
    pub(super) outside_triggers: Vec<BoxStream<'static, Key>>,
    pub(super) workers: usize,
    pub(super) backoff: Backoff,
    pub(super) timeout: Option<Duration>,
    pub(super) error_policy: ErrorPolicy,
}

pub(super) struct Trigger {
    pub informer: Informer,
    pub role: TriggerRole,
    pub predicate: Predicate,
    pub keys: Mapper,
}

impl Controller {
    /// Starts with the primary type: an event that passes puts the object's own key on the workqueue.
    pub fn of<K: 'static>(primary: &Informer<K>, predicate: Predicate) -> ControllerBuilder {
        let builder = ControllerBuilder {
            triggers: Vec::new(),
            outside_triggers: Vec::new(),
            workers: 1,
            backoff: Backoff::default(),
            timeout: None,
            error_policy: Box::new(|_, _, _| Outcome::Requeue),
        };
        builder.with(primary, TriggerRole::Primary, predicate, |object| vec![object.key().clone()])
    }
}

impl ControllerBuilder {
    fn with<K: 'static>(
        mut self,
        informer: &Informer<K>,
        role: TriggerRole,
        predicate: Predicate,
        keys: impl Fn(&Object) -> Vec<Key> + Send + Sync + 'static,
    ) -> Self {
        self.triggers.push(Trigger { informer: informer.clone().cast(), role, predicate, keys: Box::new(keys) });
        self
    }

    /// An event of this type wakes the object of the primary type that is its controlling owner.
    pub fn owns<K: 'static>(self, owned: &Informer<K>, predicate: Predicate) -> Self {
        let primary = self.triggers[0].informer.scope().resource.clone();
        self.with(owned, TriggerRole::Owned, predicate, move |object| {
            let owners = object.owners().filter(|owner| {
                let group = owner.api_version.split_once('/').map_or("", |(group, _)| group);
                owner.controller && owner.kind == primary.kind && group == primary.group
            });
            owners.map(|owner| Key::new(object.namespace().filter(|_| primary.namespaced), owner.name)).collect()
        })
    }

    /// An event of this type wakes the keys that `keys` gives: in an update, for the old object and the new.
    pub fn watches<K: 'static>(
        self,
        other: &Informer<K>,
        predicate: Predicate,
        keys: impl Fn(&Object<K>) -> Vec<Key> + Send + Sync + 'static,
    ) -> Self {
        self.with(other, TriggerRole::Watched, predicate, move |object| keys(&object.clone().cast()))
    }

    /// Each key of this stream is put on the workqueue. Use it for what happens outside the cluster, such as a webhook
    /// or a timer. The controller goes on when the stream ends.
    pub fn triggered_by(mut self, keys: impl Stream<Item = Key> + Send + 'static) -> Self {
        self.outside_triggers.push(keys.boxed());
        self
    }

    /// The delay before a key's first retry, which doubles with each failure up to `longest`: from 5 ms to 1,000 s by
    /// default. Beyond a burst of 100, all keys together still get only 10 retries a second.
    pub fn backoff(self, first: Duration, longest: Duration) -> Self {
        Self { backoff: Backoff { first, longest }, ..self }
    }

    /// Decides what becomes of a key whose reconcile has failed, panicked or timed out. It gets the number of failures in a
    /// row, from 1. The default is [`Outcome::Requeue`], and [`Outcome::Done`] gives the key up until its next event.
    pub fn on_error(self, policy: impl Fn(&Key, &Error, u32) -> Outcome + Send + Sync + 'static) -> Self {
        Self { error_policy: Box::new(policy), ..self }
    }

    /// A reconcile that takes longer than this is dropped at its next `await`, and fails with [`TimedOut`](super::TimedOut).
    /// By default there is no limit.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: Some(limit), ..self }
    }

    /// How many keys are reconciled at a time: 1 by default, and at most 10,000.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers, ..self }
    }

    /// The reconciler. An error or a panic costs the key one retry, with backoff. The object may be gone by then.
    pub fn reconcile<F>(self, reconciler: impl Fn(Key) -> F + Send + Sync + 'static) -> Controller
    where
        F: Future<Output = Result<Outcome, Error>> + Send + 'static,
    {
        Controller { builder: self, reconciler: Arc::new(move |key| reconciler(key).boxed()) }
    }
}

debug_as_handle!(Controller);
debug_as_handle!(ControllerBuilder, workers: |own| &own.workers);
