//! The failures in a row that a workqueue's rate limiter counts for each key.

use std::cmp::Reverse;
use std::collections::HashMap;

use kinformer_go_runtime::Value;

use crate::key_text::key_text;
use crate::survey::Failures;

const MOST_LIMITERS: usize = 8;
const MOST_NAMED: usize = 10;

/// By key. None for a limiter that counts none, or that has more than `most` keys.
pub(crate) fn by_key(limiter: &Value<'_>, most: usize) -> Option<HashMap<String, u32>> {
    // The usual one is the longest of several.
    let of_several = || {
        let limiters = limiter.get("limiters")?;
        (0..limiters.length()?.min(MOST_LIMITERS)).find_map(|at| limiters.element(at)?.get("failures"))
    };
    let counts = limiter.get("failures").or_else(of_several).or_else(|| limiter.get("limiter.failures"))?;
    counts.length().filter(|keys| *keys <= most)?;
    counts.entries()?.iter().map(|(key, count)| Some((key_text(key)?, count.count()?.try_into().ok()?))).collect()
}

impl Failures {
    pub(crate) fn of(by_key: &HashMap<String, u32>) -> Self {
        let mut all: Vec<(&String, &u32)> = by_key.iter().collect();
        all.sort_unstable_by_key(|(key, failures)| (Reverse(**failures), *key));
        Self {
            sum: by_key.values().copied().map(u64::from).sum(),
            keys: all.len(),
            worst: all.into_iter().take(MOST_NAMED).map(|(key, failures)| (key.clone(), *failures)).collect(),
        }
    }
}
