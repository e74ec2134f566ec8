//! `watch-failing`: a list or watch is refused, or keeps failing.

use super::Case;
use super::NEWS;
use crate::inspect::api::{Finding, Stage};

use crate::cluster::FailureKind;
use crate::intake::Reason;

pub(super) fn check(case: &Case<'_>) -> Option<Finding> {
    use FailureKind::{Expired, Forbidden, NotServed, Rejected, Silent, TooLarge, Unauthorized};
    let reflector = &case.informer.reflector;
    let error = reflector.error.as_ref().filter(|error| ![Silent, Expired, TooLarge].contains(&error.kind))?;
    // A refusal will not go away by itself; anything else gets a few tries.
    let tries = reflector
        .history
        .iter()
        .rev()
        .take_while(|attempt| !matches!(attempt.why(), Some(Reason::Listed | Reason::WatchClosed)));
    let tries: u64 = tries.filter(|attempt| case.now < attempt.at + NEWS).map(|attempt| attempt.times).sum();
    let holds = tries >= 2 || [Forbidden, NotServed, Rejected, Unauthorized].contains(&error.kind);
    let advice = match error.kind {
        Forbidden => "Grant list and watch on this type, or narrow the scope to a namespace that is allowed.",
        _ => "The cache is not current until this ends. The reflector keeps trying.",
    };
    holds.then(|| Finding::new("watch-failing", Stage::Reflector, &case.informer.name, error.to_string(), advice))
}
