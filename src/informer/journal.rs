//! Counts of what an informer told its listeners, and the last real changes themselves.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::event::{Cause, Event};
use crate::object::Key;

/// Of this many changes before those that are kept, the keys are still known. A few large objects fill the budget.
const MOST_DROPPED: usize = 2048;

/// Events since the start, each counted once however many listeners heard it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct EventCounts {
    /// Adds, the initial ones too.
    pub adds: u64,
    /// Updates from a watch.
    pub updates: u64,
    /// Updates from a relist.
    pub relisted: u64,
    /// Updates from a resync.
    pub resynced: u64,
    /// Deletes, tombstones too.
    pub deletes: u64,
    /// Deletes that only a relist revealed.
    pub tombstones: u64,
    /// Updates in which the UID changed: the object was deleted and created again unseen.
    pub recreated: u64,
    /// The key of the last of those, and when it came.
    pub last_recreated: Option<(String, Duration)>,
}

#[derive(Clone)]
pub(crate) struct JournalEntry {
    pub serial: u64,
    pub at: Duration,
    pub event: Event,
}

/// What is left of an entry that no longer fits.
pub(crate) struct Dropped {
    pub serial: u64,
    pub at: Duration,
    pub key: Key,
    pub is_watched_update: bool,
}

impl JournalEntry {
    pub fn is_watched_update(&self) -> bool {
        matches!(self.event, Event::Update { cause: Cause::Watch, .. })
    }
}

#[derive(Default)]
pub(crate) struct Journal {
    pub counts: EventCounts,
    pub entries: VecDeque<JournalEntry>,
    pub dropped: VecDeque<Dropped>,
    /// The serial number of the last entry.
    pub serial: u64,
    bytes: usize,
}

fn weight(event: &Event) -> usize {
    size_of::<JournalEntry>() + event.object().held_bytes() + event.old().map_or(0, |old| old.held_bytes())
}

impl Journal {
    /// Counts the event and, if it is a real change, keeps it within `budget` bytes.
    pub fn record(&mut self, event: &Event, at: Duration, budget: usize) {
        let counts = &mut self.counts;
        match event {
            Event::Add { .. } => counts.adds += 1,
            Event::Update { cause: Cause::Resync, .. } => counts.resynced += 1,
            Event::Update { old, new, cause } => {
                if *cause == Cause::Watch {
                    counts.updates += 1;
                } else {
                    counts.relisted += 1;
                }
                if old.uid() != new.uid() {
                    counts.recreated += 1;
                    counts.last_recreated = Some((new.key().to_string(), at));
                }
            }
            Event::Delete { tombstone, .. } => {
                counts.deletes += 1;
                counts.tombstones += u64::from(*tombstone);
            }
        }
        if budget == 0 || !event.is_change() {
            return;
        }
        self.serial += 1;
        self.bytes += weight(event);
        self.entries.push_back(JournalEntry { serial: self.serial, at, event: event.clone() });
        while let Some(oldest) = self.entries.pop_front_if(|_| self.bytes > budget) {
            self.bytes -= weight(&oldest.event);
            if self.dropped.len() == MOST_DROPPED {
                self.dropped.pop_front();
            }
            let key = oldest.event.key().clone();
            let is_watched_update = oldest.is_watched_update();
            self.dropped.push_back(Dropped { serial: oldest.serial, at: oldest.at, key, is_watched_update });
        }
    }

    /// The time before which nothing is known, once there is one.
    pub fn horizon(&self) -> Option<Duration> {
        self.dropped.front().filter(|oldest| oldest.serial > 1).map(|oldest| oldest.at)
    }
}
