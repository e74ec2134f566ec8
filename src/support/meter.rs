//! Rates, trends and percentiles. Each is told the time, so none needs a sampling task.

use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

/// Seconds of history that are kept.
pub(crate) const HISTORY: u64 = 60;
/// Whole seconds that a rate is the mean of.
const RATE_WINDOW: usize = 3;

/// How often something happens. By default nothing of it is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Flow {
    /// The count since the start.
    pub total: Option<u64>,
    /// The mean over the last three whole seconds.
    pub per_second: Option<f64>,
    /// The count in each of the last whole seconds, up to 60, oldest first.
    pub history: Vec<u64>,
    /// The highest count in one second since the start.
    pub peak: Option<u64>,
}

/// How long something took in the last 10 to 20 seconds in which it happened at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Percentiles {
    /// The median.
    pub p50: Duration,
    /// The 99th percentile.
    pub p99: Duration,
    /// The mean.
    pub mean: Duration,
}

/// One number for each of the last seconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Series {
    #[serde(with = "serde_big_array::BigArray")]
    ring: [u64; HISTORY as usize + 1],
    first: u64,
    current: u64,
}

impl Series {
    fn new(now: Duration) -> Self {
        Self { ring: [0; HISTORY as usize + 1], first: now.as_secs(), current: now.as_secs() }
    }

    fn slot(second: u64) -> usize {
        (second % (HISTORY + 1)) as usize
    }

    /// The present second's number. Seconds that passed unseen get `fill`.
    fn at(&mut self, now: Duration, fill: u64) -> &mut u64 {
        let second = now.as_secs().max(self.current);
        for passed in (self.current + 1).max(second.saturating_sub(HISTORY))..=second {
            self.ring[Self::slot(passed)] = fill;
        }
        self.current = second;
        &mut self.ring[Self::slot(second)]
    }

    fn history(&mut self, now: Duration, fill: u64) -> Vec<u64> {
        self.at(now, fill);
        let first = self.first.max(self.current.saturating_sub(HISTORY));
        (first..self.current).map(|second| self.ring[Self::slot(second)]).collect()
    }
}

/// The mean of a history's last seconds.
pub(crate) fn recent_rate(history: &[u64]) -> f64 {
    let recent = &history[history.len().saturating_sub(RATE_WINDOW)..];
    recent.iter().sum::<u64>() as f64 / recent.len().max(1) as f64
}

/// Counts events.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Meter {
    total: u64,
    peak: u64,
    series: Series,
}

impl Meter {
    pub fn new(now: Duration) -> Self {
        Self { total: 0, peak: 0, series: Series::new(now) }
    }

    pub fn add(&mut self, now: Duration, count: u64) {
        self.total += count;
        let second = self.series.at(now, 0);
        *second += count;
        self.peak = self.peak.max(*second);
    }

    /// The count in the last minute, with the present second.
    pub fn in_the_last_minute(&mut self, now: Duration) -> u64 {
        self.series.at(now, 0);
        self.series.ring.iter().sum()
    }

    /// Counts a one-off burst, such as a first list, which says nothing about the rate.
    pub fn add_to_total(&mut self, count: u64) {
        self.total += count;
    }

    pub fn flow(&mut self, now: Duration) -> Flow {
        let history = self.series.history(now, 0);
        Flow { total: Some(self.total), per_second: Some(recent_rate(&history)), history, peak: Some(self.peak) }
    }
}

/// Remembers a level as it stood at the end of each second.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Gauge {
    level: u64,
    series: Series,
}

impl Gauge {
    pub fn new(now: Duration) -> Self {
        Self { level: 0, series: Series::new(now) }
    }

    pub fn set(&mut self, now: Duration, level: usize) {
        *self.series.at(now, self.level) = level as u64;
        self.level = level as u64;
    }

    pub fn history(&mut self, now: Duration) -> Vec<u64> {
        self.series.history(now, self.level)
    }
}

/// Recent durations, to two significant digits.
#[derive(Debug)]
pub(crate) struct Timings {
    current: Histogram<u32>,
    previous: Histogram<u32>,
    since: Duration,
}

impl Timings {
    const WINDOW: Duration = Duration::from_secs(10);

    pub fn new() -> Self {
        let empty = || Histogram::new(2).expect("two significant digits are allowed");
        Self { current: empty(), previous: empty(), since: Duration::ZERO }
    }

    pub fn record(&mut self, now: Duration, took: Duration) {
        let age = now.saturating_sub(self.since);
        if age > Self::WINDOW {
            std::mem::swap(&mut self.current, &mut self.previous);
            self.current.reset();
            if age > 2 * Self::WINDOW {
                self.previous.reset();
            }
            self.since = now;
        }
        // The histogram grows as needed; it refuses only what is beyond centuries.
        let _ = self.current.record(took.as_micros() as u64);
    }

    pub fn percentiles(&self) -> Option<Percentiles> {
        let both = self.current.clone() + &self.previous;
        let at = |quantile| Duration::from_micros(both.median_equivalent(both.value_at_quantile(quantile)));
        let mean = Duration::from_secs_f64(both.mean() / 1e6);
        (!both.is_empty()).then(|| Percentiles { p50: at(0.5), p99: at(0.99), mean })
    }
}

/// Durations since the start, in client-go's buckets: up to 10 ns, up to 100 ns, and so on to 1,000 s, and the rest.
#[derive(Clone, Debug, Default)]
pub(crate) struct Decades {
    pub counts: [u64; 13],
    pub sum: Duration,
}

impl Decades {
    pub fn record(&mut self, took: Duration) {
        self.counts[((took.as_nanos() as u64).saturating_sub(1).max(1).ilog10() as usize).min(12)] += 1;
        self.sum += took;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn secs(n: u64) -> Duration {
        Duration::from_secs(n)
    }

    #[test]
    fn a_meter_forgets_what_is_older_than_its_history() {
        let mut meter = Meter::new(secs(0));
        meter.add(secs(0), 3);
        meter.add(secs(2), 6);
        assert_eq!(
            meter.flow(secs(3)),
            Flow { total: Some(9), per_second: Some(3.0), history: vec![3, 0, 6], peak: Some(6) }
        );
        assert_eq!(
            meter.flow(secs(500)),
            Flow { total: Some(9), per_second: Some(0.0), history: vec![0; 60], peak: Some(6) }
        );
    }

    #[test]
    fn a_gauge_holds_its_level_through_quiet_seconds() {
        let mut gauge = Gauge::new(secs(0));
        gauge.set(secs(1), 5);
        gauge.set(secs(4), 2);
        assert_eq!(gauge.history(secs(6)), [0, 5, 5, 5, 2, 2]);
    }

    #[test]
    fn timings_follow_a_change() {
        let mut timings = Timings::new();
        assert_eq!(timings.percentiles(), None);
        timings.record(secs(1), secs(9));
        timings.record(secs(40), Duration::from_micros(100));
        assert_eq!(timings.percentiles().unwrap().p99, Duration::from_micros(100));
    }
}
