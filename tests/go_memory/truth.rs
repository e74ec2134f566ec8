//! What is read, beside what the judge and the server say, on each version of Go and client-go.

use kinformer::QueueKind;
use kinformer::inspect::{Command, InformerSnapshot, ReflectorState, Wait};

use super::*;

const COUNTER: &str = "main.countUpdate";
const STUCK: &str = "main.bookKeeper";
const SLOW: &str = "main.auditor";

#[tokio::test(flavor = "multi_thread")]
async fn go_1_22_with_client_go_0_29() {
    trial(Court::new("go1.22.12", "exe", "go-22"), "v0.29.15").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn this_machines_go_with_client_go_0_36() {
    trial(Court::new("go", "exe", "go-own"), "v0.36.1").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn arm64_under_qemu() {
    trial(Court::on_arm64("go-arm64"), "v0.36.1").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "another toolchain, so .ci/long runs it"]
async fn go_1_24_with_client_go_0_33_position_independent() {
    trial(Court::new("go1.24.9", "pie", "go-24"), "v0.33.5").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "another toolchain, so .ci/long runs it"]
async fn go_1_27_with_client_go_0_37() {
    trial(Court::new("go1.27.3", "exe", "go-27"), "v0.37.2").await;
}

async fn trial(court: Option<Court>, client_go: &str) {
    let Some(judge) = court.map(Court::start) else { return };
    let source = &*judge.attach().await;
    let has_all = |seen: &Snapshot| {
        let have_listed = seen.informers.iter().all(|one| one.store.objects > 0);
        Some(seen.informers.len() == 7 && have_listed && seen.informer("resourcequotas")?.is_live())
    };
    let seen = when(source, "seven informers", has_all).await;
    let process = seen.process.as_ref().unwrap();
    assert_eq!((process.client_go_version.as_deref(), &process.unread[..]), (Some(client_go), &[][..]));
    informers(&judge, &seen);
    objects(&judge, source).await;
    indexes(&judge, source).await;
    delta_queue(&judge, source, client_go).await;
    listeners(&judge, source).await;
    workqueues(&judge, source).await;
    a_later_informer(&judge, source).await;
}

fn informers(judge: &Judge, seen: &Snapshot) {
    let scope = format!("namespace {}", judge.court.namespace);
    let describe = |one: &InformerSnapshot| {
        assert!(one.scope_in_words.as_ref().unwrap().starts_with(&scope), "{}: {:?}", one.name, one.scope_in_words);
        format!("{}: {} {} {}", one.name, one.api_version().unwrap(), one.scope.resource.kind, !one.is_unshared)
    };
    assert_eq!(
        seen.informers.iter().map(describe).collect::<Vec<_>>(),
        [
            "configmaps: v1 ConfigMap true",
            "deployments: apps/v1 Deployment true",
            "deployments (unstructured): apps/v1 Deployment true",
            "resourcequotas: v1 ResourceQuota true",
            "secrets: v1 Secret true",
            "secrets (metadata): v1  true",
            "serviceaccounts: v1 ServiceAccount false",
        ]
    );
}

async fn objects(judge: &Judge, source: &dyn Source) {
    let Court { server, namespace, .. } = &judge.court;
    let mut keys: Vec<String> = serde_json::from_value(judge.ask("/truth")["keys"].take()).unwrap();
    keys.sort();
    let page = source.page(Query::new("configmaps", List::Cache, 100)).await.unwrap();
    assert_eq!(page.rows.iter().map(|row| row.id.clone()).collect::<Vec<_>>(), keys);
    let mut query = Query::new("configmaps", List::Cache, 100);
    query.filter = "-l team=red".to_owned();
    assert_eq!(crate::questions::finished(source, &query).await.total, MAPS / 3);

    let kinds = [
        ("configmaps", "configmap", "map-00"),
        ("deployments", "deployment", "web"),
        ("deployments (unstructured)", "deployment", "web"),
        ("resourcequotas", "resourcequota", "quota-0"),
    ];
    for (informer, kind, name) in kinds {
        let theirs = served(server, &format!("{kind} {name} -n {namespace}"));
        assert_eq!(cached(source, informer, &format!("{namespace}/{name}")).await, theirs, "{informer}");
    }
    let mut theirs = served(server, &format!("secret password -n {namespace}"));
    assert!(theirs["metadata"]["annotations"].take().to_string().contains(SECRET[0]));
    for informer in ["secrets", "secrets (metadata)"] {
        let mut ours = cached(source, informer, &format!("{namespace}/password")).await;
        assert!(SECRET.iter().all(|secret| !ours.to_string().contains(secret)), "{ours}");
        ours["metadata"]["annotations"].take();
        assert_eq!(ours["metadata"], theirs["metadata"]);
    }
}

async fn indexes(judge: &Judge, source: &dyn Source) {
    let teams = judge.ask("/truth")["teams"].take();
    let theirs = ["blue", "red"].map(|team| format!("{team} {}", teams[team]));
    assert_eq!(rows(source, "configmaps", List::Buckets("team".into()), 2).await, theirs);
    let red = rows(source, "configmaps", List::Bucket("team".into(), "red".into()), 1).await;
    assert_eq!(red, ["map-00", "map-03", "map-06", "map-09"]);
    let terms = kinformer::inspect::Term::parse_all("team=red field:metadata.name!=map-03").unwrap();
    let mut by_column = Query::new("configmaps", List::Where(terms), 100);
    by_column.filter = r"^2$ !map-06".to_owned();
    by_column.in_columns = true;
    let found = crate::questions::finished(source, &by_column).await;
    assert_eq!(found.rows.iter().map(|row| &row.id[row.id.len() - 2..]).collect::<Vec<_>>(), ["00", "09"]);
    let said = source.command("configmaps".into(), Command::AddIndex("team".into())).await.unwrap();
    assert_has(&said, &["computed", "the program is unchanged"]);
    assert_eq!(rows(source, "configmaps", List::Buckets("label:team".into()), 2).await, theirs);
    let seen = when(source, "a weight", |seen| Some(seen.informer("configmaps")?.store.heap_bytes > None)).await;
    let maps = seen.informer("configmaps").unwrap();
    let covered: Vec<_> =
        maps.store.indexes.iter().map(|index| (&*index.name, index.covered.unwrap(), index.is_added)).collect();
    assert_eq!(covered, [("namespace", MAPS, false), ("team", 8, false), ("label:team", 8, true)]);

    assert!(source.command("configmaps".into(), Command::PauseQueue(true)).await.is_err());
}

/// The handler of the informer that is not shared never returns from its first event.
async fn delta_queue(judge: &Judge, source: &dyn Source, client_go: &str) {
    let Court { server, namespace, .. } = &judge.court;
    server.kubectl(&format!("label serviceaccount account-3 seen=yes -n {namespace}"));
    // An old queue is locked meanwhile, with the rest of the first list in it. A new one took the list as one delta.
    let (kind, waiting) = match client_go {
        "v0.29.15" => (QueueKind::Keyed, 1..5),
        "v0.33.5" => (QueueKind::Ordered, 1..5),
        _ => (QueueKind::Ordered, 3..4),
    };
    let delta = if waiting.len() == 1 { "Updated" } else { "Replaced" };
    let theirs: Vec<String> = waiting.map(|at| format!("{delta} {namespace}/account-{at}")).collect();
    let deltas = async || {
        let mut all = rows(source, "serviceaccounts", List::Queue, 2).await;
        all.retain(|row| !row.starts_with("Bookmark"));
        all
    };
    eventually("the deltas", async || deltas().await.len() >= theirs.len()).await;
    let seen = when(source, "deltas", |seen| Some(seen.informer("serviceaccounts")?.queue.depth >= theirs.len())).await;
    let ours = deltas().await;
    assert_eq!((seen.informer("serviceaccounts").unwrap().queue.kind, ours), (kind, theirs));
}

async fn listeners(judge: &Judge, source: &dyn Source) {
    let Court { server, namespace, .. } = &judge.court;
    let found = |seen: &Snapshot, id: &str, subject: &str| {
        seen.findings.iter().find(|one| one.id == id && one.subject == subject).map(|one| one.message.clone())
    };
    // Far more updates come than the slow handler's five a second.
    let mut round = 0;
    let behind = loop {
        round += 1;
        server.kubectl(&format!("label configmaps --all --overwrite round={round} -n {namespace}"));
        if let Some(message) = found(&source.snapshot().await.unwrap(), "listener-falling-behind", SLOW) {
            break message;
        }
        assert!(round < 300, "{:?}", source.snapshot().await.unwrap().informer("configmaps"));
    };
    assert_has(&behind, &["It listens to configmaps", " waiting"]);
    let sent = MAPS * (round + 1);
    until("the last update", || (judge.ask("/truth")["events"] == sent).then_some(()));
    let is_exact = |seen: &Snapshot| {
        let maps = seen.informer("configmaps")?;
        let is_current = maps.reflector.version == judge.ask("/truth")["version"];
        found(seen, "handler-stuck", STUCK)?;
        found(seen, "handler-stuck", "main.blockTheQueue")?;
        let has_stack = maps.listener(SLOW)?.stack.as_ref()?.waits_on == Some(Wait::Sleep);
        // One event is in the handler.
        Some(
            maps.listener(STUCK)?.backlog == sent - 1
                && maps.listener(COUNTER)?.backlog == 0
                && is_current
                && has_stack,
        )
    };
    let seen = when(source, "the stuck handler's whole backlog", is_exact).await;
    let maps = seen.informer("configmaps").unwrap();
    let line = include_str!("../judge/informers.go").lines().position(|line| line == "func bookKeeper(any) {").unwrap();
    let place = format!("in main.bookKeeper (informers.go:{}), waiting on a mutex", line + 2);
    assert_has(&found(&seen, "handler-stuck", STUCK).unwrap(), &[&place, "configmaps"]);
    assert_eq!([found(&seen, "handler-stuck", SLOW), found(&seen, "listener-falling-behind", COUNTER)], [None, None]);
    assert_has(&found(&seen, "handler-stuck", "main.blockTheQueue").unwrap(), &["serviceaccounts", "a channel"]);
    let pace = maps.listener(SLOW).unwrap().handled.per_second.unwrap();
    assert!(pace > 0.0 && pace < 6.0, "{pace}");

    let waiting = rows(source, "configmaps", List::Backlog(STUCK.into()), 2).await;
    let initial = waiting.iter().filter(|row| row.starts_with("initial")).count();
    assert_eq!((initial, maps.listener(STUCK).unwrap().initial), (MAPS - 1, MAPS - 1));
    assert_eq!(waiting[MAPS - 1], format!("update {namespace}/map-00"));

    let timers = [COUNTER, SLOW, STUCK].map(|name| &maps.listener(name).unwrap().resync);
    assert_eq!(timers.map(|timer| timer.period), [Some(secs(600)), None, Some(secs(3600))]);
    assert!((secs(300)..secs(597)).contains(&timers[0].next.unwrap()), "{timers:?}");
}

async fn workqueues(judge: &Judge, source: &dyn Source) {
    let seen = source.snapshot().await.unwrap();
    let figures: Vec<_> =
        seen.controllers.iter().map(|one| (&*one.name, one.depth, one.in_work, one.workers)).collect();
    let waiting = judge.ask("/truth")["waiting"].as_u64().map(|depth| depth as usize);
    assert_eq!(figures, [("invoices", waiting, Some(1), Some(1)), ("quotas", Some(3), Some(2), Some(2))]);
    let keys = rows(source, "", List::Workqueue("invoices".into()), 2).await;
    assert_eq!(keys, ["shop/first in work", "shop/second waiting", "shop/third waiting"]);
    let mut keys = rows(source, "", List::Workqueue("quotas".into()), 1).await;
    keys.sort();
    assert_eq!(keys, [0, 1, 2, 3, 4].map(|at| format!("{}/quota-{at}", judge.court.namespace)));
    let workers = seen.process.as_ref().unwrap().workers.iter().flatten();
    let mut places: Vec<_> = workers.map(|one| &one.stack.place.as_ref().unwrap().function).collect();
    places.dedup();
    assert_eq!(places, ["main.processNextInvoice", "main.reconcileQuota"]);
    assert_eq!(seen.informer("resourcequotas").unwrap().listeners[0].name, "quotas");
    assert_eq!(seen.controllers[0].adds.total, Some(3));
    assert_eq!(seen.controllers[1].errors.total, None);

    let joined = Attach::process(judge.pid).metrics(&judge.court.metrics).connect().await.unwrap();
    let seen = joined.snapshot().await.unwrap();
    let quotas: Vec<_> = seen.controllers.iter().filter(|one| one.name == "quotas").collect();
    assert!(quotas.len() == 1 && quotas[0].errors.total.is_some() && quotas[0].longest.is_some(), "{quotas:?}");
}

async fn a_later_informer(judge: &Judge, source: &dyn Source) {
    let Court { server, namespace, .. } = &judge.court;
    let spec = &deployment("any/any")["spec"]["template"]["spec"];
    server.apply((0..300).map(|at| object("v1", "Pod", &format!("{namespace}/pod-{at}"), json!({"spec": spec}))));
    let grown = judge.ask("/start").as_f64().unwrap();
    let weight = |seen: &Snapshot| seen.informer("pods")?.store.heap_bytes;
    when(source, "the pods", |seen| Some(seen.informer("pods")?.store.objects == 300)).await;
    let seen = when(&*judge.attach().await, "their weight", |seen| Some(weight(seen).is_some())).await;
    let ratio = weight(&seen).unwrap() as f64 / grown;
    println!("the estimate is {ratio:.2} of the heap's growth");
    assert!((0.75..=1.25).contains(&ratio), "the estimate is {ratio} of {grown}");
    let key = format!("{namespace}/pod-7");
    assert_eq!(cached(source, "pods", &key).await, served(server, &format!("pod pod-7 -n {namespace}")));
    judge.ask("/stop");
    when(source, "the pods go", |seen| Some(seen.informer("pods").is_none() && seen.informers.len() == 7)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_informer_that_never_reaches_its_server_is_named() {
    for toolchain in ["go1.22.12", "go"] {
        let Some(program) = tools::judge(toolchain, "exe") else { return };
        let folder = scratch();
        let config = json!({"apiVersion": "v1", "kind": "Config", "current-context": "closed",
            "contexts": [{"name": "closed", "context": {"cluster": "closed"}}],
            "clusters": [{"name": "closed", "cluster": {"server": format!("http://127.0.0.1:{}", free_port())}}]});
        std::fs::write(folder.path().join("config"), config.to_string()).unwrap();
        let line = words(&format!("KUBECONFIG=config {} shop 127.0.0.1:0 0", program.display()));
        let daemon = Daemon::spawn("env".as_ref(), &line, folder.path());
        let source = Attach::process_under(daemon.pid()).connect().await.unwrap();
        let is_named = |seen: &Snapshot| {
            let has_finding = seen.findings.iter().any(|one| one.id == "watch-failing" && one.resource == "configmaps");
            Some(has_finding && seen.informer("configmaps")?.reflector.state == ReflectorState::BackingOff)
        };
        when(&*source, "the failing list", is_named).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_secret_is_hidden_in_whatever_shape_it_is_cached() {
    for court in [Court::new("go", "exe", "go-secrets"), Court::on_arm64("go-arm64-secrets")].into_iter().flatten() {
        secrets(court.start()).await;
    }
}

async fn secrets(judge: Judge) {
    judge.ask("/secrets");
    let source = &*judge.attach().await;
    let all = [
        ("Secret", "Password", "CANARY-slim"),
        ("Endpoints", "Login.stringData.password", "CANARY-typed"),
        ("Parcel", "manifests[*].stringData.password", "CANARY-nested"),
    ];
    for (kind, path, value) in all {
        let is_it = |one: &&InformerSnapshot| one.scope.resource.kind == kind && one.scope.namespace.is_none();
        let seen = when(source, kind, |seen| Some(seen.informers.iter().find(is_it)?.store.objects == 1)).await;
        let informer = &seen.informers.iter().find(is_it).unwrap().name;
        let object = cached(source, informer, "marsh/gate").await.to_string();
        assert!(!object.contains("CANARY"), "{object}");
        assert_has(&object, &[&format!("<hidden: {} bytes>", value.len())]);
        let terms = kinformer::inspect::Term::parse_all(&format!("field:{path}={value}")).unwrap();
        let query = Query::new(informer, List::Where(terms), 10);
        let is_refused = async || source.page(query.clone()).await.is_err_and(|why| why.to_string().contains("hidden"));
        eventually("a refusal to compare", is_refused).await;
    }
}
