//! Which finding explains which. A cause comes first, and what follows from it points to it.

use super::catalogue::{RULES, rule_of};
use super::rule::{Link, Rank, Symptom};
use super::waiting_for_sync;
use crate::inspect::api::{Finding, Snapshot};

/// Puts a snapshot's findings in order. Doing it again, with more findings, is harmless.
pub(crate) fn arrange(snapshot: &mut Snapshot) {
    let mut all = snapshot.findings.clone();
    let position = |finding: &Finding| RULES.iter().position(|rule| rule.id == finding.id);
    all.sort_by_cached_key(|finding| {
        (rank(finding, snapshot), position(finding), finding.resource.clone(), finding.subject.clone())
    });
    let cause_of = |effect: &Finding| all.iter().position(|cause| explains(cause, effect, snapshot));
    let causes: Vec<Option<usize>> = all.iter().map(cause_of).collect();
    let root_of = |at: usize| std::iter::successors(Some(at), |at| causes[*at]).take(all.len()).last().unwrap_or(at);
    let mut order: Vec<(usize, usize)> = (0..all.len()).map(|at| (root_of(at), at)).collect();
    order.sort_by_key(|(root, at)| (*root, root != at, *at));
    let pointing = |(root, at): (usize, usize)| {
        let mut finding = all[at].clone();
        if root != at {
            let cause = &all[root];
            finding.advice = match waiting_for_sync::gives_as_its_reason(cause, &finding) {
                true => format!("This is the reason for {} ({}), which says what to do.", cause.id, cause.subject),
                false => format!("This is caused by {} ({}). Fix that first.", cause.id, cause.subject),
            };
            finding.caused_by = Some(cause.id.clone());
        }
        finding
    };
    snapshot.findings = order.into_iter().map(pointing).collect();
}

fn rank(finding: &Finding, snapshot: &Snapshot) -> Rank {
    rule_of(&finding.id).map_or(Rank::Fault, |rule| (rule.rank)(finding, snapshot))
}

fn explains(cause: &Finding, effect: &Finding, snapshot: &Snapshot) -> bool {
    let mut symptoms = rule_of(&cause.id).into_iter().flat_map(|rule| rule.explains);
    symptoms.any(|Symptom(id, follows)| *id == effect.id && follows(&Link { cause, effect, snapshot }))
}
