//! Sizes, counts and writers are true, or marked.

use std::time::Duration;

use kinformer::inspect::{Cell, Document, Inspector, List, Query, Source};
use kinformer::{Factory, ListenerOptions, Options, Policy, ResourceType, Transform};
use serde_json::json;
use tokio::time::sleep;

use crate::support::apiserver::*;
use crate::support::pty::Pty;
use crate::support::*;

fn text(cell: &Cell) -> &str {
    let (Cell::Text(text) | Cell::Status(text, _)) = cell else { panic!("{cell:?} is no text") };
    text
}

/// What the newest event changed, and its writer, once there are this many.
async fn last_change(inspector: &Inspector, informer: &str, events: usize) -> (String, String) {
    let page = async || inspector.page(Query::new(informer, List::Events(None), 1)).await.unwrap();
    eventually("the event", async || page().await.total == events).await;
    let cells = page().await.rows.remove(0).cells;
    (text(&cells[3]).to_owned(), text(&cells[4]).to_owned())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hidden_secret_has_its_true_size_and_shows_its_rotation() {
    let Some(server) = ApiServer::shared() else { return };
    let secret = || object("v1", "Secret", "sizes/key", json!({"stringData": {"value": noise(300_000)}}));
    server.apply([namespace("sizes")]);
    server.send("create", [secret()]);
    let size = |flags: &str| {
        server.run(&format!("dump secrets -n sizes -o json {flags}")).json()["informers"][0]["jsonBytes"].clone()
    };
    assert_eq!(size(""), size("--show-secrets"));
    assert_has(&server.run("dump secrets -n sizes --memory").ok(), &["391 KiB"]);

    let factory = Factory::new(server.client().await);
    let options = Options::new().namespace("sizes").transform(Transform::hide_secret_values());
    factory.dynamic(ResourceType::new("v1", "Secret", "secrets", true), options);
    let inspector = Inspector::new(&factory).showing_secrets();
    factory.start();
    factory.wait_for_sync(PATIENCE).await.all().unwrap();
    server.send("replace --field-manager=rotator", [secret()]);
    assert_eq!(last_change(&inspector, "secrets", 1).await, ("data.value".to_owned(), "rotator".to_owned()));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_that_leaves_no_trace_of_its_writer_is_credited_to_nobody() {
    let Some(server) = ApiServer::shared() else { return };
    let metadata = json!({"labels": {"a": "1", "b": "2"}, "finalizers": ["x.example/a", "x.example/b", "x.example/c"]});
    server.apply([namespace("writers")]);
    let map = object("v1", "ConfigMap", "writers/m", json!({"metadata": metadata, "data": {"only": "1"}}));
    server.send("create --field-manager=alice", [map]);
    let factory = Factory::new(server.client().await);
    factory.dynamic(configmaps(), Options::new().namespace("writers"));
    let inspector = Inspector::new(&factory);
    factory.start();
    factory.wait_for_sync(PATIENCE).await.all().unwrap();
    let remove = |path: &str| {
        format!("patch cm m --field-manager=bob --type=json -p '{}'", json!([{"op": "remove", "path": path}]))
    };
    let changes = [
        ("label cm m a- --field-manager=bob".to_owned(), ""),
        ("label cm m b=3 --overwrite --field-manager=bob".to_owned(), "bob"),
        (r#"patch cm m --field-manager=carol -p '{"data":{"other":"1"}}'"#.to_owned(), "carol"),
        (remove("/data/only"), ""),
        (remove("/metadata/finalizers/0"), ""),
        ("delete cm m --wait=false --cascade=foreground".to_owned(), ""),
    ];
    for (at, (change, writer)) in changes.iter().enumerate() {
        server.kubectl(&format!("-n writers {change}"));
        assert_eq!(last_change(&inspector, "configmaps", at + 1).await.1, *writer, "{change}");
    }
}

/// About a megabyte, of which the simulator keeps few versions.
fn put_large(rig: &Rig, name: usize, blob: &str, version: usize) {
    rig.server.put("cm", &format!("ns/{name}"), json!({"data": {"blob": blob, "n": version.to_string()}})).unwrap();
}

#[tokio::test(start_paused = true)]
async fn large_objects_have_true_counts_and_say_what_is_no_longer_kept() {
    let rig = Rig::new(Options::new(), &[]);
    let blob = noise(1_000_000);
    (0..10).for_each(|name| put_large(&rig, name, &blob, 0));
    rig.start().await;
    sleep(Duration::from_millis(1500)).await;
    for second in 1..=6 {
        (0..10).for_each(|name| put_large(&rig, name, &blob, second));
        sleep(secs(1)).await;
    }
    assert_eq!(rig.found().await, [""; 0]);
    let counts = async |list| {
        let page = rig.inspector.page(Query::new("configmaps", list, 20)).await.unwrap();
        page.rows.into_iter().map(|row| (row.id, row.cells[1].clone())).collect::<Vec<_>>()
    };
    assert_eq!(counts(List::HotKeys).await, Vec::from_iter((0..10).map(|n| (format!("ns/{n}"), Cell::Count(6)))));
    assert_eq!(counts(List::ChangedPaths).await[0], ("(no longer kept)".to_owned(), Cell::Count(48)));
    let history = rig.inspector.document("configmaps".into(), Document::History("ns/0".into())).await;
    assert_has(&history.unwrap_err().to_string(), &["ns/0 has changed, but its changes are no longer kept"]);
}

#[tokio::test(start_paused = true)]
async fn an_object_outside_the_watch_is_not_said_to_be_unchanged() {
    let rig = Rig::new(Options::new().namespace("ns"), &[]);
    rig.start().await;
    let name = rig.informer.name().to_owned();
    let history = async |key: &str| rig.inspector.document(name.clone(), Document::History(key.into())).await;
    assert_has(&history("other/a").await.unwrap_err().to_string(), &["unknown: only the namespace ns is watched"]);
    assert_has(&history("ns/a").await.unwrap_err().to_string(), &["not been seen to change since the watch began"]);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_has_a_limit_in_bytes() {
    let rig = Rig::new(Options::new(), &[]);
    rig.start().await;
    for policy in [Policy::Buffer, Policy::Block] {
        let options = ListenerOptions::new(policy.to_string()).policy(policy).limit(100_000);
        rig.informer.listen(options, |_| std::future::pending());
    }
    let blob = noise(1_000_000);
    for version in 0..400 {
        put_large(&rig, 0, &blob, version);
        settle().await;
    }
    sleep(secs(2)).await;
    let stats = rig.stats().await;
    assert!(stats.listeners[0].overflowed && stats.listeners[0].backlog == 1, "{:?}", stats.listeners[0]);
    assert!((256 << 20..258 << 20).contains(&stats.listeners[1].backlog_bytes.unwrap()) && stats.queue.depth > 0);
    assert_has(&rig.says("backlog-coalescing").await, &["256 MiB"]);
    assert_has(&rig.says("listener-blocking").await, &["block is full"]);
}

#[test]
fn long_bucket_values_show_where_they_differ_and_any_namespace_completes() {
    let Some(server) = ApiServer::shared() else { return };
    let long = |name: &str| {
        let image = format!("registry.example.com/platform/services/storefront/team/{name}:1.2");
        let spec = json!({"containers": [{"name": "main", "image": image}]});
        object("v1", "Pod", &format!("images/{name}"), json!({"spec": spec}))
    };
    server.apply([namespace("images"), long("cart"), long("search")]);
    let mut ui = Pty::spawn(&server.tui("pods -n images --index field:spec.containers[*].image"), 80, 24);
    ui.sees(&["live"]).send("3j").sees(&["team/cart:1.2", "team/search:1.2"]);

    let item = |n| json!({"metadata": {"namespace": format!("team-{n:04}"), "name": "a", "resourceVersion": "1"}});
    let list = json!({"metadata": {"resourceVersion": "1"}, "items": Vec::from_iter((0..5000).map(item))});
    let url = crate::failing_types::serving(move |client| proxy::reply(client, 200, &list));
    let config = server.config(json!({"server": url, "certificate-authority": null}), json!({}));
    std::fs::write(server.path("teams"), config.to_string()).unwrap();
    let mut ui = Pty::spawn(server.tui("things -A --index namespace").env("KUBECONFIG", server.path("teams")), 80, 24);
    ui.sees(&["live"]).send(":ns team-499").sees(&["team-4991"]).send("\t").sees(&[":ns team-4990"]);
}
