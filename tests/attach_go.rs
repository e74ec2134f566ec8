//! Attaching to Go programs that know nothing of us.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::attach::http;
use crate::support::apiserver::*;
use crate::support::proxy::{mock, reply};
use crate::support::pty::Pty;
use crate::support::*;

fn named(dump: &Value) -> BTreeMap<&str, &str> {
    let findings = dump["findings"].as_array().unwrap().iter();
    findings.map(|finding| (finding["subject"].as_str().unwrap(), finding["id"].as_str().unwrap())).collect()
}

#[test]
fn of_a_quick_a_slow_and_a_deadlocked_handler_the_last_two_are_named() {
    let Some((program, server)) = tools::go_target().zip(ApiServer::shared()) else { return };
    server.apply(
        [namespace("go")]
            .into_iter()
            .chain((0..10).map(|at| object("v1", "ConfigMap", &format!("go/{at}"), json!({})))),
    );
    let [metrics, pprof] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let folder = scratch();
    let args = format!("KUBECONFIG={} {} go {metrics} {pprof}", server.kubeconfig().display(), program.display());
    let running = Daemon::spawn("env".as_ref(), &words(&args), folder.path());
    let dump = |args: &str| run(tui(&["dump", "-o", "json", "--attach"]).args(words(args)).current_dir(folder.path()));
    let without = until("metrics", || {
        dump(&format!("{metrics} --after 0"))
            .out
            .parse::<Value>()
            .ok()
            .filter(|d| d["controllers"][0]["adds"].as_u64() >= Some(10))
    });
    assert_has(without["process"]["noProfile"].as_str().unwrap(), &["PprofBindAddress", "--pprof"]);
    assert_eq!(
        [&without["process"]["handlers"], &without["informers"], &without["controllers"][0]["delayed"]],
        [&Value::Null; 3]
    );

    let live = dump_until(&["handler-blocked", "handler-always-busy"], || {
        dump(&format!("{metrics} --pprof {pprof} --after 8s"))
    });
    assert_eq!(
        named(&live),
        [("main.deadlockedHandler", "handler-blocked"), ("main.slowHandler", "handler-always-busy")].into()
    );
    let maps = &live["controllers"][0];
    assert!(
        maps["name"] == "maps" && maps["workers"] == 1 && maps["reconcilesPerSecond"].as_f64() > Some(3.0),
        "{maps}"
    );
    let mut ui = Pty::spawn(&tui(&["attach", &metrics, "--pprof", &pprof]), 120, 30);
    ui.sees(&["What matters", "maps"])
        .send("7")
        .sees(&["Go · live", "maps", "resident", "requests"])
        .send("2")
        .sees(&["Unknown"]);
    ui.send("5").sees(&["main.deadlockedHandler 100% a mutex unknown", "a sleep", "main.go:"]);

    #[cfg(target_os = "linux")]
    {
        let attach = kinformer::sources::Attach::process(running.pid());
        let snapshot = async { attach.connect().await.unwrap().snapshot().await.unwrap() };
        let listeners = tokio::runtime::Runtime::new().unwrap().block_on(snapshot).informers.remove(0).listeners;
        let names: Vec<String> = listeners.into_iter().map(|listener| listener.name).collect();
        assert_eq!(names, ["main.quickHandler", "main.slowHandler", "maps", "stuck"]);
    }

    for form in [1, 2] {
        let text = http(&pprof, &format!("GET /debug/pprof/goroutine?debug={form} HTTP/1.0\r\n\r\n"));
        std::fs::write(folder.path().join("stacks"), text.replace('\n', "\r\n")).unwrap();
        let saved = dump("stacks").json();
        assert_eq!(named(&saved), [("main.deadlockedHandler", "handler-blocked")].into());
        assert_eq!(
            [&saved["process"]["listeners"], &saved["process"]["handlers"][0]["busy"]],
            [&live["process"]["listeners"], &Value::Null]
        );
    }
}

