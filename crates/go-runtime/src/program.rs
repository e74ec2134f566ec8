//! A Go program in some memory, and what has been learnt of it.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use crate::call::Call;
use crate::functions::Site;
use crate::memory::Memory;
use crate::module::{Build, Module};
use crate::types::Type;

const RUNTIME_STRUCTS: [&str; 3] = ["runtime.moduledata", "runtime.g", "runtime.hchan"];

/// Why some memory cannot be read as a Go program.
#[derive(Debug, PartialEq)]
pub enum Unreadable {
    NotGo,
    /// It was built with this version of Go, whose tables are not known.
    UnknownGo(String),
}

/// A running Go program, with what has been learnt of its types and functions, which never change.
pub struct Program {
    pub build: Build,
    pub(crate) memory: Arc<dyn Memory>,
    pub(crate) module: Module,
    /// Where the lists of inlined calls are. Without it, stacks lack those calls.
    pub(crate) function_data: Option<u64>,
    /// The structs that were asked for, and the runtime's own.
    structs: Vec<Arc<Type>>,
    pub(crate) types: Mutex<HashMap<u64, Arc<Type>>>,
    pub(crate) calls: Mutex<HashMap<u64, Arc<[Call]>>>,
    pub(crate) sites: Mutex<HashMap<u64, Site>>,
    pub(crate) definitions: Mutex<HashMap<u64, Call>>,
    /// The indirect calls that have been seen under way: each return address, with the entry of the function called.
    pub(crate) indirect_calls: Mutex<HashSet<(u64, u64)>>,
}

impl Program {
    /// Finds the runtime's tables, and the structs with these names.
    pub fn new(memory: Arc<dyn Memory>, structs: &[&str]) -> Result<Self, Unreadable> {
        let data = memory.data_segments();
        let build = Build::find(&*memory, &data);
        let Some(module) = Module::find(&*memory, &data) else {
            return Err(build.map_or(Unreadable::NotGo, |build| Unreadable::UnknownGo(build.go)));
        };
        let build = build.unwrap_or_default();
        let mut program = Self {
            build,
            memory,
            module,
            function_data: None,
            structs: Vec::new(),
            types: Mutex::default(),
            calls: Mutex::default(),
            sites: Mutex::default(),
            definitions: Mutex::default(),
            indirect_calls: Mutex::default(),
        };
        program.structs = program.scan_for_structs(&[structs, &RUNTIME_STRUCTS].concat());
        let field = program.structs_named("runtime.moduledata").find_map(|ty| Some(ty.field("gofunc")?.offset));
        program.function_data = field.and_then(|offset| program.reading(1).number(program.module.at, offset, 8));
        Ok(program)
    }

    /// The structs of a name that was asked for: one for each instance of a generic, and each package of that name.
    pub fn structs_named(&self, name: &str) -> impl Iterator<Item = &Arc<Type>> {
        self.structs.iter().filter(move |ty| ty.base_name() == name)
    }

    /// Whether a word can be a pointer to something that the program has allocated.
    pub fn may_be_heap(&self, word: u64) -> bool {
        word >= 1 << 16 && word.is_multiple_of(8) && !(self.module.text.start..self.module.bss.end).contains(&word)
    }

    /// Whether it still runs the executable that was opened.
    pub fn is_alive(&self) -> bool {
        self.memory.fill(self.module.at, &mut [0]).is_some()
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    struct Bytes(Vec<u8>);

    impl Memory for Bytes {
        fn fill(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
            buffer.copy_from_slice(self.0.get(address as usize..)?.get(..buffer.len())?);
            Some(())
        }

        fn data_segments(&self) -> Vec<Range<u64>> {
            std::iter::once(0..self.0.len() as u64).collect()
        }
    }

    #[test]
    fn memory_without_the_runtimes_tables_is_refused_with_its_version_of_go() {
        let refusal = |bytes: Vec<u8>| Program::new(Arc::new(Bytes(bytes)), &[]).err();
        assert_eq!(refusal(vec![7; 4096]), Some(Unreadable::NotGo));
        let build_record = [&b"\xff Go buildinf:"[..], &[8, 2], &[0; 16], b"\x06go9.99\0", &[0; 24]].concat();
        assert_eq!(refusal(build_record), Some(Unreadable::UnknownGo("go9.99".to_owned())));
        let pointers: Vec<u8> = [32_u64, 0, 48, 8].into_iter().flat_map(u64::to_le_bytes).collect();
        let old_record = [&b"\xff Go buildinf:"[..], &[8, 0], &pointers, b"go1.17.6"].concat();
        assert_eq!(refusal(old_record), Some(Unreadable::UnknownGo("go1.17.6".to_owned())));
    }
}
