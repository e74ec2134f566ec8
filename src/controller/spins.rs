//! Noticing the keys whose reconciles keep asking to run again at once.

use std::collections::HashMap;
use std::time::Duration;

use super::outcome::Outcome;
use super::signs::{AT_ONCE, Spin};
use crate::object::Key;

const LEAST_LENGTH: Duration = Duration::from_secs(3);
const LEAST_RATE: f64 = 4.0;

/// By key, since when it has asked for that without a break, and how often.
#[derive(Default)]
pub(super) struct Spins(HashMap<Key, (Duration, u64)>);

impl Spins {
    /// `outcome` is none after an error.
    pub fn note(&mut self, key: &Key, outcome: Option<&Outcome>, now: Duration) {
        match outcome {
            Some(Outcome::RequeueAfter(delay)) if *delay <= AT_ONCE => {
                self.0.entry(key.clone()).or_insert((now, 0)).1 += 1
            }
            _ => drop(self.0.remove(key)),
        }
    }

    pub fn first(&self, now: Duration) -> Option<Spin> {
        let spins = |(since, times): &(Duration, u64)| {
            let length = now.saturating_sub(*since);
            length >= LEAST_LENGTH && *times as f64 >= LEAST_RATE * length.as_secs_f64()
        };
        let keys = || self.0.iter().filter(|(_, run)| spins(run)).map(|(key, _)| key);
        Some(Spin { key: keys().min()?.to_string(), keys: keys().count(), may_be_a_ticker: false })
    }
}
