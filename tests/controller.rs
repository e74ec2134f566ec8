//! Controllers and their manager, on the simulator.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kinformer::controller::{Controller, Descriptor, LeaderElection, Manager, ManagerError, Outcome};
use kinformer::inspect::{Command, Document, Inspector, List, Query, Source};
use kinformer::sim::{Fault, Simulator};
use kinformer::{Factory, Key, Options, Predicate};
use serde_json::json;
use tokio::time::sleep;

use crate::support::*;

type Log = Arc<Mutex<Vec<String>>>;

/// It notes its name for each ConfigMap, and then takes `seconds`.
fn noting(name: &'static str, log: &Log, workers: usize, seconds: u64) -> Descriptor {
    let log = log.clone();
    Descriptor::new(name, move |factory| {
        Ok(Controller::of(&factory.informer::<ConfigMap>(), Predicate::always()).workers(workers).reconcile(
            move |_| {
                log.lock().unwrap().push(name.to_owned());
                async move {
                    sleep(secs(seconds)).await;
                    Ok(Outcome::RequeueAfter(secs(1)))
                }
            },
        ))
    })
}

fn take(log: &Log) -> Vec<String> {
    let mut all = std::mem::take(&mut *log.lock().unwrap());
    all.sort();
    all.dedup();
    all
}

fn with_a_map() -> Simulator {
    let server = Simulator::new();
    server.put("cm", "ns/a", json!({})).unwrap();
    server
}

#[tokio::test(start_paused = true)]
async fn owners_mappers_and_predicates_decide_what_is_reconciled() {
    let server = with_a_map();
    let log = Log::default();
    let factory = Factory::new(server.client());
    let noted = log.clone();
    let inspector = Inspector::new(&factory);
    let descriptor = Descriptor::new("web", |factory| {
        let maps = factory.informer::<ConfigMap>();
        let wanted = Predicate::selector("use=yes".parse()?).and(!Predicate::selector("skip".parse()?));
        let builder = Controller::of(
            &factory.informer::<Deployment>(),
            Predicate::generation_changed().or(Predicate::annotations_changed()),
        )
        .owns(&factory.informer::<Pod>(), Predicate::labels_changed())
        .watches(&maps, wanted, |map| {
            map.label("for").map(|name| Key::new(map.namespace(), name)).into_iter().collect()
        });
        Ok(builder.reconcile(move |key| {
            assert!(maps.has_synced());
            noted.lock().unwrap().push(key.name().to_owned());
            async { Ok(Outcome::Done) }
        }))
    });
    server.put("deploy", "ns/web", json!({"spec": {"replicas": 1}})).unwrap();
    server.inject(Fault::Refuse { code: 500, times: 1 });
    tokio::spawn(Manager::new(&factory).register(descriptor).run_until(std::future::pending()));
    sleep(secs(3)).await;
    assert_eq!(take(&log), ["web"]);
    let owned = |api, name, controller| json!({"metadata": {"labels": {"x": name}, "ownerReferences": [{"apiVersion": api, "kind": "Deployment", "name": name, "controller": controller}]}});
    for (resource, patch, woken) in [
        ("deploy", json!({"status": {"replicas": 1}}), ""),
        ("deploy", json!({"spec": {"replicas": 2}}), "web"),
        ("deploy", json!({"metadata": {"annotations": {"a": "b"}}}), "web"),
        ("pods", owned("other.io/v1", "stranger", true), ""),
        ("pods", owned("apps/v1", "loose", false), ""),
        ("pods", owned("apps/v1", "first", true), "first"),
        ("pods", json!({"status": {}}), ""),
        ("pods", owned("apps/v1", "second", true), "first second"),
        ("cm", json!({"metadata": {"labels": {"for": "a"}}}), ""),
        ("cm", json!({"metadata": {"labels": {"for": "b", "use": "yes"}}}), "a b"),
    ] {
        server.put(resource, "ns/web", patch.clone()).unwrap();
        settle().await;
        assert_eq!(take(&log).join(" "), woken, "{patch}");
    }
    let snapshot = inspector.snapshot().await.unwrap();
    let counts: Vec<_> = snapshot.controllers[0]
        .triggers
        .iter()
        .map(|t| (t.events.unwrap(), t.dropped.unwrap(), t.keys.unwrap()))
        .collect();
    assert_eq!(counts, [(4, 1, 3), (5, 1, 3), (3, 2, 2)]);
    let phases: Vec<_> = snapshot.managers[0].phases.iter().map(|phase| phase.name.to_string()).collect();
    assert_eq!(phases, ["register", "build", "informers", "sync", "start", "run"]);
}

