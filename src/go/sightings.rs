//! Where handlers and workers were at the last looks. One look can catch them anywhere; many show where the time goes.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::stacks::short;
use crate::inspect::api::{Finding, GoStack};

const KEPT: Duration = Duration::from_secs(6);
/// For how long requests have to have waited in the rate limiter at every look.
const LIMITED: Duration = Duration::from_secs(4);

const READ_FROM_THE_CACHE: &str = "Read from the cache: use the manager's client or a lister, with an index \
    for the field. A handler should only work out keys, and leave every request to the reconcile.";

/// The stacks of one handler, or of one controller's workers, oldest first.
#[derive(Default)]
pub(crate) struct Sightings(VecDeque<(Duration, GoStack)>);

/// The place where most of the sightings were.
pub(crate) struct Haunt<'a> {
    pub stack: &'a GoStack,
    pub times: usize,
    pub of: usize,
}

impl Sightings {
    pub fn add(&mut self, now: Duration, stacks: impl IntoIterator<Item = GoStack>) {
        self.0.retain(|(at, _)| now < *at + KEPT);
        self.0.extend(stacks.into_iter().map(|stack| (now, GoStack { frames: Vec::new(), ..stack })));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn haunt(&self) -> Option<Haunt<'_>> {
        Haunt::among(self.0.iter().map(|(_, stack)| stack))
    }
}

impl<'a> Haunt<'a> {
    pub fn among(stacks: impl Iterator<Item = &'a GoStack>) -> Option<Self> {
        let mut by_place = BTreeMap::<Option<&str>, Vec<&GoStack>>::new();
        let mut of = 0;
        for stack in stacks {
            by_place.entry(stack.place.as_deref()).or_default().push(stack);
            of += 1;
        }
        by_place.remove(&None);
        let seen = by_place.into_values().max_by_key(Vec::len)?;
        // On its way in or out of a call, a stack tells less.
        let stack = seen.iter().max_by_key(|stack| (stack.api_call.is_some(), stack.waits_on.is_some()))?;
        Some(Self { stack, times: seen.len(), of })
    }

    /// Whether a good part of the time goes into requests to the API server.
    pub fn calls_the_server(&self) -> bool {
        self.stack.api_call.is_some() && 3 * self.times >= self.of
    }

    /// Such as "in main.audit (main.go:7), waiting on a mutex".
    pub fn words(&self) -> String {
        let place = self.stack.place.as_deref().unwrap_or_default();
        let (function, line) = place.split_once("  ").unwrap_or((place, ""));
        let doing = match (&self.stack.api_call, &self.stack.waits_on) {
            (Some(call), _) => format!(", calling the API server with {call}"),
            (None, Some(what)) => format!(", waiting on {what}"),
            (None, None) => String::new(),
        };
        let share =
            if self.times < self.of { format!(", in {} of {} samples", self.times, self.of) } else { String::new() };
        format!("in {} ({line}){doing}{share}", short(function))
    }

    /// Gives a finding about a handler the advice that fits this place.
    pub fn advise(&self, finding: &mut Finding) {
        if self.calls_the_server() {
            finding.calls_the_server = true;
            READ_FROM_THE_CACHE.clone_into(&mut finding.advice);
        }
    }

    /// Adds the place to a finding about a controller whose workers are all busy, or stuck.
    pub fn add_to(&self, finding: &mut Finding) {
        if ["workers-saturated", "reconcile-stuck"].contains(&finding.id.as_str()) {
            finding.message += &format!(" Its workers are {}.", self.words());
        }
    }
}

/// Whether requests keep waiting in the client's rate limiter.
#[derive(Default)]
pub(crate) struct Limiter {
    since: Option<Duration>,
}

impl Limiter {
    /// Gives the number of goroutines that wait back, once there have been some for seconds.
    pub fn look(&mut self, now: Duration, waiting: usize) -> Option<usize> {
        self.since = (waiting > 0).then(|| self.since.unwrap_or(now));
        self.since.filter(|since| now >= *since + LIMITED).map(|_| waiting)
    }
}
