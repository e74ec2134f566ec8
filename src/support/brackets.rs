//! Finding the bracket that closes a JSON object or list, 64 bytes at a time. It does not check the syntax.

use super::blocks::{Block, Strings, positions};

/// It can be given a text that grows, and goes on where it had stopped.
#[derive(Default)]
pub(crate) struct Brackets {
    /// How far the text has been read.
    pub at: usize,
    /// The deepest nesting so far.
    pub deepest: u32,
    /// How many members or elements so far are objects or lists.
    pub children: u32,
    depth: u32,
    strings: Strings,
}

impl Brackets {
    /// The length of the object or list with which `bytes` start, once all of it is there. It looks at blocks as bit
    /// masks, and so stops only at brackets.
    pub fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        for piece in bytes[self.at..].chunks(Block::LEN) {
            let block = Block::new(piece);
            let outside = !self.strings.read(&block).inside;
            let opening = block.opening();
            let closing = block.closing();
            for at in positions((opening | closing) & outside) {
                // Without a branch, since it could not be predicted.
                self.depth = (self.depth + 2 * ((opening >> at) as u32 & 1)).saturating_sub(1);
                self.children += u32::from(self.depth == 1) & (closing >> at) as u32;
                self.deepest = self.deepest.max(self.depth);
                if self.depth == 0 {
                    return Some(self.at + at + 1);
                }
            }
            self.at += piece.len();
        }
        None
    }
}
