//! All that the rest of the crate may see of a pipeline, and do to it, beyond the public interface.

use super::Informer;
use super::journal::{EventCounts, Journal};
use super::listener::{Listener, ListenerStats};
use crate::intake::ReflectorStats;
use crate::object::Object;
use crate::queue::{Queue, QueueStats};
use crate::store::{Store, StoreStats};
use crate::support::clock::Clock;

/// The statistics of every stage.
pub(crate) struct PipelineStats {
    pub synced: bool,
    pub has_transform: bool,
    pub reflector: ReflectorStats,
    pub queue: QueueStats,
    pub store: StoreStats,
    pub events: EventCounts,
    pub listeners: Vec<ListenerStats>,
}

impl Informer {
    pub(crate) fn stats(&self) -> PipelineStats {
        let pipeline = &self.pipeline;
        let synced = self.has_synced();
        let reflector = pipeline.status.lock().stats(pipeline.clock.now());
        let events = pipeline.journal.lock().counts.clone();
        PipelineStats {
            synced,
            has_transform: pipeline.has_transform,
            reflector,
            queue: pipeline.queue.stats(),
            store: pipeline.store.stats(),
            events,
            listeners: pipeline.listeners().iter().map(|mailbox| mailbox.stats(synced)).collect(),
        }
    }

    /// Whether its objects are Secrets, or one of them has had a Secret inside.
    pub(crate) fn holds_secrets(&self) -> bool {
        self.scope().resource.is_secret() || self.pipeline.has_met_a_secret.load(std::sync::atomic::Ordering::SeqCst)
    }

    /// A number that grows whenever something enters the pipeline, or its reflector's state changes.
    pub(crate) fn revision(&self) -> u64 {
        self.pipeline.revision.get()
    }

    /// What tells this informer from every other of its factory.
    pub(crate) fn identity(&self) -> usize {
        self.pipeline.identity
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.pipeline.clock
    }

    pub(crate) fn queue(&self) -> &Queue {
        &self.pipeline.queue
    }

    pub(crate) fn store(&self) -> &Store {
        &self.pipeline.store
    }

    pub(crate) fn listeners(&self) -> Vec<Listener> {
        self.pipeline.listeners().iter().map(|mailbox| Listener::of(&self.pipeline, mailbox.clone())).collect()
    }

    /// Reads the recent changes. The pipeline waits meanwhile, so `read` should only copy.
    pub(crate) fn read_journal<T>(&self, read: impl FnOnce(&Journal) -> T) -> T {
        read(&self.pipeline.journal.lock())
    }

    /// Runs `read` while the store stands still, and the witness has seen all of its changes.
    pub(crate) fn between_changes<T>(&self, read: impl FnOnce() -> T) -> T {
        let _gate = self.pipeline.gate.lock();
        read()
    }

    /// Reads what has come of the list under way. The pipeline waits meanwhile, so `read` should only copy.
    pub(crate) fn read_arriving<T>(&self, read: impl FnOnce(&[Object]) -> T) -> T {
        read(&self.pipeline.status.lock().arriving)
    }

    /// Ready once the first list is in the cache.
    pub(crate) fn until_synced(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut synced = self.pipeline.synced.subscribe();
        async move { _ = synced.wait_for(|synced| *synced).await }
    }

    /// Ready once the informer has been stopped.
    pub(crate) fn until_stopped(&self) -> impl Future<Output = ()> + Send + use<> {
        self.pipeline.stopped.clone().cancelled_owned()
    }
}
