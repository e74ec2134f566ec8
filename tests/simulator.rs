//! The simulator beside the real server: one script runs on both, and has to see the same.

use futures::StreamExt;
use kinformer::ResourceType;
use kinformer::sim::Simulator;
use kube::Api;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams, PostParams,
    Preconditions, WatchEvent, WatchParams,
};
use serde_json::{Value, json};

use crate::support::apiserver::*;

fn api(client: &kube::Client, group: &str, kind: &str) -> Api<DynamicObject> {
    Api::namespaced_with(client.clone(), "twin", &ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind)))
}

fn named(name: &str, api_version: &str, kind: &str, rest: Value) -> DynamicObject {
    serde_json::from_value(object(api_version, kind, &format!("twin/{name}"), rest)).unwrap()
}

async fn patch(api: &Api<DynamicObject>, name: &str, patch: Value) -> DynamicObject {
    api.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await.unwrap()
}

/// The HTTP status of a refusal, or 0.
fn code<T>(result: kube::Result<T>) -> u16 {
    if let Err(kube::Error::Api(status)) = result { status.code } else { 0 }
}

/// Each type's generation: when it is made, after a change to its spec, to an annotation, and once it is being deleted.
async fn generations(client: &kube::Client) -> Value {
    let pod = json!({"containers": [{"name": "a", "image": "a"}]});
    let labels = json!({"a": "b"});
    let workload =
        json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    let mut seen = json!({});
    for (group, kind, first, change) in [
        ("", "Service", json!({"spec": {"ports": [{"port": 80}]}}), json!({"spec": {"ports": [{"port": 81}]}})),
        ("", "ConfigMap", json!({}), json!({"data": {"a": "b"}})),
        ("", "Pod", json!({"spec": pod}), json!({"spec": {"activeDeadlineSeconds": 9}})),
        ("coordination.k8s.io", "Lease", json!({"spec": {}}), json!({"spec": {"holderIdentity": "me"}})),
        ("apps", "Deployment", json!({"spec": workload}), json!({"spec": {"replicas": 3}})),
        ("apps", "ReplicaSet", json!({"spec": workload}), json!({"spec": {"replicas": 3}})),
        ("example.com", "Twin", json!({}), json!({"data": 1})),
    ] {
        let api = api(client, group, kind);
        let mut first = named("aging", format!("{group}/v1").trim_start_matches('/'), kind, first);
        first.metadata.finalizers = Some(vec!["example.com/hold".to_owned()]);
        let created = api.create(&PostParams::default(), &first).await.unwrap();
        let changed = patch(&api, "aging", change).await;
        let annotated = patch(&api, "aging", json!({"metadata": {"annotations": {"a": "b"}}})).await;
        api.delete("aging", &DeleteParams::default()).await.unwrap();
        let deleting = api.get("aging").await.unwrap();
        seen[kind] = json!([created, changed, annotated, deleting].map(|object| object.metadata.generation));
    }
    seen
}

async fn writes(client: &kube::Client) -> Value {
    let api = api(client, "example.com", "Twin");
    let post = PostParams::default();
    let web = named("web", "example.com/v1", "Twin", json!({"spec": {"n": 1}, "status": {"n": 9}}));
    let created = api.create(&post, &web).await.unwrap();
    let both = json!({"spec": {"n": 2}, "status": {"n": 2}});
    let status = api.patch_status("web", &PatchParams::default(), &Patch::Merge(&both)).await.unwrap();
    let patched = patch(&api, "web", both).await;
    let unchanged = api.replace("web", &post, &patched).await.unwrap();
    json!({
        "created": created.data,
        "created twice": code(api.create(&post, &web).await),
        "status patched": status.data,
        "a write of nothing keeps the version": unchanged.metadata.resource_version == patched.metadata.resource_version,
        "an old version": code(api.replace("web", &post, &created).await),
    })
}

