//! Faults while objects churn. Once it settles, cache, indexes and listeners must all agree with the server.
//!
//! `FAULTS` and `HISTORIES` in the environment make the runs longer.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::ConfigMap;
use kinformer::inspect::{Command, Inspector, Source};
use kinformer::sim::Fault;
use kinformer::{Clock, Event, Factory, Informer, ListenerOptions, Policy};
use kube::api::{Api, Patch, PatchParams};
use serde_json::json;
use tokio::time::sleep;

use crate::listeners::every_mode;
use crate::support::apiserver::*;
use crate::support::*;

type Versions = BTreeMap<String, String>;

/// An informer, and the state that each of its listeners has built from its notifications.
struct Witness {
    informer: Informer,
    replayed: Vec<(kinformer::Listener, Arc<Mutex<Versions>>)>,
    /// Notifications that did not fit what came before.
    misfits: Arc<Mutex<Vec<String>>>,
}

impl Witness {
    fn new(informer: &Informer) -> Self {
        informer.add_index("shard".parse().unwrap()).unwrap();
        let mut witness = Self { informer: informer.clone(), replayed: Vec::new(), misfits: Arc::default() };
        [Policy::Buffer, Policy::Coalesce, Policy::Block].into_iter().for_each(|policy| witness.listen(policy));
        witness
    }

    fn listen(&mut self, policy: Policy) {
        let state = Arc::<Mutex<Versions>>::default();
        let misfits = self.misfits.clone();
        let options = ListenerOptions::new("replay").policy(policy).limit(3).resync(secs(20));
        let own = state.clone();
        let listener = self.informer.listen(options, move |event: Event| {
            let mut state = own.lock().unwrap();
            let key = event.key().to_string();
            let known = match event {
                Event::Delete { .. } => state.remove(&key),
                _ => state.insert(key, event.object().resource_version().to_owned()),
            };
            let fits = match &event {
                Event::Add { .. } => known.is_none(),
                Event::Update { old, .. } => known.as_deref() == Some(old.resource_version()),
                Event::Delete { .. } => known.is_some(),
            };
            misfits.lock().unwrap().extend((!fits).then(|| format!("{event:?} after {known:?}")));
            sleep(Duration::from_millis(2))
        });
        self.replayed.push((listener, state));
    }

    fn cached(&self) -> Versions {
        let objects = self.informer.lister().list();
        objects.iter().map(|object| (object.key().to_string(), object.resource_version().to_owned())).collect()
    }

    fn agrees(&self, truth: &Versions) -> bool {
        assert_eq!(*self.misfits.lock().unwrap(), [""; 0]);
        let lister = self.informer.lister();
        let cached = lister.list();
        let mut scan = BTreeMap::<String, Vec<_>>::new();
        for object in &cached {
            object.label("shard").into_iter().for_each(|v| scan.entry(v.into()).or_default().push(object.clone()));
        }
        self.cached() == *truth
            && lister.buckets("label:shard").unwrap().len() == scan.len()
            && scan.into_iter().all(|(value, all)| names(lister.by_index("label:shard", &value).unwrap()) == names(all))
            && self.replayed.iter().all(|(listener, state)| listener.has_synced() && *state.lock().unwrap() == *truth)
    }
}

/// `speed` is that of the informer's clock, beside the runtime's.
async fn history(seed: u64, speed: f64) {
    let clock = Clock::new();
    clock.set_speed(speed);
    fastrand::seed(seed);
    let mut rng = fastrand::Rng::with_seed(seed);
    let rig = Rig::on_clock(clock.clone(), every_mode().nth(seed as usize % 4).unwrap().queue_limit(4), &["0", "1"]);
    let mut witness = Witness::new(&rig.informer);
    rig.factory.start();
    for step in 0..30 {
        let key = format!("ns/{}", rng.u8(..5));
        let shard = Some(rng.u8(..4)).filter(|shard| *shard > 0).map(|shard| shard.to_string());
        let refusal = Fault::Refuse { code: [403, 410, 429, 500][rng.usize(..4)], times: rng.usize(1..3) };
        match rng.u8(..20) {
            0..3 => drop(rig.server.delete("cm", &key)),
            3..7 => {
                rig.server.inject([Fault::Close, Fault::Cut, Fault::Freeze, Fault::Expire, refusal][rng.usize(..5)])
            }
            7 => rig.order(Command::PauseQueue(rng.bool())).await,
            8 => witness.listen(Policy::Buffer),
            9 => rig.server.bookmark(),
            _ => {
                drop(rig.server.put("cm", &key, json!({"metadata": {"labels": {"shard": shard}}, "n": step})).unwrap())
            }
        }
        if rng.bool() {
            clock.sleep(Duration::from_millis([1, 1, 900, 3000][rng.usize(..4)])).await;
        }
    }
    rig.order(Command::PauseQueue(false)).await;
    let truth = rig.server.objects("cm").unwrap().into_iter();
    let truth = truth.map(|object| (object.key().to_string(), object.resource_version().to_owned())).collect();
    let deadline = tokio::time::Instant::now() + secs(300);
    while tokio::time::Instant::now() < deadline {
        clock.sleep(secs(5)).await;
        if witness.agrees(&truth) {
            return;
        }
    }
    panic!("seed {seed} never settled: {:#?}", rig.stats().await);
}

#[tokio::test(start_paused = true)]
async fn seeded_histories_in_the_simulator() {
    for seed in 0..length("HISTORIES", 500) {
        history(seed, 1.0).await;
    }
}

