//! The example operator. One test runs both on the simulator, as a user would run theirs, and on the real server.

#[path = "../examples/website.rs"]
#[expect(dead_code, reason = "its main function")]
mod example;

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::events::v1::Event;
use kinformer::controller::Manager;
use kinformer::inspect::{Inspector, Source};
use kinformer::sim::Simulator;
use kinformer::{Factory, Options, ResourceType};
use kube::api::{Api, Patch, PatchParams};
use serde_json::{Value, json};

use crate::support::apiserver::*;
use crate::support::pty::Pty;
use crate::support::*;

/// It uses only a client, so it runs on any server.
async fn a_site_is_published_repaired_and_taken_down(client: kube::Client) {
    let factory = Factory::builder(client.clone()).options(Options::new().namespace("lifetime")).build();
    tokio::spawn(Manager::new(&factory).register(example::descriptor()).run_until(std::future::pending()));
    let sites = Api::<example::Website>::namespaced(client.clone(), "lifetime");
    let pages = Api::<ConfigMap>::namespaced(client.clone(), "lifetime");
    let events = Api::<Event>::namespaced(client, "lifetime");
    let says = async |text: &str| pages.get("home").await.is_ok_and(|page| json!(page.data)["index.txt"] == text);

    for (generation, title) in [(1, "One"), (2, "Two")] {
        sites.patch("home", &PatchParams::apply("test"), &Patch::Apply(site("lifetime/home", title))).await.unwrap();
        let status = async || json!(sites.get("home").await.unwrap().status);
        eventually("the status", async || status().await == json!({"observedGeneration": generation})).await;
        assert!(says(&format!("Welcome to {title}")).await);
    }
    assert_eq!(sites.get("home").await.unwrap().metadata.finalizers.unwrap(), ["example.com/take-down"]);

    let edit = Patch::Merge(json!({"data": {"index.txt": "defaced", "robots.txt": "kept"}}));
    pages.patch("home", &PatchParams::default(), &edit).await.unwrap();
    eventually("the repair", async || says("Welcome to Two").await).await;
    assert_eq!(json!(pages.get("home").await.unwrap().data)["robots.txt"], "kept");

    sites.delete("home", &Default::default()).await.unwrap();
    eventually("the site's end", async || sites.get_opt("home").await.unwrap().is_none()).await;
    assert!(pages.get_opt("home").await.unwrap().is_none());
    let events = events.list(&Default::default()).await.unwrap();
    assert_eq!(
        BTreeSet::from_iter(events.iter().flat_map(|event| event.reason.as_deref())),
        ["Published", "TakenDown"].into()
    );
}

#[tokio::test(start_paused = true)]
async fn on_the_simulator() {
    let server = Simulator::new();
    server.install(ResourceType::of::<example::Website>());
    a_site_is_published_repaired_and_taken_down(server.client()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_the_real_server() {
    let Some(server) = prepared("lifetime") else { return };
    a_site_is_published_repaired_and_taken_down(server.client().await).await;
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
    let factory = Factory::builder(server.client().await).options(Options::new().namespace("sites")).build();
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
    let replica = |probes: &str| {
        let mut command = isolated(example("website"));
        Pty::spawn(command.env("KUBECONFIG", server.kubeconfig()).env("PROBES", probes).arg("pair"), 100, 50)
    };
    let probes = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let mut leader = replica(&probes[0]);
    server.apply([site("pair/a", "A")]);
    leader.sees(&["reconciling pair/a"]);
    let mut standby = replica(&probes[1]);
    // More renewals than fit into one lease.
    let lease = |field: &str| server.kubectl(&format!("-n pair get lease website -o jsonpath={{.spec.{field}}}"));
    let mut renewals = BTreeSet::new();
    until("renewals", || {
        (renewals.insert(lease("renewTime")) && renewals.len() > 10).then(|| server.apply([site("pair/b", "B")]))
    });
    leader.sees(&["reconciling pair/b"]);
    until("the standby's probes", || std::net::TcpStream::connect(&probes[1]).ok());
    assert_eq!(probes.each_ref().map(|address| fetch(address, "/readyz")), [b"ok\n"; 2]);
    assert_eq!((standby.screen().trim(), &*lease("leaseTransitions")), ("", "0"));
    leader.signal(nix::sys::signal::SIGKILL);
    server.apply([site("pair/c", "C")]);
    page_says(&server, "-n pair c", "Welcome to C");
    standby.sees(&["reconciling pair/c"]).signal(nix::sys::signal::SIGTERM);
    assert_eq!((standby.ends_cleanly(), &*lease("holderIdentity")), (0, ""));
}
