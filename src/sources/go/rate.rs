//! A rate, from counts that are taken at uneven times.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::support::meter::{Flow, Meter};

const WINDOW: Duration = Duration::from_secs(3);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct UnevenRate {
    meter: Meter,
    total: u64,
    /// The total at each look in the window, and at one look before it.
    looks: VecDeque<(Duration, u64)>,
    /// The second in which it began, and of which it missed some.
    first_second: u64,
}

impl UnevenRate {
    pub fn new(now: Duration, total: u64) -> Self {
        Self { meter: Meter::new(now), total, looks: [(now, total)].into(), first_second: now.as_secs() }
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn add(&mut self, now: Duration, count: u64) {
        self.total += count;
        self.meter.add(now, count);
        self.looks.push_back((now, self.total));
        while self.looks.get(1).is_some_and(|(at, _)| *at + WINDOW <= now) {
            self.looks.pop_front();
        }
    }

    /// The rate is unknown until a whole second has been seen.
    pub fn flow(&mut self, now: Duration) -> Flow {
        let Flow { mut history, peak, .. } = self.meter.flow(now);
        let whole_seconds = now.as_secs().saturating_sub(self.first_second + 1) as usize;
        history.drain(..history.len().saturating_sub(whole_seconds));
        let since = self.looks.front().filter(|(at, _)| !history.is_empty() && *at < now);
        let per_second = since.map(|(at, total)| (self.total - total) as f64 / (now - *at).as_secs_f64());
        Flow { total: Some(self.total), per_second, history, peak }
    }
}
