//! The rules, on replies that were saved from real programs. `tests/fixtures/replies` says how those were made.

use std::time::Duration;

use kinformer_agent::wire;
use kinformer_go_informers::{Question, Reply};

use super::tracker::Tracker;
use crate::inspect::analysis::findings::not_judged;
use crate::inspect::api::{Finding, Snapshot};
use crate::sources::pod::bounds;

fn replies(name: &str) -> Vec<(Question, Reply)> {
    let path = format!("{}/tests/fixtures/replies/{name}.jsonl.zst", env!("CARGO_MANIFEST_DIR"));
    let lines = zstd::decode_all(std::fs::File::open(path).unwrap()).unwrap();
    serde_json::Deserializer::from_slice(&lines).into_iter().map(Result::unwrap).collect()
}

/// A snapshot for each survey in the file.
fn snapshots(name: &str) -> Vec<Snapshot> {
    let mut tracker = Tracker::default();
    let mut snapshots = Vec::new();
    for line in replies(name) {
        match line {
            (Question::Weight { informer }, reply) => tracker.take_weight(&informer, reply.content().unwrap()),
            (_, reply) => snapshots.push(tracker.take_survey(reply, Snapshot::default()).unwrap()),
        }
    }
    assert!(snapshots.last().unwrap().now > Duration::from_secs(10));
    snapshots
}

fn describe(finding: &Finding) -> String {
    let Finding { id, resource, subject, message, advice, .. } = finding;
    let cause = finding.caused_by.as_ref().map(|cause| format!(", caused by {cause}")).unwrap_or_default();
    format!("{id} in {resource:?}, about {subject}{cause}, from {:.1?}\n  {message}\n  {advice}\n", finding.since)
}

#[test]
fn each_fault_is_named_with_its_cause_first() {
    for (name, cause) in [
        ("operator-secret", "cache-heavy"),
        ("operator-list", "listener-falling-behind"),
        ("operator-slow", "workers-saturated"),
        ("operator-failing", "reconciles-failing"),
        ("operator-loop", "keys-starved"),
        ("manager-throttled", "client-throttled"),
        ("manager-without-server", "watch-failing"),
    ] {
        let last = snapshots(name).pop().unwrap();
        insta::assert_snapshot!(name, last.findings.iter().chain(&last.cleared).map(describe).collect::<String>());
        assert_eq!(last.findings[0].id, cause, "{name}");
    }
}

#[test]
fn a_healthy_program_never_has_a_finding() {
    for name in ["operator-healthy", "manager-healthy"] {
        for snapshot in snapshots(name) {
            assert!(!snapshot.informers.is_empty() && !snapshot.controllers.is_empty());
            assert_eq!((snapshot.findings, snapshot.notes), (vec![], vec![]), "{name} at {:?}", snapshot.now);
        }
    }
}

#[test]
fn the_same_replies_give_the_same_snapshots_whenever_they_are_read() {
    assert_eq!(snapshots("operator-list"), snapshots("operator-list"));
}

#[test]
fn what_memory_does_not_say_is_unknown_and_its_rules_are_named() {
    let last = snapshots("operator-healthy").pop().unwrap();
    let shops = last.informer("shops").unwrap();
    let listener = &shops.listeners[0];
    assert_eq!([shops.reflector.relists.total, listener.handled.total, last.controllers[0].errors.total], [None; 3]);
    assert_eq!((&shops.updates, shops.store.json_bytes, shops.store.objects), (&None, None, 20));
    insta::assert_snapshot!("not-judged", not_judged(&last).join("\n"));
}

/// An agent's replies are outside input. Whatever passes its bounds must be safe to compute with.
#[test]
fn a_wild_number_in_a_reply_is_refused_or_does_no_harm() {
    let number = regex::Regex::new(r"[:,\[](\d+)[,}\]]").unwrap();
    let surveys: Vec<Reply> = replies("operator-list")
        .into_iter()
        .filter(|(question, _)| *question == Question::Survey)
        .map(|(_, reply)| reply)
        .collect();
    let [.., before, last] = &surveys[..] else { panic!("too few surveys") };
    let json = serde_json::to_string(last).unwrap();
    let mut refused = 0;
    for place in number.captures_iter(&json).map(|found| found.get(1).unwrap().range()) {
        for wild in [0, 1 << 26, 1 << 48, i64::MAX as u64, u64::MAX] {
            let mut text = json.clone();
            text.replace_range(place.clone(), &wild.to_string());
            let frame = wire::frame(1, &serde_json::value::RawValue::from_string(text).unwrap()).unwrap();
            let Ok(mut reply) = bounds::decode(&Question::Survey, &frame[size_of::<wire::Head>()..]) else {
                refused += 1;
                continue;
            };
            // The pod's reader keeps the clock itself.
            reply.at.elapsed = last.at.elapsed;
            let mut tracker = Tracker::default();
            for reply in [before.clone(), reply.clone(), reply, last.clone()] {
                serde_json::to_string(&tracker.take_survey(reply, Snapshot::default()).unwrap()).unwrap();
            }
        }
    }
    assert!(refused > 50, "{refused}");
}
