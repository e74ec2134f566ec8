//! The thread that makes an informer's objects, which only a runtime with several threads has.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::Duration;

use kinformer::inspect::{Command, ReflectorState};
use kinformer::{ListMode, Options, Transform};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn it_keeps_the_order_and_ends_with_the_informer() {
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
async fn it_reads_only_a_little_past_a_full_queue() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let transform = Transform::new(move |_| _ = counted.fetch_add(1, SeqCst));
    let rig = Rig::new(Options::new().queue_limit(2).transform(transform), &[]);
    rig.start().await;
    rig.order(Command::PauseQueue(true)).await;
    (0..500).for_each(|at| rig.put(&at.to_string(), 0));
    eventually("a full queue", async || rig.stats().await.reflector.state == ReflectorState::HeldBack).await;
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert!(calls.load(SeqCst) <= 2 + 96, "{calls:?}");
    rig.order(Command::PauseQueue(false)).await;
    eventually("the rest", async || rig.informer.lister().len() == 500).await;
    assert_eq!((calls.load(SeqCst), rig.lists()), (500, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stuck_transform_is_not_the_servers_silence_and_is_named_at_shutdown() {
    let (release, released) = mpsc::channel::<()>();
    let (released, errors) = (Mutex::new(released), Arc::new(AtomicUsize::new(0)));
    let counted = errors.clone();
    let options = Options::new()
        .watch_timeout(secs(1))
        .on_error(move |_| _ = counted.fetch_add(1, SeqCst))
        .transform(Transform::new(move |_| _ = released.lock().unwrap().recv()));
    let rig = Rig::new(options, &["a"]);
    rig.factory.start();
    // A list may be silent for twice the watch timeout.
    tokio::time::sleep(secs(3)).await;
    assert_eq!((errors.load(SeqCst), rig.lists()), (0, 1));
    let stuck = rig.factory.shutdown(Duration::from_millis(200)).await.unwrap_err();
    assert_has(&stuck.to_string(), &["an index or transform on configmaps"]);
    drop(release);
}
