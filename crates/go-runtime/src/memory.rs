//! All that is needed of a program in order to read it.

use std::ops::Range;

/// A program's address space, which is only ever read.
pub trait Memory: Send + Sync {
    /// Fills the whole buffer from this address, or fails.
    fn fill(&self, address: u64, buffer: &mut [u8]) -> Option<()>;

    /// The places where the executable's writable data may be.
    fn data_segments(&self) -> Vec<Range<u64>>;

    /// Only for ranges whose length has been bounded.
    fn read(&self, range: Range<u64>) -> Option<Vec<u8>> {
        let mut bytes = vec![0; range.end.checked_sub(range.start)? as usize];
        self.fill(range.start, &mut bytes)?;
        Some(bytes)
    }
}
