//! From the queue to the store, and then to the listeners.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::event::{Cause, Event};
use super::pipeline::Pipeline;
use super::witness::StoreChange;
use crate::object::Object;
use crate::queue::{Batch, Delta, Mark, Round};
use crate::store::{Pair, Write};
use crate::support::task::run_here;

const LARGEST_BATCH: usize = 256;
/// Batches are sized to take about this long, so that behind a slow index the lag shows in the queue.
const BATCH_TIME: Duration = Duration::from_millis(5);
/// Events that are delivered per hold of a listener's lock.
const STRIDE: usize = 1024;

pub(super) async fn run(pipeline: Arc<Pipeline>) {
    let mut most = 1;
    loop {
        pipeline.queue.ready().await;
        let room = pipeline.listeners().iter().map(|mailbox| mailbox.lock().backlog.room()).min().unwrap_or(usize::MAX);
        if room == 0 {
            pipeline.room.notified().await;
            continue;
        }
        let batch = pipeline.queue.pop(most.min(room));
        let count = batch.deltas.len().max(1) as u32;
        let whole = batch.deltas.iter().any(|q| matches!(q.delta, Delta::ReplacedAll { .. } | Delta::SyncAll(_)));
        let took = run_here(whole || most < LARGEST_BATCH / 16, || {
            let started = Instant::now();
            pipeline.process(batch);
            started.elapsed()
        });
        pipeline.revision.advance();
        most = (BATCH_TIME.div_duration_f32(took / count) as usize).clamp(1, LARGEST_BATCH);
        tokio::task::yield_now().await;
    }
}

fn put(old: Option<Object>, new: Object, cause: Cause, initial: bool) -> StoreChange {
    let event = match old {
        Some(old) => Event::Update { old, new, cause },
        None => Event::Add { object: new, initial },
    };
    StoreChange { event, removed: None }
}

/// Without the object's final state, it is a tombstone.
fn delete(cached: Object, final_state: Option<Object>) -> StoreChange {
    let tombstone = final_state.is_none();
    let object = final_state.unwrap_or_else(|| cached.clone());
    StoreChange { event: Event::Delete { object, tombstone }, removed: Some(cached) }
}

impl Pipeline {
    fn process(&self, batch: Batch) {
        let mut writes = Vec::with_capacity(batch.deltas.len());
        for queued in batch.deltas {
            match queued.delta {
                Delta::ReplacedAll { objects, initial, .. } => {
                    self.write(&mut writes);
                    self.replace(objects, initial);
                }
                Delta::SyncAll(round) => {
                    self.write(&mut writes);
                    self.resync(self.store.list(), &round);
                }
                // The cached object, since the queued one may have been overtaken by one that was in hand.
                Delta::Sync(object, round) => {
                    self.write(&mut writes);
                    self.resync(self.store.get(object.key()).into_iter().collect(), &round);
                }
                Delta::Bookmark(_) => {}
                delta => writes.push(delta),
            }
        }
        self.write(&mut writes);
        batch.marks.into_iter().for_each(|mark| self.reached(mark));
    }

    fn write(&self, deltas: &mut Vec<Delta>) {
        if deltas.is_empty() {
            return;
        }
        let writes = deltas.iter().filter_map(|delta| match delta {
            Delta::Deleted { object, .. } => Some(Write::Remove(object.key())),
            other => other.object().map(Write::Put),
        });
        let (_gate, replaced) = self.store.write(&writes.collect::<Vec<_>>(), || self.gate.lock());
        let changes = deltas.drain(..).zip(replaced).filter_map(|(delta, old)| match delta {
            Delta::Added(new) | Delta::Updated(new) => Some(put(old, new, Cause::Watch, false)),
            Delta::Replaced { object, initial } => Some(put(old, object, Cause::Relist, initial)),
            Delta::Deleted { object, tombstone } => old.map(|old| delete(old, (!tombstone).then_some(object))),
            _ => None,
        });
        self.announce(changes);
    }

    fn replace(&self, objects: Vec<Object>, initial: bool) {
        let (_gate, former) = self.store.swap(&objects, || self.gate.lock());
        // A streaming list may hold a key twice; only the state that was kept is reported.
        let twice = objects.len() != self.store.len();
        let mut told = std::collections::HashSet::new();
        let kept = |object: &Object| {
            !twice
                || (self.store.get(object.key()).is_some_and(|held| held.is(object))
                    && told.insert(object.key().clone()))
        };
        let change = |pair| match pair {
            Pair::Listed { old, new } => put(old, new, Cause::Relist, initial),
            Pair::Gone(old) => delete(old, None),
        };
        self.announce(former.beside(objects.into_iter().filter(kept)).map(change));
    }

    fn resync(&self, objects: Vec<Object>, round: &Round) {
        let events = objects.into_iter().map(|new| Event::Update { old: new.clone(), new, cause: Cause::Resync });
        self.distribute(events, Some(round));
    }

    /// Tells the witness and the listeners of one step of the store. The gate is held.
    fn announce(&self, changes: impl Iterator<Item = StoreChange>) {
        let witness = self.environment.witness.lock().as_ref().and_then(Weak::upgrade);
        let Some(witness) = witness else { return self.distribute(changes.map(|change| change.event), None) };
        let changes: Vec<StoreChange> = changes.collect();
        let is_real = |change: &&StoreChange| !matches!(&change.event, Event::Update { old, new, .. } if old.is(new));
        witness.saw(self.identity, changes.iter().filter(is_real).cloned().collect());
        self.distribute(changes.into_iter().map(|change| change.event), None);
    }

    fn distribute(&self, mut events: impl Iterator<Item = Event>, only: Option<&Round>) {
        let now = self.clock.now();
        let listeners = self.listeners();
        let budget = self.environment.journal_budget.load(Relaxed);
        loop {
            let some: Vec<Event> = events.by_ref().take(STRIDE).collect();
            if some.is_empty() {
                return;
            }
            let mut journal = self.journal.lock();
            some.iter().for_each(|event| journal.record(event, now, budget));
            drop(journal);
            let after = self.told.fetch_add(some.len() as u64, Relaxed);
            for mailbox in listeners.iter().filter(|mailbox| only.is_none_or(|round| round.contains(&mailbox.id))) {
                mailbox.deliver(some.iter().cloned(), after, now);
                if only.is_some() {
                    mailbox.lock().schedule.delivered(some.len());
                }
            }
        }
    }

    fn reached(&self, mark: Mark) {
        match mark {
            Mark::Synced => _ = self.synced.send_replace(true),
            Mark::Resynced(round) => {
                for mailbox in self.listeners().iter().filter(|mailbox| round.contains(&mailbox.id)) {
                    let state = &mut *mailbox.lock();
                    state.schedule.left_the_queue(state.backlog.serial);
                    state.settle_resyncs(self.clock.now());
                }
                self.rescheduled.notify_one();
            }
        }
    }
}
