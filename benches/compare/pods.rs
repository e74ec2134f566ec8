//! The pods: 24 shapes of workload, in owners of uneven size that average about 20. The server adds defaults and managedFields.

use std::collections::BTreeMap;

use fastrand::Rng;
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

/// Name, owner's kind, sidecars, and the numbers of variables, arguments, volumes and init containers.
#[rustfmt::skip]
const SHAPES: [(&str, &str, &[&str], [usize; 4]); 24] = [
    ("nginx", "ReplicaSet", &[], [1, 0, 1, 0]), ("spring", "ReplicaSet", &["istio-proxy"], [22, 2, 3, 1]),
    ("django", "ReplicaSet", &["cloud-sql"], [16, 4, 2, 1]), ("rails", "ReplicaSet", &["fluent-bit"], [28, 3, 2, 1]),
    ("express", "ReplicaSet", &[], [9, 1, 0, 0]), ("grpc-api", "ReplicaSet", &["linkerd"], [7, 6, 1, 1]),
    ("postgres", "StatefulSet", &["exporter", "wal-g"], [12, 0, 4, 1]), ("redis", "StatefulSet", &["exporter"], [4, 5, 2, 0]),
    ("kafka", "StatefulSet", &[], [34, 0, 4, 1]), ("elastic", "StatefulSet", &[], [14, 0, 6, 2]),
    ("spark-exec", "SparkApplication", &[], [24, 1, 3, 0]), ("etl", "Job", &[], [6, 8, 1, 0]),
    ("backup", "Job", &[], [5, 3, 2, 0]), ("ci-runner", "Job", &["dind"], [18, 0, 3, 1]),
    ("trainer", "Job", &[], [11, 14, 4, 1]), ("node-exporter", "DaemonSet", &["rbac-proxy"], [1, 9, 3, 0]),
    ("log-agent", "DaemonSet", &[], [8, 2, 7, 0]), ("csi-node", "DaemonSet", &["registrar", "liveness"], [3, 4, 6, 0]),
    ("coredns", "ReplicaSet", &[], [0, 2, 1, 0]), ("ingress", "ReplicaSet", &[], [3, 12, 2, 0]),
    ("operator", "ReplicaSet", &["rbac-proxy"], [5, 5, 1, 0]), ("celery", "ReplicaSet", &["vault-agent"], [19, 6, 2, 1]),
    ("php-fpm", "ReplicaSet", &["nginx", "otel"], [13, 0, 3, 0]), ("pause", "ReplicaSet", &[], [0, 0, 0, 0]),
];
const WORDS: &str = "cache queue token region bucket timeout retry pool shard trace metric tenant billing search ledger mail image \
                     session feature limit export stream broker schema upload report audit quota geo fraud";
const NAMESPACES: usize = 40;
/// The canned server makes further pods by changing it.
const MARK: &str = "zq000";

fn word(rng: &mut Rng) -> &'static str {
    WORDS.split_whitespace().nth(rng.usize(..30)).unwrap_or_default()
}

fn hex(rng: &mut Rng, length: usize) -> String {
    std::iter::repeat_with(|| rng.digit(16)).take(length).collect()
}

