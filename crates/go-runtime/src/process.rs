//! A process on this Linux machine. Only this file and `cgroup.rs` open `/proc`.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::cgroup::{Cgroups, CpuLimit, MemoryLimit};
use crate::memory::Memory;

/// A larger writable mapping of a file is not an executable's data.
const LARGEST_DATA: u64 = 64 << 20;
const MOST_DESCENDANTS: usize = 1000;

/// A process, opened for reading alone.
pub struct Process {
    pub pid: u32,
    /// The name of its executable.
    pub name: String,
    memory: File,
    /// When it was started, which tells it from a later process with its PID.
    start_time: Option<String>,
    data_segments: Vec<Range<u64>>,
    cgroups: Cgroups,
}

/// Why a process does not run at all.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Halt {
    /// By a signal such as SIGSTOP.
    Stopped,
    /// By a debugger.
    Traced,
    /// With its control group.
    Frozen,
}

impl Process {
    /// Whether processes can be read on this system at all.
    pub const CAN_BE_READ: bool = cfg!(all(target_os = "linux", target_pointer_width = "64", target_endian = "little"));

    /// The error's kind is `NotFound` if there is no such process.
    pub fn open(pid: u32) -> io::Result<Self> {
        const NO_SUCH_PROCESS: i32 = 3;
        let plain = |error: io::Error| match error.raw_os_error() {
            Some(NO_SUCH_PROCESS) => ErrorKind::NotFound.into(),
            _ => error,
        };
        let memory = File::open(format!("/proc/{pid}/mem")).map_err(plain)?;
        let maps = fs::read(format!("/proc/{pid}/maps")).map_err(plain)?;
        let name = executable(pid).ok_or(ErrorKind::NotFound)?;
        let cgroups = Cgroups::of(format!("/proc/{pid}").as_ref());
        Ok(Self {
            pid,
            start_time: start_time(pid),
            name,
            memory,
            cgroups,
            data_segments: data_mappings(&String::from_utf8_lossy(&maps)),
        })
    }

    /// Whether it has not exited, whichever program it runs by now.
    pub fn is_running(&self) -> bool {
        self.start_time.is_some() && self.start_time == start_time(self.pid) && executable(self.pid).is_some()
    }

    /// What the kernel says of its resident memory.
    pub fn resident_bytes(&self) -> Option<u64> {
        Some(self.status("VmRSS:")?.parse::<u64>().ok()? * 1024)
    }

    /// The part of that which is no file's, so that the kernel cannot take it back.
    pub fn anonymous_bytes(&self) -> Option<u64> {
        Some(self.status("RssAnon:")?.parse::<u64>().ok()? * 1024)
    }

    /// None if it has none, or its control groups cannot be read.
    pub fn memory_limit(&self) -> Option<MemoryLimit> {
        self.cgroups.memory_limit()
    }

    pub fn halt(&self) -> Option<Halt> {
        match self.status("State:")?.as_str() {
            "T" => Some(Halt::Stopped),
            "t" => Some(Halt::Traced),
            _ => self.cgroups.is_frozen().then_some(Halt::Frozen),
        }
    }

    /// None if it has none, or its control groups cannot be read.
    pub fn cpu_limit(&self) -> Option<CpuLimit> {
        self.cgroups.cpu_limit()
    }

    /// The first word of one field of its status.
    fn status(&self, field: &str) -> Option<String> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid)).ok()?;
        status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()).map(str::to_owned)
    }
}

impl Memory for Process {
    #[cfg(unix)]
    fn fill(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        std::os::unix::fs::FileExt::read_exact_at(&self.memory, buffer, address).ok()
    }

    #[cfg(not(unix))]
    fn fill(&self, _: u64, _: &mut [u8]) -> Option<()> {
        None
    }

    fn data_segments(&self) -> Vec<Range<u64>> {
        self.data_segments.clone()
    }
}

/// The 22nd field of its `stat`. The second is its name, which can hold anything.
fn start_time(pid: u32) -> Option<String> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    Some(String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(19)?.to_owned())
}

fn executable(pid: u32) -> Option<String> {
    let path = fs::read_link(format!("/proc/{pid}/exe")).ok()?;
    Some(path.file_name()?.to_string_lossy().trim_end_matches(" (deleted)").to_owned())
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
