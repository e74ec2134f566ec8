//! What goroutine profiles, dumps and client-go's log show of a program's handlers and workers, for the rules to judge.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::inspect::api::words::{count, plural, time};
use crate::support::stack::{GoStack, Wait};
use crate::support::time_profile::{CallPath, SampledPath, TimeProfile};

/// How many profiles are about three seconds of a running program.
pub(crate) const SUSTAINED: usize = 12;
/// No program has more goroutines, whatever a file says.
const MOST_ALIKE: usize = 1 << 26;

/// Goroutines that are in a handler, or in a reconcile.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Busy {
    /// The user's outermost function.
    pub function: String,
    /// If that is a closure, the function of its own package that it is in.
    pub called: Option<String>,
    pub count: usize,
    /// For how long, which only a dump tells.
    pub minutes: Option<u64>,
    /// It waits on a nil channel or in an empty `select`.
    pub never_wakes: bool,
    /// An informer that is not shared calls its handler from the delta queue.
    pub holds_the_queue: bool,
    pub stack: GoStack,
    pub path: Arc<CallPath>,
}

impl Busy {
    /// Whether only another goroutine can let it go on.
    pub fn is_held(&self) -> bool {
        self.stack.waits_on.is_some_and(Wait::may_deadlock)
    }
}

/// The samples that are judged: the last seconds of a running program, or all that a file has.
#[derive(Default)]
pub(crate) struct Profiles<'a> {
    pub samples: usize,
    pub is_saved: bool,
    /// In the last saved dump, how many goroutines wait in client-go's rate limiter.
    pub rate_limited: Option<usize>,
    /// In that dump, an informer that is in an index function.
    pub indexing: Option<&'a GoStack>,
    /// By the handler's name.
    pub handlers: BTreeMap<&'a str, ProfiledHandler<'a>>,
    /// By the user's outermost function.
    pub workers: BTreeMap<&'a str, ProfiledWorkers<'a>>,
}

/// A handler's goroutines in each sample in which it was at work, by the sample's age: 0 is the newest.
#[derive(Default)]
pub(crate) struct ProfiledHandler<'a>(pub BTreeMap<usize, Vec<&'a Busy>>);

impl<'a> ProfiledHandler<'a> {
    /// Of the goroutines in the newest sample, the one that has waited longest.
    pub fn last(&self) -> Option<&'a Busy> {
        self.0.values().next()?.iter().copied().max_by_key(|busy| busy.minutes)
    }

    /// Whether it was at work in nearly all samples, and they are enough to tell.
    pub fn is_always_busy(&self, profiles: &Profiles<'_>) -> bool {
        // A request is so slow beside a handler's proper work that one sight of it is telling.
        let least = match self.last() {
            _ if !profiles.is_saved => SUSTAINED,
            Some(last) if last.stack.api_call.is_some() => 1,
            _ => 3,
        };
        profiles.samples >= least && self.0.len() >= profiles.samples - profiles.samples / SUSTAINED
    }

    pub fn time_profile(&self, samples: usize) -> TimeProfile {
        let busy_share = (samples > 1).then(|| self.0.len() as f64 / samples as f64);
        time_profile(self.0.values().flatten().copied(), samples, busy_share)
    }
}

/// The busy workers that run one function.
#[derive(Default)]
pub(crate) struct ProfiledWorkers<'a> {
    /// A stack does not name its controller, so this is inferred.
    pub controller: Option<&'a str>,
    /// Each with the age of its sample, the newest first.
    pub seen: Vec<(usize, &'a Busy)>,
}

/// The profile of some goroutines that were seen in so many dumps or goroutine profiles.
pub(crate) fn time_profile<'a>(
    seen: impl Iterator<Item = &'a Busy>,
    samples: usize,
    busy_share: Option<f64>,
) -> TimeProfile {
    let path = |busy: &Busy| SampledPath {
        path: busy.path.clone(),
        samples: busy.count.min(MOST_ALIKE) as u64,
        seconds: busy.count as f64,
    };
    let profile = TimeProfile { paths: seen.map(path).collect(), busy_share, ..TimeProfile::default() };
    TimeProfile { samples: profile.busy_samples().max(samples as u64), ..profile }
}

/// What client-go logs, at `-v=2`, of handlers and delta queues that are slow.
#[derive(Default)]
pub(crate) struct SlowCallLog {
    pub handlers: BTreeMap<String, SlowCalls>,
    /// By their types, which only newer versions name.
    pub queues: BTreeMap<Option<String>, SlowCalls>,
}

/// The slow calls of one handler, or of one delta queue.
pub(crate) struct SlowCalls {
    pub times: usize,
    pub longest: Duration,
    pub first_waiting: u64,
    pub last_waiting: u64,
    pub most_waiting: u64,
}

impl SlowCalls {
    pub fn words(&self) -> String {
        plural(self.times, "slow call")
    }

    pub fn levels(&self, level: &str) -> String {
        let [first, most, last] = [self.first_waiting, self.most_waiting, self.last_waiting].map(count);
        match self.times {
            1 => format!("It took {}, with a {level} of {last}.", time(self.longest)),
            _ => format!(
                "The longest took {}. The {level} was {first} at first, {most} at most, and {last} at last.",
                time(self.longest)
            ),
        }
    }
}
