//! A cache that no longer follows the server says so and catches up, and a list ends on any link.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use kinformer::inspect::{Command, InformerSnapshot, Inspector, Source};
use kinformer::{Factory, Informer, Options, ResourceType};
use serde_json::{Value, json};

use crate::support::apiserver::*;
use crate::support::*;

fn map(key: &str, value: &str) -> Value {
    object("v1", "ConfigMap", key, json!({"data": {"value": value}}))
}

/// Its watches never time out during a test, so nothing is noticed by that means.
fn lasting(namespace: &str) -> Options {
    Options::new().namespace(namespace).watch_timeout(secs(3600))
}

async fn following(client: kube::Client, options: Options) -> (Factory, Informer) {
    let factory = Factory::new(client);
    let informer = factory.dynamic(configmaps(), options);
    factory.start();
    factory.wait_for_sync(PATIENCE).await.all().unwrap();
    (factory, informer)
}

async fn stats(factory: &Factory) -> InformerSnapshot {
    Inspector::new(factory).snapshot().await.unwrap().informers.remove(0)
}

async fn comes_to_hold(informer: &Informer, expected: &[&str]) {
    eventually(&format!("{expected:?}"), async || names(informer.lister().list()) == expected).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_went_back_in_time_is_listed_again() {
    let Some(server) = tools::etcd("3.4").and_then(|etcd| ApiServer::start(&etcd)) else { return };
    let (proxy, kubeconfig) = server.behind_a_proxy(json!({}));
    server.apply((0..300).map(|n| map(&format!("kube-public/{n}"), "")).chain([map("default/first", "")]));
    let (factory, informer) = following(connect(&kubeconfig).await, lasting("default")).await;

    // With no snapshot, etcd is emptied.
    server.restore();
    comes_to_hold(&informer, &[]).await;

    server.apply([map("default/kept", "")]);
    server.etcd.save();
    server.apply([map("default/lost", "")]);
    comes_to_hold(&informer, &["kept", "lost"]).await;
    // The restored server passes our version before we reach it again.
    proxy.cut_after_bytes.store(1, SeqCst);
    server.restore();
    server.apply((0..50).map(|n| map(&format!("kube-public/{n}"), "")));
    proxy.cut_after_bytes.store(0, SeqCst);
    comes_to_hold(&informer, &["kept"]).await;
    assert_eq!(stats(&factory).await.events.unwrap().tombstones, 2);
}

/// The objects that changed last are the same in both histories, and our version is the server's again.
#[test]
fn a_quiet_cache_is_right_after_a_restore_during_which_we_slept() {
    use nix::sys::signal::{SIGCONT, SIGSTOP};
    let Some(server) = tools::etcd("3.4").and_then(|etcd| ApiServer::start(&etcd)) else { return };
    let write_elsewhere = |name: &str, objects: usize| {
        server.send("create", (0..objects).map(|n| map(&format!("kube-public/{name}-{n}"), "")));
    };
    server.send("create", ["default/old", "default/b", "default/c"].map(|key| map(key, "")));
    server.etcd.save();
    write_elsewhere("lost", 60);
    let mut tail = crate::support::pty::Pty::spawn(&server.tui("tail cm -n default --changes"), 200, 30);
    tail.sees(&["default/old", "default/c"]).signal(SIGSTOP);
    let stopped = std::time::Instant::now();
    server.restore();
    server.kubectl("label configmap old changed=yes");
    write_elsewhere("new", 200);
    // A restore by hand takes longer than this.
    std::thread::sleep(secs(4).saturating_sub(stopped.elapsed()));
    tail.signal(SIGCONT);
    tail.sees(&["metadata.labels"]);
}

#[tokio::test(start_paused = true)]
async fn only_a_long_absence_makes_a_quiet_cache_compare_all_its_objects() {
    let rig = Rig::new(Options::new(), &["a", "b"]);
    rig.start().await;
    let reconnect = async |absence| {
        rig.server.put("pods", "ns/elsewhere", json!({"n": fastrand::u32(..)})).unwrap();
        rig.server.bookmark();
        tokio::time::sleep(secs(10)).await;
        tokio::time::advance(absence).await;
        rig.server.inject(kinformer::sim::Fault::Cut);
        tokio::time::sleep(secs(10)).await;
        (rig.lists(), rig.stats().await.reflector.relists.total)
    };
    assert_eq!(reconnect(secs(0)).await, (1, Some(0)), "an ordinary reconnect reads nothing");
    assert_eq!(reconnect(secs(60)).await, (2, Some(0)), "the metadata is compared, and is the same");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_frozen_connection_is_found_by_pings_and_resumed_without_a_list() {
    let Some(server) = ApiServer::shared() else { return };
    let (proxy, kubeconfig) = server.behind_a_proxy(json!({}));
    server.apply([namespace("pinged"), map("pinged/a", "")]);
    let errors = Arc::<Mutex<Vec<String>>>::default();
    let log = errors.clone();
    let options = lasting("pinged").on_error(move |error| log.lock().unwrap().push(error.to_string()));
    let (factory, informer) = following(connect(&kubeconfig).await, options).await;
    server.apply([map("pinged/b", "")]);
    comes_to_hold(&informer, &["a", "b"]).await;
    proxy.freeze();
    server.apply([map("pinged/c", "")]);
    let told = until("an error", || errors.lock().unwrap().first().cloned());
    assert_has(&told, &["has not answered a ping"]);
    comes_to_hold(&informer, &["a", "b", "c"]).await;
    assert_eq!(stats(&factory).await.reflector.relists.total, Some(0));
}

#[tokio::test(flavor = "multi_thread")]
async fn more_watches_than_one_connection_takes_all_hear_their_changes() {
    let Some(server) = ApiServer::shared() else { return };
    let (proxy, kubeconfig) = server.behind_a_proxy(json!({}));
    server.apply([namespace("many")]);
    let factory = Factory::new(connect(&kubeconfig).await);
    let scope = |n| Options::new().namespace("many").labels(&format!("n!={n}").parse().unwrap());
    let informers: Vec<Informer> = (0..250).map(|n| factory.dynamic(configmaps(), scope(n))).collect();
    factory.start();
    factory.wait_for_sync(PATIENCE).await.all().unwrap();
    server.apply([map("many/new", "")]);
    for informer in &informers {
        comes_to_hold(informer, &["new"]).await;
    }
    assert!(proxy.greetings.lock().unwrap().len() <= 20, "they share connections");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_paused_queue_starves_no_other_type() {
    let Some(server) = ApiServer::shared() else { return };
    server.apply([namespace("paused")]);
    let factory = Factory::new(server.client().await);
    let maps = factory.dynamic(configmaps(), Options::new().namespace("paused").queue_limit(1));
    let pods = factory.dynamic(ResourceType::new("v1", "Pod", "pods", true), Options::new().namespace("paused"));
    factory.start();
    factory.wait_for_sync(PATIENCE).await.all().unwrap();
    let inspector = Inspector::new(&factory);
    inspector.command(maps.name().to_owned(), Command::PauseQueue(true)).await.unwrap();
    server.send("create", (0..30).map(|n| map(&format!("paused/{n}"), &noise(500_000))));
    server.apply([pod("paused/web", json!({}))]);
    comes_to_hold(&pods, &["web"]).await;
    assert_eq!(maps.lister().list().len(), 0);
    inspector.command(maps.name().to_owned(), Command::PauseQueue(false)).await.unwrap();
    eventually("the maps", async || maps.lister().list().len() == 30).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_a_slow_link_lists_are_compressed_unless_the_kubeconfig_says_not_to() {
    let Some(server) = ApiServer::shared() else { return };
    server.apply([namespace("gzip")]);
    server.send("create", (0..10).map(|n| map(&format!("gzip/{n}"), &"again ".repeat(50_000))));
    for (is_off, bytes) in [(false, 0..2_000_000), (true, 3_000_000..u64::MAX)] {
        let (proxy, kubeconfig) = server.behind_a_proxy(json!({"disable-compression": is_off}));
        proxy.bytes_per_second.store(500_000, SeqCst);
        let (_factory, informer) = following(connect(&kubeconfig).await, lasting("gzip")).await;
        eventually("the maps", async || informer.lister().list().len() == 10).await;
        assert!(bytes.contains(&proxy.bytes_carried.load(SeqCst)), "{:?}", proxy.bytes_carried);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_list_that_is_always_cut_is_read_in_pages() {
    let Some(server) = ApiServer::shared() else { return };
    server.apply([namespace("cut")]);
    server.send("create", (0..40).map(|n| map(&format!("cut/{n}"), &noise(100_000))));
    let (proxy, kubeconfig) = server.behind_a_proxy(json!({}));
    proxy.cut_after_bytes.store(1_000_000, SeqCst);
    let (_factory, informer) = following(connect(&kubeconfig).await, lasting("cut")).await;
    assert_eq!(informer.lister().list().len(), 40);
}
