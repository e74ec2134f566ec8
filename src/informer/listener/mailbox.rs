//! One listener's backlog behind its lock, with what is measured about its handler.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use tokio::sync::Notify;

use super::ListenerOptions;
use super::backlog::{Backlog, Pending, Policy};
use super::stats::{InHand, ListenerStats};
use crate::informer::event::Event;
use crate::informer::schedule::Schedule;
use crate::object::{Key, Object};
use crate::support::clock::Clock;
use crate::support::meter::{Gauge, Meter, Timings};

pub(crate) struct Mailbox {
    pub id: u64,
    pub name: String,
    state: Mutex<MailboxState>,
    filled: Notify,
    /// The processor's, for a `block` listener to wake.
    room: Arc<Notify>,
    clock: Clock,
}

pub(crate) struct MailboxState {
    pub backlog: Backlog,
    pub schedule: Schedule,
    paused: bool,
    closed: bool,
    in_hand: Option<EventInHand>,
    received: Meter,
    handled: Meter,
    panics: Meter,
    last_panic: Option<String>,
    trend: Gauge,
    handler_time: Timings,
    wait: Timings,
}

/// The event that a handler has.
struct EventInHand {
    key: Key,
    is_initial: bool,
    since: Duration,
}

impl MailboxState {
    fn record_level(&mut self, now: Duration) {
        self.trend.set(now, self.backlog.len() - self.backlog.initial);
    }

    /// Notes the end of any resync whose last event has been handled.
    pub fn settle_resyncs(&mut self, now: Duration) {
        if self.in_hand.is_none() && self.schedule.is_draining() {
            let next = self.backlog.iter().next().map_or(u64::MAX, |pending| pending.serial);
            self.schedule.drained_up_to(next, now);
        }
    }

    fn finish(&mut self, now: Duration, panic: Option<String>) {
        let Some(EventInHand { key, since, .. }) = self.in_hand.take() else { return };
        self.handled.add(now, 1);
        self.handler_time.record(now, now.saturating_sub(since));
        self.settle_resyncs(now);
        if let Some(panic) = panic {
            self.panics.add(now, 1);
            self.last_panic = Some(format!("on {key} it {panic}"));
        }
    }

    fn has_synced(&self) -> bool {
        self.backlog.initial == 0 && !matches!(self.in_hand, Some(EventInHand { is_initial: true, .. }))
    }
}

impl Mailbox {
    pub fn new(id: u64, options: &ListenerOptions, resync: Duration, room: Arc<Notify>, clock: Clock) -> Self {
        let now = clock.now();
        let state = MailboxState {
            backlog: Backlog::new(options.policy, options.effective_limit()),
            schedule: Schedule::new(options.resync.unwrap_or(resync), now),
            paused: false,
            closed: false,
            in_hand: None,
            received: Meter::new(now),
            handled: Meter::new(now),
            panics: Meter::new(now),
            last_panic: None,
            trend: Gauge::new(now),
            handler_time: Timings::new(),
            wait: Timings::new(),
        };
        Self { id, name: options.name.clone(), state: Mutex::new(state), filled: Notify::new(), room, clock }
    }

