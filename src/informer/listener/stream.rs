//! A listener whose events are pulled, as a `Stream`.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::stream::{BoxStream, Fuse, FusedStream};
use futures::{Stream, StreamExt};
use serde_json::Value;

use super::{Listener, ListenerOptions};
use crate::informer::Event;
use crate::informer::pipeline::Pipeline;
use crate::support::debug_as_handle;

/// The events of one listener, from [`Informer::stream`](crate::Informer::stream).
///
/// Events wait in the listener's backlog, under its policy, until they are asked for. An event counts as being handled
/// until the next one is asked for. The stream ends when the informer stops, and dropping it removes the listener.
#[must_use = "dropping the stream removes its listener"]
pub struct EventStream<K = Value> {
    listener: Listener,
    events: Fuse<BoxStream<'static, Event<K>>>,
}

impl<K: 'static> EventStream<K> {
    pub(in crate::informer) fn new(pipeline: &Arc<Pipeline>, options: ListenerOptions) -> Self {
        let mailbox = pipeline.add_listener(options);
        let listener = Listener::of(pipeline, mailbox.clone());
        let events = async_stream::stream! {
            while let Some(pending) = mailbox.next(None).await {
                yield pending.event.cast();
                // Other tasks get their turns, however long the backlog is.
                tokio::task::coop::consume_budget().await;
            }
        };
        Self { listener, events: events.boxed().fuse() }
    }
}

impl<K> EventStream<K> {
    /// The handle of its listener.
    pub fn listener(&self) -> &Listener {
        &self.listener
    }

    /// Whether its backlog still holds an initial add.
    #[cfg(feature = "kube-runtime")]
    pub(in crate::informer) fn has_initial_adds(&self) -> bool {
        self.listener.mailbox.lock().backlog.initial > 0
    }
}

impl<K> Stream for EventStream<K> {
    type Item = Event<K>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event<K>>> {
        self.events.poll_next_unpin(context)
    }
}

impl<K> FusedStream for EventStream<K> {
    fn is_terminated(&self) -> bool {
        self.events.is_terminated()
    }
}

impl<K> Drop for EventStream<K> {
    fn drop(&mut self) {
        self.listener.remove();
    }
}

debug_as_handle!(EventStream<K>, name: |own| &own.listener.mailbox.name);
