//! Deciding what a running goroutine's stack counts as, if its inner frames may be left from calls that have returned.
//!
//! A stack stands still in a loop that calls nothing, and then its inner frames are stale. It also stands still while the
//! kernel runs another thread, and then they are not. That happens to all stacks alike, so a stack that stands still far
//! more often than the others is taken to be stale.

use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet};
use kinformer_go_runtime::{Certainty, Scheduling};

use crate::survey::SampledStack;

const MOST_REMEMBERED: usize = 50_000;
/// How often a stack has to have stood still, and the others to have been in use, before they are compared.
const LEAST_STILL: f64 = 3.0;
const LEAST_LIVE: f64 = 10.0;

/// What the samples so far have shown of the program's stacks. Addresses are innermost first.
#[derive(Default)]
pub(super) struct Experience {
    /// The calls that have been seen under way for certain.
    confirmed: HashSet<u64>,
    /// By a hash of a stack's calls, which leaves out the place within its innermost function.
    stacks: HashMap<u64, KnownStack>,
    /// Of all stacks together.
    all: Sightings,
}

pub(super) struct Doubtful {
    pub addresses: Vec<u64>,
    /// How many of them, from the outermost, are in frames that were in use. It is 0 if the stack stood still.
    pub in_use: usize,
}

impl Doubtful {
    /// Whether the goroutine may have been in the function where it was preempted a moment later. That function then has
    /// a frame in this stack, and no frame inside that one was in use.
    pub fn may_be_at(&self, preemption: &SampledStack) -> bool {
        self.in_use <= preemption.addresses.len()
            && self.addresses.ends_with(preemption.addresses.get(1..).unwrap_or_default())
    }
}

#[derive(Default)]
struct KnownStack {
    sightings: Sightings,
    /// The scheduler has interrupted the goroutine there, so it is right even when it stands still.
    was_preempted: bool,
    /// How many of its sightings were taken to be stale.
    stale: f64,
}

#[derive(Default)]
struct Sightings {
    still: f64,
    live: f64,
}

impl Experience {
    fn stack(&mut self, addresses: &[u64]) -> &mut KnownStack {
        if self.stacks.len().max(self.confirmed.len()) > MOST_REMEMBERED {
            *self = Self::default();
        }
        let hash = self.stacks.hasher().hash_one(addresses.get(1..));
        self.stacks.entry(hash).or_default()
    }

    /// Takes in frames whose functions were all at work. On a CPU that the program shares with us, it never runs
    /// during a look, so few stacks are sure, and the outer parts of doubtful ones are most of what there is to learn from.
    pub fn confirm(&mut self, addresses: &[u64]) {
        self.confirmed.extend(addresses.iter().skip(1));
    }

    /// Takes in a stack that is not in doubt.
    pub fn learn(&mut self, stack: &SampledStack, certainty: Certainty) {
        self.confirm(&stack.addresses);
        match certainty {
            Certainty::AtLastPreemption => self.stack(&stack.addresses).was_preempted = true,
            _ if stack.scheduling == Scheduling::Running => self.count_as_live(&stack.addresses),
            _ => {}
        }
    }

    fn count_as_live(&mut self, addresses: &[u64]) {
        self.stack(addresses).sightings.live += 1.0;
        self.all.live += 1.0;
    }

    /// Counts a stack that stood still, and says whether it is stale this time.
    fn is_stale(&mut self, addresses: &[u64]) -> bool {
        let Sightings { still: all_still, live: all_live } = self.all;
        let known = self.stack(addresses);
        if known.was_preempted {
            return false;
        }
        let Sightings { still, live } = known.sightings;
        let (others_still, others_live) = (all_still - (still - known.stale), all_live - live);
        let expected = (live + 1.0) * others_still / others_live;
        let stands_out = still >= LEAST_STILL && others_live >= LEAST_LIVE && still > 2.0 * expected;
        let is_stale = stands_out && fastrand::f64() * still > expected;
        known.sightings.still += 1.0;
        known.stale += f64::from(is_stale);
        self.all.still += f64::from(!is_stale);
        is_stale
    }

    /// For a doubtful stack that no preemption has followed. `last_preemption` is the goroutine's last one, which is a
    /// draw from the places where it leaves its stack alone.
    pub fn settle(&mut self, doubtful: Doubtful, last_preemption: Option<&SampledStack>) -> SampledStack {
        let Doubtful { mut addresses, in_use } = doubtful;
        if in_use > 0 {
            self.count_as_live(&addresses);
        }
        let is_stale = in_use == 0 && self.is_stale(&addresses);
        // A loop that follows a call is in one of that call's callers, or in a function that those have called since.
        let may_follow = |place: &&SampledStack| addresses.ends_with(place.addresses.get(2..).unwrap_or_default());
        if let Some(place) = last_preemption.filter(|_| is_stale).filter(may_follow) {
            return place.clone();
        }
        // Otherwise it is sure only up to the first call that has never been seen under way.
        let inner = &addresses[..(addresses.len() + 1).saturating_sub(in_use).min(addresses.len())];
        let unconfirmed = inner.iter().skip(1).rposition(|address| !self.confirmed.contains(address));
        addresses.drain(..unconfirmed.map_or(0, |position| position + 1));
        SampledStack { addresses, scheduling: Scheduling::Running, may_have_gone_on: unconfirmed.is_some() || is_stale }
    }
}
