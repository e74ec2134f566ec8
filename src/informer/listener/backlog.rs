//! The notifications that wait for one handler, as plain data.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::informer::event::Event;
use crate::object::{Key, Object};

/// A backlog has also reached its limit when the objects that only it holds take this much.
pub(crate) const MOST_BACKLOG_BYTES: usize = 256 << 20;

/// What a listener does with events that come faster than its handler takes them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Policy {
    /// Keeps every event, as client-go does. Past the limit it coalesces, until the backlog has drained.
    #[default]
    Buffer,
    /// Keeps the latest state of each key. A delete is dropped only together with an add that was never heard.
    Coalesce,
    /// Stalls the whole informer at the limit, as kube-runtime does.
    Block,
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Buffer => "buffer",
            Self::Coalesce => "coalesce",
            Self::Block => "block",
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Pending {
    pub event: Event,
    pub serial: u64,
    pub at: Duration,
    /// What the event says of itself. Asking it would touch objects that other threads are using.
    pub is_change: bool,
    /// What it adds to the backlog's `bytes`.
    bytes: u32,
    /// In a coalesced delete, the object that has been created under the key since.
    reborn: Option<Object>,
}

/// Events wait in `line`, or else coalesced in `folded`; never in both.
#[derive(Default)]
pub(crate) struct Backlog {
    pub policy: Policy,
    pub limit: usize,
    line: VecDeque<Pending>,
    /// The size of the changes in `line`. The objects of initial adds and of resyncs are the cache's own.
    pub bytes: usize,
    folded: BTreeMap<u64, Pending>,
    serials: HashMap<Key, u64>,
    /// The serial number of the last event that came, which is its position in the informer's stream.
    pub serial: u64,
    /// How many initial adds wait.
    pub initial: usize,
    /// How many events were merged away.
    pub coalesced: u64,
}

