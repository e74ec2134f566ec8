//! Running a handler, and sharing the runtime's threads between the listeners of an informer.
//!
//! Listeners share a decoded object only while they are near each other in the stream. So a turn is short for the one
//! in front, which decodes, and long for one that finds the work done: those behind catch up, and nobody waits.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;

use super::{Listener, ListenerOptions};
use crate::informer::event::Event;
use crate::informer::pipeline::Pipeline;
use crate::object::DecodeState;
use crate::support::task::{self, contain, panic_message};

/// What a listener may spend before other tasks get a turn.
const TURN: u32 = 64;

/// What an event costs, by the state of its object before and after the handler.
fn cost(before: DecodeState, after: DecodeState) -> u32 {
    match (before, after) {
        // Another listener was here a moment ago.
        (DecodeState::Shared, _) => 1,
        // This listener is in front.
        (DecodeState::NeverDecoded, DecodeState::Shared | DecodeState::Dropped) => 8,
        // It reads only metadata, or is too far behind to share.
        _ => 4,
    }
}

pub(in crate::informer) fn spawn_task<F: Future<Output = ()> + Send + 'static>(
    pipeline: &Arc<Pipeline>,
    options: ListenerOptions,
    mut handler: impl FnMut(Event) -> F + Send + 'static,
) -> Listener {
    let mailbox = pipeline.add_listener(options);
    let listener = Listener::of(pipeline, mailbox.clone());
    pipeline.tasks.spawn_finishing(listener.name(), async move {
        let mut panic = None;
        let mut spent = 0;
        while let Some(event) = mailbox.next(panic).await {
            let object = event.object().clone();
            let before = object.decode_state();
            let outcome = AssertUnwindSafe(async { handler(event).await }).catch_unwind().await;
            panic = outcome.err().map(panic_message);
            spent += cost(before, object.decode_state());
            if spent >= TURN {
                spent = 0;
                // The turns of other tasks do not count as this handler's time.
                mailbox.finish(panic.take());
                tokio::task::yield_now().await;
            }
        }
    });
    listener
}

pub(in crate::informer) fn spawn_thread(
    pipeline: &Arc<Pipeline>,
    options: ListenerOptions,
    mut handler: impl FnMut(Event) + Send + 'static,
) -> Listener {
    let mailbox = pipeline.add_listener(options);
    let listener = Listener::of(pipeline, mailbox.clone());
    let ended = task::spawn_thread("kinformer-handler", pipeline.environment.runtime.clone(), move || {
        let mut panic = None;
        while let Some(event) = futures::executor::block_on(mailbox.next(panic)) {
            panic = contain(|| handler(event)).err();
        }
    });
    pipeline.tasks.spawn_finishing(listener.name(), ended);
    listener
}
