//! Why a type has so many events. Once a second it reads the journal, so it costs the pipeline's own path nothing.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::time::{Duration, SystemTime};

use super::changes::{Changes, is_named_like_a_time, is_under};
use super::writes::Writes;
use crate::informer::{Event, Informer, JournalEntry};
use crate::inspect::api::UpdateMix;
use crate::inspect::api::{Cell, Row, Tone};
use crate::object::{Key, Scope};

/// The seconds that are remembered. With the next three limits, it fixes the memory.
const WINDOW: usize = 60;
const KEYS_A_SECOND: usize = 100;
const PATHS_AN_UPDATE: usize = 6;
/// Comparing two versions costs several times what the pipeline spends on an event. So each second, one update in
/// `ONE_IN` is compared, within these bounds.
const ONE_IN: usize = 50;
const LEAST_COMPARED: usize = 25;
const MOST_COMPARED: usize = 100;
/// The seconds for which something must have gone on before a finding names it.
const SUSTAINED: usize = 3;
const LEAST_STAMPS: f64 = 4.0;

/// One update that was compared.
#[derive(Clone)]
pub(crate) struct Sample {
    pub key: Key,
    pub changes: Changes,
    /// None for a type without generations.
    pub generation_changed: Option<bool>,
    outside_status: bool,
    /// Only metadata is watched, so more may have changed than its paths.
    is_partial: bool,
}

/// Where updates come from.
#[derive(Clone, Copy)]
pub(crate) struct UpdateFeed<'a> {
    pub scope: &'a Scope,
    /// The date at which their clock read zero.
    pub zero: SystemTime,
}

impl<'a> UpdateFeed<'a> {
    pub fn of(informer: &'a Informer) -> Self {
        Self { scope: informer.scope(), zero: informer.clock().zero() }
    }

    pub fn changes(self, entry: &JournalEntry) -> Changes {
        Changes::of(&entry.event, self.scope)
    }
}

/// Updates, by where they came from.
#[derive(Clone, Copy, Default)]
struct Updates {
    watched: u64,
    resynced: u64,
    relisted: u64,
}

/// A key that has had most of the updates for some seconds.
pub(crate) struct HotKey<'a> {
    pub last_update: &'a Sample,
    pub per_second: f64,
    /// Of all updates.
    pub share: f64,
}

/// The updates of the last seconds that changed at most a timestamp.
pub(crate) struct NoOps<'a> {
    /// The least number of updates, of any kind, in one of those seconds.
    pub least_per_second: u64,
    pub share: f64,
    pub example: &'a Sample,
}

/// Updates that all change the same timestamp, by the same manager, on any keys.
pub(crate) struct Stamping<'a> {
    pub example: &'a Sample,
    pub per_second: f64,
}

#[derive(Default)]
struct Second {
    updates: Updates,
    /// The hottest first.
    keys: Vec<(Key, f64)>,
    /// There were too many updates, or keys, to count them all.
    has_estimates: bool,
    /// The newest first.
    samples: Vec<Sample>,
    /// How many updates the samples stand for.
    represented: f64,
    /// The last updates of the hottest keys, where they are not among the samples.
    hottest: Vec<Sample>,
}

#[derive(Default)]
pub(crate) struct Activity {
    /// The newest first.
    seconds: VecDeque<Second>,
    /// The second on the informer's clock at which the newest of them ended.
    reached: Option<u64>,
    /// The journal's serial number and counts, as of then.
    serial: u64,
    totals: Option<Updates>,
    pub writes: Writes,
}

impl Sample {
    fn of(entry: &JournalEntry, origin: UpdateFeed<'_>) -> Option<Self> {
        let Event::Update { old, new, .. } = &entry.event else { return None };
        let mut changes = origin.changes(entry);
        let outside_status = changes.paths.iter().any(|path| !is_under(path, "status") && !is_under(path, "metadata"));
        changes.paths.truncate(PATHS_AN_UPDATE);
        changes
            .paths
            .iter_mut()
            .chain(&mut changes.manager)
            .for_each(|text| text.truncate(text.floor_char_boundary(200)));
        let generation_changed = new.generation().map(|new| Some(new) != old.generation());
        let is_partial = origin.scope.metadata_only;
        Some(Self { key: new.key().clone(), changes, generation_changed, outside_status, is_partial })
    }

