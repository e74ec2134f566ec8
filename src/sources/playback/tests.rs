//! Recording saved replies of real programs, and playing them again.

use std::path::Path;
use std::time::Duration;

use kinformer_go_informers::Question;
use serde_json::{Value, json};

use super::ProgramPast;
use crate::inspect::api::{InspectError, Snapshot};
use crate::sources::flight::entry::{ANSWERS, CHECKPOINTS};
use crate::sources::flight::{Description, Entry, FlightRecorder};
use crate::sources::go::Tracker;
use crate::sources::go::tests::replies;

/// It has a backlog, profiles, keys and a finding.
const PROGRAM: &str = "operator-list";
const SURVEYS_IN_A_CHUNK: usize = 12;

/// Records each reply. Returns each snapshot of the live run, with the time at which it was recorded.
fn fly(recorder: &FlightRecorder, name: &str) -> Vec<(Duration, Snapshot)> {
    let mut tracker = Tracker::default();
    let mut seen = Vec::new();
    for (question, reply) in replies(name) {
        let mut tape = recorder.tape();
        // No two records are to have the same millisecond.
        std::thread::sleep(Duration::from_millis(2));
        if let Question::Weight { informer } = question {
            let weight = reply.content().unwrap();
            tape.note(&Entry::Weight { informer: informer.clone(), weight: Clone::clone(&weight) });
            tracker.take_weight(&informer, weight);
            continue;
        }
        if seen.len() % SURVEYS_IN_A_CHUNK == 0 {
            tape.fill_the_chunk();
        }
        let snapshot = tape.survey(&mut tracker, reply, Default::default(), Snapshot::default()).unwrap();
        seen.push((recorder.past().reach().end, snapshot));
    }
    seen
}

/// The same, to a file. The times are those of the file.
fn record(path: &Path, name: &str) -> Vec<(Duration, Snapshot)> {
    let recorder = FlightRecorder::new(usize::MAX);
    let file = recorder.record_to(path, Description::default()).unwrap();
    let seen = fly(&recorder, name);
    file.finish().unwrap();
    let start = recorder.past().reach().start;
    seen.into_iter().map(|(at, snapshot)| (at - start, snapshot)).collect()
}

async fn replayed(past: &ProgramPast, at: Duration) -> Result<Snapshot, InspectError> {
    past.at(at).await?.snapshot().await
}

/// Backwards, which starts at a checkpoint each time, and then forwards, which does not.
async fn assert_replays(past: &ProgramPast, seen: &[(Duration, Snapshot)]) {
    for (at, live) in seen.iter().rev().chain(seen) {
        let again = replayed(past, *at).await.unwrap();
        let figures = |one: &Snapshot| json!([one.findings, one.cleared, one.informers, one.controllers, one.process]);
        assert_eq!(figures(&again), figures(live), "at {:?}", live.now);
    }
}

/// Changes the lines of a file, and keeps each chunk in a frame of its own.
fn rewrite(path: &Path, mut change: impl FnMut(usize, &mut Value)) {
    let whole = std::fs::read(path).unwrap();
    let (head, packed) = whole.split_at(whole.iter().position(|byte| *byte == b'\n').unwrap() + 1);
    let mut frames = vec![String::new()];
    for line in String::from_utf8(zstd::decode_all(packed).unwrap()).unwrap().lines() {
        let (stream, at, mut record): (usize, u64, Value) = serde_json::from_str(line).unwrap();
        change(stream, &mut record);
        frames.extend((record == "chunk").then(String::new));
        *frames.last_mut().unwrap() += &format!("{}\n", json!([stream, at, record]));
    }
    let frames = frames.iter().flat_map(|frame| zstd::encode_all(frame.as_bytes(), 1).unwrap());
    std::fs::write(path, Vec::from_iter(head.iter().copied().chain(frames))).unwrap();
}

#[tokio::test]
async fn each_moment_of_a_file_is_what_the_live_run_showed() {
    for name in [PROGRAM, "operator-failing", "zoo/goroutine-leak", "zoo/lock-cycle"] {
        let folder = tempfile::tempdir().unwrap();
        let seen = record(&folder.path().join("rec"), name);
        assert!(seen.len() > 2 * SURVEYS_IN_A_CHUNK && !seen.last().unwrap().1.findings.is_empty(), "{name}");
        let past = ProgramPast::open(&folder.path().join("rec")).unwrap();
        assert!(past.is_complete());
        assert_replays(&past, &seen).await;
    }
}

#[tokio::test]
async fn another_releases_checkpoints_are_not_needed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rec");
    let seen = record(&path, PROGRAM);
    let mut checkpoints = 0;
    rewrite(&path, |stream, record| {
        if stream == CHECKPOINTS {
            checkpoints += 1;
            *record = json!({"release": "0.0.0", "tracker": {}});
        }
    });
    assert!(checkpoints > 2);
    assert_replays(&ProgramPast::open(&path).unwrap(), &seen).await;
}

#[tokio::test]
async fn a_small_budget_keeps_the_newest_moments_exactly_and_a_late_file_begins_with_them() {
    let recorder = FlightRecorder::new(1);
    let mut seen = fly(&recorder, PROGRAM);
    let start = recorder.past().reach().start;
    assert_eq!(replayed(&recorder.past(), seen[0].0).await.unwrap_err().to_string(), "that moment is not kept");
    seen.retain(|(at, _)| *at >= start);
    assert!((1..=SURVEYS_IN_A_CHUNK).contains(&seen.len()), "{}", seen.len());
    assert_replays(&recorder.past(), &seen).await;

    let folder = tempfile::tempdir().unwrap();
    recorder.record_to(&folder.path().join("rec"), Description::default()).unwrap().finish().unwrap();
    seen.iter_mut().for_each(|(at, _)| *at -= start);
    assert_replays(&ProgramPast::open(&folder.path().join("rec")).unwrap(), &seen).await;
}

#[tokio::test]
async fn a_file_that_is_cut_anywhere_ends_with_a_true_moment() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rec");
    let seen = record(&path, PROGRAM);
    let whole = std::fs::read(&path).unwrap();
    let mut opened = 0;
    for length in (0..whole.len()).step_by(whole.len() / 40) {
        std::fs::write(&path, &whole[..length]).unwrap();
        let Ok(past) = ProgramPast::open(&path) else {
            assert_eq!(opened, 0, "a shorter part than {length} bytes has opened");
            continue;
        };
        opened += 1;
        let last = replayed(&past, past.reach().end).await.unwrap();
        let (_, live) = seen.iter().find(|(_, live)| live.now == last.now).unwrap();
        assert_eq!(last.findings, live.findings);
    }
    assert!(opened > 25, "{opened}");
}

#[tokio::test]
async fn a_record_that_cannot_be_true_is_named_and_the_moments_before_it_play() {
    let wrongs = [("/survey/sameInformers", json!([99])), ("/survey/reply", json!("nonsense"))];
    for (field, wrong) in wrongs {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("rec");
        let seen = record(&path, PROGRAM);
        let mut surveys = 0;
        rewrite(&path, |stream, record| {
            surveys += usize::from(stream == ANSWERS && record.get("survey").is_some());
            if let Some(value) = record.pointer_mut(field).filter(|_| surveys == 6) {
                *value = wrong.clone();
            }
        });
        let past = ProgramPast::open(&path).unwrap();
        assert_replays(&past, &seen[..4]).await;
        assert!(replayed(&past, seen[6].0).await.unwrap_err().to_string().contains("damaged"), "{field}");
        assert_replays(&past, &seen[SURVEYS_IN_A_CHUNK..]).await;
    }
}
