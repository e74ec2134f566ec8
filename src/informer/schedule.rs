//! When a listener is due for a resync.

use super::listener::ResyncStats;
use std::collections::VecDeque;
use std::time::Duration;

pub(super) const SHORTEST: Duration = Duration::from_secs(1);

/// How many resyncs that still wait in a backlog are timed.
pub(super) const TIMED: usize = 16;

#[derive(Default)]
pub(crate) struct Schedule {
    pub(super) period: Option<Duration>,
    pub(super) due: Option<Duration>,
    /// The one in the queue: when it began, and the objects that it has delivered.
    pub(super) queued: Option<(Duration, usize)>,
    /// Those in the backlog: when each began, and the serial number of its last event.
    pub(super) draining: VecDeque<(Duration, u64)>,
    pub(super) count: u64,
    pub(super) last_size: Option<usize>,
    pub(super) last_took: Option<Duration>,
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

    pub(super) fn restart(&mut self, now: Duration) {
        self.due = self.period.map(|period| now.saturating_add(period));
    }

    pub fn make_due(&mut self, now: Duration) {
        self.due = Some(now);
    }

    pub(super) fn begin_if_due(&mut self, now: Duration) -> bool {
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
