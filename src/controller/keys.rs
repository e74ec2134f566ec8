//! A workqueue's keys, as plain data. The time is given to it.

use std::collections::{BTreeMap, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use crate::support::meter::{Decades, Gauge, Meter, Timings};

const FIRST_RETRY: Duration = Duration::from_millis(5);
const LONGEST_RETRY: Duration = Duration::from_secs(1000);
/// The bucket that all retries share: ten a second, and a hundred at once.
const TOKEN: Duration = Duration::from_millis(100);
const BURST: u32 = 100;

/// Where a key is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Standing {
    InWork { again: bool },
    Waiting,
    Delayed,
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

pub(super) struct Keys<T> {
    line: VecDeque<(T, Duration)>,
    waiting: HashSet<T>,
    /// Since when, and since when it is wanted again.
    in_work: HashMap<T, (Duration, Option<Duration>)>,
    delayed: BTreeMap<(Duration, u64), T>,
    due: HashMap<T, (Duration, u64)>,
    serial: u64,
    pub failures: HashMap<T, u32>,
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
            due: HashMap::default(),
            serial: 0,
            failures: HashMap::default(),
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

    /// Each key in work, waiting and delayed, with its time there or, if it is delayed, the time left.
    pub fn iter(&self, now: Duration) -> impl Iterator<Item = (&T, Standing, Duration)> {
        let mut in_work: Vec<_> = self.in_work.iter().collect();
        in_work.sort_by_key(|(_, (since, _))| *since);
        let in_work = in_work.into_iter().map(move |(key, (since, again))| {
            (key, Standing::InWork { again: again.is_some() }, now.saturating_sub(*since))
        });
        let waiting = self.line.iter().map(move |(key, since)| (key, Standing::Waiting, now.saturating_sub(*since)));
        in_work
            .chain(waiting)
            .chain(self.delayed.iter().map(move |((due, _), key)| (key, Standing::Delayed, due.saturating_sub(now))))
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
    pub fn add_at(&mut self, key: T, due: Duration, now: Duration) {
        self.retries.add(now, u64::from(!self.closed));
        if self.closed || self.due.get(&key).is_some_and(|(earlier, _)| *earlier <= due) {
            return;
        }
        self.serial += 1;
        self.due.insert(key.clone(), (due, self.serial)).map(|later| self.delayed.remove(&later));
        self.delayed.insert((due, self.serial), key);
    }

    /// Counts a failure, and returns how long the key has to wait for it.
    pub fn back_off(&mut self, key: &T, now: Duration) -> Duration {
        let failures = self.failures.entry(key.clone()).or_default();
        let own = (FIRST_RETRY * (1 << (*failures).min(20))).min(LONGEST_RETRY);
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
            let key = first.remove();
            self.due.remove(&key);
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
        self.due = HashMap::default();
        if !drain {
            self.line = VecDeque::new();
            self.waiting = HashSet::default();
            self.in_work.values_mut().for_each(|(_, again)| *again = None);
            self.trend.set(now, 0);
        }
    }
}
