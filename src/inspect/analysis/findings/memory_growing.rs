//! `memory-growing`: a Go program's resident memory grows steadily, and not only by garbage.

use std::time::Duration;

use super::case::ProgramCase;
use super::rule::{Check, LONGEST_RULE_TIME, Link, Rank, Rule, Symptom};
use crate::inspect::api::words::{bytes, count, time};
use crate::inspect::api::{Capability, Finding, MemoryGrowth, MemoryPart, Snapshot, Stage};

pub(super) const ID: &str = "memory-growing";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "Resident memory has grown steadily, by 32 MiB in 8 s or by 16 MiB in 30 s to an hour",
    needs: &[Capability::MemoryGrowth, Capability::Rates],
    needs_time: LONGEST_RULE_TIME,
    rank: |_, snapshot| match growth(snapshot) {
        Some(growth) if growth.time_left.is_some_and(|left| left < SOON) => Rank::Root,
        // A cache also grows while a cluster does.
        Some(growth) if growth.part == MemoryPart::Caches => Rank::Doubtful,
        _ => Rank::Fault,
    },
    explains: &[Symptom("cache-heavy", |link| {
        link.is_same_type() && growth(link.snapshot).is_some_and(|growth| growth.part == MemoryPart::Caches)
    })],
    checks: &[Check::Program(|case| Vec::from_iter(check(case)))],
    ..Rule::PLAIN
};

/// For the rules about a handler or a controller that does not keep up.
pub(super) const OF_WHAT_WAITS: Symptom = Symptom(ID, |link: &Link<'_>| {
    growth(link.snapshot).is_some_and(|growth| match growth.part {
        MemoryPart::Backlogs => link.cause.controller.is_none() && link.is_same_type(),
        MemoryPart::Workqueues => link.is_same_controller(),
        _ => false,
    })
});

/// For the rules about listeners or informers that leak, each of which has goroutines.
pub(super) const OF_A_LEAK: Symptom = Symptom(ID, |link: &Link<'_>| {
    let is_client_gos = |starter: &String| starter.starts_with("k8s.io/");
    growth(link.snapshot).is_some_and(|growth| growth.starter.as_ref().is_some_and(is_client_gos))
});

const SOON: Duration = Duration::from_secs(600);

fn growth(snapshot: &Snapshot) -> Option<&MemoryGrowth> {
    snapshot.process.as_ref()?.memory.as_ref()?.growth.as_ref()
}

fn check(case: &ProgramCase<'_>) -> Option<Finding> {
    let memory = case.process.memory.as_ref()?;
    let growth = memory.growth.as_ref()?;
    let per_second = growth.bytes as f64 / growth.within.as_secs_f64();
    let rate = match per_second < f64::from(1 << 20) {
        true => format!("{} a minute", bytes((per_second * 60.0) as u64)),
        false => format!("{} a second", bytes(per_second as u64)),
    };
    let limit = match memory.limit.zip(growth.time_left) {
        Some((limit, left)) => {
            format!("At this rate it reaches its limit of {} in about {}.", bytes(limit), time(left))
        }
        None => "No memory limit was found.".to_owned(),
    };
    let goroutines = growth.goroutines.map(|(before, now)| {
        let starter = growth.starter.as_ref().map(|starter| format!(" The new ones are started by {starter}."));
        format!(" The goroutines have grown from {} to {}.{}", count(before), count(now), starter.unwrap_or_default())
    });
    let message = format!(
        "Resident memory grows by {rate}: by {} in the last {}, to {}. {limit} {}{}",
        bytes(growth.bytes),
        time(growth.within),
        bytes(case.process.resident_bytes?),
        where_it_goes(growth),
        goroutines.unwrap_or_default()
    );
    let finding = Finding::new(ID, Stage::Cache, "the process", message, advice(growth));
    Some(match (&growth.holder, growth.part) {
        (Some(queue), MemoryPart::Workqueues) => Finding { controller: Some(queue.clone()), ..finding },
        (informer, _) => finding.in_type(informer.as_deref().unwrap_or_default()),
    })
}

fn where_it_goes(growth: &MemoryGrowth) -> String {
    if let Some(gain) = growth.of_the_parts.get(growth.part as usize) {
        let holder = growth.holder.as_ref().map(|name| format!(", mostly for {name}")).unwrap_or_default();
        return format!("The {} have grown by about {}{holder}.", growth.part.name(), bytes(*gain));
    }
    let place = match growth.of_the_live_heap.filter(|_| !growth.is_outside_the_heap) {
        Some(live) => format!("The heap that is in use has grown by about {}.", bytes(live)),
        None => "The growth is outside Go's heap.".to_owned(),
    };
    let (stacks, others) = growth.of_the_parts.split_last().unwrap_or((&0, &[]));
    let of_ours: u64 = others.iter().sum();
    let verdict =
        if of_ours < growth.bytes / 20 { "The caches are not the cause" } else { "The caches are not the main cause" };
    format!(
        "{place} {verdict}: with their indexes, backlogs and workqueues they have grown by {}, and the goroutine stacks by {}.",
        bytes(of_ours),
        bytes(*stacks)
    )
}

fn advice(growth: &MemoryGrowth) -> &'static str {
    match growth.part {
        MemoryPart::Caches | MemoryPart::Indexes => {
            "Find out who makes or enlarges these objects, and whether they are ever deleted. To hold less of them, narrow \
             the cache to a namespace or a label, drop what is not read with a transform, or watch metadata only."
        }
        MemoryPart::Backlogs => {
            "A handler is slower than its events, and each event that waits keeps an old object alive. Let the handler \
             only add a key to a workqueue."
        }
        MemoryPart::Workqueues => {
            "Keys are added faster than they are done, or are never forgotten. Check that workers run, and that each key \
             names an object, so that equal keys merge."
        }
        MemoryPart::Stacks | MemoryPart::Rest if growth.goroutines.is_some() => {
            "Make sure that these goroutines end: give each a context that is cancelled, and close the channels that they \
             wait on. A goroutine profile shows where they wait, and a heap profile what they hold."
        }
        MemoryPart::Stacks => "Look for a deep recursion, or for large local variables, in a goroutine profile.",
        MemoryPart::Rest if growth.is_outside_the_heap => {
            "A heap profile would not show it. Look for memory from a C library or from mmap, and for a growing number of threads."
        }
        MemoryPart::Rest => {
            "The next step is a heap profile, which names the code that has allocated it. Serve profiles, as with the \
             manager's PprofBindAddress in controller-runtime, and open /debug/pprof/heap with go tool pprof."
        }
    }
}
