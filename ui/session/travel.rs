//! Moving in time: back through the past that is kept, and in a replay also forth, by playing it.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use kinformer::inspect::{Past, Snapshot, Source};
use kinformer::sources::Outage;

use super::{Session, Switch};
use crate::cli::time::{self, When};
use crate::term::text;

/// How far a replay plays at a time while it looks for an object's next change.
const STRIDE: Duration = Duration::from_secs(5);
/// On the way to a moment, a replay with more events than this skips their analysis.
const MOST_ANALYSED: u64 = 8000;
/// Records that are due at a moment have reached the caches this much later.
pub const SETTLING: Duration = Duration::from_millis(1);

/// Where a viewer is in time.
#[derive(Clone, Default)]
pub(super) struct Visit {
    /// None in the present.
    moment: Option<(Duration, Arc<dyn Source>)>,
    pub shows_timeline: bool,
}

#[derive(Clone)]
pub enum Goal {
    /// With the timeline, or without.
    Present {
        shows_timeline: bool,
    },
    At(When),
    /// By this many seconds, as far as it goes.
    By(i64),
    /// To the next change of an informer's object, or else to the one before.
    Change {
        informer: String,
        key: String,
        is_forwards: bool,
    },
    /// A replay plays on from the moment on show, and that of a program from its start.
    PlayOn,
}

impl Session {
    /// The source of the moment on show.
    pub fn shown(&self) -> Arc<dyn Source> {
        self.visit.lock().moment.as_ref().map_or_else(|| self.source.clone(), |(_, source)| source.clone())
    }

    /// The moment on show, unless that is the present.
    pub fn moment(&self) -> Option<Duration> {
        self.visit.lock().moment.as_ref().map(|(at, _)| *at)
    }

    pub(super) fn past(&self) -> Result<&Past> {
        let past = self.local.as_ref().and_then(|local| local.past.as_ref());
        past.context(match () {
            () if self.program_past.is_some() => "the changes of single objects are not kept in the past of a program",
            () if self.local.is_some() => "no past is kept, because of --past-mib 0",
            () => "no past is kept of a saved file, or with --past-mib 0",
        })
    }

    pub fn now(&self) -> Duration {
        match (&self.local, &self.playback) {
            (Some(local), _) => local.factory.clock().now(),
            (None, Some(playback)) => playback.now(),
            (None, None) => self.program_past.as_ref().map(|past| past.reach().end).unwrap_or_default(),
        }
    }

    /// How far into the session a snapshot of what is on show is. Another program has a clock of its own.
    pub fn position(&self, snapshot: &Snapshot) -> Duration {
        if self.program_past.is_some() { self.moment().unwrap_or_else(|| self.now()) } else { snapshot.now }
    }

    /// The times in which an attached program could not be read, oldest first.
    pub fn outages(&self) -> Vec<Outage> {
        self.flight_recorder.iter().flat_map(|recorder| recorder.past().outages()).collect()
    }

    /// An attached program's snapshot no longer changes, and is the last of its recording.
    pub fn hold_the_program(&self) {
        self.flight_recorder.iter().for_each(|recorder| recorder.hold());
    }

    /// The date at which the clock read zero, as the time since 1970.
    pub(super) fn zero(&self) -> Duration {
        let Some(clock) = self.local.as_ref().map(|local| local.factory.clock()) else {
            return self.program_past.as_ref().map(|past| past.zero()).unwrap_or_default();
        };
        // Two readings of a running clock differ a little, and a recording's start has whole milliseconds.
        let zero = clock.date().duration_since(UNIX_EPOCH).unwrap_or_default().saturating_sub(clock.now());
        Duration::from_millis((zero + Duration::from_micros(500)).as_millis() as u64)
    }

    /// The moments that are kept.
    fn reach(&self) -> Result<Range<Duration>> {
        self.program_past.as_ref().map_or_else(|| self.past().map(Past::reach), |past| Ok(past.reach()))
    }

    /// The moments that can be reached.
    pub(super) fn span(&self) -> Result<Range<Duration>> {
        self.about.length.map_or_else(|| self.reach(), |length| Ok(Duration::ZERO..length))
    }

    /// The reading of the clock that `when` stands for.
    pub fn resolve(&self, when: When) -> Result<Duration> {
        let end = self.about.length.unwrap_or_else(|| self.now());
        let span = time::span(self.zero(), self.span()?);
        when.within(self.zero(), end).with_context(|| format!("that time is outside {span}"))
    }

    /// Goes there. To reach what is no longer kept, a replay starts again, as the session that is returned.
    pub async fn travel(&self, goal: Goal) -> Result<Option<Self>> {
        let here = self.moment().unwrap_or_else(|| self.now());
        let moment = match goal {
            Goal::Present { shows_timeline } => {
                shows_timeline.then(|| self.span()).transpose()?;
                // The present of a recorded program is its last state.
                if let Some(end) = self.about.length.filter(|_| self.playback.is_some() && !shows_timeline) {
                    self.go_to(end).await?;
                }
                *self.visit.lock() = Visit { moment: None, shows_timeline };
                return Ok(None);
            }
            Goal::PlayOn if self.playback.is_some() => {
                self.go_to(Duration::ZERO).await?;
                self.about.time.iter().for_each(|time| time.set_paused(false));
                return Ok(None);
            }
            Goal::PlayOn => {
                let again = self.replay_to(here).await?;
                self.about.time.iter().for_each(|time| time.set_paused(false));
                return Ok(Some(again));
            }
            Goal::At(when) => self.resolve(when)?,
            Goal::By(seconds) => {
                let span = self.span()?;
                let by = Duration::from_secs(seconds.unsigned_abs());
                // Steps go to whole seconds, for which the figures are exact.
                let moment = if seconds < 0 { here.saturating_sub(by) } else { here + by };
                let moment = Duration::from_secs(moment.as_secs());
                // The start of a full past moves on meanwhile, and the first second of a session has no figures.
                let margin = if self.about.length.is_some() { Duration::ZERO } else { Duration::from_secs(1) };
                moment.max(span.start + margin).min(span.end)
            }
            Goal::Change { informer, key, is_forwards } => self.change(&informer, &key, here, is_forwards).await?,
        };
        self.go_to(moment).await
    }

