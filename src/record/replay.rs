//! A recording that plays through informers.

use std::time::Duration;

use super::error::{RecordingError, RecordingErrorKind};
use super::player::Player;
use super::recording::Recording;
use crate::informer::{Factory, Informer, Options};
use crate::object::Scope;
use crate::support::clock::Clock;
use crate::support::debug_as_handle;

/// A recording that plays through a factory of its own.
///
/// Where a recorded informer was stopped, the one that replays it stops too, and keeps its cache. If that scope was
/// watched again, it lists again.
#[derive(Clone)]
pub struct Replay {
    factory: Factory,
    recording: Recording,
    player: Player,
}

debug_as_handle!(Replay, path: |own| &own.recording.path);

impl Recording {
    /// Starts the recording's clock, on the current tokio runtime. After the last record, watches stay open and quiet.
    pub fn play(&self) -> Replay {
        let clock = Clock::starting_at(self.started);
        let player = Player::new(self.clone(), clock.clone());
        Replay { factory: Factory::fed_by(player.clone(), clock), recording: self.clone(), player }
    }
}

impl Replay {
    /// The factory, to start and to inspect.
    pub fn factory(&self) -> &Factory {
        &self.factory
    }

    /// The informer of one of the recording's scopes; the same one, if it is asked for again. The scope and the list
    /// mode come from the recording.
    pub fn informer(&self, scope: &Scope, options: Options) -> Result<Informer, RecordingError> {
        let Recording { path, contents, .. } = &self.recording;
        if contents.position_of_scope(scope).is_none() {
            let problem = format!("it does not hold {scope}");
            return Err(RecordingError::unplayable(RecordingErrorKind::NotRecorded, path, &problem));
        }
        path.metadata().map_err(|error| RecordingError::unreadable(path, error))?;
        Ok(self.factory.dynamic(scope.resource.clone(), options.within(scope.clone())))
    }

    /// When the next record is due, on the factory's clock; none once every informer has had all of its own.
    pub fn next_due(&self) -> Option<Duration> {
        self.player.next_due()
    }
}
