//! Playing a recording to reflectors, in place of a server.
//!
//! Which request a reflector makes next depends only on how the last one ended, so one that gets the recorded answers
//! makes the recorded requests.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures::StreamExt;
use parking_lot::Mutex;

use super::RecordingError;
use super::format::{Line, Reader, Record, Verb};
use crate::reflector::{Failure, Frames, ListWatch, Request};
use crate::{Clock, Factory, FailureKind, Informer, ListMode, Options, Scope};

const MOST_STREAMS: usize = 1000;
const LONGEST: Duration = Duration::from_secs(366 * 86_400);

/// A recording that has been checked. Its content stays in the file.
#[derive(Clone, Debug)]
pub struct Recording {
    path: PathBuf,
    source: String,
    started: SystemTime,
    length: Duration,
    complete: bool,
    /// Each stream's scope, and its first request.
    streams: Vec<(Scope, Option<Verb>)>,
}

/// A recording that plays through a factory of its own.
#[derive(Clone)]
pub struct Replay {
    factory: Factory,
    player: Arc<Player>,
}

struct Player {
    recording: Recording,
    clock: Clock,
    /// By stream, once it has an informer.
    cursors: Mutex<Vec<Option<Arc<Mutex<Cursor>>>>>,
}

/// One stream's place in the file. Each stream reads the file for itself, so none waits in memory for another.
struct Cursor {
    reader: Reader,
    start: String,
    next: Option<Line>,
}

fn unplayable(path: &Path, problem: &dyn Display) -> RecordingError {
    RecordingError(format!("cannot replay {}: {problem}", path.display()))
}

impl Recording {
    /// Reads the file through once. One that was cut off or damaged opens up to its last whole record.
    pub fn open(path: &Path) -> Result<Self, RecordingError> {
        let failed = |problem: &dyn Display| unplayable(path, problem);
        let mut reader = Reader::open(path).map_err(|error| failed(&error))?;
        let Some((_, _, Record::Start { date_ms, source })) = reader.next("") else {
            return Err(failed(&"it is cut off or damaged before its first record"));
        };
        let (started, path) = (UNIX_EPOCH + Duration::from_millis(date_ms.min(1 << 47)), path.to_owned());
        let mut recording =
            Self { path, source, started, length: Duration::ZERO, complete: false, streams: Vec::new() };
        while let Some((stream, at, record)) = reader.next("") {
            recording.length = recording.length.max(Duration::from_millis(at));
            match (record, recording.streams.get_mut(stream.wrapping_sub(1))) {
                _ if stream > MOST_STREAMS => {
                    return Err(failed(&format!("it has more than the limit of {MOST_STREAMS} types")));
                }
                _ if recording.length > LONGEST => return Err(failed(&"it is longer than the limit of a year")),
                (Record::Scope(scope), None) => recording.streams.push((*scope, None)),
                (Record::Request(verb), Some((_, first))) => _ = first.get_or_insert(verb),
                (Record::End, _) => recording.complete = true,
                _ => {}
            }
        }
        Ok(recording)
    }

    /// What was recorded, in the recorder's words.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The time from its start to its last record.
    pub fn length(&self) -> Duration {
        self.length
    }

    /// False if it was cut off or damaged.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// What its informers listed and watched.
    pub fn scopes(&self) -> impl Iterator<Item = &Scope> {
        self.streams.iter().map(|(scope, _)| scope)
    }

    /// Starts the recording's clock, on the current tokio runtime. After the last record, watches stay open and quiet.
    pub fn play(&self) -> Replay {
        let clock = Clock::starting_at(self.started);
        let cursors = Mutex::new(vec![None; self.streams.len()]);
        let player = Arc::new(Player { recording: self.clone(), clock: clock.clone(), cursors });
        let nowhere =
            tower::service_fn(async |_| Err::<http::Response<kube::client::Body>, _>("a replay has no server"));
        let mut builder = Factory::builder(kube::Client::new(nowhere, "default")).clock(clock);
        builder.source = player.clone();
        Replay { factory: builder.build(), player }
    }
}

