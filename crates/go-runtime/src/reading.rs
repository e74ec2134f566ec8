//! One look at a program's memory: bounded reads through a small cache.

use std::cell::{Cell, RefCell};

use foldhash::HashMap;

use crate::bytes::varint;
use crate::program::Program;

/// A system call costs about as much for this many bytes as for one. It divides a page, so a block is mapped or not.
const BLOCK: u64 = 1024;
const MOST_BLOCKS: usize = 1024;
/// Nothing is mapped below or above these.
const ADDRESSES: std::ops::Range<u64> = 0x1_0000..1 << 52;
/// The longest string or byte slice. The API server takes no object of more than 3 MiB.
const LONGEST: u64 = 16 << 20;
/// A read costs one step, and one more for each so many bytes.
const BYTES_A_STEP: u64 = 16;

/// Reads that belong together. Bytes that were read once are not read again, and the work has a limit, so that
/// neither a cycle nor a wild length can make it go on and on.
pub struct Reading<'p> {
    pub program: &'p Program,
    blocks: RefCell<HashMap<u64, Option<Box<[u8]>>>>,
    steps_left: Cell<u64>,
}

impl Program {
    /// A reading that fails after this many steps.
    pub fn reading(&self, steps: u64) -> Reading<'_> {
        Reading { program: self, blocks: RefCell::default(), steps_left: Cell::new(steps) }
    }
}

impl Reading<'_> {
    /// Makes the next reads see the memory as it is then.
    pub fn forget(&self) {
        self.blocks.borrow_mut().clear();
    }

    /// Sets the limit anew, for the next of several independent things.
    pub fn allow(&self, steps: u64) {
        self.steps_left.set(steps);
    }

    pub(crate) fn spend(&self, steps: u64) -> Option<()> {
        let left = self.steps_left.get().checked_sub(steps);
        self.steps_left.set(left.unwrap_or(0));
        left.map(drop)
    }

    fn fill(&self, mut address: u64, mut buffer: &mut [u8]) -> Option<()> {
        self.spend(1)?;
        let mut blocks = self.blocks.borrow_mut();
        while !buffer.is_empty() {
            if !ADDRESSES.contains(&address) {
                return None;
            }
            if blocks.len() >= MOST_BLOCKS {
                blocks.clear();
            }
            let start = address - address % BLOCK;
            let fetch = || self.program.memory.read(start..start + BLOCK).map(Vec::into_boxed_slice);
            let bytes = &blocks.entry(start).or_insert_with(fetch).as_ref()?[(address - start) as usize..];
            let length = bytes.len().min(buffer.len());
            buffer.split_off_mut(..length)?.copy_from_slice(&bytes[..length]);
            address += length as u64;
        }
        Some(())
    }

    pub(crate) fn bytes(&self, address: u64, length: u64) -> Option<Vec<u8>> {
        if length > LONGEST {
            return None;
        }
        self.spend(length / BYTES_A_STEP)?;
        let mut bytes = vec![0; length as usize];
        self.fill(address, &mut bytes)?;
        Some(bytes)
    }

    /// The unsigned number of `size` bytes at `offset` from `address`.
    pub(crate) fn number(&self, address: u64, offset: u64, size: usize) -> Option<u64> {
        let mut bytes = [0; 8];
        self.fill(address.checked_add(offset)?, bytes.get_mut(..size)?)?;
        Some(u64::from_le_bytes(bytes))
    }

    /// The word at this position from `address`.
    pub fn word(&self, address: u64, position: u64) -> Option<u64> {
        self.number(address, position.checked_mul(8)?, 8)
    }

    /// The string whose pointer and length are the words at this position from `address`.
    pub fn string(&self, address: u64, position: u64) -> Option<String> {
        let bytes = self.bytes(self.word(address, position)?, self.word(address, position + 1)?)?;
        String::from_utf8(bytes).ok()
    }

    /// Reads a number of variable length, and moves `address` past it.
    pub(crate) fn varint(&self, address: &mut u64) -> Option<u64> {
        varint(|| {
            let byte = self.number(*address, 0, 1)?;
            *address += 1;
            Some(byte as u8)
        })
    }
}
