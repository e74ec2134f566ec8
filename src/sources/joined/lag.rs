//! Whether changes that have reached us reach the program's cache too.
//!
//! Each round notes the newest change that we have seen. A few seconds later, the program has to have it.

use std::time::Duration;

use crate::informer::{Event, Informer};
use crate::inspect::analysis::findings::Lag;
use crate::inspect::analysis::verify::Versions;
use crate::inspect::api::InformerSnapshot;
use crate::object::{Key, Object};
use crate::sources::go::GoSource;

/// A change that is on its way arrives well within this.
const IN_FLIGHT: Duration = Duration::from_secs(4);
const MOST_PROBES: usize = 64;

struct Probe {
    key: Key,
    version: u64,
    is_deleted: bool,
    /// On the program's clock.
    seen_at: Duration,
    /// The program's memory moves while it is read, so one miss proves nothing.
    misses: u32,
}

/// The changes that the program has not been seen to have yet, oldest first.
#[derive(Default)]
pub(super) struct Probes {
    waiting: Vec<Probe>,
    /// The serial number of the last change that was noted; none before our first list.
    serial: Option<u64>,
}

impl Probe {
    /// Versions of one type can be compared as numbers. An extension server may have others, and is not judged.
    fn of(object: &Object, is_deleted: bool, now: Duration) -> Option<Self> {
        let version = object.resource_version().parse().ok()?;
        Some(Self { key: object.key().clone(), version, is_deleted, seen_at: now, misses: 0 })
    }

    fn cached(&self, versions: &Versions) -> Option<u64> {
        versions.get(&self.key)?.parse().ok()
    }
}

impl Probes {
    pub async fn check(
        &mut self,
        theirs: &InformerSnapshot,
        ours: &Informer,
        memory: &GoSource,
        now: Duration,
    ) -> Option<Lag> {
        self.note_the_newest(ours, now);
        // With nothing in its queue, the cache has all that its reflector has heard. That costs nothing to know.
        let reached = theirs.reflector.version.parse::<u64>().ok().filter(|_| is_drained(theirs));
        self.waiting.retain(|probe| Some(probe.version) > reached);
        self.waiting.first().filter(|probe| now.saturating_sub(probe.seen_at) >= IN_FLIGHT)?;
        let versions = memory.versions(&theirs.name).await.ok()?;
        let has_everything = !theirs.has_unknown_selectors;
        self.waiting.retain_mut(|probe| {
            if now.saturating_sub(probe.seen_at) < IN_FLIGHT {
                return true;
            }
            probe.misses += 1;
            match probe.cached(&versions) {
                Some(cached) => cached < probe.version,
                None => has_everything && !probe.is_deleted && ours.lister().get(&probe.key).is_some(),
            }
        });
        let probe = self.waiting.iter().find(|probe| probe.misses > 1)?;
        let served = (!probe.is_deleted).then_some(probe.version);
        Some(Lag {
            key: probe.key.clone(),
            served,
            cached: probe.cached(&versions),
            length: now.saturating_sub(probe.seen_at),
        })
    }

    fn note_the_newest(&mut self, ours: &Informer, now: Duration) {
        let (serial, newest) =
            ours.read_journal(|journal| (journal.serial, journal.entries.back().map(|entry| entry.event.clone())));
        let probe = match self.serial.replace(serial) {
            // A cache that stopped before we came lacks the newest object.
            None => ours
                .lister()
                .list()
                .iter()
                .filter_map(|object| Probe::of(object, false, now))
                .max_by_key(|probe| probe.version),
            Some(before) => newest
                .filter(|_| before != serial)
                .and_then(|event| Probe::of(event.object(), matches!(event, Event::Delete { .. }), now)),
        };
        self.waiting.extend(probe.filter(|_| self.waiting.len() < MOST_PROBES));
    }
}

/// An informer that is not shared can hold a batch outside its queue, for as long as its handler takes.
fn is_drained(informer: &InformerSnapshot) -> bool {
    informer.queue.depth == 0
        && (!informer.is_unshared || informer.listeners.iter().all(|listener| listener.in_hand.is_none()))
}
