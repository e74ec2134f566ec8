//! Programs from conda-forge, in good health. None gets a finding, and what is read agrees with what each says of itself.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use kinformer::inspect::{Snapshot, not_judged};
use kinformer::sources::Attach;

use super::*;

/// A running program, and how to get a page from it.
struct Program<'a> {
    name: &'static str,
    pid: u32,
    page: Box<dyn Fn(&str) -> String + Sync + 'a>,
    _daemon: Option<Daemon>,
}

/// kube-controller-manager or kube-scheduler.
fn component<'a>(name: &'static str, program: &Path, server: &'a ApiServer) -> Program<'a> {
    let port = free_port();
    let args = format!(
        "--kubeconfig=kubeconfig --bind-address=127.0.0.1 --secure-port={port} --authentication-skip-lookup \
         --authentication-kubeconfig=kubeconfig --authorization-kubeconfig=kubeconfig"
    );
    let daemon = Daemon::spawn(program, &words(&args), server.folder.path());
    let page = move |path: &str| {
        let args = format!("--server=https://127.0.0.1:{port} --insecure-skip-tls-verify get --raw {path}");
        run(&mut server.kubectl_command(&args)).out
    };
    Program { name, pid: daemon.pid(), page: Box::new(page), _daemon: Some(daemon) }
}

fn traefik(name: &'static str, package: &str, server: &ApiServer) -> Option<Program<'static>> {
    let program = tools::conda("traefik", package)?;
    let [api, web] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let line = format!(
        "KUBECONFIG=kubeconfig {} --providers.kubernetesingress --entrypoints.traefik.address={api} \
         --entrypoints.web.address={web} --api.insecure --api.debug --global.checknewversion=false \
         --global.sendanonymoususage=false",
        program.display()
    );
    let daemon = Daemon::spawn("env".as_ref(), &words(&line), server.folder.path());
    until(name, || std::net::TcpStream::connect(&api).ok());
    let page = move |path: &str| String::from_utf8(fetch(&api, path)).unwrap();
    Some(Program { name, pid: daemon.pid(), page: Box::new(page), _daemon: Some(daemon) })
}

/// No kubelet runs, so a rollout must not wait for pods that are ready.
fn prepare_a_rollout(server: &ApiServer) {
    let room = json!({"status": {"allocatable": {"pods": "1000"}, "capacity": {"pods": "1000"}}});
    server.apply([object("v1", "Node", "one", room)]);
    server.kubectl("create deployment web --image=example.com/web:0 --replicas=20");
    let spec = json!({"strategy": {"rollingUpdate": {"maxUnavailable": "100%"}},
        "template": {"spec": {"tolerations": [{"operator": "Exists"}], "terminationGracePeriodSeconds": 0}}});
    server.kubectl(&format!("patch deployment web -p '{}'", json!({"spec": spec})));
    server.kubectl("expose deployment web --port=80");
    server.kubectl("create ingress web --rule=example.com/=web:80");
}

/// How many goroutines in a profile have a function with this in its name.
fn goroutines_in(profile: &str, function: &str) -> usize {
    let stacks = profile.split_once('\n').unwrap().1.split("\n\n").filter(|stack| stack.contains(function));
    stacks.map(|stack| stack.split(' ').next().unwrap().parse::<usize>().unwrap()).sum()
}

/// What we count, and what its own goroutine profile and metrics do.
fn counts(program: &Program<'_>, seen: &Snapshot) -> [Value; 2] {
    let process = seen.process.as_ref().unwrap();
    let profile = (program.page)("/debug/pprof/goroutine?debug=1");
    let metrics = (program.page)("/metrics");
    let adds = |line: &str| {
        let (name, total) = line.strip_prefix("workqueue_adds_total{name=\"")?.split_once("\"} ")?;
        Some((name.to_owned(), total.parse::<f64>().ok()? as u64))
    };
    let their_adds: BTreeMap<String, u64> = metrics.lines().filter_map(adds).collect();
    let our_total = |name: &String| seen.controllers.iter().find(|one| one.name == *name)?.adds.total;
    let our_adds: BTreeMap<_, _> = their_adds.keys().map(|name| (name, our_total(name))).collect();
    let reflectors = seen.informers.len() + process.reflectors.as_ref().unwrap().len();
    [
        json!({"informers": seen.informers.len(), "reflectors": reflectors, "listeners": process.listeners, "adds": our_adds}),
        json!({"informers": goroutines_in(&profile, "cache.(*controller).processLoop"),
            "reflectors": goroutines_in(&profile, "cache.(*Reflector).ListAndWatch") - goroutines_in(&profile, "ListAndWatch.func"),
            "listeners": goroutines_in(&profile, "cache.(*processorListener).pop"), "adds": their_adds}),
    ]
}

/// Watches a program until the rollouts are over, and gives its last snapshot.
#[tokio::main(flavor = "current_thread")]
async fn watch(program: &Program<'_>, is_over: &AtomicBool) -> Snapshot {
    let source = Attach::process(program.pid).connect().await.unwrap();
    while !is_over.load(Relaxed) {
        let seen = source.snapshot().await.unwrap();
        assert_eq!((seen.findings, seen.cleared), (vec![], vec![]), "{} at {:?}", program.name, seen.now);
        tokio::time::sleep(secs(1)).await;
    }
    let deadline = Instant::now() + PATIENCE;
    loop {
        let seen = source.snapshot().await.unwrap();
        let [ours, theirs] = counts(program, &seen);
        let process = seen.process.as_ref().unwrap();
        if ours == theirs || Instant::now() > deadline {
            println!(
                "{} for {:?}: {} {} {ours}",
                program.name,
                seen.now,
                json!(process.go_version),
                json!(process.client_go_version)
            );
            assert_eq!(ours, theirs, "{}", program.name);
            assert!(!seen.informers.is_empty() && seen.notes.is_empty(), "{}: {:?}", program.name, seen.notes);
            return seen;
        }
        tokio::time::sleep(secs(1)).await;
    }
}

/// Five minutes, with a new image every half minute.
fn through_rollouts(server: &ApiServer, programs: &[Program<'_>]) -> Vec<Snapshot> {
    until("the first pods", || server.kubectl("get pods").contains("web").then_some(()));
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let watches: Vec<_> = programs.iter().map(|program| scope.spawn(|| watch(program, &is_over))).collect();
        for image in 1..=length("ROLLOUTS", 10) {
            run(&mut server.kubectl_command(&format!("set image deployment/web web=example.com/web:{image}")));
            std::thread::sleep(secs(30));
        }
        is_over.store(true, Relaxed);
        assert_has(&server.kubectl("get pods -o jsonpath={..image}"), &[&format!("web:{}", length("ROLLOUTS", 10))]);
        watches.into_iter().map(|watch| watch.join().unwrap()).collect()
    })
}

