//! The file: one line of plain text, and then a zstd stream of JSON lines.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::error::{RecordingError, RecordingErrorKind};
use crate::cluster::{Change, Failure, FailureKind, Frame, Verb};
use crate::object::{Scope, secret};

pub(crate) const MAGIC: &str = "kinformer-recording ";
/// That of a recording of informers.
pub(super) const VERSION: u32 = 2;
/// That of a recording of an attached program, which has other records.
pub(crate) const PROGRAM_VERSION: u32 = 3;
/// The most informers that one recording can hold.
pub(super) const MOST_STREAMS: usize = 1_000_000;
const LONGEST: Duration = Duration::from_secs(100 * 366 * 86_400);
/// A little more than the largest object.
pub(crate) const LONGEST_LINE: u64 = 65 << 20;

/// One line. In the file it is `[stream, milliseconds, record]`.
pub(crate) struct RecordLine<R = Record> {
    /// The informer's number, from 1; 0 is the file's own.
    pub stream: usize,
    /// The time since the start.
    pub at: Duration,
    pub record: R,
}

impl<R: Serialize> RecordLine<R> {
    pub fn to_json(&self) -> serde_json::Result<Vec<u8>> {
        let mut json = serde_json::to_vec(&(self.stream, self.at.as_millis(), &self.record))?;
        json.push(b'\n');
        Ok(json)
    }
}

