//! Opening a program's recording.

use std::io::{BufRead, Seek};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::record::format::{self, LineReader, PROGRAM_VERSION};
use crate::record::{LATEST_START, RecordingError, RecordingErrorKind};
use crate::sources::flight::entry::{Description, MARKS, Mark};
use crate::sources::flight::log::{Chunk, Log, Place};

pub(super) struct Opened {
    pub log: Log,
    /// The date at which the lines' clock read zero, as the time since 1970.
    pub zero: Duration,
    pub description: Description,
    pub is_complete: bool,
}

/// Reads the marks. A file that was cut off or damaged opens up to its last whole record.
pub(super) fn open(path: &Path) -> Result<Opened, RecordingError> {
    let unfit = |problem: &str| RecordingError::unplayable(RecordingErrorKind::Format, path, problem);
    let unreadable = |error| RecordingError::unreadable(path, error);
    let (mut file, version) = format::open(path)?;
    if version != PROGRAM_VERSION {
        return Err(unfit("it is a recording of informers, and not of an attached program"));
    }
    let shared = Arc::new(file.get_ref().try_clone().map_err(unreadable)?);
    let (mut log, mut start, mut is_complete, mut has_a_snapshot) = (Log::default(), None, false, false);
    while !is_complete && !file.fill_buf().map_err(unreadable)?.is_empty() {
        let offset = file.stream_position().map_err(unreadable)?;
        let mut frame = LineReader::of(zstd::Decoder::with_buffer(&mut file).map_err(unreadable)?.single_frame());
        let mut begins_a_chunk = None;
        while let Some(line) = frame.next(|stream| stream == MARKS) {
            log.mark(line.at, &line.record);
            match line.record {
                Mark::Start { date_ms, description } => start = start.or(Some((date_ms, description))),
                Mark::Chunk => begins_a_chunk = begins_a_chunk.or(Some(line.at)),
                // A chunk that is cut off before its first snapshot has nothing to show.
                Mark::Level(..) => {
                    has_a_snapshot = true;
                    let chunk =
                        |start| Chunk { start, place: Place::File(shared.clone(), offset..u64::MAX), checkpoint: None };
                    if let Some(chunk) = begins_a_chunk.take().map(chunk) {
                        if let Some(Chunk { place: Place::File(_, earlier), .. }) = log.chunks.back_mut() {
                            earlier.end = offset;
                        }
                        log.chunks.push_back(chunk);
                    }
                }
                Mark::End => is_complete = true,
                Mark::Lost { .. } | Mark::Found => {}
            }
        }
        if let Some(limit) = &frame.past_a_limit {
            return Err(unfit(limit));
        } else if begins_a_chunk.is_none() && !is_complete {
            log.last = log.last.max(frame.latest);
        }
        if !frame.is_at_the_end {
            is_complete = false;
            break;
        }
    }
    let (date_ms, description) = start.ok_or_else(|| unfit("it is cut off or damaged before its first record"))?;
    if date_ms > LATEST_START {
        return Err(unfit("its start is past the limit of the year 6000"));
    } else if !has_a_snapshot || log.chunks.is_empty() {
        return Err(unfit("it ends before the program was first read"));
    }
    Ok(Opened { log, zero: Duration::from_millis(date_ms), description, is_complete })
}
