//! One scope's lines of a recording, played into an informer's intake.

use std::time::Duration;

use futures::StreamExt;

use super::format::{Record, RecordLine};
use crate::cluster::{Failure, FailureKind, Frame, Verb};
use crate::intake::{Answer, FrameEffect, Intake, Reason};

/// The shortest time that a reflector with the usual settings waits for a list.
const LEAST_PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Track {
    intake: Intake,
    /// Version 1 of the format does not, so there a stop is inferred from the request that follows it.
    notes_stops: bool,
    /// The stream that is being played. A later informer of the same scope takes over from an earlier one.
    stream: usize,
    /// When its last line came.
    heard_at: Duration,
    phase: TrackState,
}

#[derive(Clone, Copy)]
enum TrackState {
    /// An answer is arriving.
    Open { verb: Verb, is_later_page: bool },
    /// The next request will be made for this reason. `resumes` says that a reflector would make it a watch.
    Between { reason: Reason, resumes: bool },
}

const NOT_STARTED: TrackState = TrackState::Between { reason: Reason::Start, resumes: false };

impl Track {
    pub fn new(intake: Intake, format_version: u32) -> Self {
        Self { intake, notes_stops: format_version > 1, stream: 0, heard_at: Duration::ZERO, phase: NOT_STARTED }
    }

    pub async fn play(&mut self, line: RecordLine) {
        if line.stream < self.stream {
            return;
        } else if line.stream > self.stream {
            self.stream = line.stream;
            self.stop();
        }
        match line.record {
            Record::Request(verb) => self.request(verb, line.at),
            Record::Stopped => self.stop(),
            Record::Closed => self.end(None),
            record => {
                if let Some(frame) = record.into_frame() {
                    self.take(frame).await;
                }
            }
        }
        self.heard_at = line.at;
    }

    fn request(&mut self, verb: Verb, at: Duration) {
        if !self.notes_stops && self.follows_a_stop(verb, at) {
            self.stop();
        }
        // An answer with no end of its own is one that the recorded reflector gave up on.
        self.end(Some(Failure::new(FailureKind::Silent, "nothing came before the deadline")));
        if let TrackState::Between { reason, .. } = self.phase {
            self.intake.begin(verb, reason);
            self.phase = TrackState::Open { verb, is_later_page: reason == Reason::NextPage };
        }
    }

    /// Whether no running reflector would have made this request now.
    fn follows_a_stop(&self, verb: Verb, at: Duration) -> bool {
        match self.phase {
            TrackState::Open { verb: Verb::Watch, .. } | TrackState::Between { resumes: true, .. } => {
                verb != Verb::Watch
            }
            TrackState::Open { .. } => at < self.heard_at + LEAST_PATIENCE,
            TrackState::Between { resumes: false, .. } => false,
        }
    }

    async fn take(&mut self, frame: Result<Frame, Failure>) {
        if !matches!(self.phase, TrackState::Open { .. }) {
            return;
        }
        let mut answer = Answer::new(futures::stream::iter([frame]).boxed());
        match self.intake.take(&mut answer).await {
            Ok(Some(FrameEffect::MorePages(_))) => {
                self.phase = TrackState::Between { reason: Reason::NextPage, resumes: false }
            }
            Ok(Some(FrameEffect::Listed(_))) => {
                self.phase = TrackState::Between { reason: Reason::Listed, resumes: true }
            }
            Ok(Some(FrameEffect::Streamed(_))) => {
                self.phase = TrackState::Open { verb: Verb::Watch, is_later_page: false }
            }
            Ok(Some(FrameEffect::Advanced(_))) => self.intake.wait_for_room().await,
            Ok(Some(FrameEffect::Nothing | FrameEffect::Accepted) | None) => {}
            Err(failure) => self.end(Some(failure)),
        }
    }

    /// Ends the answer that is open, if one is.
    fn end(&mut self, failure: Option<Failure>) {
        let TrackState::Open { verb, is_later_page } = self.phase else { return };
        let kind = failure.as_ref().map(|failure| failure.kind);
        let reason = match verb {
            Verb::Stream => Reason::StreamFailed,
            Verb::List if is_later_page && kind.is_some_and(FailureKind::refuses_version) => Reason::TokenExpired,
            _ => kind.map_or(Reason::WatchClosed, Reason::Failed),
        };
        let resumes = verb == Verb::Watch && !kind.is_some_and(FailureKind::calls_for_relist);
        self.phase = TrackState::Between { reason, resumes };
        self.intake.end(failure);
        if kind.is_some() {
            self.intake.back_off(None);
        }
    }

    fn stop(&mut self) {
        self.intake.stop();
        self.phase = NOT_STARTED;
    }
}