    /// Whether it changed nothing, or only fields that are named like times.
    fn is_no_op(&self) -> bool {
        !self.is_partial && self.changes.paths.iter().all(|path| is_named_like_a_time(path))
    }

    pub fn generation(&self) -> &'static str {
        self.generation_changed.map_or("", |changed| if changed { "changed" } else { "unchanged" })
    }
}

/// The sums of the weights by name, largest first.
fn ranked<T: Hash + Ord>(weighted: impl Iterator<Item = (T, f64)>) -> Vec<(T, f64)> {
    let mut sums = HashMap::<T, f64>::new();
    weighted.for_each(|(name, weight)| *sums.entry(name).or_default() += weight);
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    sums
}

impl Second {
    /// `events` has the newest first.
    fn of(updates: Updates, events: &[JournalEntry], dropped: &[Key], seed: u64, origin: UpdateFeed<'_>) -> Self {
        // In a storm the journal knows only the end of the second.
        let known = events.len() + dropped.len();
        let weight = updates.watched as f64 / known.max(1) as f64;
        let keys = ranked(events.iter().map(|entry| entry.event.key()).chain(dropped).map(|key| (key, weight)));
        let has_estimates = weight > 1.0 || keys.len() > KEYS_A_SECOND;
        let keys: Vec<(Key, f64)> = keys.into_iter().take(KEYS_A_SECOND).map(|(key, n)| (key.clone(), n)).collect();
        // The last few of a second's large objects say little of the others.
        let represented = if events.len() < LEAST_COMPARED { events.len() as f64 } else { updates.watched as f64 };
        let compared = (updates.watched as usize / ONE_IN).clamp(LEAST_COMPARED, MOST_COMPARED);
        // At random, since a fixed stride can fall in step with a writer.
        let mut picked = fastrand::Rng::with_seed(seed).choose_multiple(0..events.len(), compared);
        picked.sort_unstable();
        let compare = |at: usize| Sample::of(&events[at], origin);
        let samples = picked.iter().copied().filter_map(compare).collect();
        let last_of = |(key, _): &(Key, f64)| events.iter().position(|entry| entry.event.key() == key);
        let unsampled = keys.iter().take(3).filter_map(last_of).filter(|at| !picked.contains(at));
        let hottest = unsampled.filter_map(compare).collect();
        Self { updates, keys, has_estimates, samples, represented, hottest }
    }
}

impl Activity {
    /// Takes in the second that has just ended. Seconds in which nothing happened need no call.
    pub fn tick(&mut self, informer: &Informer) {
        let mut dropped = Vec::new();
        let (events, totals) = informer.read_journal(|journal| {
            let fresh = journal.entries.iter().rev().take_while(|entry| entry.serial > self.serial);
            let events: Vec<JournalEntry> = fresh.filter(|entry| entry.is_watched_update()).cloned().collect();
            let fresh = journal.dropped.iter().rev().take_while(|one| one.serial > self.serial);
            dropped.extend(fresh.filter(|one| one.is_watched_update).map(|one| one.key.clone()));
            self.serial = journal.serial;
            let counts = &journal.counts;
            (events, Updates { watched: counts.updates, resynced: counts.resynced, relisted: counts.relisted })
        });
        // What happened before anybody looked is not this second's.
        let unseen = Updates { watched: totals.watched - (events.len() + dropped.len()) as u64, ..totals };
        let before = self.totals.replace(totals).unwrap_or(unseen);
        let updates = Updates {
            watched: totals.watched - before.watched,
            resynced: totals.resynced - before.resynced,
            relisted: totals.relisted - before.relisted,
        };
        let second = informer.clock().now().as_secs();
        self.pass_quietly(second.saturating_sub(1));
        self.writes.take(&events, informer.clock().now(), self.serial);
        self.push(Second::of(updates, &events, &dropped, self.serial, UpdateFeed::of(informer)));
        self.reached = Some(second);
    }

    /// Begins anew, without what has happened since the last tick.
    pub fn skip(&mut self, informer: &Informer) {
        *self = Self { serial: informer.read_journal(|journal| journal.serial), ..Self::default() };
    }