/// Names come from `shape`, and so are the same in every workload of a shape; values come from `own`.
fn container(name: &str, [variables, arguments, volumes, _]: [usize; 4], shape: &mut Rng, own: &mut Rng) -> Value {
    let variable = |at: usize| {
        let name = format!("{}_{}_{at}", word(shape), word(shape)).to_uppercase();
        match shape.u8(..6) {
            0 => {
                json!({"name": name, "valueFrom": {"secretKeyRef": {"name": format!("{}-{}", word(own), hex(own, 6)), "key": word(shape)}}})
            }
            1 => json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}),
            2 => {
                json!({"name": name, "value": format!("https://{}.{}.svc.example:{}", word(own), word(own), own.u16(1024..))})
            }
            _ => json!({"name": name, "value": format!("{}-{}", word(own), own.u16(..500))}),
        }
    };
    let env: Vec<Value> = (0..variables).map(variable).collect();
    let args: Vec<String> =
        (0..arguments).map(|_| format!("--{}-{}={}", word(shape), word(shape), own.u16(..))).collect();
    let mounts: Vec<Value> = (0..volumes)
        .map(|at| json!({"name": format!("volume-{at}"), "mountPath": format!("/var/{}/{at}", word(shape))}))
        .collect();
    let port = shape.u16(3000..9999);
    let cpu = own.u16(1..20) * 50;
    let probe = match shape.u8(..4) {
        _ if name.starts_with("init") => Value::Null,
        0 => json!({"tcpSocket": {"port": port}}),
        1 => json!({"exec": {"command": ["sh", "-c", format!("{name}-check --{}", word(shape))]}}),
        2 => {
            json!({"httpGet": {"path": format!("/{}", word(shape)), "port": port}, "initialDelaySeconds": own.u8(1..60)})
        }
        _ => Value::Null,
    };
    json!({"name": name, "image": format!("images.example/{}/{name}:{}.{}", word(own), own.u8(..9), own.u8(..)), "env": env, "args": args,
        "volumeMounts": mounts, "ports": [{"name": format!("p{port}"), "containerPort": port}], "readinessProbe": probe, "livenessProbe": probe,
        "securityContext": shape.bool().then(|| json!({"runAsNonRoot": true, "capabilities": {"drop": ["ALL"]}})),
        "resources": {"requests": {"cpu": format!("{cpu}m"), "memory": format!("{cpu}Mi")}, "limits": {"memory": format!("{}Mi", 2 * cpu)}}})
}

fn template(owner: usize) -> Value {
    let (name, kind, sidecars, numbers) = SHAPES[owner % SHAPES.len()];
    let shape = &mut Rng::with_seed((owner % SHAPES.len()) as u64);
    let own = &mut Rng::with_seed(1000 + owner as u64);
    let app = format!("{}-{name}-{owner}-{MARK}", word(own));
    let mut containers = vec![container(name, numbers, shape, own)];
    containers.extend(
        sidecars.iter().map(|name| container(name, [name.len(), name.len() / 3, numbers[2].min(1), 0], shape, own)),
    );
    let inits: Vec<Value> =
        (0..numbers[3]).map(|at| container(&format!("init-{at}"), [2, 3, numbers[2].min(1), 0], shape, own)).collect();
    let volume = |at: usize| {
        let name = format!("volume-{at}");
        let source = format!("{app}-{}", word(own));
        match shape.u8(..4) {
            0 => json!({"name": name, "configMap": {"name": source}}),
            1 => json!({"name": name, "secret": {"secretName": source}}),
            2 => json!({"name": name, "persistentVolumeClaim": {"claimName": source}}),
            _ => json!({"name": name, "emptyDir": {}}),
        }
    };
    let volumes: Vec<Value> = (0..numbers[2]).map(volume).collect();
    let annotations: BTreeMap<_, _> =
        (0..shape.u8(..6)).map(|_| (format!("{name}.example/{}", word(shape)), hex(own, 8 << shape.u8(..4)))).collect();
    let apart = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}}]}});
    json!({"apiVersion": "v1", "kind": "Pod",
        "metadata": {"namespace": format!("team-{:02}", owner % NAMESPACES), "generateName": format!("{app}-"), "annotations": annotations,
            "labels": {"app": app, "team": word(own), "app.kubernetes.io/component": name, "pod-template-hash": hex(own, 10)},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": kind, "name": app, "uid": format!("{MARK}{}", hex(own, 31)), "controller": true, "blockOwnerDeletion": true}]},
        "spec": {"containers": containers, "initContainers": inits, "volumes": volumes, "affinity": shape.bool().then_some(apart), "serviceAccountName": name,
            "nodeSelector": shape.bool().then(|| json!({"pool": word(own)})), "tolerations": shape.bool().then(|| json!([{"key": word(shape), "operator": "Exists"}]))}})
}

/// Each pod's owner. Half of the owners have at most 7 pods, and a few have hundreds.
fn owners(count: usize) -> impl Iterator<Item = usize> {
    let mut rng = Rng::with_seed(8);
    (0..)
        .flat_map(move |owner| {
            std::iter::repeat_n(owner, ((6.0 * rng.f64().max(0.002).powf(-0.78)) as usize).saturating_sub(3))
        })
        .take(count)
}

