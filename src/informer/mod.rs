//! Shared informers: one list and watch, one cache, and any number of listeners.

mod environment;
mod event;
mod factory;
mod feed;
mod journal;
mod listener;
mod options;
mod pipeline;
mod predicate;
mod probe;
mod processor;
mod resync;
mod schedule;
mod tasks;
#[cfg(feature = "kube-runtime")]
mod watcher;
mod witness;

use std::future::Future;
use std::marker::PhantomData;
use std::sync::Arc;

use serde_json::Value;

use crate::object::Scope;
use crate::store::{Index, IndexError, Lister};
use crate::support::debug_as_handle;
use pipeline::Pipeline;

pub use event::{Cause, Event};
pub use factory::{Factory, FactoryBuilder, ShutdownError, SyncError, SyncReport};
pub use journal::EventCounts;
pub use listener::{EventStream, InHand, Listener, ListenerOptions, ListenerStats, Policy, ResyncStats};
pub use options::Options;
pub use predicate::Predicate;

pub(crate) use feed::{Feed, Feeder, Order};
pub(crate) use journal::JournalEntry;
pub(crate) use listener::MOST_BACKLOG_BYTES;
pub(crate) use listener::labelled;
pub(crate) use witness::{StoreChange, Witness};

/// The pipeline of one type, from a [`Factory`]. Clones are handles to the same one.
pub struct Informer<K = Value> {
    pipeline: Arc<Pipeline>,
    kind: PhantomData<fn() -> K>,
}

impl<K: 'static> Informer<K> {
    fn new(pipeline: Arc<Pipeline>) -> Self {
        Self { pipeline, kind: PhantomData }
    }

    /// The type's plural, made longer where the factory has two informers of that name.
    pub fn name(&self) -> &str {
        &self.pipeline.name
    }

    /// What it lists and watches.
    pub fn scope(&self) -> &Scope {
        &self.pipeline.scope
    }

    /// A reader of its cache.
    pub fn lister(&self) -> Lister<K> {
        self.pipeline.store.lister().cast()
    }

    /// Whether the first list is in the cache.
    pub fn has_synced(&self) -> bool {
        *self.pipeline.synced.borrow()
    }

    /// Adds an index, before the start or while running, and returns when it covers every cached object.
    ///
    /// Several controllers can add the same index, and then share it. That is one from the same SPEC, or one with the same
    /// name and the same function, which captures nothing. Another index of that name is refused.
    ///
    /// The back-fill runs on the calling thread, outside the cache's lock. On a large cache, call it from
    /// `spawn_blocking`, so that the other tasks of this thread need not wait.
    pub fn add_index(&self, index: Index<K>) -> Result<(), IndexError> {
        self.pipeline.store.share_index(index.cast())
    }

    /// Drops an index.
    pub fn drop_index(&self, name: &str) -> Result<(), IndexError> {
        self.pipeline.store.drop_index(name)
    }

    /// Adds a listener with an async handler, which hears one event at a time. A name will do for `options`.
    ///
    /// If the cache holds objects already, they come first, as initial adds. The handler must not block its thread.
    pub fn listen<F>(
        &self,
        options: impl Into<ListenerOptions>,
        mut handler: impl FnMut(Event<K>) -> F + Send + 'static,
    ) -> Listener
    where
        F: Future<Output = ()> + Send + 'static,
    {
        listener::spawn_task(&self.pipeline, options.into(), move |event| handler(event.cast()))
    }

    /// Adds a listener whose handler may block. It gets a thread of its own.
    pub fn listen_blocking(
        &self,
        options: impl Into<ListenerOptions>,
        mut handler: impl FnMut(Event<K>) + Send + 'static,
    ) -> Listener {
        listener::spawn_thread(&self.pipeline, options.into(), move |event| handler(event.cast()))
    }

    /// Adds a listener whose events are pulled from a `Stream`. As for a handler, cached objects come first.
    ///
    /// ```
    /// # use futures::StreamExt;
    /// # use k8s_openapi::api::core::v1::Pod;
    /// # use kinformer::{Factory, ListenerOptions, Policy};
    /// # #[tokio::main] async fn main() {
    /// # let server = kinformer::sim::Simulator::new();
    /// # server.put("pods", "shop/web", serde_json::json!({})).unwrap();
    /// # let factory = Factory::new(server.client());
    /// let mut events = factory.informer::<Pod>().stream(ListenerOptions::new("latest").policy(Policy::Coalesce));
    /// factory.start();
    /// assert_eq!(events.next().await.unwrap().key().name(), "web");
    /// # }
    /// ```
    pub fn stream(&self, options: impl Into<ListenerOptions>) -> EventStream<K> {
        EventStream::new(&self.pipeline, options.into())
    }

    /// The same informer, with its objects decoded as another type.
    pub fn cast<T: 'static>(self) -> Informer<T> {
        Informer::new(self.pipeline)
    }
}

impl<K> Clone for Informer<K> {
    fn clone(&self) -> Self {
        Self { pipeline: self.pipeline.clone(), kind: PhantomData }
    }
}

debug_as_handle!(Informer<K>, name: |own| &own.pipeline.name, scope: |own| &own.pipeline.scope);
