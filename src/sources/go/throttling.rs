//! How much of the time a process is held back by its CPU limit.

use std::collections::VecDeque;
use std::time::Duration;

use kinformer_go_informers::CpuLimit;
use serde::{Deserialize, Serialize};

const WINDOW: Duration = Duration::from_secs(4);

/// The time of each survey in the window and of one before it, with the throttled time so far.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Throttling(VecDeque<(Duration, Duration)>);

impl Throttling {
    /// The share of the last seconds. It is unknown until they have all been seen.
    pub fn look(&mut self, limit: Option<CpuLimit>, now: Duration) -> Option<f64> {
        let Some(CpuLimit { throttled, .. }) = limit else {
            self.0.clear();
            return None;
        };
        self.0.push_back((now, throttled));
        while self.0.get(1).is_some_and(|(at, _)| *at + WINDOW <= now) {
            self.0.pop_front();
        }
        let (then, earlier) = self.0.front().filter(|(at, _)| *at + WINDOW <= now)?;
        Some(throttled.saturating_sub(*earlier).div_duration_f64(now - *then).min(1.0))
    }
}
