//! What a reconcile leads to.

use std::time::Duration;

/// What is to become of a key after a reconcile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Nothing, until the next event.
    Done,
    /// It is tried again, with backoff.
    Requeue,
    /// It is tried again after this time, or at the next event.
    RequeueAfter(Duration),
}