async fn dry_runs_and_preconditions(client: &kube::Client) -> Value {
    let api = api(client, "", "ConfigMap");
    let map = named("careful", "v1", "ConfigMap", json!({"data": {"a": "old"}}));
    api.create(&PostParams { dry_run: true, field_manager: None }, &map).await.unwrap();
    let after_dry_create = code(api.get("careful").await);
    let created = api.create(&PostParams::default(), &map).await.unwrap();
    let change = Patch::Merge(json!({"data": {"a": "new"}}));
    let answer = api.patch("careful", &PatchParams::default().dry_run(), &change).await.unwrap();
    api.delete("careful", &DeleteParams::default().dry_run()).await.unwrap();
    let is_untouched = api.get("careful").await.unwrap() == created;
    let delete_if = async |uid, resource_version| {
        code(
            api.delete("careful", &DeleteParams::default().preconditions(Preconditions { uid, resource_version }))
                .await,
        )
    };
    json!({
        "after a dry create": after_dry_create,
        "a dry patch answers": answer.data,
        "dry runs change nothing": is_untouched,
        "another uid": delete_if(Some("other".to_owned()), None).await,
        "another version": delete_if(None, Some("1".to_owned())).await,
        "both right": delete_if(created.metadata.uid, created.metadata.resource_version).await,
        "afterwards": code(api.get("careful").await),
    })
}

async fn leaving_a_selector(client: &kube::Client) -> Value {
    let api = api(client, "", "ConfigMap");
    let map = named("mover", "v1", "ConfigMap", json!({"metadata": {"labels": {"side": "in"}}}));
    let created = api.create(&PostParams::default(), &map).await.unwrap();
    let listed = api.list(&ListParams::default().labels("side=in")).await.unwrap().items.len();
    let since = created.metadata.resource_version.unwrap();
    let mut watch = api.watch(&WatchParams::default().labels("side=in"), &since).await.unwrap().boxed();
    let moved = patch(&api, "mover", json!({"metadata": {"labels": {"side": "out"}}})).await;
    let Some(Ok(WatchEvent::Deleted(gone))) = watch.next().await else { panic!("it did not leave") };
    json!({
        "listed": listed,
        "labels": gone.metadata.labels,
        "has the new version": gone.metadata.resource_version == moved.metadata.resource_version,
    })
}

/// What each apply answers: the fields that are there afterwards, or the status of its refusal.
async fn applies(client: &kube::Client) -> Value {
    let api = api(client, "example.com", "Twin");
    let mut seen = Vec::new();
    let owner = |name: &str| json!({"apiVersion": "v1", "kind": "Pod", "name": name, "uid": name});
    for (manager, rest) in [
        ("a", json!({"spec": {"one": 1, "two": 2, "list": [{"name": "x"}]}, "status": {"n": 1}})),
        ("a", json!({"spec": {"one": 1, "two": 2, "list": [{"name": "x"}]}})),
        ("a", json!({"spec": {"one": 5, "two": 2, "list": [{"name": "y"}]}, "metadata": {"labels": {"a": "b"}}})),
        ("b", json!({"spec": {"one": 6}})),
        (
            "b",
            json!({"spec": {"two": 2, "three": 3}, "metadata": {"finalizers": ["b.example.com/b"], "ownerReferences": [owner("b")]}}),
        ),
        ("a", json!({"spec": {"one": 5, "two": 9}})),
        (
            "a",
            json!({"spec": {"one": 5}, "metadata": {"finalizers": ["a.example.com/a"], "ownerReferences": [owner("a")]}}),
        ),
        ("b force", json!({"spec": {"one": 7}})),
        ("merge", json!({"spec": {"four": 4, "one": 8}})),
        ("b", json!({"spec": {"one": 7}})),
        ("b", json!({"spec": {"four": 4}})),
        ("b", json!({"spec": {"five": 5}})),
        ("a status", json!({"spec": {"one": 0}, "status": {"n": 1, "m": 2}})),
        ("a status", json!({"status": {"n": 3}})),
        ("a", json!({"metadata": {"resourceVersion": "1"}})),
        ("a", json!({"kind": "Other"})),
        ("a", json!({})),
    ] {
        let sent = object("example.com/v1", "Twin", "twin/applied", rest.clone());
        let params = PatchParams { force: manager.ends_with("force"), ..PatchParams::apply(&manager[..1]) };
        let answer = match manager {
            "merge" => Ok(patch(&api, "applied", rest).await),
            "a status" => api.patch_status("applied", &params, &Patch::Apply(sent)).await,
            _ => api.patch("applied", &params, &Patch::Apply(sent)).await,
        };
        seen.push(match answer {
            Ok(DynamicObject { data, metadata, .. }) => {
                let mut owners: Vec<_> =
                    metadata.owner_references.into_iter().flatten().map(|owner| owner.name).collect();
                let mut finalizers = metadata.finalizers.unwrap_or_default();
                [&mut owners, &mut finalizers].into_iter().for_each(|names| names.sort());
                json!([data, metadata.labels, finalizers, owners, metadata.generation])
            }
            refused => code(refused).into(),
        });
    }
    for (name, metadata) in [("applied", json!({})), ("new", json!({})), ("applied", json!({"name": "other"}))] {
        let sent = Patch::Apply(json!({"apiVersion": "example.com/v1", "kind": "Twin", "metadata": metadata}));
        seen.push(code(api.patch(name, &PatchParams::apply("c"), &sent).await).into());
    }
    seen.into()
}

