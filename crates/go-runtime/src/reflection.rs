//! Reading the descriptions of types that Go keeps for reflection. The layout is that of `internal/abi/type.go`.

use std::sync::Arc;

use crate::bytes::words;
use crate::program::Program;
use crate::reading::Reading;
use crate::types::{Field, Kind, Type, base_name};

/// Where the part of a description that depends on its kind begins.
const COMMON: u64 = 48;
const HAS_METHODS: u64 = 1;
/// The name is stored with a `*` before it, to be shared with the pointer's.
const EXTRA_STAR: u64 = 2;
/// The value is the interface's data word itself. Go 1.26 moved this bit from the kind to the flags.
const DIRECT: u64 = 32;
const STRUCT: u64 = 25;
const MOST_FIELDS: u64 = 1024;
const LONGEST_NAME: u64 = 16_384;
const LARGEST: u64 = 1 << 32;
/// Enough for any one description.
const STEPS: u64 = 200_000;

impl Kind {
    fn of(number: u64) -> Self {
        match number {
            1 => Self::Bool,
            2..=6 => Self::Int,
            7..=12 => Self::Uint,
            13 | 14 => Self::Float,
            17 => Self::Array,
            18 => Self::Chan,
            19 => Self::Func,
            20 => Self::Interface,
            21 => Self::Map,
            22 => Self::Pointer,
            23 => Self::Slice,
            24 => Self::String,
            STRUCT => Self::Struct,
            _ => Self::Other,
        }
    }

    /// Where the package and the methods are. For a map that depends on the version of Go.
    fn methods_at(self) -> Option<u64> {
        match self {
            Self::Map => None,
            Self::Struct | Self::Interface => Some(COMMON + 32),
            Self::Array => Some(COMMON + 24),
            Self::Chan => Some(COMMON + 16),
            Self::Pointer | Self::Slice | Self::Func => Some(COMMON + 8),
            _ => Some(COMMON),
        }
    }
}

impl Program {
    /// The type that is described at this address. One that was made at run time is unknown.
    pub(crate) fn type_at(&self, at: u64) -> Option<Arc<Type>> {
        if !self.module.types.contains(&at) || !at.is_multiple_of(8) {
            return None;
        }
        if let Some(known) = self.types.lock().get(&at) {
            return Some(known.clone());
        }
        let described = Arc::new(self.reading(STEPS).describe(at)?);
        self.types.lock().insert(at, described.clone());
        Some(described)
    }

    /// Every struct with one of these names, whatever its type arguments. No table lists them all, so it scans.
    pub(crate) fn scan_for_structs(&self, names: &[&str]) -> Vec<Arc<Type>> {
        const PIECE: u64 = 1 << 20;
        const HEAD: usize = 8;
        let all = &self.module.types;
        let reading = self.reading(u64::MAX);
        let mut found = Vec::new();
        for start in all.clone().step_by(PIECE as usize) {
            let end = all.end.min(start + PIECE + 8 * (HEAD as u64 - 1));
            let piece: Vec<u64> = words(&self.memory.read(start..end).unwrap_or_default()).collect();
            for (head, at) in piece.windows(HEAD).zip((start..).step_by(8)) {
                // A struct's fields are listed right after its description.
                let is_struct = (head[2] >> 56) & 31 == STRUCT && (80..=128).contains(&head[7].wrapping_sub(at));
                if is_struct && reading.type_name(at).is_some_and(|name| names.contains(&base_name(&name))) {
                    found.extend(self.type_at(at));
                }
            }
        }
        found
    }
}

