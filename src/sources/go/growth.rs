//! Following a program's memory, and telling a steady growth from a first sync or from the collector's sawtooth.
//!
//! Resident memory also rises while garbage piles up between two collections. So a rise counts only with one of three
//! proofs: the parts that we weigh have grown, the collector has found more to be in use, or Go's heap is too small
//! to hold the rise.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use kinformer_go_informers::survey::{MemoryUse, Survey};
use kinformer_go_informers::{Collection, Timestamp};
use serde::{Deserialize, Serialize};

use super::weights::Weights;
use crate::inspect::api::words::{bytes, count, time};
use crate::inspect::api::{MemoryGrowth, MemoryPart, MemoryPoint, ProgramMemory};

const STEP: Duration = Duration::from_millis(900);
/// The last looks are all kept. Older ones are thinned out, so that there are never many more than twice as many.
const RECENT_LOOKS: usize = 40;
/// The times over which a growth is looked for, each with the least growth that counts.
const WINDOWS: [(u64, u64); 5] = [(8, 32 << 20), (30, 16 << 20), (180, 16 << 20), (900, 16 << 20), (3600, 16 << 20)];
/// The growth has to be this share of the memory, too.
const LEAST_SHARE: f64 = 0.02;
/// Each quarter of the time has to have between these shares of the growth.
const STEADY: std::ops::Range<f64> = 0.08..0.55;
const LEAST_NEW_GOROUTINES: usize = 50;
const LEAST_NOTED_GOROUTINES: u64 = 100;

#[derive(Clone, Serialize, Deserialize)]
struct Look {
    at: Duration,
    date: SystemTime,
    resident: u64,
    memory: MemoryUse,
    goroutines: usize,
    weights: Option<Weights>,
    /// The most that Go's heap has held so far.
    peak_heap: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct GrowthWatch {
    /// Oldest first.
    looks: VecDeque<Look>,
    /// Since when every informer has been synced.
    synced_since: Option<Duration>,
    peak_heap: u64,
}

/// What the looks over one window show.
enum Reading {
    Level,
    /// The resident memory rises by so many bytes in so long, but that may be garbage.
    Unproved(u64, Duration),
    Growing(MemoryGrowth),
}

impl GrowthWatch {
    /// It also gives notes, if the memory or the goroutines rise and it is too soon to tell why.
    pub fn take(
        &mut self,
        survey: &Survey,
        weights: Option<Weights>,
        weighed: f64,
        at: Timestamp,
    ) -> Option<(ProgramMemory, Vec<String>)> {
        let (mut memory, resident) = survey.memory.clone().zip(survey.program.resident_bytes)?;
        memory.heap = memory.heap.or(self.looks.back().and_then(|look| look.memory.heap));
        let is_synced =
            survey.informers.iter().all(|informer| informer.synced || informer.objects + informer.deltas == 0);
        self.synced_since = is_synced.then(|| self.synced_since.unwrap_or(at.elapsed));
        // A collection comes when the heap has its goal, which is between two looks.
        let held = memory.heap.map_or(0, |heap| heap.allocated.max(heap.last.map_or(0, |last| 2 * last.live)));
        self.peak_heap = self.peak_heap.max(held);
        let (goroutines, peak_heap) = (survey.goroutines, self.peak_heap);
        self.add(Look { at: at.elapsed, date: at.date, resident, memory, goroutines, weights, peak_heap });

        let readings =
            WINDOWS.map(|(seconds, least)| self.read(Duration::from_secs(seconds), least).unwrap_or(Reading::Level));
        let (mut growth, mut doubt) = (None, None);
        for reading in readings {
            match reading {
                Reading::Growing(found) => growth = growth.or(Some(found)),
                Reading::Unproved(rise, within) => doubt = Some(in_doubt(rise, within)),
                Reading::Level => {}
            }
        }
        let now = &self.looks.back()?.memory;
        let point = |look: &Look| MemoryPoint {
            at: look.at,
            resident: look.resident,
            weights: look.weights.as_ref().map(|weights| weights.parts),
        };
        let notes = self.rising_goroutines().into_iter().chain(doubt).filter(|_| growth.is_none()).collect();
        let (limit, live_heap) = (now.limit.map(|limit| limit.bytes), now.heap.and_then(|heap| Some(heap.last?.live)));
        Some((
            ProgramMemory { limit, live_heap, weighed, history: self.looks.iter().map(point).collect(), growth },
            notes,
        ))
    }

