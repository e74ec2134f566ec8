//! The rules, on replies that were saved from real programs. `tests/fixtures/replies` says how those were made.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use kinformer_agent::wire;
use kinformer_go_informers::survey::{KeyState, Survey};
use kinformer_go_informers::{Answer, CpuLimit, Question, Reply};
use serde_json::{Value, json};

use super::tracker::Tracker;
use crate::controller::KeyStory;
use crate::controller::seen::WakeCause;
use crate::inspect::analysis::findings::not_judged;
use crate::inspect::api::{Finding, Snapshot};
use crate::sources::pod::bounds;

fn unpacked(file: &str) -> Vec<u8> {
    let path = format!("{}/tests/fixtures/replies/{file}.zst", env!("CARGO_MANIFEST_DIR"));
    zstd::decode_all(std::fs::File::open(path).unwrap()).unwrap()
}

pub(crate) fn replies(name: &str) -> Vec<(Question, Reply)> {
    serde_json::Deserializer::from_slice(&unpacked(&format!("{name}.jsonl"))).into_iter().map(Result::unwrap).collect()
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
        ("operator-costly", "workers-saturated"),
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
fn each_fault_of_the_zoo_has_its_cause_first_and_each_look_alike_has_no_finding() {
    let causes = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/zoo/causes.yaml")).unwrap();
    let mut causes: BTreeMap<String, Vec<String>> = serde_yaml::from_str(&causes).unwrap();
    // These need the cluster beside the replies.
    causes.retain(|fault, _| !fault.starts_with("mutated-") && fault != "looping-child");
    let mut all = String::new();
    for (fault, expected) in causes {
        let snapshots = snapshots(&format!("zoo/{fault}"));
        // `dump` ends then.
        let last = snapshots.iter().find(|snapshot| snapshot.now >= Duration::from_secs(10)).unwrap();
        let Some((cause, words)) = expected.split_first() else {
            assert_eq!(snapshots.iter().find_map(|snapshot| snapshot.findings.first()), None, "{fault}");
            continue;
        };
        // From when the cause is found, nothing that was found earlier stays ahead of it.
        for Snapshot { findings, now, .. } in
            snapshots.iter().filter(|one| one.findings.iter().any(|one| one.id == *cause))
        {
            assert_eq!(findings[0].id, *cause, "{fault} at {now:?}");
        }
        let first = describe(last.findings.first().expect(&fault));
        assert!(first.starts_with(cause) && words.iter().all(|word| first.contains(word)), "{fault}: {first}");
        let line = |one: &Finding| format!("{}{}\n", if one.caused_by.is_some() { "    " } else { "  " }, one.id);
        all += &format!("{fault}\n{}", last.findings.iter().map(line).collect::<String>());
    }
    insta::assert_snapshot!("zoo", all);
}

#[test]
fn goroutines_that_keep_coming_get_a_note_before_their_memory_gets_a_finding() {
    let notes = snapshots("zoo/slow-goroutine-leak").pop().unwrap().notes.concat();
    assert!(notes.contains("goroutines have grown steadily") && notes.contains("main.slowGoroutineLeak"), "{notes}");
}

#[test]
fn keys_that_a_handler_has_put_into_the_rate_limiter_are_not_said_to_have_failed() {
    assert_eq!(last_story("zoo/few-limited-adds", |key| key.failures > 0).failures, None);
    assert!(last_story("zoo/unstarted-lister", |key| key.failures > 0).failures > Some(0));
}

#[test]
fn a_key_that_is_taken_again_and_again_has_not_been_in_work_for_long() {
    for name in ["zoo/spin-amid-edits", "zoo/fine-one-key"] {
        let length = last_story(name, |key| key.is_in_work).length.unwrap();
        assert!(length < Duration::from_secs(4), "{name}: {length:?}");
    }
}

/// At the end of a file, the story of a key of which this holds.
fn last_story(name: &str, holds: fn(&KeyState) -> bool) -> KeyStory {
    let mut tracker = Tracker::default();
    let surveys = replies(name).into_iter().filter(|(question, _)| *question == Question::Survey);
    let last = surveys.map(|(_, reply)| (reply.at, tracker.take_survey(reply, Snapshot::default()).unwrap())).last();
    let (at, snapshot) = last.unwrap();
    let keys = tracker.keys_of(&snapshot.controllers[0].name).unwrap();
    keys.story(&keys.states().unwrap().into_iter().find(holds).unwrap(), at)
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

/// The surveys of a file, after `change` has had each.
fn last_snapshot_with(name: &str, change: impl Fn(&mut Survey, Duration)) -> Snapshot {
    let mut tracker = Tracker::default();
    let snapshots = replies(name).into_iter().filter_map(|(_, mut reply)| {
        let Ok(Answer::Survey(survey)) = &mut reply.answer else { return None };
        change(survey, reply.at.elapsed);
        tracker.take_survey(reply, Snapshot::default()).ok()
    });
    snapshots.last().unwrap()
}

/// A large program is surveyed once a second. Such surveys fall in step with a timer of 500 ms, and keep finding the
/// same key about to be due.
#[test]
fn a_key_that_is_due_at_most_surveys_does_not_spin_if_it_rests_at_one() {
    let spins = |its_rest: Option<usize>, others_rest: bool| {
        let mut tracker = Tracker::default();
        let surveys = replies("zoo/fine-short-timer").into_iter().filter(|(question, _)| *question == Question::Survey);
        let snapshots = surveys.step_by(4).enumerate().map(|(number, (_, mut reply))| {
            let Ok(Answer::Survey(survey)) = &mut reply.answer else { panic!("no survey") };
            let timed = |key: &str, rests: bool| KeyState {
                ready_at: Some(reply.at.date + Duration::from_millis(if rests { 400 } else { 5 })),
                ..KeyState::absent(key.to_owned())
            };
            let mut keys = vec![timed("marsh/timed", its_rest == Some(number))];
            keys.extend(others_rest.then(|| timed("marsh/other", true)));
            (survey.workqueues[0].changed_keys, survey.workqueues[0].takes) = (Some(keys), Vec::new());
            survey.workqueues[0].done = Some(40 * number as u64);
            tracker.take_survey(reply, Snapshot::default()).unwrap()
        });
        snapshots.flat_map(|snapshot| snapshot.findings).any(|finding| finding.id == "requeue-spin")
    };
    assert_eq!([spins(None, false), spins(None, true)], [true, true]);
    assert_eq!([spins(Some(1), false), spins(Some(8), true)], [false, false]);
}

#[test]
fn at_its_cpu_limit_a_program_is_not_told_to_add_workers() {
    let throttled = |share: f64| {
        last_snapshot_with("operator-costly", |survey, now| {
            survey.program.cpu_limit = Some(CpuLimit { millicores: 500, throttled: now.mul_f64(share) });
        })
    };
    let ids = |snapshot: &Snapshot| snapshot.findings.iter().map(|one| one.id.clone()).collect::<Vec<_>>();
    assert_eq!(ids(&throttled(0.1)), ["workers-saturated"]);
    let seen = throttled(0.9);
    assert_eq!(ids(&seen), ["cpu-throttled", "workers-saturated"]);
    let first = &seen.findings[0];
    assert!(
        ["limit of 0.5 cores", "90% of the time", "main.compress"].iter().all(|words| first.message.contains(words)),
        "{first:?}"
    );
    assert!(first.advice.contains("More workers would not help") && seen.findings[1].caused_by.is_some());
}

#[test]
fn the_event_in_hand_and_its_time_are_known_from_the_backlog() {
    let all = snapshots("operator-list");
    let slowest =
        |snapshot: &Snapshot| snapshot.informer("configmaps")?.listeners.iter().max_by_key(|one| one.backlog).cloned();
    let keys: Vec<String> = all.iter().filter_map(|snapshot| slowest(snapshot)?.in_hand?.key).collect();
    assert!(keys.len() > all.len() / 2 && keys.iter().all(|key| key.starts_with("shops-list/")), "{keys:?}");
    // It makes two requests for each update, and may make 20 a second.
    let each = slowest(all.last().unwrap()).unwrap().time_per_event.unwrap();
    assert!((80..=120).contains(&each.as_millis()), "{each:?}");
}

/// The judge has logged each true wake of its two controllers.
#[test]
fn nine_wakes_in_ten_are_named_and_at_most_one_in_a_hundred_wrongly() {
    let truth: Vec<Value> = serde_json::from_slice(&unpacked("judge-wakes.truth.json")).unwrap();
    let surveys: Vec<Reply> = replies("judge-wakes")
        .into_iter()
        .filter(|(question, _)| *question == Question::Survey)
        .map(|(_, reply)| reply)
        .collect();
    let zero = surveys[0].at.date.duration_since(UNIX_EPOCH).unwrap() - surveys[0].at.elapsed;
    let judged = (zero + Duration::from_secs(1)).as_millis()
        ..(zero + surveys.last().unwrap().at.elapsed - Duration::from_secs(2)).as_millis();
    let mut tracker = Tracker::default();
    let mut named = Vec::new();
    for reply in surveys {
        tracker.take_survey(reply, Snapshot::default()).unwrap();
        for controller in ["classic", "modern"] {
            let log = &tracker.keys_of(controller).unwrap().wakes.log;
            let wakes = log
                .keys()
                .into_iter()
                .flat_map(|key| log.of(&key).iter().map(move |wake| (controller, key.clone(), wake.clone())));
            let new: Vec<_> = wakes.filter(|one| one.2.cause != WakeCause::Unknown && !named.contains(one)).collect();
            named.extend(new);
        }
    }
    let time = |wake: &Value| u128::from(wake["atMs"].as_u64().unwrap());
    let mut unnamed: Vec<&Value> = truth.iter().collect();
    let mut wrong = Vec::new();
    for (controller, key, wake) in &named {
        let at = (zero + wake.at).as_millis();
        let is_it = |other: &&Value| {
            json!([other["controller"], other["key"], other["cause"]]) == json!([controller, &**key, wake.cause])
                && time(other).abs_diff(at) < 400
        };
        match unnamed.iter().position(is_it) {
            Some(position) => drop(unnamed.remove(position)),
            None => wrong.extend(judged.contains(&at).then_some((controller, key, wake))),
        }
    }
    unnamed.retain(|wake| judged.contains(&time(wake)));
    let all = truth.iter().filter(|wake| judged.contains(&time(wake))).count();
    println!("of {all} wakes, {} are not named, and {} are named wrongly", unnamed.len(), wrong.len());
    assert!(all > 400 && unnamed.len() * 10 <= all && wrong.len() * 100 <= all, "{unnamed:#?} {wrong:#?}");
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
    // A stack has many addresses, which are all alike.
    let places = number.captures_iter(&json).map(|found| found.get(1).unwrap().range());
    for place in places.filter(|place| !(json[..place.start].ends_with(',') && json[place.end..].starts_with(','))) {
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
