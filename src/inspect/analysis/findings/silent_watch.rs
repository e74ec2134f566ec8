//! `silent-watch`: a request heard nothing until its deadline.

use super::Case;
use super::NEWS;
use crate::inspect::api::words::time;
use crate::inspect::api::{Finding, Stage};

use crate::cluster::FailureKind;
use crate::intake::Reason;

pub(super) fn check(case: &Case<'_>) -> Option<Finding> {
    let last = case
        .informer
        .reflector
        .history
        .last()
        .filter(|last| last.why() == Some(Reason::Failed(FailureKind::Silent)))?;
    let ago = case.now.saturating_sub(last.at);
    let message = format!(
        "A request for {} went silent past its deadline, and was made again {} ago. The cache was stale meanwhile.",
        case.informer.name,
        time(ago)
    );
    let advice = "Something between here and the server drops connections without a word. A shorter watch timeout notices sooner.";
    let holds = ago < NEWS / 2 || case.informer.reflector.error.is_some();
    holds.then(|| Finding::new("silent-watch", Stage::Reflector, &case.informer.name, message, advice))
}
