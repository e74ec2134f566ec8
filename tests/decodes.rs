//! How readers share the decoded objects.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use kinformer::Options;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn readers_share_recent_decodes_or_keep_them_all() {
    for keep in [false, true] {
        let rig = Rig::new(Options::new().keep_decoded(keep), &[]);
        (0..1000).for_each(|n| rig.put(&n.to_string(), n));
        rig.start().await;
        let objects = rig.informer.clone().cast::<ConfigMap>().lister().list();
        let first = objects[0].decode().unwrap();
        assert!(Arc::ptr_eq(&first, &objects[0].decode().unwrap()));
        objects.iter().for_each(|object| drop(object.decode().unwrap()));
        assert_eq!(Arc::ptr_eq(&first, &objects[0].decode().unwrap()), keep);
    }
}

#[tokio::test(start_paused = true)]
async fn listeners_that_are_apart_come_together_and_share_decodes_again() {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    static DECODES: AtomicUsize = AtomicUsize::new(0);
    struct Counted;
    impl<'de> serde::Deserialize<'de> for Counted {
        fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
            DECODES.fetch_add(1, SeqCst);
            serde::de::IgnoredAny::deserialize(from).map(|_| Self)
        }
    }
    let rig = Rig::new(Options::new(), &[]);
    (0..5000).for_each(|at| rig.put(&at.to_string(), 0));
    // Each stops 300 objects after the last, until all go on at once.
    for number in 0..5 {
        let mut heard = 0;
        rig.informer.clone().cast::<Counted>().listen("typed", move |event| {
            heard += 1;
            let stops = heard == 1 + 300 * number;
            event.object().decode().unwrap();
            async move {
                if stops {
                    tokio::time::sleep(secs(1)).await
                }
            }
        });
    }
    rig.start().await;
    tokio::time::sleep(secs(2)).await;
    assert!((5000..10_000).contains(&DECODES.load(SeqCst)), "{DECODES:?}");
}

#[tokio::test(start_paused = true)]
async fn a_listener_that_decodes_and_is_then_slow_or_stuck_is_left_behind() {
    let rig = Rig::new(Options::new(), &[]);
    (0..2000).for_each(|at| rig.put(&at.to_string(), 0));
    let [slow, stuck, fast] = [1, 86_400, 0].map(|delay| {
        rig.informer.listen("typed", move |event| async move {
            event.object().decode().unwrap();
            if delay > 0 {
                tokio::time::sleep(secs(delay)).await;
            }
        })
    });
    rig.start().await;
    assert_eq!([slow.has_synced(), stuck.has_synced(), fast.has_synced()], [false, false, true]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_lone_listener_that_is_behind_has_its_objects_decoded_on_a_second_thread_too() {
    static LISTENER: std::sync::OnceLock<tokio::task::Id> = std::sync::OnceLock::new();
    static WAS_HELPED: std::sync::OnceLock<()> = std::sync::OnceLock::new();
    struct Slow;
    impl<'de> serde::Deserialize<'de> for Slow {
        fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
            if tokio::task::try_id() != Some(*LISTENER.wait()) {
                WAS_HELPED.get_or_init(|| ());
            } else if WAS_HELPED.get().is_none() {
                std::thread::sleep(std::time::Duration::from_millis(30));
            }
            serde::de::IgnoredAny::deserialize(from).map(|_| Self)
        }
    }
    let rig = Rig::new(Options::new(), &[]);
    // A handler counts as quick by the size of its objects.
    let large = serde_json::json!({"data": {"text": "x".repeat(100_000)}});
    (0..300).for_each(|at| _ = rig.server.put("cm", &format!("ns/{at}"), large.clone()).unwrap());
    rig.start().await;
    let listener = rig.informer.clone().cast::<Slow>().listen("typed", |event| {
        LISTENER.get_or_init(tokio::task::id);
        event.object().decode().unwrap();
        std::future::ready(())
    });
    eventually("the listener", async || listener.has_synced()).await;
    assert!(WAS_HELPED.get().is_some());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slow_deserialize_holds_up_no_other_listener_or_index() {
    static GATE: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    static IS_INSIDE: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
    /// Only its first decode is slow.
    struct Slow;
    impl<'de> serde::Deserialize<'de> for Slow {
        fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
            if !IS_INSIDE.swap(true, std::sync::atomic::Ordering::SeqCst) {
                drop(GATE.lock());
            }
            serde::de::IgnoredAny::deserialize(from).map(|_| Self)
        }
    }
    let rig = Rig::new(Options::new(), &[]);
    (0..400).for_each(|at| rig.put(&at.to_string(), 0));
    rig.start().await;
    let closed = GATE.lock();
    let slow = rig.informer.clone().cast::<Slow>();
    let stuck = slow.listen_blocking("stuck", |event| drop(event.object().decode().unwrap()));
    until("the slow decode", || IS_INSIDE.load(std::sync::atomic::Ordering::SeqCst).then_some(()));

    let same_type = slow.listen_blocking("same type", |event| drop(event.object().decode().unwrap()));
    until("the listener of the same type", || same_type.has_synced().then_some(()));
    let other_type = rig.informer.listen_blocking("other type", |event| drop(event.object().decode().unwrap()));
    until("the listener of another type", || other_type.has_synced().then_some(()));
    rig.informer.add_index(kinformer::Index::decoded("whole", |_| vec!["all".to_owned()])).unwrap();
    assert_eq!(rig.informer.lister().by_index("whole", "all").unwrap().len(), 400);
    assert!(!stuck.has_synced());
    drop(closed);
}
