//! Taking the frames of lists and watches into the queue.
//!
//! An [`Intake`] does not know where frames come from, and decides nothing about requests. A reflector feeds it from a
//! server, and a player from a recording.

mod answer;
mod attempt;
mod encoding;
mod landmarks;
mod status;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::cluster::{Change, Failure, FailureKind, Frame, KnownHistory, Verb, WatchError};
use crate::object::{Object, ObjectError, Scope};
use crate::queue::{Delta, Queue};
use crate::store::Lister;
use crate::support::clock::Clock;
use crate::support::revision::Revision;
use crate::support::task::contain;
use encoding::{Encoded, Refused};
use landmarks::Landmarks;

pub use attempt::Attempt;
pub use status::{ReflectorState, ReflectorStats};

pub(crate) use answer::Answer;
pub(crate) use attempt::{Action, Reason};
pub(crate) use encoding::{Encoding, EncodingPool, EncodingThread, Worker};
pub(crate) use status::Status;

/// An empty watch that ends sooner than this has failed.
pub(crate) const SHORT_WATCH: Duration = Duration::from_secs(1);

pub(crate) type ErrorHandler = Arc<dyn Fn(&WatchError) + Send + Sync>;

/// Where an [`Intake`] puts what it gets.
pub(crate) struct Outlets {
    pub queue: Arc<Queue>,
    pub status: Arc<Mutex<Status>>,
    pub revision: Arc<Revision>,
    pub on_error: ErrorHandler,
}

/// The entrance of one informer. Its feeder calls [`begin`](Self::begin) for each request, [`take`](Self::take) for
/// each frame, and [`end`](Self::end) if the answer stops other than at the end of a page.
pub(crate) struct Intake {
    scope: Scope,
    clock: Clock,
    outlets: Outlets,
    encoding: Encoding,
    reading: AnswerKind,
    listed: Listed,
    landmarks: Landmarks,
}

/// What the answer under way is.
#[derive(Clone, Copy, PartialEq)]
enum AnswerKind {
    List,
    /// The first part of a streaming list.
    Stream,
    Watch {
        since: Duration,
        heard: bool,
    },
}

/// Whether a complete list has entered the queue.
#[derive(Clone, Copy, PartialEq)]
enum Listed {
    Never,
    Yes,
    /// Yes, but the informer was stopped since, so its next list is no relist.
    BeforeAStop,
}

/// What a frame has brought about.
pub(crate) enum FrameEffect {
    Nothing,
    /// The server accepted a watch.
    Accepted,
    /// An event or a bookmark with this version entered the queue.
    Advanced(String),
    /// A page ended. This token asks for the next one.
    MorePages(String),
    /// A LIST is complete at this version.
    Listed(String),
    /// A streaming list is complete at this version, and its answer goes on as the watch.
    Streamed(String),
}

impl Intake {
    pub fn new(scope: Scope, clock: Clock, outlets: Outlets, encoding: Encoding) -> Self {
        Self {
            scope,
            clock,
            outlets,
            encoding,
            reading: AnswerKind::List,
            listed: Listed::Never,
            landmarks: Landmarks::default(),
        }
    }

    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    pub fn is_watching(&self) -> bool {
        matches!(self.reading, AnswerKind::Watch { .. })
    }

    /// Says what the last changes were, by which to know the server again.
    pub fn fill_in(&self, history: &mut KnownHistory) {
        history.landmarks = self.landmarks.list();
        history.fingerprint.iter_mut().for_each(|fingerprint| fingerprint.clone_from(&self.landmarks.fingerprint));
    }

    /// Notes that a request is being made, and why.
    pub fn begin(&mut self, verb: Verb, reason: Reason) {
        let now = self.clock.now();
        self.reading = match verb {
            Verb::List => AnswerKind::List,
            Verb::Stream => AnswerKind::Stream,
            Verb::Watch => AnswerKind::Watch { since: now, heard: false },
        };
        let action = match (verb, reason) {
            (_, Reason::NextPage) => return,
            (Verb::Watch, Reason::Listed) => Action::Watch,
            (Verb::Watch, _) => Action::Resume,
            _ if self.listed == Listed::Yes => Action::Relist,
            _ => Action::List,
        };
        self.change_status(|status| status.begin(now, action, reason));
    }

