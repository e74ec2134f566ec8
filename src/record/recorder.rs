//! Noting what each informer asks and hears, on its way from the server.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use futures::StreamExt;
use parking_lot::Mutex;

use super::error::RecordingError;
use super::format::{MOST_STREAMS, Record, RecordLine};
use super::writer::{DISK_PATIENCE, Writer, create};
use crate::cluster::{Frames, ListWatch, Request};
use crate::informer::FactoryBuilder;
use crate::object::Scope;
use crate::support::clock::Clock;
use crate::support::debug_as_handle;

/// Saves all that the informers of some factories read. Secret values are never saved. Clones share one file.
///
/// A disk that is slower than the cluster holds the reflectors back, but blocks no thread of the runtime. One that
/// fails, or takes nothing for 10 s, ends only the recording.
#[derive(Clone)]
pub struct Recorder(Arc<Inner>);

debug_as_handle!(Recorder);

struct Inner {
    clock: Clock,
    started: Duration,
    writer: Writer,
    /// How many informers have a stream.
    streams: Mutex<usize>,
}

impl Recorder {
    /// Creates a file that only its owner can read, and that must not exist. `source` says what is being recorded.
    pub fn create(path: &Path, source: &str, clock: Clock) -> Result<Self, RecordingError> {
        Ok(Self::start(Writer::start(create(path)?, path, DISK_PATIENCE), source, clock))
    }

    fn start(writer: Writer, source: &str, clock: Clock) -> Self {
        let date_ms = clock.date().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        let recorder = Self(Arc::new(Inner { started: clock.now(), clock, writer, streams: Mutex::new(0) }));
        recorder.note(0, Record::Start { date_ms, source: source.to_owned() });
        recorder
    }

    /// Makes a factory's informers go into this recording.
    pub fn tap(&self, factory: FactoryBuilder) -> FactoryBuilder {
        let recorder = self.clone();
        factory.intercept(move |scope, server| {
            Box::new(Tap { server, scope: scope.clone(), recorder: recorder.clone(), stream: OnceLock::new() })
        })
    }

    /// Why the recording has stopped, if it has.
    pub fn failure(&self) -> Option<RecordingError> {
        self.0.writer.failure()
    }

    /// Marks the end, and blocks until all is on the disk. A file without that mark opens with a warning.
    pub fn finish(&self) -> Result<(), RecordingError> {
        self.note(0, Record::End);
        self.0.writer.join();
        self.failure().map_or(Ok(()), Err)
    }

    pub(super) fn is_over(&self) -> bool {
        self.0.writer.is_over()
    }

    fn note(&self, stream: usize, record: Record) {
        let at = self.0.clock.now().saturating_sub(self.0.started);
        self.0.writer.push(RecordLine { stream, at, record });
    }

    fn new_stream(&self, scope: &Scope) -> usize {
        let mut streams = self.0.streams.lock();
        *streams += 1;
        if *streams > MOST_STREAMS {
            self.0.writer.fail(std::io::Error::other(format!("it has reached the limit of {MOST_STREAMS} informers")));
        }
        self.note(*streams, Record::Scope(scope.clone().into()));
        *streams
    }
}

/// Stands between one reflector and the server.
struct Tap {
    server: Box<dyn ListWatch>,
    scope: Scope,
    recorder: Recorder,
    /// Its stream's number, from its first request on.
    stream: OnceLock<usize>,
}

impl ListWatch for Tap {
    fn open(&self, request: &Request) -> Frames {
        let recorder = self.recorder.clone();
        let is_secret = self.scope.resource.is_secret();
        let stream = *self.stream.get_or_init(|| recorder.new_stream(&self.scope));
        let mut frames = self.server.open(request);
        recorder.note(stream, Record::Request(request.verb()));
        let tapped = async_stream::stream! {
            while let Some(frame) = frames.next().await {
                recorder.note(stream, Record::of(frame.clone(), is_secret));
                recorder.0.writer.room().await;
                yield frame;
            }
            recorder.note(stream, Record::Closed);
        };
        tapped.boxed()
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        if let Some(stream) = self.stream.get() {
            self.recorder.note(*stream, Record::Stopped);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io;
    use std::sync::mpsc;

    use super::*;
    use crate::record::writer::Disk;
    use crate::sim::Simulator;
    use crate::{Factory, Options, ResourceType};

    /// Takes nothing until the other end of the channel is dropped.
    struct Stalled(mpsc::Receiver<()>);

    impl io::Write for Stalled {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            let _ = self.0.recv();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    impl Disk for Stalled {
        fn sync(&self) -> io::Result<()> {
            Ok(())
        }
    }

    /// The runtime has one thread, so nothing would sync if the recorder blocked it.
    #[tokio::test(start_paused = true)]
    async fn a_stalled_disk_fails_the_recording_and_blocks_no_runtime_thread() {
        let server = Simulator::new();
        for name in 0..400 {
            server.put("cm", &format!("ns/{name}"), serde_json::json!({"data": {"a": "x".repeat(60_000)}})).unwrap();
        }
        let (_release, stall) = mpsc::channel();
        let writer = Writer::start(Stalled(stall), Path::new("slow.rec"), Duration::from_secs(2));
        let recorder = Recorder::start(writer, "test", Clock::new());
        let factory = recorder.tap(Factory::builder(server.client())).build();
        let informer = factory.dynamic(ResourceType::new("v1", "ConfigMap", "configmaps", true), Options::new());
        factory.start();
        factory.wait_for_sync(Duration::from_secs(5)).await.all().unwrap();
        assert_eq!(informer.lister().len(), 400);
        let failure = recorder.failure().expect("24 MB cannot all wait for the disk").to_string();
        assert_eq!(failure, "cannot write the recording slow.rec: the disk has taken nothing for 2s");
        assert!(recorder.finish().is_err());
    }
}
