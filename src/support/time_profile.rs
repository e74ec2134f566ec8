//! Where the time of some goroutines goes, from samples of their stacks.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::stack::Wait;

/// A wall-clock profile of one handler, one controller's workers, or one informer's own goroutines.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TimeProfile {
    /// All samples: idle, busy and lost.
    pub samples: u64,
    /// Those whose stacks could not be read.
    pub lost: u64,
    /// The share of the time in which the goroutines were at work. One dump does not tell.
    pub busy_share: Option<f64>,
    /// The time that it covers. Saved dumps do not tell.
    pub length: Option<Duration>,
    /// Whether the program is being held back by its CPU limit.
    pub is_throttled: bool,
    /// The busy samples.
    pub paths: Vec<SampledPath>,
}

/// The samples that had the same stack and state.
#[derive(Clone, Debug, PartialEq)]
pub struct SampledPath {
    /// What they had.
    pub path: Arc<CallPath>,
    /// How many they are.
    pub samples: u64,
    /// The time that they stand for, which shares go by. Without a `length`, each sample counts as a second.
    pub seconds: f64,
}

/// A busy goroutine's calls, and what it does in the last one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CallPath {
    /// Outermost first.
    pub frames: Vec<Arc<ProfileFrame>>,
    /// The position of the innermost frame of the user's own code.
    pub place: Option<usize>,
    /// What kind of time it is.
    pub kind: TimeKind,
    /// The function that the user's code calls, if that makes a request to the API server.
    pub api_call: Option<String>,
    /// The goroutine has been at the last frame's line, and may since have gone on without a trace.
    pub may_have_gone_on: bool,
}

/// One call in a [`CallPath`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct ProfileFrame {
    /// With its package's path.
    pub function: String,
    /// With its folder.
    pub path: String,
    /// From 1.
    pub line: u64,
    /// Whether it is in Go's standard library, client-go or controller-runtime.
    pub is_framework: bool,
}

/// What a busy goroutine's time is spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "`Display` has the words for each")]
pub enum TimeKind {
    OnCpu,
    Runnable,
    Collector,
    ApiServer,
    ApiRateLimiter,
    Waiting(Wait),
    OtherWait,
}

impl ProfileFrame {
    /// Without its folder.
    pub fn file(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Such as `main.go:7`.
    pub fn position(&self) -> String {
        format!("{}:{}", self.file(), self.line)
    }
}

impl TimeKind {
    /// Whether the goroutine has work to compute, on a CPU or in line for one.
    pub fn needs_a_cpu(self) -> bool {
        matches!(self, Self::OnCpu | Self::Runnable | Self::Collector)
    }
}

impl fmt::Display for TimeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OnCpu => f.write_str("on the CPU"),
            Self::Runnable => f.write_str("waiting for a CPU"),
            Self::Collector => f.write_str("held up by the garbage collector"),
            Self::ApiServer => f.write_str("waiting on the API server"),
            Self::ApiRateLimiter => f.write_str("waiting in the client's rate limiter"),
            Self::Waiting(what) => write!(f, "waiting on {what}"),
            Self::OtherWait => f.write_str("waiting in another call"),
        }
    }
}
