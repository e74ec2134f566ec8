//! The workqueue, held to a model.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use futures::FutureExt;
use kinformer::Clock;
use kinformer::controller::Workqueue;
use proptest::prelude::*;
use tokio::time::{Instant, sleep};

use crate::support::*;

/// client-go's own structure: a line, the keys that need work, and those in work.
#[derive(Default)]
struct Model {
    line: VecDeque<u8>,
    dirty: BTreeSet<u8>,
    in_work: BTreeSet<u8>,
    /// The due time, and the step that set it.
    delayed: BTreeMap<u8, (u64, usize)>,
    failures: BTreeMap<u8, u32>,
}

impl Model {
    fn add(&mut self, key: u8) {
        if self.dirty.insert(key) && !self.in_work.contains(&key) {
            self.line.push_back(key);
        }
    }

    fn delay(&mut self, key: u8, due: (u64, usize)) {
        self.delayed.entry(key).and_modify(|earlier| *earlier = due.min(*earlier)).or_insert(due);
    }

    fn reach(&mut self, now: u64) {
        let due: BTreeMap<_, _> =
            self.delayed.extract_if(.., |_, due| due.0 <= now).map(|(key, due)| (due, key)).collect();
        due.into_values().for_each(|key| self.add(key));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(5), cases: 500, ..Default::default() })]

    #[test]
    fn it_does_as_the_model(ops in prop::collection::vec((0..8u8, 0..4u8, 0..30u64), 0..90)) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let _inside = runtime.enter();
        let clock = Clock::new();
        let queue = Workqueue::new(clock.clone());
        let mut model = Model::default();
        let mut claims = BTreeMap::new();
        let mut now = 0;
        for (step, (op, key, millis)) in ops.into_iter().enumerate() {
            match op {
                0 => (queue.add(key), model.add(key)).0,
                1 => (queue.add_after(key, Duration::from_millis(millis)), model.delay(key, (now + millis, step))).0,
                2 => {
                    let failures = model.failures.entry(key).or_default();
                    let delay = (5 << *failures).min(1_000_000);
                    *failures += 1;
                    prop_assert_eq!(queue.retry(key), Duration::from_millis(delay));
                    model.delay(key, (now + delay, step));
                }
                3 => (queue.forget(&key), model.failures.remove(&key)).0,
                4 => (clock.advance(Duration::from_millis(millis)), now += millis).0,
                5 => if claims.remove(&key).is_some() && model.in_work.remove(&key) && model.dirty.contains(&key) {
                    model.line.push_back(key);
                },
                _ => {
                    let claim = queue.get().now_or_never().flatten();
                    prop_assert_eq!(claim.as_deref().copied(), model.line.pop_front());
                    if let Some(claim) = claim {
                        prop_assert!(model.dirty.remove(&claim) && model.in_work.insert(*claim));
                        claims.insert(*claim, claim);
                    }
                }
            }
            model.reach(now);
            prop_assert_eq!((queue.len(), queue.failures(&key)), (model.line.len(), model.failures.get(&key).copied().unwrap_or(0)));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_waits_for_its_backoff_or_the_bucket() {
    let queue = Workqueue::new(Clock::new());
    let delays: Vec<_> = (0..103).map(|key| queue.retry(key).as_millis()).collect();
    assert_eq!(delays[98..], [5, 5, 100, 200, 300]);
    sleep(secs(20)).await;
    assert_eq!((0..40).map(|_| queue.retry(1)).max(), Some(secs(1000)));
}

#[tokio::test(start_paused = true)]
async fn idle_workers_wake_for_delayed_keys_and_shutdown_drains_or_does_not() {
    for (drain, expected) in [(true, vec![(1, 1), (2, 2), (3, 11), (4, 12), (1, 21)]), (false, vec![(1, 1), (2, 2)])] {
        let queue = Workqueue::new(Clock::new());
        let started = Instant::now();
        let (took, taken) = std::sync::mpsc::channel();
        let worker = async || {
            while let Some(key) = queue.get().await {
                took.send((*key, started.elapsed().as_secs())).unwrap();
                sleep(secs(10)).await;
            }
        };
        let feeder = async {
            [(2, 2), (1, 1), (9, 60)].into_iter().for_each(|(key, delay)| queue.add_after(key, secs(delay)));
            sleep(secs(3)).await;
            [3, 4, 1].into_iter().for_each(|key| queue.add(key));
            if drain {
                queue.drain().await
            } else {
                queue.shut_down()
            }
            queue.add(8);
            assert_eq!(started.elapsed().as_secs(), if drain { 31 } else { 3 });
        };
        tokio::join!(worker(), worker(), feeder);
        assert_eq!(taken.try_iter().collect::<Vec<_>>(), expected);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn under_contention_no_key_is_shared_and_no_add_is_lost() {
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
    let queue = Workqueue::new(Clock::new());
    let keys: std::sync::Arc<[(AtomicBool, AtomicUsize, AtomicUsize); 5]> = Default::default();
    let work = async |queue: Workqueue<usize>, keys: std::sync::Arc<[(AtomicBool, AtomicUsize, AtomicUsize); 5]>| {
        while let Some(key) = queue.get().await {
            let (busy, wanted, seen) = &keys[*key];
            assert!(!busy.swap(true, SeqCst));
            seen.store(wanted.load(SeqCst), SeqCst);
            tokio::task::yield_now().await;
            busy.store(false, SeqCst);
        }
    };
    let workers: Vec<_> = (0..8).map(|_| tokio::spawn(work(queue.clone(), keys.clone()))).collect();
    for at in 0..50_000 {
        keys[at % 5].1.store(at, SeqCst);
        queue.add(at % 5);
    }
    queue.drain().await;
    futures::future::try_join_all(workers).await.unwrap();
    assert!(keys.iter().all(|(_, wanted, seen)| wanted.load(SeqCst) == seen.load(SeqCst)));
}
