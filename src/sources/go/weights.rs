//! Estimates of what a program's caches, indexes, backlogs and workqueues hold, for each survey.
//!
//! A cache is weighed now and then. In between, its weight follows its number of objects.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use kinformer_go_informers::answers::CacheWeight;
use kinformer_go_informers::survey::{InformerState, Survey, WorkqueueState};
use serde::{Deserialize, Serialize};

use super::informer::FollowedInformer;
use crate::inspect::api::MemoryPart;

/// A notification's own struct, and its slot in a ring that is three quarters full on average.
const NOTIFICATION: u64 = 56;
/// A key's text and header, and its entries in the queue's list and set.
const KEY: u64 = 100;
/// An entry in the map of times that a queue with metrics has.
const TIME_OF_A_KEY: u64 = 70;

/// A cache's last weight.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Weighing {
    pub weight: CacheWeight,
    pub at: Duration,
    /// The resource version that the cache had then.
    pub version: String,
}

/// The weights at one survey.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Weights {
    /// For each of [`MemoryPart::WEIGHED`].
    pub parts: [u64; 5],
    /// For each of them, the heaviest informers or workqueues, by name.
    pub holders: [BTreeMap<String, u64>; 5],
    /// Every cache that has changed since this time has been weighed since.
    pub as_of: Duration,
}

impl Weights {
    /// None until every cache has been weighed.
    pub fn of(survey: &Survey, followed: &HashMap<String, FollowedInformer>, now: Duration) -> Option<Self> {
        let mut all = Self { parts: [0; 5], holders: Default::default(), as_of: now };
        all.parts[MemoryPart::Stacks as usize] = survey.memory.as_ref()?.stacks;
        for informer in &survey.informers {
            let Weighing { weight, at, version } = followed.get(&informer.name)?.weighing.as_ref()?;
            if *version != informer.version {
                all.as_of = all.as_of.min(*at);
            }
            let scaled = |bytes: u64, objects: usize| match weight.objects {
                0 => 0,
                weighed => (bytes as f64 * objects as f64 / weighed as f64) as u64,
            };
            let of_objects = weight.heap_bytes.saturating_sub(weight.index_bytes);
            all.add(MemoryPart::Caches, &informer.name, scaled(of_objects, informer.objects));
            all.add(MemoryPart::Indexes, &informer.name, scaled(weight.index_bytes, informer.objects));
            all.add(MemoryPart::Backlogs, &informer.name, scaled(of_objects, informer.deltas));
            all.add(MemoryPart::Backlogs, &informer.name, of_backlogs(informer, weight));
        }
        survey.workqueues.iter().for_each(|queue| all.add(MemoryPart::Workqueues, &queue.name, of_keys(queue)));
        for (holders, sum) in all.holders.iter_mut().zip(all.parts) {
            holders.retain(|_, bytes| *bytes > sum / 10);
        }
        Some(all).filter(|_| survey.skipped.is_empty() && survey.unreadable == 0)
    }

    fn add(&mut self, part: MemoryPart, holder: &str, bytes: u64) {
        let held = self.holders[part as usize].entry(holder.to_owned()).or_default();
        for sum in [held, &mut self.parts[part as usize]] {
            *sum = sum.saturating_add(bytes).min(1 << 56);
        }
    }
}

/// The listeners of an informer share their notifications' objects.
fn of_backlogs(informer: &InformerState, weight: &CacheWeight) -> u64 {
    let lengths = || informer.listeners.iter().filter_map(|listener| Some(listener.backlog?.length as u64));
    let objects = lengths().max().unwrap_or(0).saturating_mul(weight.bytes_per_notification.unwrap_or(0));
    objects.saturating_add(lengths().sum::<u64>() * NOTIFICATION)
}

fn of_keys(queue: &WorkqueueState) -> u64 {
    let failing = queue.failures.as_ref().map(|failures| failures.keys);
    let keys =
        [queue.waiting, queue.delayed, queue.in_work, failing].into_iter().flatten().fold(0, usize::saturating_add);
    (keys as u64).saturating_mul(KEY + if queue.adds.is_some() { TIME_OF_A_KEY } else { 0 })
}
