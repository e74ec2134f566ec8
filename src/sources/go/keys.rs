//! The keys of one workqueue, from survey to survey: where each stands, since when, and when it has arrived.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, SystemTime};

use kinformer_go_informers::Timestamp;
use kinformer_go_informers::survey::{KeyState, Take, WorkqueueState};
use serde::{Deserialize, Serialize};

use super::wakes::{Arrival, Feed, Wakes};
use crate::controller::seen::WakeCause;
use crate::controller::signs::AT_ONCE;
use crate::controller::{Delay, KeyStory};
use crate::object::Key;

/// A timer can fire this much before the time that it was set for, as the two clocks are read.
const TOLERANCE: Duration = Duration::from_millis(5);
/// The reader follows fewer, so more can only come from one that is broken.
const MOST_KEYS: usize = 20_000;

#[derive(Clone, Default, Serialize, Deserialize)]
struct KnownKey {
    state: KeyState,
    /// When it was first seen to stand as it does. None if it did so at the first survey.
    since: Option<Duration>,
    /// Whether it had failed when its delay began.
    is_backoff: Option<bool>,
    /// It has been seen to wait, so that its next take is no new arrival.
    awaits_a_take: bool,
    /// The last time that it was seen to begin a rest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rest: Option<Rest>,
}

/// A key does nothing but wait for a delay, which is more than a token one.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Rest {
    pub seen_at: Duration,
    /// What was left of the delay then.
    pub left: Duration,
}

impl Rest {
    fn of(state: &KeyState, at: Timestamp) -> Option<Self> {
        let left = state.ready_at?.duration_since(at.date).ok()?;
        (!state.is_in_work && !state.is_waiting && left > AT_ONCE).then_some(Self { seen_at: at.elapsed, left })
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct FollowedKeys {
    pub wakes: Wakes,
    pub failure_news: FailureNews,
    /// Keys go into the rate limiter without a reconcile, so that its counts are not those of failures.
    #[serde(default)]
    pub limits_adds: bool,
    /// None while the queue has too many.
    keys: Option<BTreeMap<Key, KnownKey>>,
    knows_failures: bool,
    /// When `keys` began to be followed.
    start: Duration,
    /// The time of the last survey, and the queue's count of adds then.
    earlier: Option<(Duration, Option<u64>)>,
}

/// What has happened in the queue's rate limiter between the last two surveys.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct FailureNews {
    /// By how much its counts have risen.
    pub counted: u64,
    /// How many backoffs have ended, and after how many of those the key has failed again.
    pub retries: u64,
    pub failed_retries: u64,
}

/// One key in work.
pub(super) struct KeyInWork<'a> {
    pub state: &'a KeyState,
    /// As recorded or, where the queue keeps no times, as seen.
    pub length: Duration,
}

/// The time between two surveys.
#[derive(Clone, Copy)]
struct Interval {
    then: Duration,
    now: Timestamp,
}

impl Interval {
    /// A date of the program's, on the clock of the replies.
    fn time_of(self, date: SystemTime) -> Duration {
        self.now.elapsed.saturating_sub(self.now.date.duration_since(date).unwrap_or_default())
    }
}