fn pod(number: usize, owner: usize) -> Value {
    let mut pod = template(owner);
    let rng = &mut Rng::with_seed(1_000_000 + number as u64);
    pod["metadata"]["name"] =
        format!("{}{}", pod["metadata"]["generateName"].as_str().unwrap_or_default(), hex(rng, 7)).into();
    let node = rng.u16(..1500);
    pod["spec"]["nodeName"] = format!("node-{node}.pool.example").into();
    let hour = format!("2026-01-{:02}T{:02}", rng.u8(1..29), rng.u8(..24));
    let host = format!("10.0.{}.{}", node / 250, node % 250);
    let own = format!("10.{}.{}.{}", rng.u8(8..), rng.u8(..), rng.u8(..));
    let time = |rng: &mut Rng| format!("{hour}:{:02}:{:02}Z", rng.u8(..60), rng.u8(..60));
    let conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": time(rng)}));
    let [inits, containers] = ["initContainers", "containers"].map(|list| {
        let status = |container: &Value| {
            let image = container["image"].as_str().unwrap_or_default();
            let id = format!("containerd://{}", hex(rng, 64));
            let ended = json!({"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": time(rng), "finishedAt": time(rng), "containerID": id}});
            json!({"name": container["name"], "image": image, "containerID": id, "ready": true, "started": list == "containers", "restartCount": rng.u8(..12) / 10,
                "imageID": format!("{image}@sha256:{}", hex(&mut Rng::with_seed((owner * 99 + image.len()) as u64), 64)),
                "state": if list == "containers" { json!({"running": {"startedAt": time(rng)}}) } else { ended }})
        };
        Value::from_iter(pod["spec"][list].as_array().into_iter().flatten().map(status))
    });
    pod["status"] = json!({"phase": "Running", "qosClass": "Burstable", "conditions": conditions, "startTime": time(rng), "hostIP": host, "hostIPs": [{"ip": host}],
        "podIP": own, "podIPs": [{"ip": own}], "containerStatuses": containers, "initContainerStatuses": inits});
    pod
}

/// The end of a name that is on no first screen.
pub fn last_name(count: usize) -> String {
    let namespace = |(_, owner): &(usize, usize)| owner % NAMESPACES;
    let (number, owner) = owners(count).enumerate().max_by_key(namespace).expect("there are pods");
    let name = pod(number, owner)["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    name[name.len() - 13..].to_owned()
}

/// It can be run again after an interruption.
pub async fn load(client: kube::Client, count: usize) -> Result<(), Box<dyn std::error::Error>> {
    let send = async |method: &str, path: String, body: &Value| {
        let form = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", form)
            .header("accept", "application/vnd.kubernetes.protobuf,application/json");
        let response = client.send(request.body(body.to_string().into_bytes().into())?).await?;
        let status = response.status();
        let said = response.into_body().collect_bytes().await?;
        if status.is_success() || status == 409 {
            Ok(())
        } else {
            Err(Box::<dyn std::error::Error>::from(String::from_utf8_lossy(&said)))
        }
    };
    for number in 0..NAMESPACES {
        send("POST", "/api/v1/namespaces".to_owned(), &json!({"metadata": {"name": format!("team-{number:02}")}}))
            .await?;
    }
    let create = async |(number, owner)| {
        let mut pod = pod(number, owner);
        let status = json!({"status": pod["status"].take()});
        let text = |field: &str| pod["metadata"][field].as_str().unwrap_or_default();
        let pods = format!("/api/v1/namespaces/{}/pods", text("namespace"));
        send("POST", format!("{pods}?fieldManager=kube-controller-manager&fieldValidation=Ignore"), &pod).await?;
        send("PATCH", format!("{pods}/{}/status?fieldManager=kubelet&fieldValidation=Ignore", text("name")), &status)
            .await
    };

    futures::stream::iter(owners(count).enumerate()).map(create).buffer_unordered(16).try_collect().await
}
