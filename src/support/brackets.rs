//! Finding the bracket that closes a JSON object or list, 64 bytes at a time. It does not check the syntax.

use wide::u8x16;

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
    in_string: bool,
    /// Whether the last byte was a backslash that escapes the next.
    escapes: bool,
}

impl Brackets {
    /// The length of the object or list with which `bytes` start, once all of it is there. It looks at blocks as bit
    /// masks, and so stops only at brackets.
    pub fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        for piece in bytes[self.at..].chunks(64) {
            let mut padded = [0; 64];
            let block = piece.try_into().unwrap_or_else(|_| {
                padded[..piece.len()].copy_from_slice(piece);
                &padded
            });
            let [quotes, backslashes, opening, closing] = masks(block);
            let outside = !self.strings(quotes, backslashes, piece.len());
            let mut brackets = (opening | closing) & outside;
            while brackets != 0 {
                let at = brackets.trailing_zeros();
                brackets &= brackets - 1;
                // Without a branch, since it could not be predicted.
                self.depth = (self.depth + 2 * ((opening >> at) as u32 & 1)).saturating_sub(1);
                self.children += u32::from(self.depth == 1) & (closing >> at) as u32;
                self.deepest = self.deepest.max(self.depth);
                if self.depth == 0 {
                    return Some(self.at + at as usize + 1);
                }
            }
            self.at += piece.len();
        }
        None
    }

    /// The bytes of a block that are inside strings.
    fn strings(&mut self, quotes: u64, backslashes: u64, length: usize) -> u64 {
        let mut escaped = u128::from(self.escapes);
        let mut escaping = backslashes & !u64::from(self.escapes);
        while escaping != 0 {
            let at = escaping.trailing_zeros();
            escaped |= 2 << at;
            escaping &= !(3 << at);
        }
        // Each bit becomes the parity of the quotes up to it.
        let parity = [1, 2, 4, 8, 16, 32].into_iter().fold(quotes & !(escaped as u64), |bits, by| bits ^ (bits << by));
        let inside = if self.in_string { !parity } else { parity };
        self.in_string = inside >> 63 == 1;
        self.escapes = (escaped >> length) & 1 == 1;
        inside
    }
}

/// Where a block has quotes, backslashes, opening brackets and closing ones.
fn masks(block: &[u8; 64]) -> [u64; 4] {
    let mut masks = [0; 4];
    for (at, part) in block.as_chunks::<16>().0.iter().enumerate() {
        // Square and curly brackets differ in one bit.
        let plain = u8x16::from_array(*part);
        let curled = u8x16::from_array(*part) | u8x16::splat(0x20);
        for (mask, (bytes, wanted)) in
            masks.iter_mut().zip([(plain, b'"'), (plain, b'\\'), (curled, b'{'), (curled, b'}')])
        {
            *mask |= u64::from(bytes.simd_eq(u8x16::splat(wanted)).to_bitmask()) << (16 * at);
        }
    }
    masks
}
