//! The threads that make informers' objects, which only a runtime with several threads has.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::Duration;

use kinformer::inspect::{Command, ReflectorState};
use kinformer::{Clock, ListMode, Options, Transform};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_transforms_own_thread_keeps_the_order_and_ends_with_the_informer() {
    thread_local!(static HELD: OnceLock<Arc<()>> = const { OnceLock::new() });
    for mode in [ListMode::List, ListMode::Stream] {
        let witness = Arc::new(());
        let held = Arc::downgrade(&witness);
        let transform = Transform::new(move |_| HELD.with(|cell| _ = cell.set(held.upgrade().unwrap())));
        let rig = Rig::new(Options::new().list_mode(mode).transform(transform), &[]);
        (0..1200).for_each(|at| rig.put(&format!("listed-{at:04}"), 0));
        let heard = Heard::on(&rig.informer, "log");
        rig.start().await;
        (0..500).for_each(|at| rig.put(&at.to_string(), 0));
        eventually("every event", async || heard.0.lock().unwrap().len() == 1700).await;
        let listed = (0..1200).map(|at| format!("initial listed-{at:04}"));
        assert_eq!(heard.take(), listed.chain((0..500).map(|at| format!("add {at}"))).collect::<Vec<_>>());
        assert_eq!(Arc::strong_count(&witness), 2, "one thread made them all");
        rig.factory.shutdown(PATIENCE).await.unwrap();
        assert_eq!(Arc::strong_count(&witness), 1, "a thread's locals are dropped when it ends");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_informer_reads_only_a_little_past_a_full_queue() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let transform = Transform::new(move |_| _ = counted.fetch_add(1, SeqCst));
    let rig = Rig::new(Options::new().queue_limit(2).transform(transform), &[]);
    rig.start().await;
    rig.order(Command::PauseQueue(true)).await;
    (0..500).for_each(|at| rig.put(&at.to_string(), 0));
    eventually("a full queue", async || rig.stats().await.reflector.state == ReflectorState::HeldBack).await;
    // Each step reads on as far as it may, so by the last one every job of the earlier ones has been done.
    for step in 1..=100 {
        rig.order(Command::StepQueue).await;
        eventually("the next event", async || rig.stats().await.reflector.events.total == Some(2 + step)).await;
        assert!(calls.load(SeqCst) as u64 <= 2 + step + 128, "{calls:?} after {step} steps");
    }
    rig.order(Command::PauseQueue(false)).await;
    eventually("the rest", async || rig.informer.lister().len() == 500).await;
    assert_eq!((calls.load(SeqCst), rig.lists()), (500, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stuck_transform_is_not_the_servers_silence_holds_up_no_other_type_and_is_named_at_shutdown() {
    let (entered, has_entered) = mpsc::channel();
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let errors = Arc::new(AtomicUsize::new(0));
    let counted = errors.clone();
    let options = Options::new().watch_timeout(secs(1)).on_error(move |_| _ = counted.fetch_add(1, SeqCst)).transform(
        Transform::new(move |_| {
            let _ = entered.send(());
            let _ = released.lock().unwrap().recv();
        }),
    );
    let clock = Clock::new();
    clock.set_speed(0.0);
    let rig = Rig::on_clock(clock.clone(), options, &["a"]);
    rig.factory.start();
    has_entered.recv_timeout(PATIENCE).unwrap();
    clock.advance(secs(3600));
    // More informers than the pool has threads, which also gives a deadline that has passed the time to show.
    for namespace in 0..8 {
        let other = rig.factory.dynamic(configmaps(), Options::new().namespace(format!("other-{namespace}")));
        rig.server.put("cm", &format!("other-{namespace}/x"), serde_json::json!({})).unwrap();
        rig.factory.start();
        eventually("another informer", async || other.lister().len() == 1).await;
    }
    assert_eq!((errors.load(SeqCst), rig.lists()), (0, 1 + 8));
    let stuck = rig.factory.shutdown(Duration::from_millis(200)).await.unwrap_err();
    assert_has(&stuck.to_string(), &["an index or transform on configmaps"]);
    drop(release);
}

#[cfg(target_os = "linux")]
#[test]
fn many_informers_share_a_few_threads() {
    let Some(server) = crate::support::apiserver::ApiServer::shared() else { return };
    let types = "pods,cm,secrets,svc,deploy,rs,sts,ds,jobs,cronjobs,sa,pvc,ing,leases,roles,rolebindings";
    let mut command = server.tui(&format!("{types} -n default --strip-managed-fields"));
    let mut ui = crate::support::pty::Pty::spawn(command.env("TOKIO_WORKER_THREADS", "2"), 120, 30);
    ui.sees(&["1 of 16", "· live"]);
    let threads = std::fs::read_dir(format!("/proc/{}/task", ui.child.process_id().unwrap())).unwrap();
    let names = threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("comm")).ok());
    assert_eq!(names.filter(|name| name.starts_with("kinformer-enc")).count(), 2);
}
