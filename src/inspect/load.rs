//! What an informer's indexes and transform have cost lately, in real time, and what its objects are made of.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::InformerSnapshot;
use crate::Lister;
use crate::object::raw;

/// A cache with less JSON than this is not worth a finding.
const WORTH_WEIGHING: usize = 4 << 20;

/// What a stage has done in the last seconds.
pub(super) struct Cost {
    /// The share of the time for which it ran.
    pub busy: f64,
    pub each: Duration,
}

struct Reading {
    at: Instant,
    /// By index, and under the empty name for the reflector: the time and the calls so far.
    totals: Vec<(String, Duration, u64)>,
}

#[derive(Default)]
pub(super) struct Load {
    readings: VecDeque<Reading>,
    /// The share of managedFields in a sample, and the size of the cache at the time.
    managed: (f64, usize),
}

impl Load {
    pub fn tick(&mut self, informer: &InformerSnapshot) {
        let indexes = informer.store.indexes.iter().map(|index| (index.name.clone(), index.busy, index.calls));
        let reflector = (String::new(), informer.reflector.busy, informer.reflector.events.total);
        self.readings.truncate(2);
        self.readings.push_front(Reading { at: Instant::now(), totals: indexes.chain([reflector]).collect() });
    }

    pub fn cost(&self, name: &str) -> Option<Cost> {
        let (new, old) = (self.readings.front()?, self.readings.back()?);
        let [(_, busy, calls), (_, busy_before, calls_before)] =
            [new.totals.iter().find(|total| total.0 == name)?, old.totals.iter().find(|total| total.0 == name)?];
        let busy = busy.checked_sub(*busy_before)?;
        let each = busy.checked_div(calls.checked_sub(*calls_before)? as u32)?;
        Some(Cost { busy: busy.div_duration_f64(new.at - old.at), each })
    }

    /// The share of the cache's JSON that is managedFields. It is sampled again when the size has moved by a tenth.
    pub fn managed_share(&mut self, cache: &Lister, json_bytes: usize) -> f64 {
        if json_bytes >= WORTH_WEIGHING && json_bytes.abs_diff(self.managed.1) > json_bytes / 10 {
            let (mut managed, mut all) = (0, 1);
            for json in cache.sample(32).iter().map(crate::Object::json) {
                managed += ["metadata", "managedFields"].into_iter().try_fold(&*json, raw::member).map_or(0, str::len);
                all += json.len();
            }
            self.managed = (managed as f64 / all as f64, json_bytes);
        }
        if json_bytes >= WORTH_WEIGHING { self.managed.0 } else { 0.0 }
    }
}
