//! How a listener is set up.

use super::backlog::Policy;
use std::time::Duration;

/// How a listener is set up. A `&str` converts into the defaults under that name.
#[derive(Clone, Debug)]
#[must_use]
pub struct ListenerOptions {
    pub(in crate::informer) name: String,
    pub(super) resync: Option<Duration>,
    pub(super) policy: Policy,
    pub(super) limit: Option<usize>,
}

impl ListenerOptions {
    /// A buffering listener with the informer's resync period. A name that is taken gets a number.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), resync: None, policy: Policy::default(), limit: None }
    }

    /// Its own resync period. Zero is off, and anything else is at least a second.
    pub fn resync(self, period: Duration) -> Self {
        Self { resync: Some(period), ..self }
    }

    /// Its backlog policy.
    pub fn policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    /// The backlog, without initial adds, at which `buffer` coalesces (100,000) or `block` stalls (256). Both
    /// also do so when the waiting objects take 256 MiB, unless the limit is `usize::MAX`.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    pub(super) fn effective_limit(&self) -> usize {
        self.limit.unwrap_or(if self.policy == Policy::Block { 256 } else { 100_000 }).max(1)
    }
}

impl From<&str> for ListenerOptions {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}
