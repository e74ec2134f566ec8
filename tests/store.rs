//! The store and its indexes against a map and a scan.

use std::collections::{BTreeMap, BTreeSet};

use kinformer::{Index, IndexError, Key, Lister, Object, Store};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::support::names;

pub fn tagged(key: &str, tags: &[impl serde::Serialize]) -> Object {
    let key = Key::from(key);
    Object::new(&json!({"metadata": {"namespace": key.namespace(), "name": key.name()}, "tags": tags})).unwrap()
}

pub type Buckets = BTreeMap<String, BTreeSet<String>>;

pub fn buckets(lister: &Lister, index: &str) -> Buckets {
    let bucket = |(value, size): (std::sync::Arc<str>, usize)| {
        let keys = lister.keys_by_index(index, &value).unwrap();
        assert!(size > 0 && keys.len() == size && lister.by_index(index, &value).unwrap().len() == size);
        (value.to_string(), keys.iter().map(ToString::to_string).collect())
    };
    lister.buckets(index).unwrap().into_iter().map(bucket).collect()
}

pub fn scan(objects: impl IntoIterator<Item = Object>, values: impl Fn(&Object) -> Vec<String>) -> Buckets {
    let mut buckets = Buckets::new();
    for object in objects {
        values(&object)
            .into_iter()
            .for_each(|value| _ = buckets.entry(value).or_default().insert(object.key().to_string()));
    }
    buckets
}

pub fn tags(object: &Object) -> Vec<String> {
    serde_json::from_value(object.decode().unwrap()["tags"].clone()).unwrap_or_default()
}

#[derive(Clone, Debug)]
enum Op {
    Put(Object),
    Remove(String),
    Replace(Vec<Object>),
    ToggleIndex,
}

fn op() -> impl Strategy<Value = Op> {
    let object =
        || ("(x/|y/)?[a-d]", prop::collection::vec("[p-r]?", 0..4)).prop_map(|(key, tags)| tagged(&key, &tags));
    prop_oneof![
        6 => object().prop_map(Op::Put),
        3 => "(x/|y/)?[a-d]".prop_map(Op::Remove),
        1 => prop::collection::vec(object(), 0..6).prop_map(Op::Replace),
        1 => Just(Op::ToggleIndex),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), cases: 200, ..Default::default() })]

    #[test]
    fn the_store_is_a_map_and_each_index_a_scan(ops in prop::collection::vec(op(), 0..40)) {
        let store = Store::new();
        let mut model = BTreeMap::<Key, Object>::new();
        let mut indexed = false;
        let json = |object: Option<Object>| object.map(|object| object.json());
        for op in ops {
            match op {
                Op::Put(new) => prop_assert_eq!(json(store.insert(new.clone())), json(model.insert(new.key().clone(), new))),
                Op::Remove(key) => prop_assert_eq!(json(store.remove(&key)), json(model.remove(&*key))),
                Op::Replace(all) => {
                    model = all.iter().map(|object| (object.key().clone(), object.clone())).collect();
                    store.replace(all);
                }
                Op::ToggleIndex if std::mem::replace(&mut indexed, false) => store.drop_index("field:tags").unwrap(),
                Op::ToggleIndex => indexed = store.add_index("field:tags".parse().unwrap()).is_ok(),
            }
            prop_assert_eq!((store.len(), names(store.list())), (model.len(), names(model.values().cloned())));
            let namespace = |object: &Object| object.namespace().map(str::to_owned).into_iter().collect();
            prop_assert_eq!(buckets(&store, "namespace"), scan(model.values().cloned(), namespace));
            prop_assert_eq!(store.buckets("field:tags").is_ok(), indexed);
            if indexed {
                prop_assert_eq!(buckets(&store, "field:tags"), scan(model.values().cloned(), tags));
            }
        }
    }
}

#[test]
fn a_store_alone_takes_any_key_and_finds_objects_that_share_a_bucket() {
    let store = Store::keyed_by(|object: &Object| object.name().to_uppercase().into());
    store.add_index("field:tags[*]".parse().unwrap()).unwrap();
    store.replace([tagged("n/a", &["p", "q"]), tagged("n/b", &["q"]), tagged("m/c", &["r"])]);
    assert_eq!(store.get("A").unwrap().name(), "a");
    assert_eq!(names(store.sharing_a_bucket("field:tags[*]", &tagged("z", &["p", "q"])).unwrap()), ["a", "b"]);
    assert_eq!(names(store.select(Some("m"), &"!app".parse().unwrap())), ["c"]);
    assert_eq!(store.drop_index("namespace"), Err(IndexError::BuiltIn));
    assert!(matches!(store.add_index("namespace".parse::<Index>().unwrap()), Err(IndexError::Exists(_))));
    assert!(store.by_index("field:tag", "p").unwrap_err().to_string().contains("did you mean field:tags[*]"));
}

#[test]
fn a_back_fill_lets_reads_and_writes_through() {
    let store = Store::new();
    let (entered, inside) = std::sync::mpsc::channel();
    let (release, released) = std::sync::mpsc::channel();
    store.replace([tagged("slow", &["old"]), tagged("other", &["kept"])]);
    let released = std::sync::Mutex::new(released);
    let index = Index::new("tags", move |object: &Object| {
        if tags(object) == ["old"] {
            entered.send(()).unwrap();
            let () = released.lock().unwrap().recv().unwrap();
        }
        Ok::<_, String>(tags(object))
    });
    std::thread::scope(|threads| {
        threads.spawn(|| store.add_index(index).unwrap());
        inside.recv().unwrap();
        assert_eq!(store.by_index("tags", "kept").unwrap_err(), IndexError::Filling("tags".to_owned()));
        store.insert(tagged("slow", &["new"]));
        release.send(()).unwrap();
    });
    assert_eq!(buckets(&store, "tags"), scan(store.list(), tags));
}
