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
    let typed = factory.informer::<ConfigMap>();
    let again = factory.dynamic(configmaps(), factory.options());
    let everywhere = factory.informer_with::<ConfigMap>(Options::new());
    let nodes = factory.informer::<Node>();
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
    let server = Simulator::new();
    let errors = Arc::new(Mutex::new(Vec::new()));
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
    let one = Rig::new(Options::new(), &["a"]);
    let two = Rig::new(Options::new(), &["b"]);
    one.server.inject(Fault::Refuse { code: 500, times: usize::MAX });
    one.factory.start();
    two.start().await;
    assert_eq!((one.informer.has_synced(), names(two.informer.lister().list())), (false, vec!["b".to_owned()]));
}

#[tokio::test(start_paused = true)]
async fn timers_read_the_factorys_clock() {
    let server = Simulator::new();
    let clock = Clock::new();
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

#[tokio::test(flavor = "multi_thread")]
async fn a_stop_in_the_middle_of_a_start_leaves_nothing_running() {
    let server = Simulator::new();
    server.put("cm", "n/a", json!({})).unwrap();
    let factory = Factory::new(server.client());
    for round in 0..300 {
        // The encoding thread holds one of these, and the cache the other.
        let witness = std::sync::Arc::new(());
        let in_transform = witness.clone();
        let in_index = witness.clone();
        let transform = kinformer::Transform::new(move |_| drop(in_transform.clone()));
        let informer = factory.dynamic(configmaps(), Options::new().transform(transform));
        informer.add_index(kinformer::Index::decoded("held", move |_| vec![format!("{in_index:?}")])).unwrap();
        let both = std::sync::Arc::new(std::sync::Barrier::new(2));
        let starter = std::thread::spawn({
            let factory = factory.clone();
            let both = both.clone();
            move || {
                both.wait();
                factory.start();
            }
        });
        both.wait();
        (0..round * 20).for_each(|_| std::hint::spin_loop());
        factory.stop(&informer, PATIENCE).await.unwrap();
        starter.join().unwrap();
        drop(informer);
        eventually("the informer to be freed", async || std::sync::Arc::strong_count(&witness) == 1).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_index_can_be_added_inside_a_local_set() {
    let rig = Rig::new(Options::new(), &["a", "b"]);
    rig.start().await;
    let informer = rig.informer.clone();
    let local = tokio::task::LocalSet::new();
    let adding = local.spawn_local(async move { informer.add_index("field:data.n".parse().unwrap()) });
    local.run_until(adding).await.unwrap().unwrap();
    assert_eq!(names(rig.informer.lister().by_index("field:data.n", "0").unwrap()), ["a", "b"]);
}
