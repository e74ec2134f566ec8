//! The past of an attached program: its figures, sampled once a second. Its objects stay where they are.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::FutureExt;
use futures::future::BoxFuture;
use kinformer::inspect::{Capability, Command, Document, InspectError, Page, Query, Snapshot, Source};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

const INTERVAL: Duration = Duration::from_secs(1);
/// With no sample for longer than this, the program did not answer.
const LONGEST_GAP: Duration = Duration::from_secs(6);
pub(super) const ONLY_FIGURES: &str = "In an attached program's past, only the figures are kept.";

pub(super) struct Samples {
    ring: Arc<Mutex<Ring>>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Ring {
    samples: VecDeque<Sample>,
    bytes: usize,
    /// The date at which the program's clock read zero, as the time since 1970.
    zero: Duration,
    last_taken: Option<Instant>,
}

struct Sample {
    at: Duration,
    /// The snapshot, as compressed JSON.
    packed: Box<[u8]>,
    /// What the timeline charts.
    level: f64,
    findings: usize,
}

/// The timeline charts what waits where it cannot chart events.
pub(super) fn charts_backlog(snapshot: &Snapshot) -> bool {
    snapshot.capabilities.lacks(Capability::WatchHistory)
}

impl Sample {
    fn of(snapshot: &Snapshot) -> Result<Self> {
        let informers = snapshot.informers.iter();
        let level = if charts_backlog(snapshot) {
            let backlogs = informers.flat_map(|one| &one.listeners).map(|listener| listener.backlog);
            backlogs.chain(snapshot.controllers.iter().filter_map(|one| one.depth)).sum::<usize>() as f64
        } else {
            informers.filter_map(|one| one.reflector.events.history.last()).sum::<u64>() as f64
        };
        let packed = zstd::bulk::compress(&serde_json::to_vec(snapshot)?, 1)?.into();
        Ok(Self { at: snapshot.now, packed, level, findings: snapshot.findings.len() })
    }

    fn weight(&self) -> usize {
        size_of::<Self>() + self.packed.len()
    }
}

impl Ring {
    fn add(&mut self, sample: Sample, date: Duration, budget: usize) {
        // A program that has started again has another clock.
        if self.samples.back().is_some_and(|last| sample.at < last.at) {
            *self = Self::default();
        }
        self.zero = date.saturating_sub(sample.at);
        self.last_taken = Some(Instant::now());
        self.bytes += sample.weight();
        self.samples.push_back(sample);
        while let Some(oldest) = self.samples.pop_front_if(|_| self.bytes > budget) {
            self.bytes -= oldest.weight();
        }
    }
}

impl Samples {
    pub fn start(source: Arc<dyn Source>, budget: usize) -> Self {
        let ring = Arc::<Mutex<Ring>>::default();
        let own = ring.clone();
        let task = tokio::spawn(async move {
            loop {
                // The screen says when the program does not answer, and the timeline has a gap there.
                if let Ok(snapshot) = source.snapshot().await
                    && let Ok(sample) = Sample::of(&snapshot)
                {
                    own.lock().add(sample, snapshot.date, budget);
                }
                tokio::time::sleep(INTERVAL).await;
            }
        });
        Self { ring, _task: AbortOnDropHandle::new(task) }
    }

    pub fn zero(&self) -> Duration {
        self.ring.lock().zero
    }

    /// From the oldest sample to now, on the program's clock.
    pub fn reach(&self) -> Range<Duration> {
        let ring = self.ring.lock();
        let at = |sample: Option<&Sample>| sample.map(|sample| sample.at).unwrap_or_default();
        at(ring.samples.front())..at(ring.samples.back()) + ring.last_taken.map(|at| at.elapsed()).unwrap_or_default()
    }

    /// The last sample up to a moment.
    pub fn at(&self, moment: Duration) -> Result<Arc<dyn Source>> {
        let ring = self.ring.lock();
        let sample =
            ring.samples.iter().rfind(|sample| sample.at <= moment).filter(|one| moment < one.at + LONGEST_GAP);
        let json = zstd::decode_all(&*sample.context("the program did not answer then")?.packed)?;
        let mut snapshot: Snapshot = serde_json::from_slice(&json)?;
        snapshot.capabilities.takes_commands = false;
        Ok(Arc::new(Still(snapshot)))
    }

    /// The highest level and the most findings in a span; none if the program did not answer then.
    pub fn peaks(&self, span: Range<Duration>) -> Option<(f64, usize)> {
        let ring = self.ring.lock();
        let first = ring.samples.partition_point(|sample| sample.at <= span.start).saturating_sub(1);
        let within = ring.samples.range(first..).take_while(|sample| sample.at <= span.end);
        let recent = within.filter(|sample| span.start < sample.at + LONGEST_GAP);
        recent.map(|sample| (sample.level, sample.findings)).reduce(|a, b| (a.0.max(b.0), a.1.max(b.1)))
    }
}

/// One snapshot, as a source.
struct Still(Snapshot);

fn not_kept<T: Send + 'static>() -> BoxFuture<'static, Result<T, InspectError>> {
    std::future::ready(Err(InspectError::new(ONLY_FIGURES))).boxed()
}

impl Source for Still {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, InspectError>> {
        std::future::ready(Ok(self.0.clone())).boxed()
    }

    fn page(&self, _: Query) -> BoxFuture<'_, Result<Page, InspectError>> {
        not_kept()
    }

    fn document(&self, _: String, _: Document) -> BoxFuture<'_, Result<String, InspectError>> {
        not_kept()
    }

    fn command(&self, _: String, _: Command) -> BoxFuture<'_, Result<String, InspectError>> {
        not_kept()
    }
}