impl FollowedKeys {
    pub fn take(&mut self, state: &WorkqueueState, feeds: &[Feed<'_>], at: Timestamp) {
        let (then, earlier_adds) = self.earlier.replace((at.elapsed, state.adds)).unwrap_or((at.elapsed, None));
        let interval = Interval { then, now: at };
        self.knows_failures = state.failures.is_some();
        self.failure_news = FailureNews::default();
        self.wakes.hear(feeds, then, at.elapsed);
        let arrivals = match (self.keys.take(), &state.changed_keys) {
            (Some(mut keys), Some(changed)) => {
                let arrivals = self.follow(&mut keys, changed, &state.takes, interval);
                self.keys = Some(keys).filter(|keys| keys.len() <= MOST_KEYS);
                arrivals
            }
            (_, changed) => {
                let first = |state: &KeyState| KnownKey {
                    state: state.clone(),
                    since: None,
                    is_backoff: self.is_backoff(state),
                    awaits_a_take: state.is_waiting,
                    rest: Rest::of(state, at),
                };
                self.keys = changed
                    .as_ref()
                    .map(|all| all.iter().map(|state| (state.key.as_str().into(), first(state))).collect());
                self.start = at.elapsed;
                Vec::new()
            }
        };
        let adds = state.adds.zip(earlier_adds).map(|(adds, earlier)| adds.saturating_sub(earlier));
        self.wakes.decide(arrivals, adds, feeds, at.elapsed);
    }

    fn is_backoff(&self, state: &KeyState) -> Option<bool> {
        self.knows_failures.then_some(state.failures > 0)
    }

    fn if_truly_failed(&self, is_backoff: Option<bool>) -> Option<bool> {
        is_backoff.filter(|is_backoff| !(*is_backoff && self.limits_adds))
    }

    fn follow(
        &mut self,
        keys: &mut BTreeMap<Key, KnownKey>,
        changed: &[KeyState],
        takes: &[Take],
        interval: Interval,
    ) -> Vec<Arrival> {
        let Interval { then, now } = interval;
        let mut arrivals = Vec::new();
        let mut taken = HashSet::new();
        for take in takes {
            let known = keys.get_mut(take.key.as_str());
            let was_in_work = !taken.insert(&take.key) || known.as_ref().is_some_and(|known| known.state.is_in_work);
            let is_retry_to_come = known.as_ref().is_some_and(|known| known.state.ready_at > Some(take.at + TOLERANCE));
            if !known.is_some_and(|known| std::mem::take(&mut known.awaits_a_take)) {
                let at = interval.time_of(take.at);
                let may_be_a_retry = take.follows_a_failure && !is_retry_to_come;
                arrivals.push(Arrival {
                    key: take.key.as_str().into(),
                    at,
                    window: then.min(at)..=at,
                    may_be_a_retry,
                    follows_its_own_work: was_in_work,
                });
            }
        }
        for new in changed {
            let key = Key::from(new.key.as_str());
            let mut known = keys.remove(&key).unwrap_or_default();
            let old = std::mem::replace(&mut known.state, new.clone());
            let first_take = takes.iter().find(|take| take.key == new.key).map(|take| take.at);
            self.failure_news.counted += u64::from(new.failures.saturating_sub(old.failures));
            if old.ready_at != new.ready_at {
                let is_a_retry =
                    known.is_backoff == Some(true) && old.ready_at.is_some_and(|due| due <= now.date + TOLERANCE);
                self.failure_news.retries += u64::from(is_a_retry);
                self.failure_news.failed_retries += u64::from(is_a_retry && new.failures > old.failures);
                self.end_the_delay(&key, &old, known.is_backoff, first_take.or(new.added), interval);
                known.is_backoff = self.is_backoff(new);
            }
            let was_in_work = old.is_in_work || first_take.is_some();
            let waits_anew = new.is_waiting
                && (!known.awaits_a_take || old.added.zip(new.added).is_some_and(|(old, new)| old != new));
            // A new delay, with no other sign of work, is all that shows of a quick reconcile.
            let was_reconciled_unseen = new.ready_at.is_some()
                && new.ready_at != old.ready_at
                && !was_in_work
                && !old.is_waiting
                && !new.is_waiting;
            if waits_anew || was_reconciled_unseen {
                let added = new.added.map(|added| interval.time_of(added));
                let failures = if waits_anew { new.failures } else { old.failures };
                arrivals.push(Arrival {
                    key: key.clone(),
                    at: added.unwrap_or(now.elapsed),
                    window: added.unwrap_or(then)..=added.unwrap_or(now.elapsed),
                    may_be_a_retry: failures > 0 && old.ready_at <= Some(now.date),
                    follows_its_own_work: was_in_work && !new.is_in_work,
                });
            }
            known.rest = Rest::of(new, now).or(known.rest);
            known.awaits_a_take = new.is_waiting || (known.awaits_a_take && new.is_in_work);
            let standing = |state: &KeyState| {
                (
                    state.is_in_work,
                    state.is_waiting && !state.is_in_work,
                    state.ready_at.filter(|_| !state.is_in_work && !state.is_waiting),
                )
            };
            // Without times, a key that is taken again at once looks as if it had stayed in work.
            let was_taken_again = new.is_in_work && old.is_waiting && !new.is_waiting;
            if standing(&old) != standing(new) || first_take.is_some() || was_taken_again {
                known.since = Some(now.elapsed);
            }
            if *new != KeyState::absent(new.key.clone()) {
                keys.insert(key, known);
            }
        }
        arrivals
    }

    /// `seen` is the first sign of the key since the last survey.
    fn end_the_delay(
        &mut self,
        key: &Key,
        old: &KeyState,
        is_backoff: Option<bool>,
        seen: Option<SystemTime>,
        interval: Interval,
    ) {
        let Some(due) = old.ready_at.filter(|due| *due <= interval.now.date + TOLERANCE) else { return };
        let at = interval.time_of(due).saturating_sub(TOLERANCE);
        // In the priority queue, an event takes the place of a delay. In client-go's, the delay stays.
        let was_replaced =
            || seen.map_or_else(|| self.wakes.may_have_been_woken(key, at), |seen| interval.time_of(seen) < at);
        if old.priority.is_none() || !was_replaced() {
            let cause = self
                .if_truly_failed(is_backoff)
                .map_or(WakeCause::Unknown, |is_backoff| if is_backoff { WakeCause::Retry } else { WakeCause::Timer });
            self.wakes.delay_has_ended(key.clone(), cause, at..=interval.now.elapsed.max(at) + TOLERANCE);
        }
    }

    /// For a key that has been taken again, though it was never seen to leave its worker.
    pub fn restart(&mut self, key: &str, now: Duration) {
        self.keys.as_mut().and_then(|keys| keys.get_mut(key)).into_iter().for_each(|known| known.since = Some(now));
    }

    /// How many keys wait for a retry.
    pub fn backing_off(&self) -> Option<usize> {
        let keys = self.keys.as_ref().filter(|_| self.knows_failures)?;
        Some(keys.values().filter(|known| known.state.ready_at.is_some() && known.is_backoff == Some(true)).count())
    }

    /// The time until the last backoff ends.
    pub fn longest_backoff(&self, at: Timestamp) -> Option<Duration> {
        let backing_off = self.keys.as_ref()?.values().filter(|known| known.is_backoff == Some(true));
        backing_off.filter_map(|known| known.state.ready_at).max()?.duration_since(at.date).ok()
    }

    /// The longest first. They are unknown if the queue has too many keys.
    pub fn in_work(&self, at: Timestamp) -> Vec<KeyInWork<'_>> {
        let in_work = self.keys.iter().flat_map(BTreeMap::values).filter(|known| known.state.is_in_work);
        let length = |known: &KnownKey| match known.state.taken {
            Some(taken) => at.date.duration_since(taken).unwrap_or_default(),
            None => at.elapsed.saturating_sub(known.since.unwrap_or(self.start)),
        };
        let mut all: Vec<_> = in_work.map(|known| KeyInWork { state: &known.state, length: length(known) }).collect();
        all.sort_by_key(|key| std::cmp::Reverse(key.length));
        all
    }

