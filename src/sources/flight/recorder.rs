//! Writing a program's past: always to memory, and to a file as well while it is being recorded.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use kinformer_go_informers::Reply;
use kinformer_go_informers::survey::Survey;
use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;

use super::contents::Contents;
use super::entry::{
    ANSWERS, CHECKPOINTS, Checkpoint, Description, Entry, MARKS, Mark, RELEASE, Sight, SurveyEntry, survey_in,
};
use super::log::{Chunk, Log, Place};
use crate::inspect::api::{Capability, InspectError, InspectErrorKind, Snapshot};
use crate::record::RecordingError;
use crate::record::format::{LONGEST_LINE, RecordLine};
use crate::record::writer::Writer;
use crate::sources::cluster_view::HeardChanges;
use crate::support::debug_as_handle;

/// A chunk ends when its snapshots have had this many informers, listeners and controllers in all, which is what
/// playing it costs.
const MOST_WORK: usize = 100_000;
/// What a snapshot costs beside those.
const WORK_OF_A_SNAPSHOT: usize = 60;
/// The budget is to hold about this many chunks, unless they would be smaller than this.
const CHUNKS_IN_THE_BUDGET: usize = 4;
const SMALLEST_CHUNK: usize = 128 << 10;
const COMPRESSION: i32 = 3;
const BETWEEN_LEVELS: Duration = Duration::from_secs(1);

type FileWriter = Writer<Option<Vec<u8>>>;

/// Keeps the past of an attached program, and can save it to a file. It never has a Secret's values. Clones share one
/// past, which goes on from one [`Attach`](crate::sources::Attach) to the next.
#[derive(Clone)]
pub struct FlightRecorder {
    tape: Arc<Mutex<Tape>>,
    pub(crate) log: Arc<Mutex<Log>>,
    pub(crate) started: Instant,
    /// The date of `started`, as the time since 1970.
    pub(crate) zero: Duration,
}

debug_as_handle!(FlightRecorder);

/// A file that a [`FlightRecorder`] is writing to.
#[derive(Clone)]
pub struct ProgramRecording {
    tape: Arc<Mutex<Tape>>,
    file: Arc<FileWriter>,
}

debug_as_handle!(ProgramRecording);

/// What turns a reader's replies into snapshots. Each chunk begins with a copy of it, as a checkpoint.
pub(crate) trait Follower: Default + Serialize {
    /// What the reader has told only once, as entries for a chunk that begins now.
    fn restated(&self) -> Vec<Entry>;

    /// Takes the reply to a survey, with what the cluster and the program's metrics have said since the last one.
    fn follow(&mut self, reply: Reply, heard: HeardChanges, metrics: Snapshot) -> Result<Snapshot, InspectError>;
}

/// The writing end.
pub(crate) struct Tape {
    pub contents: Contents,
    started: Instant,
    budget: usize,
    log: Arc<Mutex<Log>>,
    /// None before the first snapshot.
    chunk: Option<OpenChunk>,
    file: Option<Arc<FileWriter>>,
    is_held: bool,
    /// The reader is another one, and has not answered yet.
    has_a_new_reader: bool,
}

struct OpenChunk {
    /// The frame that is being written. The end of a file ends one, and the chunk goes on in the next.
    packed: Option<zstd::Encoder<'static, Vec<u8>>>,
    /// Its compressed size so far, and that of its beginning.
    bytes: usize,
    head_bytes: usize,
    work: usize,
    last_survey: Option<Survey>,
    last_level: Option<(Duration, usize)>,
}

impl FlightRecorder {
    /// It keeps about `budget` bytes in memory, and always the last state.
    pub fn new(budget: usize) -> Self {
        let (started, log) = (Instant::now(), Arc::<Mutex<Log>>::default());
        let zero = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let contents = Contents::default();
        let tape = Tape {
            contents,
            started,
            budget,
            log: log.clone(),
            chunk: None,
            file: None,
            is_held: false,
            has_a_new_reader: false,
        };
        Self { tape: Arc::new(Mutex::new(tape)), log, started, zero }
    }

    /// Creates a file that only its owner can read, and that must not exist. It begins with what has been kept.
    pub fn record_to(&self, path: &Path, description: Description) -> Result<ProgramRecording, RecordingError> {
        let file = Arc::new(Writer::of_bytes(path)?);
        let mut tape = self.tape.lock();
        tape.flush();
        let start = Mark::Start { date_ms: self.zero.as_millis() as u64, description };
        file.push(Some(alone(Duration::ZERO, &start)));
        tape.log.lock().chunks.iter().for_each(|chunk| file.push(Some(chunk.place.bytes_in_memory().to_vec())));
        tape.file = Some(file.clone());
        Ok(ProgramRecording { tape: self.tape.clone(), file })
    }

    /// From now on, the source keeps giving the snapshot that it has, which is then the last one of the recording too.
    pub fn hold(&self) {
        self.tape.lock().is_held = true;
    }

    /// Notes that the program has ended for good, and how.
    pub fn end(&self, words: &str) {
        let mut tape = self.tape.lock();
        tape.lose(&InspectErrorKind::Ended.error(words));
        tape.is_held = true;
    }