#[tokio::test(start_paused = true)]
async fn a_panic_or_an_error_costs_one_retry() {
    let factory = Factory::new(with_a_map().client());
    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = times.clone();
    let clock = factory.clock().clone();
    let descriptor = Descriptor::new("shaky", |factory| {
        Ok(Controller::of(&factory.informer::<ConfigMap>(), Predicate::always()).reconcile(move |_| {
            noted.lock().unwrap().push(clock.now().as_millis());
            let turn = noted.lock().unwrap().len();
            std::future::ready(match turn {
                1 | 5 => panic!("on purpose"),
                2 => Err("no".into()),
                3 => Ok(Outcome::Requeue),
                4 => Ok(Outcome::RequeueAfter(secs(1))),
                _ => Ok(Outcome::Done),
            })
        }))
    });
    Manager::new(&factory).register(descriptor).run_until(sleep(secs(60))).await.unwrap();
    assert_eq!(
        times.lock().unwrap().windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>(),
        [5, 10, 20, 1000, 5]
    );
}

#[tokio::test(start_paused = true)]
async fn selection_and_bad_configuration() {
    let log = Log::default();
    let run = async |server: Simulator, controllers: &str, gates: &str| {
        let manager = Manager::new(&Factory::new(server.client())).register(noting("plain", &log, 1, 0));
        let manager = manager
            .register(noting("gated", &log, 1, 0).behind_gate("New"))
            .register(noting("extra", &log, 1, 0).disabled_by_default());
        let manager = manager
            .register(noting("idle", &log, 0, 0).disabled_by_default())
            .register(noting("slow", &log, 1, 9999).disabled_by_default());
        let result = manager.controllers(controllers).feature_gates(gates).run_until(sleep(secs(200))).await;
        result.map_or_else(|error| (take(&log), error.to_string()).1, |()| take(&log).join(" "))
    };
    for (controllers, gates, expected) in [
        ("*", "", "plain"),
        ("*,-plain,extra", "New=true", "extra gated"),
        ("gated", "New=true,New=false", ""),
        (
            "*,-plian",
            "",
            "there is no controller \"plian\" (known: plain, gated, extra, idle, slow); did you mean plain?",
        ),
        ("*", "Old=true", "there is no feature gate \"Old\" (known: New)"),
        ("*", "New", "expected New=true or New=false, not \"New\""),
        ("idle", "", "the controller \"idle\" has 0 workers, and needs 1 to 10000"),
        ("*,slow", "", "still running after the time to stop: slow"),
    ] {
        assert_eq!(run(with_a_map(), controllers, gates).await, expected);
    }
    let refusing = with_a_map();
    refusing.inject(Fault::Refuse { code: 403, times: 999 });
    assert_has(&run(refusing, "*", "").await, &["configmaps did not sync", "forbidden"]);
}

#[tokio::test(start_paused = true)]
async fn a_leader_hands_over_and_one_that_cannot_renew_stops_before_its_lease_ends() {
    let server = with_a_map();
    let log = Log::default();
    let replica = |name, seconds| {
        let manager = Manager::new(&Factory::new(server.client())).register(noting(name, &log, 1, 0));
        tokio::spawn(manager.leader_election(LeaderElection::new("ns", "lease")).run_until(sleep(secs(seconds))))
    };
    let first = replica("first", 100);
    sleep(secs(1)).await;
    let second = replica("second", 9999);
    first.await.unwrap().unwrap();
    assert_eq!(take(&log), ["first"]);
    sleep(secs(3)).await;
    assert_eq!(take(&log), ["second"]);
    server.inject(Fault::Refuse { code: 500, times: 999 });
    let lost = tokio::time::timeout(Duration::from_millis(10_010), second).await.unwrap().unwrap();
    assert!(matches!(lost, Err(ManagerError::LeaseLost(_))), "{lost:?}");
    server.inject(Fault::Refuse { code: 403, times: 999 });
    assert_has(&replica("third", 9999).await.unwrap().unwrap_err().to_string(), &["cannot use the Lease ns/lease"]);
}

