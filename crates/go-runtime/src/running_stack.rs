//! Reading the stack of a goroutine that is on a CPU, without stopping it.
//!
//! Its stack pointer is in a register, which cannot be read. So the whole stack is copied, and walked from the outermost
//! frame inwards. A word counts as the next return address only if it is where the function table says that it has to
//! be, and is in the function that the call before it has called.
//!
//! A call that has returned leaves its frames behind, and they pass the same test. Two things tell them apart. The stack
//! is copied twice, and a frame that has changed in between is in use. And where code runs without touching the stack,
//! Go's scheduler soon interrupts it, which leaves a frame of `asyncPreempt` at the true place.
//!
//! The code does not say what an indirect call has called, so a stale frame of any function can fit there. Where
//! several fit, a function that this call has been seen to call is preferred.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::Duration;

use crate::bytes::words;
use crate::functions::{Callee, Site, Special};
use crate::program::Program;
use crate::stack::{ARM64_INJECTED, Certainty, Frame, MOST_FRAMES, Stack};

/// Of a larger stack, only the outer part is read.
pub(crate) const LARGEST: u64 = 1 << 20;
/// How many addresses of code, below one return address, are tried as the next.
const MOST_TRIED: usize = 256;

const A_MOMENT: Duration = Duration::from_micros(150);

/// A copy of a stack.
struct StackCopy<'p> {
    program: &'p Program,
    start: u64,
    words: Vec<u64>,
    /// The places that hold an address of code, from the outermost inwards.
    slots: Vec<u64>,
    /// A second copy, and the innermost place that is different in it.
    later: Vec<u64>,
    deepest_change: Option<u64>,
}

/// When the second copy was made.
#[derive(Clone, Copy, PartialEq)]
enum Compared {
    AtOnce,
    /// That a frame was in use by then does not show that it was at the first copy.
    AfterAMoment,
}

/// A return address in the copy.
#[derive(Clone, Copy)]
struct Link {
    slot: u64,
    address: u64,
    site: Site,
    /// The stack pointer of the function that it returns to.
    sp: u64,
    /// It is no return address, but the place of a preemption.
    is_preemption: bool,
    /// On arm64, the return address of an interrupted function that has no frame.
    frameless_caller: Option<u64>,
    /// The position of the link outside it.
    outer: Option<usize>,
    /// The number of links up to it, and of those among them whose callee is known to be at work.
    depth: usize,
    live_depth: usize,
}

pub(crate) fn read(program: &Program, bounds: &Range<u64>) -> Option<Stack> {
    let range = bounds.start.max(bounds.end.checked_sub(LARGEST)?)..bounds.end;
    let read_words = || Some(words(&program.memory.read(range.clone())?).collect::<Vec<u64>>());
    let (words, later) = (read_words()?, read_words());
    let slots = (0..words.len()).rev().filter(|at| program.is_code(words[*at]));
    let slots = slots.map(|at| range.start + 8 * at as u64).collect();
    let mut copy = StackCopy { program, start: range.start, words, slots, later: Vec::new(), deepest_change: None };
    let stack = copy.compare_with(later?).walk(Compared::AtOnce)?;
    if !matches!(stack.certainty, Certainty::MayBeStale { .. }) {
        return Some(stack);
    }
    std::thread::sleep(A_MOMENT);
    copy.compare_with(read_words()?).walk(Compared::AfterAMoment)
}

