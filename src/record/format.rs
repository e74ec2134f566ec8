//! The file: one line of plain text, and then a zstd stream of JSON lines.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::error::{RecordingError, RecordingErrorKind};
use crate::cluster::{Change, Failure, FailureKind, Frame, Verb};
use crate::object::Scope;

pub(super) const MAGIC: &str = "kinformer-recording ";
pub(super) const VERSION: u32 = 2;
/// The most informers that one recording can hold.
pub(super) const MOST_STREAMS: usize = 1_000_000;
/// A little more than the largest object.
const LONGEST_LINE: u64 = 65 << 20;

/// One line. In the file it is `[stream, milliseconds, record]`.
pub(super) struct Line {
    /// The informer's number, from 1; 0 is the file's own.
    pub stream: usize,
    /// The time since the start.
    pub at: Duration,
    pub record: Record,
}

impl Line {
    pub fn to_json(&self) -> serde_json::Result<Vec<u8>> {
        let mut json = serde_json::to_vec(&(self.stream, self.at.as_millis(), &self.record))?;
        json.push(b'\n');
        Ok(json)
    }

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
pub(super) enum Record {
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
            let hidden = is_secret.then(|| RawValue::from_string(crate::object::secret::hide_in_secret(json.get())));
            hidden.unwrap_or(Ok(json)).map_err(|_| Failure::unreadable("a Secret is malformed"))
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

/// Reads lines up to the first one that is not whole.
pub(super) struct Reader {
    pub version: u32,
    /// Empty after a line that is not whole.
    text: Option<BufReader<zstd::Decoder<'static, BufReader<File>>>>,
    line: Vec<u8>,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, RecordingError> {
        let unreadable = |error| RecordingError::unreadable(path, error);
        let foreign = |problem: &str| RecordingError::unplayable(RecordingErrorKind::Format, path, problem);
        let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
        let mut first = Vec::new();
        (&mut file).take(64).read_until(b'\n', &mut first).map_err(unreadable)?;
        let version = String::from_utf8_lossy(&first).strip_prefix(MAGIC).and_then(|rest| rest.trim().parse().ok());
        let version = version.ok_or_else(|| foreign("it is not a kinformer recording"))?;
        if !(1..=VERSION).contains(&version) {
            return Err(foreign(&format!(
                "it has version {version}, and this kinformer reads versions 1 to {VERSION}"
            )));
        }
        let text = BufReader::new(zstd::Decoder::with_buffer(file).map_err(unreadable)?);
        Ok(Self { version, text: Some(text), line: Vec::new() })
    }

    /// The next line of a stream that is `wanted`. Other lines are passed over without being parsed.
    pub fn next(&mut self, wanted: impl Fn(usize) -> bool) -> Option<Line> {
        let mut text = self.text.take()?;
        loop {
            self.line.clear();
            (&mut text).take(LONGEST_LINE).read_until(b'\n', &mut self.line).ok()?;
            let whole = self.line.strip_prefix(b"[")?.strip_suffix(b"\n")?;
            let stream = str::from_utf8(whole.split(|byte| *byte == b',').next()?).ok()?.trim().parse().ok()?;
            if wanted(stream) {
                let (stream, millis, record) = serde_json::from_slice(&self.line).ok()?;
                self.text = Some(text);
                return Some(Line { stream, at: Duration::from_millis(millis), record });
            }
        }
    }
}
