//! Listeners: each has a backlog, and a task or a thread that hands it to a handler.

mod backlog;
mod convoy;
mod mailbox;
mod options;
mod run;
mod stats;
mod stream;

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::pipeline::Pipeline;
use super::schedule::Schedule;
use crate::support::debug_as_handle;
use backlog::Pending;
pub use options::ListenerOptions;

pub use backlog::Policy;
pub use stats::{InHand, ListenerStats, ResyncStats};
pub use stream::EventStream;

pub(crate) use backlog::MOST_BACKLOG_BYTES;
pub(super) use convoy::Convoy;
pub(super) use mailbox::Mailbox;
pub(super) use run::{spawn_task, spawn_thread};
pub(crate) use stats::labelled;

/// A handle to a listener. Dropping it leaves the listener running.
#[derive(Clone)]
pub struct Listener {
    mailbox: Arc<Mailbox>,
    pipeline: Weak<Pipeline>,
}

impl Listener {
    pub(super) fn of(pipeline: &Arc<Pipeline>, mailbox: Arc<Mailbox>) -> Self {
        Self { mailbox, pipeline: Arc::downgrade(pipeline) }
    }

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

    pub(crate) fn set_paused(&self, paused: bool) {
        self.mailbox.set_paused(paused);
    }

    /// Takes the policy and the limit from these options.
    pub(crate) fn set_policy(&self, options: &ListenerOptions) {
        self.mailbox.set_policy(options);
    }

    /// Sets the resync period, and returns the one that takes effect.
    pub(crate) fn set_resync(&self, period: Duration) -> Option<Duration> {
        self.reschedule(|schedule, now| schedule.set_period(period, now));
        self.mailbox.lock().schedule.period()
    }

    pub(crate) fn resync_now(&self) {
        self.reschedule(Schedule::make_due);
    }

    fn reschedule(&self, change: impl FnOnce(&mut Schedule, Duration)) {
        if let Some(pipeline) = self.pipeline.upgrade() {
            change(&mut self.mailbox.lock().schedule, pipeline.clock.now());
            pipeline.rescheduled.notify_one();
        }
    }

    /// Some of the waiting notifications, in order.
    pub(crate) fn waiting(&self, range: std::ops::Range<usize>) -> Vec<Pending> {
        self.mailbox.lock().backlog.iter().skip(range.start).take(range.len()).cloned().collect()
    }

    /// How many notifications wait, and where the one with this serial number is among them.
    pub(crate) fn locate(&self, serial: Option<u64>) -> (usize, Option<usize>) {
        let backlog = &self.mailbox.lock().backlog;
        (backlog.len(), serial.map(|serial| backlog.iter().take_while(|pending| pending.serial < serial).count()))
    }
}

debug_as_handle!(Listener, name: |own| &own.mailbox.name);