#[tokio::test(start_paused = true)]
async fn models_and_their_findings() {
    let rig = Rig::new(Options::new(), &[]);
    (0..500).for_each(|at| rig.put(&at.to_string(), 0));
    rig.start().await;
    // The first needs 10 s for the first list, and is healthy.
    for model in ["fine,workers=2,delay=40ms", "busy,delay=200ms", "hung,delay=1h", "broken,fail=100%,filter=nobody"] {
        rig.order(Command::SetController(format!("name={model}"))).await;
    }
    rig.server.put("cm", "ns/odd", json!({"metadata": {"labels": {"nobody": ""}}})).unwrap();
    rig.churn(20, 5).await;
    let all = ["reconcile-stuck hung", "workers-saturated busy", "key-keeps-failing broken"];
    assert_eq!(rig.found().await, all);
    rig.churn(20, 120).await;
    assert_eq!(rig.found().await, all);
    assert_has(&rig.says("key-keeps-failing").await, &["broken (model) has failed on ns/odd 15 times"]);
    rig.order(Command::SetController("name=busy,workers=50".into())).await;
    rig.order(Command::RemoveController("hung".into())).await;
    rig.order(Command::SetController("name=broken,fail=0".into())).await;
    rig.churn(20, 7).await;
    assert_eq!((rig.found().await.len(), rig.stats().await.listeners.len()), (0, 3));
    assert!(rig.server.requests().iter().all(|request| request.starts_with("GET")));
}

#[tokio::test(start_paused = true)]
async fn conflicts_are_told_from_other_errors_however_they_are_wrapped() {
    #[derive(Debug, thiserror::Error)]
    #[error(transparent)]
    struct Wrapped(kube::Error);

    let rig = Rig::new(Options::new(), &["a", "b", "c"]);
    let mut manager = Manager::new(&rig.factory).start_jitter(std::time::Duration::ZERO);
    for (name, reason) in [("stale", "Conflict"), ("twice", "AlreadyExists")] {
        let informer = rig.informer.clone();
        manager = manager.register(Descriptor::new(name, move |_| {
            Ok(Controller::of(&informer, Predicate::always()).reconcile(move |_| async move {
                Err(Wrapped(kube::Error::Api(kube::core::Status::failure("no", reason).with_code(409).boxed())).into())
            }))
        }));
    }
    tokio::spawn(manager.run_until(std::future::pending()));
    sleep(secs(2)).await;
    let found = rig.found().await;
    assert_eq!(Vec::from_iter(found.iter().filter(|one| one.contains("conflicts"))), ["write-conflicts stale"]);
    assert_has(&rig.says("write-conflicts").await, &["stale: ", " of all ", "failed with 409 Conflict (100%)"]);
}

