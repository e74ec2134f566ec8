//! Memory stays bounded. It is counted at the allocator, for this thread, on which the whole pipeline runs.

use std::sync::Arc;

use bytes::Bytes;
use futures::StreamExt;
use kinformer::inspect::{Command, Inspector, Source};
use kinformer::{Factory, Informer, ListenerOptions, Options};
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, mpsc};

use crate::support::*;

const KEYS: usize = 1000;

/// An informer on a watch that sends what the test gives it, which the simulator would be too slow for.
struct Canned {
    runtime: Runtime,
    factory: Factory,
    inspector: Inspector,
    feed: mpsc::Sender<Bytes>,
    sent: usize,
}

impl Canned {
    fn start() -> (Self, Informer) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
        let _inside = runtime.enter();
        let (feed, fed) = mpsc::channel::<Bytes>(1);
        let fed = Arc::new(tokio::sync::Mutex::new(fed));
        let service = tower::service_fn(move |request: http::Request<kube::client::Body>| {
            let chunks = match request.uri().to_string().contains("watch=true") {
                true => futures::stream::unfold(fed.clone(), async |fed| {
                    Some((fed.clone().lock().await.recv().await?, fed))
                })
                .boxed(),
                false => futures::stream::iter([Bytes::from(r#"{"metadata":{"resourceVersion":"1"}}"#)]).boxed(),
            };
            let body = http_body_util::StreamBody::new(
                chunks.map(|chunk| Ok::<_, std::io::Error>(http_body::Frame::data(chunk))),
            );
            async { Ok::<_, std::io::Error>(http::Response::new(body)) }
        });
        let factory = Factory::new(kube::Client::new(service, "default"));
        let informer = factory.dynamic(configmaps(), Options::new().watch_timeout(secs(86_400)));
        factory.start();
        (Self { inspector: Inspector::new(&factory), runtime, factory, feed, sent: 0 }, informer)
    }

    /// Sends up to `count` events, until the reflector takes no more, and returns how the heap grew.
    fn send(&mut self, count: usize, event: impl Fn(usize) -> String) -> i64 {
        let work = async {
            for _ in 0..count / 100 {
                let chunk = (self.sent..self.sent + 100).map(&event).collect::<String>();
                if self.feed.send_timeout(chunk.into(), secs(1)).await.is_err() {
                    break;
                }
                self.sent += 100;
            }
            tokio::time::sleep(secs(1)).await;
        };
        allocation_counter::measure(|| self.runtime.block_on(work)).bytes_current
    }

    fn stats(&self) -> kinformer::inspect::InformerSnapshot {
        self.runtime.block_on(self.inspector.snapshot()).unwrap().informers.remove(0)
    }
}

fn event(change: &str, name: usize, version: usize) -> String {
    let owner = format!(r#""labels":{{"set":"{0}"}},"ownerReferences":[{{"uid":"{0}"}}]"#, name / 10);
    format!(
        r#"{{"type":"{change}","object":{{"metadata":{{"name":"{name}","resourceVersion":"{version}",{owner}}}}}}}"#
    )
}

fn update(at: usize) -> String {
    event("MODIFIED", at % KEYS, at)
}

#[test]
fn a_stuck_handler_under_endless_updates() {
    let updates = length("UPDATES", 150_000) as usize;
    let (mut canned, informer) = Canned::start();
    let gate = Arc::new(Semaphore::new(0));
    let heard = Heard::default();
    let waits = gate.clone();
    let log = heard.clone();
    informer.listen(ListenerOptions::new("stuck").limit(5000), move |event| {
        log.0.lock().unwrap().push(event);
        let waits = waits.clone();
        async move { drop(waits.acquire().await) }
    });
    canned.send(50_000, update);
    let grown = canned.send(updates - 50_000, update);
    let stuck = canned.stats().listeners.remove(0);
    assert_eq!((stuck.received.total, stuck.backlog, stuck.overflowed), (Some(updates as u64), KEYS, true));
    assert_eq!(stuck.coalesced.unwrap() as usize, updates - KEYS - 1);
    // The analysis takes about 128 KiB to fill its samples. Beyond that, a byte for each update would be a leak.
    assert!(grown < (128 << 10) + updates as i64 - 50_000, "{grown}");
    gate.add_permits(1);
    canned.send(0, update);
    let told = heard.0.lock().unwrap().split_off(1);
    let mut told: Vec<usize> = told.iter().map(|event| event.object().resource_version().parse().unwrap()).collect();
    told.sort_unstable();
    assert_eq!(told, (updates - KEYS..updates).collect::<Vec<_>>());
}

#[test]
fn a_paused_queue_holds_the_reflector_back_and_recovers() {
    let (mut canned, informer) = Canned::start();
    let pause = |canned: &Canned, paused| {
        canned.runtime.block_on(canned.inspector.command("configmaps".into(), Command::PauseQueue(paused))).unwrap()
    };
    canned.send(100, update);
    pause(&canned, true);
    canned.send(50_000, update);
    let held = canned.stats();
    assert_eq!((held.queue.depth, format!("{:?}", held.reflector.state)), (10_000, "HeldBack".to_owned()));
    pause(&canned, false);
    canned.send(1000, update);
    let last = canned.sent - 1;
    assert_eq!(informer.lister().get(&(last % KEYS).to_string()).unwrap().resource_version(), last.to_string());
    assert!(canned.stats().is_live() && canned.stats().reflector.relists.total == Some(0));
}

#[test]
fn memory_is_flat_under_churn_and_goes_with_the_type() {
    let (mut canned, informer) = Canned::start();
    informer.add_index("set".parse().unwrap()).unwrap();
    informer.listen("quick", |_| async {});
    // Names, owners and buckets never come back.
    let replace = |at: usize| event("ADDED", at + KEYS, at) + &event("DELETED", at, at);
    let warm = canned.send(30_000, replace);
    let later = canned.send(60_000, replace);
    assert!(later < warm / 10, "{warm} and then {later}");
    let freed = allocation_counter::measure(|| {
        canned.runtime.block_on(canned.factory.stop(&informer, secs(1))).unwrap();
        drop(informer);
        canned.send(0, update);
    });
    assert!(warm + later + freed.bytes_current < warm / 20, "{warm} {later} {freed:?}");
}
