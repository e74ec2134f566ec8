//! What the names in a goroutine's stack say: whose code it is, and what it waits on.

/// What lies between a listener and the user's own code, and beneath that code.
const FRAMEWORK: [&str; 4] =
    ["k8s.io/client-go/", "k8s.io/apimachinery/", "sigs.k8s.io/controller-runtime/", "golang.org/x/"];
/// A module's own path need have no dot, so the standard library is known by name.
const STANDARD: &str = "bufio bytes compress context crypto database encoding fmt internal io log maps math net os \
                        reflect regexp runtime slices sort strconv strings sync syscall text time vendor";
/// Part of a frame's name, or of a dump's state, and what the goroutine then waits on.
const WAITS: [(&str, Wait); 14] = [
    ("net/http.", Wait::Http),
    ("x/net/http2.", Wait::Http),
    ("rate.(*Limiter)", Wait::RateLimiter),
    ("time.Sleep", Wait::Sleep),
    ("Mutex", Wait::Mutex),
    ("WaitGroup", Wait::Group),
    ("sync.(*Cond)", Wait::Condition),
    ("runtime_pollWait", Wait::Io),
    ("runtime.chan", Wait::Channel),
    ("runtime.select", Wait::Channel),
    ("runtime.block", Wait::Channel),
    ("chan ", Wait::Channel),
    ("select", Wait::Channel),
    ("syscall", Wait::SystemCall),
];

/// What a goroutine waits on.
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

impl Wait {
    /// What the innermost frames' names say, if anything.
    pub fn among(clues: &[&str]) -> Option<Self> {
        WAITS.iter().find(|(clue, _)| clues.iter().any(|text| text.contains(clue))).map(|(_, what)| *what)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Http => "an HTTP request",
            Self::RateLimiter => "a rate limiter",
            Self::Sleep => "a sleep",
            Self::Mutex => "a mutex",
            Self::Group => "a WaitGroup",
            Self::Condition => "a condition",
            Self::Io => "I/O",
            Self::Channel => "a channel",
            Self::SystemCall => "a system call",
        }
    }

    /// Whether only another goroutine can end the wait, so that it may never end.
    pub fn may_deadlock(self) -> bool {
        matches!(self, Self::Mutex | Self::Channel | Self::Group | Self::Condition)
    }
}

pub(crate) fn is_standard(function: &str) -> bool {
    let first = function.split(['/', '.']).next();
    STANDARD.split_whitespace().any(|package| Some(package) == first)
}

/// Whether a function, or a package's path with a `/` after it, is the user's own.
pub(crate) fn is_own(name: &str) -> bool {
    !is_standard(name) && !FRAMEWORK.iter().any(|path| name.contains(path))
}

pub(crate) fn is_closure(function: &str) -> bool {
    function.rsplit('.').next().is_some_and(|last| last.trim_start_matches("func").parse::<u32>().is_ok())
}

/// A function's name with its package, but not the package's path.
pub(crate) fn short(function: &str) -> &str {
    function.rsplit('/').next().unwrap_or(function).trim_end_matches("-fm")
}