#[tokio::test(start_paused = true)]
async fn a_standby_outlasts_a_brief_refusal_and_reports_a_lasting_one() {
    let server = Simulator::new();
    let replica = |name: &str| {
        let manager = Manager::new(&Factory::new(server.client()));
        tokio::spawn(
            manager.leader_election(LeaderElection::new("ns", "lock").identity(name)).run_until(std::future::pending()),
        )
    };
    let lease = json!({"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600}});
    server.put("leases", "ns/lock", lease).unwrap();
    let standby = replica("standby");
    for _ in 0..3 {
        server.inject(Fault::Refuse { code: 403, times: 8 });
        sleep(secs(25)).await;
        assert!(!standby.is_finished());
    }
    server.inject(Fault::Refuse { code: 403, times: usize::MAX });
    let error = tokio::time::timeout(secs(40), standby).await.unwrap().unwrap().unwrap_err();
    assert_has(&error.to_string(), &["cannot use the Lease ns/lock"]);
}

#[tokio::test(start_paused = true)]
async fn each_key_has_its_exact_story() {
    let server = Simulator::new();
    let factory = Factory::new(server.client());
    let inspector = Inspector::new(&factory);
    let descriptor = Descriptor::new("web", |factory| {
        let builder = Controller::of(&factory.informer::<Deployment>(), Predicate::always())
            .owns(&factory.informer::<Pod>(), Predicate::always())
            .watches(&factory.informer::<ConfigMap>(), Predicate::always(), |map| {
                vec![Key::new(map.namespace(), "web")]
            });
        Ok(builder.reconcile(|key| async move {
            match key.name() {
                "broken" => Err("no such image".into()),
                "timed" => Ok(Outcome::RequeueAfter(secs(10))),
                _ => Ok(Outcome::Done),
            }
        }))
    });
    for name in ["web", "broken", "timed"] {
        server.put("deploy", &format!("ns/{name}"), json!({"spec": {"replicas": 1}})).unwrap();
    }
    tokio::spawn(Manager::new(&factory).register(descriptor).run_until(std::future::pending()));
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "1", "controller": true});
    let changes = [
        ("deploy", "ns/web", json!({"spec": {"replicas": 2}})),
        ("pods", "ns/web-1", json!({"metadata": {"ownerReferences": [owner]}})),
        ("cm", "ns/settings", json!({})),
    ];
    for (kind, key, object) in changes {
        sleep(secs(3)).await;
        server.put(kind, key, object).unwrap();
    }
    sleep(secs(3)).await;

    let read = async |document| inspector.document(String::new(), document).await.unwrap();
    let keys: Vec<serde_json::Value> = serde_json::from_str(&read(Document::Keys("web".into())).await).unwrap();
    let story = |key: &serde_json::Value| {
        let causes: Vec<_> =
            key["wokenBy"].as_array().unwrap().iter().map(|wake| wake["cause"].as_str().unwrap()).collect();
        format!("{} {} {} {} {}", key["key"], key["state"], key["failures"], key["backoff"], causes.join(" "))
            .replace('"', "")
    };
    assert_eq!(
        keys.iter().map(story).collect::<Vec<_>>(),
        [
            "ns/broken delayed 12 true retry retry retry retry retry retry",
            "ns/timed delayed 0 false timer first-list",
            "ns/web idle 0 null map-function owned-object own-change first-list",
        ]
    );
    assert!((8000..8200).contains(&keys[1]["readyInMs"].as_u64().unwrap()), "{}", keys[1]);
    let page = |key: &str| Document::Key { controller: "web".into(), key: key.into() };
    assert_has(&read(page("ns/web")).await, &["an owned object: add of pods ns/web-1", "changed spec.replicas"]);
    assert_has(&read(page("ns/broken")).await, &["12 in a row", "no such image", "a retry, in backoff"]);
    assert!(!read(page("ns/web")).await.contains("inferred"));

    let mut search = Query::new("", List::Workqueue("web".into()), 10);
    search.filter = "timed".to_owned();
    assert_eq!(inspector.page(search).await.unwrap().rows[0].key.as_deref(), Some("ns/timed"));
    let stats = inspector.snapshot().await.unwrap().controllers.remove(0);
    assert_eq!((stats.delayed, stats.backing_off), (Some(2), Some(1)));
    assert_eq!(json!(stats.wakes.unwrap()[0]), json!({"cause": "retry", "informer": null, "wakes": 11}));
}

#[tokio::test(start_paused = true)]
async fn a_tiny_timer_is_a_spin_and_a_short_one_is_none() {
    let rig = Rig::new(Options::new(), &["a", "b"]);
    let mut manager = Manager::new(&rig.factory).start_jitter(Duration::ZERO);
    for (name, delay) in [("spins", 10), ("polls", 200)] {
        let informer = rig.informer.clone();
        manager = manager.register(Descriptor::new(name, move |_| {
            Ok(Controller::of(&informer, Predicate::always()).reconcile(move |key: Key| async move {
                Ok(if key.name() == "b" { Outcome::RequeueAfter(Duration::from_millis(delay)) } else { Outcome::Done })
            }))
        }));
    }
    tokio::spawn(manager.run_until(std::future::pending()));
    sleep(secs(8)).await;
    assert_eq!(rig.found().await, ["requeue-spin spins"]);
    assert_has(&rig.says("requeue-spin").await, &["reconciles ns/b again as soon as it is done"]);
}

#[tokio::test(start_paused = true)]
async fn a_manager_that_waits_for_a_forbidden_type_says_so() {
    let rig = Rig::new(Options::new(), &["a"]);
    rig.server.inject(Fault::Refuse { code: 403, times: 999 });
    let informer = rig.informer.clone();
    let descriptor = Descriptor::new("web", move |_| {
        Ok(Controller::of(&informer, Predicate::always()).reconcile(|_| async { Ok(Outcome::Done) }))
    });
    tokio::spawn(Manager::new(&rig.factory).register(descriptor).run_until(std::future::pending()));
    sleep(secs(8)).await;
    assert_eq!(rig.found().await, ["waiting-for-sync configmaps", "watch-failing configmaps"]);
    assert_has(&rig.says("waiting-for-sync").await, &["starts no controller", "forbidden", "RBAC"]);
}
