//! What the findings about slow code say of a profile: its large steps, and the advice that fits its kind of time.

use std::time::Duration;

use crate::inspect::analysis::steps::Step;
use crate::inspect::api::{InformerSnapshot, words};
use crate::support::stack::Wait;
use crate::support::time_profile::CallPath;
use crate::support::time_profile::{TimeKind, TimeProfile};

/// A step is named from this share on.
const LARGE: f64 = 0.05;
const MOST_NAMED: usize = 6;
/// With this share of the busy time spent in line for a CPU, the program has no CPU to spare.
const SHORT_OF_CPU: f64 = 0.25;

/// Such as " Where the time goes: 90% in main.hash (main.go:7), on the CPU; 10% in…". It is empty if nothing is known.
pub(super) fn steps_in_words(profile: Option<&TimeProfile>) -> String {
    steps_after("Where the time goes", profile)
}

/// The same, with other words before the colon.
pub(super) fn steps_after(lead: &str, profile: Option<&TimeProfile>) -> String {
    let steps = profile.map(TimeProfile::steps).unwrap_or_default();
    let large = steps.iter().enumerate().filter(|(rank, step)| *rank == 0 || step.share >= LARGE);
    let named: Vec<String> = large.take(MOST_NAMED).map(|(_, step)| step.to_string()).collect();
    if named.is_empty() { String::new() } else { format!(" {lead}: {}.", named.join("; ")) }
}

/// Whether a good part of the time goes into requests to the API server.
pub(super) fn calls_the_server(profile: &TimeProfile) -> bool {
    profile.share_where(|path| path.api_call.is_some()) >= 1.0 / 3.0
}

pub(super) fn mostly_computes(profile: &TimeProfile) -> bool {
    profile.share_where(|path| path.kind.needs_a_cpu()) >= 0.5
}

/// The largest step of the kind of time that has the largest share.
pub(super) fn main_step(profile: &TimeProfile) -> Option<Step> {
    let steps = profile.steps();
    let is_alike = |one: TimeKind, other: TimeKind| one == other || (one.needs_a_cpu() && other.needs_a_cpu());
    let share = |step: &Step| {
        steps.iter().filter(|other| is_alike(step.kind, other.kind)).map(|other| other.share).sum::<f64>()
    };
    steps.iter().rev().max_by(|a, b| share(a).total_cmp(&share(b))).cloned()
}

/// How a controller's workers get through more keys.
pub(super) fn advice_for_workers(profile: &TimeProfile) -> Option<String> {
    let step = main_step(profile)?;
    let function = step.function();
    let is_short_of_cpu = profile.share_where(|path| path.kind == TimeKind::Runnable) >= SHORT_OF_CPU;
    Some(match step.kind {
        _ if profile.is_throttled => format!(
            "The program is at its CPU limit, so more workers would not help. Raise the limit, or make {function} cheaper."
        ),
        kind if kind.needs_a_cpu() && is_short_of_cpu => format!(
            "The workers already wait for a CPU, so more of them would not help. Make {function} cheaper, or give the program more CPUs."
        ),
        kind if kind.needs_a_cpu() => format!(
            "Make {function} cheaper, or skip it when its input has not changed. More workers help only while the program has CPUs to spare."
        ),
        TimeKind::ApiRateLimiter => {
            "All workers share the client's rate limiter, so more of them would not help. Make fewer \
            requests, or raise QPS and Burst in the rest.Config."
                .to_owned()
        }
        TimeKind::ApiServer => {
            "Make fewer requests: read from the cache, and write only what has changed. More workers help too."
                .to_owned()
        }
        TimeKind::Waiting(Wait::Sleep) => format!(
            "A worker that sleeps takes no other key. Instead of the sleep in {function}, requeue the key with a delay. Or add workers."
        ),
        TimeKind::Waiting(Wait::Mutex) => format!(
            "More workers would only wait for the same lock in {function}. Hold it for less time, or use one lock for each key."
        ),
        _ => format!(
            "The workers mostly wait in {function}. Add workers, or start that work and requeue the key instead of waiting."
        ),
    })
}

/// If a Go informer's goroutines spend most of their time in the user's code beneath a function with one of these in its
/// name: that share of the time since the first list, the user's function, and the steps in words.
pub(super) fn own_code_beneath(informer: &InformerSnapshot, callers: &[&str]) -> Option<(f64, String, String)> {
    const LEAST_LENGTH: Duration = Duration::from_secs(4);
    let profile = informer.profile.as_deref()?;
    let length = profile.length.min(informer.synced_for).filter(|length| *length >= LEAST_LENGTH)?;
    let is_of_a_list = |path: &CallPath| {
        let lists = |function: &str| function.ends_with(").Replace") || function.ends_with(").watchList");
        length < profile.length.unwrap_or_default()
            && path.frames.iter().any(|frame| frame.is_framework && lists(&frame.function))
    };
    let callee = |path: &CallPath| {
        let caller = path
            .frames
            .iter()
            .rposition(|frame| frame.is_framework && callers.iter().any(|part| frame.function.contains(part)))?;
        path.frames.get(caller + 1).filter(|frame| !frame.is_framework).cloned()
    };
    let paths: Vec<_> =
        profile.paths.iter().filter(|one| callee(&one.path).is_some() && !is_of_a_list(&one.path)).cloned().collect();
    let share = paths.iter().map(|one| one.seconds).sum::<f64>() / length.as_secs_f64();
    let function = callee(&paths.iter().max_by(|a, b| a.seconds.total_cmp(&b.seconds))?.path)?;
    let steps = steps_in_words(Some(&TimeProfile { paths, ..TimeProfile::default() }));
    (share >= 0.6).then(|| (share.min(1.0), words::function(&function.function).to_owned(), steps))
}
