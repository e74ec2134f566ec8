//! A workqueue's keys, as plain data. The time is given to it.

use std::collections::{BTreeMap, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::story::{Delay, KeyStory};
use crate::object::Key;
use crate::support::meter::{Decades, Gauge, Meter, Timings};

/// The bucket that all retries share: ten a second, and a hundred at once.
const TOKEN: Duration = Duration::from_millis(100);
const BURST: u32 = 100;

/// A key's own delay after a failure. It doubles each time.
#[derive(Clone, Copy)]
pub(super) struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { first: Duration::from_millis(5), longest: Duration::from_secs(1000) }
    }
}

/// How many keys stand where.
#[derive(Clone, Copy)]
pub(super) struct Counts {
    pub in_work: usize,
    pub waiting: usize,
    pub delayed: usize,
}

impl Counts {
    pub fn total(self) -> usize {
        self.in_work + self.waiting + self.delayed
    }
}

/// How long something took: lately, and since the start.
pub(super) struct Durations {
    pub recent: Timings,
    pub ever: Decades,
}

impl Durations {
    fn new() -> Self {
        Self { recent: Timings::new(), ever: Decades::default() }
    }

    fn record(&mut self, now: Duration, since: Duration) {
        self.recent.record(now, now.saturating_sub(since));
        self.ever.record(now.saturating_sub(since));
    }
}

struct Delayed<T> {
    key: T,
    since: Duration,
    is_backoff: bool,
}

pub(super) struct Keys<T> {
    line: VecDeque<(T, Duration)>,
    waiting: HashSet<T>,
    /// Since when, and since when it is wanted again.
    in_work: HashMap<T, (Duration, Option<Duration>)>,
    delayed: BTreeMap<(Duration, u64), Delayed<T>>,
    /// How many of them are in backoff.
    pub backing_off: usize,
    /// If it is metered, the delays that have ended: the key, when, and whether it was a backoff.
    pub released: Vec<(T, Duration, bool)>,
    due: HashMap<T, (Duration, u64)>,
    serial: u64,
    pub failures: HashMap<T, u32>,
    pub backoff: Backoff,
    /// When the bucket will be full again.
    refilled: Duration,
    pub closed: bool,
    /// Whether times are measured. Only a controller's are ever read.
    pub metered: bool,
    pub adds: Meter,
    pub folded: u64,
    pub retries: Meter,
    pub trend: Gauge,
    pub wait: Durations,
    pub work: Durations,
}

impl<T: Clone + Eq + Hash> Keys<T> {
    pub fn new(now: Duration) -> Self {
        Self {
            line: VecDeque::new(),
            waiting: HashSet::default(),
            in_work: HashMap::default(),
            delayed: BTreeMap::new(),
            backing_off: 0,
            released: Vec::new(),
            due: HashMap::default(),
            serial: 0,
            failures: HashMap::default(),
            backoff: Backoff::default(),
            refilled: now,
            closed: false,
            metered: false,
            adds: Meter::new(now),
            folded: 0,
            retries: Meter::new(now),
            trend: Gauge::new(now),
            wait: Durations::new(),
            work: Durations::new(),
        }
    }

    pub fn counts(&self) -> Counts {
        Counts { in_work: self.in_work.len(), waiting: self.line.len(), delayed: self.delayed.len() }
    }

    /// Each with its time in work.
    pub fn in_work(&self, now: Duration) -> impl Iterator<Item = (&T, Duration)> {
        self.in_work.iter().map(move |(key, (since, _))| (key, now.saturating_sub(*since)))
    }

    /// For how long the first key has waited.
    pub fn oldest(&self, now: Duration) -> Option<Duration> {
        self.line.front().map(|(_, since)| now.saturating_sub(*since))
    }

    pub fn delay(&self, key: &T, now: Duration) -> Option<Delay> {
        let place = self.due.get(key)?;
        Some(Delay { ready_in: place.0.saturating_sub(now), is_backoff: Some(self.delayed.get(place)?.is_backoff) })
    }

    pub fn has(&self, key: &T) -> bool {
        self.waiting.contains(key) || self.in_work.contains_key(key) || self.due.contains_key(key)
    }

    pub fn add(&mut self, key: T, now: Duration) {
        if self.closed {
            return;
        }
        let is_new = match self.in_work.get_mut(&key) {
            Some((_, again)) => again.replace(again.unwrap_or(now)).is_none(),
            None => self.enqueue(key, now, now),
        };
        if is_new { self.adds.add(now, 1) } else { self.folded += 1 }
    }

