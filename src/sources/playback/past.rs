//! The past of an attached program, to move around in.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::file;
use super::moment::Moment;
use super::player::Player;
use crate::inspect::api::words::time;
use crate::inspect::api::{InspectError, InspectErrorKind, Snapshot, Source};
use crate::record::RecordingError;
use crate::sources::flight::FlightRecorder;
use crate::sources::flight::entry::{Description, Outage};
use crate::sources::flight::log::Log;
use crate::sources::go::{GoSource, off_the_runtime};
use crate::support::debug_as_handle;

/// What a [`FlightRecorder`] has kept, or has saved to a file. Its times count from the
/// recorder's start, or from the file's first snapshot.
#[derive(Clone)]
pub struct ProgramPast(Arc<Inner>);

debug_as_handle!(ProgramPast);

struct Inner {
    log: Arc<Mutex<Log>>,
    player: Mutex<Option<Player>>,
    /// The date at which the log's clock read zero, as the time since 1970.
    zero: Duration,
    /// What the log's clock reads where ours reads zero.
    origin: Duration,
    kind: Kind,
}

enum Kind {
    Live { started: Instant },
    File { description: Description, is_complete: bool },
}

impl FlightRecorder {
    /// What it has kept, and will keep.
    pub fn past(&self) -> ProgramPast {
        let (log, kind) = (self.log.clone(), Kind::Live { started: self.started });
        ProgramPast(Arc::new(Inner { log, player: Mutex::default(), zero: self.zero, origin: Duration::ZERO, kind }))
    }
}

impl ProgramPast {
    /// Reads a recording through once. One that was cut off or damaged opens up to its last whole record.
    pub fn open(path: &Path) -> Result<Self, RecordingError> {
        let file::Opened { log, zero, description, is_complete } = file::open(path)?;
        let (origin, kind) = (log.start(), Kind::File { description, is_complete });
        Ok(Self(Arc::new(Inner { log: Arc::new(Mutex::new(log)), player: Mutex::default(), zero, origin, kind })))
    }

    /// What a file is of.
    pub fn description(&self) -> Option<&Description> {
        if let Kind::File { description, .. } = &self.0.kind { Some(description) } else { None }
    }

    /// False for a file that was cut off or damaged.
    pub fn is_complete(&self) -> bool {
        !matches!(self.0.kind, Kind::File { is_complete: false, .. })
    }

    /// The date at which its clock read zero, as the time since 1970.
    pub fn zero(&self) -> Duration {
        self.0.zero + self.0.origin
    }

    /// From the oldest moment that is kept to now, or to the file's end.
    pub fn reach(&self) -> Range<Duration> {
        let log = self.0.log.lock();
        let end = if let Kind::Live { started } = self.0.kind { started.elapsed() } else { log.last };
        self.ours(log.start())..self.ours(end)
    }

    /// The times in which the program could not be read, oldest first.
    pub fn outages(&self) -> Vec<Outage> {
        let ours = |outage: &Outage| Outage {
            start: self.ours(outage.start),
            end: outage.end.map(|end| self.ours(end)),
            ..outage.clone()
        };
        self.0.log.lock().outages.iter().map(ours).collect()
    }

    /// The most that waited in a span, or the most events of a second, and the most findings; none if the program did
    /// not answer then.
    pub fn peaks(&self, span: Range<Duration>) -> Option<(f64, usize)> {
        self.0.log.lock().peaks(span.start + self.0.origin..span.end + self.0.origin)
    }

    /// The program as it was last seen up to a moment. Its findings are worked out again.
    pub async fn at(&self, moment: Duration) -> Result<Arc<dyn Source>, InspectError> {
        Ok(self.moment(moment, None).await?)
    }

    /// `live` may have read more of the objects than was recorded.
    pub(super) async fn moment(
        &self,
        moment: Duration,
        live: Option<Arc<GoSource>>,
    ) -> Result<Arc<Moment>, InspectError> {
        let past = self.clone();
        off_the_runtime(move || {
            let at = moment.saturating_add(past.0.origin);
            let mut kept = past.0.player.lock();
            let player = Player::at(&past.0.log, at, kept.take())?;
            let shown =
                Moment::of(&player.state, at, live.as_deref(), |snapshot| past.add_the_outages(snapshot, moment));
            *kept = Some(player);
            shown.map(Arc::new).ok_or_else(|| InspectErrorKind::NotFound.error("the program did not answer then"))
        })
        .await
    }

    /// Marks a snapshot that is the last before an outage, and notes the restarts before it.
    fn add_the_outages(&self, snapshot: &mut Snapshot, moment: Duration) {
        let has_the_moment = |outage: &Outage| outage.start <= moment && outage.end.is_none_or(|end| moment < end);
        if let Some(outage) = self.outages().into_iter().find(has_the_moment) {
            snapshot.disconnect();
            snapshot.notes.insert(0, format!("This is the last state that was seen. After it, {}", outage.words));
            snapshot.ending = Some(outage.words);
        }
        snapshot.notes.extend(self.restarts_before(moment));
    }

    /// A sentence, if there were any.
    pub(super) fn restarts_before(&self, moment: Duration) -> Option<String> {
        let mut restarts = self.outages();
        restarts.retain(|outage| outage.has_exited && outage.end.is_some_and(|end| end <= moment));
        let last = restarts.last()?;
        let times = if restarts.len() > 1 { format!(" {} times, last", restarts.len()) } else { String::new() };
        let ago = time(Duration::from_secs(moment.saturating_sub(last.end?).as_secs().max(1)));
        Some(format!("The program was started again{times} {ago} ago. Before that, {}", last.words))
    }

    fn ours(&self, at: Duration) -> Duration {
        at.saturating_sub(self.0.origin)
    }
}
