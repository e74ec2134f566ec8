//! Finding the bracket that closes a JSON object or list, 64 bytes at a time. It does not check the syntax.

use crate::blocks::{Block, Strings, positions};

/// Deeper than this, every bracket is counted, so that a limit on nesting is exact.
const USUAL_DEPTH: u32 = 1000;

/// It can be given a text that grows, and goes on where it had stopped.
#[derive(Default)]
pub struct Brackets {
    /// How far the text has been read.
    pub at: usize,
    /// The deepest nesting so far. It is exact only well beyond the usual depth.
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
            let opening = block.opening() & outside;
            let closing = block.closing() & outside;
            if self.skip_deep(opening, closing, block.empty_objects()) {
                self.at += piece.len();
                continue;
            }
            for at in positions(opening | closing) {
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

    /// Takes a whole block at once, if it cannot reach the top level, where ends matter.
    fn skip_deep(&mut self, opening: u64, closing: u64, empty_objects: u64) -> bool {
        let closed = (closing & !empty_objects).count_ones();
        if self.depth <= closed + 1 || self.depth > USUAL_DEPTH {
            return false;
        }
        self.depth = self.depth + (opening & !empty_objects).count_ones() - closed;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_end_and_the_children_wherever_blocks_and_pieces_begin() {
        let deep = format!("{}{}{}", r#"{"a":["#.repeat(30), r#"{},"}{}",[],"#.repeat(20), "0]}".repeat(30));
        for shift in 0..130 {
            let json = format!(r#"{{"{}":{deep},"b":{{}},"c":"{{}}","d":{deep},"e":{{}}}}"#, "x".repeat(shift));
            let text = format!("{json}{deep}");
            let mut brackets = Brackets::default();
            let mut lengths = (0..text.len()).step_by(shift + 1);
            assert_eq!(lengths.find_map(|length| brackets.find_end(&text.as_bytes()[..length])), Some(json.len()));
            assert_eq!(brackets.children, 4);
        }
    }
}
