//! All the time that a session can reach, cut into parts for a chart.

use std::ops::Range;
use std::time::Duration;

use super::Session;

/// The most parts that a timeline has. A screen has fewer.
const MOST_PARTS: u64 = 400;

pub struct Timeline {
    /// The date at which the clock read zero, as the time since 1970.
    pub zero: Duration,
    /// All that can be reached.
    pub span: Range<Duration>,
    /// The moment on show, unless that is the present.
    pub past: Option<Duration>,
    pub present: Duration,
    /// Its start has gone, to keep within the budget.
    pub is_cut: bool,
    /// The levels are of what waits in backlogs and workqueues, and not of events a second.
    pub charts_backlog: bool,
    /// For each of the span's equal parts.
    pub levels: Vec<f64>,
    /// Likewise; none where they are not known, as where a replay has not been played.
    pub findings: Vec<Option<usize>>,
    /// When an attached program has ended.
    pub endings: Vec<Duration>,
}

impl Session {
    /// None while it is hidden.
    pub fn timeline(&self) -> Option<Timeline> {
        self.visit.lock().shows_timeline.then_some(())?;
        let span = self.span().ok()?;
        let length = span.end.saturating_sub(span.start);
        let count = length.as_secs().clamp(1, MOST_PARTS) as u32;
        let edge = |part: u32| span.start + length * part / count;
        let parts: Vec<Range<Duration>> = (0..count).map(|part| edge(part)..edge(part + 1)).collect();
        let (levels, findings) = match &self.program_past {
            Some(past) => {
                let peaks = parts.into_iter().map(|part| past.peaks(part).unzip());
                peaks.map(|(level, findings)| (level.unwrap_or(0.0), findings)).unzip()
            }
            None => self.events_and_findings(span.clone(), parts).unzip(),
        };
        Some(Timeline {
            zero: self.zero(),
            is_cut: self.about.length.is_none() && span.start > Duration::from_secs(1),
            span,
            past: self.moment(),
            present: self.now(),
            charts_backlog: self.about.charts_backlog,
            levels,
            findings,
            endings: self
                .program_past
                .iter()
                .flat_map(|past| past.outages())
                .filter(|outage| outage.has_exited)
                .map(|outage| outage.start)
                .collect(),
        })
    }

    /// A recording knows its events also where it has not been played.
    fn events_and_findings(
        &self,
        span: Range<Duration>,
        parts: Vec<Range<Duration>>,
    ) -> impl Iterator<Item = (f64, Option<usize>)> {
        let past = self.past().ok();
        let kept = past.map(|past| past.reach());
        let intervals = past.map(|past| past.timeline(span, parts.len())).unwrap_or_default();
        let recording = self.local().ok().and_then(|local| local.origin.recording());
        parts.into_iter().enumerate().map(move |(at, part)| {
            let interval = intervals.get(at).copied().unwrap_or_default();
            let seconds = part.start.as_secs()..part.end.as_secs().max(part.start.as_secs() + 1);
            let rate = match recording {
                Some(recording) => recording.events_in(seconds.clone()) as f64 / (seconds.end - seconds.start) as f64,
                None => interval.events as f64 / (part.end - part.start).as_secs_f64().max(1.0),
            };
            let is_kept = kept.as_ref().is_some_and(|kept| part.end >= kept.start && part.start <= kept.end);
            (rate, is_kept.then_some(interval.findings))
        })
    }
}
