//! Go's maps: chains of buckets up to Go 1.23, and Swiss tables from 1.24 on.
//!
//! Both keep eight entries in a group, after a byte for each that says whether it is in use. The map's type describes
//! its group as a struct. The headers are those of `runtime/map.go` and `internal/runtime/maps`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use crate::types::{Kind, Type};
use crate::value::{MOST_ELEMENTS, Value};

const SLOTS: u64 = 8;
/// A Swiss table is split before it has more groups than this.
const MOST_GROUPS_A_TABLE: u64 = 128;
/// More entries than this are refused, which bounds what a wild header can make us allocate.
const MOST_ENTRIES: usize = 2_000_000;

/// Where the keys, or the values, are in a group.
struct Column {
    ty: Arc<Type>,
    first: u64,
    stride: u64,
    /// A large one is held by a pointer.
    is_boxed: bool,
}

impl Column {
    /// `plural` names its array in a group; in a group of `slots`, `singular` names its field in each.
    fn of(group: &Value<'_>, ty: u64, [plural, singular]: [&str; 2]) -> Option<Self> {
        let array = group.get(plural).or_else(|| group.get("slots"))?;
        let slot = array.element(0)?;
        let first = if group.ty.has_field(plural) { slot.clone() } else { slot.get(singular)? };
        let ty = group.other(ty, 0)?.ty;
        Some(Self { first: first.at, stride: slot.ty.size, is_boxed: first.ty.size < ty.size, ty })
    }

    fn value<'r>(&self, map: &Value<'r>, group: u64, slot: u64) -> Option<Value<'r>> {
        let at = group.checked_add(self.first + slot * self.stride)?;
        let at = if self.is_boxed { map.reading.word(at, 0)? } else { at };
        Some(Value { reading: map.reading, ty: self.ty.clone(), at })
    }
}

/// Groups that lie one after the other.
#[derive(Hash)]
pub(crate) struct Run {
    start: u64,
    pub groups: u64,
}

impl<'r> Value<'r> {
    /// The keys and values of a map. If it changes meanwhile, an entry can be missed or come twice.
    pub fn entries(&self) -> Option<Vec<(Self, Self)>> {
        let all = self.first_entries(MOST_ENTRIES + 1)?;
        (all.len() <= MOST_ENTRIES).then_some(all)
    }

    /// No more than `most` entries of a map.
    pub fn first_entries(&self, most: usize) -> Option<Vec<(Self, Self)>> {
        let mut entries = Vec::new();
        self.walk(most, &mut |key, value| {
            entries.push((key, value));
            Some(())
        })?;
        Some(entries)
    }

    /// The same as [`entries`](Self::entries), but one at a time, so that a large map takes no memory.
    pub fn for_each_entry(&self, mut visit: impl FnMut(Self, Self) -> Option<()>) -> Option<()> {
        (self.walk(MOST_ENTRIES + 1, &mut visit)? <= MOST_ENTRIES).then_some(())
    }

    /// Returns how many entries it has visited.
    fn walk(&self, most: usize, visit: &mut dyn FnMut(Self, Self) -> Option<()>) -> Option<usize> {
        let mut visited = 0;
        if self.ty.kind != Kind::Map || self.length()? == 0 {
            return (self.ty.kind == Kind::Map).then_some(0);
        }
        let layout = self.other(self.ty.group, 0)?;
        let keys = Column::of(&layout, self.ty.key, ["keys", "key"])?;
        let values = Column::of(&layout, self.ty.element, ["elems", "elem"])?;
        let overflow = layout.ty.field("overflow").map(|field| field.offset);
        // A bucket marks its free slots with numbers below 5, and a Swiss group with the high bit.
        let is_in_use = |mark: u8| if overflow.is_some() { mark >= 5 } else { mark < 0x80 };
        for run in self.runs()? {
            for number in 0..run.groups {
                let mut group = run.start.checked_add(number * layout.ty.size)?;
                while group != 0 {
                    let marks = self.reading.word(group, 0)?.to_le_bytes();
                    for slot in (0..SLOTS).filter(|slot| is_in_use(marks[*slot as usize])) {
                        self.reading.spend(1)?;
                        visit(keys.value(self, group, slot)?, values.value(self, group, slot)?)?;
                        visited += 1;
                        if visited == most {
                            return Some(visited);
                        }
                    }
                    group = overflow.map_or(Some(0), |offset| self.reading.number(group, offset, 8))?;
                }
            }
        }
        Some(visited)
    }

    /// The value under a key, in a small map with strings for keys.
    pub fn lookup(&self, wanted: &str) -> Option<Self> {
        let mut entries = self.entries()?.into_iter();
        entries.find(|(key, _)| key.string().as_deref() == Some(wanted)).map(|(_, value)| value)
    }

    /// A number that changes when entries move. While it stays, an entry's place holds that entry or none.
    pub fn arrangement(&self) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        self.runs()?.hash(&mut hasher);
        Some(hasher.finish())
    }

    pub(crate) fn runs(&self) -> Option<Vec<Run>> {
        let header = self.word(0)?;
        if header == 0 {
            return Some(Vec::new());
        }
        let has_buckets = self.other(self.ty.group, 0)?.ty.has_field("overflow");
        let mut runs = if has_buckets { self.bucket_runs(header)? } else { self.table_runs(header)? };
        runs.retain(|run| run.start != 0);
        Some(runs)
    }

    /// While a map grows, entries move from the old buckets to the new, so the old come first.
    fn bucket_runs(&self, header: u64) -> Option<Vec<Run>> {
        const SAME_SIZE: u64 = 8;
        let flags = self.reading.number(header, 8, 1)?;
        let power = self.reading.number(header, 9, 1)?;
        let groups = 1_u64.checked_shl(power as u32).filter(|groups| *groups <= MOST_ELEMENTS)?;
        let old_groups = if flags & SAME_SIZE == 0 { groups / 2 } else { groups };
        let old = Run { start: self.reading.word(header, 3)?, groups: old_groups };
        Some(vec![old, Run { start: self.reading.word(header, 2)?, groups }])
    }

    fn table_runs(&self, header: u64) -> Option<Vec<Run>> {
        let directory = self.reading.word(header, 2)?;
        let length = self.reading.word(header, 3).filter(|length| *length <= MOST_ELEMENTS / 1024)?;
        // A small map is one group.
        if length == 0 {
            return Some(vec![Run { start: directory, groups: 1 }]);
        }
        let mut tables: Vec<u64> = (0..length).map(|at| self.reading.word(directory, at)).collect::<Option<_>>()?;
        tables.dedup();
        let run = |table: u64| {
            let last = self.reading.word(table, 3).filter(|last| *last < MOST_GROUPS_A_TABLE)?;
            Some(Run { start: self.reading.word(table, 2)?, groups: last + 1 })
        };
        tables.into_iter().map(run).collect()
    }
}
