//! What a goroutine waits on.

use super::GoStack;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wait {
    Http,
    RateLimiter,
    Sleep,
    Mutex,
    /// A `sync.WaitGroup`.
    Group,
    Condition,
    Io,
    Channel,
    SystemCall,
}

const LABELS: [(Wait, &str); 9] = [
    (Wait::Http, "an HTTP request"),
    (Wait::RateLimiter, "a rate limiter"),
    (Wait::Sleep, "a sleep"),
    (Wait::Mutex, "a mutex"),
    (Wait::Group, "a WaitGroup"),
    (Wait::Condition, "a condition"),
    (Wait::Io, "I/O"),
    (Wait::Channel, "a channel"),
    (Wait::SystemCall, "a system call"),
];

impl Wait {
    /// How a [`GoStack`] names it.
    pub fn label(self) -> &'static str {
        LABELS.iter().find(|(wait, _)| *wait == self).map_or("", |(_, label)| label)
    }

    /// Whether only another goroutine can end the wait, so that it may never end.
    pub fn may_deadlock(self) -> bool {
        matches!(self, Self::Mutex | Self::Channel | Self::Group | Self::Condition)
    }
}

impl GoStack {
    pub(crate) fn wait(&self) -> Option<Wait> {
        let found = LABELS.iter().find(|(_, label)| Some(*label) == self.waits_on.as_deref());
        found.map(|(wait, _)| *wait)
    }
}