    pub fn lock(&self) -> MutexGuard<'_, MailboxState> {
        self.state.lock()
    }

    /// The events follow position `after` in the informer's stream.
    pub fn deliver(&self, events: impl Iterator<Item = Event>, after: u64, now: Duration) {
        let mut state = self.lock();
        if state.closed {
            return;
        }
        state.backlog.serial = state.backlog.serial.max(after);
        let mut initial = 0;
        let mut others = 0;
        for event in events {
            if event.is_initial() {
                initial += 1;
            } else {
                others += 1;
            }
            state.backlog.push(event, now);
        }
        state.received.add_to_total(initial);
        state.received.add(now, others);
        state.record_level(now);
        drop(state);
        self.filled.notify_one();
    }

    /// Ends the event in hand, with the handler's panic if it had one.
    pub fn finish(&self, panic: Option<String>) {
        self.lock().finish(self.clock.now(), panic);
    }

    /// As [`finish`](Self::finish), and then waits for the next event. None means closed.
    pub(super) async fn next(&self, mut panic: Option<String>) -> Option<Pending> {
        loop {
            {
                let now = self.clock.now();
                let mut state = self.lock();
                state.finish(now, panic.take());
                if state.closed {
                    return None;
                }
                if !state.paused
                    && let Some(pending) = state.backlog.pop()
                {
                    let event = &pending.event;
                    if pending.is_change {
                        state.wait.record(now, now.saturating_sub(pending.at));
                    }
                    state.in_hand =
                        Some(EventInHand { key: event.key().clone(), is_initial: event.is_initial(), since: now });
                    state.record_level(now);
                    if state.backlog.policy == Policy::Block {
                        self.room.notify_one();
                    }
                    return Some(pending);
                }
            }
            self.filled.notified().await;
        }
    }

    pub fn backlog(&self) -> usize {
        self.lock().backlog.len()
    }

    /// The first object, among those of the next `count` events, that `fits`.
    pub fn find_upcoming(&self, count: usize, fits: impl Fn(&Object) -> bool) -> Option<Object> {
        self.lock()
            .backlog
            .iter()
            .take(count)
            .map(|pending| pending.event.object())
            .find(|object| fits(object))
            .cloned()
    }

    fn change(&self, change: impl FnOnce(&mut MailboxState)) {
        let mut state = self.lock();
        change(&mut state);
        state.record_level(self.clock.now());
        self.filled.notify_one();
        self.room.notify_one();
    }

    pub fn set_paused(&self, paused: bool) {
        self.change(|state| state.paused = paused);
    }

    pub fn set_policy(&self, options: &ListenerOptions) {
        self.change(|state| {
            state.backlog.policy = options.policy;
            state.backlog.limit = options.effective_limit();
            state.backlog.apply_policy();
        });
    }

    /// Drops the backlog. The handler may finish the event in hand.
    pub fn close(&self) {
        self.change(|state| (state.closed, state.backlog) = (true, Backlog::new(Policy::Buffer, 0)));
    }

    pub fn has_synced(&self) -> bool {
        let state = self.lock();
        !state.closed && state.has_synced()
    }

    pub fn stats(&self, informer_synced: bool) -> ListenerStats {
        let now = self.clock.now();
        let state = &mut *self.lock();
        let backlog = &state.backlog;
        let sample: Vec<usize> = backlog.iter().take(32).map(|pending| pending.event.object().held_bytes()).collect();
        let each = sample.iter().sum::<usize>() / sample.len().max(1);
        let objects = if backlog.bytes > 0 { backlog.bytes } else { each * backlog.len() };
        let in_hand = state.in_hand.as_ref();
        ListenerStats {
            position: None,
            name: self.name.clone(),
            policy: Some(backlog.policy),
            limit: Some(backlog.limit),
            oldest_is_older: false,
            stack: None,
            profile: None,
            time_per_event: None,
            backlog: backlog.len(),
            initial: backlog.initial,
            oldest: backlog.iter().next().map(|pending| now.saturating_sub(pending.at)),
            backlog_bytes: Some(objects + size_of::<Pending>() * backlog.len()),
            overflowed: backlog.policy == Policy::Buffer && backlog.is_folded(),
            coalesced: Some(backlog.coalesced),
            in_hand: in_hand
                .map(|work| InHand { key: Some(work.key.to_string()), elapsed: now.saturating_sub(work.since) }),
            synced: informer_synced && state.has_synced(),
            trend: state.trend.history(now),
            received: state.received.flow(now),
            handled: state.handled.flow(now),
            handler_time: state.handler_time.percentiles(),
            wait: state.wait.percentiles(),
            panics: state.panics.flow(now),
            last_panic: state.last_panic.clone(),
            paused: state.paused,
            resync: state.schedule.stats(now),
            model: None,
            filtered: None,
        }
    }
}
