//! Loops and fights in what is written to a type, and the healthy patterns that look like them.

use std::time::Duration;

use kinformer::Options;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::*;

const PATTERNS: [&str; 2] = ["write-loop", "writers-fighting"];

async fn rig() -> Rig {
    let rig = Rig::new(Options::new(), &[]);
    rig.server.put_as("helm", "cm", "ns/web", json!({"spec": {"replicas": 1}, "status": {"seen": ""}})).unwrap();
    rig.start().await;
    rig
}

/// Writes for this many seconds, and gives each pattern that was found at any moment, as `ID SUBJECT`.
async fn write(
    rig: &Rig,
    seconds: u64,
    gap_ms: u64,
    round: impl Fn(u64) -> (&'static str, String, Value),
) -> Vec<String> {
    let mut found = std::collections::BTreeSet::new();
    for at in 0..seconds * 1000 / gap_ms {
        let (manager, name, body) = round(at);
        rig.server.put_as(manager, "cm", &format!("ns/{name}"), body).unwrap();
        sleep(Duration::from_millis(gap_ms)).await;
        found.extend(rig.found().await.into_iter().filter(|one| PATTERNS.iter().any(|id| one.starts_with(id))));
    }
    found.into_iter().collect()
}

fn date(at: u64) -> String {
    format!("2026-01-02T03:04:05.{at:06}Z")
}

#[tokio::test(start_paused = true)]
async fn a_slow_loop_is_named_like_a_fast_one_and_clears() {
    for gap_ms in [20, 500] {
        let rig = rig().await;
        let stamp = |at| ("shop", "web".to_owned(), json!({"status": {"seen": date(at)}}));
        assert_eq!(write(&rig, 9, gap_ms, stamp).await, ["write-loop ns/web"]);
        assert_eq!(rig.found().await[0], "write-loop ns/web");
        assert_has(&rig.says("write-loop").await, &["shop keeps rewriting status.seen in ns/web", "predicate"]);
        sleep(secs(12)).await;
        assert_eq!(rig.found().await, [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_that_is_written_in_another_order_each_time_is_a_loop() {
    let rig = rig().await;
    let shuffle = |at: u64| {
        let mut members = ["a", "b", "c", "d", "e"];
        members.rotate_left((at * 2 % 5) as usize);
        ("shop", "web".to_owned(), json!({"status": {"members": members}}))
    };
    assert_eq!(write(&rig, 12, 50, shuffle).await, ["write-loop ns/web"]);
    assert_has(&rig.says("write-loop").await, &["shop keeps rewriting status.members in ns/web", "sort it"]);
}

#[tokio::test(start_paused = true)]
async fn a_fight_names_its_two_sides_and_not_who_writes_the_status_between_them() {
    for gap_ms in [20, 250, 500] {
        let rig = rig().await;
        let turn = |at: u64| match at % 4 {
            0 => ("shop", "web".to_owned(), json!({"spec": {"replicas": 2}})),
            2 => ("scaler", "web".to_owned(), json!({"spec": {"replicas": 5}})),
            _ => ("kube-controller-manager", "web".to_owned(), json!({"status": {"observedGeneration": at}})),
        };
        assert_eq!(write(&rig, 10, gap_ms, turn).await, ["writers-fighting ns/web"], "every {gap_ms} ms");
        let said = rig.says("writers-fighting").await;
        assert_has(&said, &["spec.replicas", "shop sets 2", "scaler sets 5"]);
        assert!(!said.contains("kube-controller-manager"), "{said}");
    }
}

#[tokio::test(start_paused = true)]
async fn healthy_writers_are_left_in_peace() {
    type Round = fn(u64) -> (&'static str, String, Value);
    let healthy: [(&str, u64, Round); 8] = [
        ("a ranking", 300, |at| ("shop", "web".to_owned(), json!({"status": {"best": [at % 2, (at + 1) % 2]}}))),
        ("a timer", 2000, |at| ("shop", "web".to_owned(), json!({"status": {"seen": date(at)}}))),
        ("a timer for each of many", 250, |at| ("shop", (at % 20).to_string(), json!({"status": {"seen": date(at)}}))),
        ("heartbeats", 500, |at| ("agent", "web".to_owned(), json!({"status": {"lastHeartbeatTime": date(at)}}))),
        ("an autoscaler", 500, |at| ("scaler", "web".to_owned(), json!({"spec": {"replicas": 2 + at % 3}}))),
        ("a rollout", 200, |at| ("rollouts", "web".to_owned(), json!({"status": {"readyReplicas": at}}))),
        ("a flapping pod", 500, |at| {
            ("kubelet", "web".to_owned(), json!({"status": {"ready": at % 2 == 0, "since": date(at)}}))
        }),
        ("two people", 1000, |at| {
            (["ann", "bob"][at as usize % 2], "web".to_owned(), json!({"spec": {"replicas": at}}))
        }),
    ];
    for (what, gap_ms, round) in healthy {
        assert_eq!(write(&rig().await, 40, gap_ms, round).await, [""; 0], "{what}");
    }
}

#[test]
fn a_dump_says_which_rules_have_had_too_little_time() {
    let notes = |after: &str| {
        run(&mut tui(&["dump", "pods", "--demo", "--speed", "max", "-o", "json", "--after", after])).json()["notes"]
            .take()
    };
    assert_has(&notes("0").to_string(), &["too briefly", "write-loop", "handler-stuck"]);
    assert!(!notes("6s").to_string().contains("handler-stuck"));
    assert_eq!(notes("10s"), json!([]));
}
