//! The library and `dump` on a real API server.

use k8s_openapi::api::core::v1::Pod;
use kinformer::{Discovery, Factory, Transform};
use serde_json::json;

use crate::listeners::every_mode;
use crate::support::apiserver::*;
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn built_in_types_with_selectors_in_every_mode() {
    let Some(server) = ApiServer::shared() else { return };
    server.apply([namespace("modes"), pod("modes/a", json!({"app": "web"})), pod("modes/b", json!({"app": "db"}))]);
    let mut runs = Vec::new();
    for (at, options) in every_mode().enumerate() {
        let options = options.namespace("modes").labels(&"app=web".parse().unwrap()).metadata_only(at == 1 || at == 2);
        let options =
            options.fields(&"metadata.name!=ignored".parse().unwrap()).transform(Transform::strip_managed_fields());
        let factory = Factory::builder(server.client().await).options(options).build();
        let pods = factory.informer::<Pod>();
        let heard = Heard::on(&pods.clone().cast(), "log");
        factory.start();
        factory.wait_for_sync(PATIENCE).await.all().unwrap();
        let first = pods.lister().get("modes/a").unwrap();
        assert_has(&first.json(), &[r#""kind":"Pod""#]);
        let first = first.decode().unwrap();
        assert_eq!((first.spec.is_none(), &first.metadata.managed_fields), (at == 1 || at == 2, &None));
        runs.push((factory, heard));
    }
    server.apply([pod("modes/ignored", json!({"app": "web"})), pod("modes/b", json!({"app": "web"}))]);
    server.kubectl("-n modes label pod a app=other --overwrite");
    for (_factory, heard) in runs {
        eventually("three events", async || heard.0.lock().unwrap().len() == 3).await;
        let mut events = heard.take();
        events.sort();
        assert_eq!(events, ["add b", "delete a", "initial a"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_type_goes_by_any_name_that_kubectl_takes() {
    let Some(server) = ApiServer::shared() else { return };
    server.install("Gadget");
    let discovery = Discovery::fetch(server.client().await).await.unwrap();
    for (names, expected) in [
        ("po Pod pod PODS pods.v1.", "pods"),
        ("deploy deployments.apps Deployment.v1.apps", "deployments.apps"),
        ("ev events", "events"),
        ("events.events.k8s.io", "events.events.k8s.io"),
        ("xgad gadget gadgets.v1.example.com gadgets.example", "gadgets.example.com"),
    ] {
        for name in names.split(' ') {
            server.kubectl(&format!("get {name}"));
            assert_eq!(discovery.resolve(name).await.unwrap()[0].to_string(), expected, "{name}");
        }
    }
    assert_eq!(discovery.resolve("xgad").await.unwrap()[0].columns, [("Colour".to_owned(), ".spec.colour".to_owned())]);
    assert!(discovery.resolve("all").await.unwrap().iter().any(|resource| resource.kind == "CronJob"));
    assert_has(&discovery.resolve("bindings").await.unwrap_err().to_string(), &["cannot be listed and watched"]);
    assert_has(&discovery.resolve("gadgte").await.unwrap_err().to_string(), &["did you mean gadgets"]);
}

#[test]
fn dump_reads_a_custom_resource_and_reports_what_did_not_sync() {
    let Some(server) = ApiServer::shared() else { return };
    server.install("Sprocket");
    let sprocket = |name, colour| object("example.com/v1", "Sprocket", name, json!({"spec": {"colour": colour}}));
    server.apply([
        namespace("dump"),
        sprocket("dump/a", "red"),
        sprocket("dump/b", "red"),
        sprocket("default/c", "blue"),
    ]);
    let dump = server.run("dump sprockets -A --index field:spec.colour -o json").json();
    assert_eq!(dump["informers"][0]["indexes"][1]["buckets"], json!({"blue": 1, "red": 2}));
    assert_eq!(server.run("dump xspr -o json").json()["informers"][0]["objects"], 1, "the context's namespace");

    let half = server.run("dump pods sprockets -n dump --field-selector status.phase=Running -o json");
    let dump: serde_json::Value = half.out.parse().unwrap();
    assert_eq!([&dump["informers"][0]["synced"], &dump["informers"][1]["synced"]], [true, false]);
    assert_eq!(dump["informers"][1]["objects"], json!(null));
    half.fails(1, &["sprockets did not sync", "status.phase"]);
}

#[test]
fn the_example_follows_pods() {
    let Some(server) = ApiServer::shared() else { return };
    server.apply([namespace("example"), pod("example/web", json!({"app": "example"}))]);
    let mut example =
        pty::Pty::spawn(isolated(example("typed")).env("KUBECONFIG", server.kubeconfig()).arg("example"), 120, 30);
    example.sees(&["example.com/main:1 runs in 1 pod"]);
    server.kubectl("-n example delete pod web");
    example.sees(&["example/web is gone"]).send("\x03");
    assert_eq!(example.ends_cleanly(), 0);
}
