//! `silent-watch`: a request heard nothing until its deadline.

use super::case::Case;
use super::measures::NEWS;
use super::rule::{Check, Rule};
use crate::cluster::FailureKind;
use crate::inspect::api::words::time;
use crate::inspect::api::{Capability, Finding, Stage};
use crate::intake::Reason;

const ID: &str = "silent-watch";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "A request passed its deadline in the last 30 s",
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
        "A request for {} got no data before its deadline, and was sent again {} ago. The cache was stale meanwhile.",
        case.informer.name,
        time(ago)
    );
    let advice = "Something between here and the server silently drops connections, such as a proxy or a firewall. A shorter watch timeout detects that sooner.";
    let holds = ago < NEWS / 2 || case.informer.reflector.error.is_some();
    holds.then(|| Finding::new(ID, Stage::Reflector, &case.informer.name, message, advice))
}