    /// Takes the next frame of the answer. `None` means that it has no more.
    pub async fn take(&mut self, answer: &mut Answer) -> Result<Option<FrameEffect>, Failure> {
        let is_list = !self.is_watching();
        // A relist keeps the cached copy of an object that has not changed.
        let cached: Option<&Lister> = (is_list && self.listed != Listed::Never).then(|| self.outlets.queue.cache());
        let Some(frame) = answer.next(&self.encoding, cached, is_list).await else { return Ok(None) };
        let frame = frame?;
        let now = self.clock.now();
        self.outlets.status.lock().heard_at = Some(now);
        let progress = if is_list { self.take_of_list(frame, now) } else { self.take_of_watch(frame, now) };
        progress.map(Some)
    }

    fn take_of_list(&mut self, frame: Frame<Encoded>, now: Duration) -> Result<FrameEffect, Failure> {
        match frame {
            Frame::Item(encoded) | Frame::Event(Change::Added | Change::Modified, encoded) => {
                let object = self.accept(encoded)?;
                self.outlets.status.lock().arriving.extend(object);
            }
            Frame::Event(Change::Deleted, encoded) => {
                let Some((gone, _)) = self.accept_delete(encoded)? else { return Ok(FrameEffect::Nothing) };
                self.outlets.status.lock().arriving.retain(|object| object.key() != gone.key());
            }
            Frame::PageEnd { next: Some(token), remaining, .. } => {
                self.outlets.status.lock().expect_more(remaining);
                return Ok(FrameEffect::MorePages(token));
            }
            Frame::PageEnd { version, next: None, .. } => {
                self.complete_list(now, &version);
                return Ok(FrameEffect::Listed(version));
            }
            Frame::Bookmark { version, ends_list: true } => {
                self.complete_list(now, &version);
                self.begin(Verb::Watch, Reason::Listed);
                self.change_status(Status::now_watching);
                return Ok(FrameEffect::Streamed(version));
            }
            Frame::Opened | Frame::Bookmark { .. } => {}
        }
        Ok(FrameEffect::Nothing)
    }

    fn take_of_watch(&mut self, frame: Frame<Encoded>, now: Duration) -> Result<FrameEffect, Failure> {
        let delta = match frame {
            Frame::Event(Change::Added, encoded) => self.accept(encoded)?.map(Delta::Added),
            Frame::Event(Change::Modified, encoded) => self.accept(encoded)?.map(Delta::Updated),
            Frame::Event(Change::Deleted, encoded) => {
                self.accept_delete(encoded)?.map(|(object, tombstone)| Delta::Deleted { object, tombstone })
            }
            Frame::Bookmark { version, .. } => Some(Delta::Bookmark(version)),
            Frame::Opened => {
                self.change_status(Status::now_watching);
                return Ok(FrameEffect::Accepted);
            }
            Frame::Item(_) | Frame::PageEnd { .. } => None,
        };
        let Some(delta) = delta else { return Ok(FrameEffect::Nothing) };
        let version = delta.version().to_owned();
        self.outlets.status.lock().advanced(now, &version, delta.object().is_some());
        self.landmarks.note(&delta);
        self.outlets.queue.push(delta);
        self.outlets.revision.advance();
        if let AnswerKind::Watch { heard, .. } = &mut self.reading {
            *heard = true;
        }
        Ok(FrameEffect::Advanced(version))
    }