    /// Shows an attached program as it was last seen before an outage.
    pub async fn go_before(&self, outage: &Outage) -> Result<()> {
        let recorder = self.flight_recorder.as_ref().context("no past is kept")?;
        let source = recorder.past().at(outage.start).await?;
        self.visit.lock().moment = Some((outage.start, source));
        Ok(())
    }

    /// Makes the moment on show once more, after an index was added or dropped.
    pub async fn show_the_indexes_of_now(&self) -> Result<()> {
        if let Some(moment) = self.moment().filter(|_| self.program_past.is_none()) {
            let source = self
                .past()?
                .at(moment)
                .await
                .context("the index was added in the present, but cannot be shown in the past")?;
            self.visit.lock().moment = Some((moment, source));
        }
        Ok(())
    }

    /// Keeps a replay from running off before it has been taken to its first moment.
    pub fn hold_time(&self) {
        self.visit.lock().shows_timeline = true;
    }

    async fn go_to(&self, moment: Duration) -> Result<Option<Self>> {
        let replay_time = self.about.time.as_ref().filter(|_| self.about.length.is_some());
        replay_time.iter().for_each(|time| time.come_to_rest());
        if let Some(playback) = &self.playback {
            playback.move_to(moment).await?;
            self.hold_time();
            return Ok(None);
        }
        let now = self.now();
        // In a live session, this is how far the clock has moved since the goal was worked out.
        let slack = if replay_time.is_some() { SETTLING } else { Duration::from_millis(20) };
        if moment + slack >= now {
            if let Some(time) = replay_time.filter(|_| moment + SETTLING > now) {
                self.hurry_to(moment);
                time.step(moment + SETTLING - now).await;
            }
            *self.visit.lock() = Visit { moment: None, shows_timeline: true };
            return Ok(None);
        }
        let kept = self.reach();
        if replay_time.is_some() && !kept.as_ref().is_ok_and(|kept| kept.start <= moment) {
            return self.replay_to(moment).await.map(Some);
        }
        let kept = kept?;
        if moment < kept.start {
            bail!("that is not kept; the past has {}", time::span(self.zero(), kept));
        }
        let source = match &self.program_past {
            Some(past) => past.at(moment).await?,
            None => self.past()?.at(moment).await?,
        };
        *self.visit.lock() = Visit { moment: Some((moment, source)), shows_timeline: true };
        Ok(None)
    }

    /// Gets a replay ready to be played up to a moment as fast as it can.
    pub fn hurry_to(&self, moment: Duration) {
        let Some((local, recording)) = self.local.as_ref().and_then(|local| Some((local, local.origin.recording()?)))
        else {
            return;
        };
        if recording.events_in(self.now().as_secs()..moment.as_secs()) > MOST_ANALYSED
            && let Some(from) = local.inspector.skip_to(moment)
        {
            let from = text::time_of_day(self.zero() + from);
            let note =
                format!("Findings before {from} were skipped to get here sooner, so those that hold may be older.");
            self.about.gaps.0.lock().skipped = Some(note);
        }
    }

    /// The same replay from its start, played up to a moment and paused there.
    async fn replay_to(&self, moment: Duration) -> Result<Self> {
        let (again, _) = self.switch(Switch::Start).await?;
        self.stop().await;
        again.hold_time();
        again.hurry_to(moment);
        again.start();
        if let Some(time) = &again.about.time {
            time.step((moment + SETTLING).saturating_sub(again.now())).await;
        }
        Ok(again)
    }

    async fn change(&self, informer: &str, key: &str, here: Duration, is_forwards: bool) -> Result<Duration> {
        let past = self.past()?;
        if !is_forwards {
            // Where a replay has stopped just after a change, that change is the one on show.
            let is_earlier =
                |at: &Duration| *at + if self.moment().is_none() { SETTLING } else { Duration::ZERO } < here;
            let earlier = past.changes_of(informer, key).into_iter().rfind(is_earlier);
            return earlier.with_context(|| format!("no earlier change of {key} is kept"));
        }
        loop {
            if let Some(later) = past.changes_of(informer, key).into_iter().find(|at| *at > here) {
                return Ok(later);
            }
            let left = self.about.length.and_then(|length| (length + SETTLING).checked_sub(self.now()));
            let Some((time, left)) = self.about.time.as_ref().zip(left.filter(|left| !left.is_zero())) else {
                // The search has moved a replay's present, and the viewer stays where it was.
                if self.about.length.is_some() && here >= past.reach().start {
                    self.go_to(here).await?;
                }
                bail!("{key} does not change after this");
            };
            // Longer strides as it goes, since each ends in a search.
            time.step(left.min(STRIDE.max(self.now().saturating_sub(here) / 4))).await;
        }
    }
}
