//! The failures in a row that a workqueue's rate limiter counts for each key.

use crate::survey::Failures;
use crate::workqueue::key_text;
use kinformer_go_runtime::Value;

const MOST_KEYS: usize = 5000;
const MOST_LIMITERS: usize = 8;

impl Failures {
    /// None for a limiter that counts none, or too many to read at each look.
    pub(crate) fn of(limiter: &Value<'_>) -> Option<Self> {
        // The usual one is the longest of several.
        let of_several = || {
            let limiters = limiter.get("limiters")?;
            (0..limiters.length()?.min(MOST_LIMITERS)).find_map(|at| limiters.element(at)?.get("failures"))
        };
        let counts = limiter.get("failures").or_else(of_several)?;
        counts.length().filter(|keys| *keys <= MOST_KEYS)?;
        let entries = counts.entries()?;
        let counts: Vec<u32> =
            entries.iter().map(|(_, count)| count.count()?.try_into().ok()).collect::<Option<_>>()?;
        let worst = entries
            .iter()
            .zip(&counts)
            .max_by_key(|(_, failures)| **failures)
            .and_then(|((key, _), failures)| Some((key_text(key)?, *failures)));
        Some(Self { sum: counts.iter().copied().map(u64::from).sum(), worst })
    }
}
