//! JSON text as bit masks, 64 bytes at a time. Bit N of a mask is about byte N of its block.

use wide::u8x16;

/// Up to 64 bytes of a text.
pub struct Block {
    parts: [u8x16; 4],
    len: usize,
}

impl Block {
    pub const LEN: usize = 64;

    #[inline(always)]
    pub fn new(piece: &[u8]) -> Self {
        let mut padded = [b' '; Self::LEN];
        let bytes: &[u8; Self::LEN] = piece.try_into().unwrap_or_else(|_| {
            padded[..piece.len()].copy_from_slice(piece);
            &padded
        });
        let (parts, _) = bytes.as_chunks();
        Self { parts: [parts[0], parts[1], parts[2], parts[3]].map(u8x16::from_array), len: piece.len() }
    }

    /// The bytes that belong to the text.
    pub fn all(&self) -> u64 {
        u64::MAX >> (Self::LEN - self.len)
    }

    #[inline(always)]
    pub fn equal_to(&self, byte: u8) -> u64 {
        self.mask(|part| part.simd_eq(u8x16::splat(byte)))
    }

    /// `{` and `[`, which differ in one bit.
    #[inline(always)]
    pub fn opening(&self) -> u64 {
        self.mask(|part| (part | u8x16::splat(0x20)).simd_eq(u8x16::splat(b'{')))
    }

    /// `}` and `]`.
    #[inline(always)]
    pub fn closing(&self) -> u64 {
        self.mask(|part| (part | u8x16::splat(0x20)).simd_eq(u8x16::splat(b'}')))
    }

    /// Both bytes of each `{}`. Most of the brackets in managedFields are such.
    #[inline(always)]
    pub fn empty_objects(&self) -> u64 {
        let starts = self.equal_to(b'{') & (self.equal_to(b'}') >> 1);
        starts | (starts << 1)
    }

    #[inline(always)]
    pub fn has_control_characters(&self) -> bool {
        let [a, b, c, d] = self.parts;
        let least = a.min(b).min(c.min(d));
        (least & u8x16::splat(0xe0)).simd_eq(u8x16::splat(0)).to_bitmask() != 0
    }

    #[inline(always)]
    fn mask(&self, test: impl Fn(u8x16) -> u8x16) -> u64 {
        let bits = |at: usize| u64::from(test(self.parts[at]).to_bitmask()) << (16 * at);
        bits(0) | bits(1) | bits(2) | bits(3)
    }
}

/// Follows the strings of a text from one block to the next.
#[derive(Default)]
pub struct Strings {
    is_inside: bool,
    /// Whether the last byte was a backslash that escapes the next.
    escapes: bool,
}

/// The strings of one block.
pub struct Quoted {
    /// From each opening quote up to the byte before the closing one.
    pub inside: u64,
    /// The opening and closing quotes.
    pub quotes: u64,
    /// The bytes that a backslash escapes.
    pub escaped: u64,
}

impl Strings {
    #[inline(always)]
    pub fn read(&mut self, block: &Block) -> Quoted {
        let mut escaped = u64::from(self.escapes);
        let mut escaping = block.equal_to(b'\\') & !escaped;
        self.escapes = false;
        while escaping != 0 {
            let at = escaping.trailing_zeros();
            escaped |= 2 << at;
            escaping &= !(3 << at);
            self.escapes = at as usize == block.len - 1;
        }
        let quotes = block.equal_to(b'"') & !escaped;
        let inside = switched(quotes, &mut self.is_inside);
        Quoted { inside, quotes, escaped }
    }
}

/// Where something is on, if each bit of `switches` turns it on or off. `is_on` is the state before, and then after.
#[inline(always)]
pub fn switched(switches: u64, is_on: &mut bool) -> u64 {
    let mut on = switches ^ u64::from(*is_on);
    for by in [1, 2, 4, 8, 16, 32] {
        on ^= on << by;
    }
    *is_on = on >> 63 == 1;
    on
}

/// The numbers of the bits that are set, the lowest first.
#[inline(always)]
pub fn positions(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (mask != 0).then_some(mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(at)
    })
}
