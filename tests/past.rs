//! The past: what a moment shows later is what it showed when it passed.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use kinformer::inspect::{Command, Document, List, Query, Source};
use kinformer::sim::Fault;
use kinformer::{Options, QueueKind, ResourceType};
use proptest::prelude::*;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::pty::Pty;
use crate::support::*;

const TYPES: [&str; 2] = ["configmaps", "services"];
const INDEX: &str = "field:data.n";

#[derive(Clone, Debug)]
enum Step {
    Put { kind: usize, name: u8, value: u8 },
    Delete { kind: usize, name: u8 },
    Inject(Fault),
    PauseQueue(bool),
    Wait(u64),
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => (0..2usize, 0..6u8, 0..4u8).prop_map(|(kind, name, value)| Step::Put { kind, name, value }),
        3 => (0..2usize, 0..6u8).prop_map(|(kind, name)| Step::Delete { kind, name }),
        1 => prop::sample::select(&[Fault::Expire, Fault::Cut, Fault::Freeze][..]).prop_map(Step::Inject),
        1 => any::<bool>().prop_map(Step::PauseQueue),
        5 => prop::sample::select(&[10, 300, 1000, 2500, 70_000][..]).prop_map(Step::Wait),
    ]
}

/// Every row, object and bucket.
async fn caches(source: &dyn Source) -> Vec<String> {
    let mut all = Vec::new();
    for informer in TYPES {
        let rows = async |list| source.page(Query::new(informer, list, 100)).await.unwrap().rows;
        for row in rows(List::Cache).await {
            all.push(format!("{row:?}"));
            all.push(source.document(informer.to_owned(), Document::Object(row.id)).await.unwrap());
        }
        for bucket in rows(List::Buckets(INDEX.to_owned())).await {
            let members = rows(List::Bucket(INDEX.to_owned(), bucket.id.clone())).await;
            all.push(format!("{bucket:?} {:?}", members.iter().map(|row| &row.id).collect::<Vec<_>>()));
        }
    }
    all
}

async fn figures(source: &dyn Source) -> Value {
    let snapshot = source.snapshot().await.unwrap();
    let informers = snapshot.informers.iter().map(|one| {
        let listener = &one.listeners[0];
        json!([
            one.name,
            one.store.objects,
            one.queue.depth,
            one.reflector.events,
            listener.backlog,
            listener.trend,
            listener.handled,
            listener.received
        ])
    });
    informers.collect()
}

/// Returns how many moments were compared, and how many had gone.
async fn live_and_look_back(steps: Vec<Step>, queue: QueueKind, budget: usize, seed: u64) -> (usize, usize) {
    let rig = Rig::new(Options::new().queue(queue), &["0"]);
    rig.factory.dynamic(ResourceType::new("v1", "Service", "services", true), Options::new().queue(queue));
    let past = rig.inspector.keep_past(budget).unwrap();
    for informer in TYPES {
        for command in [Command::AddIndex(INDEX.to_owned()), Command::SetHandler("name=slow,delay=707ms".to_owned())] {
            rig.inspector.command(informer.to_owned(), command).await.unwrap();
        }
    }
    // Nothing happens on a whole second, so that it is beyond doubt what its figures are.
    sleep(Duration::from_millis(3)).await;
    rig.start().await;
    let clock = rig.factory.clock();
    let mut seen_caches = BTreeMap::new();
    let mut seen_figures = BTreeMap::new();
    for step in steps {
        match step {
            Step::Put { kind, name, value } => {
                _ = rig.server.put(TYPES[kind], &format!("ns/{name}"), json!({"data": {"n": value.to_string()}}));
            }
            Step::Delete { kind, name } => _ = rig.server.delete(TYPES[kind], &format!("ns/{name}")),
            Step::Inject(fault) => rig.server.inject(fault),
            Step::PauseQueue(paused) => rig.order(Command::PauseQueue(paused)).await,
            Step::Wait(millis) => {
                sleep(Duration::from_millis(millis)).await;
                if millis >= 1000 {
                    clock.sleep_until(secs(clock.now().as_secs() + 1)).await;
                    let_the_others_run().await;
                    seen_figures.insert(clock.now(), figures(&rig.inspector).await);
                }
            }
        }
        settle().await;
        let_the_others_run().await;
        seen_caches.insert(clock.now(), caches(&rig.inspector).await);
        settle().await;
        assert!(past.bytes() <= budget);
    }
    sleep(secs(1)).await;

    // In any order, so that each moment is made from the present, from an earlier one and from a later one.
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut moments: Vec<Duration> = seen_caches.keys().chain(seen_figures.keys()).copied().collect();
    rng.shuffle(&mut moments);
    let (kept, gone): (Vec<_>, Vec<_>) = moments.into_iter().partition(|moment| past.reach().contains(moment));
    let mut _held = None;
    for moment in &kept {
        let then = past.at(*moment).await.unwrap();
        if let Some(seen) = seen_caches.get(moment) {
            assert_eq!(caches(&*then).await, *seen, "at {moment:?}");
        }
        if let Some(seen) = seen_figures.get(moment) {
            assert_eq!(figures(&*then).await, *seen, "at {moment:?}");
        }
        _held = (rng.u8(..4) > 0).then_some(then);
    }
    for moment in &gone {
        assert_has(&past.at(*moment).await.err().unwrap().to_string(), &["reaches back only"]);
    }
    (kept.len(), gone.len())
}

