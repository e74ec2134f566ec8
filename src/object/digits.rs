//! The new bytes of a [patch](super::patch). Most are ids, times and addresses, which fit in half a byte a character.
//!
//! A run is written as one number, for its length and its alphabet, and then its bytes or half bytes.

use prost::{decode_length_delimiter as read_number, encode_length_delimiter as write_number};

const ALPHABETS: [&[u8; 16]; 2] = [b"0123456789abcdef", b"0123456789-:.TZ\""];
/// In place of an alphabet's number, for bytes that are kept whole.
const WHOLE: usize = ALPHABETS.len();
const KINDS: usize = WHOLE + 1;

const ABSENT: u8 = u8::MAX;
/// For each alphabet, the position of each byte in it.
const POSITIONS: [[u8; 256]; 2] = [positions(ALPHABETS[0]), positions(ALPHABETS[1])];

const fn positions(alphabet: &[u8; 16]) -> [u8; 256] {
    let mut positions = [ABSENT; 256];
    let mut at = 0;
    while at < alphabet.len() {
        positions[alphabet[at] as usize] = at as u8;
        at += 1;
    }
    positions
}

pub(super) fn write(run: &[u8], patch: &mut Vec<u8>) -> Option<()> {
    let fits = |positions: &[u8; 256]| run.iter().all(|byte| positions[usize::from(*byte)] != ABSENT);
    let kind = POSITIONS.iter().position(fits).unwrap_or(WHOLE);
    write_number(run.len() * KINDS + kind, patch).ok()?;
    match POSITIONS.get(kind) {
        Some(positions) => {
            let half = |byte: Option<&u8>| byte.map_or(0, |byte| positions[usize::from(*byte)]);
            patch.extend(run.chunks(2).map(|pair| half(pair.first()) | (half(pair.get(1)) << 4)));
        }
        None => patch.extend_from_slice(run),
    }
    Some(())
}

/// Moves one run from the start of `patch` to the end of `text`, and returns its length.
pub(super) fn read(patch: &mut &[u8], text: &mut Vec<u8>) -> usize {
    let number = read_number(&mut *patch).expect("a run is read as it was written");
    let length = number / KINDS;
    let alphabet = ALPHABETS.get(number % KINDS);
    let (run, rest) = patch.split_at(if alphabet.is_some() { length.div_ceil(2) } else { length });
    match alphabet {
        Some(alphabet) => {
            let halves = (0..length).map(|at| (run[at / 2] >> (at % 2 * 4)) & 0xf);
            text.extend(halves.map(|half| alphabet[usize::from(half)]));
        }
        None => text.extend_from_slice(run),
    }
    *patch = rest;
    length
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_and_times_take_half_and_everything_reads_back() {
        for (run, size) in [("", 1), ("f", 2), ("0fa93", 4), ("25T12:00:59Z", 7), ("0FA9", 5), ("a-1", 4), ("é", 3)] {
            let mut patch = Vec::new();
            write(run.as_bytes(), &mut patch).unwrap();
            assert_eq!(patch.len(), size, "{run}");
            patch.push(7);
            let mut rest = &patch[..];
            let mut text = Vec::new();
            assert_eq!(read(&mut rest, &mut text), run.len());
            assert_eq!((&text[..], rest), (run.as_bytes(), &[7][..]));
        }
    }
}