impl Replay {
    /// The factory, to start and to inspect.
    pub fn factory(&self) -> &Factory {
        &self.factory
    }

    /// The informer of one of the recording's scopes. The scope and the list mode come from the recording.
    pub fn informer(&self, scope: &Scope, options: Options) -> Result<Informer, RecordingError> {
        let Recording { path, streams, .. } = &self.player.recording;
        let failed = |problem: &dyn Display| unplayable(path, problem);
        let at = self.player.position(scope).ok_or_else(|| failed(&format!("it does not hold {scope}")))?;
        let mut cursor =
            Cursor { reader: Reader::open(path).map_err(|e| failed(&e))?, start: format!("[{},", at + 1), next: None };
        cursor.advance();
        self.player.cursors.lock()[at] = Some(Arc::new(Mutex::new(cursor)));
        let mode = if streams[at].1 == Some(Verb::Stream) { ListMode::Stream } else { ListMode::List };
        let options = options.within(scope.clone()).list_mode(mode).watch_timeout(Duration::MAX);
        Ok(self.factory.dynamic(scope.resource.clone(), options))
    }

    /// When the next record is due, on the factory's clock; none once every informer has had all of its own.
    pub fn next_due(&self) -> Option<Duration> {
        let running: Vec<usize> =
            self.factory.informers().iter().filter_map(|one| self.player.position(one.scope())).collect();
        let cursors = self.player.cursors.lock();
        running.into_iter().filter_map(|at| cursors[at].as_ref()?.lock().due()).min()
    }
}

impl Player {
    fn position(&self, scope: &Scope) -> Option<usize> {
        self.recording.scopes().position(|known| known.is_same(scope))
    }
}

impl Cursor {
    fn advance(&mut self) -> Option<Record> {
        std::mem::replace(&mut self.next, self.reader.next(&self.start)).map(|(_, _, record)| record)
    }

    fn due(&self) -> Option<Duration> {
        self.next.as_ref().map(|(_, at, _)| Duration::from_millis(*at))
    }

    fn request(&self) -> Option<Verb> {
        if let Some((_, _, Record::Request(verb))) = self.next { Some(verb) } else { None }
    }

    /// Moves into the answer to the next request that fits, or says how the reflector is to get to one.
    fn begin(&mut self, request: &Request) -> Result<(), Failure> {
        while self.next.is_some() {
            match (request, self.request()) {
                (Request::List { .. }, Some(Verb::List))
                | (Request::Stream { .. }, Some(Verb::Stream))
                | (Request::Watch { .. }, Some(Verb::Watch)) => {
                    self.advance();
                    break;
                }
                // The type was unwatched and watched again.
                (Request::Watch { .. }, Some(_)) | (Request::Stream { .. }, Some(Verb::List)) => {
                    return Err(Failure::new(FailureKind::Expired, "the recording lists again here"));
                }
                _ => _ = self.advance(),
            }
        }
        Ok(())
    }
}

impl ListWatch for Player {
    fn open(&self, scope: &Scope, request: &Request) -> Frames {
        let cursor = self.position(scope).and_then(|at| self.cursors.lock()[at].clone());
        let (clock, request) = (self.clock.clone(), request.clone());
        let frames = async_stream::try_stream! {
            let cursor = cursor.ok_or_else(|| Failure::new(FailureKind::NotServed, "the recording does not hold it"))?;
            let begun = cursor.lock().begin(&request);
            begun?;
            loop {
                let due = cursor.lock().due();
                clock.sleep_until(due.unwrap_or(Duration::MAX)).await;
                // An answer with no end of its own is one that the recorded reflector gave up on.
                let abandoned = cursor.lock().request().is_some();
                if abandoned {
                    Err(Failure::new(FailureKind::Silent, "nothing came before the deadline"))?;
                }
                let Some(frame) = cursor.lock().advance().and_then(Record::into_frame) else { break };
                yield frame?;
            }
        };
        frames.boxed()
    }
}
