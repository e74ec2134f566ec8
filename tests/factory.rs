//! The factory's contract, and typed access.

use std::sync::{Arc, Mutex};

use k8s_openapi::api::core::v1::{ConfigMap, Node, Secret};
use kinformer::sim::{Fault, Simulator};
use kinformer::{Clock, Factory, FailureKind, Index, Informer, Options, ResourceType};
use kube::core::PartialObjectMeta;
use serde_json::json;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn there_is_one_informer_per_type_and_scope() {
    let server = Simulator::new();
    server.put("cm", "x/a", json!({"data": {"k": "v"}})).unwrap();
    server.put("cm", "y/b", json!({})).unwrap();
    server.put("nodes", "n1", json!({})).unwrap();
    let factory = Factory::builder(server.client()).options(Options::new().namespace("x")).build();
    let (typed, again) = (factory.informer::<ConfigMap>(), factory.dynamic(configmaps(), factory.options()));
    let (everywhere, nodes) = (factory.informer_with::<ConfigMap>(Options::new()), factory.informer::<Node>());
    let metadata = factory.informer::<PartialObjectMeta<ConfigMap>>();
    typed
        .add_index(Index::decoded("keys", |map: &ConfigMap| {
            map.data.iter().flatten().map(|(k, _)| k.clone()).collect()
        }))
        .unwrap();
    factory.start();
    factory.wait_for_sync(secs(5)).await.all().unwrap();
    assert_eq!(
        factory.informers().iter().map(Informer::name).collect::<Vec<_>>(),
        ["configmaps", "configmaps-2", "nodes", "configmaps-3"]
    );
    assert_eq!(names(again.lister().by_index("keys", "k").unwrap()), ["a"]);
    assert_eq!((everywhere.lister().len(), nodes.lister().len()), (2, 1));
    assert_eq!(metadata.lister().get("x/a").unwrap().cast::<ConfigMap>().decode().unwrap().data, None);

    factory.stop(&everywhere, secs(1)).await.unwrap();
    server.put("cm", "x/c", json!({})).unwrap();
    settle().await;
    assert_eq!((typed.lister().len(), everywhere.lister().len(), factory.informers().len()), (2, 2, 3));
}

#[tokio::test(start_paused = true)]
async fn waiting_for_sync_has_a_deadline_and_a_result_per_type() {
    let (server, errors) = (Simulator::new(), Arc::new(Mutex::new(Vec::new())));
    let log = errors.clone();
    let factory = Factory::builder(server.client())
        .options(Options::new().on_error(move |e| log.lock().unwrap().push(e.kind)))
        .build();
    factory.informer::<ConfigMap>();
    factory.dynamic(ResourceType::new("example.com/v1", "Ghost", "ghosts", true), factory.options());
    factory.start();
    factory.informer::<Secret>();
    let report = factory.wait_for_sync(secs(3)).await;
    let results: Vec<_> =
        report.results().iter().map(|(_, result)| result.clone().map_err(|error| error.to_string())).collect();
    assert_eq!(results[0], Ok(()));
    assert_has(results[1].as_ref().unwrap_err(), &["cannot list ghosts.example.com in all namespaces"]);
    assert_has(results[2].as_ref().unwrap_err(), &["secrets", "never started"]);
    assert_eq!(*errors.lock().unwrap(), [FailureKind::NotServed]);
}

#[tokio::test(start_paused = true)]
async fn two_factories_share_nothing() {
    let (one, two) = (Rig::new(Options::new(), &["a"]), Rig::new(Options::new(), &["b"]));
    one.server.inject(Fault::Refuse { code: 500, times: usize::MAX });
    one.factory.start();
    two.start().await;
    assert_eq!((one.informer.has_synced(), names(two.informer.lister().list())), (false, vec!["b".to_owned()]));
}

#[tokio::test(start_paused = true)]
async fn timers_read_the_factorys_clock() {
    let (server, clock) = (Simulator::new(), Clock::new());
    server.put("cm", "n/a", json!({})).unwrap();
    let factory = Factory::builder(server.client()).clock(clock.clone()).build();
    let heard = Heard::on(&factory.dynamic(configmaps(), Options::new().resync(secs(5))), "log");
    clock.set_speed(0.0);
    factory.start();
    tokio::time::sleep(secs(50)).await;
    assert_eq!(heard.take(), ["initial a"]);
    clock.advance(secs(5));
    settle().await;
    assert_eq!(heard.take(), ["resync a"]);
}

#[tokio::test]
async fn shutdown_leaves_no_task_or_thread() {
    let metrics = tokio::runtime::Handle::current().metrics();
    let rig = Rig::new(Options::new().resync(secs(1)), &["a"]);
    // The client's own task stays as long as the client does.
    let before = metrics.num_alive_tasks() - 1;
    let witness = std::sync::Arc::new(());
    let held = witness.clone();
    thread_local!(static HELD: std::cell::OnceCell<std::sync::Arc<()>> = const { std::cell::OnceCell::new() });
    // A thread's locals are dropped only when it ends.
    let thread = rig.informer.listen_blocking("thread", move |_| HELD.with(|cell| _ = cell.set(held.clone())));
    rig.informer.listen("task", |_| async {});
    rig.start().await;
    eventually("the handler", async || thread.has_synced()).await;
    assert!(metrics.num_alive_tasks() > before + 4 && std::sync::Arc::strong_count(&witness) == 3);
    rig.factory.shutdown(PATIENCE).await.unwrap();
    assert_eq!((metrics.num_alive_tasks(), std::sync::Arc::strong_count(&witness)), (before, 1));
}