impl Reading<'_> {
    fn describe(&self, at: u64) -> Option<Type> {
        let flags = self.number(at, 20, 1)?;
        let kind_byte = self.number(at, 23, 1)?;
        let kind = Kind::of(kind_byte & 31);
        let extra = |position: u64| self.word(at + COMMON, position).unwrap_or(0);
        let pointer_to_it = self.number(at, 44, 4).filter(|offset| *offset != 0).map(|offset| self.in_types(offset));
        let package = self.methods_of(at).and_then(|methods| self.number(methods, 0, 4));
        let package = package.filter(|offset| *offset != 0).and_then(|offset| self.name(self.in_types(offset)));
        Some(Type {
            at,
            name: self.type_name(at)?,
            package: package.unwrap_or_default(),
            kind,
            size: self.word(at, 0).filter(|size| *size < LARGEST)?,
            fields: if kind == Kind::Struct { self.fields(extra(1), extra(2))? } else { Vec::new() },
            marshals_itself: [Some(at), pointer_to_it].into_iter().flatten().any(|at| self.has_marshaller(at)),
            has_pointers: self.word(at, 1)? != 0,
            is_direct: (flags | kind_byte) & DIRECT != 0,
            element: extra(u64::from(kind == Kind::Map)),
            key: extra(0),
            group: extra(2),
            length: extra(2),
        })
    }

    fn in_types(&self, offset: u64) -> u64 {
        self.program.module.types.start + offset
    }

    fn type_name(&self, at: u64) -> Option<String> {
        let name = self.name(self.in_types(self.number(at, 40, 4)?))?;
        let has_extra_star = self.number(at, 20, 1)? & EXTRA_STAR != 0;
        if has_extra_star { name.strip_prefix('*').map(str::to_owned) } else { Some(name) }
    }

    /// A name is a byte of flags, a counted text, and perhaps a counted tag.
    fn name(&self, at: u64) -> Option<String> {
        self.counted_text(&mut at.checked_add(1)?)
    }

    fn counted_text(&self, at: &mut u64) -> Option<String> {
        let length = self.varint(at).filter(|length| *length <= LONGEST_NAME)?;
        let text = String::from_utf8(self.bytes(*at, length)?).ok()?;
        *at += length;
        Some(text)
    }

    fn fields(&self, list: u64, count: u64) -> Option<Vec<Field>> {
        const EXPORTED: u64 = 1;
        const TAGGED: u64 = 2;
        const EMBEDDED: u64 = 8;
        let field = |number: u64| {
            let name_at = self.word(list, 3 * number)?;
            let flags = self.number(name_at, 0, 1)?;
            let mut next = name_at + 1;
            let name = self.counted_text(&mut next)?;
            let tag = if flags & TAGGED == 0 { String::new() } else { self.counted_text(&mut next)? };
            let json = tag.split_once("json:\"").and_then(|(_, rest)| rest.split('"').next());
            let parts: Vec<&str> = json.unwrap_or_default().split(',').collect();
            Some(Field {
                name,
                json_name: parts[0].to_owned(),
                omits_empty: parts[1..].contains(&"omitempty"),
                omits_zero: parts[1..].contains(&"omitzero"),
                is_exported: flags & EXPORTED != 0,
                is_embedded: flags & EMBEDDED != 0,
                ty: self.word(list, 3 * number + 1)?,
                offset: self.word(list, 3 * number + 2).filter(|offset| *offset < LARGEST)?,
            })
        };
        (count <= MOST_FIELDS).then(|| (0..count).map(field).collect())?
    }

    fn methods_of(&self, at: u64) -> Option<u64> {
        let offset = Kind::of(self.number(at, 23, 1)? & 31).methods_at()?;
        (self.number(at, 20, 1)? & HAS_METHODS != 0).then_some(at + offset)
    }

    fn has_marshaller(&self, at: u64) -> bool {
        let Some(methods) = self.methods_of(at) else { return false };
        let exported = self.number(methods, 6, 2).unwrap_or(0);
        let list = methods + self.number(methods, 8, 4).unwrap_or(0);
        let name = |number: u64| self.name(self.in_types(self.number(list, 16 * number, 4)?));
        (0..exported).filter_map(name).any(|name| name == "MarshalJSON" || name == "MarshalText")
    }
}