fn own_server() -> Option<ApiServer> {
    let server = ApiServer::start(&tools::kubernetes("etcd")?)?;
    prepare_a_rollout(&server);
    Some(server)
}

#[test]
#[ignore = "it takes five minutes, so .ci/long runs it"]
fn kubernetes_1_34_stays_healthy_through_rollouts() {
    let programs = tools::kubernetes("kube-controller-manager").zip(tools::kubernetes("kube-scheduler"));
    let Some(((manager, scheduler), server)) = programs.zip(own_server()) else { return };
    let page = Box::new(|path: &str| server.kubectl(&format!("get --raw {path}")));
    let programs = [
        component("kube-controller-manager 1.34", &manager, &server),
        component("kube-scheduler", &scheduler, &server),
        Program { name: "kube-apiserver", pid: server.pid(), page, _daemon: None },
    ];
    let seen = through_rollouts(&server, &programs);
    assert!(seen[0].controllers.iter().any(|one| one.name == "replicaset" && one.adds.total > Some(5)));
    assert_has(&not_judged(&seen[1]).join(" "), &["The scheduling queue"]);
    assert_has(&not_judged(&seen[2]).join(" "), &["A watch cache"]);
}

#[test]
#[ignore = "it takes five minutes, so .ci/long runs it"]
fn kubernetes_1_25_traefik_and_prometheus_stay_healthy_through_rollouts() {
    let manager = tools::conda("kube-controller-manager", "kubernetes-server=1.25");
    let Some((manager, server)) = manager.zip(own_server()) else { return };
    let Some(((two, three), (prometheus, address))) = traefik("Traefik 2", "traefik=2.11", &server)
        .zip(traefik("Traefik 3", "traefik=3.7", &server))
        .zip(prometheus(&server))
    else {
        return;
    };
    run(&mut tui(&["dump", "--pid", &prometheus.pid().to_string()])).fails(1, &["go1.17.6", "metrics address"]);
    let programs = [component("kube-controller-manager 1.25", &manager, &server), two, three];
    let after = format!("{}s", 30 * length("ROLLOUTS", 10));
    let of_prometheus = std::thread::scope(|scope| {
        let dump =
            scope.spawn(|| run(&mut tui(&["dump", "-o", "json", "--attach", &address, "--after", &after])).json());
        let seen = through_rollouts(&server, &programs);
        assert!(seen.iter().all(|seen| seen.informer("services").unwrap().store.objects == 2));
        dump.join().unwrap()
    });
    assert_eq!([&of_prometheus["findings"], &of_prometheus["clearedFindings"]], [&json!([]); 2]);
    until("the same count of adds", || {
        let dump = run(&mut tui(&["dump", "-o", "json", "--attach", &address, "--after", "0s"])).json();
        let adds = named(&dump["controllers"], "name", "pod")["adds"].as_u64().filter(|adds| *adds > 20)?;
        let line = format!("prometheus_sd_kubernetes_workqueue_items_total{{queue_name=\"pod\"}} {adds}\n");
        String::from_utf8(fetch(&address, "/metrics")).unwrap().contains(&line).then_some(())
    });
}

/// It discovers the pods, and scrapes none of them. Its Go is too old for its memory to be read.
fn prometheus(server: &ApiServer) -> Option<(Daemon, String)> {
    let program = tools::conda("prometheus", "prometheus=2.34")?;
    let job = json!({"job_name": "pods", "kubernetes_sd_configs": [{"role": "pod", "kubeconfig_file": "kubeconfig"}],
        "relabel_configs": [{"action": "drop", "source_labels": ["__address__"], "regex": ".*"}]});
    std::fs::write(server.path("prometheus.yml"), json!({"scrape_configs": [job]}).to_string()).unwrap();
    let address = format!("127.0.0.1:{}", free_port());
    let daemon = Daemon::spawn(&program, &[format!("--web.listen-address={address}")], server.folder.path());
    until("Prometheus", || std::net::TcpStream::connect(&address).ok());
    until("its first pods", || {
        String::from_utf8(fetch(&address, "/metrics")).unwrap().contains("queue_name=").then_some(())
    });
    Some((daemon, address))
}
