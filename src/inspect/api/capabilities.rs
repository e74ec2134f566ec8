//! What a source can tell and do. Views and "not judged" follow from this, and never from the kind of the source.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One kind of evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Capability {
    /// It is watched as time passes, so it has rates and trends.
    Rates,
    /// The informers themselves: their caches, queues, backlogs and resync timers.
    Informers,
    /// It computes indexes that the viewer adds, even if it takes no other command.
    AddedIndexes,
    /// The depths of workqueues, and how busy their workers are.
    Workqueues,
    /// How many reconciles fail.
    Failures,
    /// Workqueues in which one key can pass another.
    Priorities,
    /// The keys in workqueues, with their ages and failures.
    Keys,
    /// How long keys waited, and how long reconciles took.
    WorkTimes,
    /// Where handlers and workers are.
    Stacks,
    /// Whether the process is stopped, or held back by its CPU limit.
    ProcessState,
    /// Every change to the cached objects.
    Events,
    /// The fields that those changes wrote.
    ChangedFields,
    /// A second view of the cached objects, from the server.
    Comparison,
    /// The same for the objects' contents.
    ContentComparison,
    /// The program's requests to the API server.
    Requests,
    /// The waits in the program's own rate limiter.
    RateLimiter,
    /// The writes that got 409 Conflict.
    Conflicts,
    /// How much of a Go program's heap its caches hold.
    Heap,
    /// How a Go program's memory grows, and whether that is only garbage.
    MemoryGrowth,
    /// Each list and watch so far, and what they brought.
    WatchHistory,
    /// How long indexes, transforms and handlers take.
    Timings,
    /// The size of the cached objects as JSON.
    Sizes,
    /// Backlogs with a limit and a policy, and handlers that may panic without ending the program.
    Policies,
}

/// How far a source has a [`Capability`]. Each text is a sentence for the user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Support {
    Full,
    /// All but what these say.
    Partial(Vec<String>),
    /// Why not, and how to get it.
    Missing(String),
    /// The faults that it would show cannot occur here, or other rules name them.
    NotApplicable,
}

/// All that a source can tell and do. It has only what it states.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Capabilities {
    /// Whether it takes [`Command`](super::Command)s.
    pub takes_commands: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    evidence: BTreeMap<Capability, Support>,
}

impl Capabilities {
    /// Whether it has this, for some of its informers at least.
    pub fn has(&self, capability: Capability) -> bool {
        matches!(self.support(capability), Support::Full | Support::Partial(_))
    }

    /// Whether it says that it lacks this. One that has not answered yet neither has nor lacks anything.
    pub fn lacks(&self, capability: Capability) -> bool {
        matches!(self.evidence.get(&capability), Some(Support::Missing(_)))
    }

    /// Why it lacks this, or where it does, in sentences.
    pub fn gaps(&self, capability: Capability) -> Vec<String> {
        match self.support(capability) {
            Support::Full | Support::NotApplicable => Vec::new(),
            Support::Partial(gaps) => gaps,
            Support::Missing(why) => vec![why],
        }
    }

    pub(crate) fn support(&self, capability: Capability) -> Support {
        let unstated = || Support::Missing("This source does not have the data that these rules need.".to_owned());
        self.evidence.get(&capability).cloned().unwrap_or_else(unstated)
    }

    /// A source that has stated nothing else yet.
    pub(crate) fn new(takes_commands: bool) -> Self {
        Self { takes_commands, evidence: BTreeMap::new() }
    }

    pub(crate) fn with(mut self, capabilities: &[Capability], support: Support) -> Self {
        self.evidence.extend(capabilities.iter().map(|capability| (*capability, support.clone())));
        self
    }

    pub(crate) fn without(self, capabilities: &[Capability], why: &str) -> Self {
        self.with(capabilities, Support::Missing(why.to_owned()))
    }

    /// With this, apart from what these sentences say.
    pub(crate) fn except(self, capability: Capability, gaps: Vec<String>) -> Self {
        self.with(&[capability], if gaps.is_empty() { Support::Full } else { Support::Partial(gaps) })
    }

    /// With these if `has`, and otherwise without, for this reason.
    pub(crate) fn with_if(self, has: bool, capabilities: &[Capability], why_not: &str) -> Self {
        if has { self.with(capabilities, Support::Full) } else { self.without(capabilities, why_not) }
    }
}
