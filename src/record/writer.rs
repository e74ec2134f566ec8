//! The thread that writes a recording. Handing it a line never blocks, and a disk that stalls fails the recording.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::error::RecordingError;
use super::format::{MAGIC, Record, RecordLine, VERSION};

/// With more bytes than this waiting for the disk, [`Writer::room`] holds the informers back.
const BUDGET: usize = 16 << 20;
/// How often somebody who waits for the disk checks whether it has stalled.
const CHECK: Duration = Duration::from_millis(100);

/// A disk that takes nothing for this long has failed.
pub(super) const DISK_PATIENCE: Duration = Duration::from_secs(10);

/// Creates a file that only its owner can read, and that must not exist.
pub(super) fn create(path: &Path) -> Result<File, RecordingError> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path).map_err(|error| RecordingError::unwritable(path, error))
}

/// Where a recording goes.
pub(crate) trait Disk: Write + Send + 'static {
    /// Returns once all that was written would survive a crash.
    fn sync(&self) -> io::Result<()>;
}

impl Disk for File {
    fn sync(&self) -> io::Result<()> {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::nlink(&self.metadata()?) == 0 {
            return Err(io::Error::other("another program has removed or replaced the file"));
        }
        self.sync_all()
    }
}

/// It takes lines, which it compresses, or else bytes that are compressed already.
pub(crate) struct Writer<T = RecordLine> {
    pieces: mpsc::Sender<T>,
    shared: Arc<Shared>,
}

struct Shared {
    path: PathBuf,
    /// One write that takes longer than this, in real time, is a stall.
    patience: Duration,
    progress: Mutex<Progress>,
    progressed: Condvar,
}

#[derive(Default)]
struct Progress {
    waiting_bytes: usize,
    writing_since: Option<Instant>,
    ended: bool,
    failure: Option<RecordingError>,
}

impl Writer {
    pub fn start(disk: impl Disk, path: &Path, patience: Duration) -> Self {
        Self::spawn(path, patience, move |shared, lines| shared.write_all(disk, lines))
    }

    pub fn push(&self, line: RecordLine) {
        self.send(line.weight(), line);
    }
}

/// `None` is the end.
#[cfg(feature = "tui")]
impl Writer<Option<Vec<u8>>> {
    /// Creates the file of a program's recording.
    pub fn of_bytes(path: &Path) -> Result<Self, RecordingError> {
        let mut disk = create(path)?;
        Ok(Self::spawn(path, DISK_PATIENCE, move |shared, pieces: &mpsc::Receiver<Option<Vec<u8>>>| {
            shared.timed(0, || writeln!(disk, "{MAGIC}{}", super::format::PROGRAM_VERSION))?;
            while let Ok(Some(bytes)) = pieces.recv() {
                shared.timed(bytes.len(), || disk.write_all(&bytes))?;
            }
            shared.timed(0, || disk.sync())
        }))
    }

    pub fn push(&self, bytes: Option<Vec<u8>>) {
        self.send(bytes.as_ref().map_or(0, Vec::len), bytes);
    }
}

impl<T: Send + 'static> Writer<T> {
    fn spawn(
        path: &Path,
        patience: Duration,
        write: impl FnOnce(&Shared, &mpsc::Receiver<T>) -> io::Result<()> + Send + 'static,
    ) -> Self {
        let (pieces, waiting) = mpsc::channel();
        let shared = Arc::new(Shared {
            path: path.to_owned(),
            patience,
            progress: Mutex::default(),
            progressed: Condvar::new(),
        });
        let own = shared.clone();
        std::thread::spawn(move || {
            if let Err(error) = write(&own, &waiting) {
                own.fail(error);
            }
            own.progress.lock().ended = true;
            own.progressed.notify_all();
        });
        Self { pieces, shared }
    }

    /// After the end, or a failure, the piece is dropped.
    fn send(&self, weight: usize, piece: T) {
        let mut progress = self.shared.progress.lock();
        if !self.shared.is_over(&mut progress) {
            progress.waiting_bytes += weight;
            let _ = self.pieces.send(piece);
        }
    }

    /// Waits while the disk is far behind, unless the recording fails.
    pub async fn room(&self) {
        let is_behind = {
            let mut progress = self.shared.progress.lock();
            progress.waiting_bytes > BUDGET && !self.shared.is_over(&mut progress)
        };
        if is_behind {
            let shared = self.shared.clone();
            // On another thread, because the disk takes real time and the runtime's may be virtual.
            let has_room = |progress: &Progress| progress.waiting_bytes <= BUDGET / 2;
            let _ = tokio::task::spawn_blocking(move || shared.wait_until(has_room)).await;
        }
    }

    /// Blocks until the last line is on the disk, or the recording has failed.
    pub fn join(&self) {
        self.shared.wait_until(|_| false);
    }

    pub fn is_over(&self) -> bool {
        self.shared.is_over(&mut self.shared.progress.lock())
    }

    pub fn fail(&self, error: io::Error) {
        self.shared.fail(error);
    }

    pub fn failure(&self) -> Option<RecordingError> {
        let mut progress = self.shared.progress.lock();
        self.shared.check_for_stall(&mut progress);
        progress.failure.clone()
    }
}

impl Shared {
    fn fail(&self, error: io::Error) {
        self.progress.lock().failure.get_or_insert_with(|| RecordingError::unwritable(&self.path, error));
    }

    fn check_for_stall(&self, progress: &mut Progress) {
        if progress.failure.is_none() && progress.writing_since.is_some_and(|since| since.elapsed() > self.patience) {
            let why = format!("the disk has taken nothing for {}", humantime::format_duration(self.patience));
            progress.failure =
                Some(RecordingError::unwritable(&self.path, io::Error::new(io::ErrorKind::TimedOut, why)));
        }
    }

    fn is_over(&self, progress: &mut Progress) -> bool {
        self.check_for_stall(progress);
        progress.ended || progress.failure.is_some()
    }

    /// Blocks until `is_enough` holds, or the recording is over.
    fn wait_until(&self, is_enough: impl Fn(&Progress) -> bool) {
        let mut progress = self.progress.lock();
        while !is_enough(&progress) && !self.is_over(&mut progress) {
            self.progressed.wait_for(&mut progress, CHECK);
        }
    }

    /// Flushes whenever nothing waits, so that a crash loses next to nothing.
    fn write_all(&self, mut disk: impl Disk, lines: &mpsc::Receiver<RecordLine>) -> io::Result<()> {
        self.timed(0, || writeln!(disk, "{MAGIC}{VERSION}"))?;
        let mut packed = zstd::Encoder::new(disk, 3)?;
        packed.include_checksum(true)?;
        while let Ok(first) = lines.recv() {
            for line in [first].into_iter().chain(lines.try_iter()) {
                let json = line.to_json()?;
                self.timed(line.weight(), || packed.write_all(&json))?;
                if matches!(line.record, Record::End) {
                    return self.timed(0, || packed.finish()?.sync());
                }
            }
            self.timed(0, || packed.flush())?;
        }
        Ok(())
    }

    /// Makes one write, in a way that lets others see if it stalls. It takes `weight` off what waits.
    fn timed(&self, weight: usize, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        self.progress.lock().writing_since = Some(Instant::now());
        let written = write();
        let mut progress = self.progress.lock();
        progress.writing_since = None;
        progress.waiting_bytes -= weight;
        self.progressed.notify_all();
        written
    }
}
