//! The goroutines, and their states.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::bytes::words;
use crate::program::Program;
use crate::reading::Reading;
use crate::running_stack;
use crate::stack::{self, Registers, Stack};
use crate::value::{Place, Value};

const MOST_GOROUTINES: u64 = 1 << 20;
/// A new goroutine is at the end of the list before it is filled in, and each processor can be making one.
const MOST_HALF_MADE: usize = 256;

const LARGEST_BSS: u64 = 64 << 20;
/// Go ends a program whose stack would grow past this.
const LARGEST_STACK: u64 = 1 << 30;
const TRIES: usize = 4;
const STEPS_A_STACK: u64 = 100_000;

// The states in `runtime/runtime2.go`. The collector adds a bit to them while it scans a stack.
const SCANNING: u64 = 0x1000;
const RUNNING: u64 = 2;
const IN_SYSTEM_CALL: u64 = 3;
const WAITING: u64 = 4;
const LEAKED: u64 = 10;
const NOT_IN_USE: [u64; 3] = [0, 6, 11];

/// Where the list of all goroutines is, and the offsets in each one's struct.
pub struct Goroutines {
    /// The variables that look like `runtime.allgs`.
    lists: Vec<u64>,
    id: u64,
    status: u64,
    stack: u64,
    itself: u64,
    /// Of `pc`, `sp` and `lr`.
    saved: [u64; 3],
    /// Of `pc` and `sp`, as they were saved for a system call.
    in_system_call: [u64; 2],
    wait_reason: u64,
}

#[derive(Clone, PartialEq)]
pub struct Goroutine {
    pub id: u64,
    at: u64,
    status: u64,
    wait_reason: u64,
    registers: Registers,
    stack: Range<u64>,
}

/// What Go's scheduler says of a goroutine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Scheduling {
    Running,
    /// It waits for a CPU.
    Runnable,
    /// It waits for something else, or is in a system call.
    Waiting,
}

impl Goroutine {
    pub fn scheduling(&self) -> Scheduling {
        match self.status {
            RUNNING => Scheduling::Running,
            WAITING | IN_SYSTEM_CALL | LEAKED => Scheduling::Waiting,
            _ => Scheduling::Runnable,
        }
    }

    /// Its whole stack. The part below its innermost frame has what calls that have returned have left there.
    pub fn stack_area(&self) -> Range<u64> {
        self.stack.end - self.stack_bytes()..self.stack.end
    }

    /// Whether a word can point into Go's heap, which holds the goroutines too, and is far from all other memory.
    pub fn is_near(&self, word: u64) -> bool {
        word.abs_diff(self.at) < 1 << 38
    }

    fn field<'r>(&self, reading: &'r Reading<'r>, name: &str) -> Option<Value<'r>> {
        reading.value(&Place { ty: reading.program.structs_named("runtime.g").next()?.clone(), at: self.at }).get(name)
    }

    /// How often it has left a CPU, counted modulo 256. While it is parked and this stays the same, it has not run.
    pub fn stops(&self, reading: &Reading<'_>) -> Option<u8> {
        self.field(reading, "trackingSeq")?.unsigned()?.try_into().ok()
    }

    /// An address in the `go` statement that has started it.
    pub fn started_at(&self, reading: &Reading<'_>) -> Option<u64> {
        self.field(reading, "gopc")?.unsigned()?.checked_sub(1)
    }

    /// The id of the goroutine that has started it, which Go records from 1.21 on.
    pub fn parent(&self, reading: &Reading<'_>) -> Option<u64> {
        self.field(reading, "parentGoid")?.unsigned()
    }

