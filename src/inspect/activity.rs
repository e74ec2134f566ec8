//! Why a type has so many events. Once a second it reads the journal, so it costs the pipeline's own path nothing.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::changes::{self, Changes};
use super::{Cell, Row, Tone, words};
use crate::informer::{Entry, Pipeline};
use crate::{Cause, Event, Key};

/// The seconds that are remembered. With the next three limits, it fixes the memory.
const WINDOW: usize = 60;
const KEYS_A_SECOND: usize = 100;
const PATHS_AN_UPDATE: usize = 6;
/// Comparing two versions costs several times what the pipeline spends on an event. So each second, one update in
/// `ONE_IN` is compared, within these bounds.
const COMPARED: (usize, usize) = (25, 100);
const ONE_IN: usize = 50;
/// The seconds for which something must have gone on before a finding names it.
const SUSTAINED: usize = 3;

/// The updates of the last minute, by what they changed. The first four are estimated from a sample.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct UpdateMix {
    /// Something outside status and metadata changed.
    pub spec: f64,
    /// The status changed, and no spec.
    pub status_only: f64,
    /// Only labels, annotations or other metadata changed.
    pub metadata_only: f64,
    /// Nothing changed but the version.
    pub version_only: f64,
    /// Replays of the cache.
    pub resync: f64,
    /// Updates from a relist.
    pub relist: f64,
    /// The share of the watch's updates that were compared.
    pub sampled: f64,
}

impl UpdateMix {
    /// Each kind's name and share, or nothing if there was no update.
    pub fn shares(&self) -> Vec<(&'static str, f64)> {
        let all = [
            ("spec", self.spec),
            ("status only", self.status_only),
            ("metadata only", self.metadata_only),
            ("version only", self.version_only),
            ("resync", self.resync),
            ("relist", self.relist),
        ];
        let total: f64 = all.iter().map(|(_, count)| count).sum();
        all.into_iter().filter(|(_, count)| *count > 0.0).map(|(name, count)| (name, count / total)).collect()
    }
}

/// One update that was compared.
#[derive(Clone)]
pub(super) struct Sample {
    pub key: Key,
    pub changes: Changes,
    /// None for a type without generations.
    pub generation_changed: Option<bool>,
    outside_status: bool,
}

#[derive(Default)]
struct Second {
    /// From the watch, from resyncs, and from relists.
    updates: [u64; 3],
    /// The hottest first.
    keys: Vec<(Key, f64)>,
    samples: Vec<Sample>,
    /// The last updates of the hottest keys.
    hottest: Vec<Sample>,
}

#[derive(Default)]
pub(super) struct Activity {
    /// The newest first.
    seconds: VecDeque<Second>,
    serial: u64,
    totals: Option<[u64; 3]>,
}

impl Sample {
    fn of(event: &Event) -> Option<Self> {
        let Event::Update { old, new, .. } = event else { return None };
        let mut changes = changes::between(&old.json(), &new.json());
        let outside_status = changes.paths.iter().any(|path| !is_under(path, "status") && !is_under(path, "metadata"));
        changes.paths.truncate(PATHS_AN_UPDATE);
        changes
            .paths
            .iter_mut()
            .chain(&mut changes.manager)
            .for_each(|text| text.truncate(text.floor_char_boundary(200)));
        let generation_changed = new.generation().map(|new| Some(new) != old.generation());
        Some(Self { key: new.key().clone(), changes, generation_changed, outside_status })
    }

    /// Whether it changed nothing, or only fields that are named like times.
    fn is_no_op(&self) -> bool {
        let is_time = |path: &String| {
            let name = path.rsplit(['.', '/']).next().unwrap_or(path).trim_end_matches(['\'', ']']);
            ["Time", "imestamp", "eartbeat", "At"].iter().any(|end| name.ends_with(end)) || name == "time"
        };
        self.changes.paths.iter().all(is_time)
    }

    pub fn generation(&self) -> &'static str {
        self.generation_changed.map_or("", |changed| if changed { "changed" } else { "unchanged" })
    }
}

