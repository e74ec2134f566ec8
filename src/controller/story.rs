//! All that is known of one key of a controller.

use std::time::Duration;

use super::wakes::Wake;
use crate::object::Key;

#[derive(Clone, Debug)]
pub(crate) struct KeyStory {
    pub key: Key,
    pub is_in_work: bool,
    /// If it is in work too, it is due again.
    pub is_waiting: bool,
    /// For how long it has been in work, or else has waited, or else has been delayed.
    pub length: Option<Duration>,
    /// Whether it was so before we began to look, and so for longer than `length` says.
    pub is_older: bool,
    pub delay: Option<Delay>,
    /// In a row.
    pub failures: Option<u32>,
    pub last_error: Option<String>,
    pub priority: Option<i64>,
    /// Oldest first.
    pub wakes: Vec<Wake>,
}

/// An add that is to come.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Delay {
    pub ready_in: Duration,
    /// Whether it is a backoff after a failure, and not a timer.
    pub is_backoff: Option<bool>,
}

impl KeyStory {
    /// Of a key that is not in the workqueue.
    pub fn idle(key: Key) -> Self {
        Self {
            key,
            is_in_work: false,
            is_waiting: false,
            length: None,
            is_older: false,
            delay: None,
            failures: None,
            last_error: None,
            priority: None,
            wakes: Vec::new(),
        }
    }

    pub fn is_idle(&self) -> bool {
        !self.is_in_work && !self.is_waiting && self.delay.is_none()
    }
}
