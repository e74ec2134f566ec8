//! What the rules about a slow handler share: what it explains, and saying where it is.

use super::rule::{Link, Symptom};
use super::time_spent::{calls_the_server, main_step, mostly_computes, steps_in_words};
use crate::inspect::analysis::profiles::{ProfiledHandler, Profiles};
use crate::inspect::api::{Finding, Stage};
use crate::support::time_profile::TimeProfile;

const ONLY_ENQUEUE: &str = "Meanwhile its backlog grows without limit. Let the handler only put a key on a workqueue.";
const READ_FROM_THE_CACHE: &str = "Read from the cache: use the manager's client or a lister, with an index \
    for the field. A handler should only enqueue keys, and leave every request to the reconcile.";

pub(super) const OF_A_SLOW_HANDLER: &[Symptom] = &[
    Symptom("client-throttled", |link| link.cause.calls_the_server),
    Symptom("cache-behind-server", holds_up_the_cache),
    super::memory_growing::OF_WHAT_WAITS,
];

/// Only the handler of an informer that is not shared can.
fn holds_up_the_cache(link: &Link<'_>) -> bool {
    link.is_same_type() && link.snapshot.informer(&link.cause.resource).is_some_and(|informer| informer.is_unshared)
}

/// Gives a finding about a handler the advice that fits its kind of time.
pub(super) fn advise(finding: &mut Finding, profile: &TimeProfile) {
    if calls_the_server(profile) {
        finding.calls_the_server = true;
        READ_FROM_THE_CACHE.clone_into(&mut finding.advice);
    } else if let Some(step) = main_step(profile).filter(|_| mostly_computes(profile)) {
        finding.advice = format!(
            "The handler is on the CPU. Make {} cheaper, for example with an index instead of a scan, or leave that work to the reconcile.",
            step.function()
        );
    }
}

/// A finding for each handler in the profiles of which `judge` has something to say.
pub(super) fn in_profiles(
    id: &str,
    profiles: &Profiles<'_>,
    judge: impl Fn(&str, &ProfiledHandler<'_>) -> Option<String>,
) -> Vec<Finding> {
    let finding = |(function, handler): (&&str, &ProfiledHandler<'_>)| {
        let mut message = judge(function, handler)?;
        let profile = handler.time_profile(profiles.samples);
        message += &steps_in_words(Some(&profile));
        if handler.last()?.holds_the_queue {
            message += " Its informer is not shared, so it holds up the delta queue and the cache too.";
        }
        let mut finding = Finding::new(id, Stage::Handler, function, message, ONLY_ENQUEUE);
        advise(&mut finding, &profile);
        Some(finding)
    };
    profiles.handlers.iter().filter_map(finding).collect()
}