/// Without letting time pass.
async fn let_the_others_run() {
    for _ in 0..100 {
        tokio::task::yield_now().await;
    }
}

#[test]
fn the_state_at_a_moment_is_what_was_seen_when_it_passed() {
    let queues = prop::sample::select(&[QueueKind::Ordered, QueueKind::Keyed][..]);
    let budgets = prop::sample::select(&[60usize << 10, 64 << 20][..]);
    let cases = (prop::collection::vec(step(), 10..50), queues, budgets, any::<u64>());
    let totals = std::cell::Cell::new((0, 0));
    let cases_to_run = std::env::var("PROPTEST_CASES").map_or(48, |cases| cases.parse().unwrap());
    let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::with_cases(cases_to_run) };
    proptest!(config, |((steps, queue, budget, seed) in cases)| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
        let (kept, gone) = runtime.block_on(live_and_look_back(steps, queue, budget, seed));
        totals.update(|(all_kept, all_gone)| (all_kept + kept, all_gone + gone));
    });
    let (kept, gone) = totals.get();
    assert!(kept > 200 && gone > 20, "{kept} moments were compared, and {gone} had gone");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_moment_stays_as_it_was_while_the_pipeline_goes_on() {
    let rig = Rig::new(Options::new(), &["a", "b"]);
    let past = rig.inspector.keep_past(64 << 20).unwrap();
    assert_has(&rig.inspector.keep_past(1).unwrap_err().to_string(), &["already"]);
    rig.start().await;
    let moment = rig.factory.clock().now();
    let server = rig.server.clone();
    let churn = std::thread::spawn(move || {
        (1..3000).for_each(|at| {
            _ = server.put("cm", &format!("ns/new-{}", at % 50), json!({"data": {"n": at.to_string()}}))
        });
        server.delete("cm", "ns/a").unwrap();
    });
    let mut looks = 0;
    while rig.informer.lister().get("ns/a").is_some() || looks < 2 {
        let page = past.at(moment).await.unwrap().page(Query::new("configmaps", List::Cache, 100)).await.unwrap();
        assert_eq!(page.rows.iter().map(|row| &row.id).collect::<Vec<_>>(), ["ns/a", "ns/b"]);
        looks += 1;
    }
    churn.join().unwrap();
}

#[test]
fn the_budget_bounds_the_real_memory() {
    const BUDGET: usize = 2 << 20;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
    let _inside = runtime.enter();
    let rig = Rig::new(Options::new(), &[]);
    let past = rig.inspector.keep_past(BUDGET).unwrap();
    runtime.block_on(async {
        rig.model("name=quick").await;
        rig.start().await;
        // Then the informer's own journal keeps next to nothing, and shares no old state with the past.
        for kind in 0..600 {
            rig.factory.dynamic(ResourceType::new("v1", "Idle", &format!("idle{kind}"), true), Options::new());
        }
        rig.churn(20, 300).await;
    });
    assert!(past.reach().start > secs(60), "the budget is full");
    let counted = past.bytes();
    let freed = -allocation_counter::measure(|| drop(past)).bytes_current as usize;
    println!("{freed} bytes were freed of {counted}");
    assert!(counted <= BUDGET && freed > BUDGET / 2 && freed < BUDGET * 11 / 10, "{freed}");
}

