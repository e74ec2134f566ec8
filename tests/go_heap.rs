//! The estimate of what a Go informer would hold, beside the heap of real ones.

#[path = "../benches/compare/pods.rs"]
#[expect(dead_code, reason = "only the pods themselves are needed")]
mod pods;

use serde_json::{Value, json};

use crate::support::apiserver::*;
use crate::support::*;

const EACH: usize = 120;

fn others(at: usize, pod_spec: &Value) -> [Value; 5] {
    let key = format!("default/object-{at}");
    let metadata = json!({"labels": {"app": "web", "team": format!("team-{at}")}});
    let template = json!({"metadata": metadata, "spec": pod_spec});
    let deployment =
        json!({"metadata": metadata, "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": template}});
    let data = json!({"settings.yaml": noise(at * 30), "mode": "fast"});
    let service = json!({"clusterIP": "None", "selector": {"app": "web"}, "ports": [{"name": "http", "port": 80}]});
    let rule =
        json!({"apiGroups": ["", "apps"], "resources": ["pods", "deployments"], "verbs": ["get", "list", "watch"]});
    [
        object("apps/v1", "Deployment", &key, deployment),
        object("v1", "ConfigMap", &key, json!({"metadata": metadata, "data": data})),
        object("v1", "Secret", &key, json!({"stringData": data})),
        object("v1", "Service", &key, json!({"metadata": metadata, "spec": service})),
        // Nothing is known of its struct, as with a custom resource.
        object("rbac.authorization.k8s.io/v1", "Role", &key, json!({"rules": vec![rule; 1 + at % 5]})),
    ]
}

#[tokio::test(flavor = "multi_thread")]
async fn the_estimates_are_within_their_stated_error() {
    let Some((scales, etcd)) = tools::go_heap().zip(tools::kubernetes("etcd")) else { return };
    let Some(server) = ApiServer::start(&etcd) else { return };
    pods::load(server.client().await, 300).await.unwrap();
    let all: Value = serde_json::from_str(&server.kubectl("get pods -A -o json")).unwrap();
    let objects = (0..EACH).flat_map(|at| others(at, &all["items"][at * 2]["spec"]));
    let api = server.client().await;
    for object in objects {
        let root = if object["apiVersion"] == "v1" { "api" } else { "apis" };
        let plural = format!("{}s", object["kind"].as_str().unwrap().to_lowercase());
        let path = format!("/{root}/{}/namespaces/default/{plural}", object["apiVersion"].as_str().unwrap());
        api.request_text(http::Request::post(path).body(object.to_string().into_bytes()).unwrap()).await.unwrap();
    }

    let types = [
        "/v1/pods",
        "apps/v1/deployments",
        "/v1/configmaps",
        "/v1/secrets",
        "/v1/services",
        "rbac.authorization.k8s.io/v1/roles",
    ];
    let mut misses = Vec::new();
    for path in types {
        let weighed = run(isolated(&scales).arg(path).env("KUBECONFIG", server.kubeconfig())).json();
        let plural = path.rsplit('/').next().unwrap();
        let dumps =
            ["", "--metadata-only"].map(|flag| server.run(&format!("dump {plural} -A --memory -o json {flag}")).json());
        let rows = dumps.iter().flat_map(|dump| dump["informers"][0]["memory"].as_array().unwrap());
        let estimates: Vec<&Value> = rows.filter(|row| row["kind"] == "in Go").collect();
        assert_eq!(estimates.len(), 3);
        for row in estimates {
            let (form, error) = row["name"].as_str().unwrap().split_once(", estimated to within ").unwrap();
            let ratio = row["bytes"].as_f64().unwrap() / weighed[form].as_f64().unwrap();
            println!("{plural}, {form}: {ratio:.2} of {}", weighed[form]);
            let stated = error.trim_end_matches('%').parse::<f64>().unwrap() / 100.0;
            misses.extend(((ratio - 1.0).abs() > stated).then(|| format!("{plural}, {form}: {ratio:.2}")));
        }
    }
    assert_eq!(misses, [""; 0]);
}
