//! Finding the runtime's `moduledata`, which says where everything else is, and the record of the build.

use std::ops::Range;

use crate::bytes::{varint, words};
use crate::memory::Memory;

/// The first bytes of the function table's header, from Go 1.20 on.
const FUNCTION_TABLE: [u8; 6] = [0xf1, 0xff, 0xff, 0xff, 0, 0];
const BUILD_RECORD: &[u8] = b"\xff Go buildinf:";
const INLINE: u8 = 2;
const LARGEST_RECORD: u64 = 1 << 20;
const LONGEST_VERSION: usize = 200;
/// No section of an executable is larger.
const LARGEST_SECTION: u64 = 512 << 20;
/// How many words of `moduledata` are read by position.
const WORDS: usize = 40;

/// The addresses of a program's tables. The names are those in `runtime/symtab.go`.
pub(crate) struct Module {
    pub at: u64,
    /// The unit of the addresses in `pctab`.
    pub quantum: u64,
    pub funcnametab: u64,
    pub cutab: u64,
    pub filetab: u64,
    pub pctab: u64,
    pub pclntable: u64,
    pub ftab: u64,
    pub functions: u64,
    pub text: Range<u64>,
    pub bss: Range<u64>,
    /// The variables without pointers.
    pub noptrbss: Range<u64>,
    pub types: Range<u64>,
}

impl Module {
    /// Of the two architectures that are read, only arm64 has instructions of one length.
    pub fn is_arm64(&self) -> bool {
        self.quantum == 4
    }

    pub fn find(memory: &dyn Memory, data: &[Range<u64>]) -> Option<Self> {
        data.iter().find_map(|mapping| {
            let all: Vec<u64> = words(&memory.read(mapping.clone())?).collect();
            let mut places = all.windows(WORDS).zip((mapping.start..).step_by(8));
            places.find_map(|(words, at)| Self::at(memory, at, words))
        })
    }

    fn at(memory: &dyn Memory, at: u64, words: &[u64]) -> Option<Self> {
        // The names of the functions come right after the table's header.
        if !(64..=256).contains(&words[1].wrapping_sub(words[0])) || words[2] != words[3] {
            return None;
        }
        let mut header = [0; 8];
        memory.fill(words[0], &mut header)?;
        if header[..6] != FUNCTION_TABLE || header[7] != 8 {
            return None;
        }
        let section = |start: u64, end: u64| (end.checked_sub(start)? <= LARGEST_SECTION).then_some(start..end);
        // Go 1.27 has put a length between `types` and `etypes`.
        let types = section(words[37], words[38]).or_else(|| section(words[37], words[39]))?;
        Some(Self {
            at,
            quantum: header[6].into(),
            funcnametab: words[1],
            cutab: words[4],
            filetab: words[7],
            pctab: words[10],
            pclntable: words[13],
            ftab: words[16],
            functions: words[17].checked_sub(1).filter(|count| *count < LARGEST_SECTION)?,
            text: section(words[22], words[23])?,
            bss: section(words[28], words[29])?,
            noptrbss: section(words[30], words[31])?,
            types,
        })
    }
}

/// What `go version -m` would say. The build's other flags are left alone, since they can hold credentials.
#[derive(Default)]
pub struct Build {
    /// Such as `go1.26.8`; empty if it is not recorded.
    pub go: String,
    /// Such as `arm64`.
    pub architecture: Option<String>,
    modules: Vec<(String, String)>,
}

impl Build {
    pub(crate) fn find(memory: &dyn Memory, data: &[Range<u64>]) -> Option<Self> {
        data.iter().find_map(|mapping| {
            let bytes = memory.read(mapping.clone())?;
            let line = bytes.chunks(16).position(|line| line.starts_with(BUILD_RECORD))?;
            let (head, mut rest) = bytes[line * 16..].split_at_checked(32)?;
            // Up to Go 1.17, the head points at two strings. From 1.18 on, they follow it.
            let pointed = |at: u64| {
                let string: Vec<u64> = words(&memory.read(at..at.checked_add(16)?)?).collect();
                let bytes = memory.read(string[0]..string[0].checked_add(string[1].min(LARGEST_RECORD))?)?;
                Some(String::from_utf8_lossy(&bytes).into_owned())
            };
            let mut pointers = words(&head[16..]);
            let mut next = || if head[15] & INLINE == 0 { pointed(pointers.next()?) } else { text(&mut rest) };
            let go = next().filter(|go| go.len() <= LONGEST_VERSION)?;
            let record = next().unwrap_or_default();
            let architecture = record.lines().find_map(|line| line.strip_prefix("build\tGOARCH=")).map(str::to_owned);
            Some(Self { go, architecture, modules: record.lines().filter_map(dependency).collect() })
        })
    }

    /// The version of a module that the program depends on.
    pub fn version_of(&self, module: &str) -> Option<&str> {
        let (_, version) = self.modules.iter().find(|(path, _)| path == module)?;
        // A module that is built from a folder has `(devel)` or `v0.0.0` here.
        Some(version.as_str()).filter(|version| version.starts_with('v') && *version != "v0.0.0")
    }
}

/// Takes a length, and as many bytes, off the front.
fn text(rest: &mut &[u8]) -> Option<String> {
    let length = varint(|| rest.split_off_first().copied())?;
    Some(String::from_utf8_lossy(rest.split_off(..length as usize)?).into_owned())
}

fn dependency(line: &str) -> Option<(String, String)> {
    let mut fields = line.strip_prefix("dep\t")?.split('\t');
    Some((fields.next()?.to_owned(), fields.next()?.to_owned()))
}
