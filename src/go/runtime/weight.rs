//! How much of Go's heap a value holds.

use std::collections::HashSet;

use super::types::Kind;
use super::value::Value;

/// The sizes in which Go's allocator hands out small objects.
const SIZE_CLASSES: [u64; 67] = [
    8, 16, 24, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256, 288, 320, 352, 384, 416, 448, 480,
    512, 576, 640, 704, 768, 896, 1024, 1152, 1280, 1408, 1536, 1792, 2048, 2304, 2688, 3072, 3200, 3456, 4096, 4864,
    5376, 6144, 6528, 6784, 6912, 8192, 9472, 9728, 10240, 10880, 12288, 13568, 14336, 16384, 18432, 19072, 20480,
    21760, 24576, 27264, 28672, 32768,
];
const PAGE: u64 = 8192;
/// Smaller things without pointers are packed together.
const TINY: u64 = 16;
/// Larger things with pointers carry a word that names their type.
const LARGEST_WITHOUT_HEADER: u64 = 512;
const MAP_HEADER: u64 = 48;
const LARGEST: u64 = 1 << 32;
const DEPTH: usize = 200;

/// Adds up allocations. What several values share is counted once.
#[derive(Default)]
pub(crate) struct Scale {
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

fn rounded(size: u64, has_pointers: bool) -> u64 {
    if size < TINY && !has_pointers {
        return size;
    }
    let size = if has_pointers && size > LARGEST_WITHOUT_HEADER { size + 8 } else { size };
    SIZE_CLASSES.into_iter().find(|class| *class >= size).unwrap_or_else(|| size.next_multiple_of(PAGE))
}
