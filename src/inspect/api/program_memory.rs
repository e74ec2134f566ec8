//! What a Go program's memory holds, and how it grows.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A Go program's resident memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProgramMemory {
    /// The limit of its control group, if it has one that can be read.
    pub limit: Option<u64>,
    /// What the last garbage collection has found to be in use.
    pub live_heap: Option<u64>,
    /// The share of its caches that have been weighed.
    pub weighed: f64,
    /// From the first look to now, oldest first. Older points are further apart.
    pub history: Vec<MemoryPoint>,
    /// It is there while the memory grows steadily, and not only by garbage.
    pub growth: Option<MemoryGrowth>,
}

/// The memory at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MemoryPoint {
    /// On the source's clock.
    pub at: Duration,
    /// In bytes.
    pub resident: u64,
    /// The estimated bytes of each of [`MemoryPart::WEIGHED`]. They are unknown until every cache has been weighed.
    pub weights: Option<[u64; 5]>,
}

/// One part of the memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MemoryPart {
    /// The cached objects.
    Caches,
    /// The caches' indexes.
    Indexes,
    /// The events that wait for handlers or in delta queues, with the old objects that they keep alive.
    Backlogs,
    /// The keys in workqueues.
    Workqueues,
    /// The goroutines' stacks.
    Stacks,
    /// The program's own data, garbage, free pages and its executable.
    #[default]
    Rest,
}

/// A steady growth.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MemoryGrowth {
    /// By how many bytes the resident memory has grown.
    pub bytes: u64,
    /// In what time.
    pub within: Duration,
    /// By how many bytes each of [`MemoryPart::WEIGHED`] has grown in that time.
    pub of_the_parts: [u64; 5],
    /// The part that has most of the growth.
    pub part: MemoryPart,
    /// The informer or the workqueue that has most of that part's growth.
    pub holder: Option<String>,
    /// By how many bytes the live heap has grown in that time, if collections have shown that it does.
    pub of_the_live_heap: Option<u64>,
    /// Whether the growth is in memory that Go's heap does not have, as that of a C library is.
    pub is_outside_the_heap: bool,
    /// If the goroutines grow too, their number before and now.
    pub goroutines: Option<(usize, usize)>,
    /// The function, file and line that has started most of the new ones.
    pub starter: Option<String>,
    /// How long it takes to reach the limit at this rate.
    pub time_left: Option<Duration>,
}

impl MemoryPart {
    /// All but the rest.
    pub const WEIGHED: [Self; 5] = [Self::Caches, Self::Indexes, Self::Backlogs, Self::Workqueues, Self::Stacks];

    /// Such as `goroutine stacks`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Caches => "caches",
            Self::Indexes => "indexes",
            Self::Backlogs => "backlogs",
            Self::Workqueues => "workqueues",
            Self::Stacks => "goroutine stacks",
            Self::Rest => "the rest",
        }
    }
}

impl MemoryPoint {
    /// The bytes of one part.
    pub fn of(&self, part: MemoryPart) -> Option<u64> {
        let weights = self.weights?;
        let rest = || self.resident.saturating_sub(weights.iter().fold(0, |sum, one| one.saturating_add(sum)));
        Some(weights.get(part as usize).copied().unwrap_or_else(rest))
    }
}