    /// That of the last whole seconds before `now`, from all of their updates.
    pub fn of_the_past(oldest_first: &[JournalEntry], now: Duration, origin: UpdateFeed<'_>) -> Self {
        let mut activity = Self::default();
        let start_of = |second: u64| oldest_first.partition_point(|entry| entry.at.as_secs() < second);
        for second in now.as_secs().saturating_sub(WINDOW as u64)..now.as_secs() {
            let entries = oldest_first[start_of(second)..start_of(second + 1)].iter().rev();
            let events: Vec<JournalEntry> = entries.filter(|entry| entry.is_watched_update()).cloned().collect();
            let updates = Updates { watched: events.len() as u64, ..Updates::default() };
            activity.push(Second::of(updates, &events, &[], second, origin));
        }
        activity
    }

    /// Enters the seconds up to `second` that had no [`tick`](Self::tick) as empty.
    pub fn pass_quietly(&mut self, second: u64) {
        let Some(reached) = self.reached.filter(|reached| *reached < second) else { return };
        for _ in 0..(second - reached).min(WINDOW as u64) {
            self.push(Second::default());
        }
        self.reached = Some(second);
    }

    fn push(&mut self, second: Second) {
        self.seconds.truncate(WINDOW - 1);
        self.seconds.push_front(second);
    }

    /// The samples of the last seconds, each with the number of updates that it stands for.
    fn samples(&self, seconds: usize) -> impl Iterator<Item = (&Sample, f64)> {
        self.seconds.iter().take(seconds).flat_map(|second| {
            second.samples.iter().map(|sample| (sample, second.represented / second.samples.len() as f64))
        })
    }

    /// Every update that was compared. Of those of one key, the newest comes first.
    fn compared(&self) -> impl DoubleEndedIterator<Item = &Sample> {
        self.seconds.iter().flat_map(|second| second.hottest.iter().chain(&second.samples))
    }

    fn total(&self, seconds: usize, count: fn(Updates) -> u64) -> f64 {
        self.seconds.iter().take(seconds).map(|second| count(second.updates)).sum::<u64>() as f64
    }

    /// The updates from the watch in the last seconds.
    fn watched(&self, seconds: usize) -> f64 {
        self.total(seconds, |updates| updates.watched)
    }

    pub fn mix(&self) -> UpdateMix {
        let watched = self.watched(WINDOW);
        let compared = self.samples(WINDOW).count() as f64;
        let mut mix = UpdateMix {
            resync: self.total(WINDOW, |updates| updates.resynced),
            relist: self.total(WINDOW, |updates| updates.relisted),
            sampled: if watched > 0.0 { compared / watched } else { 1.0 },
            ..UpdateMix::default()
        };
        for (sample, weight) in self.samples(WINDOW) {
            let kind = match &sample.changes.paths[..] {
                _ if sample.is_partial && sample.generation_changed == Some(true) => &mut mix.spec,
                _ if sample.is_partial => &mut mix.unseen,
                [] => &mut mix.version_only,
                _ if sample.outside_status => &mut mix.spec,
                paths if paths.iter().any(|path| is_under(path, "status")) => &mut mix.status_only,
                _ => &mut mix.metadata_only,
            };
            *kind += weight;
        }
        mix
    }

