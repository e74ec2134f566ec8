//! Where a goroutine is, and what it waits on.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Where a goroutine is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GoStack {
    /// What it waits on.
    pub waits_on: Option<Wait>,
    /// The innermost frame of the user's own code.
    pub place: Option<StackFrame>,
    /// The function that it calls there, if that makes a request to the API server.
    pub api_call: Option<String>,
    /// Whether it is on a CPU. If so, it may have returned from the innermost frames.
    pub is_running: bool,
    /// Whether it sleeps, polls or waits for a timer, which code does on purpose.
    pub is_timed: bool,
    /// For how long it is known not to have run at all.
    pub parked_for: Option<Duration>,
    /// Innermost first. There are none if they could not be read.
    pub frames: Vec<StackFrame>,
}

/// One call in a stack.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StackFrame {
    /// With its package's path.
    pub function: String,
    /// Without its folder.
    pub file: String,
    /// From 1.
    pub line: u64,
}

impl StackFrame {
    /// Such as `main.go:7`.
    pub fn position(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }
}

/// The function, two spaces, and its file and line.
impl fmt::Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  {}", self.function, self.position())
    }
}

/// What a goroutine waits on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "`Display` has the words for each")]
pub enum Wait {
    Http,
    RateLimiter,
    Sleep,
    Mutex,
    WaitGroup,
    Condition,
    Io,
    Channel,
    SystemCall,
}

impl Wait {
    /// Whether only another goroutine can end the wait, so that it may never end.
    pub fn may_deadlock(self) -> bool {
        matches!(self, Self::Mutex | Self::Channel | Self::WaitGroup | Self::Condition)
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Http => "an HTTP request",
            Self::RateLimiter => "a rate limiter",
            Self::Sleep => "a sleep",
            Self::Mutex => "a mutex",
            Self::WaitGroup => "a WaitGroup",
            Self::Condition => "a condition",
            Self::Io => "I/O",
            Self::Channel => "a channel",
            Self::SystemCall => "a system call",
        })
    }
}
