//! What an operator needs in production: outside triggers, error policies, timeouts, probes, and shared indexes.

use std::sync::{Arc, Mutex};

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kinformer::controller::{Controller, ControllerBuilder, Descriptor, Error, Manager, Outcome, TimedOut};
use kinformer::inspect::{Inspector, List, Query, Source};
use kinformer::sim::Fault;
use kinformer::{Factory, Index, IndexError, Key, Options, Predicate};
use tokio::time::{Instant, sleep};

use crate::support::apiserver::free_port;
use crate::support::*;

/// Runs a controller of the ConfigMap `ns/a` for ten minutes. Returns each reconcile, as its key and its second.
async fn reconciles<F: Future<Output = Result<Outcome, Error>> + Send + 'static>(
    set_up: impl FnOnce(ControllerBuilder) -> ControllerBuilder + Send + 'static,
    reconcile: impl Fn() -> F + Send + Sync + 'static,
) -> Vec<String> {
    let rig = Rig::new(Options::new(), &["a"]);
    let (log, started) = (Arc::new(Mutex::new(Vec::new())), Instant::now());
    let noted = log.clone();
    let descriptor = Descriptor::new("maps", move |factory| {
        Ok(set_up(Controller::of(&factory.informer::<ConfigMap>(), Predicate::always())).reconcile(move |key| {
            noted.lock().unwrap().push(format!("{key} {}", started.elapsed().as_secs()));
            reconcile()
        }))
    });
    Manager::new(&Factory::new(rig.server.client())).register(descriptor).run_until(sleep(secs(600))).await.unwrap();
    std::mem::take(&mut log.lock().unwrap())
}

#[tokio::test(start_paused = true)]
async fn any_stream_of_keys_triggers_reconciles() {
    let keys =
        futures::stream::iter(["ns/a", "elsewhere/b"]).then(async |key| (sleep(secs(10)).await, Key::from(key)).1);
    let log = reconciles(|builder| builder.triggered_by(keys), async || Ok(Outcome::Done)).await;
    assert_eq!(log, ["ns/a 0", "ns/a 10", "elsewhere/b 20"]);
}

#[tokio::test(start_paused = true)]
async fn the_backoff_doubles_between_its_bounds() {
    let log = reconciles(|builder| builder.backoff(secs(50), secs(150)), async || Err("no".into())).await;
    assert_eq!(log, ["ns/a 0", "ns/a 50", "ns/a 150", "ns/a 300", "ns/a 450"]);
}

#[tokio::test(start_paused = true)]
async fn a_reconcile_times_out_and_the_error_policy_decides_what_follows() {
    let policy = |_: &Key, error: &Error, failures| match failures {
        1 | 2 if error.is::<TimedOut>() => Outcome::RequeueAfter(secs(100)),
        _ => Outcome::Done,
    };
    let log = reconciles(move |builder| builder.timeout(secs(7)).on_error(policy), std::future::pending).await;
    assert_eq!(log, ["ns/a 0", "ns/a 107", "ns/a 214"]);
}

#[tokio::test(start_paused = true)]
async fn an_error_policy_that_panics_leaves_the_retry() {
    let set_up =
        |builder: ControllerBuilder| builder.backoff(secs(400), secs(400)).on_error(|_, _, _| panic!("no policy"));
    assert_eq!(reconciles(set_up, async || Err("no".into())).await, ["ns/a 0", "ns/a 400"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_probes_follow_the_sync_and_the_manager() {
    let rig = Rig::new(Options::new(), &["a"]);
    rig.server.inject(Fault::Refuse { code: 500, times: usize::MAX });
    let (factory, address) = (Factory::new(rig.server.client()), format!("127.0.0.1:{}", free_port()));
    let descriptor = Descriptor::new("maps", |factory| {
        let builder = Controller::of(&factory.informer::<ConfigMap>(), Predicate::always());
        Ok(builder.reconcile(async |_| Ok(Outcome::Done)))
    });
    let manager = Manager::new(&factory).register(descriptor).sync_timeout(PATIENCE).health_probes(&address);
    tokio::spawn(manager.run_until(std::future::pending()));
    until("the port", || std::net::TcpStream::connect(&address).ok());
    let answers = |path: &str, status: &str, words: &str| {
        let ask = || crate::attach::http(&address, &format!("GET {path} HTTP/1.0\r\n\r\n"));
        until(words, || Some(ask()).filter(|answer| answer[9..].starts_with(status) && answer.contains(words)));
    };
    answers("/readyz", "503", "not synced: configmaps");
    answers("/healthz", "200", "ok");
    rig.server.inject(Fault::Refuse { code: 500, times: 0 });
    answers("/readyz", "200", "ok");

    let second = Manager::new(&factory).health_probes(&address).run_until(async {}).await;
    assert_has(&second.unwrap_err().to_string(), &["cannot serve the health probes on", &address]);
    factory.shutdown(PATIENCE).await.unwrap();
    answers("/healthz", "503", "shut down");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_same_index_is_shared_and_answers_a_question_by_its_name() {
    let rig = Rig::new(Options::new(), &["a", "b"]);
    let factory = Factory::new(rig.server.client());
    let maps = factory.informer::<ConfigMap>();
    let by_name = || Index::decoded("config", |map: &ConfigMap| Vec::from_iter(map.metadata.name.clone()));
    for index in [by_name(), by_name(), "app".parse().unwrap(), "label:app".parse().unwrap()] {
        maps.add_index(index).unwrap();
    }
    let constant = |value: String| Index::decoded("constant", move |_: &ConfigMap| vec![value.clone()]);
    maps.add_index(constant("x".to_owned())).unwrap();
    for other in [constant("y".to_owned()), Index::decoded("config", |_| Vec::new())] {
        assert!(matches!(maps.add_index(other), Err(IndexError::Exists(_))));
    }

    factory.start();
    factory.wait_for_sync(PATIENCE).await.all().unwrap();
    let inspector = Inspector::new(&factory);
    for (term, matches) in [("config=a", 1), ("label:config=a", 0)] {
        let query = Query::new("configmaps", List::Where(vec![term.parse().unwrap()]), 10);
        eventually(term, async || {
            inspector.page(query.clone()).await.is_ok_and(|page| page.lookup.is_some() && page.total == matches)
        })
        .await;
    }
}