impl RecordLine {
    /// About how many bytes of memory it takes.
    pub fn weight(&self) -> usize {
        match &self.record {
            Record::Item(json) | Record::Event(_, json) => size_of::<Self>() + json.get().len(),
            _ => size_of::<Self>(),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Record {
    Start {
        date_ms: u64,
        source: String,
    },
    Scope(Box<Scope>),
    Request(Verb),
    Opened,
    Item(Box<RawValue>),
    PageEnd {
        version: String,
        next: Option<String>,
        remaining: Option<u64>,
    },
    Event(Change, Box<RawValue>),
    Bookmark {
        version: String,
        ends_list: bool,
    },
    Failure {
        kind: FailureKind,
        message: String,
        retry_after_ms: Option<u64>,
    },
    Closed,
    /// From version 2 on.
    Stopped,
    End,
}

impl Record {
    pub fn of(frame: Result<Frame, Failure>, is_secret: bool) -> Self {
        let object = |json: Bytes| {
            let json = String::from_utf8_lossy(&json).replace(['\n', '\r'], " ");
            let json = RawValue::from_string(json).map_err(|_| Failure::unreadable("an object is not JSON"))?;
            match secret::hide(json.get(), is_secret) {
                Cow::Borrowed(_) => Ok(json),
                Cow::Owned(hidden) => {
                    RawValue::from_string(hidden).map_err(|_| Failure::unreadable("a Secret is malformed"))
                }
            }
        };
        let record = frame.and_then(|frame| match frame {
            Frame::Opened => Ok(Self::Opened),
            Frame::Item(json) => object(json).map(Self::Item),
            Frame::Event(change, json) => object(json).map(|json| Self::Event(change, json)),
            Frame::PageEnd { version, next, remaining } => Ok(Self::PageEnd { version, next, remaining }),
            Frame::Bookmark { version, ends_list } => Ok(Self::Bookmark { version, ends_list }),
        });
        record.unwrap_or_else(|Failure { kind, message, retry_after, .. }| Self::Failure {
            kind,
            message,
            retry_after_ms: retry_after.map(|wait| wait.as_millis() as u64),
        })
    }

    /// Its frame, if it is part of an answer.
    pub fn into_frame(self) -> Option<Result<Frame, Failure>> {
        let bytes = |json: Box<RawValue>| Bytes::from(String::from(Box::<str>::from(json)));
        Some(match self {
            Self::Opened => Ok(Frame::Opened),
            Self::Item(json) => Ok(Frame::Item(bytes(json))),
            Self::Event(change, json) => Ok(Frame::Event(change, bytes(json))),
            Self::PageEnd { version, next, remaining } => Ok(Frame::PageEnd { version, next, remaining }),
            Self::Bookmark { version, ends_list } => Ok(Frame::Bookmark { version, ends_list }),
            Self::Failure { kind, message, retry_after_ms } => {
                Err(Failure { retry_after: retry_after_ms.map(Duration::from_millis), ..Failure::new(kind, message) })
            }
            Self::Start { .. } | Self::Scope(_) | Self::Request(_) | Self::Closed | Self::Stopped | Self::End => {
                return None;
            }
        })
    }
}

/// Whether a file begins as a recording does.
pub fn is_recording(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == MAGIC.as_bytes()
}

/// Whether a file is a recording of an attached program, and not of informers.
pub fn is_program_recording(path: &Path) -> bool {
    path.is_file() && open(path).is_ok_and(|(_, version)| version == PROGRAM_VERSION)
}

/// The file behind its first line, and the version of its format.
pub(crate) fn open(path: &Path) -> Result<(BufReader<File>, u32), RecordingError> {
    let unreadable = |error| RecordingError::unreadable(path, error);
    let foreign = |problem: &str| RecordingError::unplayable(RecordingErrorKind::Format, path, problem);
    let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
    let mut first = Vec::new();
    (&mut file).take(64).read_until(b'\n', &mut first).map_err(unreadable)?;
    let version = String::from_utf8_lossy(&first).strip_prefix(MAGIC).and_then(|rest| rest.trim().parse().ok());
    let version = version.ok_or_else(|| foreign("it is not a kinformer recording"))?;
    if !(1..=PROGRAM_VERSION).contains(&version) {
        return Err(foreign(&format!(
            "it has version {version}, and this kinformer reads versions 1 to {PROGRAM_VERSION}"
        )));
    }
    Ok((file, version))
}

/// Reads lines up to the first one that is not whole.
pub(crate) struct LineReader<R = BufReader<File>> {
    /// Empty after a line that is not whole.
    text: Option<BufReader<zstd::Decoder<'static, R>>>,
    line: Vec<u8>,
    /// The limit that the last line was past, if that is why there is no next one.
    pub past_a_limit: Option<String>,
    /// Whether it has read everything, and all was whole.
    pub is_at_the_end: bool,
    /// Whether a whole line was no record.
    pub has_met_nonsense: bool,
    /// The latest time of any whole line so far.
    pub latest: Duration,
}

impl LineReader {
    /// Of a recording of informers, with its version.
    pub fn open(path: &Path) -> Result<(Self, u32), RecordingError> {
        let (file, version) = open(path)?;
        if version == PROGRAM_VERSION {
            let problem = "it is the recording of an attached program, which only the explorer and dump can show";
            return Err(RecordingError::unplayable(RecordingErrorKind::Format, path, problem));
        }
        let text = zstd::Decoder::with_buffer(file).map_err(|error| RecordingError::unreadable(path, error))?;
        Ok((Self::of(text), version))
    }
}

impl<R: BufRead> LineReader<R> {
    pub fn of(text: zstd::Decoder<'static, R>) -> Self {
        Self {
            text: Some(BufReader::new(text)),
            line: Vec::new(),
            past_a_limit: None,
            is_at_the_end: false,
            has_met_nonsense: false,
            latest: Duration::ZERO,
        }
    }

    fn refuse<T>(&mut self, limit: String) -> Option<T> {
        self.past_a_limit = Some(limit);
        None
    }

    /// The next line of a stream that is `wanted`. Other lines are passed over without being parsed.
    pub fn next<T: DeserializeOwned>(&mut self, wanted: impl Fn(usize) -> bool) -> Option<RecordLine<T>> {
        let mut text = self.text.take()?;
        loop {
            self.line.clear();
            let length = (&mut text).take(LONGEST_LINE).read_until(b'\n', &mut self.line);
            // zstd has no kind of error for this.
            if length.as_ref().is_err_and(|error| error.to_string().contains("too much memory")) {
                return self.refuse("it is compressed with a window past the limit of 128 MiB".to_owned());
            }
            self.is_at_the_end = matches!(length, Ok(0));
            if length.ok()? as u64 == LONGEST_LINE && !self.line.ends_with(b"\n") {
                return self.refuse(format!("it has a record past the limit of {} MiB", LONGEST_LINE >> 20));
            }
            let mut parts = self.line.strip_prefix(b"[")?.strip_suffix(b"\n")?.split(|byte| *byte == b',');
            let mut number = || str::from_utf8(parts.next()?).ok()?.trim().parse::<f64>().ok();
            let (stream, millis) = (number()?, number()?);
            if stream > MOST_STREAMS as f64 {
                return self.refuse(format!("it has more than the limit of {MOST_STREAMS} informers"));
            } else if millis > LONGEST.as_millis() as f64 {
                return self.refuse("it is longer than the limit of 100 years".to_owned());
            }
            self.latest = self.latest.max(Duration::from_millis(millis as u64));
            if wanted(stream as usize) {
                let parsed = serde_json::from_slice(&self.line);
                self.has_met_nonsense = parsed.is_err();
                let (stream, millis, record) = parsed.ok()?;
                self.text = Some(text);
                return Some(RecordLine { stream, at: Duration::from_millis(millis), record });
            }
        }
    }
}
