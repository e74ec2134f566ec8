//! Version 1 of the file: one line of plain text, and then a zstd stream of JSON lines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::reflector::{Change, Failure, Frame};
use crate::{FailureKind, Scope};

pub(super) const MAGIC: &str = "kinformer-recording ";
pub(super) const VERSION: u32 = 1;
/// A little more than the largest object.
const LONGEST_LINE: u64 = 65 << 20;

/// The stream's number, the milliseconds since the start, and what happened.
pub(super) type Line = (usize, u64, Record);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Verb {
    List,
    Stream,
    Watch,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Record {
    Start { date_ms: u64, source: String },
    Scope(Box<Scope>),
    Request(Verb),
    Opened,
    Item(Box<RawValue>),
    PageEnd { version: String, next: Option<String>, remaining: Option<u64> },
    Event(Change, Box<RawValue>),
    Bookmark { version: String, ends_list: bool },
    Failure { kind: FailureKind, message: String, retry_after_ms: Option<u64> },
    Closed,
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
        record.unwrap_or_else(|Failure { kind, message, retry_after }| Self::Failure {
            kind,
            message,
            retry_after_ms: retry_after.map(|wait| wait.as_millis() as u64),
        })
    }

    /// What the reflector gets for it, if it is part of an answer.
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
            Self::Start { .. } | Self::Scope(_) | Self::Request(_) | Self::Closed | Self::End => return None,
        })
    }
}

/// Reads lines up to the first one that is not whole.
pub(super) struct Reader {
    text: Option<BufReader<zstd::Decoder<'static, BufReader<File>>>>,
    line: Vec<u8>,
}

impl Reader {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (mut file, mut first) = (BufReader::new(File::open(path)?), Vec::new());
        (&mut file).take(64).read_until(b'\n', &mut first)?;
        match String::from_utf8_lossy(&first).strip_prefix(MAGIC).and_then(|version| version.trim().parse().ok()) {
            Some(VERSION) => {
                Ok(Self { text: Some(BufReader::new(zstd::Decoder::with_buffer(file)?)), line: Vec::new() })
            }
            Some(other) => {
                Err(io::Error::other(format!("it has version {other}, and this kinformer reads version {VERSION}")))
            }
            None => Err(io::Error::other("it is not a kinformer recording")),
        }
    }

    /// The next line that starts with `start`.
    pub fn next(&mut self, start: &str) -> Option<Line> {
        let mut text = self.text.take()?;
        loop {
            self.line.clear();
            (&mut text)
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut self.line)
                .ok()
                .filter(|_| self.line.ends_with(b"\n"))?;
            if self.line.starts_with(start.as_bytes()) {
                let line = serde_json::from_slice(&self.line).ok()?;
                self.text = Some(text);
                return Some(line);
            }
        }
    }
}