    /// For a new snapshot; none once it is held.
    pub(crate) fn running(&self) -> Option<MutexGuard<'_, Tape>> {
        Some(self.tape.lock()).filter(|tape| !tape.is_held)
    }

    pub(crate) fn tape(&self) -> MutexGuard<'_, Tape> {
        self.tape.lock()
    }
}

impl ProgramRecording {
    /// Why the recording has stopped, if it has.
    pub fn failure(&self) -> Option<RecordingError> {
        self.file.failure()
    }

    /// Marks the end, and blocks until all is on the disk. A file without that mark opens with a warning.
    pub fn finish(&self) -> Result<(), RecordingError> {
        let mut tape = self.tape.lock();
        if tape.file.as_ref().is_some_and(|file| Arc::ptr_eq(file, &self.file)) {
            tape.end_the_frame();
            tape.file = None;
            self.file.push(Some(alone(tape.now(), &Mark::End)));
            self.file.push(None);
        }
        drop(tape);
        self.file.join();
        self.failure().map_or(Ok(()), Err)
    }
}

impl Tape {
    /// In whole milliseconds, as the file has it.
    fn now(&self) -> Duration {
        Duration::from_millis(self.started.elapsed().as_millis() as u64)
    }

    /// What follows is from another reader, with a new tracker.
    pub fn change_the_reader(&mut self) {
        self.has_a_new_reader = true;
    }

    /// Gives a reply to the tracker, and records it.
    pub fn survey(
        &mut self,
        tracker: &mut impl Follower,
        reply: Reply,
        heard: HeardChanges,
        metrics: Snapshot,
    ) -> Result<Snapshot, InspectError> {
        let at = self.now();
        let survey = survey_in(&reply).cloned();
        if survey.is_some() || self.chunk.is_none() || self.has_a_new_reader {
            self.begin_a_chunk_if_due(at, tracker);
        }
        let metrics = Snapshot { now: Duration::ZERO, date: Duration::ZERO, ..metrics };
        if *self.contents.metrics != metrics {
            self.note_at(at, &Entry::Metrics(Arc::new(metrics.clone())));
        }
        let earlier = self.chunk.as_mut().and_then(|chunk| std::mem::replace(&mut chunk.last_survey, survey));
        self.note_at(at, &Entry::Survey(Box::new(SurveyEntry::new(reply.clone(), heard.clone(), earlier.as_ref()))));
        let outcome = tracker.follow(reply, heard, metrics);
        self.conclude(at, outcome.as_ref());
        outcome
    }

    /// Records a snapshot of a program whose memory is not read, or why there is none.
    pub(crate) fn figures<F: Follower>(&mut self, outcome: Result<Snapshot, InspectError>) {
        let (at, outcome) = (self.now(), outcome.map(Arc::new));
        if let Ok(snapshot) = &outcome {
            self.begin_a_chunk_if_due(at, &F::default());
            self.note_at(at, &Entry::Figures(snapshot.clone()));
        }
        self.conclude(at, outcome.as_deref());
    }

    pub fn note(&mut self, entry: &Entry) {
        self.note_at(self.now(), entry);
    }

