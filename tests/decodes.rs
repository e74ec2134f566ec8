//! How readers share the decoded objects.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use kinformer::Options;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn readers_share_recent_decodes_or_keep_them_all() {
    for keep in [false, true] {
        let rig = Rig::new(Options::new().keep_decoded(keep), &[]);
        (0..500).for_each(|n| rig.put(&n.to_string(), n));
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

#[tokio::test(start_paused = true)]
async fn a_listener_decodes_ahead_while_it_waits_and_a_panic_there_costs_only_that_event() {
    static BEGUN: parking_lot::Mutex<Vec<String>> = parking_lot::Mutex::new(Vec::new());
    struct Named(String);
    impl<'de> serde::Deserialize<'de> for Named {
        fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
            let name = serde_json::Value::deserialize(from)?["metadata"]["name"].as_str().unwrap().to_owned();
            BEGUN.lock().push(name.clone());
            match name.as_str() {
                "a" => until("a decode of c", || BEGUN.lock().contains(&"c".to_owned()).then_some(())),
                "b" => panic!("on purpose"),
                _ => {}
            }
            Ok(Self(name))
        }
    }
    let rig = Rig::new(Options::new(), &["a", "b", "c"]);
    rig.start().await;
    let informer = rig.informer.clone().cast::<Named>();
    let first = informer.lister().get("ns/a").unwrap();
    let reader = std::thread::spawn(move || drop(first.decode().unwrap()));
    until("the other reader", || (!BEGUN.lock().is_empty()).then_some(()));
    let (tell, heard) = std::sync::mpsc::channel();
    informer.listen("typed", move |event| {
        tell.send(event.object().decode().unwrap().0.clone()).unwrap();
        async {}
    });
    settle().await;
    reader.join().unwrap();
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), ["a", "c"]);
    assert_eq!(*BEGUN.lock(), ["a", "b", "c", "b"]);
}
