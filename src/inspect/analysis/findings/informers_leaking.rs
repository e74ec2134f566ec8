//! `informers-leaking`: informers of one type are started again and again, and never stopped.

use super::board::Board;
use super::memory_growing;
use super::rule::{Check, LONGEST_RULE_TIME, Rank, Rule, Symptom};
use crate::inspect::analysis::populations::Leak;
use crate::inspect::api::words::{count, time};
use crate::inspect::api::{Capability, Finding, Snapshot, Stage};

const ID: &str = "informers-leaking";
pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "One function has started 10 informers of one type and namespace, and their number has grown steadily \
        by 5",
    needs: &[Capability::Informers, Capability::Rates],
    needs_time: LONGEST_RULE_TIME,
    rank: |_, _| Rank::Root,
    explains: &[
        memory_growing::OF_A_LEAK,
        Symptom("caches-duplicated", |_| true),
        Symptom("workers-saturated", |link| {
            link.controller().and_then(|one| one.profile.as_deref()).is_some_and(waits_for_sync)
        }),
    ],
    checks: &[Check::Whole(check)],
    ..Rule::PLAIN
};

const ADVICE: &str = "Start one informer for the type, once, and share it. Stop a temporary informer when you are done: in Go, cancel its context. Each informer has its own cache and watch.";

fn check(board: &Board, snapshot: &Snapshot) -> Vec<Finding> {
    let finding = |Leak { resource, function, size, added, within }: Leak<'_>| {
        let by = if function.is_empty() { String::new() } else { format!(" They are started by {function}.") };
        let message = format!(
            "{} informers watch {resource}, and {} of them were started in the last {}.{by}",
            count(size),
            count(added),
            time(within)
        );
        Finding::new(ID, Stage::Reflector, resource, message, ADVICE)
    };
    board.populations.leaking_informers(snapshot.now).map(finding).collect()
}

fn waits_for_sync(profile: &crate::support::time_profile::TimeProfile) -> bool {
    profile.share_where(|path| path.frames.iter().any(|frame| frame.function.contains("WaitFor"))) >= 0.5
}
