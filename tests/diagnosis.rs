//! Findings, models and the analysis of events: each fault is named, and a healthy pipeline is left in peace.

use std::time::Duration;

use kinformer::inspect::{Cell, Command, Document, List, Query, Source};
use kinformer::sim::Fault;
use kinformer::{Index, ListenerOptions, Options, Transform};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::apiserver::*;
use crate::support::pty::Pty;
use crate::support::*;

const NONE: [&str; 0] = [];

async fn rig(options: Options, objects: usize) -> Rig {
    let rig = Rig::new(options, &[]);
    (0..objects).for_each(|at| rig.put(&at.to_string(), 0));
    rig.start().await;
    rig
}

async fn read(rig: &Rig, document: Document) -> String {
    rig.inspector.document("configmaps".to_owned(), document).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn the_slow_listener_is_named_soon_and_cleared_afterwards() {
    let rig = rig(Options::new(), 100).await;
    rig.model("name=quick").await;
    rig.model("name=slow,delay=10ms").await;
    sleep(Duration::from_millis(1700)).await;
    rig.churn(200, 5).await;
    for _ in 5..30 {
        assert_eq!(rig.found().await, ["listener-falling-behind slow"]);
        rig.churn(200, 1).await;
    }
    let said = rig.says("listener-falling-behind").await;
    assert_has(
        &said,
        &[
            "slow (model) handles 100/s but receives 200/s",
            "KiB)",
            "oldest for 15s",
            "+100/s",
            "limit of 100,000 in 16m",
            "may take 5ms",
        ],
    );
    let stats = rig.stats().await;
    assert!((2950..3050).contains(&stats.listeners[1].backlog) && stats.listeners[0].backlog == 0 && stats.is_live());
    assert_eq!(stats.budget.unwrap().peak, Duration::from_millis(5));
    rig.model("name=slow,delay=1ms").await;
    rig.churn(200, 10).await;
    assert_eq!(rig.found().await, NONE);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_slow_index_or_transform_is_blamed_and_no_handler() {
    let pause = || std::thread::sleep(Duration::from_millis(30));
    let indexed = rig(Options::new(), 0).await;
    let slow = move |_: &Value| {
        pause();
        Vec::new()
    };
    indexed.informer.add_index(Index::decoded("slow", slow)).unwrap();
    let transformed = rig(Options::new().transform(Transform::new(move |_| pause())), 0).await;
    for (rig, found, words) in [
        (indexed, "slow-index slow", "the cache lags by"),
        (transformed, "slow-transform configmaps", "the cache lags"),
    ] {
        rig.model("name=fine").await;
        (0..2000).for_each(|at| rig.put(&at.to_string(), 0));
        eventually(found, async || rig.found().await == [found]).await;
        assert_has(&rig.says(found.split(' ').next().unwrap()).await, &[words]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_real_update_waits_behind_a_resync() {
    let rig = rig(Options::new(), 1000).await;
    let a = Heard::slowly(&rig.informer, ListenerOptions::new("a").resync(secs(5)), Duration::from_millis(2));
    let b = Heard::on(&rig.informer, "b");
    sleep(Duration::from_millis(5010)).await;
    rig.put("0", 1);
    sleep(secs(4)).await;
    let resyncs = |heard: Heard| heard.take().iter().filter(|event| event.starts_with("resync")).count();
    assert_eq!((resyncs(a), resyncs(b), rig.lists()), (1000, 0, 1));
    let waits: Vec<_> = rig.stats().await.listeners.iter().map(|one| one.wait.unwrap().p99.as_millis() / 200).collect();
    assert_eq!((waits, rig.found().await), (vec![9, 0], vec![]));
    rig.model("name=c,delay=3ms,resync=2s").await;
    sleep(secs(7)).await;
    assert_has(&rig.says("resync-too-slow").await, &["1,000 objects takes c (model) about 3s", "every 2s"]);
}

#[tokio::test(start_paused = true)]
async fn a_hot_key_with_its_path_and_its_writer() {
    let rig = rig(Options::new(), 500).await;
    rig.server.put_as("helm", "cm", "ns/7", json!({"spec": {}, "status": {"checkTime": ""}})).unwrap();
    sleep(secs(61)).await;
    for at in 0..100 {
        rig.server.put_as("prober", "cm", "ns/7", json!({"status": {"checkTime": at}})).unwrap();
        sleep(Duration::from_millis(50)).await;
    }
    assert_eq!(rig.found().await, ["write-loop ns/7", "hot-key ns/7", "mostly-no-op-updates configmaps"]);
    assert_has(&rig.says("hot-key").await, &["ns/7 changes 20/s", "status.checkTime, written by prober"]);
    for (list, top) in [(List::HotKeys, "ns/7"), (List::ChangedPaths, "status.checkTime"), (List::Managers, "prober")] {
        let page = rig.inspector.page(Query::new("configmaps", list, 5)).await.unwrap();
        assert_eq!((&*page.rows[0].id, &page.rows[0].cells[1], page.total), (top, &Cell::Count(100), 1));
    }
    assert_eq!(rig.stats().await.updates.unwrap().shares(), [("status only", 1.0)]);
    assert_has(
        &read(&rig, Document::History("ns/7".into())).await,
        &["by prober", "\n-   checkTime: 98\n+   checkTime: 99"],
    );
    sleep(secs(10)).await;
    assert_eq!(rig.found().await, NONE);
}

#[tokio::test(start_paused = true)]
async fn a_hot_key_shows_the_last_of_the_writes_within_one_second() {
    for earlier in [1, 10, 200] {
        let rig = rig(Options::new(), 1).await;
        rig.server.put_as("helm", "cm", "ns/0", json!({"data": {"a": "", "b": ""}})).unwrap();
        sleep(secs(2)).await;
        for at in 0..earlier {
            rig.server.put_as("first", "cm", "ns/0", json!({"data": {"a": at.to_string()}})).unwrap();
        }
        rig.server.put_as("last", "cm", "ns/0", json!({"data": {"b": "x"}})).unwrap();
        sleep(secs(2)).await;
        let page = rig.inspector.page(Query::new("configmaps", List::HotKeys, 5)).await.unwrap();
        assert_has(&format!("{:?}", page.rows[0].cells), &["\"data.b\"", "\"last\""]);
    }
}

#[tokio::test(start_paused = true)]
async fn verifying_lists_what_a_held_watch_missed_and_nothing_in_flight() {
    let rig = rig(Options::new(), 100).await;
    let slow = ListenerOptions::new("lag").policy(kinformer::Policy::Block).limit(1);
    Heard::slowly(&rig.informer, slow, Duration::from_millis(6));
    let verify_later = async {
        sleep(secs(2)).await;
        assert!(rig.stats().await.queue.depth > 10);
        read(&rig, Document::Verification).await
    };
    assert_has(&tokio::join!(rig.churn(200, 6), verify_later).1, &["agrees with"]);
    sleep(secs(5)).await;
    rig.server.inject(Fault::Freeze);
    rig.put("new", 0);
    rig.delete("1");
    rig.put("2", 1);
    assert_has(
        &read(&rig, Document::Verification).await,
        &["DIFFERS", "Missing: 1\n  ns/new", "Extra: 1\n  ns/1 ", "Outdated: 1\n  ns/2 "],
    );
    eventually("the deadline", async || rig.found().await == ["silent-watch configmaps"]).await;
    assert_has(&read(&rig, Document::Verification).await, &["agrees with"]);
}

#[tokio::test(start_paused = true)]
async fn an_object_that_was_recreated_during_a_gap() {
    let rig = rig(Options::new(), 1).await;
    let heard = Heard::on(&rig.informer, "log");
    rig.delete("0");
    rig.put("0", 0);
    rig.server.inject(Fault::Expire);
    sleep(secs(3)).await;
    assert_eq!(heard.take(), ["initial 0", "relist 0"]);
    assert_has(&rig.says("object-recreated").await, &["ns/0", "UID changed", "no delete"]);
    assert_eq!(rig.found().await.len(), 1);
    for _ in 0..50 {
        rig.server.inject(Fault::Expire);
        sleep(Duration::from_millis(100)).await;
    }
    assert_has(&rig.says("relist-loop").await, &["version expired"]);
    sleep(secs(70)).await;
    assert_eq!(rig.found().await, NONE);
}

#[tokio::test(start_paused = true)]
async fn where_the_memory_goes() {
    let rig = Rig::new(Options::new(), &[]);
    for at in 0..1000 {
        let text = |size| std::iter::repeat_with(fastrand::alphanumeric).take(size).collect::<String>();
        let body = json!({"data": {"a": text(if at == 500 { 50_000 } else { 6750 })}, "metadata": {"managedFields": [{"manager": text(2980)}]}});
        rig.server.put("cm", &format!("ns/{at}"), body).unwrap();
    }
    rig.start().await;
    let rows = rig.inspector.page(Query::new("configmaps", List::Memory, 50)).await.unwrap().rows;
    let tenths = |id: &str| match rows.iter().find(|row| row.id == id).unwrap().cells[2] {
        Cell::Bytes(bytes) => (bytes + 50_000) / 100_000,
        _ => panic!(),
    };
    let ids = [
        "total:JSON",
        "field:metadata.managedFields",
        "JSON saved:by stripping managedFields",
        "JSON saved:by caching metadata only",
    ];
    assert_eq!(ids.map(tenths), [100, 30, 30, 68]);
    assert_eq!(rows.iter().find_map(|row| row.key.as_deref()), Some("ns/500"));
    assert_has(&rig.says("managed-fields-bloat").await, &["30%"]);
}

#[tokio::test(start_paused = true)]
async fn a_healthy_pipeline_raises_no_finding() {
    let rig = rig(Options::new(), 3000).await;
    // It needs 15 s for the first list, while changes pile up behind it.
    rig.model("name=steady,delay=5ms,jitter=4ms,resync=10m").await;
    rig.model("name=quick,resync=5s").await;
    for second in 0..70 {
        if second == 45 {
            (0..1000).for_each(|at| rig.put(&at.to_string(), 1));
            rig.server.inject(Fault::Cut);
        }
        rig.churn(100, 1).await;
        assert_eq!(rig.found().await, NONE, "at {second} s");
    }
    for _ in 0..200 {
        sleep(secs(1)).await;
        assert_eq!(rig.found().await, NONE);
    }
}

#[tokio::test(start_paused = true)]
async fn models_side_by_side() {
    let rig = rig(Options::new(), 0).await;
    for model in [
        "stuck,delay=1h,limit=50",
        "shaky,panic=10%",
        "picky,delay=1ms,filter=generation|labels",
        "folded,delay=50ms,policy=coalesce",
    ] {
        rig.model(&format!("name={model}")).await;
    }
    rig.churn(200, 5).await;
    let mut found = rig.found().await;
    found.sort();
    assert_eq!(found, ["backlog-coalescing stuck", "handler-panicked shaky", "handler-stuck stuck"]);
    let listeners = rig.stats().await.listeners;
    assert!((70..130).contains(&listeners[1].panics.total.unwrap()) && listeners[3].backlog <= 100);
    assert_eq!(listeners[2].filtered, Some(900));
    rig.model("name=wall,delay=100ms,policy=block,limit=5").await;
    rig.churn(100, 4).await;
    assert_has(&rig.says("listener-blocking").await, &["wall (model) is full"]);
    rig.order(Command::RemoveHandler("wall".into())).await;
    rig.server.inject(Fault::Refuse { code: 403, times: 99 });
    rig.server.inject(Fault::Close);
    sleep(secs(1)).await;
    assert_has(&rig.says("watch-failing").await, &["forbidden"]);
}

#[test]
fn a_program_as_the_handler() {
    let folder = scratch();
    let dump = |model: &str| {
        let args =
            ["dump", "--demo", "widgets", "--speed", "max", "--after", "6s", "--fail-on-findings", "--handler", model];
        run(tui(&args).current_dir(folder.path()))
    };
    assert_has(&dump("name=mine,exec=cat >>events; echo \"$#,$*\" >>args").ok(), &["mine (model)", "no findings"]);
    let text = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let events: Vec<Value> = text("events").lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(
        [&events[0]["event"], &events[0]["object"]["kind"], &events[6]["oldObject"]["kind"]],
        ["add", "Widget", "Widget"]
    );
    assert_eq!(text("args"), "0,\n".repeat(events.len()));
    assert_has(&dump("exec=echo no way >&2; exit 3").fails(1, &["1 finding"]), &["handler-panicked", "no way"]);
    assert_has(&dump("timeout=50ms,exec=sleep 600").fails(1, &["1 finding"]), &["no end in 50ms"]);
    dump("filter=generaton").fails(2, &["filter=▸generaton", "did you mean generation?"]);
}

#[test]
fn a_hunt_on_the_real_server() {
    let Some(server) = ApiServer::shared() else { return };
    server.apply([namespace("hunt"), pod("hunt/web", json!({}))]);
    let mut ui = Pty::spawn(&server.tui("pods -n hunt --handler name=audit,delay=1h"), 140, 40);
    ui.sees(&["1 finding", "audit (model) has been on hunt/web"]).send("8").sees(&["handler-stuck", "what to do"]);
    server.kubectl(
        "-n hunt patch pod web --subresource=status --field-manager=agent -p '{\"status\":{\"message\":\"hi\"}}'",
    );
    ui.send("9")
        .sees(&["100% status only", "status.message agent unchanged"])
        .send("\r")
        .sees(&["by agent", "+ message: hi"]);
    ui.send("q4p").sees(&["PAUSED"]);
    server.apply([pod("hunt/late", json!({}))]);
    ui.send(":verify\r")
        .sees(&["DIFFERS", "Missing: 1", "hunt/late"])
        .send("q:memory\r")
        .sees(&["metadata.managedFields"]);
}

#[tokio::test(start_paused = true)]
async fn a_hot_key_of_a_type_with_generations_says_whether_that_moved() {
    let rig = rig(Options::new(), 0).await;
    rig.factory.dynamic(kinformer::ResourceType::new("apps/v1", "Deployment", "deployments", true), Options::new());
    rig.start().await;
    for at in 0..100 {
        rig.server.put("deployments", "ns/web", json!({"spec": {}, "status": {"replicas": at}})).unwrap();
        sleep(Duration::from_millis(50)).await;
    }
    assert_has(&rig.says("hot-key").await, &["status.replicas, generation unchanged"]);
}

#[tokio::test(start_paused = true)]
async fn a_handlers_budget_holds_for_the_highest_rate_seen() {
    let bench = Rig::new(Options::default(), &["a"]);
    bench.start().await;
    bench.model("name=slow,delay=100ms").await;
    bench.churn(200, 2).await;
    bench.churn(25, 70).await;
    let findings = bench.inspector.snapshot().await.unwrap().findings;
    let advice = &findings.iter().find(|one| one.id == "listener-falling-behind").unwrap().advice;
    assert_has(advice, &["highest rate seen, 200/s", "may take 5ms an event"]);
}

#[tokio::test(start_paused = true)]
async fn handlers_that_keep_coming_leak_and_300_at_the_start_do_not() {
    let rig = rig(Options::new(), 3).await;
    let _at_the_start: Vec<Heard> =
        (0..300).map(|at| Heard::on(&rig.informer, format!("fixed-{at}").as_str())).collect();
    for _ in 0..40 {
        assert_eq!(rig.found().await, NONE);
        sleep(Duration::from_millis(250)).await;
    }
    for at in 0..40 {
        Heard::on(&rig.informer, format!("audit-{at}").as_str());
        rig.found().await;
        sleep(Duration::from_millis(250)).await;
    }
    assert_eq!(rig.found().await, ["handlers-leaking audit"]);
    assert_has(&rig.says("handlers-leaking").await, &["configmaps has 40 listeners that call audit"]);
}

#[tokio::test(start_paused = true)]
async fn informers_that_keep_coming_leak() {
    let rig = rig(Options::new(), 3).await;
    for at in 0..40 {
        rig.factory.dynamic(configmaps(), Options::new().labels(&format!("shop={at}").parse().unwrap()));
        rig.factory.start();
        rig.found().await;
        sleep(Duration::from_millis(250)).await;
    }
    assert_eq!(rig.found().await, ["informers-leaking configmaps"]);
}

#[tokio::test(start_paused = true)]
async fn a_large_cache_within_another_is_a_duplicate_and_that_of_another_namespace_is_none() {
    let rig = Rig::new(Options::new().namespace("ns"), &[]);
    for key in (0..20).flat_map(|at| [format!("ns/{at}"), format!("other/{at}")]) {
        rig.server.put("cm", &key, json!({"data": {"noise": noise(700_000)}})).unwrap();
    }
    rig.factory.dynamic(configmaps(), Options::new().namespace("other"));
    rig.start().await;
    assert_eq!(rig.found().await, NONE);
    rig.factory.dynamic(configmaps(), Options::new());
    rig.start().await;
    assert_has(&rig.says("caches-duplicated").await, &["3 caches hold the same objects"]);
}
