//! Faults that people have met in caches and indexes.

use std::sync::atomic::{AtomicBool, Ordering};

use kinformer::inspect::Command;
use kinformer::sim::{Fault, Simulator};
use kinformer::{Factory, Index, Object, Options, QueueKind, ResourceType, Store};
use serde_json::json;

use crate::store::{buckets, scan, tagged, tags};
use crate::support::*;

#[tokio::test(start_paused = true)]
async fn what_a_relist_misses_while_it_is_queued_gets_a_tombstone() {
    for kind in [QueueKind::Ordered, QueueKind::Keyed] {
        let rig = Rig::new(Options::new().queue(kind), &[]);
        rig.informer.add_index("field:data.n".parse().unwrap()).unwrap();
        let heard = Heard::on(&rig.informer, "log");
        rig.start().await;
        rig.order(Command::PauseQueue(true)).await;
        rig.put("x", 1);
        tokio::time::sleep(secs(5)).await;
        rig.delete("x");
        rig.server.inject(Fault::Expire);
        settle().await;
        assert_eq!((rig.stats().await.queue.depth, heard.take().len()), (2, 0));
        rig.order(Command::PauseQueue(false)).await;
        assert_eq!(heard.take(), ["add x", "tombstone x"], "{kind:?}");
        let lister = rig.informer.lister();
        assert!(
            lister.is_empty()
                && buckets(&lister, "field:data.n").is_empty()
                && buckets(&lister, "namespace").is_empty()
        );
    }
}

#[test]
fn an_index_that_is_added_under_churn_equals_a_scan() {
    let store = Store::new();
    let done = AtomicBool::new(false);
    let states: Vec<Vec<Object>> = [&["a"][..], &["a", "b"], &[]]
        .iter()
        .map(|tags| (0..2000).map(|n| tagged(&format!("n/{n}"), tags)).collect())
        .collect();
    store.replace(states[0].clone());
    std::thread::scope(|threads| {
        threads.spawn(|| {
            let mut rng = fastrand::Rng::with_seed(4);
            while !done.load(Ordering::Relaxed) {
                let n = rng.usize(..2000);
                let state = rng.usize(..4);
                states.get(state).map_or_else(|| store.remove(&format!("n/{n}")), |all| store.insert(all[n].clone()));
            }
        });
        (0..8)
            .for_each(|n| store.add_index(Index::new(n.to_string(), |object| Ok::<_, String>(tags(object)))).unwrap());
        done.store(true, Ordering::Relaxed);
    });
    (0..8).for_each(|n| assert_eq!(buckets(&store, &n.to_string()), scan(store.list(), tags)));
}

#[test]
fn buckets_follow_an_object_and_an_empty_label_is_not_a_missing_one() {
    const NAME: &str = "app.kubernetes.io/name";
    let store = Store::new();
    ["field:tags", NAME].into_iter().for_each(|spec| store.add_index(spec.parse().unwrap()).unwrap());
    for values in [&["a"][..], &["a", "b"], &[], &["b"]] {
        store.insert(tagged("x", values));
        assert_eq!(buckets(&store, "field:tags").keys().collect::<Vec<_>>(), values);
    }
    store.remove("x");
    assert!(buckets(&store, "field:tags").is_empty());
    for (name, labels) in [("empty", json!({NAME: ""})), ("missing", json!({})), ("web", json!({NAME: "web"}))] {
        store.insert(Object::new(&json!({"metadata": {"name": name, "labels": labels}})).unwrap());
    }
    assert_eq!(json!(buckets(&store, &format!("label:{NAME}"))), json!({"": ["empty"], "web": ["web"]}));
}

#[test]
fn an_index_that_fails_on_one_object_reports_it_and_keeps_the_rest() {
    let store = Store::new();
    store.replace(["fails", "fine", "panics"].map(|name| tagged(name, &["t"])));
    let index = Index::new("picky", |object: &Object| match object.name() {
        "fails" => Err("no good"),
        "panics" => panic!("boom"),
        _ => Ok(tags(object)),
    });
    store.add_index(index).unwrap();
    assert_eq!(names(store.by_index("picky", "t").unwrap()), ["fine"]);
    let failures = [("fails".into(), "no good".to_owned()), ("panics".into(), "panicked: boom".to_owned())];
    assert_eq!(store.index_failures("picky").unwrap(), failures);
    store.remove("panics");
    assert_eq!(store.index_failures("picky").unwrap(), failures[..1]);

    let fault = |spec: &str| spec.parse::<Index>().unwrap_err().to_string();
    assert_has(&fault("field:spec.containers[*.image"), &["column 24", "[*▸.image", "expected ]"]);
    assert_has(&fault("lable:app"), &["did you mean label?"]);
    assert_has(&fault("label:a b"), &["a▸ b"]);
    assert_has(&fault("annotation:"), &["expected a key"]);
}

#[tokio::test(start_paused = true)]
async fn an_object_that_does_not_fit_its_type_fails_only_its_own_read() {
    #[derive(Debug, serde::Deserialize)]
    struct Widget {
        spec: std::collections::BTreeMap<String, u32>,
    }
    let server = Simulator::new();
    let widgets = ResourceType::new("example.com/v1", "Widget", "widgets", true);
    server.install(widgets.clone());
    for (name, size) in [("a", json!(1)), ("b", json!("large")), ("c", json!(3))] {
        server.put("widgets", &format!("n/{name}"), json!({"spec": {"size": size}, "unknown": true})).unwrap();
    }
    let factory = Factory::new(server.client());
    let lister = factory.dynamic(widgets, Options::new()).cast::<Widget>().lister();
    factory.start();
    factory.wait_for_sync(secs(5)).await.all().unwrap();
    assert_eq!((lister.len(), lister.get("n/c").unwrap().decode().unwrap().spec["size"]), (3, 3));
    assert_has(&lister.get("n/b").unwrap().decode().unwrap_err().to_string(), &["n/b", "Widget", "spec.size"]);
    assert_has(&lister.get("n/a").unwrap().json(), &["\"unknown\":true"]);
}
