//! How much of Go's heap a value holds.

use std::collections::HashSet;

use crate::types::Kind;
use crate::value::Value;
use kinformer_common::go_allocator::rounded;

const MAP_HEADER: u64 = 48;
const LARGEST: u64 = 1 << 32;
const DEPTH: usize = 200;

/// Adds up allocations. What several values share is counted once.
#[derive(Default)]
pub struct Scale {
    seen: HashSet<u64>,
    pub bytes: u64,
}

impl Scale {
    /// Adds all that a value leads to, but not the value itself.
    pub fn add(&mut self, value: &Value<'_>) -> Option<()> {
        self.follow(value, DEPTH)
    }

    /// Adds a map's own tables, without what its entries lead to.
    pub fn add_table(&mut self, map: &Value<'_>) -> Option<()> {
        if self.allocation(map, map.word(0)?, MAP_HEADER, true)? {
            let group = map.other(map.ty.group, 0)?.ty;
            self.bytes += map.runs()?.iter().map(|run| rounded(run.groups * group.size, true)).sum::<u64>();
        }
        Some(())
    }

    /// Returns whether it is new, and on the heap.
    fn allocation(&mut self, owner: &Value<'_>, at: u64, size: u64, has_pointers: bool) -> Option<bool> {
        let module = &owner.reading.program.module;
        let is_static = (module.text.start..module.bss.end).contains(&at);
        let is_new = at != 0 && size > 0 && !is_static && self.seen.insert(at);
        self.bytes += if is_new { rounded((size < LARGEST).then_some(size)?, has_pointers) } else { 0 };
        Some(is_new)
    }

    fn follow(&mut self, value: &Value<'_>, depth: usize) -> Option<()> {
        let depth = depth.checked_sub(1)?;
        value.reading.spend(1)?;
        // A time points only at its zone, which all share.
        if !value.ty.has_pointers || value.ty.name == "time.Time" {
            return Some(());
        }
        match value.ty.kind {
            Kind::String => self.allocation(value, value.word(0)?, value.word(1)?, false).map(drop),
            Kind::Struct => value.ty.fields.iter().try_for_each(|field| self.follow(&value.member(field)?, depth)),
            Kind::Pointer | Kind::Interface if !value.is_nil() => {
                let held = value.held()?;
                let is_in_place = value.ty.kind == Kind::Interface && held.ty.is_direct;
                let is_new = is_in_place || self.allocation(value, held.at, held.ty.size, held.ty.has_pointers)?;
                if is_new { self.follow(&held, depth) } else { Some(()) }
            }
            Kind::Slice => {
                let element = value.other(value.ty.element, 0)?.ty;
                let size = value.word(2)?.checked_mul(element.size)?;
                let is_new = self.allocation(value, value.word(0)?, size, element.has_pointers)?;
                let length = if is_new && element.has_pointers { value.length()? } else { 0 };
                (0..length).try_for_each(|at| self.follow(&value.element(at)?, depth))
            }
            Kind::Map if !self.seen.contains(&value.word(0)?) => {
                self.add_table(value)?;
                let mut parts = value.entries()?.into_iter().flat_map(<[Value<'_>; 2]>::from);
                parts.try_for_each(|part| self.follow(&part, depth))
            }
            _ => Some(()),
        }
    }
}
