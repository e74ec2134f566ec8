//! The recent past of a factory: every change to its caches, and its figures of each second.

mod figures;
mod log;
mod moment;
mod rewind;

use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::access::Access;
use crate::inspect::api::{InspectError, InspectErrorKind, Source};
use crate::support::debug_as_handle;
use log::What;
use moment::{Moment, MomentSource};

pub(super) use log::Log;

/// The recent past of a factory, from [`Inspector::keep_past`](super::Inspector::keep_past). It is kept for as long
/// as a clone of this is. Every time is on the factory's clock.
#[derive(Clone)]
pub struct Past {
    log: Arc<Log>,
    /// The last moment that was asked for, while somebody holds it.
    near: Arc<Mutex<Weak<Moment>>>,
    access: Access,
}

debug_as_handle!(Past);

/// One of the equal parts of a span of time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    /// The changes to all caches, without their first lists.
    pub events: u64,
    /// The most findings that held at once.
    pub findings: usize,
}

impl Past {
    pub(super) fn new(log: Arc<Log>, access: Access) -> Self {
        Self { log, near: Arc::default(), access }
    }

    /// From the earliest moment that is still kept, to now.
    pub fn reach(&self) -> Range<Duration> {
        self.log.kept.lock().horizon..self.log.clock.now()
    }

    /// About how many bytes it takes.
    pub fn bytes(&self) -> usize {
        self.log.kept.lock().bytes
    }

    /// What there was to see at a moment within its [`reach`](Self::reach).
    ///
    /// Caches are as they were at that very moment, under the indexes that they have now. Other figures are those of
    /// the last whole second before it. Of queues and backlogs only the figures are kept.
    pub async fn at(&self, moment: Duration) -> Result<Arc<dyn Source>, InspectError> {
        if moment > self.log.clock.now() {
            return Err(InspectErrorKind::NotFound.error("that moment has not come yet"));
        }
        let Self { log, near, access } = self.clone();
        let work = tokio::task::spawn_blocking(move || {
            let last = near.lock().upgrade();
            let made = Arc::new(rewind::rewind(&log, moment, last.as_deref(), access)?);
            *near.lock() = Arc::downgrade(&made);
            Ok::<_, InspectError>(made)
        });
        Ok(Arc::new(MomentSource(work.await.map_err(|error| InspectErrorKind::Other.wrap(error))??)))
    }

    /// When the object under this key was added, changed or deleted, oldest first. The first list does not count.
    pub fn changes_of(&self, informer: &str, key: &str) -> Vec<Duration> {
        let kept = self.log.kept.lock().clone();
        let mut times = Vec::new();
        for (identity, _) in kept.tracks.iter().filter(|(_, track)| track.informer.name() == informer) {
            let has_it = |record: &&Arc<log::LogEntry>| {
                record
                    .changes_of(*identity)
                    .iter()
                    .any(|change| **change.event.key() == *key && change.event.is_change())
            };
            times.extend(kept.records.iter().filter(has_it).map(|record| record.at));
        }
        times.sort_unstable();
        times
    }

    /// A span of time, cut into this many parts.
    pub fn timeline(&self, span: Range<Duration>, parts: usize) -> Vec<Interval> {
        let length = span.end.saturating_sub(span.start);
        let kept = self.log.kept.lock().clone();
        let mut records = kept.records.iter().peekable();
        let mut findings = kept.first_rest.findings.len();
        let mut timeline = Vec::with_capacity(parts);
        for part in 1..=parts {
            let end = span.start + length.mul_f64(part as f64 / parts as f64);
            let mut interval = Interval { events: 0, findings };
            while let Some(record) = records.next_if(|record| record.at <= end) {
                match &record.what {
                    What::Rest(rest) => findings = rest.findings.len(),
                    What::Changes(_, changes) if record.at >= span.start => {
                        interval.events += changes.iter().filter(|change| !change.event.is_initial()).count() as u64;
                    }
                    _ => {}
                }
                interval.findings = if record.at < span.start { findings } else { findings.max(interval.findings) };
            }
            let is_known = end >= kept.horizon && end.saturating_sub(length / parts as u32) <= self.log.clock.now();
            timeline.push(if is_known { interval } else { Interval::default() });
        }
        timeline
    }
}