    /// The newest look replaces the last, until that is a step behind the one before it.
    fn add(&mut self, look: Look) {
        if self
            .looks
            .iter()
            .rev()
            .nth(1)
            .zip(self.looks.back())
            .is_some_and(|(earlier, last)| last.at < earlier.at + STEP)
        {
            self.looks.pop_back();
        }
        let now = look.at;
        self.looks.push_back(look);
        if self.looks.len() > 2 * RECENT_LOOKS {
            // The one whose neighbours are closest to each other, for their age.
            let gap =
                |at: &usize| (self.looks[at + 1].at - self.looks[at - 1].at).div_duration_f64(now - self.looks[*at].at);
            let densest = (1..self.looks.len() - RECENT_LOOKS / 4).min_by(|a, b| gap(a).total_cmp(&gap(b)));
            self.looks.remove(densest.unwrap_or_default());
        }
    }

    /// Those that span the last window, if every informer has been synced through it.
    fn looks_over(&self, window: Duration) -> Option<Vec<&Look>> {
        let last = self.looks.back()?;
        let start = self.looks.iter().rposition(|look| look.at + window <= last.at)?;
        self.synced_since.filter(|since| *since <= self.looks[start].at)?;
        Some(self.looks.range(start..).collect())
    }

    /// A note on goroutines that keep coming, while they take too little memory for a finding.
    fn rising_goroutines(&self) -> Option<String> {
        WINDOWS.iter().find_map(|(seconds, _)| {
            let looks = self.looks_over(Duration::from_secs(*seconds))?;
            let (first, last) = (looks.first()?, looks.last()?);
            let new = steady_rise(&looks, |look| look.goroutines as u64).filter(|new| *new >= LEAST_NOTED_GOROUTINES)?;
            // Those of listeners and informers have their own rules.
            let starter = starter(&first.memory, &last.memory, new as usize).filter(|name| !name.starts_with("k8s.io/"))?;
            Some(format!(
                "The goroutines have grown steadily from {} to {} in {}. The new ones are started by {starter}. If that goes on, \
                 they leak.",
                count(first.goroutines),
                count(last.goroutines),
                time(last.at - first.at)
            ))
        })
    }

    fn read(&self, window: Duration, least: u64) -> Option<Reading> {
        let looks = self.looks_over(window)?;
        let (first, last) = (looks.first()?, looks.last()?);
        let rise = steady_rise(&looks, |look| look.memory.anonymous)?;
        (rise >= least && rise as f64 >= LEAST_SHARE * last.memory.anonymous as f64).then_some(())?;
        let within = last.at - first.at;
        Some(self.explain(&looks, rise).map_or(Reading::Unproved(rise, within), Reading::Growing))
    }

    /// None without a proof that the rise is more than garbage, or if it is not known which part has it.
    fn explain(&self, looks: &[&Look], rise: u64) -> Option<MemoryGrowth> {
        let (first, last) = (looks.first()?, looks.last()?);
        let within = last.at - first.at;
        let (before, after) = first.weights.as_ref().zip(last.weights.as_ref())?;
        let of_the_parts: [u64; 5] = std::array::from_fn(|at| after.parts[at].saturating_sub(before.parts[at]));
        let weighed: u64 = of_the_parts.iter().sum();
        let of_the_live_heap = self.live_rise(first, last, rise);
        let beyond_the_heap = |look: &Look| look.memory.anonymous.saturating_sub(look.peak_heap + look.memory.stacks);
        let is_outside_the_heap = first.memory.heap.is_some()
            && last.peak_heap - first.peak_heap < rise / 4
            && steady_rise(looks, beyond_the_heap).is_some_and(|outside| outside >= rise / 4 * 3);
        // With Go's default collector, each byte that is in use takes two.
        let in_use = of_the_live_heap.map_or(rise / 2, |live| live + of_the_parts[MemoryPart::Stacks as usize]);
        let largest = MemoryPart::WEIGHED.into_iter().max_by_key(|part| of_the_parts[*part as usize])?;
        let is_weighed_lately = after.as_of >= first.at + within / 2;
        let part = match () {
            () if weighed >= in_use / 2 && weighed >= rise / 8 => largest,
            () if (of_the_live_heap.is_some() || is_outside_the_heap) && is_weighed_lately => MemoryPart::Rest,
            () => return None,
        };
        let holder = after.holders.get(part as usize).and_then(|holders| {
            let gain = |(name, bytes): (&String, &u64)| {
                (bytes.saturating_sub(before.holders[part as usize].get(name).copied().unwrap_or(0)), name.clone())
            };
            holders.iter().map(gain).max().filter(|(gain, _)| *gain > of_the_parts[part as usize] / 2)
        });
        let new_goroutines = steady_rise(looks, |look| look.goroutines as u64).map(|new| new as usize);
        let new_goroutines = new_goroutines.filter(|new| *new >= LEAST_NEW_GOROUTINES);
        let room = last.memory.limit.map(|limit| limit.bytes.saturating_sub(limit.used));
        Some(MemoryGrowth {
            bytes: rise,
            within,
            of_the_parts,
            part,
            holder: holder.map(|(_, name)| name),
            of_the_live_heap,
            is_outside_the_heap: is_outside_the_heap && part == MemoryPart::Rest,
            goroutines: new_goroutines.map(|_| (first.goroutines, last.goroutines)),
            starter: new_goroutines.and_then(|new| starter(&first.memory, &last.memory, new)),
            time_left: room
                .and_then(|room| Duration::try_from_secs_f64(within.as_secs_f64() * room as f64 / rise as f64).ok()),
        })
    }

