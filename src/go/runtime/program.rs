//! Opening a process, and saying why that cannot be done.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::module::{Build, Module};
use super::types::Type;
use crate::go::stacks::Call;
use crate::inspect::api::InspectError;
use crate::inspect::api::InspectErrorKind::{Forbidden, NotFound, Unavailable, Unsupported};

/// A larger writable mapping of a file is not an executable's data.
const LARGEST_DATA: u64 = 64 << 20;
const MOST_DESCENDANTS: usize = 1000;
const RUNTIME_STRUCTS: [&str; 3] = ["runtime.moduledata", "runtime.g", "runtime.hchan"];
const USE_METRICS: &str = "Give its metrics address as the TARGET instead";

/// A process's memory, opened for reading alone.
pub(super) struct Memory(File);

impl Memory {
    #[cfg(unix)]
    pub fn fill(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        std::os::unix::fs::FileExt::read_exact_at(&self.0, buffer, address).ok()
    }

    #[cfg(not(unix))]
    pub fn fill(&self, _: u64, _: &mut [u8]) -> Option<()> {
        None
    }

    /// Only for ranges whose length has been bounded.
    pub fn read(&self, range: Range<u64>) -> Option<Vec<u8>> {
        let mut bytes = vec![0; range.end.checked_sub(range.start)? as usize];
        self.fill(range.start, &mut bytes)?;
        Some(bytes)
    }
}

/// A running Go program, with what has been learnt of its types and functions, which never change.
pub(crate) struct Program {
    pub pid: u32,
    /// The name of its executable.
    pub name: String,
    pub build: Build,
    pub(super) memory: Memory,
    pub(super) module: Module,
    /// Where the lists of inlined calls are. Without it, stacks lack those calls.
    pub(super) function_data: Option<u64>,
    /// The structs that were asked for, and the runtime's own.
    structs: Vec<Arc<Type>>,
    pub(super) types: Mutex<HashMap<u64, Arc<Type>>>,
    pub(super) calls: Mutex<HashMap<u64, Arc<[Call]>>>,
}

impl Program {
    /// Opens a process, and looks for the structs with these names.
    pub fn open(pid: u32, structs: &[&str]) -> Result<Self, InspectError> {
        if !cfg!(all(target_os = "linux", target_pointer_width = "64", target_endian = "little")) {
            return Err(Unsupported.error(format!("reading a process needs 64-bit Linux. {USE_METRICS}")));
        }
        let memory = Memory(File::open(format!("/proc/{pid}/mem")).map_err(refusal)?);
        let maps = fs::read(format!("/proc/{pid}/maps")).map_err(refusal)?;
        let name = executable(pid).ok_or_else(|| refusal(ErrorKind::NotFound.into()))?;
        let data = data_mappings(&String::from_utf8_lossy(&maps));
        let build = Build::find(&memory, &data);
        let Some(module) = Module::find(&memory, &data) else {
            return Err(Unsupported.error(match build {
                Some(build) => format!("{name} was built with {}, whose layout is not known. {USE_METRICS}", build.go),
                None => format!("{name} is not a Go program. If it only starts one, give that one's PID"),
            }));
        };
        let build = build.unwrap_or_default();
        let mut program = Self {
            pid,
            name,
            build,
            memory,
            module,
            function_data: None,
            structs: Vec::new(),
            types: Mutex::default(),
            calls: Mutex::default(),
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

    /// Whether it still runs the executable that was opened.
    pub fn is_alive(&self) -> bool {
        self.memory.fill(self.module.at, &mut [0]).is_some()
    }

    /// What the kernel says of its resident memory.
    pub fn resident_bytes(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid)).ok()?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
        let kibibytes: u64 = line.split_whitespace().next()?.parse().ok()?;
        Some(kibibytes * 1024)
    }
}

fn executable(pid: u32) -> Option<String> {
    let path = fs::read_link(format!("/proc/{pid}/exe")).ok()?;
    Some(path.file_name()?.to_string_lossy().trim_end_matches(" (deleted)").to_owned())
}

fn refusal(error: io::Error) -> InspectError {
    const NO_SUCH_PROCESS: i32 = 3;
    if error.kind() == ErrorKind::PermissionDenied {
        let cure = "no permission to read its memory. Run this as root or with CAP_SYS_PTRACE, or let it start the \
                    program: attach -- COMMAND";
        return Forbidden.error(cure).because(error);
    }
    if error.kind() == ErrorKind::NotFound || error.raw_os_error() == Some(NO_SUCH_PROCESS) {
        let cure = "there is no such process. A PID counts only in its own namespace: in a container, look it up there";
        return NotFound.error(cure).because(error);
    }
    Unavailable.wrap(error)
}

/// The private, writable mappings of files, one of which is the executable's data.
fn data_mappings(maps: &str) -> Vec<Range<u64>> {
    let mapping = |line: &str| {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let [range, "rw-p", _, _, inode, ..] = fields[..] else { return None };
        let (start, end) = range.split_once('-')?;
        let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        (inode != "0" && range.end.checked_sub(range.start)? <= LARGEST_DATA).then_some(range)
    };
    maps.lines().filter_map(mapping).take(16).collect()
}

/// A process and all that it has started, each with its executable's name.
pub fn descendants(root: u32) -> Vec<(u32, String)> {
    let mut all = vec![root];
    let mut next = 0;
    while next < all.len().min(MOST_DESCENDANTS) {
        for thread in fs::read_dir(format!("/proc/{}/task", all[next])).into_iter().flatten().flatten() {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            all.extend(children.split_whitespace().filter_map(|pid| pid.parse::<u32>().ok()));
        }
        next += 1;
    }
    all.into_iter().filter_map(|pid| Some((pid, executable(pid)?))).collect()
}
