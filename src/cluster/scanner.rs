//! Finds where one JSON object ends, in bytes that arrive in pieces of any size. It does not check the syntax.

use bytes::{Bytes, BytesMut};

use super::failure::Failure;
use kinformer_common::brackets::Brackets;

/// The largest object or event. etcd stores 1.5 MiB by default, and the server accepts requests of 3 MiB.
pub(super) const LARGEST: usize = 64 << 20;
/// The deepest nesting. The server's own limit is 10,000.
pub(super) const DEEPEST: u32 = 100_000;

#[derive(Default)]
pub(super) struct Scanner(Brackets);

pub(super) struct Scanned {
    pub json: Bytes,
    /// How many of its members are objects or lists.
    pub children: u32,
}

impl Scanner {
    pub fn is_idle(&self) -> bool {
        self.0.at == 0
    }

    /// Splits off the object with which `buffer` starts, once all of it is there.
    pub fn scan(&mut self, buffer: &mut BytesMut) -> Result<Option<Scanned>, Failure> {
        let end = self.0.find_end(buffer);
        if self.0.deepest > DEEPEST {
            return Err(Failure::unreadable(format!("an object is nested deeper than the limit of {DEEPEST}")));
        } else if end.unwrap_or(buffer.len()) > LARGEST {
            return Err(Failure::unreadable(format!("an object is larger than the limit of {} MiB", LARGEST >> 20)));
        }
        Ok(end
            .map(|end| Scanned { json: buffer.split_to(end).freeze(), children: std::mem::take(&mut self.0).children }))
    }
}