/// An hour in which `a` changes at 10 s and at 20 min, and `b` is deleted at 30 s. Meanwhile `large` fills any budget.
fn write_an_hour(path: &Path) {
    let map = |name: &str, version: usize, data: &str| json!({"metadata": {"name": name, "namespace": "ns", "resourceVersion": version.to_string()}, "data": {"n": data}});
    let mut records = vec![
        (10_000, json!({"event": ["modified", map("a", 3, "second")]})),
        (30_000, json!({"event": ["deleted", map("b", 4, "doomed")]})),
    ];
    records.extend((100..140).map(|at| (at * 1000, json!({"event": ["modified", map("large", at, &noise(100_000))]}))));
    records.push((1_200_000, json!({"event": ["modified", map("a", 200, "third")]})));
    write_recording(path, vec![map("a", 1, "first"), map("b", 2, "doomed")], records.into_iter());
}

/// An hour of ConfigMaps from noon on: a list, and then these records, each at its millisecond.
fn write_recording(path: &Path, listed: Vec<Value>, records: impl Iterator<Item = (usize, Value)>) {
    let resource = json!({"version": "v1", "kind": "ConfigMap", "plural": "configmaps", "namespaced": true});
    let mut start = vec![json!({"scope": {"resource": resource}}), json!({"request": "list"})];
    start.extend(listed.iter().map(|object| json!({"item": object})));
    start.extend([json!({"pageEnd": {"version": "2"}}), json!({"request": "watch"}), json!("opened")]);
    let mut lines = vec![json!([0, 0, {"start": {"dateMs": 43_200_000, "source": "test"}}])];
    lines.extend(start.into_iter().map(|record| (0, record)).chain(records).map(|(at, record)| json!([1, at, record])));
    lines.push(json!([0, 3_600_000, "end"]));
    let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    let packed = zstd::encode_all(text.as_bytes(), 1).unwrap();
    std::fs::write(path, [b"kinformer-recording 2\n".to_vec(), packed].concat()).unwrap();
}

#[test]
fn dump_stops_a_replay_at_any_form_of_time() {
    let folder = scratch();
    let path = folder.path().join("rec");
    write_an_hour(&path);
    let dump = |at: &str| {
        let args = ["dump", "-o", "json", "--where", "field:data.n!=first", "--at", at, "--replay"];
        run(tui(&args).arg(&path).env("TZ", "UTC"))
    };
    for (at, objects, matches) in [
        ("0s", 2, json!(["ns/b"])),
        ("10s", 2, json!(["ns/a", "ns/b"])),
        ("12:00:30", 1, json!(["ns/a"])),
        ("-2m", 2, json!(["ns/a", "ns/large"])),
    ] {
        let informer = &dump(at).json()["informers"][0];
        assert_eq!((&informer["objects"], &informer["matches"]), (&json!(objects), &matches), "at {at}");
    }
    dump("2h").fails(2, &["outside the 1h00m from 12:00:00.0 to 13:00:00.0"]);
    dump("-2x").fails(2, &["-2▸x"]);
    run(&mut tui(&["--demo", "--at", "1s"])).fails(2, &["--at needs --replay"]);
}

#[test]
fn dump_looks_back_in_a_live_session() {
    let pods = |args: &[&str]| run(tui(&["dump", "pods", "--demo", "--speed", "max", "-o", "json"]).args(args)).json();
    let events = |args: &[&str]| pods(args)["informers"][0]["reflector"]["events"].as_u64().unwrap();
    let then = events(&["--after", "20s", "--at", "3s"]);
    assert!(events(&["--after", "2s"]) <= then && then <= events(&["--after", "3s"]));
    assert!(then > 0 && events(&["--after", "20s"]) > 4 * then, "a storm comes later");
}