impl Backlog {
    pub fn new(policy: Policy, limit: usize) -> Self {
        Self { policy, limit, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.line.len() + self.folded.len()
    }

    pub fn is_folded(&self) -> bool {
        !self.folded.is_empty()
    }

    fn is_too_heavy(&self) -> bool {
        self.bytes >= MOST_BACKLOG_BYTES && self.limit < usize::MAX
    }

    /// How many more events it takes before the informer has to wait.
    pub fn room(&self) -> usize {
        match self.policy {
            Policy::Block if self.is_too_heavy() => 0,
            Policy::Block => self.limit.saturating_sub(self.len() - self.initial),
            Policy::Buffer | Policy::Coalesce => usize::MAX,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Pending> {
        self.line.iter().chain(self.folded.values())
    }

    pub fn push(&mut self, event: Event, at: Duration) {
        self.serial += 1;
        self.initial += usize::from(event.is_initial());
        let is_change = event.is_change();
        let bytes = if is_change { event.object().held_bytes() } else { 0 };
        let pending = Pending { event, serial: self.serial, at, is_change, bytes: bytes as u32, reborn: None };
        if self.is_folded() {
            return self.fold(pending);
        }
        self.bytes += bytes;
        self.line.push_back(pending);
        self.apply_policy();
    }

    pub fn apply_policy(&mut self) {
        let is_over = self.len() - self.initial > self.limit || self.is_too_heavy();
        if self.policy == Policy::Coalesce || (self.policy == Policy::Buffer && is_over) {
            self.bytes = 0;
            std::mem::take(&mut self.line).into_iter().for_each(|pending| self.fold(pending));
        }
    }

    /// Merges an event into the one that waits for its key, which keeps its place and its age.
    fn fold(&mut self, next: Pending) {
        let serial = *self.serials.entry(next.event.key().clone()).or_insert(next.serial);
        let Some(waiting) = self.folded.get_mut(&serial) else {
            self.folded.insert(serial, next);
            return;
        };
        let latest = next.event.object().clone();
        let was_initial = next.event.is_initial();
        self.initial -= usize::from(was_initial);
        self.coalesced += 1;
        match (&mut waiting.event, next.event) {
            (Event::Add { initial, .. }, Event::Delete { .. }) => {
                self.initial -= usize::from(*initial);
                self.coalesced += 1;
                self.folded.remove(&serial);
                self.serials.remove(latest.key());
            }
            (Event::Add { object, .. }, _) => *object = latest,
            (Event::Update { .. }, delete @ Event::Delete { .. }) => waiting.event = delete,
            (Event::Update { new, cause, .. }, next) => {
                *new = latest;
                if let Event::Update { cause: next, .. } = next {
                    *cause = next.max(*cause);
                }
            }
            (Event::Delete { .. }, Event::Delete { .. }) => {
                self.coalesced += u64::from(waiting.reborn.take().is_some())
            }
            (Event::Delete { .. }, _) => self.coalesced -= u64::from(waiting.reborn.replace(latest).is_none()),
        }
    }

    pub fn pop(&mut self) -> Option<Pending> {
        let in_line = self.line.pop_front().inspect(|pending| self.bytes -= pending.bytes as usize);
        let pending = in_line.or_else(|| {
            let (serial, mut pending) = self.folded.pop_first()?;
            match pending.reborn.take() {
                Some(object) => {
                    let event = Event::Add { object, initial: false };
                    self.folded.insert(serial, Pending { event, bytes: 0, reborn: None, ..pending });
                }
                None => _ = self.serials.remove(pending.event.key()),
            }
            pending.is_change = pending.event.is_change();
            Some(pending)
        })?;
        self.initial -= usize::from(pending.event.is_initial());
        if self.len() == 0 {
            self.line.shrink_to(1024);
            self.serials.shrink_to(1024);
        }
        Some(pending)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cause;
    use crate::object::sample;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// A handler's own picture of the cache, which every event has to fit.
    fn hear(heard: &mut BTreeMap<Key, Object>, event: Event) {
        let known = heard.remove(event.key());
        match event {
            Event::Add { object, .. } => {
                assert!(known.is_none() && heard.insert(object.key().clone(), object).is_none())
            }
            Event::Update { old, new, .. } => {
                assert!(known.unwrap().is(&old));
                let life = |object: &Object| object.resource_version().parse::<usize>().unwrap() / 1000;
                assert_eq!(life(&old), life(&new), "a delete was lost");
                heard.insert(new.key().clone(), new);
            }
            Event::Delete { .. } => assert!(known.is_some()),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), cases: 600, ..Default::default() })]

        #[test]
        fn a_handler_ends_with_the_caches_state(
            ops in prop::collection::vec((0..5usize, 0..4u8), 0..120),
            policy in prop::sample::select(vec![Policy::Buffer, Policy::Coalesce, Policy::Block]),
            limit in 1..200usize,
        ) {
            let mut backlog = Backlog::new(policy, limit);
            let mut cache = BTreeMap::new();
            let mut heard = BTreeMap::new();
            let mut lives = [0; 5];
            let mut popped = 0;
            for (step, (n, op)) in ops.into_iter().enumerate() {
                let new = sample(&n.to_string(), lives[n] * 1000 + step);
                let event = match (op, cache.get(new.key()).cloned()) {
                    (0, _) => {
                        popped += backlog.pop().map(|pending| hear(&mut heard, pending.event)).iter().count() as u64;
                        continue;
                    }
                    (_, None) => Event::Add { object: new, initial: step < 3 && lives[n] == 0 },
                    (1, Some(object)) => Event::Delete { object, tombstone: false },
                    (_, Some(old)) => Event::Update { old, new, cause: Cause::Watch },
                };
                lives[n] += usize::from(matches!(event, Event::Delete { .. }));
                hear(&mut cache, event.clone());
                backlog.push(event, Duration::ZERO);
                let bound = match policy { Policy::Coalesce => 5, Policy::Buffer => limit + 5, _ => usize::MAX };
                prop_assert!(backlog.len() <= bound);
            }
            while let Some(pending) = backlog.pop() {
                popped += 1;
                hear(&mut heard, pending.event);
            }
            prop_assert_eq!(format!("{heard:?}"), format!("{cache:?}"));
            prop_assert_eq!((backlog.initial, backlog.bytes, popped + backlog.coalesced), (0, 0, backlog.serial));
            prop_assert!(backlog.coalesced == 0 || policy == Policy::Coalesce || backlog.serial > limit as u64);
        }
    }
}