    fn enqueue(&mut self, key: T, since: Duration, now: Duration) -> bool {
        let is_new = self.waiting.insert(key.clone());
        if is_new {
            self.line.push_back((key, since));
            self.trend.set(now, self.line.len());
        }
        is_new
    }

    /// As in client-go, every delayed add counts as a retry, a healthy requeue too.
    pub fn add_at(&mut self, key: T, due: Duration, is_backoff: bool, now: Duration) {
        self.retries.add(now, u64::from(!self.closed));
        if self.closed || self.due.get(&key).is_some_and(|(earlier, _)| *earlier <= due) {
            return;
        }
        self.serial += 1;
        let later = self.due.insert(key.clone(), (due, self.serial)).and_then(|later| self.delayed.remove(&later));
        self.backing_off =
            self.backing_off + usize::from(is_backoff) - usize::from(later.is_some_and(|later| later.is_backoff));
        self.delayed.insert((due, self.serial), Delayed { key, since: now, is_backoff });
    }

    /// Counts a failure, and returns how long the key has to wait for it.
    pub fn back_off(&mut self, key: &T, now: Duration) -> Duration {
        let failures = self.failures.entry(key.clone()).or_default();
        let own = self.backoff.first.saturating_mul(2u32.saturating_pow(*failures)).min(self.backoff.longest);
        *failures = failures.saturating_add(1);
        self.refilled = self.refilled.max(now) + TOKEN;
        own.max(self.refilled.saturating_sub(now + TOKEN * BURST))
    }

    /// Adds the delayed keys that are due, and says when the next one is.
    pub fn release(&mut self, now: Duration) -> Option<Duration> {
        while let Some(first) = self.delayed.first_entry() {
            if first.key().0 > now {
                return Some(first.key().0);
            }
            let ((due, _), Delayed { key, is_backoff, .. }) = first.remove_entry();
            self.due.remove(&key);
            self.backing_off -= usize::from(is_backoff);
            self.released.extend(self.metered.then(|| (key.clone(), due, is_backoff)));
            self.add(key, now);
        }
        None
    }

    pub fn take(&mut self, now: Duration) -> Option<T> {
        let (key, since) = self.line.pop_front()?;
        self.waiting.take(&key).map(|key| self.in_work.insert(key, (now, None)));
        self.trend.set(now, self.line.len());
        if self.metered {
            self.wait.record(now, since);
        }
        Some(key)
    }

    pub fn done(&mut self, key: &T, now: Duration) {
        let Some((key, (since, again))) = self.in_work.remove_entry(key) else { return };
        if self.metered {
            self.work.record(now, since);
        }
        again.map(|since| self.enqueue(key, since, now));
    }

    /// Takes no more keys, and drops the delayed ones; unless it is to `drain`, the waiting ones too.
    pub fn close(&mut self, drain: bool, now: Duration) {
        self.release(now);
        self.closed = true;
        self.delayed = BTreeMap::new();
        self.backing_off = 0;
        self.due = HashMap::default();
        if !drain {
            self.line = VecDeque::new();
            self.waiting = HashSet::default();
            self.in_work.values_mut().for_each(|(_, again)| *again = None);
            self.trend.set(now, 0);
        }
    }
}

impl Keys<Key> {
    /// Each key once: those in work, longest first, and then the others in the order in which they will be taken.
    pub fn stories(&self, now: Duration) -> Vec<KeyStory> {
        let story = |key: &Key, since: Duration| KeyStory {
            length: Some(now.saturating_sub(since)),
            delay: self.delay(key, now),
            ..KeyStory::idle(key.clone())
        };
        let in_work = self.in_work.iter().map(|(key, (since, again))| KeyStory {
            is_in_work: true,
            is_waiting: again.is_some(),
            ..story(key, *since)
        });
        let mut all: Vec<KeyStory> = in_work.collect();
        all.sort_by(|a, b| (b.length, &a.key).cmp(&(a.length, &b.key)));
        all.extend(self.line.iter().map(|(key, since)| KeyStory { is_waiting: true, ..story(key, *since) }));
        let only_delayed = self
            .delayed
            .values()
            .filter(|one| !self.waiting.contains(&one.key) && !self.in_work.contains_key(&one.key));
        all.extend(only_delayed.map(|one| story(&one.key, one.since)));
        all
    }
}