async fn json_patches(client: &kube::Client) -> Value {
    let api = api(client, "", "ConfigMap");
    api.create(&PostParams::default(), &named("patched", "v1", "ConfigMap", json!({}))).await.unwrap();
    let add =
        json!([{"op": "test", "path": "/data", "value": null}, {"op": "add", "path": "/data", "value": {"a": "b"}}]);
    let mut seen = Vec::new();
    for operations in [add.clone(), add, json!([{"op": "remove", "path": "/data/missing"}])] {
        let patch = Patch::<()>::Json(serde_json::from_value(operations).unwrap());
        let answer = api.patch("patched", &PatchParams::default(), &patch).await;
        seen.push(json!([answer.as_ref().ok().map(|map| map.data.clone()), code(answer)]));
    }
    seen.into()
}

async fn script(client: kube::Client) -> Value {
    json!({
        "generations": generations(&client).await,
        "writes": writes(&client).await,
        "careful": dry_runs_and_preconditions(&client).await,
        "applies": applies(&client).await,
        "patches": json_patches(&client).await,
        "leaving": leaving_a_selector(&client).await,
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn the_simulator_answers_as_the_real_server_does() {
    let Some(server) = ApiServer::shared() else { return };
    server.apply([namespace("twin")]);
    server.install("Twin");
    let simulator = Simulator::new();
    simulator.install(ResourceType::new("example.com/v1", "Twin", "twins", true));
    let simulated = script(simulator.client()).await;
    let real = script(server.client().await).await;
    for (step, real) in real["applies"].as_array().unwrap().iter().enumerate() {
        assert_eq!(simulated["applies"][step], *real, "apply {step}");
    }
    assert_eq!(simulated, real);
    assert_eq!([&simulated["applies"][3], &simulated["patches"][1][1]], [409, 422]);
    assert_eq!(simulated["generations"]["Service"], json!([null, null, null, null]));
    assert_eq!(simulated["leaving"]["labels"], json!({"side": "in"}));
    assert_eq!(simulated["careful"]["another uid"], 409);
}

#[tokio::test]
#[should_panic(
    expected = "configmaps/a: the simulator does not support PATCH with application/strategic-merge-patch+json"
)]
async fn a_request_that_it_cannot_serve_fails_the_test_even_if_its_error_is_ignored() {
    let simulator = Simulator::new();
    simulator.put("cm", "twin/a", json!({})).unwrap();
    let api = api(&simulator.client(), "", "ConfigMap");
    let _ = api.patch("a", &PatchParams::default(), &Patch::Strategic(json!({}))).await;
}
