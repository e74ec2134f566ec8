//! The frames between the explorer and the agent: a [`Head`], and then a message as deflated JSON. A reply has the id
//! of its question, so that several can be under way at once.

use std::io::{self, BufWriter, Read};

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The most that a frame's body may have, before it is inflated.
const LARGEST_BODY: usize = 64 << 20;
/// A value of three bytes can take fifty in memory, so their number has a limit too. A cached key is three values.
const MOST_VALUES: usize = 8_000_000;
const HEAD_BYTES: usize = 16;

/// The id, and the length of the body: each in eight bytes, the lowest first.
#[derive(Debug, Default)]
pub struct Head(pub [u8; HEAD_BYTES]);

impl Head {
    pub fn id(&self) -> u64 {
        u64::from_le_bytes(self.0.as_chunks().0[0])
    }

    pub fn length(&self) -> io::Result<usize> {
        let length = usize::try_from(u64::from_le_bytes(self.0.as_chunks().0[1])).ok();
        length.filter(|length| *length <= LARGEST_BODY).ok_or_else(|| too_large(LARGEST_BODY))
    }
}

pub fn frame(id: u64, message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut json = BufWriter::new(DeflateEncoder::new(vec![0; HEAD_BYTES], Compression::new(3)));
    serde_json::to_writer(&mut json, message)?;
    let mut frame = json.into_inner()?.finish()?;
    let length = (frame.len() - HEAD_BYTES) as u64;
    frame[..HEAD_BYTES].copy_from_slice([id.to_le_bytes(), length.to_le_bytes()].as_flattened());
    Ok(frame)
}

/// The message in a body, unless its JSON has more than `limit` bytes.
pub fn decode<T: DeserializeOwned>(body: &[u8], limit: usize) -> io::Result<T> {
    let mut json = Vec::new();
    DeflateDecoder::new(body).take(limit as u64 + 1).read_to_end(&mut json)?;
    if json.len() > limit {
        return Err(too_large(limit));
    } else if json.iter().filter(|byte| **byte == b',').count() > MOST_VALUES {
        return Err(io::Error::other(format!("a message has more than the limit of {MOST_VALUES} values")));
    }
    Ok(serde_json::from_slice(&json)?)
}

fn too_large(limit: usize) -> io::Error {
    io::Error::other(format!("a message is larger than the limit of {} MiB", limit >> 20))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_comes_back_whole_unless_it_is_past_a_limit() {
        let text = "a".repeat(3 << 20);
        let frame = frame(7, &text).unwrap();
        let (head, body) = frame.split_first_chunk().unwrap();
        assert_eq!((Head(*head).id(), Head(*head).length().unwrap()), (7, body.len()));
        assert_eq!(decode::<String>(body, 4 << 20).unwrap(), text);
        assert!(decode::<String>(body, 2 << 20).unwrap_err().to_string().contains("limit of 2 MiB"));
        assert!(decode::<String>(&body[..body.len() / 2], 4 << 20).is_err());
        let many = super::frame(7, &",".repeat(MOST_VALUES + 1)).unwrap();
        assert!(decode::<String>(&many[HEAD_BYTES..], 32 << 20).unwrap_err().to_string().contains("values"));
        assert!(Head([0xff; HEAD_BYTES]).length().unwrap_err().to_string().contains("limit of 64 MiB"));
    }
}
