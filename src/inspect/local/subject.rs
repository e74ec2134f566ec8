//! One informer, as one viewer may see it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;

use super::access::{Access, NO_MESSAGE, require};
use crate::informer::{Informer, Listener};
use crate::inspect::analysis::activity::Activity;
use crate::inspect::analysis::listing::ObjectPages;
use crate::inspect::analysis::load::Load;
use crate::inspect::analysis::ordering::Orderings;
use crate::inspect::analysis::yaml::yaml;
use crate::inspect::api::{Budget, InformerSnapshot, InspectError, InspectErrorKind, Row};
use crate::inspect::models::{RunningController, RunningHandler};
use crate::object::{Object, secret};
use crate::support::syntax::did_you_mean;

#[derive(Clone)]
pub(super) struct Subject {
    pub informer: Informer,
    pub notes: Arc<Notes>,
    pub access: Access,
}

/// What the inspector keeps about one informer.
#[derive(Default)]
pub(super) struct Notes {
    /// The informer's revision when a tick last found it with nothing under way; otherwise 0.
    pub rested_at: AtomicU64,
    pub activity: Mutex<Activity>,
    pub load: Mutex<Load>,
    pub orderings: Orderings,
    pub object_pages: ObjectPages,
    /// The rows of the last page of events, by serial number.
    pub event_rows: Mutex<HashMap<u64, Row>>,
    pub handlers: Mutex<Vec<RunningHandler>>,
    /// By name.
    pub controllers: Mutex<HashMap<String, RunningController>>,
}

impl Subject {
    pub fn snapshot(&self) -> InformerSnapshot {
        let stats = self.informer.stats();
        let mut snapshot = InformerSnapshot {
            name: self.informer.name().to_owned(),
            scope: self.informer.scope().clone(),
            synced: stats.synced,
            transforms: stats.has_transform,
            updates: self.activity().mix(),
            budget: Budget::of(&stats.reflector.events.history),
            reflector: stats.reflector,
            queue: stats.queue,
            store: stats.store,
            events: stats.events,
            listeners: stats.listeners,
            go: None,
            sees_cluster: false,
        };
        for model in self.notes.handlers.lock().iter() {
            if let Some(listener) = snapshot.listeners.iter_mut().find(|listener| listener.name == model.name()) {
                listener.model = Some(model.definition());
                listener.filtered = model.filtered();
            }
        }
        if self.hides_secrets() || !self.access.bodies {
            let failures = snapshot.store.indexes.iter_mut().map(|index| &mut index.failure);
            let panics = snapshot.listeners.iter_mut().map(|listener| &mut listener.last_panic);
            for message in failures.chain(panics).chain([&mut snapshot.reflector.last_skipped]).flatten() {
                NO_MESSAGE.clone_into(message);
            }
        }
        snapshot
    }

    /// Whether it has not changed since a tick found it with nothing under way.
    pub fn is_resting(&self) -> bool {
        self.notes.rested_at.load(std::sync::atomic::Ordering::Relaxed) == self.informer.revision()
    }

    /// The activity, up to the last whole second.
    pub fn activity(&self) -> parking_lot::MutexGuard<'_, Activity> {
        let mut activity = self.notes.activity.lock();
        // An informer that is not resting gets its last second from the tick, which may be about to run.
        let unticked = u64::from(!self.is_resting());
        activity.pass_quietly(self.informer.clock().now().as_secs().saturating_sub(unticked));
        activity
    }

    pub fn listener(&self, name: &str) -> Result<Listener, InspectError> {
        let listeners = self.informer.listeners();
        listeners.iter().find(|listener| listener.name() == name).cloned().ok_or_else(|| {
            let hint = did_you_mean(name, listeners.iter().map(Listener::name));
            InspectErrorKind::NotFound.error(format!("{} has no listener {name}{hint}", self.informer.name()))
        })
    }

    pub fn hides_secrets(&self) -> bool {
        !self.access.secrets && self.informer.scope().resource.is_secret()
    }

    /// An index can put any part of a body into its bucket values.
    pub fn may_show_values(&self, index: &str) -> Result<(), InspectError> {
        let is_of_metadata = index.starts_with("label:") || ["namespace", "owner"].contains(&index);
        let refusal = "these bucket values are withheld, since they come from the objects' bodies";
        require(is_of_metadata || (self.access.bodies && !self.hides_secrets()), refusal)
    }

    /// The object's JSON, as far as it may be seen.
    pub fn json(&self, object: &Object) -> Result<String, InspectError> {
        self.access.may_read_bodies()?;
        Ok(if self.hides_secrets() { secret::hide_in_secret(&object.json()) } else { object.json() })
    }

    pub fn yaml(&self, key: &str) -> Result<String, InspectError> {
        let arriving = || self.informer.read_arriving(|all| all.iter().find(|object| **object.key() == *key).cloned());
        let object = self.informer.store().get(key).or_else(arriving);
        let object = object.ok_or_else(|| InspectErrorKind::NotFound.error(format!("{key} is not in the cache")))?;
        Ok(yaml(self.json(&object)?))
    }
}
