//! A goroutine's stack, and how to read one that is not running. The method is that of `runtime/traceback.go`.

use std::ops::Range;

use crate::functions::Special;
use crate::reading::Reading;

pub(crate) const MOST_FRAMES: usize = 10_000;
/// How many words of one frame are searched for a pointer.
const MOST_WORDS: usize = 256;
/// On arm64, a signal that injects a call first saves the link register in this much room.
pub(crate) const ARM64_INJECTED: u64 = 16;

pub struct Stack {
    /// Innermost first.
    pub frames: Vec<Frame>,
    pub certainty: Certainty,
    /// Whether nothing in it changed while it was read.
    pub has_stood_still: bool,
}

/// How sure it is that a stack's inner frames are those of calls that are still under way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Certainty {
    /// The goroutine is not running, or its innermost frame changed while it was being read.
    Sure,
    /// It ends where Go's scheduler last interrupted the goroutine, which it does every 10 to 20 ms.
    AtLastPreemption,
    /// The inner frames may be left from calls that have returned.
    MayBeStale {
        /// How many frames, from the outermost, were in use within a moment. It is 0 if the whole stack stood still.
        in_use: usize,
        /// Whether it had the same calls after that moment. Those that were in use were then under way for certain.
        has_kept_its_calls: bool,
    },
}

/// One real function's part of a stack.
#[derive(Clone)]
pub struct Frame {
    /// An address within the instruction that the function is at.
    pub address: u64,
    /// Its locals. Its arguments start two words after them.
    locals: Range<u64>,
}

/// Where a goroutine has stopped.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Registers {
    pub pc: u64,
    pub sp: u64,
    /// On arm64, the return address of a function that has no frame.
    pub lr: u64,
}

impl Frame {
    /// A frame of `size` bytes from `sp` up. The caller's frame pointer is in its last word.
    pub(crate) fn new(address: u64, sp: u64, size: u64) -> Self {
        Self { address, locals: sp..(sp + size).saturating_sub(8) }
    }

    /// The words that may point at what the function works on.
    pub fn pointers(&self, reading: &Reading<'_>) -> Vec<u64> {
        self.words(reading).filter(|word| reading.program.may_be_heap(*word)).collect()
    }

    /// First its receiver, where it saves that, then its locals.
    pub fn words(&self, reading: &Reading<'_>) -> impl Iterator<Item = u64> {
        let arguments = self.locals.end + 16..self.locals.end + 40;
        let places = arguments.step_by(8).chain(self.locals.clone().step_by(8).take(MOST_WORDS));
        places.filter_map(|at| reading.word(at, 0))
    }
}

/// The function table has the size of each frame, so each return address leads to the next.
pub(crate) fn unwind(reading: &Reading<'_>, registers: Registers, bounds: &Range<u64>) -> Option<Stack> {
    let Registers { mut pc, mut sp, mut lr } = registers;
    let is_arm64 = reading.program.module.is_arm64();
    let mut frames = Vec::new();
    let mut was_interrupted = false;
    let mut callee = None;
    loop {
        let site = reading.program.site_at(pc)?;
        if let Some(callee) = callee.replace(site.entry).filter(|_| !was_interrupted) {
            reading.program.note_call(pc, site, callee);
        }
        if site.special == Some(Special::Exit) {
            return (!frames.is_empty()).then_some(Stack { frames, certainty: Certainty::Sure, has_stood_still: true });
        } else if !bounds.contains(&sp) || frames.len() == MOST_FRAMES {
            return None;
        }
        // A call is the instruction before the one that it returns to.
        let is_a_return_address = !was_interrupted && pc != site.entry;
        frames.push(Frame::new(pc - u64::from(is_a_return_address), sp, site.frame_size));
        was_interrupted = site.special.is_some();
        let above = sp + site.frame_size;
        (pc, sp) = match is_arm64 {
            false => (reading.word(above, 0)?, above + 8),
            true if site.frame_size == 0 => (std::mem::take(&mut lr), above),
            true => (reading.word(sp, 0)?, above),
        };
        if is_arm64 && was_interrupted {
            (lr, sp) = (reading.word(sp, 0)?, sp + ARM64_INJECTED);
        }
    }
}
