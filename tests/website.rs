//! The example controller: on the simulator, as a user would test theirs, and as a process on the real server.

#[path = "../examples/website.rs"]
#[expect(dead_code, reason = "its main function")]
mod example;

use kinformer::controller::Manager;
use kinformer::inspect::{Inspector, Source};
use kinformer::sim::Simulator;
use kinformer::{Factory, ResourceType};
use serde_json::{Value, json};

use crate::support::apiserver::*;
use crate::support::pty::Pty;
use crate::support::*;

#[tokio::test(start_paused = true)]
async fn with_no_cluster() {
    let server = Simulator::new();
    server.install(ResourceType::of::<example::Website>());
    let manager = Manager::new(&Factory::new(server.client())).register(example::descriptor());
    tokio::spawn(manager.run_until(std::future::pending()));
    let says = |text: &str| server.objects("cm").unwrap().iter().any(|page| page.json().contains(text));

    server.put("websites", "shop/home", json!({"spec": {"title": "Shop"}})).unwrap();
    eventually("the page", async || says("Welcome to Shop")).await;
    server.put("cm", "shop/home", json!({"data": {"index.txt": "defaced"}})).unwrap();
    eventually("the repair", async || says("Welcome to Shop")).await;
    assert_eq!(server.objects("websites").unwrap()[0].decode().unwrap()["status"], json!({"observedGeneration": 1}));
}

/// The server, with the example's type and a namespace.
pub fn prepared(name: &str) -> Option<std::sync::Arc<ApiServer>> {
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let server = ApiServer::shared()?;
    let _turn = ONE_AT_A_TIME.lock();
    run(server.kubectl_command("apply -f").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/website.yaml"))).ok();
    until("the type", || (run(&mut server.kubectl_command("get websites")).code == 0).then_some(()));
    server.apply([namespace(name)]);
    Some(server)
}

pub fn site(key: &str, title: &str) -> Value {
    object("example.com/v1", "Website", key, json!({"spec": {"title": title}}))
}

#[track_caller]
fn page_says(server: &ApiServer, args: &str, text: &str) {
    until(text, || {
        run(&mut server.kubectl_command(&format!("get cm {args} -o yaml"))).out.contains(text).then_some(())
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn it_converges_repairs_and_backs_off() {
    let Some(server) = prepared("sites") else { return };
    let factory = Factory::builder(server.client().await).options(kinformer::Options::new().namespace("sites")).build();
    let inspector = Inspector::new(&factory);
    tokio::spawn(Manager::new(&factory).register(example::descriptor()).run_until(std::future::pending()));
    for title in ["One", "Two"] {
        server.apply([site("sites/home", title)]);
        page_says(&server, "-n sites home", title);
    }
    server.kubectl("-n sites delete cm home --wait=false");
    page_says(&server, "-n sites home", "Two");

    server.kubectl("-n sites create cm taken");
    let before = factory.clock().now();
    server.apply([site("sites/taken", "Three")]);
    let failing = async || inspector.snapshot().await.unwrap().controllers[0].failing.clone();
    eventually("ten failures", async || failing().await.is_some_and(|key| key.failures >= 10)).await;
    // Nine waits from 5 ms, each twice the last.
    assert!((factory.clock().now() - before).as_millis() >= 2555);
    assert_has(&failing().await.unwrap().error, &["belongs to somebody else"]);
    server.kubectl("-n sites delete cm taken --wait=false");
    page_says(&server, "-n sites taken", "Three");
}

#[test]
fn of_two_replicas_one_reconciles_and_the_other_takes_over() {
    let Some(server) = prepared("pair") else { return };
    let replica =
        || Pty::spawn(isolated(example("website")).env("KUBECONFIG", server.kubeconfig()).arg("pair"), 100, 50);
    let mut leader = replica();
    server.apply([site("pair/a", "A")]);
    leader.sees(&["reconciling pair/a"]);
    let mut standby = replica();
    // More renewals than fit into one lease.
    let lease = |field: &str| server.kubectl(&format!("-n pair get lease website -o jsonpath={{.spec.{field}}}"));
    let mut renewals = std::collections::BTreeSet::new();
    until("renewals", || {
        (renewals.insert(lease("renewTime")) && renewals.len() > 10).then(|| server.apply([site("pair/b", "B")]))
    });
    leader.sees(&["reconciling pair/b"]);
    assert_eq!((standby.screen().trim(), &*lease("leaseTransitions")), ("", "0"));
    leader.signal(nix::sys::signal::SIGKILL);
    server.apply([site("pair/c", "C")]);
    page_says(&server, "-n pair c", "Welcome to C");
    standby.sees(&["reconciling pair/c"]).signal(nix::sys::signal::SIGTERM);
    assert_eq!((standby.ends_cleanly(), &*lease("holderIdentity")), (0, ""));
}
