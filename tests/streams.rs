//! An informer as a `Stream`, and in the place of kube-runtime's `watcher`.

use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kinformer::sim::Fault;
use kinformer::{Factory, ListenerOptions, Options, Policy};
use kube::ResourceExt;
use kube::runtime::watcher;
use serde_json::json;
use tokio::time::timeout;

use crate::listeners::every_mode;
use crate::support::apiserver::{ApiServer, namespace, object, pod};
use crate::support::pty::Pty;
use crate::support::*;

/// All that comes before a quiet ten seconds.
async fn ready<T>(stream: &mut (impl Stream<Item = T> + Unpin)) -> Vec<T> {
    let mut items = Vec::new();
    while let Ok(Some(item)) = timeout(secs(10), stream.next()).await {
        items.push(item);
    }
    items
}

async fn heard(stream: &mut kinformer::EventStream) -> Vec<String> {
    let heard = Heard::default();
    let events = ready(stream).await;
    *heard.0.lock().unwrap() = events;
    heard.take()
}

async fn told(stream: &mut (impl Stream<Item = watcher::Result<watcher::Event<ConfigMap>>> + Unpin)) -> Vec<String> {
    let words = |item| match item {
        Ok(watcher::Event::<ConfigMap>::Init) => "Init".to_owned(),
        Ok(watcher::Event::InitApply(map)) => format!("InitApply {}", map.name_any()),
        Ok(watcher::Event::InitDone) => "InitDone".to_owned(),
        Ok(watcher::Event::Apply(map)) => format!("Apply {}", map.name_any()),
        Ok(watcher::Event::Delete(map)) => format!("Delete {}", map.name_any()),
        Err(error) => format!("Err {error}"),
    };
    ready(stream).await.into_iter().map(words).collect()
}

