//! From an address in the code to functions, files and lines. The tables are those of `runtime/symtab.go`.

use std::sync::Arc;

use crate::call::Call;
use crate::program::Program;
use crate::reading::Reading;

// Offsets in a function's record, `_func`.
const NAME: u64 = 4;
const FILES: u64 = 20;
const LINES: u64 = 24;
const TABLE_COUNT: u64 = 28;
const UNIT: u64 = 32;
const DATA_COUNT: u64 = 43;
const TABLES: u64 = 44;
/// The table that says which inlined call an address is in, and the data that lists those calls.
const INLINE_TABLE: u64 = 2;
const INLINE_DATA: u64 = 3;

const MOST_INLINED: usize = 32;
const MOST_REMEMBERED: usize = 50_000;
const LONGEST_NAME: u64 = 4096;
const STEPS: u64 = 1_000_000;

/// A function's record, and the address of its first instruction.
#[derive(Clone, Copy)]
struct Function {
    record: u64,
    entry: u64,
}

impl Program {
    /// The calls that are under way at an address: the inlined ones, innermost first, and last the real function.
    pub fn calls_at(&self, address: u64) -> Option<Arc<[Call]>> {
        if !self.module.text.contains(&address) {
            return None;
        }
        if let Some(known) = self.calls.lock().get(&address) {
            return Some(known.clone());
        }
        let calls: Arc<[Call]> = self.reading(STEPS).calls(address)?.into();
        let mut known = self.calls.lock();
        if known.len() < MOST_REMEMBERED {
            known.insert(address, calls.clone());
        }
        Some(calls)
    }
}

impl Reading<'_> {
    fn calls(&self, mut address: u64) -> Option<Vec<Call>> {
        let function = self.function_at(address)?;
        let mut calls = Vec::new();
        while let Some(inlined) = self.inlined_at(function, address).filter(|_| calls.len() < MOST_INLINED) {
            calls.push(self.call(function, address, self.number(inlined, 4, 4)?)?);
            address = function.entry + self.number(inlined, 8, 4)?;
        }
        calls.push(self.call(function, address, self.number(function.record, NAME, 4)?)?);
        Some(calls)
    }

    /// `ftab` has two offsets for each function, of its code and of its record, in the order of the code.
    fn function_at(&self, address: u64) -> Option<Function> {
        let module = &self.program.module;
        let entry = |position: u64| Some(module.text.start + self.number(module.ftab, 8 * position, 4)?);
        let mut range = 0..module.functions;
        while range.end - range.start > 1 {
            let middle = range.start.midpoint(range.end);
            range = if entry(middle)? <= address { middle..range.end } else { range.start..middle };
        }
        let record = module.pclntable.checked_add(self.number(module.ftab, 8 * range.start + 4, 4)?)?;
        Some(Function { record, entry: entry(range.start)? })
    }

    fn call(&self, function: Function, address: u64, name: u64) -> Option<Call> {
        let module = &self.program.module;
        let file = || {
            let number = self.number(function.record, UNIT, 4)? + self.look_up(function, FILES, address)?;
            self.text(module.filetab, self.number(module.cutab, 4 * number, 4)?)
        };
        Some(Call {
            function: without_type_arguments(&self.text(module.funcnametab, name)?),
            file: file().unwrap_or_default(),
            line: self.look_up(function, LINES, address).unwrap_or(0),
        })
    }

    /// The record of the inlined call that an address is in, if it is in one.
    fn inlined_at(&self, function: Function, address: u64) -> Option<u64> {
        let tables = self.number(function.record, TABLE_COUNT, 4)?;
        if tables <= INLINE_TABLE || self.number(function.record, DATA_COUNT, 1)? <= INLINE_DATA {
            return None;
        }
        let position = self.look_up(function, TABLES + 4 * INLINE_TABLE, address)?;
        let data = self.number(function.record, TABLES + 4 * (tables + INLINE_DATA), 4)?;
        self.program.function_data?.checked_add(data + 16 * position)
    }

    /// What one of a function's tables says for an address. It is a list of changes, each for a stretch of code.
    fn look_up(&self, function: Function, table: u64, address: u64) -> Option<u64> {
        let module = &self.program.module;
        let offset = self.number(function.record, table, 4).filter(|offset| *offset != 0)?;
        let mut next = module.pctab.checked_add(offset)?;
        let mut value = -1_i64;
        let mut end = function.entry;
        while end <= address {
            let change = self.varint(&mut next).filter(|change| *change != 0 || end == function.entry)? as i64;
            value += if change & 1 == 0 { change >> 1 } else { !(change >> 1) };
            end += self.varint(&mut next)? * module.quantum;
        }
        u32::try_from(value).ok().map(u64::from)
    }

    /// A text that ends with a zero.
    fn text(&self, table: u64, offset: u64) -> Option<String> {
        let bytes = (offset..offset + LONGEST_NAME).map(|at| self.number(table, at, 1).map(|byte| byte as u8));
        let bytes: Vec<u8> = bytes.take_while(|byte| *byte != Some(0)).collect::<Option<_>>()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// The type arguments of a generic function run to hundreds of characters.
fn without_type_arguments(name: &str) -> String {
    let mut depth = 0_usize;
    let mut plain = String::new();
    for character in name.chars() {
        match character {
            '[' => depth += 1,
            ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 => plain.push(character),
            _ => {}
        }
    }
    plain
}
