//! Writing a recording.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, UNIX_EPOCH};

use futures::StreamExt;
use parking_lot::Mutex;

use super::RecordingError;
use super::format::{Line, MAGIC, Record, VERSION, Verb};
use crate::reflector::{Frames, ListWatch, Request};
use crate::{Clock, FactoryBuilder, Scope};

/// Saves all that the informers of some factories read. Secret values are never saved. Clones share one file.
///
/// A disk that is slower than the cluster holds the reflectors back. One that fails ends only the recording.
#[derive(Clone)]
pub struct Recorder(Arc<Inner>);

struct Inner {
    clock: Clock,
    started: Duration,
    lines: SyncSender<Line>,
    scopes: Mutex<Vec<Scope>>,
    writer: Mutex<Option<JoinHandle<()>>>,
    failure: Arc<OnceLock<RecordingError>>,
}

impl Recorder {
    /// Creates a file that only its owner can read, and that must not exist. `source` says what is being recorded.
    pub fn create(path: &Path, source: &str, clock: Clock) -> Result<Self, RecordingError> {
        let name = path.display().to_string();
        let failed = move |error: io::Error| match error.kind() {
            io::ErrorKind::AlreadyExists => {
                RecordingError(format!("{name} exists; remove it, or record to another file"))
            }
            _ => RecordingError(format!("cannot write the recording {name}: {error}")),
        };
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create_new(true).open(path).map_err(&failed)?;
        let ((lines, waiting), failure) = (sync_channel(256), Arc::<OnceLock<RecordingError>>::default());
        let noted = failure.clone();
        let writer = std::thread::spawn(move || _ = write(file, &waiting).map_err(|error| noted.set(failed(error))));
        let date_ms = clock.date().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        let (started, scopes, writer) = (clock.now(), Mutex::default(), Mutex::new(Some(writer)));
        let recorder = Self(Arc::new(Inner { clock, started, lines, scopes, writer, failure }));
        recorder.note(0, Record::Start { date_ms, source: source.to_owned() });
        Ok(recorder)
    }

    /// Makes a factory's informers go into this recording.
    pub fn tap(&self, mut factory: FactoryBuilder) -> FactoryBuilder {
        factory.source = Arc::new(Tap { source: factory.source, recorder: self.clone() });
        factory
    }

    /// Why the recording has stopped, if it has.
    pub fn failure(&self) -> Option<RecordingError> {
        self.0.failure.get().cloned()
    }

    /// Marks the end, and waits until all is on the disk. A file without that mark opens with a warning.
    pub fn finish(&self) -> Result<(), RecordingError> {
        self.note(0, Record::End);
        self.0.writer.lock().take().map(JoinHandle::join);
        self.failure().map_or(Ok(()), Err)
    }

    fn note(&self, stream: usize, record: Record) {
        let at = self.0.clock.now().saturating_sub(self.0.started);
        // The writer is gone after the end, or after its failure.
        let _ = self.0.lines.send((stream, at.as_millis() as u64, record));
    }

    fn stream_of(&self, scope: &Scope) -> usize {
        let mut scopes = self.0.scopes.lock();
        scopes.iter().position(|known| known.is_same(scope)).map(|at| at + 1).unwrap_or_else(|| {
            scopes.push(scope.clone());
            self.note(scopes.len(), Record::Scope(scope.clone().into()));
            scopes.len()
        })
    }
}

/// Flushes whenever nothing waits, so that a crash loses next to nothing.
fn write(mut file: std::fs::File, lines: &Receiver<Line>) -> io::Result<()> {
    writeln!(file, "{MAGIC}{VERSION}")?;
    let mut packed = zstd::Encoder::new(file, 3)?;
    packed.include_checksum(true)?;
    while let Ok(first) = lines.recv() {
        for line in [first].into_iter().chain(lines.try_iter()) {
            let mut text = serde_json::to_vec(&line)?;
            text.push(b'\n');
            packed.write_all(&text)?;
            if matches!(line.2, Record::End) {
                return packed.finish()?.sync_all();
            }
        }
        packed.flush()?;
    }
    Ok(())
}

struct Tap {
    source: Arc<dyn ListWatch>,
    recorder: Recorder,
}

impl ListWatch for Tap {
    fn open(&self, scope: &Scope, request: &Request) -> Frames {
        let (recorder, is_secret) = (self.recorder.clone(), scope.resource.is_secret());
        let (stream, mut frames) = (recorder.stream_of(scope), self.source.open(scope, request));
        let verb = match request {
            Request::List { .. } => Verb::List,
            Request::Stream { .. } => Verb::Stream,
            Request::Watch { .. } => Verb::Watch,
        };
        recorder.note(stream, Record::Request(verb));
        let tapped = async_stream::stream! {
            while let Some(frame) = frames.next().await {
                recorder.note(stream, Record::of(frame.clone(), is_secret));
                yield frame;
            }
            recorder.note(stream, Record::Closed);
        };
        tapped.boxed()
    }
}
