//! Where handlers and workers were at the last looks. One look can catch them anywhere; many show where the time goes.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::inspect::api::words;
use crate::support::stack::{GoStack, StackFrame};

const KEPT: Duration = Duration::from_secs(6);

/// The stacks of one handler, or of one controller's workers, oldest first.
#[derive(Default)]
pub(crate) struct StackSamples(VecDeque<(Duration, GoStack)>);

/// The frame of the user's own code that most of some samples were in.
pub(crate) struct MostSampledFrame<'a> {
    place: &'a StackFrame,
    stack: &'a GoStack,
    times: usize,
    of: usize,
}

impl StackSamples {
    pub fn add(&mut self, now: Duration, stacks: impl IntoIterator<Item = GoStack>) {
        self.0.retain(|(at, _)| now < *at + KEPT);
        self.0.extend(stacks.into_iter().map(|stack| (now, GoStack { frames: Vec::new(), ..stack })));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn most_sampled(&self) -> Option<MostSampledFrame<'_>> {
        MostSampledFrame::among(self.0.iter().map(|(_, stack)| stack))
    }
}

impl<'a> MostSampledFrame<'a> {
    pub fn among(stacks: impl Iterator<Item = &'a GoStack>) -> Option<Self> {
        let mut by_place = BTreeMap::<Option<&StackFrame>, Vec<&GoStack>>::new();
        let mut of = 0;
        for stack in stacks {
            by_place.entry(stack.place.as_ref()).or_default().push(stack);
            of += 1;
        }
        by_place.remove(&None);
        let seen = by_place.into_values().max_by_key(Vec::len)?;
        // On its way in or out of a call, a stack tells less.
        let stack = seen.iter().max_by_key(|stack| (stack.api_call.is_some(), stack.waits_on.is_some()))?;
        Some(Self { place: stack.place.as_ref()?, stack, times: seen.len(), of })
    }

    /// Whether a good part of the time goes into requests to the API server.
    pub fn calls_the_server(&self) -> bool {
        self.stack.api_call.is_some() && 3 * self.times >= self.of
    }

    /// Such as "in main.audit (main.go:7), waiting on a mutex".
    pub fn words(&self) -> String {
        let doing = match (&self.stack.api_call, &self.stack.waits_on) {
            (Some(call), _) => format!(", calling the API server with {call}"),
            (None, Some(what)) => format!(", waiting on {what}"),
            (None, None) => String::new(),
        };
        let share =
            if self.times < self.of { format!(", in {} of {} samples", self.times, self.of) } else { String::new() };
        format!("in {} ({}){doing}{share}", words::function(&self.place.function), self.place.position())
    }
}