    /// The key that was hottest in each of the last seconds.
    pub fn hot_key(&self) -> Option<HotKey<'_>> {
        let key = &self.seconds.front()?.keys.first()?.0;
        let count = |at: usize| self.seconds.get(at)?.keys.iter().take(3).find(|(other, _)| other == key).map(|k| k.1);
        let counts: Vec<f64> = (0..SUSTAINED).map(count).collect::<Option<_>>()?;
        let least = counts.iter().copied().fold(f64::MAX, f64::min);
        let sum = counts.iter().sum::<f64>();
        // One burst is not a rate.
        let rate = (sum / SUSTAINED as f64).min(least * 3.0);
        let last_update = self.compared().find(|sample| sample.key == *key)?;
        Some(HotKey { last_update, per_second: rate, share: sum / self.watched(SUSTAINED) })
    }

    pub fn no_ops(&self) -> Option<NoOps<'_>> {
        let least = (0..SUSTAINED).map(|at| self.seconds.get(at).map_or(0, |second| second.updates.watched)).min()?;
        let no_ops = || self.samples(SUSTAINED).filter(|(sample, _)| sample.is_no_op());
        let (example, _) = no_ops().next()?;
        let share = no_ops().map(|(_, weight)| weight).sum::<f64>() / self.watched(SUSTAINED);
        Some(NoOps { least_per_second: least, share, example })
    }

    /// Who wrote a key in the last seconds, the busiest first.
    pub fn writers_of(&self, key: &Key) -> Vec<&str> {
        let own = self.samples(SUSTAINED).filter(|(sample, _)| sample.key == *key);
        let managers = own.filter_map(|(sample, weight)| Some((sample.changes.manager.as_deref()?, weight)));
        ranked(managers).into_iter().take(3).map(|(manager, _)| manager).collect()
    }

    /// A manager's share of the updates of the last seconds.
    pub fn share_of(&self, manager: &str, seconds: usize) -> f64 {
        let own = self.samples(seconds).filter(|(sample, _)| sample.changes.manager.as_deref() == Some(manager));
        own.map(|(_, weight)| weight).sum::<f64>() / self.watched(seconds)
    }

    /// The stamping of the last seconds, if one manager did nothing else all through them, and nearly alone.
    pub fn stamping(&self, seconds: usize) -> Option<Stamping<'_>> {
        let is_stamp = |sample: &Sample| !sample.changes.paths.is_empty() && sample.is_no_op();
        let (example, _) = self.samples(seconds).find(|(sample, _)| is_stamp(sample))?;
        let is_alike = |sample: &Sample| is_stamp(sample) && sample.changes == example.changes;
        let stamps_in = |seconds| self.samples(seconds).filter(|(one, _)| is_alike(one)).map(|(_, n)| n).sum::<f64>();
        let stamps = stamps_in(seconds);
        let late = stamps_in(seconds / 2);
        let is_sustained = self.seconds.len() >= seconds && late >= stamps / 4.0 && late <= stamps * 3.0 / 4.0;
        let holds = is_sustained && stamps >= LEAST_STAMPS && stamps >= 0.8 * self.watched(seconds);
        let span = Duration::from_secs(seconds as u64);
        holds.then(|| Stamping { example, per_second: stamps / span.as_secs_f64() })
    }

    fn rows(&self, ranked: Vec<(&str, f64)>) -> impl Iterator<Item = Row> {
        let total = self.watched(WINDOW);
        ranked.into_iter().take(KEYS_A_SECOND).map(move |(name, count)| {
            Row::new(name, vec![Cell::text(name), Cell::Count(count.round() as u64), Cell::Share(count / total)])
        })
    }

    pub fn hot_keys(&self, bodies: bool) -> Vec<Row> {
        let keys = ranked(self.seconds.iter().flat_map(|second| &second.keys).map(|(key, count)| (&**key, *count)));
        let oldest_first = self.compared().rev();
        let last: HashMap<&str, &Sample> =
            oldest_first.filter(|_| bodies).map(|sample| (&*sample.key, sample)).collect();
        let described = |mut row: Row| {
            let sample = last.get(row.id.as_str());
            let quiet = |text: Option<&str>| Cell::Status(text.unwrap_or_default().to_owned(), Tone::Quiet);
            row.cells.push(Cell::Text(sample.map(|sample| sample.changes.summary()).unwrap_or_default()));
            row.cells.extend([
                quiet(sample.and_then(|s| s.changes.manager.as_deref())),
                quiet(sample.map(|s| s.generation())),
            ]);
            Row { key: Some(row.id.clone()), ..row }
        };
        self.rows(keys).map(described).collect()
    }

    /// The updates for which no sample stands, as a row's name and count.
    fn not_kept(&self) -> Option<(&str, f64)> {
        let count = self.watched(WINDOW) - self.seconds.iter().map(|second| second.represented).sum::<f64>();
        (count >= 1.0).then_some(("(no longer kept)", count))
    }

    pub fn note_on_keys(&self) -> Option<String> {
        let has_estimates = self.seconds.iter().any(|second| second.has_estimates);
        has_estimates.then(|| "Counts are estimates: there are too many updates to count by key.".to_owned())
    }

    pub fn paths(&self) -> Vec<Row> {
        let paths = self
            .samples(WINDOW)
            .flat_map(|(sample, weight)| sample.changes.paths.iter().map(move |path| (path.as_str(), weight)));
        self.rows(ranked(paths.chain(self.not_kept()))).collect()
    }

    pub fn managers(&self) -> Vec<Row> {
        let managers =
            self.samples(WINDOW).map(|(s, weight)| (s.changes.manager.as_deref().unwrap_or("(unknown)"), weight));
        self.rows(ranked(managers.chain(self.not_kept()))).collect()
    }
}
