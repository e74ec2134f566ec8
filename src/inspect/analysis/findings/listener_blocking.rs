//! `listener-blocking`: a full listener with the `block` policy holds up its informer.

use super::case::{Case, ProgramCase};
use super::rule::{Check, Rule, Symptom};
use crate::informer::{ListenerStats, MOST_BACKLOG_BYTES, Policy};
use crate::inspect::analysis::profiles::SlowCalls;
use crate::inspect::api::words::time;
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "listener-blocking";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "A `block` listener is full, and the cache is a second behind. Or client-go has logged a slow delta \
        queue",
    needs: &[Capability::Informers],
    explains: &[Symptom("cache-behind-server", |link| link.is_same_type())],
    lesson: Some("slow-handler"),
    checks: &[Check::Listener(check), Check::Program(check_log)],
    ..Rule::PLAIN
};

/// A backlog at this share of its limit counts as full, since it moves a little with each event.
const FULL: f64 = 0.9;

fn check(case: &Case<'_>, listener: &ListenerStats) -> Option<Finding> {
    let queue = &case.informer.queue;
    let changes = listener.backlog.saturating_sub(listener.initial);
    let is_long = changes as f64 >= listener.limit? as f64 * FULL;
    let is_heavy = changes > 0 && listener.backlog_bytes? as f64 >= MOST_BACKLOG_BYTES as f64 * FULL;
    let full = listener.policy == Some(Policy::Block) && (is_long || is_heavy);
    let lag = queue.oldest.filter(|lag| full && !queue.paused && lag.as_secs() >= 1)?;
    let message = format!(
        "{} is full and blocks the informer: the cache and every listener are {} behind.",
        listener.label(),
        time(lag)
    );
    Some(Finding::new(
        ID,
        Stage::Listener,
        &listener.name,
        message,
        "Give it the buffer or coalesce policy, or make it faster.",
    ))
}

fn check_log(case: &ProgramCase<'_>) -> Vec<Finding> {
    let advice = "The cache lags meanwhile. A shared informer's handlers cannot do this: look for an informer \
        that is not shared, a slow index, a long read of the cache, or too little CPU.";
    let finding = |(plural, calls): (&Option<String>, &SlowCalls)| {
        let queue = plural.as_ref().map_or("a delta queue".to_owned(), |plural| format!("the delta queue of {plural}"));
        let message = format!("client-go logged {} from {queue}. {}", calls.words(), calls.levels("depth"));
        Finding::new(ID, Stage::Listener, plural.as_deref().unwrap_or("delta queue"), message, advice)
    };
    case.slow_calls.queues.iter().map(finding).collect()
}