#[tokio::test(start_paused = true)]
async fn a_stream_is_a_listener_with_a_backlog_and_a_policy() {
    let rig = Rig::new(Options::new(), &["a"]);
    rig.start().await;
    let mut all = rig.informer.stream("all");
    let mut merged = rig.informer.stream(ListenerOptions::new("merged").policy(Policy::Coalesce));
    assert_eq!(heard(&mut merged).await, ["initial a"]);
    (1..=3).for_each(|value| rig.put("a", value));
    settle().await;
    let backlogs = async || Vec::from_iter(rig.stats().await.listeners.iter().map(|one| one.backlog));
    assert_eq!(backlogs().await, [4, 1]);
    assert!(!all.listener().has_synced());

    assert_eq!(heard(&mut all).await, ["initial a", "update a", "update a", "update a"]);
    assert_eq!(heard(&mut merged).await, ["update a"]);
    assert!(all.listener().has_synced());
    drop(merged);
    assert_eq!(backlogs().await, [0]);
    drop(rig);
    assert!(timeout(secs(1), all.next()).await.unwrap().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_blocking_stream_holds_the_cache_back_until_it_is_read_or_dropped() {
    let rig = Rig::new(Options::new(), &[]);
    rig.start().await;
    let mut stream = rig.informer.stream(ListenerOptions::new("tight").policy(Policy::Block).limit(2));
    ["a", "b", "c", "d", "e"].iter().for_each(|name| rig.put(name, 0));
    settle().await;
    assert_eq!(rig.stats().await.store.objects, 2);
    stream.next().await;
    settle().await;
    assert_eq!(rig.stats().await.store.objects, 3);
    drop(stream);
    settle().await;
    assert_eq!(rig.stats().await.store.objects, 5);
}

#[tokio::test(start_paused = true)]
async fn watchers_share_a_watch_join_late_and_lose_no_delete() {
    for options in every_mode() {
        let rig = Rig::new(Options::new(), &["a", "b"]);
        let factory = Factory::new(rig.server.client());
        let maps = factory.informer_with::<ConfigMap>(options);
        let mut first = maps.watcher("first").boxed();
        assert_eq!(told(&mut first).await, ["Init", "InitApply a", "InitApply b", "InitDone"]);
        rig.delete("a");
        rig.put("c", 0);
        assert_eq!(told(&mut first).await, ["Delete a", "Apply c"]);
        let mut late = maps.watcher("late").boxed();
        let mut joined = told(&mut late).await;
        // A cache has no order.
        joined[1..3].sort();
        assert_eq!(joined, ["Init", "InitApply b", "InitApply c", "InitDone"]);
        assert_eq!(rig.lists(), 1);

        rig.delete("c");
        rig.server.inject(Fault::Expire);
        assert_eq!(told(&mut first).await, ["Apply b", "Delete c"]);
        drop(factory);
        assert_has(&told(&mut first).await.concat(), &["Err", "configmaps has stopped"]);
        assert!(first.next().await.is_none());
    }
}

#[tokio::test(start_paused = true)]
async fn a_watcher_reports_what_fails_and_goes_on() {
    let rig = Rig::new(Options::new(), &["a"]);
    rig.server.put("cm", "ns/odd", json!({"data": 7})).unwrap();
    rig.server.inject(Fault::Refuse { code: 403, times: 3 });
    let factory = Factory::new(rig.server.client());
    let mut stream = factory.informer::<ConfigMap>().watcher("w").boxed();
    let items = told(&mut stream).await;
    assert_has(&items[0], &["Err", "initial object list", "forbidden"]);
    assert_eq!(items[1..3], ["Init", "InitApply a"]);
    assert_has(&items[3], &["Err", "ns/odd"]);
    assert_eq!(items[4..], ["InitDone"]);

    rig.server.put("cm", "ns/a", json!({"data": 7})).unwrap();
    rig.delete("a");
    let items = told(&mut stream).await;
    assert_has(&items[0], &["Err", "ns/a"]);
    assert_eq!(items[1..], ["Delete a"]);
}

/// kube-runtime's `Controller` pauses all of its streams after each error that one of them gives.
#[tokio::test(start_paused = true)]
async fn after_an_outage_a_kube_runtime_controller_goes_on_as_soon_as_the_informers_do() {
    use k8s_openapi::api::core::v1::{Pod, Secret};
    use kube::runtime::controller::{Action, Controller};
    use kube::runtime::{WatchStreamExt, reflector};

    let rig = Rig::new(Options::new(), &["before"]);
    let factory = Factory::new(rig.server.client());
    let (maps, (store, writer)) = (factory.informer::<ConfigMap>(), reflector::store());
    let (reconciled, mut names) = tokio::sync::mpsc::unbounded_channel();
    let controller = Controller::for_stream(maps.watcher("own").reflect(writer).applied_objects(), store)
        .owns_stream(factory.informer::<Pod>().watcher("own").touched_objects())
        .owns_stream(factory.informer::<Secret>().watcher("own").touched_objects());
    let reconcile = move |map: std::sync::Arc<ConfigMap>, _| {
        reconciled.send(map.name_any()).unwrap();
        std::future::ready(Ok::<_, std::io::Error>(Action::await_change()))
    };
    tokio::spawn(controller.run(reconcile, |_, _, _| Action::await_change(), std::sync::Arc::new(())).count());
    assert_eq!(names.recv().await.unwrap(), "before");

    rig.server.inject(Fault::Refuse { code: 503, times: usize::MAX });
    rig.server.inject(Fault::Cut);
    tokio::time::sleep(secs(20)).await;
    rig.server.inject(Fault::Refuse { code: 503, times: 0 });
    rig.put("after", 0);
    eventually("the informer", async || maps.lister().len() == 2).await;
    assert_eq!(timeout(secs(1), names.recv()).await.unwrap().unwrap(), "after");
}

#[test]
fn a_kube_runtime_controller_on_the_real_server_can_be_attached_to() {
    let Some(server) = ApiServer::shared() else { return };
    let roster = object("v1", "ConfigMap", "rosters/web", json!({"metadata": {"labels": {"roster": "web"}}}));
    server.apply([namespace("rosters"), roster, pod("rosters/one", json!({"app": "web"}))]);
    let folder = scratch();
    let mut command = isolated(example("roster"));
    command.env("KUBECONFIG", server.kubeconfig()).env("INSPECT", "unix:sock").current_dir(folder.path());
    let mut program = Pty::spawn(command.arg("rosters"), 100, 50);
    let lists = |pods: &str| {
        until(pods, || (server.kubectl("-n rosters get cm web -o jsonpath={.data.pods}") == pods).then_some(()));
    };
    lists("one");
    server.apply([pod("rosters/two", json!({"app": "web"})), pod("rosters/other", json!({"app": "db"}))]);
    lists("one two");
    server.kubectl("-n rosters delete pod one");
    lists("two");
    program.sees(&["reconciled web", "delete rosters/one"]);

    let dump = run(tui(&["dump", "--attach", "sock", "-o", "json"]).current_dir(folder.path())).json();
    let informers = dump["informers"].as_array().unwrap();
    let pods = informers.iter().find(|informer| informer["resource"] == "pods").unwrap();
    assert_eq!((informers.len(), &pods["objects"], &pods["indexes"][1]["buckets"]["web"]), (2, &json!(2), &json!(1)));
    let mut listeners = Vec::from_iter(pods["listeners"].as_array().unwrap().iter().map(|one| one["name"].as_str()));
    listeners.sort();
    assert_eq!(listeners, [Some("log"), Some("roster")]);
    let mut ui = Pty::spawn(tui(&["attach", "unix:sock"]).current_dir(folder.path()), 130, 36);
    ui.sees(&["attached unix:sock", "pods", "configmaps"]).send("5").sees(&["roster", "buffer"]);
    program.signal(nix::sys::signal::SIGTERM);
    assert_eq!(program.ends_cleanly(), 0);
}
