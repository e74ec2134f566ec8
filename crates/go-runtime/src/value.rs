//! A value in the program, reached by the names of fields.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::reading::Reading;
use crate::types::{Field, Kind, Type};

/// No slice or map of interest is longer.
pub(crate) const MOST_ELEMENTS: u64 = 1 << 26;
/// How many pointers and interfaces in a row, or structs within structs, are followed.
const DEPTH: usize = 6;

/// Where a value is, to be read again later.
#[derive(Clone)]
pub struct Place {
    pub ty: Arc<Type>,
    pub at: u64,
}

/// A place, in a reading.
#[derive(Clone)]
pub struct Value<'r> {
    pub reading: &'r Reading<'r>,
    pub ty: Arc<Type>,
    pub at: u64,
}

impl<'r> Reading<'r> {
    pub fn value(&'r self, place: &Place) -> Value<'r> {
        Value { reading: self, ty: place.ty.clone(), at: place.at }
    }

    /// What the words at `at` hold, if they are an interface with methods, and that interface's name.
    pub fn interface_at(&'r self, at: u64) -> Option<(String, Value<'r>)> {
        let ty = self.program.type_at(self.word(self.word(at, 0)?, 0)?)?;
        let name = (ty.kind == Kind::Interface).then(|| ty.name.clone())?;
        Some((name, Value { reading: self, ty, at }.held()?))
    }
}

impl<'r> Value<'r> {
    pub fn place(&self) -> Place {
        Place { ty: self.ty.clone(), at: self.at }
    }

    pub(crate) fn other(&self, ty: u64, at: u64) -> Option<Self> {
        Some(Self { reading: self.reading, ty: self.reading.program.type_at(ty)?, at })
    }

    pub fn word(&self, position: u64) -> Option<u64> {
        self.reading.word(self.at, position)
    }

    /// For a pointer, a map, a slice, a function or an interface.
    pub fn is_nil(&self) -> bool {
        self.word(0) == Some(0)
    }

    pub fn member(&self, field: &Field) -> Option<Self> {
        self.other(field.ty, self.at.checked_add(field.offset)?)
    }

    /// The value at a path such as `config.Queue.items`. Pointers and interfaces on the way are followed.
    pub fn get(&self, path: &str) -> Option<Self> {
        path.split('.').try_fold(self.clone(), |value, name| {
            let value = value.target()?;
            value.member(value.ty.field(name)?)
        })
    }

    /// What is behind any pointers and interfaces; none for nil.
    pub fn target(&self) -> Option<Self> {
        let mut value = self.clone();
        for _ in 0..DEPTH {
            value = match value.ty.kind {
                Kind::Pointer | Kind::Interface => value.held()?,
                _ => return Some(value),
            };
        }
        None
    }

    /// What one pointer or interface holds; none for nil.
    pub fn held(&self) -> Option<Self> {
        let first = self.word(0).filter(|word| *word != 0)?;
        if self.ty.kind == Kind::Pointer {
            return self.other(self.ty.element, first);
        }
        let has_methods = self.ty.length > 0;
        // With methods, the first word is a table that starts with the interface and the type.
        if self.ty.kind != Kind::Interface || (has_methods && self.reading.word(first, 0)? != self.ty.at) {
            return None;
        }
        let ty = self.reading.program.type_at(if has_methods { self.reading.word(first, 1)? } else { first })?;
        let at = if ty.is_direct { self.at + 8 } else { self.word(1)? };
        Some(Self { reading: self.reading, ty, at })
    }

    /// Whether this can be a struct of its type: the `required` interfaces are set, and every interface in it is nil or
    /// has the table of exactly its type. Other bytes do not do that by chance.
    pub fn is_genuine(&self, required: &[&str]) -> bool {
        let is_set = |path: &&str| self.get(path).and_then(|field| field.held()).is_some();
        required.iter().all(is_set) && self.has_sound_interfaces(DEPTH)
    }

    fn has_sound_interfaces(&self, depth: usize) -> bool {
        let is_sound = |member: Self| match member.ty.kind {
            Kind::Interface if member.ty.length > 0 => member.is_nil() || member.held().is_some(),
            Kind::Struct => member.has_sound_interfaces(depth - 1),
            _ => true,
        };
        depth == 0 || self.ty.fields.iter().all(|field| self.member(field).is_some_and(is_sound))
    }

    pub fn unsigned(&self) -> Option<u64> {
        self.reading.number(self.at, 0, self.ty.size as usize)
    }

