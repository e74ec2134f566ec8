//! Inferring what has woken each key of a Go controller. client-go keeps no record of that.
//!
//! Some wakes are certain: a delay that has ended, or a change that has reached a handler whose predicates and mapping
//! are known. They are entered at once. Any other event is only a suspect. A key that arrives in the queue is put down to
//! a suspect if no other cause fits at that time, and is unknown otherwise.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use kinformer_go_informers::survey::{ChangeKind, EventFilter, FedWorkqueue, Holding, KeyMapping, Owner};
use serde::{Deserialize, Serialize};

use super::news::{News, TimedChange};
use crate::controller::seen::WakeCause;
use crate::controller::{Wake, WakeLog, WakingEvent};
use crate::object::Key;

/// For how long an arrival waits for its cause to show, and a suspect for an arrival.
const PATIENCE: Duration = Duration::from_millis(400);
const SUSPECTED: Duration = Duration::from_secs(3);
const MOST_SUSPECTS: usize = 2000;
/// How many wakes may be entered ahead of the queue's own count of adds, which leaves out a key that waits already.
const MOST_AHEAD: i64 = 8;

/// One listener that feeds the queue, and what has reached it.
pub(super) struct Feed<'a> {
    pub informer: Arc<str>,
    pub holding: &'a Holding,
    pub fed: &'a FedWorkqueue,
    pub news: News,
}

