//! All that has happened in a factory, oldest first, within a budget in bytes.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::figures::{Figures, weight_of_the_rest};
use crate::informer::{Informer, StoreChange, Witness};
use crate::inspect::api::{InformerSnapshot, Snapshot};
use crate::object::Object;
use crate::support::clock::Clock;

/// What an allocation takes beyond its content, and an object's allocations together.
const OVERHEAD: usize = 64;

pub(super) struct LogEntry {
    pub at: Duration,
    pub what: What,
    weight: usize,
}

/// An informer is named by its identity.
pub(super) enum What {
    /// One step of an informer's store.
    Changes(usize, Vec<StoreChange>),
    Figures(usize, Arc<Figures>),
    /// The informer was stopped. Its store is held until this record goes.
    End(usize),
    /// The findings and controllers, as a snapshot without informers.
    Rest(Arc<Snapshot>),
}

pub(crate) struct Log {
    pub(super) clock: Clock,
    budget: usize,
    pub(super) kept: Mutex<Kept>,
}

#[derive(Clone, Default)]
pub(super) struct Kept {
    pub records: VecDeque<Arc<LogEntry>>,
    /// How many records have gone. The position of a record counts those too.
    pub gone: u64,
    /// The earliest moment that is known whole.
    pub horizon: Duration,
    /// No change before this is kept.
    resumes_at: Duration,
    pub bytes: usize,
    /// By identity.
    pub tracks: BTreeMap<usize, InformerSpan>,
    /// The last [`What::Rest`] that has gone, and the newest.
    pub first_rest: Arc<Snapshot>,
    last_rest: Arc<Snapshot>,
}

/// An informer that ran at some moment that is still kept.
#[derive(Clone)]
pub(super) struct InformerSpan {
    pub informer: Informer,
    /// The figures that hold at the horizon. They count towards the budget too.
    pub first_figures: Option<Arc<Figures>>,
    last_figures: Arc<Figures>,
    has_ended: bool,
}

impl Witness for Log {
    fn saw(&self, informer: usize, mut changes: Vec<StoreChange>) {
        if changes.is_empty() || self.clock.now() < self.kept.lock().resumes_at {
            return;
        }
        changes.shrink_to_fit();
        // A new state is in the store, or else counts as the old state of a later change.
        let held = |object: &Object| object.held_bytes() + OVERHEAD;
        let weight = |change: &StoreChange| {
            let final_state = change.removed.as_ref().map_or(0, |_| held(change.event.object()));
            size_of::<StoreChange>() + change.before().map_or(0, held) + final_state
        };
        self.add(changes.iter().map(weight).sum(), What::Changes(informer, changes));
    }
}

impl Log {
    pub fn new(clock: Clock, budget: usize) -> Self {
        Self { kept: Mutex::new(Kept { horizon: clock.now(), ..Kept::default() }), clock, budget }
    }

    /// Drops all that is kept, and keeps no change before `resumes_at`.
    pub fn forget_until(&self, resumes_at: Duration, horizon: Duration) {
        let mut kept = self.kept.lock();
        while kept.drop_oldest().is_some() {}
        // As if a record had gone, so that no moment from before serves as the start for a later one.
        kept.gone += 1;
        kept.resumes_at = resumes_at;
        kept.horizon = horizon;
    }

    pub fn note_figures(&self, informer: &Informer, snapshot: InformerSnapshot) {
        let now = self.clock.now();
        let mut kept = self.kept.lock();
        if kept.tracks.get(&informer.identity()).is_some_and(|track| track.last_figures.will_do_for(&snapshot, now)) {
            return;
        }
        let figures = Arc::new(Figures::new(now, snapshot));
        let new = || InformerSpan {
            informer: informer.clone(),
            first_figures: None,
            last_figures: figures.clone(),
            has_ended: false,
        };
        kept.tracks.entry(informer.identity()).or_insert_with(new).last_figures = figures.clone();
        drop(kept);
        self.add(figures.weight(), What::Figures(informer.identity(), figures));
    }

    /// Notes the findings and controllers, and the end of each informer that is not among those that are `running`.
    pub fn note_the_rest(&self, rest: Snapshot, running: &[usize]) {
        let mut kept = self.kept.lock();
        let mut ended = Vec::new();
        for (identity, track) in &mut kept.tracks {
            if !track.has_ended && running.binary_search(identity).is_err() {
                track.has_ended = true;
                ended.push(track.informer.clone());
            }
        }
        let news = (rest != *kept.last_rest).then(|| Arc::new(rest));
        kept.last_rest = news.clone().unwrap_or_else(|| kept.last_rest.clone());
        drop(kept);
        for informer in ended {
            let store = informer.store().stats();
            self.add(
                store.held_bytes.unwrap_or_default() + store.objects * 2 * OVERHEAD,
                What::End(informer.identity()),
            );
        }
        if let Some(rest) = news {
            self.add(weight_of_the_rest(&rest), What::Rest(rest));
        }
    }

    fn add(&self, weight: usize, what: What) {
        let weight = weight + size_of::<LogEntry>() + OVERHEAD;
        let mut kept = self.kept.lock();
        // The time is read under the lock, so that the records are in its order.
        kept.records.push_back(Arc::new(LogEntry { at: self.clock.now(), what, weight }));
        kept.bytes += weight;
        let gone: Vec<_> = std::iter::from_fn(|| (kept.bytes > self.budget).then(|| kept.drop_oldest())?).collect();
        // They are freed outside the lock.
        drop(kept);
        drop(gone);
    }
}

impl Kept {
    fn drop_oldest(&mut self) -> Option<Arc<LogEntry>> {
        let oldest = self.records.pop_front()?;
        self.gone += 1;
        self.bytes -= oldest.weight;
        self.horizon = self.horizon.max(oldest.at);
        match &oldest.what {
            What::Changes(..) => {}
            What::Figures(informer, figures) => {
                if let Some(track) = self.tracks.get_mut(informer) {
                    self.bytes += figures.weight();
                    self.bytes -= track.first_figures.replace(figures.clone()).map_or(0, |earlier| earlier.weight());
                }
            }
            What::End(informer) => {
                let figures = self.tracks.remove(informer).and_then(|track| track.first_figures);
                self.bytes -= figures.map_or(0, |figures| figures.weight());
            }
            What::Rest(rest) => self.first_rest = rest.clone(),
        }
        Some(oldest)
    }

    /// The position that the next record will have.
    pub fn end(&self) -> u64 {
        self.gone + self.records.len() as u64
    }

    /// The position of the first record after `moment`.
    pub fn position_after(&self, moment: Duration) -> u64 {
        self.gone + self.records.partition_point(|record| record.at <= moment) as u64
    }

    /// The records from one position up to another, as far as they are kept.
    pub fn between(&self, from: u64, to: u64) -> impl DoubleEndedIterator<Item = &Arc<LogEntry>> {
        self.records.range(from.saturating_sub(self.gone) as usize..to.saturating_sub(self.gone) as usize)
    }
}

impl LogEntry {
    /// Its changes, if they are this informer's.
    pub fn changes_of(&self, identity: usize) -> &[StoreChange] {
        match &self.what {
            What::Changes(informer, changes) if *informer == identity => changes,
            _ => &[],
        }
    }
}