    pub fn signed(&self) -> Option<i64> {
        let unused_bits = 64_u64.checked_sub(8 * self.ty.size).filter(|bits| *bits < 64)?;
        Some(((self.unsigned()? << unused_bits) as i64) >> unused_bits)
    }

    /// A signed number that counts things.
    pub fn count(&self) -> Option<usize> {
        self.unsigned().filter(|count| *count <= MOST_ELEMENTS).map(|count| count as usize)
    }

    pub fn boolean(&self) -> Option<bool> {
        self.unsigned().filter(|byte| *byte <= 1).map(|byte| byte == 1)
    }

    pub fn string(&self) -> Option<String> {
        (self.ty.kind == Kind::String).then(|| self.reading.string(self.at, 0))?
    }

    /// Of a string, or a slice of bytes.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        self.reading.bytes(self.word(0)?, self.word(1)?)
    }

    /// A `time.Duration` that is more than zero.
    pub fn period(&self) -> Option<Duration> {
        let nanoseconds = u64::try_from(self.signed()?).ok()?;
        (nanoseconds > 0).then(|| Duration::from_nanos(nanoseconds))
    }

    /// A `time.Time`, as seconds since 1970 and nanoseconds.
    pub fn moment(&self) -> Option<(i64, u32)> {
        const YEAR_1_TO_1970: i64 = 62_135_596_800;
        const YEAR_1_TO_1885: i64 = 59_453_308_800;
        let wall = self.get("wall")?.unsigned()?;
        let nanoseconds = (wall & ((1 << 30) - 1)) as u32;
        // With a monotonic reading in `ext`, the seconds are packed into `wall`.
        let seconds = match wall >> 63 {
            1 => YEAR_1_TO_1885 + (wall << 1 >> 31) as i64,
            _ => self.get("ext")?.signed()?,
        };
        (nanoseconds < 1_000_000_000).then_some((seconds.checked_sub(YEAR_1_TO_1970)?, nanoseconds))
    }

    /// A `time.Time` after 1970.
    pub fn date(&self) -> Option<SystemTime> {
        let (seconds, nanoseconds) = self.moment()?;
        UNIX_EPOCH.checked_add(Duration::new(seconds.try_into().ok()?, nanoseconds))
    }

    /// Of a slice, an array, a string or a map.
    pub fn length(&self) -> Option<usize> {
        let length = match self.ty.kind {
            Kind::Array => self.ty.length,
            Kind::String => self.word(1)?,
            Kind::Slice => self.word(1).filter(|length| Some(*length) <= self.word(2))?,
            Kind::Map if self.is_nil() => 0,
            Kind::Map => self.reading.word(self.word(0)?, 0)?,
            _ => return None,
        };
        (length <= MOST_ELEMENTS).then_some(length as usize)
    }

    /// One element of a slice or an array.
    pub fn element(&self, position: usize) -> Option<Self> {
        self.reading.spend(1)?;
        if position >= self.length()? {
            return None;
        }
        let start = if self.ty.kind == Kind::Array { self.at } else { self.word(0)? };
        let first = self.other(self.ty.element, start)?;
        Some(Self { at: start.checked_add(first.ty.size * position as u64)?, ..first })
    }

    /// Of a channel, a slice or a pointer: a value of its element's type, at any address.
    pub fn element_at(&self, at: u64) -> Option<Self> {
        self.other(self.ty.element, at)
    }

    /// Whether it is a slice of bytes.
    pub fn is_bytes(&self) -> bool {
        let is_byte = |element: Self| element.ty.kind == Kind::Uint && element.ty.size == 1;
        self.ty.kind == Kind::Slice && self.other(self.ty.element, 0).is_some_and(is_byte)
    }

    /// The name of the function that a `func` value calls.
    pub fn function(&self) -> Option<String> {
        Some(self.reading.program.calls_at(self.code()?)?.last()?.function.clone())
    }

    /// The address of that function.
    pub fn code(&self) -> Option<u64> {
        self.reading.word(self.word(0)?, 0)
    }

    /// Of an interface: the address of the method at this position, in the order of their names.
    pub fn method(&self, position: u64) -> Option<u64> {
        const FIRST_METHOD: u64 = 3;
        (self.ty.kind == Kind::Interface && position < self.ty.length).then_some(())?;
        self.reading.word(self.word(0)?, FIRST_METHOD + position)
    }

    /// Of a `reflect.Type`: the type that it stands for or, if that is a pointer, the type that this points at.
    pub fn reflected_type(&self) -> Option<Arc<Type>> {
        let ty = self.reading.program.type_at(self.word(1)?)?;
        if ty.kind == Kind::Pointer { self.reading.program.type_at(ty.element) } else { Some(ty) }
    }
}
