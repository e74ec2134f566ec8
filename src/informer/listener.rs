//! A listener's options and handle, and the task or thread that runs its handler.

use std::future::Future;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::FutureExt;

use super::mailbox::Mailbox;
use super::{Event, Pipeline, Policy};
use crate::object::Convoy;
use crate::task::{contain, panic_message};

/// Events that a handler takes before other tasks get a turn. The recent decodes have to span a few turns.
const TURN: u32 = 16;
/// How far into its backlog a listener looks for an object to decode, in place of waiting for another's decode.
const LOOK_AHEAD: usize = 8;

/// How a listener is set up. A `&str` converts into the defaults under that name.
#[derive(Clone, Debug)]
#[must_use]
pub struct ListenerOptions {
    pub(super) name: String,
    pub(super) resync: Option<Duration>,
    pub(super) policy: Policy,
    limit: Option<usize>,
}

impl ListenerOptions {
    /// A buffering listener with the informer's resync period. A name that is taken gets a number.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), resync: None, policy: Policy::default(), limit: None }
    }

    /// Its own resync period. Zero is off, and anything else is at least a second.
    pub fn resync(self, period: Duration) -> Self {
        Self { resync: Some(period), ..self }
    }

    /// Its backlog policy.
    pub fn policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    /// The backlog, without initial adds, at which `buffer` coalesces (100,000) or `block` stalls (256).
    pub fn limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    pub(super) fn effective_limit(&self) -> usize {
        self.limit.unwrap_or(if self.policy == Policy::Block { 256 } else { 100_000 }).max(1)
    }
}

impl From<&str> for ListenerOptions {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

/// A handle to a listener. Dropping it leaves the listener running.
#[derive(Clone)]
pub struct Listener {
    pub(crate) mailbox: Arc<Mailbox>,
    pipeline: Weak<Pipeline>,
}

impl Listener {
    /// Its name, which is unique within its informer.
    pub fn name(&self) -> &str {
        &self.mailbox.name
    }

    /// Whether the informer has synced, and the handler has finished every initial add.
    pub fn has_synced(&self) -> bool {
        self.pipeline.upgrade().is_some_and(|pipeline| *pipeline.synced.borrow()) && self.mailbox.has_synced()
    }

    /// Removes it and drops its backlog. The handler finishes the event in hand, and hears no other.
    pub fn remove(&self) {
        if let Some(pipeline) = self.pipeline.upgrade() {
            pipeline.remove_listener(self.mailbox.id);
        }
    }
}

pub(super) fn spawn_task<F: Future<Output = ()> + Send + 'static>(
    pipeline: &Arc<Pipeline>,
    options: ListenerOptions,
    mut handler: impl FnMut(Event) -> F + Send + 'static,
) -> Listener {
    let mailbox = pipeline.add_listener(options);
    let listener = Listener { mailbox: mailbox.clone(), pipeline: Arc::downgrade(pipeline) };
    let (name, own) = (mailbox.name.clone(), mailbox.clone());
    let upcoming = Box::new(move || {
        let state = own.lock();
        let mut next = state.backlog.iter().take(LOOK_AHEAD).map(|pending| pending.event.object());
        next.find(|object| object.awaits_decode()).cloned()
    });
    let task = async move {
        let mut panic = None;
        loop {
            for _ in 0..TURN {
                let Some((event, position)) = mailbox.next(panic).await else { return };
                Convoy::reach(position, [Some(event.object()), event.old()]);
                panic = AssertUnwindSafe(async { handler(event).await }).catch_unwind().await.err().map(panic_message);
            }
            // Other tasks' turns are not this handler's time.
            Convoy::end_turn(mailbox.finish(panic.take())).await;
        }
    };
    pipeline.spawn(Some(name), pipeline.convoy.join(upcoming, task));
    listener
}

pub(super) fn spawn_thread(
    pipeline: &Arc<Pipeline>,
    options: ListenerOptions,
    mut handler: impl FnMut(Event) + Send + 'static,
) -> Listener {
    let mailbox = pipeline.add_listener(options);
    let listener = Listener { mailbox: mailbox.clone(), pipeline: Arc::downgrade(pipeline) };
    pipeline.spawn_thread(mailbox.name.clone(), "kinformer-handler", move || {
        let mut panic = None;
        while let Some((event, _)) = futures::executor::block_on(mailbox.next(panic)) {
            panic = contain(|| handler(event)).err();
        }
    });
    listener
}
