//! The measures that several rules take.

use std::time::Duration;

use crate::controller::ControllerStats;
use crate::controller::seen::WakeCause;
use crate::inspect::api::words::count;
use crate::support::meter::Flow;

/// An index or transform that takes less than this is busy only because much is arriving.
pub(super) const SLOW: Duration = Duration::from_micros(500);

/// How long something that happened once stays a finding.
pub(super) const NEWS: Duration = Duration::from_secs(60);

pub(super) fn is_part_of_kubernetes(manager: &str) -> bool {
    ["kubelet", "kube-controller-manager", "kube-scheduler", "kube-apiserver", "k3s"].contains(&manager)
}

/// The stretch of time over which shares are worked out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Counted {
    Recently,
    SinceTheStart,
}

impl Counted {
    const RECENT_SECONDS: usize = 30;

    /// The last seconds if enough happened in them, and otherwise all time.
    pub fn enough_of(flow: &Flow, enough: u64) -> Self {
        if Self::Recently.sum(flow) >= Some(enough) { Self::Recently } else { Self::SinceTheStart }
    }

    pub fn sum(self, flow: &Flow) -> Option<u64> {
        let total = flow.total?;
        Some(if self == Self::Recently { recent(&flow.history, Self::RECENT_SECONDS) } else { total })
    }

    /// Such as `the last 38`, or `all 38`.
    pub fn words(self, number: u64) -> String {
        format!("{} {}", if self == Self::Recently { "the last" } else { "all" }, count(number))
    }
}

/// The sum of the last `seconds` of a history.
pub(super) fn recent(history: &[u64], seconds: usize) -> u64 {
    history.iter().rev().take(seconds).sum()
}

/// Whether it happened in each of the last three seconds.
pub(super) fn is_steady(flow: &Flow) -> bool {
    flow.history.iter().rev().take(3).filter(|count| **count > 0).count() == 3
}

/// How a level has grown.
#[derive(Clone, Copy)]
pub(super) struct Growth {
    pub per_second: f64,
    /// For how long.
    pub seconds: usize,
}

/// The growth of a level that rose in each third of the last 3, 9 or 30 seconds. One burst does not.
pub(super) fn steady_growth(trend: &[u64]) -> Option<Growth> {
    let before = |seconds: usize| trend.iter().rev().nth(seconds).copied().unwrap_or(0);
    let rose = |step: &usize| (0..3).all(|third| before(third * step) > before((third + 1) * step));
    let seconds = 3 * [1, 3, 10].into_iter().find(rose)?;
    Some(Growth { per_second: (before(0) - before(seconds)) as f64 / seconds as f64, seconds })
}

/// How long keys wait for a worker: the first in line so far, or else the median.
pub(super) fn key_wait(controller: &ControllerStats) -> Option<Duration> {
    controller.oldest.or(controller.wait.map(|wait| wait.p50))
}

/// How long a key takes: as measured, or else from the pace of the seconds in which keys were always waiting.
pub(super) fn time_a_key(controller: &ControllerStats) -> Option<Duration> {
    controller.work.map(|work| work.mean).or_else(|| {
        let waiting = controller.trend.iter().rev().take_while(|depth| **depth > 0).count();
        let history = &controller.reconciles.history;
        let done = &history[history.len().saturating_sub(waiting)..];
        // From the first that ended to the last, so that no reconcile counts in part.
        let first = done.iter().position(|ended| *ended > 0)?;
        let last = done.iter().rposition(|ended| *ended > 0)?;
        let ended = u32::try_from(done[first + 1..=last].iter().sum::<u64>()).ok()?;
        Duration::from_secs(((last - first) * controller.workers?) as u64).checked_div(ended)
    })
}

/// Whether one cause has woken most of a controller's keys in the last minute. A first list does not count.
pub(super) fn is_mostly_woken_by(controller: &ControllerStats, cause: WakeCause) -> bool {
    let counts = || controller.wakes.iter().flatten().filter(|count| count.cause != WakeCause::FirstList);
    let own: u64 = counts().filter(|count| count.cause == cause).map(|count| count.wakes).sum();
    own >= 3 && 2 * own > counts().map(|count| count.wakes).sum()
}