    /// The object, unless it cannot be cached. Only one that is not even JSON ends the answer.
    fn accept(&self, encoded: Encoded) -> Result<Option<Object>, Failure> {
        match encoded.map_err(|refused| refused.error) {
            Ok(object) => Ok(Some(object)),
            Err(error @ ObjectError::Unreadable(_)) => Err(Failure::caused_by(FailureKind::Unreadable, error)),
            Err(error) => {
                let error = self.report("read", &Failure::caused_by(FailureKind::Skipped, error));
                self.change_status(|status| status.skipped(&error));
                Ok(None)
            }
        }
    }

    /// A deleted object, and whether it is a tombstone. A body that cannot be cached must not keep its object in the
    /// cache, so then the object's name stands in, and handlers get the last state that was cached.
    fn accept_delete(&self, encoded: Encoded) -> Result<Option<(Object, bool)>, Failure> {
        let identity = encoded.as_ref().err().and_then(|Refused { identity, .. }| identity.clone());
        Ok(match self.accept(encoded)? {
            Some(object) => Some((object, false)),
            None => identity.map(|identity| (identity, true)),
        })
    }

    fn complete_list(&mut self, now: Duration, version: &str) {
        let before = std::mem::replace(&mut self.listed, Listed::Yes);
        let objects = self.change_status(|status| status.complete_list(now, version, before == Listed::Yes));
        if before == Listed::BeforeAStop {
            self.delete_recreated(&objects);
        }
        self.landmarks = Landmarks::of_a_list(&objects);
        self.outlets.queue.replace(objects, version.to_owned());
    }

    /// An informer that starts anew never takes a new object for an update of an older one with the same name.
    fn delete_recreated(&self, listed: &[Object]) {
        let queue = &self.outlets.queue;
        for new in listed {
            if let Some(object) = queue.cache().get(new.key()).filter(|old| old.uid() != new.uid()) {
                queue.push(Delta::Deleted { object, tombstone: true });
            }
        }
    }

    /// Notes that the answer ended, with a failure or cleanly, and drops any half of a list.
    pub fn end(&mut self, failure: Option<Failure>) {
        let now = self.clock.now();
        let too_soon = || Failure::new(FailureKind::Cut, "the server ended the answer at once");
        let error = match self.reading {
            // A LIST follows a failed streaming list, and only its failure is worth a word.
            AnswerKind::Stream => None,
            AnswerKind::List => Some(self.report("list", &failure.unwrap_or_else(too_soon))),
            AnswerKind::Watch { since, heard } => {
                let is_short = !heard && now < since + SHORT_WATCH;
                failure.or_else(|| is_short.then(too_soon)).map(|failure| self.report("watch", &failure))
            }
        };
        // It is freed outside the lock.
        let _half_a_list = self.change_status(|status| status.end(error));
    }

    /// Notes a pause before the next request, and when that will be made, if the feeder knows.
    pub fn back_off(&self, until: Option<Duration>) {
        self.change_status(|status| status.back_off(until));
    }

    /// Notes that nothing is being read. The cache stays, and a later list brings it up to date.
    pub fn stop(&mut self) {
        if self.listed == Listed::Yes {
            self.listed = Listed::BeforeAStop;
        }
        self.change_status(Status::stop);
    }

    /// Waits while the queue is full.
    pub async fn wait_for_room(&self) {
        if self.outlets.queue.is_full() {
            let before = self.change_status(|status| status.enter(ReflectorState::HeldBack));
            self.outlets.queue.room().await;
            self.change_status(|status| status.enter(before));
        }
    }

    fn change_status<T>(&self, change: impl FnOnce(&mut Status) -> T) -> T {
        let result = change(&mut self.outlets.status.lock());
        self.outlets.revision.advance();
        result
    }

    fn report(&self, verb: &str, failure: &Failure) -> WatchError {
        let error = WatchError::new(verb, &self.scope, failure);
        if let Err(panic) = contain(|| (self.outlets.on_error)(&error)) {
            tracing::error!("the watch-error handler {panic}");
        }
        error
    }
}

impl Drop for Intake {
    fn drop(&mut self) {
        self.stop();
    }
}
