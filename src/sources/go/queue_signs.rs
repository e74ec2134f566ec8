//! What the last seconds of surveys show of one workqueue's keys and workers.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use kinformer_go_informers::Timestamp;
use kinformer_go_informers::survey::{InformerState, KeyMapping, KeyState, WorkqueueState};
use serde::{Deserialize, Serialize};

use super::keys::{FailureNews, FollowedKeys, KeyInWork};
use super::wakes::Feed;
use crate::controller::signs::{AT_ONCE, Excuse, NeverDone, QueueSigns, RateLimitedKeys, Spin, Unserved};
use crate::informer::InHand;
use crate::support::stack::GoStack;

/// The surveys of this time are judged, once they span the shorter one.
const WINDOW: Duration = Duration::from_secs(6);
const SUSTAINED: Duration = Duration::from_secs(4);
/// A worker that polls is seen in its wait within this time.
const SETTLING: Duration = Duration::from_secs(1);
/// Some workers collect keys for a few seconds, and finish them together.
const LONGEST_BATCH: Duration = Duration::from_secs(8);
const MOST_RESTLESS: usize = 200;
/// So many reconciles between two surveys are more than a ticker makes.
const QUICK: u64 = 25;
/// A key on a real timer is back at some surveys, and by chance at several in a row. So one that has rested is not said
/// to spin for this long.
const AFTER_A_REST: Duration = Duration::from_secs(20);
/// Where keys go round on timers that are this short, it takes so many surveys to have seen each of them rest.
const SHORT_TIMER: Duration = Duration::from_secs(1);
const SURVEYS_FOR_TIMERS: u64 = 10;

/// One survey.
#[derive(Clone, Serialize, Deserialize)]
struct Look {
    at: Duration,
    has_waiting_keys: bool,
    /// Keys wait, while no key is in work and no worker asks for one.
    is_unserved: bool,
    /// A key has been taken since the last survey.
    has_moved: bool,
    /// The keys in work beyond the busy workers.
    orphans: usize,
    are_all_workers_idle: bool,
    timed_workers: usize,
    /// The keys that have come straight back since the last survey, with no event and no error.
    restless: BTreeSet<String>,
    /// A key has been seen on a timer that is as good as none.
    has_a_tiny_timer: bool,
    failures: FailureNews,
    /// The reconciles since the last survey. Without metrics, several in a row count as one.
    attempts: u64,
    /// The rate limiter has counted more than the queue has had keys.
    #[serde(default)]
    has_counted_more: bool,
}