#[test]
fn any_moment_of_a_replay_is_reached_even_where_the_past_is_short() {
    let folder = scratch();
    let path = folder.path().join("rec");
    write_an_hour(&path);
    let mut ui = Pty::spawn(tui(&["--at", "20s", "--past-mib", "1", "--replay"]).arg(&path).env("TZ", "UTC"), 120, 30);
    ui.sees(&["20s of 60m, PAUSED", "60m recorded"]).send("2y").sees(&[": second"]);
    ui.send("(").sees(&["THE PAST: 12:00:10.0", ": second"]).send("[").sees(&["THE PAST: 12:00:09.0", ": first"]);
    ui.send("(").sees(&["no earlier change of ns/a"]);
    ui.send("))").sees(&["20m of 60m", ": third"]).send(")").sees(&["ns/a does not change after this"]);
    ui.send("q:at -1s\r").sees(&["59m of 60m", "2 objects", "large"]);
    ui.send(":at 12:00:29\r").sees(&["29s of 60m"]).loses("large").send("Gy").sees(&[": doomed"]);
    ui.send(")").sees(&["30s of 60m", "ns/b is not in the cache"]);
    ui.send("q:at 12:61\r").sees(&["12:▸61", "1 object"]).send("[").sees(&["THE PAST", "2 objects"]);
    ui.send("P").sees(&["of 60m, 1×", "1 object"]).send("q");
    assert_eq!(ui.ends_cleanly(), 0);
}

#[test]
fn a_recording_from_mid_session_replays_by_itself() {
    let folder = scratch();
    let path = folder.path().join("rec");
    let mut ui = Pty::spawn(tui(&["widgets", "--demo"]).current_dir(folder.path()), 120, 30);
    ui.sees(&["· live"]).send("2xcreate\r").sees(&["mine-1"]).send(":record rec\r").sees(&["live, recording"]);
    ui.send(":record other\r").sees(&["being made already"]).send(":watch secrets\r").sees(&["watching secrets"]);
    let has_it_all = || {
        let dump = run(tui(&["dump", "-o", "json", "--where", "namespace=shop", "--replay"]).arg(&path));
        let informers = serde_json::from_str::<Value>(&dump.out).ok()?["informers"].take();
        let has_mine = informers[0]["matches"].as_array()?.contains(&json!("shop/mine-1"));
        (has_mine && informers[1]["synced"] == true).then_some(dump.err)
    };
    assert_has(&until("both types in the file", has_it_all), &["cut off"]);
    ui.send(":record off\r").sees(&["ended the recording"]).send(":record rec\r").sees(&["exists"]).send("q");
    assert_eq!((ui.ends_cleanly(), has_it_all()), (0, Some(String::new())));
}

#[test]
fn a_long_way_is_played_without_its_analysis_and_says_so() {
    let folder = scratch();
    let path = folder.path().join("rec");
    let map = |version: usize| json!({"metadata": {"name": "a", "resourceVersion": version.to_string()}, "data": {"n": version}});
    let events = (1..=9000).map(|at| (at * 50, json!({"event": ["modified", map(at)]})));
    write_recording(&path, vec![map(0)], events);
    let args = ["dump", "-o", "json", "--at", "440s", "--where", "field:data.n=8800", "--replay"];
    let dump = run(tui(&args).arg(&path).env("TZ", "UTC")).json();
    assert_eq!(dump["informers"][0]["matches"], json!(["a"]));
    assert_eq!(dump["informers"][0]["hotKeys"][0]["updates"], 1200, "the last minute is whole");
    assert_eq!(dump["findings"][0]["id"], "hot-key");
    assert_has(&dump["notes"].to_string(), &["Findings before 12:06:20.0 were skipped"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_attached_program_has_a_past_of_figures() {
    let rig = Rig::new(Options::new(), &["a"]);
    rig.model("name=slow,delay=1h").await;
    rig.start().await;
    let serving = kinformer::inspect::Server::new(&rig.factory).serve("127.0.0.1:0").unwrap();
    tokio::task::block_in_place(|| {
        let mut ui = Pty::spawn(&tui(&["attach", serving.address()]), 120, 30);
        ui.sees(&["· live"]).send("5:at\r").sees(&["slow 0"]).wait_until("three seconds", |screen| {
            (3..100).any(|seconds| screen.contains(&format!(" {seconds}s are kept")))
        });
        let before = rig.factory.clock().now();
        (0..7).for_each(|at| rig.put(&at.to_string(), 0));
        ui.sees(&["slow 7"]).send(&format!(":at {}ms\r", before.as_millis()));
        ui.sees(&["THE PAST", "slow 0", "only the figures are kept"]).send("=").sees(&["· live", "slow 7"]);
    });
}
