//! One informer, as one viewer may see it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;

use super::access::{Access, NO_MESSAGE};
use super::cache::{Cache, Pages};
use super::changes::EventRows;
use crate::informer::{Informer, Listener};
use crate::inspect::analysis::activity::Activity;
use crate::inspect::analysis::load::Load;
use crate::inspect::api::{Budget, InformerSnapshot, InspectError, InspectErrorKind};
use crate::inspect::models::{RunningController, RunningHandler};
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
    pub pages: Arc<Pages>,
    pub event_rows: EventRows,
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
            holds_secrets: self.informer.holds_secrets(),
            updates: Some(self.activity().mix()),
            budget: Budget::of(&stats.reflector.events.history),
            reflector: stats.reflector,
            queue: stats.queue,
            store: stats.store,
            events: Some(stats.events),
            listeners: stats.listeners,
            ..InformerSnapshot::default()
        };
        for model in self.notes.handlers.lock().iter() {
            if let Some(listener) = snapshot.listeners.iter_mut().find(|listener| listener.name == model.name()) {
                listener.model = Some(model.definition());
                listener.filtered = model.filtered();
            }
        }
        withhold_messages(snapshot, self.access)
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
        self.access.hides_secrets_of(&self.informer)
    }

    pub fn cache(&self) -> Cache {
        Cache {
            informer: self.informer.clone(),
            store: self.informer.lister(),
            is_arriving: !self.informer.has_synced(),
            date: self.informer.clock().date(),
            pages: self.notes.pages.clone(),
            access: self.access,
        }
    }
}

/// The program's own messages could quote an object.
fn withhold_messages(mut snapshot: InformerSnapshot, access: Access) -> InformerSnapshot {
    if !access.bodies || (!access.secrets && snapshot.holds_secrets) {
        let failures = snapshot.store.indexes.iter_mut().map(|index| &mut index.failure);
        let panics = snapshot.listeners.iter_mut().map(|listener| &mut listener.last_panic);
        for message in failures.chain(panics).chain([&mut snapshot.reflector.last_skipped]).flatten() {
            NO_MESSAGE.clone_into(message);
        }
    }
    snapshot
}