#[test]
fn kube_controller_manager_rolls_out_a_deployment() {
    let Some((program, etcd)) = tools::kubernetes("kube-controller-manager").zip(tools::kubernetes("etcd")) else {
        return;
    };
    let Some(server) = ApiServer::start(&etcd) else { return };
    server.openssl("req -x509 -newkey rsa:2048 -nodes -keyout own.key -out own.crt -subj /CN=own -addext subjectAltName=IP:127.0.0.1");
    let port = free_port();
    let args = format!(
        "--kubeconfig=kubeconfig --bind-address=127.0.0.1 --secure-port={port} --tls-cert-file=own.crt --tls-private-key-file=own.key \
         --controllers=deployment,replicaset --authentication-kubeconfig=kubeconfig --authorization-kubeconfig=kubeconfig \
         --authentication-skip-lookup"
    );
    let _program = Daemon::spawn(&program, &words(&args), server.folder.path());
    std::fs::write(server.path("token"), ADMIN_TOKEN).unwrap();
    let dump = |args: &str| {
        run(server
            .tui(&format!("dump -o json --attach https://127.0.0.1:{port} {args}"))
            .current_dir(server.folder.path()))
    };
    let trusting = "--certificate-authority own.crt --token-file token";
    until("the manager", || dump(&format!("{trusting} --after 0")).out.contains("replicaset").then_some(()));
    dump("--token-file token").fails(1, &["--certificate-authority"]);
    // The kubeconfig is there, and its token would do.
    dump("--insecure-skip-tls-verify").fails(1, &["403", "--token-file"]);

    server.kubectl("create deployment web --image=example.com/web:1 --replicas=120");
    until("the rollout", || (server.kubectl("get pods -o name").lines().count() > 20).then_some(()));
    let seen = dump(&format!("{trusting} --after 0")).json();
    let sets = seen["controllers"].as_array().unwrap().iter().find(|one| one["name"] == "replicaset").unwrap();
    assert!(sets["adds"].as_u64() > Some(0) && sets["workers"].is_null(), "{sets}");
    let process = &seen["process"];
    assert!(
        process["leading"] == true
            && process["listeners"].as_u64() >= Some(5)
            && process["requests"].as_u64() > Some(20),
        "{process}"
    );
}

#[test]
fn rates_priorities_and_where_the_token_goes() {
    let heads = Arc::<Mutex<Vec<String>>>::default();
    let started = std::time::Instant::now();
    let folder = scratch();
    let noted = heads.clone();
    let target = mock(move |head, client| {
        noted.lock().unwrap().push(head.to_lowercase());
        let page = format!(
            "workqueue_depth{{name=\"a\",priority=\"0\"}} 2\nworkqueue_depth{{priority=\"-100\",name=\"a\",}} 3e0 1700000000\n\
             informer_queued_items{{resource=\"pods\"}} 7\nrest_client_requests_total{{code=\"429\"}} {}\nworkqueue_adds_total{{name=\"cut",
            started.elapsed().as_millis() / 100
        );
        reply(client, if head.contains("/metrics") { 200 } else { 404 }, page)
    });
    std::fs::write(folder.path().join("token"), "mine").unwrap();
    let elsewhere = target.replace("127.0.0.1", "localhost");
    let args = ["dump", "-o", "json", "--attach", &target, "--pprof", &elsewhere, "--token-file", "token"];
    let dump = dump_until(&["api-errors"], || run(tui(&args).current_dir(folder.path())));
    let paths = [
        "/controllers/0/depth",
        "/controllers/1",
        "/informers/0/queue/depth",
        "/informers/0/objects",
        "/findings/0/id",
    ];
    assert_eq!(json!(paths.map(|path| dump.pointer(path))), json!([5, null, 7, null, "api-errors"]));
    let heads = heads.lock().unwrap();
    assert!(
        heads.iter().any(|head| head.contains("pprof"))
            && heads.iter().all(|head| head.contains("bearer mine") != head.contains("pprof"))
    );
}
