//! What an informer's indexes and transform have cost lately, in real time, and what its objects are made of.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::inspect::api::InformerSnapshot;
use crate::object::raw;
use crate::store::Lister;

/// A cache with less JSON than this is not worth a finding.
const WORTH_WEIGHING: usize = 4 << 20;

/// What a stage has done in the last seconds.
pub(crate) struct Cost {
    /// The share of the time for which it ran.
    pub busy: f64,
    pub each: Duration,
}

struct LoadSample {
    at: Instant,
    indexes: Vec<(String, StageTotals)>,
    encoding: Option<StageTotals>,
}

/// What a stage has done since its start.
#[derive(Clone, Copy)]
struct StageTotals {
    busy: Duration,
    calls: u64,
}

#[derive(Default)]
pub(crate) struct Load {
    readings: VecDeque<LoadSample>,
    /// The share of managedFields in a sample.
    managed_share: f64,
    /// The cache's JSON bytes at the time of that sample.
    sampled_at_size: usize,
}

impl Load {
    pub fn tick(&mut self, informer: &InformerSnapshot) {
        let indexes = informer.store.indexes.iter();
        let work = |busy: Option<Duration>, calls: Option<u64>| Some(StageTotals { busy: busy?, calls: calls? });
        let indexes = indexes.filter_map(|index| Some((index.name.clone(), work(index.busy, index.calls)?))).collect();
        let encoding = work(informer.reflector.busy, informer.reflector.events.total);
        self.readings.truncate(2);
        self.readings.push_front(LoadSample { at: Instant::now(), indexes, encoding });
    }

    pub fn of_index(&self, name: &str) -> Option<Cost> {
        self.cost(|reading| reading.indexes.iter().find(|(known, _)| known == name).map(|(_, work)| *work))
    }

    /// Of parsing, transforming and compressing.
    pub fn of_encoding(&self) -> Option<Cost> {
        self.cost(|reading| reading.encoding)
    }

    fn cost(&self, work_in: impl Fn(&LoadSample) -> Option<StageTotals>) -> Option<Cost> {
        let new = self.readings.front()?;
        let old = self.readings.back()?;
        let busy = work_in(new)?.busy.checked_sub(work_in(old)?.busy)?;
        let calls = work_in(new)?.calls.checked_sub(work_in(old)?.calls)?;
        Some(Cost { busy: busy.div_duration_f64(new.at - old.at), each: busy.checked_div(calls as u32)? })
    }

    /// The share of the cache's JSON that is managedFields. It is sampled again when the size has moved by a tenth.
    pub fn managed_share(&mut self, cache: &Lister, json_bytes: usize) -> Option<f64> {
        if json_bytes >= WORTH_WEIGHING && json_bytes.abs_diff(self.sampled_at_size) > json_bytes / 10 {
            let mut managed = 0;
            let mut all = 1;
            for object in cache.sample(32) {
                let json = object.json();
                managed += ["metadata", "managedFields"].into_iter().try_fold(&*json, raw::member).map_or(0, str::len);
                all += object.true_len();
            }
            self.managed_share = managed as f64 / all as f64;
            self.sampled_at_size = json_bytes;
        }
        (json_bytes >= WORTH_WEIGHING).then_some(self.managed_share)
    }
}
