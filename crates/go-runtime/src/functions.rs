//! From an address in the code to functions, files and lines. The tables are those of `runtime/symtab.go`.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::call::Call;
use crate::program::Program;
use crate::reading::Reading;

// Offsets in a function's record, `_func`.
const NAME: u64 = 4;
const FRAME_SIZES: u64 = 16;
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

/// What is needed to go from one frame to the next, for one address in the code.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    /// The first address of the function that it is in.
    pub entry: u64,
    /// How far the stack pointer is then below where it was at the function's entry.
    pub frame_size: u64,
    pub special: Option<Special>,
    /// What the instruction before it calls, which matters if it is a return address.
    pub callee: Callee,
}

/// The runtime's functions that are not called in the usual way.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Special {
    /// Every goroutine's first function returns to it.
    Exit,
    /// A signal has made it seem that the goroutine called it, from wherever it was.
    Preemption,
    /// The same, for a fault such as a nil pointer.
    Panic,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Callee {
    /// The instruction is not a call.
    None,
    /// It calls a function value, or an interface's method.
    Indirect,
    Direct {
        entry: u64,
        frame_size: u64,
    },
}

/// A function's record, and the address of its first instruction.
#[derive(Clone, Copy)]
struct Function {
    record: u64,
    entry: u64,
}

impl Program {
    /// The calls that are under way at an address: the inlined ones, innermost first, and last the real function.
    pub fn calls_at(&self, address: u64) -> Option<Arc<[Call]>> {
        remembered(&self.calls, address, || self.read_calls(address))
    }

    /// Notes that the call which returns to this address, if it is an indirect one, has called the function at `entry`.
    pub(crate) fn note_call(&self, return_address: u64, site: Site, entry: u64) {
        if site.callee == Callee::Indirect {
            let mut known = self.indirect_calls.lock();
            if known.len() >= MOST_REMEMBERED {
                known.clear();
            }
            known.insert((return_address, entry));
        }
    }

    /// The same, for an address that is asked about only once.
    pub fn read_calls(&self, address: u64) -> Option<Arc<[Call]>> {
        self.is_code(address).then(|| self.reading(STEPS).calls(address))?.map(Arc::from)
    }

    /// The function that begins at an address. A wrapper that the compiler has made is in no file, so it gets the file
    /// and the line of the method that it calls, if that can be found.
    pub fn definition(&self, entry: u64) -> Option<Call> {
        remembered(&self.definitions, entry, || {
            let own = self.read_calls(entry)?.last()?.clone();
            let wrapped = own.is_generated().then(|| self.reading(STEPS).wrapped_by(entry, &own.function)).flatten();
            Some(Call { function: own.function.clone(), ..wrapped.unwrap_or(own) })
        })
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.module.text.contains(&address)
    }

    pub(crate) fn site_at(&self, address: u64) -> Option<Site> {
        remembered(&self.sites, address, || self.is_code(address).then(|| self.reading(STEPS).site(address))?)
    }
}

fn remembered<T: Clone>(known: &Mutex<HashMap<u64, T>>, address: u64, read: impl FnOnce() -> Option<T>) -> Option<T> {
    if let Some(value) = known.lock().get(&address) {
        return Some(value.clone());
    }
    let value = read()?;
    let mut known = known.lock();
    if known.len() >= MOST_REMEMBERED {
        known.clear();
    }
    known.insert(address, value.clone());
    Some(value)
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

    fn wrapped_by(&self, entry: u64, name: &str) -> Option<Call> {
        const LONGEST_WRAPPER: u64 = 256;
        let method = name.rsplit('.').next()?.trim_end_matches("-fm");
        let is_it = |call: &Call| !call.is_generated() && call.function.rsplit('.').next() == Some(method);
        let addresses = (entry..entry + LONGEST_WRAPPER).step_by(self.program.module.quantum.max(1) as usize);
        addresses.take_while(|at| self.function_at(*at).is_some_and(|function| function.entry == entry)).find_map(
            |at| {
                let called = match self.callee(at) {
                    Some(Callee::Direct { entry, .. }) => entry,
                    _ => at,
                };
                self.calls(called)?.into_iter().rfind(is_it)
            },
        )
    }

    fn site(&self, address: u64) -> Option<Site> {
        let function = self.function_at(address)?;
        let name = self.text(self.program.module.funcnametab, self.number(function.record, NAME, 4)?)?;
        let special = match name.as_str() {
            "runtime.goexit" => Some(Special::Exit),
            "runtime.asyncPreempt" => Some(Special::Preemption),
            "runtime.sigpanic" => Some(Special::Panic),
            _ => None,
        };
        let frame_size = self.look_up(function, FRAME_SIZES, address)?;
        Some(Site { entry: function.entry, frame_size, special, callee: self.callee(address).unwrap_or(Callee::None) })
    }

    /// Decodes the instruction before a return address. Go's compiler uses two forms of call on each architecture.
    fn callee(&self, returns_to: u64) -> Option<Callee> {
        let word = self.number(returns_to - 4, 0, 4)? as u32;
        let target = match self.program.module.is_arm64() {
            // BLR and BL.
            true if word & 0xffff_fc1f == 0xd63f_0000 => return Some(Callee::Indirect),
            true if word >> 26 == 0b10_0101 => {
                (returns_to - 4).checked_add_signed(i64::from((word << 6) as i32 >> 4))?
            }
            // CALL with an offset, and with a register.
            false if self.number(returns_to - 5, 0, 1)? == 0xe8 => {
                returns_to.checked_add_signed(i64::from(word as i32))?
            }
            false if (word >> 16) & 0xf8ff == 0xd0ff => return Some(Callee::Indirect),
            _ => return None,
        };
        let function = self.program.is_code(target).then(|| self.function_at(target))??;
        let frame_size = self.stretches(function, FRAME_SIZES)?.map(|(_, size)| size).max()?;
        Some(Callee::Direct { entry: function.entry, frame_size: frame_size.try_into().ok()? })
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

    /// What one of a function's tables says for an address.
    fn look_up(&self, function: Function, table: u64, address: u64) -> Option<u64> {
        let (_, value) = self.stretches(function, table)?.find(|(end, _)| address < *end)?;
        u32::try_from(value).ok().map(u64::from)
    }

    /// Each stretch of a function's code, as the address of its end and its value in a table. The table has the changes.
    fn stretches(&self, function: Function, table: u64) -> Option<impl Iterator<Item = (u64, i64)>> {
        let module = &self.program.module;
        let offset = self.number(function.record, table, 4).filter(|offset| *offset != 0)?;
        let mut next = module.pctab.checked_add(offset)?;
        let (mut end, mut value) = (function.entry, -1_i64);
        Some(std::iter::from_fn(move || {
            let change = self.varint(&mut next).filter(|change| *change != 0 || end == function.entry)? as i64;
            value += if change & 1 == 0 { change >> 1 } else { !(change >> 1) };
            end += self.varint(&mut next)? * module.quantum;
            Some((end, value))
        }))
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
