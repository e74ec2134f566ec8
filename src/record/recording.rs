//! Opening a recording: what it holds, and whether it is whole.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::error::{RecordingError, RecordingErrorKind};
use super::format::{LineReader, Record};
use crate::object::{Scope, ScopeId};

/// A later start, in milliseconds since 1970, could overflow a date.
pub(crate) const LATEST_START: u64 = 127_206_028_800_000;

/// A recording that has been checked. Its content stays in the file.
#[derive(Clone, Debug)]
pub struct Recording {
    pub(super) path: PathBuf,
    pub(super) started: SystemTime,
    pub(super) contents: Arc<Contents>,
    source: String,
    length: Duration,
    complete: bool,
}

/// A scope that was watched, stopped and watched again is in the file as several streams, and here once.
#[derive(Debug, Default)]
pub(super) struct Contents {
    /// Of the format.
    pub version: u32,
    scopes: Vec<Scope>,
    positions: HashMap<ScopeId, usize>,
    /// For each stream from number 1, the position of its scope.
    streams: Vec<usize>,
    /// How many watch events each second has, where it has any.
    events: BTreeMap<u64, u64>,
}

impl Contents {
    fn add_stream(&mut self, scope: Scope) {
        let position = *self.positions.entry(scope.id()).or_insert(self.scopes.len());
        if position == self.scopes.len() {
            self.scopes.push(scope);
        }
        self.streams.push(position);
    }

    pub fn position_of_scope(&self, scope: &Scope) -> Option<usize> {
        self.positions.get(&scope.id()).copied()
    }

    pub fn position_of_stream(&self, stream: usize) -> Option<usize> {
        self.streams.get(stream.checked_sub(1)?).copied()
    }
}

impl Recording {
    /// Reads the file through once. One that was cut off or damaged opens up to its last whole record.
    pub fn open(path: &Path) -> Result<Self, RecordingError> {
        let unfit = |problem: &str| RecordingError::unplayable(RecordingErrorKind::Format, path, problem);
        let (mut reader, version) = LineReader::open(path)?;
        let Some(Record::Start { date_ms, source }) = reader.next(|_| true).map(|line| line.record) else {
            return Err(unfit(
                reader.past_a_limit.as_deref().unwrap_or("it is cut off or damaged before its first record"),
            ));
        };
        if date_ms > LATEST_START {
            return Err(unfit("its start is past the limit of the year 6000"));
        }
        let mut contents = Contents { version, ..Contents::default() };
        let mut length = Duration::ZERO;
        let mut complete = false;
        while let Some(line) = reader.next(|_| true) {
            length = length.max(line.at);

            match line.record {
                Record::Scope(scope) if line.stream == contents.streams.len() + 1 => contents.add_stream(*scope),
                Record::Event(..) => *contents.events.entry(line.at.as_secs()).or_default() += 1,
                Record::End => complete = true,
                _ => {}
            }
        }
        if let Some(limit) = &reader.past_a_limit {
            return Err(unfit(limit));
        }
        let started = UNIX_EPOCH + Duration::from_millis(date_ms);
        Ok(Self { path: path.to_owned(), started, contents: Arc::new(contents), source, length, complete })
    }

    /// What was recorded, in the recorder's words.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The time from its start to its last record.
    pub fn length(&self) -> Duration {
        self.length
    }

    /// How many watch events it has in these seconds from its start.
    pub fn events_in(&self, seconds: Range<u64>) -> u64 {
        self.contents.events.range(seconds.start.min(seconds.end)..seconds.end).map(|(_, events)| events).sum()
    }

    /// False if it was cut off or damaged.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// What its informers listed and watched, each scope once.
    pub fn scopes(&self) -> impl Iterator<Item = &Scope> {
        self.contents.scopes.iter()
    }
}
