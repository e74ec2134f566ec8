//! Replaying the recording of an attached program. Its present is wherever it has been played or moved to.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use kinformer::Clock;
use kinformer::inspect::{Capability, Command, Document, InspectError, Page, Query, Snapshot, Source};
use kinformer::sources::ProgramPast;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::time::Time;
use super::{Session, SourceInfo, SourceKind};
use crate::cli::{Flags, Speed};
use crate::term::text;
use crate::usage::Usage;

/// How often it looks whether it has been played to its end.
const TICK: Duration = Duration::from_millis(100);

pub(super) struct Playback {
    past: ProgramPast,
    /// The virtual clock that it plays by. A dump has none.
    clock: Option<Clock>,
    /// The moment that it was last moved to, and what the clock read then.
    anchor: Mutex<(Duration, Duration)>,
    /// That of the last snapshot, with which the lists go.
    shown: Mutex<(Duration, Arc<dyn Source>)>,
}

impl Session {
    /// It opens at its end, where the last state is, unless a speed is asked for.
    pub async fn of_a_recorded_program(
        path: &Path,
        flags: &Flags,
        types: &[String],
        is_explorer: bool,
    ) -> Result<Self> {
        let others = Flags { replay: None, speed: None, at: None, ..flags.clone() };
        if let Some(word) = others.local_one().or(types.first().map(String::as_str)) {
            return Err(Usage(format!(
                "{word} does not apply to the recording of a program, which has its own informers"
            ))
            .into());
        }
        let past = ProgramPast::open(path).map_err(|error| Usage(error.to_string()))?;
        let length = past.reach().end;
        let start = if is_explorer && flags.speed.is_some() { Duration::ZERO } else { length };
        let unplayable = |error| Usage(format!("cannot replay {}: {error}", path.display()));
        // To spare a dump one jump, it goes straight to its own moment.
        let first = flags.at.and_then(|when| when.within(past.zero(), length)).unwrap_or(start);
        let shown = past.at(first).await.map_err(unplayable)?;
        let description = past.description().cloned().unwrap_or_default();
        let time = is_explorer.then(|| Time::new(flags.speed.unwrap_or(Speed(1.0)))).transpose()?.map(Arc::new);
        let runtime = time.as_ref().map_or_else(Handle::current, |time| time.runtime.clone());
        let about = SourceInfo {
            kind: SourceKind::Replay,
            place: description.source,
            scope: description.scope,
            kubernetes: description.kubernetes,
            length: Some(length),
            is_another_program: true,
            charts_backlog: shown.snapshot().await?.capabilities.lacks(Capability::WatchHistory),
            warning: (!past.is_complete()).then(|| {
                format!(
                    "{} is cut off or damaged; it plays up to its last whole record, at {}",
                    path.display(),
                    text::time(length)
                )
            }),
            time,
            ..SourceInfo::default()
        };
        let _entered = runtime.enter();
        let clock = is_explorer.then(Clock::new);
        let playback = Arc::new(Playback {
            past: past.clone(),
            clock,
            anchor: Mutex::new((first, Duration::ZERO)),
            shown: Mutex::new((first, shown)),
        });
        let session =
            Self { program_past: Some(past), playback: Some(playback.clone()), ..Self::new(playback, about, None) };
        if start == length {
            session.hold_time();
        }
        Ok(session)
    }

    /// Pauses a playback whenever it reaches its end. It never returns.
    pub(super) async fn rest_at_the_end(&self, playback: &Playback) {
        loop {
            tokio::time::sleep(TICK).await;
            if playback.now() == playback.past.reach().end {
                self.about.time.iter().for_each(|time| time.come_to_rest());
            }
        }
    }
}

impl Playback {
    pub fn now(&self) -> Duration {
        let (moment, then) = *self.anchor.lock();
        (moment + self.reading().saturating_sub(then)).min(self.past.reach().end)
    }

    pub async fn move_to(&self, moment: Duration) -> Result<(), InspectError> {
        self.show(moment).await?;
        *self.anchor.lock() = (moment, self.reading());
        Ok(())
    }

    fn reading(&self) -> Duration {
        self.clock.as_ref().map(Clock::now).unwrap_or_default()
    }

    async fn show(&self, moment: Duration) -> Result<(), InspectError> {
        if self.shown.lock().0 != moment {
            let source = self.past.at(moment).await?;
            *self.shown.lock() = (moment, source);
        }
        Ok(())
    }

    fn source(&self) -> Arc<dyn Source> {
        self.shown.lock().1.clone()
    }
}

impl Source for Playback {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, InspectError>> {
        async {
            self.show(self.now()).await?;
            self.source().snapshot().await
        }
        .boxed()
    }

    fn page(&self, query: Query) -> BoxFuture<'_, Result<Page, InspectError>> {
        async { self.source().page(query).await }.boxed()
    }

    fn document(&self, informer: String, document: Document) -> BoxFuture<'_, Result<String, InspectError>> {
        async { self.source().document(informer, document).await }.boxed()
    }

    fn command(&self, informer: String, command: Command) -> BoxFuture<'_, Result<String, InspectError>> {
        async { self.source().command(informer, command).await }.boxed()
    }
}
