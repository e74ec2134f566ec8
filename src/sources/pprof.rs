//! pprof's file format, and writing profiles in it. The field numbers are those of its `profile.proto`.

use std::collections::HashMap;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;

use crate::inspect::api::Snapshot;
use crate::support::time_profile::ProfileFrame;

#[derive(Message)]
pub(super) struct File {
    #[prost(message, repeated, tag = "1")]
    pub kinds: Vec<Kind>,
    #[prost(message, repeated, tag = "2")]
    pub samples: Vec<Sample>,
    #[prost(message, repeated, tag = "4")]
    pub locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    pub functions: Vec<Function>,
    /// Every name is a position in this list.
    #[prost(string, repeated, tag = "6")]
    pub strings: Vec<String>,
    #[prost(uint64, tag = "10")]
    duration_nanos: u64,
}

#[derive(Message)]
pub(super) struct Kind {
    #[prost(uint64, tag = "1")]
    pub name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
pub(super) struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    pub locations: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    pub values: Vec<u64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<Label>,
}

#[derive(Message)]
pub(super) struct Location {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    /// Several where calls were inlined, innermost first.
    #[prost(message, repeated, tag = "4")]
    pub lines: Vec<Line>,
}

#[derive(Message)]
pub(super) struct Line {
    #[prost(uint64, tag = "1")]
    pub function: u64,
    #[prost(uint64, tag = "2")]
    pub line: u64,
}

#[derive(Message)]
pub(super) struct Function {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "2")]
    pub name: u64,
    #[prost(uint64, tag = "4")]
    pub file: u64,
}

#[derive(Message)]
pub(super) struct Label {
    #[prost(uint64, tag = "1")]
    key: u64,
    #[prost(uint64, tag = "2")]
    text: u64,
}

#[derive(Default)]
struct Writer {
    file: File,
    strings: HashMap<String, u64>,
    functions: HashMap<[u64; 2], u64>,
    locations: HashMap<[u64; 2], u64>,
}

/// The busy samples of all of a snapshot's profiles, as a file for `go tool pprof`. Each has the label `state`, and one
/// of `controller`, `listener` and `informer`.
pub fn profiles_as_pprof(snapshot: &Snapshot) -> io::Result<Vec<u8>> {
    let profiles = snapshot.profiles();
    let length = profiles.iter().filter_map(|(.., profile)| profile.length).max();
    let mut writer = Writer::default();
    // The format wants the empty string first, and shows the last kind of value by default.
    writer.string("");
    for (name, unit) in [("samples", "count")].into_iter().chain(length.map(|_| ("wall", "nanoseconds"))) {
        let kind = Kind { name: writer.string(name), unit: writer.string(unit) };
        writer.file.kinds.push(kind);
    }
    writer.file.duration_nanos = length.unwrap_or_default().as_nanos() as u64;
    for (kind, name, profile) in profiles {
        for one in &profile.paths {
            let sample = Sample {
                locations: one.path.frames.iter().rev().map(|frame| writer.location(frame)).collect(),
                values: [one.samples].into_iter().chain(length.map(|_| (one.seconds * 1e9) as u64)).collect(),
                labels: vec![writer.label(kind, &name), writer.label("state", &one.path.kind.to_string())],
            };
            writer.file.samples.push(sample);
        }
    }
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    packed.write_all(&writer.file.encode_to_vec())?;
    packed.finish()
}

impl Writer {
    fn string(&mut self, text: &str) -> u64 {
        *self.strings.entry(text.to_owned()).or_insert_with(|| {
            self.file.strings.push(text.to_owned());
            self.file.strings.len() as u64 - 1
        })
    }

    fn label(&mut self, key: &str, text: &str) -> Label {
        Label { key: self.string(key), text: self.string(text) }
    }

    fn location(&mut self, frame: &ProfileFrame) -> u64 {
        let [name, file] = [&frame.function, &frame.path].map(|text| self.string(text));
        let function = *self.functions.entry([name, file]).or_insert_with(|| {
            let id = self.file.functions.len() as u64 + 1;
            self.file.functions.push(Function { id, name, file });
            id
        });
        *self.locations.entry([function, frame.line]).or_insert_with(|| {
            let id = self.file.locations.len() as u64 + 1;
            self.file.locations.push(Location { id, lines: vec![Line { function, line: frame.line }] });
            id
        })
    }
}
