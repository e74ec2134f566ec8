//! The API server's JSON, turned into frames as it arrives: lists, watch events and errors.

use std::collections::HashMap;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::failure::{Failure, FailureKind};
use super::frames::{Change, Frame};
use super::scanner::{Scanned, Scanner};

/// The most that a list may hold beside its items.
const LARGEST_ENVELOPE: usize = 1 << 20;

/// Reads the body of one answer.
#[derive(Default)]
pub(super) struct AnswerDecoder {
    buffer: BytesMut,
    scanner: Scanner,
    list: Option<Envelope>,
}

/// A list's text without its items. Its metadata may come before them or after.
#[derive(Default)]
struct Envelope {
    text: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
    in_items: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
    r#continue: Option<String>,
    remaining_item_count: Option<u64>,
    annotations: Option<HashMap<String, String>>,
}

#[derive(Deserialize)]
struct WithMetadata {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct List {
    kind: String,
    metadata: Option<Metadata>,
    items: Option<serde::de::IgnoredAny>,
}

impl AnswerDecoder {
    pub fn for_list() -> Self {
        Self { list: Some(Envelope::default()), ..Self::default() }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The next frame, if all of it has arrived.
    pub fn next(&mut self) -> Result<Option<Frame>, Failure> {
        while self.scanner.is_idle() {
            let Some(&byte) = self.buffer.first() else { return Ok(None) };
            match (&mut self.list, byte) {
                (Some(list), _) if !list.in_items => list.take(byte)?,
                (Some(list), b']') => {
                    list.in_items = false;
                    continue;
                }
                (Some(_), b',') | (_, b' ' | b'\n' | b'\r' | b'\t') => {}
                (_, b'{') => break,
                _ => return Err(Failure::unreadable("the server sent something that is not a JSON object")),
            }
            self.buffer.advance(1);
        }
        let Some(scanned) = self.scanner.scan(&mut self.buffer)? else { return Ok(None) };
        if self.list.is_some() { Ok(Frame::Item(scanned.json)) } else { event(scanned) }.map(Some)
    }

    /// The last frame, once the body has ended.
    pub fn finish(self) -> Result<Option<Frame>, Failure> {
        if !self.scanner.is_idle() || self.list.as_ref().is_some_and(|list| list.depth > 0) {
            return Err(Failure::new(FailureKind::Cut, "the answer ended in the middle"));
        }
        let Some(list) = self.list else { return Ok(None) };
        let List { kind, metadata, items } = serde_json::from_slice(&list.text).unwrap_or_default();
        let looks_like_a_list = kind.ends_with("List") || (metadata.is_some() && items.is_some());
        let metadata = metadata.unwrap_or_default();
        // Taking just any JSON for an empty list would delete the whole cache. Some extension servers give no version.
        if metadata.resource_version.is_empty() && !looks_like_a_list {
            return Err(Failure::unreadable("the answer is not a list"));
        }
        let next = metadata.r#continue.filter(|token| !token.is_empty());
        Ok(Some(Frame::PageEnd { version: metadata.resource_version, next, remaining: metadata.remaining_item_count }))
    }
}

impl Envelope {
    fn take(&mut self, byte: u8) -> Result<(), Failure> {
        match byte {
            _ if self.text.len() > LARGEST_ENVELOPE => {
                return Err(Failure::unreadable("a list holds more than 1 MiB beside its items"));
            }
            _ if self.escaped => self.escaped = false,
            b'\\' if self.in_string => self.escaped = true,
            b'"' if self.depth > 0 => self.in_string = !self.in_string,
            _ if self.in_string || byte.is_ascii_whitespace() => {}
            b'{' => self.depth += 1,
            _ if self.depth == 0 => return Err(Failure::unreadable("the answer is not a JSON object")),
            b'[' => {
                let name = self.text.trim_ascii_end().strip_suffix(b":").unwrap_or_default().trim_ascii_end();
                self.in_items = self.depth == 1 && name.ends_with(b"\"items\"") && !name.ends_with(b"\\\"items\"");
                self.depth += 1;
            }
            b'}' | b']' => self.depth -= 1,
            _ => {}
        }
        self.text.push(byte);
        Ok(())
    }
}

fn event(Scanned { json, children }: Scanned) -> Result<Frame, Failure> {
    // What every API server writes is taken apart without another pass over the object.
    const USUAL: [(&[u8], Change); 3] = [
        (br#"{"type":"MODIFIED","object":{"#, Change::Modified),
        (br#"{"type":"ADDED","object":{"#, Change::Added),
        (br#"{"type":"DELETED","object":{"#, Change::Deleted),
    ];
    if let Some((start, change)) = USUAL.iter().find(|(start, _)| json.starts_with(start))
        && children == 1
        && json.ends_with(b"}}")
    {
        return Ok(Frame::Event(*change, json.slice(start.len() - 1..json.len() - 1)));
    }
    #[derive(Deserialize)]
    struct Event<'a> {
        r#type: &'a str,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    let malformed = |_| Failure::unreadable("the server sent a malformed watch event");
    let event: Event<'_> = serde_json::from_slice(&json).map_err(malformed)?;
    let object = json.slice_ref(event.object.get().as_bytes());
    match event.r#type {
        "ADDED" => Ok(Frame::Event(Change::Added, object)),
        "MODIFIED" => Ok(Frame::Event(Change::Modified, object)),
        "DELETED" => Ok(Frame::Event(Change::Deleted, object)),
        "BOOKMARK" => {
            let WithMetadata { metadata } = serde_json::from_slice(&object).map_err(malformed)?;
            let end = metadata.annotations.as_ref().and_then(|all| all.get("k8s.io/initial-events-end"));
            Ok(Frame::Bookmark { ends_list: end.is_some_and(|end| end == "true"), version: metadata.resource_version })
        }
        "ERROR" => Err(refusal(None, &object)),
        _ => Err(Failure::unreadable("the server sent a watch event of an unknown type")),
    }
}

/// Reads a `Status`. Any other body, such as a proxy's page, is known only by the HTTP status.
pub(super) fn refusal(http: Option<http::StatusCode>, body: &[u8]) -> Failure {
    let status: Value = serde_json::from_slice(body).unwrap_or_default();
    let code = http.map(|code| code.as_u16().into()).or(status["code"].as_u64()).unwrap_or(500);
    let plain = http.map_or_else(|| format!("error {code}"), |code| code.to_string());
    let message = status["message"].as_str().unwrap_or(&plain);
    let causes = status["details"]["causes"].as_array().into_iter().flatten();
    let too_large = causes.into_iter().any(|cause| cause["reason"] == "ResourceVersionTooLarge")
        || message.contains("Too large resource version");
    let kind = if too_large { FailureKind::TooLarge } else { FailureKind::of_status(code) };
    let retry_after = status["details"]["retryAfterSeconds"].as_u64().map(Duration::from_secs);
    Failure { retry_after, ..Failure::new(kind, message) }
}
