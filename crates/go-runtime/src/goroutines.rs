//! The goroutines, and the stacks of those that are not on a processor.

use std::ops::Range;
use std::sync::Arc;

use crate::bytes::words;
use crate::call::Call;
use crate::program::Program;
use crate::reading::Reading;
use crate::value::{Place, Value};

const MOST_GOROUTINES: u64 = 1 << 20;
/// A new goroutine is at the end of the list before it is filled in, and each processor can be making one.
const MOST_HALF_MADE: usize = 256;
const MOST_FRAMES: usize = 200;
const LARGEST_BSS: u64 = 64 << 20;
/// How many words of one frame are searched for a pointer.
const MOST_WORDS: usize = 256;
/// On arm64, how far below the end of a stack the outermost frame's locals end: see `newproc1` in `runtime/proc.go`.
const ARM64_STACK_TOP: u64 = 56;

// The states in `runtime/runtime2.go`. The collector adds a bit to them while it scans a stack.
const SCANNING: u64 = 0x1000;
const RUNNABLE: u64 = 1;
const IN_SYSTEM_CALL: u64 = 3;
const WAITING: u64 = 4;
const PREEMPTED: u64 = 9;
const NOT_IN_USE: [u64; 3] = [0, 6, 11];

/// Where the list of all goroutines is, and the offsets in each one's struct.
pub struct Goroutines {
    /// The variables that look like `runtime.allgs`.
    lists: Vec<u64>,
    id: u64,
    status: u64,
    stack_end: u64,
    itself: u64,
    pc: u64,
    sp: u64,
    bp: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Goroutine {
    pub id: u64,
    at: u64,
    status: u64,
    pc: u64,
    sp: u64,
    bp: u64,
    stack_end: u64,
}

/// One real function's part of a stack.
#[derive(Clone)]
pub struct Frame {
    /// Innermost first.
    pub calls: Arc<[Call]>,
    /// Its locals. Its arguments start two words after them.
    locals: Range<u64>,
}

impl Goroutine {
    /// Whether it waits for something other than a processor.
    pub fn is_waiting(&self) -> bool {
        [WAITING, IN_SYSTEM_CALL].contains(&self.status)
    }
}

impl Goroutines {
    pub fn find(program: &Program) -> Option<Self> {
        let reading = program.reading(u64::MAX);
        let layout = reading.value(&Place { ty: program.structs_named("runtime.g").next()?.clone(), at: 0 });
        let offset = |path: &str| layout.get(path).map(|field| field.at);
        let mut found = Self {
            lists: Vec::new(),
            id: offset("goid")?,
            status: offset("atomicstatus")?,
            stack_end: offset("stack.hi")?,
            itself: offset("sched.g")?,
            pc: offset("sched.pc")?,
            sp: offset("sched.sp")?,
            bp: offset("sched.bp")?,
        };
        let bss = &program.module.bss;
        let variables: Vec<u64> =
            words(&program.memory.read(bss.start..bss.end.min(bss.start + LARGEST_BSS))?).collect();
        for (slice, at) in variables.windows(3).zip((bss.start..).step_by(8)) {
            let is_a_slice = slice[1] > 0 && slice[1] <= slice[2] && slice[2] <= 2 * MOST_GOROUTINES;
            if is_a_slice && found.list_at(&reading, at).is_some() {
                found.lists.push(at);
            }
        }
        (!found.lists.is_empty()).then_some(found)
    }

    /// The start and the length of a slice, if it runs from the first goroutine to another.
    fn list_at(&self, reading: &Reading<'_>, at: u64) -> Option<(u64, u64)> {
        let start = reading.word(at, 0)?;
        let length = reading.word(at, 1).filter(|length| (1..=MOST_GOROUTINES).contains(length))?;
        let goroutine_at = |position: u64| self.goroutine(reading, reading.word(start, position)?);
        goroutine_at(0).filter(|first| first.id == 1)?;
        (0..length).rev().take(MOST_HALF_MADE + 1).find_map(goroutine_at)?;
        Some((start, length))
    }

