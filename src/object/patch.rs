//! A text as its few differences from a base. Siblings differ in names, addresses and times, and in the same places, so
//! walking both side by side is several times quicker than a general compressor, which first has to index the base.
//!
//! A patch is a series of steps. Each says where a copy from the base starts and how long it is, and then has the new
//! bytes that follow it. A start is written as 0 if the last step's new bytes replaced as many, and else as itself plus 1.

use memchr::memmem;
use prost::{decode_length_delimiter as read_number, encode_length_delimiter as write_number};

use super::digits;

/// Both texts are in step again where this many bytes agree.
const IN_STEP: usize = 8;
/// How far a replacement of the same length is looked for. A container's id has 64 digits.
const LONGEST_REPLACEMENT: usize = 72;
/// After a change of length, the base is searched for this many bytes, and this far to either side.
const NEEDLE: usize = 16;
const REACH: usize = 512;
/// More new bytes in a row are better left to a compressor.
const LONGEST_NEW: usize = 256;

/// A place in the text, and the place in the base that goes with it.
#[derive(Clone, Copy)]
struct Offsets {
    text: usize,
    base: usize,
}

/// Writes the patch that turns `base` into `text`. It gives up, with `None`, past `limit` bytes.
pub(super) fn make(text: &[u8], base: &[u8], limit: usize, patch: &mut Vec<u8>) -> Option<()> {
    let mut place = Offsets { text: 0, base: 0 };
    let mut usual_start = 0;
    while place.text < text.len() {
        let same = common_len(&text[place.text..], &base[place.base..]);
        let apart = Offsets { text: place.text + same, base: place.base + same };
        let next = after_replacement(text, base, apart).or_else(|| after_shift(text, base, apart))?;
        let new = &text[apart.text..next.text];
        let start = if place.base == usual_start { 0 } else { place.base + 1 };
        write_number(start, patch).ok()?;
        write_number(same, patch).ok()?;
        digits::write(new, patch)?;
        usual_start = apart.base + new.len();
        if patch.len() > limit {
            return None;
        }
        place = next;
    }
    Some(())
}

/// Appends the text that `patch` was made of.
pub(super) fn apply(mut patch: &[u8], base: &[u8], text: &mut Vec<u8>) {
    let mut usual_start = 0;
    while !patch.is_empty() {
        let mut number = || read_number(&mut patch).expect("a patch is read as it was written");
        let start = number().checked_sub(1).unwrap_or(usual_start);
        let same = number();
        text.extend_from_slice(&base[start..start + same]);
        let new = digits::read(&mut patch, text);
        usual_start = start + same + new;
    }
}

fn common_len(a: &[u8], b: &[u8]) -> usize {
    let chunks = a.as_chunks::<32>().0.iter().zip(b.as_chunks::<32>().0);
    let whole = 32 * chunks.take_while(|(a, b)| a == b).count();
    whole + a[whole..].iter().zip(&b[whole..]).take_while(|(a, b)| a == b).count()
}

/// Where both agree again, if some bytes were replaced by as many.
fn after_replacement(text: &[u8], base: &[u8], apart: Offsets) -> Option<Offsets> {
    let pairs = text[apart.text..].array_windows::<IN_STEP>().zip(base[apart.base..].array_windows::<IN_STEP>());
    let replaced = pairs.take(LONGEST_REPLACEMENT).position(|(text, base)| text == base)?;
    Some(Offsets { text: apart.text + replaced, base: apart.base + replaced })
}

/// Where both agree again after a change of length, or else the text's end if that is near.
fn after_shift(text: &[u8], base: &[u8], apart: Offsets) -> Option<Offsets> {
    let earliest = apart.base.saturating_sub(REACH);
    let ahead = &base[apart.base..base.len().min(apart.base + REACH)];
    let behind = &base[earliest..apart.base];
    for at in (apart.text..apart.text + LONGEST_NEW).step_by(NEEDLE / 2) {
        let Some(needle) = text.get(at..at + NEEDLE) else {
            return Some(Offsets { text: text.len(), base: base.len() });
        };
        let finder = memmem::Finder::new(needle);
        let found = finder.find(ahead).map(|found| apart.base + found);
        if let Some(found) = found.or_else(|| finder.find(behind).map(|found| earliest + found)) {
            let before = text[apart.text..at].iter().rev().zip(base[..found].iter().rev());
            let same = before.take_while(|(text, base)| text == base).count();
            return Some(Offsets { text: at - same, base: found - same });
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_few_edits_make_a_small_patch_that_gives_the_text_back(
            base in "[a-z]{0,2000}",
            edits in prop::collection::vec((any::<prop::sample::Index>(), 0..40usize, "[0-9]{0,40}"), 0..4),
        ) {
            let mut text = base.clone();
            for (place, removed, new) in &edits {
                let at = place.index(text.len() + 1);
                text.replace_range(at..text.len().min(at + removed), new);
            }
            let mut patch = Vec::new();
            prop_assert!(make(text.as_bytes(), base.as_bytes(), 10 + 70 * edits.len(), &mut patch).is_some());
            let mut again = Vec::new();
            apply(&patch, base.as_bytes(), &mut again);
            prop_assert_eq!(again, text.as_bytes());
        }

        #[test]
        fn texts_that_repeat_themselves_come_back_too(base in "(ab|a{9}|b){0,200}", text in "(ab|a{9}|b){0,200}") {
            let mut patch = Vec::new();
            if make(text.as_bytes(), base.as_bytes(), usize::MAX, &mut patch).is_some() {
                let mut again = Vec::new();
                apply(&patch, base.as_bytes(), &mut again);
                prop_assert_eq!(again, text.as_bytes());
            }
        }
    }
}
