//! Finds where one JSON object ends, in bytes that arrive in pieces of any size. It does not check the syntax.

use bytes::{Bytes, BytesMut};

use crate::reflector::Failure;

/// The largest object or event. etcd stores 1.5 MiB by default, and the server accepts requests of 3 MiB.
pub(super) const LARGEST: usize = 64 << 20;
/// The deepest nesting. The server's own limit is 10,000.
pub(super) const DEEPEST: u32 = 100_000;

#[derive(Default)]
pub(super) struct Scanner {
    /// How far the buffer has been read. It can be one past the end, after a backslash.
    at: usize,
    depth: u32,
    in_string: bool,
    children: u32,
}

pub(super) struct Scanned {
    pub json: Bytes,
    /// How many of its members are objects or lists.
    pub children: u32,
}

impl Scanner {
    pub fn is_idle(&self) -> bool {
        self.at == 0
    }

    /// Splits off the object with which `buffer` starts, once all of it is there.
    pub fn scan(&mut self, buffer: &mut BytesMut) -> Result<Option<Scanned>, Failure> {
        let end = self.find_end(buffer)?;
        if end.unwrap_or(buffer.len()) > LARGEST {
            return Err(Failure::unreadable(format!("an object is larger than the limit of {} MiB", LARGEST >> 20)));
        }
        Ok(end.map(|end| Scanned { json: buffer.split_to(end).freeze(), children: std::mem::take(self).children }))
    }

    fn find_end(&mut self, bytes: &[u8]) -> Result<Option<usize>, Failure> {
        let mut at = self.at;
        while at < bytes.len() {
            if self.in_string {
                (at, self.in_string) = skip_string(bytes, at);
                continue;
            }
            match bytes[at] {
                b'"' => self.in_string = true,
                b'{' | b'[' if self.depth == DEEPEST => {
                    return Err(Failure::unreadable(format!("an object is nested deeper than the limit of {DEEPEST}")));
                }
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth <= 1 => return Ok(Some(at + 1)),
                b'}' | b']' => {
                    self.depth -= 1;
                    self.children += u32::from(self.depth == 1);
                }
                _ => {}
            }
            at += 1;
        }
        self.at = at;
        Ok(None)
    }
}

/// Moves past the string's next quote or escape, and says whether the string goes on.
fn skip_string(bytes: &[u8], at: usize) -> (usize, bool) {
    match memchr::memchr2(b'"', b'\\', &bytes[at..]) {
        Some(found) if bytes[at + found] == b'"' => (at + found + 1, false),
        Some(found) => (at + found + 2, true),
        None => (bytes.len(), true),
    }
}
