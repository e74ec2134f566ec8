//! The chunks of a program's past, and what is known of them without playing them.
//!
//! A chunk is one or more zstd frames. It begins with all that is needed to play it, so the oldest ones can be dropped, and a
//! jump costs no more than one chunk.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::entry::{Mark, Outage};
use crate::record::format::LineReader;

/// With no snapshot for longer than this, the program did not answer.
const LONGEST_GAP: Duration = Duration::from_secs(6);
const MOST_OUTAGES: usize = 1000;

pub(crate) type ChunkReader = LineReader<Box<dyn BufRead + Send>>;

pub(crate) struct Chunk {
    pub start: Duration,
    pub place: Place,
    /// A tracker of this release, compressed, where the chunk's own checkpoint is of another one.
    pub checkpoint: Option<Arc<[u8]>>,
}

#[derive(Clone)]
pub(crate) enum Place {
    /// It grows while it is the last chunk.
    Memory(Arc<Vec<u8>>),
    File(Arc<File>, Range<u64>),
}

#[derive(Clone, Copy)]
struct Level {
    at: Duration,
    level: f64,
    findings: usize,
}

#[derive(Default)]
pub(crate) struct Log {
    pub chunks: VecDeque<Chunk>,
    /// The time of the last line.
    pub last: Duration,
    pub outages: VecDeque<Outage>,
    /// About one a second.
    levels: VecDeque<Level>,
}

impl Place {
    /// Readers of a file share its position, so only the newest may be used.
    pub fn open(&self) -> io::Result<ChunkReader> {
        let bytes: Box<dyn BufRead + Send> = match self {
            Self::Memory(bytes) => Box::new(Cursor::new(bytes.to_vec())),
            Self::File(file, range) => {
                let mut file = file.clone();
                file.seek(SeekFrom::Start(range.start))?;
                Box::new(BufReader::new(file.take(range.end - range.start)))
            }
        };
        Ok(LineReader::of(zstd::Decoder::with_buffer(bytes)?))
    }

    pub fn bytes_in_memory(&self) -> &[u8] {
        if let Self::Memory(bytes) = self { bytes } else { &[] }
    }
}

impl Log {
    pub fn start(&self) -> Duration {
        self.chunks.front().map(|chunk| chunk.start).unwrap_or_default()
    }

    /// The outage that has not ended.
    pub fn outage(&self) -> Option<&Outage> {
        self.outages.back().filter(|outage| outage.end.is_none())
    }

    pub fn mark(&mut self, at: Duration, mark: &Mark) {
        let open = self.outages.back_mut().filter(|outage| outage.end.is_none());
        match (mark, open) {
            (Mark::Level(level, findings), _) => {
                self.levels.push_back(Level { at, level: *level, findings: *findings })
            }
            (Mark::Lost { words, has_exited }, Some(outage)) => {
                (outage.words, outage.has_exited) = (words.clone(), outage.has_exited || *has_exited);
            }
            (Mark::Lost { words, has_exited }, None) => {
                self.outages.drain(..self.outages.len().saturating_sub(MOST_OUTAGES));
                self.outages.push_back(Outage { start: at, end: None, words: words.clone(), has_exited: *has_exited });
            }
            (Mark::Found, Some(outage)) => outage.end = Some(at),
            (Mark::Found | Mark::Chunk | Mark::Start { .. } | Mark::End, _) => {}
        }
    }

    /// Drops the oldest chunks, but never the last, until the rest fits.
    pub fn trim(&mut self, budget: usize) {
        let bytes = |log: &Self| {
            let chunks = log.chunks.iter().map(|chunk| chunk.place.bytes_in_memory().len());
            chunks.sum::<usize>() + log.levels.len() * size_of::<Level>()
        };
        while self.chunks.len() > 1 && bytes(self) > budget {
            self.chunks.pop_front();
            let start = self.start();
            self.levels.drain(..self.levels.partition_point(|level| level.at < start));
        }
    }

    /// The highest level and the most findings in a span; none if the program did not answer then.
    pub fn peaks(&self, span: Range<Duration>) -> Option<(f64, usize)> {
        let first = self.levels.partition_point(|level| level.at <= span.start).saturating_sub(1);
        let within = self.levels.range(first..).take_while(|level| level.at <= span.end);
        let recent = within.filter(|level| span.start < level.at + LONGEST_GAP);
        recent.map(|level| (level.level, level.findings)).reduce(|a, b| (a.0.max(b.0), a.1.max(b.1)))
    }
}
