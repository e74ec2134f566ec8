//! With kube-controller-manager: as the program in trouble, as a bystander, and in good health.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::*;

struct Cluster {
    manager: Daemon,
    port: u16,
    metrics: String,
    server: ApiServer,
}

impl Cluster {
    fn start(args: &str) -> Option<Self> {
        Self::on(ApiServer::start(&tools::kubernetes("etcd")?)?, args)
    }

    fn on(server: ApiServer, args: &str) -> Option<Self> {
        let program = tools::kubernetes("kube-controller-manager")?;
        let port = free_port();
        let args = format!(
            "--kubeconfig=kubeconfig --bind-address=127.0.0.1 --secure-port={port} --authentication-skip-lookup \
             --authentication-kubeconfig=kubeconfig --authorization-kubeconfig=kubeconfig {args}"
        );
        let manager = Daemon::spawn(&program, &words(&args), server.folder.path());
        std::fs::write(server.path("token"), ADMIN_TOKEN).unwrap();
        server.kubectl("create deployment first --image=example.com/web:1");
        until("the first pod", || server.kubectl("get pods").contains("first").then_some(()));
        let metrics = format!(
            "https://127.0.0.1:{port} --insecure-skip-tls-verify --token-file {}",
            server.path("token").display()
        );
        Some(Self { manager, port, metrics, server })
    }

    /// Waits until the manager has seen to this many Deployments, and none of its requests waits in its rate limiter.
    fn settle(&self, deployments: usize) {
        until("the Deployments' first status", || {
            let generations = self.server.kubectl("get deployments -A -o jsonpath={..status.observedGeneration}");
            (generations.split_whitespace().count() == deployments).then_some(())
        });
        let to_the_manager = format!("--server=https://127.0.0.1:{} --insecure-skip-tls-verify", self.port);
        until("an idle rate limiter", || {
            let stacks = self.server.kubectl(&format!("{to_the_manager} get --raw /debug/pprof/goroutine?debug=1"));
            assert_has(&stacks, &["processNextWorkItem"]);
            (!stacks.contains("tryThrottle")).then_some(())
        });
    }
}

#[test]
fn a_throttled_rollout_has_one_cause_and_its_queue_comes_first() {
    let Some(Cluster { manager, metrics, server, .. }) = &Cluster::start("") else { return };
    let pid = manager.pid();
    server.kubectl("create deployment web --image=example.com/web:1 --replicas=3000");
    let dump = || server.run(&format!("dump -o json --pid {pid} --attach {metrics}"));
    let joined = dump_until(&["client-throttled", "reconcile-stuck"], dump);
    assert_first(&joined, "client-throttled", &["rate limiter", "QPS"]);
    let stuck = named(&joined["findings"], "id", "reconcile-stuck");
    assert_eq!([&stuck["subject"], &stuck["causedBy"]], ["replicaset", "client-throttled"]);
    let idle = named(&joined["controllers"], "name", "cronjob");
    assert_eq!([&idle["workP50Ms"], &idle["waitP50Ms"]], [&Value::Null; 2]);

    let mut ui = Pty::spawn(&server.tui(&format!("attach --pid {pid} {metrics}")), 80, 24);
    ui.sees(&["live"]).send("7").sees(&["▸! replicaset", "own rate limiter", "slowStartBatch"]);
    assert!(!ui.screen().contains("ERRORS"), "{}", ui.screen());
    ui.send("/daemon\r").sees(&["/daemon", "▸daemonset "]).loses("! replicaset");
    ui.send("S").sees(&["CONTROLLER▼", "▸daemonset-node-updates"]);
}

#[test]
fn a_slow_fight_names_its_two_sides_and_not_the_controller_manager() {
    let Some(Cluster { server, .. }) = &Cluster::start("--controllers=deployment,replicaset") else { return };
    let Some(operator) = Operator::start(&server.kubeconfig(), "-fault fight -pause 1s") else { return };
    let dump =
        dump_until(&["writers-fighting"], || server.run(&format!("dump -o json --pid {} --cluster", operator.pid)));
    assert_first(&dump, "writers-fighting", &["spec.replicas", "autoscaler sets 1", "shop-operator sets 0"]);
    assert!(!dump["findings"][0].to_string().contains("kube-controller-manager"), "{}", dump["findings"]);
    named(&named(&dump["informers"], "resource", "deployments")["managers"], "manager", "kube-controller-manager");
}

/// What goes on in any cluster, once: a heartbeat, a pod that flaps, an autoscaler and a person's edit.
fn live_a_little(server: &ApiServer, round: usize) {
    let now = format!("2026-01-02T03:{:02}:{:02}Z", round / 60 % 60, round % 60);
    let beat = json!({"status": {"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": now}]}});
    let ready = ["True", "False"][round % 2];
    let flap = json!({"status": {"conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": now}]}});
    let scale = json!({"spec": {"replicas": 2 + round % 4}});
    server.kubectl(&format!("patch node one --subresource=status --field-manager=kubelet -p '{beat}'"));
    server.kubectl(&format!("patch pod flaps --subresource=status --field-manager=kubelet -p '{flap}'"));
    server.kubectl(&format!("patch deployment first --field-manager=autoscaler -p '{scale}'"));
    server.kubectl(&format!("annotate configmap notes --overwrite edited={now}"));
}

#[test]
fn a_healthy_cluster_and_a_healthy_operator_have_no_finding() {
    let Some(server) = tools::kubernetes("etcd").and_then(|etcd| ApiServer::start(&etcd)) else { return };
    let metrics = format!("127.0.0.1:{}", free_port());
    // It has ten reconciles a second to do. One worker really is too few for that while other tests slow the server down,
    // but with a worker for each of its shops, no key ever waits.
    let Some(operator) = Operator::start(&server.kubeconfig(), &format!("-workers 20 -metrics {metrics}")) else {
        return;
    };
    // The manager comes second. Its garbage collector would fail on the shops' objects until it had discovered their type.
    let Some(cluster) = Cluster::on(server, "") else { return };
    let Cluster { manager, server, .. } = &cluster;
    let plain = |kind, key| object("v1", kind, key, json!({}));
    server.apply([plain("Node", "one"), plain("ConfigMap", "default/notes"), pod("default/flaps", json!({}))]);
    // The operator starts by making 20 Deployments at once, which really does throttle the manager for seconds.
    cluster.settle(21);
    let is_over = AtomicBool::new(false);
    let dumps = std::thread::scope(|scope| {
        scope.spawn(|| {
            for round in (0..).take_while(|_| !is_over.load(Relaxed)) {
                live_a_little(server, round);
                if round == 2 {
                    server.kubectl("create deployment web --image=example.com/web:1 --replicas=25");
                }
                std::thread::sleep(Duration::from_millis(500));
            }
        });
        let sources = [
            format!("--pid {} --attach {metrics} --cluster", operator.pid),
            format!("--pid {} --cluster", manager.pid()),
            "pods,nodes,leases,deployments,replicasets,configmaps,shops,events -A".to_owned(),
        ];
        let dumps =
            sources.map(|source| scope.spawn(move || server.run(&format!("dump -o json --after 20s {source}"))));
        let dumps = dumps.map(|dump| dump.join());
        is_over.store(true, Relaxed);
        dumps
    });
    for dump in dumps.map(|dump| dump.unwrap().json()) {
        assert!(named(&dump["informers"], "resource", "configmaps")["events"]["updates"].as_u64() > Some(3));
        let all = [&dump["findings"], &dump["clearedFindings"]];
        assert!(all == [&json!([]); 2], "{all:?}\nin short: {:?}", all.map(ids));
    }
}
