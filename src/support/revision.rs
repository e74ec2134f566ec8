//! Telling an observer that something has changed, so that it need not look while nothing does.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use tokio::sync::Notify;

/// A number that grows with every change to one thing.
pub(crate) struct Revision {
    number: AtomicU64,
    /// Shared by all the things that one observer looks at.
    changed: Arc<Notify>,
}

impl Revision {
    pub fn new(changed: Arc<Notify>) -> Self {
        Self { number: AtomicU64::new(1), changed }
    }

    pub fn advance(&self) {
        self.number.fetch_add(1, SeqCst);
        self.changed.notify_waiters();
    }

    /// It is never 0.
    pub fn get(&self) -> u64 {
        self.number.load(SeqCst)
    }
}
