//! `silent-watch`: a request heard nothing until its deadline.

use super::case::Case;
use super::measures::NEWS;
use super::rule::{Check, Rule, Topic};
use crate::cluster::FailureKind;
use crate::inspect::api::words::time;
use crate::inspect::api::{Capability, Finding, Stage};
use crate::intake::Reason;

const ID: &str = "silent-watch";

pub(super) static RULE: Rule = Rule {
    id: ID,
    manual: (
        Topic::Caches,
        "A request passed its deadline in the last 30 s. It cannot be known \
            [sooner](command-line.md#connecting)",
    ),
    needs: &[Capability::WatchHistory],
    lesson: Some("dropped-watch"),
    checks: &[Check::Informer(check)],
    ..Rule::PLAIN
};

fn check(case: &Case<'_>) -> Option<Finding> {
    let last = case
        .informer
        .reflector
        .history
        .as_ref()?
        .last()
        .filter(|last| last.reason == Reason::Failed(FailureKind::Silent))?;
    let ago = case.now.saturating_sub(last.at);
    let message = format!(
        "A request for {} went silent past its deadline, and was made again {} ago. The cache was stale meanwhile.",
        case.informer.name,
        time(ago)
    );
    let advice = "Something between here and the server drops connections without a word. A shorter watch timeout notices sooner.";
    let holds = ago < NEWS / 2 || case.informer.reflector.error.is_some();
    holds.then(|| Finding::new(ID, Stage::Reflector, &case.informer.name, message, advice))
}