    /// Whether one of the channels that it waits on carries times, as that of a timer or a ticker does.
    pub fn waits_on_a_timer(&self, reading: &Reading<'_>) -> bool {
        const MOST_CASES: usize = 16;
        let first = self.field(reading, "waiting").and_then(|first| first.target());
        let carries = |case: Value<'_>| {
            let channel = channel_at(reading, unwrapped(case.get("c")?)?)?;
            Some(reading.program.type_at(channel.get("elemtype")?.word(0)?)?.name == "time.Time")
        };
        std::iter::successors(first, |case| case.get("waitlink")?.target())
            .take(MOST_CASES)
            .any(|case| carries(case) == Some(true))
    }

    /// How much memory its stack takes.
    pub fn stack_size(&self) -> u64 {
        self.stack.end.saturating_sub(self.stack.start).min(LARGEST_STACK)
    }

    /// How many bytes one copy of its stack has.
    pub fn stack_bytes(&self) -> u64 {
        self.stack.end.saturating_sub(self.stack.start).min(running_stack::LARGEST)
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
            stack: offset("stack.lo")?,
            itself: offset("sched.g")?,
            saved: [offset("sched.pc")?, offset("sched.sp")?, offset("sched.lr")?],
            in_system_call: [offset("syscallpc")?, offset("syscallsp")?],
            wait_reason: offset("waitreason")?,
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
        let status = reading.number(at, self.status, 4)? & !SCANNING;
        let [pc, sp] = if status == IN_SYSTEM_CALL { self.in_system_call } else { [self.saved[0], self.saved[1]] };
        Some(Goroutine {
            id: word(self.id)?,
            at,
            status,
            wait_reason: reading.number(at, self.wait_reason, 1)?,
            registers: Registers { pc: word(pc)?, sp: word(sp)?, lr: word(self.saved[2])? },
            stack: word(self.stack)?..word(self.stack + 8)?,
        })
    }

    /// Those that are alive.
    pub fn all(&self, reading: &Reading<'_>) -> Option<Vec<Goroutine>> {
        let lists = self.lists.iter().filter_map(|at| self.list_at(reading, *at));
        let (start, length) = lists.max_by_key(|(_, length)| *length)?;
        let all = (0..length).filter_map(|position| self.goroutine(reading, reading.word(start, position)?));
        Some(all.filter(|one| !NOT_IN_USE.contains(&one.status)).collect())
    }

    /// The same goroutine as it is now; none if it has ended.
    pub fn again(&self, reading: &Reading<'_>, earlier: &Goroutine) -> Option<Goroutine> {
        self.goroutine(reading, earlier.at).filter(|now| now.id == earlier.id && !NOT_IN_USE.contains(&now.status))
    }

    /// A goroutine's stack, with its state at that moment. If it has moved since `goroutine` was read, it is read again.
    pub fn stack(&self, program: &Program, goroutine: &Goroutine) -> Option<(Goroutine, Stack)> {
        let mut before = goroutine.clone();
        for _ in 0..TRIES {
            let is_running = before.status == RUNNING;
            let reading = program.reading(STEPS_A_STACK);
            let stack = match is_running {
                true => running_stack::read(program, &before.stack),
                false => stack::unwind(&reading, before.registers, &before.stack),
            };
            reading.forget();
            reading.allow(STEPS_A_STACK);
            let after = self.again(&reading, &before)?;
            // A stack that grows is copied to another place.
            let has_stayed = if is_running { after.stack == before.stack } else { after == before };
            if let Some(stack) = stack.filter(|_| has_stayed) {
                return Some((before, stack));
            }
            before = after;
        }
        None
    }
}

impl<'r> Value<'r> {
    /// Of a channel: what the first goroutine that waits to send on it has to send, if one waits.
    pub fn offered(&self) -> Option<Self> {
        let element = channel_at(self.reading, self.word(0)?)?.get("sendq.first.elem")?;
        self.other(self.ty.element, unwrapped(element)?)
    }
}

fn channel_at<'r>(reading: &'r Reading<'r>, at: u64) -> Option<Value<'r>> {
    Some(reading.value(&Place { ty: reading.program.structs_named("runtime.hchan").next()?.clone(), at }))
}

/// A pointer in the record of a goroutine's wait. From Go 1.26 on, it is wrapped so that the collector can miss it.
fn unwrapped(pointer: Value<'_>) -> Option<u64> {
    let wrapper = pointer.get("maybeTraceablePtr").unwrap_or(pointer);
    wrapper.get("vu").unwrap_or(wrapper).word(0)
}