/// What is at hand for one survey of a queue.
pub(super) struct Evidence<'a> {
    pub state: &'a WorkqueueState,
    pub keys: &'a FollowedKeys,
    pub busy_workers: &'a [GoStack],
    pub feeds: &'a [Feed<'a>],
    /// All the program's informers.
    pub informers: &'a [InformerState],
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct SignWatch {
    looks: VecDeque<Look>,
    /// At the last survey: the queue's counts, and the sum of all informers' versions.
    earlier: Option<Counts>,
    /// When a key was last seen to be taken, or else the first survey.
    last_move: Duration,
    waiting_since: Option<Duration>,
    /// The objects whose changes had reached the queue's handlers at the last survey.
    #[serde(default)]
    changed_objects: BTreeSet<String>,
    #[serde(default)]
    surveys: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Counts {
    done: Option<u64>,
    turn: Option<u64>,
    versions: u64,
}

impl SignWatch {
    /// Also gives the key that has been in work longest, for a queue that keeps no times.
    pub fn look(&mut self, evidence: &Evidence<'_>, at: Timestamp) -> (QueueSigns, Option<InHand>) {
        let now = at.elapsed;
        let look = self.examine(evidence, at);
        self.last_move = if look.has_moved || self.looks.is_empty() { now } else { self.last_move };
        self.waiting_since = look.has_waiting_keys.then(|| self.waiting_since.unwrap_or(now));
        self.surveys += 1;
        self.looks.push_back(look);
        while self.looks.pop_front_if(|look| look.at + WINDOW < now).is_some() {}
        let watched = self.looks.front().map(|first| now.saturating_sub(first.at)).unwrap_or_default();
        let in_work = evidence.keys.in_work(at);
        let long: Vec<&KeyInWork<'_>> = in_work.iter().filter(|key| key.length >= SUSTAINED).collect();
        let mut signs = QueueSigns { excuse: self.excuse(evidence, long.len(), watched), ..QueueSigns::default() };
        if watched >= SUSTAINED {
            signs.never_done = self.never_done(evidence.state, &long);
            signs.unserved = self.unserved(evidence.state, now);
            signs.spin = self.spin(evidence.keys, now);
            signs.rate_limited = self.rate_limited(evidence, at);
        }
        signs.retries_succeed = self.retries_succeed();
        let (retries, failed) = self.retries();
        signs.retries_fail = watched >= SUSTAINED && retries >= 20 && failed * 10 >= retries * 9;
        let state = evidence.state;
        let has_counted_too_many =
            state.done.zip(state.failures.as_ref()).is_some_and(|(done, failures)| failures.sum > 2 * done + 100);
        let is_rising = self.looks.iter().any(|look| look.failures.counted > 2 * look.attempts + 2);
        signs.may_count_adds_as_failures = signs.rate_limited.as_ref().map_or(
            has_counted_too_many
                || (watched < SUSTAINED && (is_rising || (watched < SETTLING && state.done.is_none()))),
            |keys| keys.come_from_elsewhere,
        );
        // The same key can be taken again and again between two surveys, unless its worker or the queue stands still.
        let parked = evidence.busy_workers.iter().filter_map(|stack| stack.parked_for).max().unwrap_or_default();
        let at_most = parked.max(now.saturating_sub(self.last_move));
        let longest =
            in_work.first().map(|key| InHand { key: Some(key.state.key.clone()), elapsed: key.length.min(at_most) });
        (signs, longest)
    }

    fn examine(&mut self, evidence: &Evidence<'_>, at: Timestamp) -> Look {
        let Evidence { state, busy_workers, .. } = evidence;
        let versions =
            evidence.informers.iter().filter_map(|informer| informer.version.parse().ok()).fold(0, u64::wrapping_add);
        let counts = Counts { done: state.done, turn: state.turn, versions };
        let earlier = self.earlier.replace(counts).unwrap_or(counts);
        let done = counts.done.zip(earlier.done).map(|(now, before)| now.saturating_sub(before));
        let has_moved = done.map_or(counts.turn != earlier.turn || !state.takes.is_empty(), |done| done > 0);
        let busy = state.found_workers.saturating_sub(state.idle_workers);
        let has_waiting_keys = state.waiting > Some(0);
        let changes = || evidence.feeds.iter().flat_map(|feed| &feed.news.changes).map(|timed| &timed.change.key);
        let changed_before = std::mem::replace(&mut self.changed_objects, changes().cloned().collect());
        // Where the cache is compared, many changes of one object count as one.
        let changes = self.changed_objects.is_disjoint(&changed_before).then(|| changes().count());
        let is_parked = |stack: &GoStack| stack.waits_on.is_some();
        Look {
            at: at.elapsed,
            has_waiting_keys,
            is_unserved: has_waiting_keys
                && state.in_work == Some(0)
                && state.idle_workers == 0
                && busy_workers.iter().all(is_parked),
            has_moved,
            orphans: if state.found_workers > 0 { state.in_work.unwrap_or(0).saturating_sub(busy) } else { 0 },
            are_all_workers_idle: busy == 0,
            timed_workers: busy_workers.iter().filter(|stack| stack.is_timed).count(),
            restless: if has_moved {
                restless(evidence, at, done, counts.versions.wrapping_sub(earlier.versions), changes)
            } else {
                BTreeSet::new()
            },
            has_a_tiny_timer: state.changed_keys.iter().flatten().any(|key| key.ready_at.is_some() && is_back(key, at)),
            failures: evidence.keys.failure_news,
            attempts: done.unwrap_or(state.worker_stops.into()),
            has_counted_more: done
                .or(state.turns.map(u64::from))
                .is_some_and(|keys| evidence.keys.failure_news.counted > keys),
        }
    }

    fn share(&self, holds: impl Fn(&Look) -> bool) -> f64 {
        self.looks.iter().filter(|look| holds(look)).count() as f64 / self.looks.len() as f64
    }

    /// `long` is the number of keys that have been in work for seconds.
    fn excuse(&self, evidence: &Evidence<'_>, long: usize, watched: Duration) -> Option<Excuse> {
        let most = |number: fn(&Look) -> usize| self.looks.iter().map(number).max().unwrap_or(0);
        let orphans = if self.share(|look| look.orphans > 0) >= 0.9 { most(|look| look.orphans) } else { 0 };
        let timed = most(|look| look.timed_workers);
        // Only some of many workers are shown.
        let are_all_timed = timed > 0 && timed >= evidence.busy_workers.len();
        match long.max(1) {
            _ if watched < SETTLING => Some(Excuse::TooSoon),
            long if long <= orphans => Some(Excuse::NoWorkerHasThem),
            long => (long <= orphans + timed || are_all_timed).then_some(Excuse::DeliberateWait),
        }
    }

    fn never_done(&self, state: &WorkqueueState, long: &[&KeyInWork<'_>]) -> Option<NeverDone> {
        let have_moved_on =
            self.share(|look| look.orphans >= long.len()) >= 0.9 && self.share(|look| look.has_moved) > 0.0;
        let were_idle =
            self.share(|look| look.orphans > 0) >= 0.9 && self.share(|look| look.are_all_workers_idle) > 0.0;
        let holds = (have_moved_on || were_idle) && long.first()?.length >= LONGEST_BATCH;
        let mut keys: Vec<String> = long.iter().map(|key| key.state.key.clone()).collect();
        keys.sort();
        let due_again = long.iter().filter(|key| key.state.is_waiting).count();
        (holds && !state.is_controller_runtimes).then_some(NeverDone { keys, due_again, workers: state.found_workers })
    }

    fn unserved(&self, state: &WorkqueueState, now: Duration) -> Option<Unserved> {
        let length = now.saturating_sub(self.waiting_since?);
        let is_served_at_times =
            state.found_workers > 0 || self.share(|look| look.has_moved) > 0.4 || state.done > Some(0);
        let holds = length >= SUSTAINED && self.share(|look| look.is_unserved) >= 0.5 && !state.is_controller_runtimes;
        holds.then_some(Unserved { length, workers: state.found_workers, is_served_at_times })
    }

    fn spin(&self, keys: &FollowedKeys, now: Duration) -> Option<Spin> {
        let mut looks = BTreeMap::<&str, usize>::new();
        self.looks.iter().flat_map(|look| &look.restless).for_each(|key| *looks.entry(key).or_default() += 1);
        looks.retain(|_, looks| *looks as f64 >= 0.6 * self.looks.len() as f64);
        if looks.is_empty() {
            return None;
        }
        for (key, rest) in keys.rests().filter(|(_, rest)| now < rest.seen_at + AFTER_A_REST) {
            if rest.left <= SHORT_TIMER && self.surveys < SURVEYS_FOR_TIMERS {
                return None;
            }
            looks.remove(&**key);
        }
        let is_too_quick_for_a_ticker = self.share(|look| look.attempts >= QUICK || look.has_a_tiny_timer) >= 0.25;
        Some(Spin {
            key: (*looks.keys().next()?).to_owned(),
            keys: looks.len(),
            may_be_a_ticker: !is_too_quick_for_a_ticker,
        })
    }

    /// How many backoffs have ended, and after how many of those the key has failed again.
    fn retries(&self) -> (u64, u64) {
        let sum = |number: fn(&FailureNews) -> u64| self.looks.iter().map(|look| number(&look.failures)).sum();
        (sum(|news| news.retries), sum(|news| news.failed_retries))
    }

    fn retries_succeed(&self) -> bool {
        let (all, failed) = self.retries();
        all >= 3 && failed * 2 <= all
    }

    /// The limiter counts each `AddRateLimited` as a failure, whoever calls it. So a handler that does is known by counts
    /// that rise faster than reconciles end.
    fn rate_limited(&self, evidence: &Evidence<'_>, at: Timestamp) -> Option<RateLimitedKeys> {
        let keys = evidence.keys.backing_off()?;
        let longest = evidence.keys.longest_backoff(at).filter(|longest| longest.as_secs() >= 1)?;
        let sum = |number: fn(&Look) -> u64| self.looks.iter().map(number).sum::<u64>();
        let (counted, (retries, _)) = (sum(|look| look.failures.counted), self.retries());
        let retries_succeed = self.retries_succeed();
        let rises_unaided = sum(|look| u64::from(look.failures.counted > 0 && look.attempts == 0)) >= 3;
        let outruns_the_workers = counted >= 5 && counted > 2 * sum(|look| look.attempts);
        let keeps_counting_more = retries_succeed && self.share(|look| look.has_counted_more) >= 0.6;
        let come_from_elsewhere = keeps_counting_more
            || (outruns_the_workers && (retries_succeed || rises_unaided || evidence.state.done.is_some()));
        let only_drains = keys >= 20 && retries >= 20 && counted * 5 <= retries;
        let has_idle_workers = evidence.state.found_workers > 0 && self.share(|look| look.has_waiting_keys) < 0.5;
        (has_idle_workers && (come_from_elsewhere || only_drains)).then_some(RateLimitedKeys {
            keys,
            longest,
            come_from_elsewhere,
        })
    }
}

/// `done` is the number of reconciles since the last survey, and `most_events` is at least that of the events.
/// `changes` is the number that has reached the handlers, if that is known.
fn restless(
    evidence: &Evidence<'_>,
    at: Timestamp,
    done: Option<u64>,
    most_events: u64,
    changes: Option<usize>,
) -> BTreeSet<String> {
    let Evidence { state, feeds, .. } = evidence;
    let changed = state.changed_keys.as_deref().unwrap_or_default();
    let is_back = |key: &&KeyState| is_back(key, at);
    let mut keys: BTreeSet<&String> = changed.iter().filter(is_back).map(|key| &key.key).take(MOST_RESTLESS).collect();
    let mut taken = BTreeSet::new();
    keys.extend(
        state.takes.iter().filter(|take| !take.follows_a_failure && !taken.insert(&take.key)).map(|take| &take.key),
    );
    // Without times, a key that is taken again at once looks as if it had stayed in work.
    let in_work = evidence.keys.in_work(at);
    let has_no_stuck_worker = evidence.busy_workers.iter().all(|stack| stack.parked_for < Some(SETTLING));
    if done.is_none() && changed.is_empty() && has_no_stuck_worker {
        keys.extend(in_work.iter().map(|key| key.state).filter(is_back).map(|key| &key.key));
    }
    let outruns_the_events = done.is_some_and(|done| done >= 100 && done / 20 > most_events);

    let is_alone = keys.len() == 1;
    let is_prompted = |key: &str| {
        // A change wakes a key once at most, and that makes two turns of the queue at most.
        let takes = state.takes.iter().filter(|take| take.key == key).count();
        let turns = state.turns.filter(|_| is_alone).unwrap_or(0) as usize;
        let outruns_the_changes = changes.is_some_and(|changes| takes > 2 * (changes + 1) || turns > 4 * (changes + 1));
        match feeds {
            [] => most_events > 0,
            _ => feeds.iter().any(|feed| may_have_woken(feed, key, outruns_the_changes)),
        }
    };
    keys.into_iter().filter(|key| outruns_the_events || !is_prompted(key)).cloned().collect()
}

fn is_back(key: &KeyState, at: Timestamp) -> bool {
    key.failures == 0 && (key.is_in_work || key.is_waiting || key.ready_at.is_some_and(|due| due <= at.date + AT_ONCE))
}

/// The user's own code can map a change to any key, but not to one that comes far more often than the changes.
fn may_have_woken(feed: &Feed<'_>, key: &str, outruns_the_changes: bool) -> bool {
    let news = &feed.news;
    let changes = || news.changes.iter().map(|timed| &timed.change);
    let is_changed = || changes().any(|change| change.key == key);
    let is_an_owner = || changes().flat_map(|change| &change.owners).any(|owner| key.ends_with(&owner.name));
    let by_a_change = match feed.fed.mapping {
        KeyMapping::Own => is_changed(),
        KeyMapping::Owner { .. } => is_an_owner(),
        KeyMapping::Function(_) | KeyMapping::Unknown if outruns_the_changes => is_changed() || is_an_owner(),
        KeyMapping::Function(_) | KeyMapping::Unknown => !news.changes.is_empty(),
    };
    by_a_change || news.has_unknown_changes || news.has_a_first_list || news.has_a_resync
}
