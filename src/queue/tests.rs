//! Both queues against a model: a map that stands for the server.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::object::sample;

#[derive(Clone, Debug)]
enum Op {
    Put(u8),
    Delete(u8),
    /// These keys go, unseen, and a list follows.
    Relist(Vec<u8>),
    Resync,
    Pop(usize),
    /// The batch in hand reaches the store.
    Apply,
}

fn op() -> impl Strategy<Value = Op> {
    prop_oneof![
        4 => (0..6u8).prop_map(Op::Put),
        2 => (0..6u8).prop_map(Op::Delete),
        1 => prop::collection::vec(0..6u8, 0..4).prop_map(Op::Relist),
        1 => Just(Op::Resync),
        2 => (1..4usize).prop_map(Op::Pop),
        1 => Just(Op::Apply),
    ]
}

type Map = BTreeMap<String, Object>;

fn apply(batch: Batch, store: &mut Map, serials: &mut Vec<u64>) {
    for queued in batch.deltas {
        serials.push(queued.serial);
        match queued.delta {
            Delta::Added(object) | Delta::Updated(object) | Delta::Replaced { object, .. } => {
                let version = |object: &Object| object.resource_version().parse::<usize>().unwrap();
                let old = store.insert(object.key().to_string(), object.clone());
                assert!(old.is_none_or(|old| version(&old) <= version(&object)), "a key went back in time");
            }
            Delta::Deleted { object, .. } => _ = store.remove(&**object.key()),
            Delta::ReplacedAll { objects, .. } => {
                *store = objects.into_iter().map(|object| (object.key().to_string(), object)).collect();
            }
            Delta::Sync(..) | Delta::SyncAll(_) | Delta::Bookmark(_) => {}
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 600, ..Default::default() })]

    #[test]
    fn a_drained_queue_leaves_the_servers_state(ops in prop::collection::vec(op(), 0..60), keyed: bool) {
        let mut deltas = Deltas::new(if keyed { QueueKind::Keyed } else { QueueKind::Ordered });
        let mut server = Map::new();
        let mut store = Map::new();
        let mut hand = Batch::default();
        let mut serials = Vec::new();
        let at = Duration::ZERO;
        for (version, op) in ops.into_iter().chain([Op::Pop(usize::MAX)]).enumerate() {
            let cached = || store.values().cloned().collect();
            match op {
                Op::Put(key) => {
                    let object = sample(&key.to_string(), version);
                    server.insert(key.to_string(), object.clone());
                    deltas.push(Delta::Updated(object), at);
                }
                Op::Delete(key) => {
                    if let Some(object) = server.remove(&key.to_string()) {
                        deltas.push(Delta::Deleted { object, tombstone: false }, at);
                    }
                }
                Op::Relist(gone) => {
                    gone.iter().for_each(|key| _ = server.remove(&key.to_string()));
                    deltas.replace(server.values().cloned().collect(), version.to_string(), cached, at);
                }
                Op::Resync => deltas.resync(Round::default(), cached, at),
                Op::Apply => apply(std::mem::take(&mut hand), &mut store, &mut serials),
                Op::Pop(most) => {
                    apply(hand, &mut store, &mut serials);
                    hand = deltas.pop(most);
                }
            }
            prop_assert_eq!(deltas.len(), deltas.iter().count());
        }
        apply(hand, &mut store, &mut serials);
        while deltas.has_work() {
            apply(deltas.pop(3), &mut store, &mut serials);
        }
        prop_assert_eq!(format!("{store:?}"), format!("{server:?}"));
        prop_assert_eq!(deltas.load(), 0);
        prop_assert!(keyed || serials.is_sorted());
    }
}

#[test]
fn a_keyed_queue_groups_by_key_and_an_ordered_one_does_not() {
    let order = |kind| {
        let mut deltas = Deltas::new(kind);
        for (version, key) in ["a", "b", "a"].into_iter().enumerate() {
            deltas.push(Delta::Updated(sample(key, version)), Duration::ZERO);
        }
        deltas.push(Delta::Bookmark("9".to_owned()), Duration::ZERO);
        (deltas.items(), deltas.iter().map(|queued| queued.serial).collect::<Vec<_>>())
    };
    assert_eq!(order(QueueKind::Ordered), (4, vec![1, 2, 3, 4]));
    assert_eq!(order(QueueKind::Keyed), (2, vec![1, 3, 2]));
}

#[test]
fn an_empty_first_list_still_syncs() {
    for kind in [QueueKind::Ordered, QueueKind::Keyed] {
        let mut deltas = Deltas::new(kind);
        deltas.replace(Vec::new(), "1".to_owned(), Vec::new, Duration::ZERO);
        assert_eq!(deltas.pop(10).marks, [Mark::Synced]);
    }
}