/// A key has been seen to come into the queue.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Arrival {
    pub key: Key,
    pub at: Duration,
    pub window: RangeInclusive<Duration>,
    /// Its last reconcile failed, and no retry is known to be still to come.
    pub may_be_a_retry: bool,
    /// Its last reconcile was so recent that a short timer would not have been seen.
    pub follows_its_own_work: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Suspect {
    /// None if it can have woken any key.
    key: Option<Key>,
    wake: Wake,
    window: RangeInclusive<Duration>,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Standing {
    /// It is in the log, and accounts for one arrival.
    Entered,
    /// The handler would add this key, if its predicates let the event through.
    Likely,
    Possible,
    /// The handler is the user's own code, and could add any key. It counts only if nothing else fits.
    Remote,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Wakes {
    pub log: WakeLog,
    suspects: Vec<Suspect>,
    /// The suspects of this survey begin here.
    first_new: usize,
    /// Until then, there were too many suspects to keep.
    overflow: Option<Duration>,
    undecided: Vec<Arrival>,
    /// The informer whose keys the controller reconciles, with its kind and whether it has namespaces.
    primary: Option<(Arc<str>, Option<String>, bool)>,
    /// The adds that the queue has counted beyond the wakes that we have: now, and after the last survey.
    unaccounted: [i64; 2],
}

fn overlap(one: &RangeInclusive<Duration>, other: &RangeInclusive<Duration>) -> bool {
    one.start() <= other.end() && other.start() <= one.end()
}

impl Wakes {
    /// Begins a survey, with what has reached the handlers since the one at `then`.
    pub fn hear(&mut self, feeds: &[Feed<'_>], then: Duration, now: Duration) {
        self.suspects.retain(|suspect| now < *suspect.window.end() + SUSPECTED);
        self.first_new = self.suspects.len();
        if let Some(feed) = feeds.iter().find(|feed| feed.fed.mapping == KeyMapping::Own) {
            self.set_primary(feed);
        }
        for feed in feeds {
            feed.news.changes.iter().for_each(|change| self.hear_change(feed, change));
            let hears_resyncs = matches!(feed.fed.filter, EventFilter::Everything | EventFilter::Unknown);
            let of_any_key = [
                (feed.news.has_unknown_changes, feed.cause_of_an_unknown_change()),
                (feed.news.has_a_first_list, WakeCause::FirstList),
                (feed.news.has_a_resync && hears_resyncs, WakeCause::Resync),
            ];
            for (_, cause) in of_any_key.into_iter().filter(|(holds, _)| *holds) {
                self.suspect(Suspect {
                    key: None,
                    wake: feed.wake(cause, now),
                    window: then..=now + PATIENCE / 4,
                    standing: Standing::Possible,
                });
            }
        }
    }

    fn set_primary(&mut self, feed: &Feed<'_>) {
        self.primary =
            Some((feed.informer.clone(), feed.holding.kind.clone(), feed.holding.is_namespaced != Some(false)));
    }

    fn hear_change(&mut self, feed: &Feed<'_>, timed: &TimedChange) {
        let change = &*timed.change;
        let passes = match (feed.fed.filter, change.kind) {
            (EventFilter::GenerationChanged, ChangeKind::Updated { has_new_generation: false }) => return,
            (filter, _) => timed.is_certain && filter != EventFilter::Unknown,
        };
        let object = Key::from(change.key.as_str());
        let (primary, primary_kind, has_namespaces) =
            self.primary.clone().map_or((None, None, true), |(name, kind, has)| (Some(name), kind, has));
        let key_of = |owner: &Owner| Some(Key::new(object.namespace().filter(|_| has_namespaces), &owner.name));
        let standing = if passes { Standing::Entered } else { Standing::Likely };
        let keys: Vec<(Option<Key>, WakeCause, Standing)> = match &feed.fed.mapping {
            KeyMapping::Own => vec![(Some(object.clone()), WakeCause::OwnChange, standing)],
            KeyMapping::Owner { kind, only_the_controller } => {
                let owners = change
                    .owners
                    .iter()
                    .filter(|owner| owner.kind == *kind && (owner.is_controller || !only_the_controller));
                owners.map(|owner| (key_of(owner), WakeCause::OwnedObject, standing)).collect()
            }
            KeyMapping::Function(_) => vec![(None, WakeCause::MapFunction, Standing::Possible)],
            KeyMapping::Unknown => {
                let own = match &primary {
                    Some(primary) if *primary == feed.informer => (WakeCause::OwnChange, Standing::Likely),
                    Some(_) => (WakeCause::MapFunction, Standing::Possible),
                    None => (WakeCause::OwnChange, Standing::Possible),
                };
                let owners =
                    change.owners.iter().filter(|owner| primary_kind.as_ref().is_none_or(|kind| *kind == owner.kind));
                let of_owner = if primary_kind.is_some() { Standing::Likely } else { Standing::Possible };
                let owners: Vec<_> = owners.map(|owner| (key_of(owner), WakeCause::OwnedObject, of_owner)).collect();
                let of_another_type =
                    (own.0 == WakeCause::MapFunction && owners.is_empty()).then_some((None, own.0, Standing::Remote));
                [(Some(object.clone()), own.0, own.1)].into_iter().chain(of_another_type).chain(owners).collect()
            }
        };
        let label = match change.kind {
            ChangeKind::Added => "add",
            ChangeKind::Updated { .. } => "update",
            ChangeKind::Deleted => "delete",
        };
        for (key, cause, standing) in keys {
            let event = Some(WakingEvent { label: label.into(), object: object.clone(), version: change.version });
            self.suspect(Suspect {
                key,
                wake: Wake { event, ..feed.wake(cause, timed.at) },
                window: timed.window.clone(),
                standing,
            });
        }
    }

    fn suspect(&mut self, suspect: Suspect) {
        if let (Some(key), Standing::Entered) = (&suspect.key, suspect.standing) {
            self.enter(key.clone(), suspect.wake.clone());
        }
        match self.suspects.len() {
            ..MOST_SUSPECTS => self.suspects.push(suspect),
            _ => self.overflow = self.overflow.max(Some(*suspect.window.end())),
        }
    }

    fn enter(&mut self, key: Key, wake: Wake) {
        self.unaccounted[0] -= 1;
        self.log.add(key, wake);
    }

    /// A key's delay has ended.
    pub fn delay_has_ended(&mut self, key: Key, cause: WakeCause, window: RangeInclusive<Duration>) {
        self.suspect(Suspect {
            key: Some(key),
            wake: Wake::new(*window.start(), cause),
            window,
            standing: Standing::Entered,
        });
    }

    /// Whether an event of this survey may have woken the key before that time.
    pub fn may_have_been_woken(&self, key: &Key, before: Duration) -> bool {
        self.suspects[self.first_new..].iter().any(|one| one.key.as_ref() == Some(key) && *one.window.start() < before)
    }

    /// Ends a survey. `adds` is by how much the queue's own count has risen.
    pub fn decide(&mut self, arrivals: Vec<Arrival>, adds: Option<u64>, feeds: &[Feed<'_>], now: Duration) {
        self.confirm_by_count(&arrivals, adds);
        let earlier = std::mem::take(&mut self.undecided);
        for arrival in earlier.into_iter().chain(arrivals) {
            let is_entered = |one: &Suspect| {
                one.standing == Standing::Entered
                    && one.key.as_ref() == Some(&arrival.key)
                    && overlap(&one.window, &arrival.window)
            };
            if let Some(at) = self.suspects.iter().position(is_entered) {
                self.suspects.remove(at);
            } else if now < *arrival.window.end() + PATIENCE && self.undecided.len() < MOST_SUSPECTS {
                self.undecided.push(arrival);
            } else {
                let wake = self.only_cause(&arrival).unwrap_or_else(|| Wake::new(arrival.at, WakeCause::Unknown));
                let is_its_source = |feed: &&Feed<'_>| {
                    wake.cause == WakeCause::OwnChange && wake.informer.as_ref() == Some(&feed.informer)
                };
                if let (None, Some(feed)) = (&self.primary, feeds.iter().find(is_its_source)) {
                    self.set_primary(feed);
                }
                self.enter(arrival.key, wake);
            }
        }
        // What the queue has counted, and we have not seen even a survey later, was over too quickly.
        let Some(adds) = adds else { return self.unaccounted = [0; 2] };
        let all = (self.unaccounted[0] + adds.min(1 << 32) as i64).max(-MOST_AHEAD);
        let open = all - self.undecided.len() as i64;
        let unseen = open.min(self.unaccounted[1]).max(0);
        self.log.count(&Wake::new(now, WakeCause::Unknown), unseen as u64);
        self.unaccounted = [all - unseen, open - unseen];
    }

    /// A quick reconcile is never seen. But if the queue has counted exactly one add for each key that the events point
    /// at, and nothing else can have woken a key, the predicates have let them all through.
    fn confirm_by_count(&mut self, arrivals: &[Arrival], adds: Option<u64>) {
        let new = &self.suspects[self.first_new..];
        let is_pointed = |one: &&Suspect| matches!(one.standing, Standing::Entered | Standing::Likely);
        let pointed: Vec<&Suspect> = new.iter().filter(is_pointed).collect();
        let keys: HashSet<&Key> = pointed.iter().filter_map(|one| one.key.as_ref()).collect();
        let is_accounted_for = |one: &Suspect| {
            one.wake.event.is_some()
                && pointed
                    .iter()
                    .any(|other| other.wake.event == one.wake.event && other.wake.informer == one.wake.informer)
        };
        let has_no_other_cause =
            || new.iter().all(|one| is_pointed(&one) || (one.wake.function.is_none() && is_accounted_for(one)));
        let is_one_each = adds == Some(pointed.len() as u64) && keys.len() == pointed.len();
        if !is_one_each || !arrivals.iter().all(|arrival| keys.contains(&arrival.key)) || !has_no_other_cause() {
            return;
        }
        for at in self.first_new..self.suspects.len() {
            let suspect = &mut self.suspects[at];
            if let (Some(key), Standing::Likely) = (suspect.key.clone(), suspect.standing) {
                suspect.standing = Standing::Entered;
                let wake = suspect.wake.clone();
                self.enter(key, wake);
            }
        }
    }

    fn only_cause(&mut self, arrival: &Arrival) -> Option<Wake> {
        if self.overflow >= Some(*arrival.window.start()) {
            return None;
        }
        let fits = |one: &&Suspect| {
            one.key.as_ref().is_none_or(|key| *key == arrival.key) && overlap(&one.window, &arrival.window)
        };
        let mut fitting: Vec<&Suspect> =
            self.suspects.iter().filter(fits).filter(|one| one.standing != Standing::Entered).collect();
        if fitting.iter().any(|one| one.standing != Standing::Remote) {
            fitting.retain(|one| one.standing != Standing::Remote);
        }
        if arrival.may_be_a_retry {
            // The retry was due in any case. Only an event that points at this very key makes it doubtful.
            return fitting.iter().all(|one| one.key.is_none()).then(|| Wake::new(arrival.at, WakeCause::Retry));
        }
        let first = *fitting.first().filter(|first| first.wake.cause != WakeCause::Unknown)?;
        let is_the_same_cause = |one: &&Suspect| {
            one.wake.cause == first.wake.cause
                && (one.wake.informer == first.wake.informer || one.wake.cause == WakeCause::Resync)
        };
        let uses_timers = || self.log.of(&arrival.key).iter().any(|wake| wake.cause == WakeCause::Timer);
        let may_be_a_timer = arrival.follows_its_own_work && (first.key.is_none() || uses_timers());
        if may_be_a_timer || !fitting.iter().all(is_the_same_cause) {
            return None;
        }
        let object = |one: &Suspect| one.wake.event.as_ref().map(|event| event.object.clone());
        let mut event = first.wake.event.clone().filter(|_| fitting.iter().all(|one| object(one) == object(first)));
        // Of several writes, any can be the one that passed.
        event.iter_mut().for_each(|event| event.version = event.version.filter(|_| fitting.len() == 1));
        let wake = Wake { at: arrival.at, event, ..first.wake.clone() };
        let used = self.suspects.iter().position(|one| std::ptr::eq(one, first) && one.key.is_some());
        used.into_iter().for_each(|at| drop(self.suspects.remove(at)));
        Some(wake)
    }

    /// Oldest first. An arrival whose cause has not shown yet is unknown so far.
    pub fn of(&self, key: &str) -> Vec<Wake> {
        let undecided = self.undecided.iter().filter(|arrival| &*arrival.key == key);
        let mut all: Vec<Wake> = self
            .log
            .of(key)
            .iter()
            .cloned()
            .chain(undecided.map(|arrival| Wake::new(arrival.at, WakeCause::Unknown)))
            .collect();
        all.sort_by_key(|wake| wake.at);
        all
    }
}

impl Feed<'_> {
    fn wake(&self, cause: WakeCause, at: Duration) -> Wake {
        let function =
            if let KeyMapping::Function(name) = &self.fed.mapping { Some(name.as_str().into()) } else { None };
        Wake { informer: Some(self.informer.clone()), function, ..Wake::new(at, cause) }
    }

    fn cause_of_an_unknown_change(&self) -> WakeCause {
        match self.fed.mapping {
            KeyMapping::Own => WakeCause::OwnChange,
            KeyMapping::Owner { .. } => WakeCause::OwnedObject,
            KeyMapping::Function(_) => WakeCause::MapFunction,
            KeyMapping::Unknown => WakeCause::Unknown,
        }
    }
}
