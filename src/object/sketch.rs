//! A short summary of a text, by which to tell how much two texts have in common. It is a MinHash.

const SLOTS: usize = 32;
/// Only so much of a text is read.
const SAMPLE: usize = 8 << 10;
/// An odd number whose bits are well mixed.
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Every run of eight bytes is hashed into a slot, and each slot keeps its lowest hash. Two texts agree in a slot about
/// as often as they share a run.
#[derive(Clone)]
pub(super) struct Sketch([u32; SLOTS]);

impl Sketch {
    pub fn of(text: &[u8]) -> Self {
        let mut lowest = [u32::MAX; SLOTS];
        for run in text[..text.len().min(SAMPLE)].array_windows() {
            let hash = u64::from_le_bytes(*run).wrapping_mul(MIXER);
            let slot = &mut lowest[(hash >> (64 - SLOTS.ilog2())) as usize];
            *slot = (*slot).min((hash >> 32) as u32);
        }
        Self(lowest)
    }

    /// From 0 for nothing in common, to 100.
    pub fn likeness(&self, other: &Self) -> u32 {
        let same: u32 = self.0.iter().zip(&other.0).map(|(own, other)| u32::from(own == other)).sum();
        same * 100 / SLOTS as u32
    }
}