    /// `keys` are in order.
    pub fn keys<'a>(&mut self, informer: &str, keys: impl Iterator<Item = &'a Arc<str>>) {
        self.contents.key_changes(informer, keys).iter().for_each(|entry| self.note(entry));
    }

    /// For a cache that has become too large to be kept.
    pub fn forget(&mut self, informer: &str) {
        if self.contents.keys(informer).is_some() {
            self.note(&Entry::TooLarge { informer: informer.to_owned() });
        }
    }

    pub fn buckets(&mut self, informer: &str, index: &str, sizes: &BTreeMap<String, usize>) {
        self.contents.bucket_changes(informer, index, sizes).iter().for_each(|entry| self.note(entry));
    }

    /// One that is the same as the last is left out.
    pub fn sight(&mut self, sight: Sight) {
        if self.contents.find(|known| (*known == sight).then_some(())).is_none() {
            self.note(&Entry::Sight { read_ms: self.now().as_millis() as u64, sight: Arc::new(sight) });
        }
    }

    fn note_at(&mut self, at: Duration, entry: &Entry) {
        self.contents.apply(entry);
        self.write(ANSWERS, at, entry);
    }

    fn conclude(&mut self, at: Duration, outcome: Result<&Snapshot, &InspectError>) {
        let snapshot = match outcome {
            Ok(snapshot) => snapshot,
            Err(error) => return self.lose(error),
        };
        self.contents.keep_to(snapshot);
        if self.log.lock().outage().is_some() {
            self.mark(at, &Mark::Found);
        }
        let findings = snapshot.findings.len() + self.contents.cluster.as_ref().map_or(0, |view| view.findings.len());
        if let Some(chunk) = &mut self.chunk {
            let listeners: usize = snapshot.informers.iter().map(|informer| informer.listeners.len()).sum();
            chunk.work += WORK_OF_A_SNAPSHOT + snapshot.informers.len() + listeners + snapshot.controllers.len();
            if chunk.last_level.is_none_or(|(then, found)| then + BETWEEN_LEVELS <= at || found != findings) {
                chunk.last_level = Some((at, findings));
                self.mark(at, &Mark::Level(level(snapshot), findings));
            }
        }
        self.flush();
    }

    fn lose(&mut self, error: &InspectError) {
        let (words, has_exited) = (error.to_string(), error.kind() == InspectErrorKind::Ended);
        if self.log.lock().outage().is_none_or(|outage| outage.words != words) {
            self.mark(self.now(), &Mark::Lost { words, has_exited });
        }
        self.flush();
    }

    fn mark(&mut self, at: Duration, mark: &Mark) {
        self.log.lock().mark(at, mark);
        self.write(MARKS, at, mark);
    }

    #[cfg(test)]
    pub(crate) fn fill_the_chunk(&mut self) {
        self.chunk.iter_mut().for_each(|chunk| chunk.work = MOST_WORK);
    }

    fn begin_a_chunk_if_due(&mut self, at: Duration, tracker: &impl Follower) {
        let is_full = |chunk: &OpenChunk| {
            let largest = (self.budget / CHUNKS_IN_THE_BUDGET).max(SMALLEST_CHUNK).max(2 * chunk.head_bytes);
            chunk.work >= MOST_WORK || chunk.bytes >= largest
        };
        if !self.has_a_new_reader && !self.chunk.as_ref().is_none_or(is_full) {
            return;
        }
        self.end_the_frame();
        self.log.lock().chunks.push_back(Chunk { start: at, place: Place::Memory(Arc::default()), checkpoint: None });
        self.chunk =
            Some(OpenChunk { packed: None, bytes: 0, head_bytes: 0, work: 0, last_survey: None, last_level: None });
        self.write(MARKS, at, &Mark::Chunk);
        if let Ok(saved) = serde_json::value::to_raw_value(tracker) {
            self.write(CHECKPOINTS, at, &Checkpoint { release: RELEASE.to_owned(), tracker: saved });
        }
        if std::mem::take(&mut self.has_a_new_reader) {
            self.note_at(at, &Entry::NewReader);
        }
        for entry in tracker.restated().into_iter().chain(self.contents.restated()) {
            self.write(ANSWERS, at, &entry);
        }
        self.flush();
        self.chunk.iter_mut().for_each(|chunk| chunk.head_bytes = chunk.bytes);
    }

    /// A line that a reader would refuse for its length is left out.
    fn write(&mut self, stream: usize, at: Duration, record: &impl Serialize) {
        let json = RecordLine { stream, at, record }.to_json().ok().filter(|json| (json.len() as u64) < LONGEST_LINE);
        if let Some((chunk, json)) = self.chunk.as_mut().zip(json) {
            chunk.packed.get_or_insert_with(encoder).write_all(&json).expect(IN_MEMORY);
            self.log.lock().last = at;
        }
    }

    /// Passes on all that has been written, so that a crash loses none of it.
    pub fn flush(&mut self) {
        let Some(packed) = self.chunk.as_mut().and_then(|chunk| chunk.packed.as_mut()) else { return };
        packed.flush().expect(IN_MEMORY);
        let bytes = std::mem::take(packed.get_mut());
        self.pass_on(bytes);
    }

    fn end_the_frame(&mut self) {
        if let Some(packed) = self.chunk.as_mut().and_then(|chunk| chunk.packed.take()) {
            self.pass_on(packed.finish().expect(IN_MEMORY));
        }
    }

    fn pass_on(&mut self, bytes: Vec<u8>) {
        let mut log = self.log.lock();
        if let Some(Chunk { place: Place::Memory(kept), .. }) = log.chunks.back_mut() {
            Arc::make_mut(kept).extend_from_slice(&bytes);
        }
        log.trim(self.budget);
        self.chunk.iter_mut().for_each(|chunk| chunk.bytes += bytes.len());
        self.file.iter().for_each(|file| file.push(Some(bytes.clone())));
    }
}

const IN_MEMORY: &str = "compressing to memory does not fail";

fn encoder() -> zstd::Encoder<'static, Vec<u8>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), COMPRESSION).expect(IN_MEMORY);
    encoder.include_checksum(true).expect(IN_MEMORY);
    encoder
}

/// A mark in a frame of its own.
fn alone(at: Duration, mark: &Mark) -> Vec<u8> {
    let mut packed = encoder();
    packed.write_all(&RecordLine { stream: MARKS, at, record: mark }.to_json().expect(IN_MEMORY)).expect(IN_MEMORY);
    packed.finish().expect(IN_MEMORY)
}

/// What the timeline charts: the events of a second or, where they are not counted, all that waits.
fn level(snapshot: &Snapshot) -> f64 {
    let informers = snapshot.informers.iter();
    if snapshot.capabilities.lacks(Capability::WatchHistory) {
        let backlogs = informers.flat_map(|one| &one.listeners).map(|listener| listener.backlog);
        backlogs.chain(snapshot.controllers.iter().filter_map(|one| one.depth)).map(|length| length as f64).sum()
    } else {
        informers.filter_map(|one| one.reflector.events.history.last()).map(|events| *events as f64).sum()
    }
}