    pub fn ready_at(&self, key: &str) -> Option<SystemTime> {
        self.keys.as_ref()?.get(key)?.state.ready_at
    }

    /// The keys that have been seen to begin a rest, each with its last one.
    pub fn rests(&self) -> impl Iterator<Item = (&Key, Rest)> {
        self.keys.iter().flatten().filter_map(|(key, known)| Some((key, known.rest?)))
    }

    /// False while the queue has too many.
    pub fn are_followed(&self) -> bool {
        self.keys.is_some()
    }

    /// As of the last survey, unless the queue has too many.
    pub fn states(&self) -> Option<Vec<KeyState>> {
        Some(self.keys.as_ref()?.values().map(|known| known.state.clone()).collect())
    }

    /// The same, as near to the order in which they will be taken as the surveys tell.
    pub fn in_order(&self) -> Option<Vec<KeyState>> {
        let mut all: Vec<&KnownKey> = self.keys.as_ref()?.values().collect();
        all.sort_by_key(|KnownKey { state, since, .. }| {
            let due = state.ready_at.filter(|_| !state.is_waiting);
            (
                !state.is_in_work,
                !state.is_waiting,
                due.is_none(),
                due,
                std::cmp::Reverse(state.priority),
                state.added,
                *since,
            )
        });
        Some(all.into_iter().map(|known| known.state.clone()).collect())
    }

    /// The keys that have been woken lately, and are no longer in the queue. They are unknown if it has too many.
    pub fn idle(&self) -> Vec<Key> {
        let mut woken = self.wakes.log.keys();
        woken.retain(|key| self.keys.as_ref().is_some_and(|keys| !keys.contains_key(key)));
        woken
    }

    /// `state` can be newer than the last survey.
    pub fn story(&self, state: &KeyState, at: Timestamp) -> KeyStory {
        let known =
            self.keys.as_ref().and_then(|keys| keys.get(state.key.as_str())).filter(|known| known.state == *state);
        let is_backoff = self.if_truly_failed(known.map_or_else(|| self.is_backoff(state), |known| known.is_backoff));
        let delay =
            state.ready_at.map(|due| Delay { ready_in: due.duration_since(at.date).unwrap_or_default(), is_backoff });
        let recorded = if state.is_in_work { state.taken } else { state.added };
        let recorded = recorded.map(|since| at.date.duration_since(since).unwrap_or_default());
        let known = known.filter(|_| state.is_in_work || state.is_waiting || delay.is_some());
        KeyStory {
            is_in_work: state.is_in_work,
            is_waiting: state.is_waiting,
            length: recorded.or(known.map(|known| at.elapsed.saturating_sub(known.since.unwrap_or(self.start)))),
            is_older: recorded.is_none() && known.is_some_and(|known| known.since.is_none()),
            delay,
            failures: (self.knows_failures && !self.limits_adds).then_some(state.failures),
            priority: state.priority,
            wakes: self.wakes.of(&state.key),
            ..KeyStory::idle(state.key.as_str().into())
        }
    }
}
