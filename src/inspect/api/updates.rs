//! What a type's updates are made of, and how much time they leave a handler.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::words;

/// The updates of the last minute, by what they changed. The first five are estimated from a sample.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct UpdateMix {
    /// Something outside status and metadata changed.
    pub spec: f64,
    /// The status changed, and no spec.
    pub status_only: f64,
    /// Only labels, annotations or other metadata changed.
    pub metadata_only: f64,
    /// Nothing changed but the version.
    pub version_only: f64,
    /// Only metadata is watched, and the generation did not change, so what did is unknown.
    pub unseen: f64,
    /// Replays of the cache.
    pub resync: f64,
    /// Updates from a relist.
    pub relist: f64,
    /// The share of the watch's updates that were compared.
    pub sampled: f64,
}

impl UpdateMix {
    /// Each kind's name and share, or nothing if there was no update.
    pub fn shares(&self) -> Vec<(&'static str, f64)> {
        let all = [
            ("spec", self.spec),
            ("status only", self.status_only),
            ("metadata only", self.metadata_only),
            ("version only", self.version_only),
            ("unseen, as only metadata is watched", self.unseen),
            ("resync", self.resync),
            ("relist", self.relist),
        ];
        let total: f64 = all.iter().map(|(_, count)| count).sum();
        all.into_iter().filter(|(_, count)| *count > 0.0).map(|(name, count)| (name, count / total)).collect()
    }
}

/// The longest that a handler may take and still keep up with the last minute's watch events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Budget {
    /// At the mean rate.
    pub mean: Duration,
    /// At the rate of the busiest second.
    pub peak: Duration,
}

impl Budget {
    pub(crate) fn of(events: &[u64]) -> Option<Self> {
        let sum = events.iter().sum::<u64>() as f64;
        let peak = *events.iter().max().filter(|peak| **peak > 0)?;
        Some(Self {
            mean: Duration::from_secs_f64(events.len() as f64 / sum),
            peak: Duration::from_secs_f64(1.0 / peak as f64),
        })
    }
}

impl std::fmt::Display for Budget {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "a handler may take {} an event on average, {} at the peak",
            words::time(self.mean),
            words::time(self.peak)
        )
    }
}
