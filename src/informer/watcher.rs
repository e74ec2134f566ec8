//! Standing in for kube-runtime's `watcher`.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{FutureExt, Stream, StreamExt};
use kube::runtime::watcher;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::{Event, Informer, ListenerOptions};
use crate::cluster::WatchError;
use crate::object::{DecodeError, Key, Object};

impl<K: Clone + DeserializeOwned + Send + Sync + 'static> Informer<K> {
    /// A stream that takes the place of kube-runtime's `watcher(api, config)`. It needs the feature `kube-runtime`.
    ///
    /// When first polled, it starts the informer if that is not running. Once the informer has synced, it joins as a
    /// listener, and gives `Init`, an `InitApply` for each cached object, and `InitDone`. All that follows is an
    /// `Apply` or a `Delete`, also after a relist, so no delete is lost.
    ///
    /// The informer retries failed lists and watches by itself, and tells [`Options::on_error`](crate::Options::on_error)
    /// of each. Only the first failure before the sync is also an `Err` here, because kube-runtime's `Controller` pauses
    /// all of its streams after each one, for longer and longer.
    ///
    /// An object that does not fit `K` is an `Err`, and the others go on. Keep the [`Factory`](crate::Factory): when the
    /// informer stops, the stream gives a last `Err` and ends.
    pub fn watcher<O: Into<ListenerOptions>>(
        &self,
        options: O,
    ) -> impl Stream<Item = watcher::Result<watcher::Event<K>>> + Send + use<K, O> {
        let informer = self.clone();
        let options = options.into();
        async_stream::stream! {
            let pipeline = informer.pipeline.clone();
            let mut failures = pipeline.last_failure.subscribe();
            let mut synced = pipeline.synced.subscribe();
            // What failed before this stream was polled may be why there is still no list.
            failures.mark_changed();
            pipeline.start();
            let mut ready = std::pin::pin!(async {
                tokio::select! {
                    () = pipeline.stopped.cancelled() => {}
                    () = synced.wait_for(|synced| *synced).map(drop) => {}
                }
            });
            let failure = tokio::select! {
                biased;
                () = &mut ready => None,
                failure = next_failure(&mut failures) => Some(failure),
            };
            if let Some(failure) = failure {
                yield Err(watcher::Error::InitialListFailed(as_kube_error(failure)));
                ready.await;
            }


            let mut events = informer.stream(options);
            let mut told = Told(HashMap::new());
            // An empty list from an informer that has stopped would pass for an empty cluster.
            let is_running = || !pipeline.stopped.is_cancelled();
            if is_running() {
                yield Ok(watcher::Event::Init);
            }
            while events.has_initial_adds() && let Some(event) = events.next().await {
                yield told.translate(event);
            }
            if is_running() {
                yield Ok(watcher::Event::InitDone);
            }

            while let Some(event) = events.next().await {
                yield told.translate(event);
            }
            let stopped = format!("the informer of {} has stopped, or its factory was dropped", informer.name());
            yield Err(watcher::Error::WatchFailed(as_kube_error(stopped)));
        }
    }
}

async fn next_failure(failures: &mut watch::Receiver<Option<WatchError>>) -> WatchError {
    while failures.changed().await.is_ok() {
        if let Some(failure) = failures.borrow_and_update().clone() {
            return failure;
        }
    }
    std::future::pending().await
}

fn as_kube_error(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> kube::Error {
    kube::Error::Service(error.into())
}

/// What the stream last gave for each key. It stands in for a deleted object whose final state does not fit `K`.
struct Told<K>(HashMap<Key, Object<K>>);

impl<K: Clone + DeserializeOwned + Send + Sync + 'static> Told<K> {
    fn translate(&mut self, event: Event<K>) -> watcher::Result<watcher::Event<K>> {
        let translated = match event {
            Event::Add { object, initial: true } => self.apply(object).map(watcher::Event::InitApply),
            Event::Add { object, .. } => self.apply(object).map(watcher::Event::Apply),
            Event::Update { new, .. } => self.apply(new).map(watcher::Event::Apply),
            Event::Delete { object, .. } => self.delete(&object).map(watcher::Event::Delete),
        };
        translated.map_err(|error| watcher::Error::WatchFailed(as_kube_error(error)))
    }

    fn apply(&mut self, object: Object<K>) -> Result<K, DecodeError> {
        let decoded = object.decode()?;
        self.0.insert(object.key().clone(), object);
        Ok(Arc::unwrap_or_clone(decoded))
    }

    fn delete(&mut self, object: &Object<K>) -> Result<K, DecodeError> {
        let decoded = match (object.decode(), self.0.remove(object.key())) {
            (Err(_), Some(last_told)) => last_told.decode(),
            (decoded, _) => decoded,
        };
        decoded.map(Arc::unwrap_or_clone)
    }
}
