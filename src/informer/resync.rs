//! When each listener is due for a resync, and the task that asks the queue for one.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::listener::ResyncStats;
use super::pipeline::Pipeline;

const SHORTEST: Duration = Duration::from_secs(1);
/// How many resyncs that still wait in a backlog are timed.
const TIMED: usize = 16;

#[derive(Default)]
pub(crate) struct Schedule {
    period: Option<Duration>,
    due: Option<Duration>,
    /// The one in the queue: when it began, and the objects that it has delivered.
    queued: Option<(Duration, usize)>,
    /// Those in the backlog: when each began, and the serial number of its last event.
    draining: VecDeque<(Duration, u64)>,
    count: u64,
    last_size: Option<usize>,
    last_took: Option<Duration>,
}

impl Schedule {
    pub fn new(period: Duration, now: Duration) -> Self {
        let mut schedule = Self::default();
        schedule.set_period(period, now);
        schedule
    }

    pub fn set_period(&mut self, period: Duration, now: Duration) {
        self.period = (!period.is_zero()).then(|| period.max(SHORTEST));
        self.restart(now);
    }

    pub fn period(&self) -> Option<Duration> {
        self.period
    }

    fn restart(&mut self, now: Duration) {
        self.due = self.period.map(|period| now.saturating_add(period));
    }

    pub fn make_due(&mut self, now: Duration) {
        self.due = Some(now);
    }

    fn begin_if_due(&mut self, now: Duration) -> bool {
        let due = self.due.is_some_and(|due| due <= now);
        if due {
            self.restart(now);
            self.queued = Some((now, 0));
        }
        due
    }

    pub fn delivered(&mut self, objects: usize) {
        if let Some((_, size)) = &mut self.queued {
            *size += objects;
        }
    }

    /// The whole resync is in the backlog, and ends with the event `serial`.
    pub fn left_the_queue(&mut self, serial: u64) {
        let Some((began, size)) = self.queued.take() else { return };
        self.count += 1;
        self.last_size = Some(size);
        if self.draining.len() < TIMED {
            self.draining.push_back((began, serial));
        }
    }

    pub fn is_draining(&self) -> bool {
        !self.draining.is_empty()
    }

    /// Every event before the one numbered `next` has been handled.
    pub fn drained_up_to(&mut self, next: u64, now: Duration) {
        while let Some((began, _)) = self.draining.pop_front_if(|(_, last)| *last < next) {
            self.last_took = Some(now.saturating_sub(began));
        }
    }

    pub fn stats(&self, now: Duration) -> ResyncStats {
        let oldest = self.draining.front().map(|(began, _)| *began).or(self.queued.map(|(began, _)| began));
        ResyncStats {
            period: self.period,
            next: self.due.map(|due| due.saturating_sub(now)),
            count: Some(self.count),
            last_size: self.last_size,
            last_took: self.last_took,
            running: oldest.map(|began| now.saturating_sub(began)),
        }
    }
}

/// Keeps at most one resync in the queue, so that a paused queue does not fill with them.
pub(super) async fn run(pipeline: Arc<Pipeline>) {
    let clock = &pipeline.clock;
    let _ = pipeline.synced.subscribe().wait_for(|synced| *synced).await;
    // A period counts from the sync: a long first list is not followed at once by a replay of itself.
    pipeline.listeners().iter().for_each(|mailbox| mailbox.lock().schedule.restart(clock.now()));
    loop {
        let now = clock.now();
        let listeners = pipeline.listeners();
        let mut next = None;
        if listeners.iter().all(|mailbox| mailbox.lock().schedule.queued.is_none()) {
            let due = listeners.iter().filter(|mailbox| mailbox.lock().schedule.begin_if_due(now));
            let round: Arc<[u64]> = due.map(|mailbox| mailbox.id).collect();
            if round.is_empty() {
                next = listeners.iter().filter_map(|mailbox| mailbox.lock().schedule.due).min();
            } else {
                pipeline.queue.resync(round);
            }
        }
        drop(listeners);
        tokio::select! {
            () = pipeline.rescheduled.notified() => {}
            () = clock.sleep_until(next.unwrap_or_default()), if next.is_some() => {}
        }
    }
}
