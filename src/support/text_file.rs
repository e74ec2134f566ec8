//! Reading small text files as people save them.

use std::io::{self, Read};
use std::path::Path;

/// The largest kubeconfig, config or theme.
const LARGEST: u64 = 16 << 20;

/// Reads a file of at most 16 MiB as UTF-8, or as UTF-16 if it starts with that byte-order mark. The mark is dropped.
pub fn read_text_file(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(LARGEST + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", LARGEST >> 20)));
    }
    decode_text(&bytes)
}

pub(crate) fn decode_text(bytes: &[u8]) -> io::Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    match text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
        None => Ok(text.into_owned()),
        Some(at) => {
            let line = text[..at].matches('\n').count() + 1;
            Err(io::Error::other(format!("line {line} is not UTF-8 text; save the file as UTF-8")))
        }
    }
}
