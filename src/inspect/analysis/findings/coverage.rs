//! What the findings of a source do not cover. "No findings" is only ever said beside this.

use std::time::Duration;

use super::catalogue::RULES;
use super::rule::{Check, LONGEST_RULE_TIME, Rule};
use crate::inspect::api::words::time;
use crate::inspect::api::{Capabilities, Capability, Snapshot, Support};

/// The rules that this source cannot judge however long it is watched, with a line for each reason.
pub fn not_judged(snapshot: &Snapshot) -> Vec<String> {
    let mut by_reason: Vec<(String, Vec<String>)> = Vec::new();
    for rule in RULES {
        // A stack or a line of a log can prove a fault that could not have been ruled out.
        let has_found = snapshot.findings.iter().chain(&snapshot.cleared).any(|finding| finding.id == rule.id);
        let name = format!("{}{}", rule.id, if has_found { " (beyond what was found)" } else { "" });
        for reason in reasons(rule, &snapshot.capabilities) {
            match by_reason.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, names)) => names.push(name.clone()),
                None => by_reason.push((reason, vec![name.clone()])),
            }
        }
    }
    by_reason.into_iter().map(|(reason, ids)| format!("{}. {reason}", ids.join(", "))).collect()
}

/// The first thing that it lacks altogether, or else each part that is left out.
fn reasons(rule: &Rule, capabilities: &Capabilities) -> Vec<String> {
    let needs = || rule.needs.iter().copied();
    match needs().find(|need| !capabilities.has(*need)) {
        _ if needs().any(|need| capabilities.support(need) == Support::NotApplicable) => Vec::new(),
        Some(missing) => capabilities.gaps(missing),
        None => needs().flat_map(|need| capabilities.gaps(need)).collect(),
    }
}

/// Names the rules that this source can judge, and that have not had the time that they need.
pub fn too_soon(snapshot: &Snapshot, watched: Duration) -> Option<String> {
    let has = |need: &Capability| snapshot.capabilities.has(*need);
    let has_a_subject = |check: &Check| match check {
        Check::Listener(_) => snapshot.informers.iter().any(|informer| !informer.listeners.is_empty()),
        Check::Informer(_) | Check::Writes(_) | Check::Comparison(_) | Check::Whole(_) => {
            !snapshot.informers.is_empty()
        }
        Check::Controller(_) => !snapshot.controllers.is_empty(),
        Check::Program(_) => snapshot.process.is_some(),
    };
    let applies = |rule: &&&Rule| rule.needs.iter().all(has) && rule.checks.iter().any(has_a_subject);
    let ids: Vec<&str> =
        RULES.iter().filter(applies).filter(|rule| watched < rule.needs_time).map(|rule| rule.id).collect();
    let needed = time(LONGEST_RULE_TIME);
    (has(&Capability::Rates) && !ids.is_empty()).then(|| {
        format!("The source was watched for under {needed} (--after), too briefly to judge: {}.", ids.join(", "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_that_states_nothing_has_judged_nothing() {
        let lines = not_judged(&Snapshot::default()).join("\n");
        assert!(RULES.iter().all(|rule| lines.contains(rule.id)), "{lines}");
    }
}