    /// By how much the live heap has grown between two looks, if the collections show that it goes with the `rise`.
    fn live_rise(&self, first: &Look, last: &Look, rise: u64) -> Option<u64> {
        let mut all: Vec<Collection> = self.looks.iter().filter_map(|look| look.memory.heap?.last).collect();
        all.extend(last.memory.heap?.before_the_last);
        all.sort_by_key(|collection| collection.ended);
        all.dedup_by_key(|collection| collection.ended);
        // A large heap is collected seldom, so the last two collections count even if they were earlier.
        let inside = all.iter().filter(|collection| collection.ended >= first.date).count();
        let collections = &all[all.len().checked_sub(inside.max(2))?..];
        let (oldest, newest) = (collections.first()?, collections.last()?);
        let gain = newest.live.checked_sub(oldest.live)?;
        let rate = gain as f64 / newest.ended.duration_since(oldest.ended).ok()?.as_secs_f64();
        let expected = rate * (last.at - first.at).as_secs_f64();
        let is_proved = match collections.len() {
            2 => {
                let since: Vec<&Look> =
                    self.looks.iter().filter(|look| look.date >= oldest.ended.min(first.date)).collect();
                let weighed: u64 = last.weights.as_ref()?.parts.iter().sum();
                let may_be_a_first_sync = oldest.ended < first.date && gain < 2 * weighed;
                (0.4..2.5).contains(&(expected / rise as f64))
                    && !may_be_a_first_sync
                    && steady_rise(&since, |look| look.memory.anonymous).is_some()
            }
            number => {
                let floor = |third: usize| {
                    collections[number * third / 3..number * (third + 1) / 3].iter().map(|one| one.live).min()
                };
                let keeps_rising = (0..2).all(|third| floor(third + 1) > floor(third).map(|live| live + gain / 10));
                keeps_rising && expected >= rise as f64 / 8.0
            }
        };
        is_proved.then_some((expected as u64).min(rise))
    }
}

/// By how much a figure has risen from the first look to the last, if each quarter of that time has had its share.
fn steady_rise(looks: &[&Look], figure: impl Fn(&Look) -> u64) -> Option<u64> {
    let (first, last) = (looks.first()?, looks.last()?);
    let rise = figure(last).checked_sub(figure(first)).filter(|rise| *rise > 0)?;
    let at_quarter = |quarter: u32| {
        let time = first.at + (last.at - first.at) * quarter / 4;
        looks.iter().min_by_key(|look| look.at.abs_diff(time)).map_or(0.0, |look| figure(look) as f64)
    };
    (0..4)
        .all(|quarter| STEADY.contains(&((at_quarter(quarter + 1) - at_quarter(quarter)) / rise as f64)))
        .then_some(rise)
}

/// The `go` statement that has started most of so many `new` goroutines, or as many as any other.
fn starter(before: &MemoryUse, after: &MemoryUse, new: usize) -> Option<String> {
    let earlier = |call| before.starters.iter().find(|(other, _)| other == call).map_or(0, |(_, number)| *number);
    let gains = after.starters.iter().map(|(call, number)| (call, number.saturating_sub(earlier(call))));
    let (call, _) = gains.rev().max_by_key(|(_, gain)| *gain).filter(|(_, gain)| *gain >= new / 4)?;
    Some(format!("{} ({}:{})", call.function, call.file.rsplit('/').next().unwrap_or_default(), call.line))
}

fn in_doubt(rise: u64, within: Duration) -> String {
    format!(
        "Resident memory has risen by {} in {}. That may be garbage which is still to be collected. Go collects every two \
         minutes at the latest, so watch for 5m to tell.",
        bytes(rise),
        time(within)
    )
}