    fn goroutine(&self, reading: &Reading<'_>, at: u64) -> Option<Goroutine> {
        let word = |offset: u64| reading.number(at, offset, 8);
        word(self.itself).filter(|itself| *itself == at)?;
        Some(Goroutine {
            id: word(self.id)?,
            at,
            status: reading.number(at, self.status, 4)? & !SCANNING,
            pc: word(self.pc)?,
            sp: word(self.sp)?,
            bp: word(self.bp)?,
            stack_end: word(self.stack_end)?,
        })
    }

    /// Those that are alive.
    pub fn all(&self, reading: &Reading<'_>) -> Option<Vec<Goroutine>> {
        let lists = self.lists.iter().filter_map(|at| self.list_at(reading, *at));
        let (start, length) = lists.max_by_key(|(_, length)| *length)?;
        let all = (0..length).filter_map(|position| self.goroutine(reading, reading.word(start, position)?));
        Some(all.filter(|one| !NOT_IN_USE.contains(&one.status)).collect())
    }

    /// A goroutine's frames, innermost first. There are none to be had while it runs.
    pub fn stack(&self, reading: &Reading<'_>, goroutine: &Goroutine) -> Option<Vec<Frame>> {
        if ![RUNNABLE, IN_SYSTEM_CALL, WAITING, PREEMPTED].contains(&goroutine.status) {
            return None;
        }
        let mut frames = Vec::new();
        let mut returns_to = goroutine.pc;
        let mut stack_pointer = goroutine.sp;
        let mut frame_pointer = goroutine.bp;
        // A frame pointer points at the caller's frame pointer, with the return address after it. The outermost is zero.
        while frame_pointer != 0 {
            if frame_pointer >= goroutine.stack_end || frames.len() == MOST_FRAMES {
                return None;
            }
            let outer = reading.word(frame_pointer, 0)?;
            // Those two words are above a function's locals on amd64, and below them on arm64.
            let locals = match reading.program.module.is_arm64() {
                false => stack_pointer..frame_pointer,
                true if stack_pointer > frame_pointer + 16 => return None,
                true if outer == 0 => frame_pointer + 16..goroutine.stack_end.checked_sub(ARM64_STACK_TOP)?,
                true => frame_pointer + 16..outer.min(goroutine.stack_end),
            };

            if locals.start > locals.end || (outer != 0 && outer <= frame_pointer) {
                return None;
            }
            // The call is the instruction before the one that it returns to.
            frames.push(Frame { calls: reading.program.calls_at(returns_to.checked_sub(1)?)?, locals });
            returns_to = reading.word(frame_pointer, 1)?;
            stack_pointer = frame_pointer + 16;
            frame_pointer = outer;
        }
        let has_not_moved = self.goroutine(&reading.program.reading(16), goroutine.at)? == *goroutine;
        (has_not_moved && !frames.is_empty()).then_some(frames)
    }
}

impl Frame {
    /// The words that may point at what the function works on: first its receiver, where it saves that, then its locals.
    pub fn pointers(&self, reading: &Reading<'_>) -> Vec<u64> {
        let arguments = self.locals.end + 16..self.locals.end + 40;
        let places = arguments.step_by(8).chain(self.locals.clone().step_by(8).take(MOST_WORDS));
        let module = &reading.program.module;
        let may_be_heap = |word: &u64| word.is_multiple_of(8) && !(module.text.start..module.bss.end).contains(word);
        places.filter_map(|at| reading.word(at, 0)).filter(|word| *word != 0).filter(may_be_heap).collect()
    }
}

impl<'r> Value<'r> {
    /// Of a channel: what the first goroutine that waits to send on it has to send, if one waits.
    pub fn offered(&self) -> Option<Self> {
        let ty = self.reading.program.structs_named("runtime.hchan").next()?.clone();
        let channel = self.reading.value(&Place { ty, at: self.word(0)? });
        let element = channel.get("sendq.first.elem")?;
        // From Go 1.26 on, the pointer is wrapped so that it can be hidden from the collector.
        let pointer = element.get("vu").unwrap_or(element);
        self.other(self.ty.element, pointer.word(0)?)
    }
}