impl StackCopy<'_> {
    fn compare_with(&mut self, later: Vec<u64>) -> &Self {
        let change = self.words.iter().zip(&later).position(|(one, other)| one != other);
        self.deepest_change = change.map(|position| self.start + 8 * position as u64);
        self.later = later;
        self
    }

    fn word(&self, at: u64) -> Option<u64> {
        self.words.get((at.checked_sub(self.start)? / 8) as usize).copied()
    }

    fn site_in(&self, slot: u64) -> Option<Site> {
        self.program.site_at(self.word(slot)?)
    }

    fn slots_below(&self, slot: u64) -> impl Iterator<Item = u64> {
        self.slots[self.slots.partition_point(|other| *other >= slot)..].iter().copied().take(MOST_TRIED)
    }

    /// Where stale frames offer several ways, it takes the one that goes furthest through the frames that are in use.
    fn walk(&self, compared: Compared) -> Option<Stack> {
        let mut links = vec![self.outermost()?];
        let mut next = 0;
        while next < links.len() && links.len() < MOST_FRAMES {
            let outer = links[next];
            links.extend(self.links_inside(&outer).into_iter().map(|link| Link { outer: Some(next), ..link }));
            next += 1;
        }
        let ends =
            links.iter().enumerate().skip(1).filter(|(_, link)| link.is_preemption || link.site.callee != Callee::None);
        let (_, innermost) =
            ends.max_by_key(|(at, link)| (link.live_depth, link.is_preemption, link.depth, Reverse(*at)))?;
        Some(self.stack_up_to(innermost, &links, compared))
    }

    fn outermost(&self) -> Option<Link> {
        // Above the first frame, `newproc1` leaves four words, and on arm64 two more.
        let end = self.start + 8 * self.words.len() as u64;
        let sp = end.checked_sub(if self.program.module.is_arm64() { 48 } else { 32 })?;
        let slot = self
            .slots_below(sp)
            .find(|slot| self.site_in(*slot).is_some_and(|site| site.special == Some(Special::Exit)))?;
        let site = Site { callee: Callee::Indirect, ..self.site_in(slot)? };
        let address = self.word(slot)?;
        Some(Link {
            slot,
            address,
            site,
            sp,
            is_preemption: false,
            frameless_caller: None,
            outer: None,
            depth: 0,
            live_depth: 0,
        })
    }

    fn links_inside(&self, outer: &Link) -> Vec<Link> {
        let places = self.places_inside(outer).into_iter();
        let mut links: Vec<Link> = places.filter_map(|(slot, sp)| self.link_at(slot, sp, outer)).collect();
        if links.len() > 1 {
            let known = self.program.indirect_calls.lock();
            let is_known = |link: &Link| known.contains(&(outer.address, link.site.entry));
            if links.iter().any(is_known) {
                links.retain(|link| is_known(link) || link.is_preemption);
            }
        }
        links
    }

    /// Where the callee of this link may have put a return address of its own, each with the callee's stack pointer.
    fn places_inside(&self, outer: &Link) -> Vec<(u64, u64)> {
        let below = || self.slots_below(outer.slot);
        match outer.site.callee {
            _ if outer.is_preemption => Vec::new(),
            Callee::None => Vec::new(),
            // A callee stores its return address at the bottom of its own frame, above the caller's frame pointer.
            _ if self.program.module.is_arm64() => below()
                .filter(|slot| self.word(slot - 8) == Some(outer.slot - 8))
                .map(|slot| (slot, outer.slot))
                .collect(),
            Callee::Direct { frame_size, .. } => {
                Vec::from_iter(outer.slot.checked_sub(frame_size + 8).map(|slot| (slot, slot + 8)))
            }
            Callee::Indirect => below().map(|slot| (slot, slot + 8)).collect(),
        }
    }

    fn link_at(&self, slot: u64, sp: u64, outer: &Link) -> Option<Link> {
        let is_arm64 = self.program.module.is_arm64();
        let size = if is_arm64 { outer.sp - sp } else { outer.slot - sp };
        let fits = |site: Site| {
            let is_the_callee = !matches!(outer.site.callee, Callee::Direct { entry, .. } if entry != site.entry);
            is_the_callee && site.frame_size == size && site.special.is_none()
        };
        let site = self.site_in(slot)?;
        let is_preemption = self.is_preemption(slot, sp, site);
        let has_no_frame = is_arm64 && is_preemption && site.frame_size == 0;
        let frameless_caller = has_no_frame.then(|| self.word(sp - ARM64_INJECTED)).flatten();
        fits(frameless_caller.map_or(Some(site), |caller| self.program.site_at(caller))?).then_some(())?;
        if is_arm64
            && !is_preemption
            && matches!(site.callee, Callee::Direct { frame_size, .. } if frame_size != sp - slot)
        {
            return None;
        }
        let live_depth = outer.live_depth + usize::from(self.has_changed_below(if is_arm64 { sp } else { slot }));

        let (address, depth) = (self.word(slot)?, outer.depth + 1);
        Some(Link { slot, address, site, sp, is_preemption, frameless_caller, outer: None, depth, live_depth })
    }

    fn has_changed_below(&self, place: u64) -> bool {
        self.deepest_change.is_some_and(|change| change < place)
    }

    /// Whether the frame inside this slot is that of `asyncPreempt`.
    fn is_preemption(&self, slot: u64, sp: u64, site: Site) -> bool {
        let size_if_it_is = |inner: u64| {
            self.site_in(inner).filter(|site| site.special == Some(Special::Preemption)).map(|site| site.frame_size)
        };
        // The runtime's own functions come right below it.
        let mut inner = self.slots_below(slot).take(32);
        match self.program.module.is_arm64() {
            true => inner.any(|at| {
                self.word(at - 8) == Some(slot - 8)
                    && size_if_it_is(at) == Some((sp - slot).wrapping_sub(ARM64_INJECTED))
            }),
            // A later call of a function with no frame replaces the address, and leaves the rest as it was.
            false if matches!(site.callee, Callee::Direct { .. }) => false,
            false => inner.any(|at| size_if_it_is(at) == Some(slot - at - 8)),
        }
    }

    fn stack_up_to(&self, innermost: &Link, links: &[Link], compared: Compared) -> Stack {
        let mut frames = Vec::new();
        if let (Callee::Direct { entry, .. }, false) = (innermost.site.callee, innermost.is_preemption) {
            frames.push(Frame::new(entry, innermost.slot, 0));
        }
        let outwards = std::iter::successors(Some(innermost), |link| Some(&links[link.outer?]));
        let path: Vec<&Link> = outwards.collect();
        for link in &path[..path.len() - 1] {
            frames.push(Frame::new(link.address - u64::from(!link.is_preemption), link.sp, link.site.frame_size));
            frames.extend(link.frameless_caller.map(|caller| Frame::new(caller - 1, link.sp, 0)));
        }
        let has_stayed = |link: &&Link| self.later.get(((link.slot - self.start) / 8) as usize) == Some(&link.address);
        let has_kept_its_calls = path.iter().all(has_stayed);
        let is_all_in_use = innermost.depth == innermost.live_depth;
        let may_be_stale = |in_use: usize| Certainty::MayBeStale { in_use, has_kept_its_calls };
        let certainty = match compared {
            _ if innermost.is_preemption => Certainty::AtLastPreemption,
            Compared::AtOnce if is_all_in_use => Certainty::Sure,
            Compared::AfterAMoment if is_all_in_use => may_be_stale(frames.len()),
            _ => may_be_stale(self.deepest_change.map_or(0, |_| innermost.live_depth + 1)),
        };
        Stack { frames, certainty, has_stood_still: self.deepest_change.is_none() }
    }
}
