//! What the rules about waiting goroutines share: saying who waits and where, and which findings are about them.

use crate::inspect::api::waits::{Job, Waiter};
use crate::inspect::api::words::{function, plural};
use crate::inspect::api::{Finding, Stage};
use crate::support::stack::GoStack;

/// Such as " in main.audit (main.go:7)". It is empty if none of the user's code is in the stack.
pub(super) fn place(stack: &GoStack) -> String {
    stack
        .place
        .as_ref()
        .map(|frame| format!(" in {} ({})", function(&frame.function), frame.position()))
        .unwrap_or_default()
}

/// Whether it is a method of client-go's cache.
pub(super) fn is_of_a_cache(function: &str) -> bool {
    function.contains("(*threadSafeMap).")
}

impl Waiter {
    /// Such as "2 workers of shop in main.audit (main.go:7)".
    pub(super) fn words(&self) -> String {
        let (noun, owner) = match &self.job {
            Job::Handler { informer, .. } => ("handler", informer),
            Job::Worker(controller) => ("worker", controller),
            Job::Informer(informer) => ("informer goroutine", informer),
            Job::Other => ("goroutine", &None),
        };
        let owner = owner.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
        format!("{}{owner}{}", plural(self.goroutines, noun), place(&self.stack))
    }

    pub(super) fn waits_for_a_cache(&self) -> bool {
        self.stack.frames.iter().any(|frame| is_of_a_cache(&frame.function))
    }

    /// Whether a finding is about what this goroutine works for.
    pub(super) fn is_subject_of(&self, finding: &Finding) -> bool {
        let is_it = |name: &Option<String>| name.as_ref().is_none_or(|name| *name == finding.resource);
        match &self.job {
            Job::Handler { informer, name } => is_it(informer) && finding.subject == *name,
            Job::Worker(Some(controller)) => finding.controller.as_ref() == Some(controller),
            Job::Worker(None) => [Stage::Reconciler, Stage::Workqueue].contains(&finding.stage),
            Job::Informer(informer) => {
                is_it(informer) && finding.controller.is_none() && finding.stage != Stage::Handler
            }
            Job::Other => false,
        }
    }
}

/// Those with the same job at the same line become one. The order is always the same.
pub(super) fn merged<'a>(waiters: impl Iterator<Item = &'a Waiter>) -> Vec<Waiter> {
    let mut all: Vec<Waiter> = waiters.cloned().collect();
    all.sort_by(|a, b| (&a.job, &a.stack.place).cmp(&(&b.job, &b.stack.place)));
    all.dedup_by(|other, kept| {
        let is_alike = (&other.job, &other.stack.place) == (&kept.job, &kept.stack.place);
        kept.goroutines = kept.goroutines.saturating_add(if is_alike { other.goroutines } else { 0 });
        is_alike
    });
    all
}
