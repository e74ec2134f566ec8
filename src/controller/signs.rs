//! What a source has seen of a workqueue's keys and workers over the last seconds, for the rules to judge.

use std::time::Duration;

/// A timer that is no longer than this is as good as none.
pub(crate) const AT_ONCE: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct QueueSigns {
    /// The keys that have been in work for seconds are no sign of a stuck reconcile: no worker has them, or their
    /// workers wait on purpose, or the workers have not been watched for long enough to tell.
    pub excuse: Option<Excuse>,
    pub never_done: Option<NeverDone>,
    pub unserved: Option<Unserved>,
    pub spin: Option<Spin>,
    pub rate_limited: Option<RateLimitedKeys>,
    /// Most of the keys that have come out of a backoff in the last seconds have not failed again.
    pub retries_succeed: bool,
    /// Many have come out, and nearly all have failed again.
    pub retries_fail: bool,
    /// The rate limiter has counted more failures than reconciles have ended, so its counts are not those of failures.
    pub may_count_adds_as_failures: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(feature = "tui"), expect(dead_code, reason = "only a Go program's stacks tell"))]
pub(crate) enum Excuse {
    TooSoon,
    NoWorkerHasThem,
    DeliberateWait,
}

/// Keys that stay in work, though no worker has them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NeverDone {
    pub keys: Vec<String>,
    /// How many of them have been added again.
    pub due_again: usize,
    pub workers: usize,
}

/// Keys wait, and no worker asks for them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Unserved {
    pub length: Duration,
    /// How many goroutines are known to have taken a key.
    pub workers: usize,
    /// Whether a key has been taken now and then meanwhile.
    pub is_served_at_times: bool,
}

/// A key that comes straight back, with no event and no error.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spin {
    pub key: String,
    /// How many keys do so.
    pub keys: usize,
    /// Nothing but its workers' idle time would show that something else adds it.
    pub may_be_a_ticker: bool,
}

/// Keys that wait in the rate limiter, and that succeed when they get out.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RateLimitedKeys {
    pub keys: usize,
    /// The time until the last one is due.
    pub longest: Duration,
    /// Whether keys are known to have gone into the limiter without a reconcile before that.
    pub come_from_elsewhere: bool,
}
