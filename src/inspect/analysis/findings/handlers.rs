//! What the rules about a slow handler share: what it explains, and saying where it is.

use super::rule::{Link, Symptom};
use crate::inspect::analysis::profiles::{ProfiledHandler, Profiles};
use crate::inspect::analysis::stack_samples::MostSampledFrame;
use crate::inspect::api::{Finding, Stage};

const ONLY_ENQUEUE: &str = "Meanwhile its backlog grows without limit. Let the handler only put a key on a workqueue.";
const READ_FROM_THE_CACHE: &str = "Read from the cache: use the manager's client or a lister, with an index \
    for the field. A handler should only work out keys, and leave every request to the reconcile.";

pub(super) const OF_A_SLOW_HANDLER: &[Symptom] = &[
    Symptom("client-throttled", |link| link.cause.calls_the_server),
    Symptom("cache-behind-server", holds_up_the_cache),
];

/// Only the handler of an informer that is not shared can.
fn holds_up_the_cache(link: &Link<'_>) -> bool {
    link.is_same_type() && link.snapshot.informer(&link.cause.resource).is_some_and(|informer| informer.is_unshared)
}

/// Gives a finding about a handler the advice that fits the place where it is.
pub(super) fn advise(finding: &mut Finding, place: Option<MostSampledFrame<'_>>) {
    if place.is_some_and(|place| place.calls_the_server()) {
        finding.calls_the_server = true;
        READ_FROM_THE_CACHE.clone_into(&mut finding.advice);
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
        let place = handler.most_sampled();
        let verb = if profiles.is_saved { "was" } else { "is" };
        message.extend(place.as_ref().map(|place| format!(" It {verb} {}.", place.words())));
        if handler.last()?.holds_the_queue {
            message += " Its informer is not shared, so it holds up the delta queue and the cache too.";
        }
        let mut finding = Finding::new(id, Stage::Handler, function, message, ONLY_ENQUEUE);
        advise(&mut finding, place);
        Some(finding)
    };
    profiles.handlers.iter().filter_map(finding).collect()
}