/// A paused clock would not wait for the encoding threads, so these run in real time, on a fast clock.
#[tokio::test(flavor = "multi_thread")]
async fn seeded_histories_through_the_encoding_pool() {
    use futures::StreamExt;
    let seeds = futures::stream::iter(0..length("HISTORIES", 500) / 5);
    seeds.for_each_concurrent(20, |seed| history(seed, 200.0)).await;
}

async fn churn(api: Api<ConfigMap>, on: Arc<(AtomicBool, tokio::sync::Mutex<()>)>, writes: Arc<AtomicU64>) {
    let mut rng = fastrand::Rng::with_seed(7);
    while on.0.load(SeqCst) {
        let _turn = on.1.lock().await;
        let name = format!("map-{}", rng.u8(..60));
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"n": rng.u32(..).to_string()},
            "metadata": {"name": name, "labels": {"shard": rng.u8(..5).to_string()}}});
        let written = match rng.u8(..4) {
            0 => api.delete(&name, &Default::default()).await.is_ok(),
            _ => api.patch(&name, &PatchParams::apply("churn"), &Patch::Apply(map)).await.is_ok(),
        };
        writes.fetch_add(written.into(), SeqCst);
        sleep(Duration::from_millis(15)).await;
    }
}

async fn real_faults(etcd: PathBuf, streams: bool) {
    let Some(server) = ApiServer::start(&etcd) else { return };
    let (proxy, kubeconfig) = server.behind_a_proxy(json!({}));
    let client = connect(&kubeconfig).await;
    // A fast clock keeps the backoff short.
    let clock = Clock::new();
    clock.set_speed(8.0);
    let mut runs = Vec::new();
    for options in every_mode() {
        let factory = Factory::builder(client.clone()).clock(clock.clone()).build();
        let informer = factory.dynamic(configmaps(), options.namespace("default").watch_timeout(secs(20)));
        runs.push((Witness::new(&informer), Inspector::new(&factory)));
        factory.start();
        factory.wait_for_sync(PATIENCE * 8).await.all().unwrap();
    }
    let snapshots = async || futures::future::join_all(runs.iter().map(|run| run.1.snapshot())).await;
    let informers = snapshots().await.into_iter().flat_map(|snapshot| snapshot.unwrap().informers);
    let fell_back = informers
        .flat_map(|one| one.reflector.history.unwrap())
        .any(|one| one.reason.label() == "streaming list failed");
    assert_eq!(fell_back, !streams);

    let api = Api::<ConfigMap>::namespaced(server.client().await, "default");
    let on = Arc::new((AtomicBool::new(true), tokio::sync::Mutex::new(())));
    let writes = Arc::<AtomicU64>::default();
    tokio::spawn(churn(api.clone(), on.clone(), writes.clone()));
    let mut rng = fastrand::Rng::with_seed(3);
    let mut kinds = ["cut", "freeze", "delay", "slow", "compact", "kill", "restore"];
    let rounds = length("FAULTS", 14).div_ceil(kinds.len() as u64);
    let faults = rounds * kinds.len() as u64;
    for _ in 0..rounds {
        server.etcd.save();
        rng.shuffle(&mut kinds);
        for kind in kinds {
            proxy.delay_ms.store(if kind == "delay" { 150 } else { 0 }, SeqCst);
            proxy.bytes_per_second.store(if kind == "slow" { 10_000 } else { 0 }, SeqCst);
            tokio::task::block_in_place(|| match kind {
                "cut" => proxy.cut(),
                "freeze" => proxy.freeze(),
                "compact" => server.etcd.compact(),
                "restore" => server.restore(),
                "kill" => server.restart(),
                _ => {}
            });
            sleep(Duration::from_millis(rng.u64(200..1000))).await;
        }
        proxy.delay_ms.store(0, SeqCst);
        proxy.bytes_per_second.store(0, SeqCst);
        let _quiet = on.1.lock().await;
        let truth = api.list(&Default::default()).await.unwrap().items.into_iter().map(|map| map.metadata);
        let truth = truth.map(|m| (format!("default/{}", m.name.unwrap()), m.resource_version.unwrap())).collect();
        let deadline = Instant::now() + PATIENCE;
        while let Some((witness, inspector)) = runs.iter().find(|run| !run.0.agrees(&truth)) {
            if Instant::now() > deadline {
                let reflector = inspector.snapshot().await.unwrap().informers.remove(0).reflector;
                panic!("after {kinds:?}\nthe server has {truth:?}\nwe have {:?}\n{reflector:?}", witness.cached());
            }
            sleep(Duration::from_millis(20)).await;
        }
    }
    on.0.store(false, SeqCst);
    let all: Vec<_> = snapshots().await.into_iter().flat_map(|snapshot| snapshot.unwrap().informers).collect();
    let sum = |of: fn(&kinformer::inspect::InformerSnapshot) -> u64| all.iter().map(of).sum::<u64>();
    let resumes = sum(|one| one.reflector.resumes.unwrap());
    let relists = sum(|one| one.reflector.relists.total.unwrap());
    let tombstones = sum(|one| one.events.as_ref().unwrap().tombstones);
    println!(
        "streams: {streams}; {faults} faults, {writes:?} writes, {resumes} resumes, {relists} relists, {tombstones} tombstones"
    );
    assert!(resumes > 0 && relists > 0 && writes.load(SeqCst) > 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn on_a_server_that_cannot_stream_lists() {
    let Some(etcd) = tools::etcd("3.4") else { return };
    real_faults(etcd, false).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_a_server_that_streams_lists() {
    let Some(etcd) = tools::etcd("3.5") else { return };
    real_faults(etcd, true).await;
}
