//! What all informers of one factory share.

use super::feed::Feed;
use super::witness::Witness;
use crate::intake::EncodingPool;
use crate::support::clock::Clock;
use parking_lot::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Weak};
use tokio::runtime::Handle;
use tokio::sync::Notify;

/// What all informers of a factory share.
pub(super) struct Environment {
    pub feed: Box<dyn Feed>,
    pub encoders: EncodingPool,
    /// Rung whenever the revision of an informer grows.
    pub changed: Arc<Notify>,
    pub clock: Clock,
    pub runtime: Handle,
    /// The bytes of recent changes that each informer keeps. None, until somebody looks.
    pub journal_budget: AtomicUsize,
    pub witness: Mutex<Option<Weak<dyn Witness>>>,
    /// How many informers have been made.
    pub made: AtomicUsize,
}