fn is_under(path: &str, top: &str) -> bool {
    path.strip_prefix(top).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// The sums of the weights by name, largest first.
fn ranked<T: Hash + Ord>(weighted: impl Iterator<Item = (T, f64)>) -> Vec<(T, f64)> {
    let mut sums = HashMap::<T, f64>::new();
    weighted.for_each(|(name, weight)| *sums.entry(name).or_default() += weight);
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    sums
}

impl Activity {
    /// Takes in the second that has just ended.
    pub fn tick(&mut self, pipeline: &Pipeline) {
        let journal = pipeline.journal.lock();
        let fresh = journal.entries.iter().rev().take_while(|entry| entry.serial > self.serial);
        let is_update = |entry: &&Entry| matches!(entry.event, Event::Update { cause: Cause::Watch, .. });
        let events: Vec<Event> = fresh.filter(is_update).map(|entry| entry.event.clone()).collect();
        let totals = [journal.counts.updates, journal.counts.resynced, journal.counts.relisted];
        self.serial = journal.serial;
        drop(journal);

        // What happened before anybody looked is not this second's.
        let before = self.totals.replace(totals).unwrap_or([totals[0] - events.len() as u64, totals[1], totals[2]]);
        let updates = [0, 1, 2].map(|at| totals[at] - before[at]);
        // In a storm the journal holds only the end of the second.
        let weight = updates[0] as f64 / events.len().max(1) as f64;
        let keys = ranked(events.iter().map(|event| (event.key(), weight))).into_iter().take(KEYS_A_SECOND);
        let keys: Vec<(Key, f64)> = keys.map(|(key, count)| (key.clone(), count)).collect();
        let compared = (updates[0] as usize / ONE_IN).clamp(COMPARED.0, COMPARED.1);
        // At random, since a fixed stride can fall in step with a writer.
        let picked = fastrand::Rng::with_seed(self.serial).choose_multiple(&events, compared);
        let samples: Vec<Sample> = picked.into_iter().filter_map(Sample::of).collect();
        let unsampled = keys.iter().take(3).filter(|(key, _)| samples.iter().all(|sample| sample.key != *key));
        let hottest = unsampled.filter_map(|(key, _)| Sample::of(events.iter().find(|e| e.key() == key)?)).collect();

        self.seconds.truncate(WINDOW - 1);
        self.seconds.push_front(Second { updates, keys, samples, hottest });
    }

    /// The samples of the last seconds, each with the number of updates that it stands for.
    fn samples(&self, seconds: usize) -> impl Iterator<Item = (&Sample, f64)> {
        self.seconds.iter().take(seconds).flat_map(|second| {
            second.samples.iter().map(|sample| (sample, second.updates[0] as f64 / second.samples.len() as f64))
        })
    }

    fn total(&self, kind: usize, seconds: usize) -> f64 {
        self.seconds.iter().take(seconds).map(|second| second.updates[kind]).sum::<u64>() as f64
    }

    pub fn mix(&self) -> UpdateMix {
        let (watched, compared) = (self.total(0, WINDOW), self.samples(WINDOW).count() as f64);
        let mut mix = UpdateMix {
            resync: self.total(1, WINDOW),
            relist: self.total(2, WINDOW),
            sampled: if watched > 0.0 { compared / watched } else { 1.0 },
            ..UpdateMix::default()
        };
        for (sample, weight) in self.samples(WINDOW) {
            *match &sample.changes.paths[..] {
                [] => &mut mix.version_only,
                _ if sample.outside_status => &mut mix.spec,
                paths if paths.iter().any(|path| is_under(path, "status")) => &mut mix.status_only,
                _ => &mut mix.metadata_only,
            } += weight;
        }
        mix
    }

    /// The key that was hottest in each of the last seconds: its last update, its rate, and its share of all updates.
    pub fn hot_key(&self) -> Option<(&Sample, f64, f64)> {
        let key = &self.seconds.front()?.keys.first()?.0;
        let count = |at: usize| self.seconds.get(at)?.keys.iter().take(3).find(|(other, _)| other == key).map(|k| k.1);
        let counts: Vec<f64> = (0..SUSTAINED).map(count).collect::<Option<_>>()?;
        let least = counts.iter().copied().fold(f64::MAX, f64::min);
        let sum = counts.iter().sum::<f64>();
        // One burst is not a rate.
        let rate = (sum / SUSTAINED as f64).min(least * 3.0);
        let mut samples = self.seconds.iter().flat_map(|second| second.samples.iter().chain(&second.hottest));
        Some((samples.find(|sample| sample.key == *key)?, rate, sum / self.total(0, SUSTAINED)))
    }

    /// The least rate of updates in the last seconds, the share that were no-ops, and one of those.
    pub fn no_ops(&self) -> Option<(u64, f64, &Sample)> {
        let least = (0..SUSTAINED).map(|at| self.seconds.get(at).map_or(0, |second| second.updates[0])).min()?;
        let no_ops = || self.samples(SUSTAINED).filter(|(sample, _)| sample.is_no_op());
        Some((least, no_ops().map(|(_, weight)| weight).sum::<f64>() / self.total(0, SUSTAINED), no_ops().next()?.0))
    }

    fn rows(&self, ranked: Vec<(&str, f64)>) -> impl Iterator<Item = Row> {
        let total = self.total(0, WINDOW);
        ranked.into_iter().take(KEYS_A_SECOND).map(move |(name, count)| {
            Row::new(name, vec![Cell::text(name), Cell::Count(count.round() as u64), Cell::Share(count / total)])
        })
    }

    pub fn hot_keys(&self, bodies: bool) -> Vec<Row> {
        let keys = ranked(self.seconds.iter().flat_map(|second| &second.keys).map(|(key, count)| (&**key, *count)));
        let oldest_first = self.seconds.iter().rev().flat_map(|second| second.samples.iter().chain(&second.hottest));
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

    pub fn paths(&self) -> Vec<Row> {
        let paths = self
            .samples(WINDOW)
            .flat_map(|(sample, weight)| sample.changes.paths.iter().map(move |path| (path.as_str(), weight)));
        self.rows(ranked(paths)).collect()
    }

    pub fn managers(&self) -> Vec<Row> {
        let managers =
            self.samples(WINDOW).map(|(s, weight)| (s.changes.manager.as_deref().unwrap_or("(unknown)"), weight));
        self.rows(ranked(managers)).collect()
    }
}

/// The longest that a handler may take and still keep up with the last minute's watch events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Budget {
    /// At the mean rate.
    pub mean: Duration,
    /// At the rate of the busiest second.
    pub peak: Duration,
}

impl Budget {
    pub(super) fn of(events: &[u64]) -> Option<Self> {
        let (sum, peak) = (events.iter().sum::<u64>() as f64, *events.iter().max().filter(|peak| **peak > 0)?);
        Some(Self {
            mean: Duration::from_secs_f64(events.len() as f64 / sum),
            peak: Duration::from_secs_f64(1.0 / peak as f64),
        })
    }
}

impl std::fmt::Display for Budget {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} an event at the mean rate, {} at the peak", words::time(self.mean), words::time(self.peak))
    }
}
