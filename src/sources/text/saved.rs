//! Files that were saved in an incident: metrics, goroutines, and logs that hold either.

use std::fs::File;
use std::io::{self, Read};
use std::time::Duration;

use super::follower::Follower;
use super::log::ParsedText;
use super::page::MetricsPage;
use super::{Observed, binary};
use crate::inspect::api::InspectErrorKind::Invalid;
use crate::inspect::api::words::plural;
use crate::inspect::api::{InspectError, Snapshot};
use crate::support::clock::Clock;

/// Of one file, once it is unpacked.
const LARGEST: u64 = 512 << 20;
const GZIP: [u8; 2] = [0x1f, 0x8b];
const NOTHING: &str = "it has no Prometheus metrics of a Go controller, no goroutines and none of client-go's traces";

pub(crate) struct Saved(Snapshot);

impl Saved {
    /// The error names the file that is at fault.
    pub fn read(mut paths: Vec<String>) -> Result<Self, InspectError> {
        let mut follower = Follower {
            no_metrics: Some("the file has no metrics".to_owned()),
            no_profile: Some("the file has no goroutines".to_owned()),
            ..Follower::default()
        };
        paths.dedup();
        for path in &paths {
            take(&mut follower, path).map_err(|error| error.during(&format!("cannot attach to {path}")))?;
        }
        if follower.traces.unread > 0 {
            follower.notes.push(format!("{} of client-go's cannot be read.", plural(follower.traces.unread, "trace")));
        }
        Ok(Self(follower.snapshot(&Clock::new(), true)))
    }
}

impl Observed for Saved {
    fn observe(&self) -> Result<Snapshot, InspectError> {
        Ok(self.0.clone())
    }
}

fn take(follower: &mut Follower, path: &str) -> Result<(), InspectError> {
    let bytes = read(path, &mut follower.notes)?;
    if bytes.is_empty() {
        return Err(Invalid.error("it is empty"));
    }
    if let Some(profile) = binary::parse(&bytes) {
        follower.profiles.insert(0, profile.map_err(|why| Invalid.error(why))?);
        follower.no_profile = None;
        return Ok(());
    }
    // A dump inside a log can sit beside any bytes.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let page = MetricsPage::parse(&text);
    let log = ParsedText::parse(&text, std::mem::take(&mut follower.traces));
    if page.is_empty() && log.profiles.is_empty() && !log.has_traces {
        return Err(Invalid.error(page.strange_note().map_or(NOTHING.to_owned(), |note| format!("{NOTHING}. {note}"))));
    }
    if !page.is_empty() {
        if follower.no_metrics.take().is_none() {
            follower.notes.push(format!("Both files have metrics. Those of {path} are shown."));
        }
        follower.metrics = Default::default();
        follower.metrics.take(page, Duration::ZERO);
    }
    if !log.profiles.is_empty() {
        follower.no_profile = None;
    }
    follower.profiles.splice(..0, log.profiles.into_iter().rev());
    follower.traces = log.traces;
    follower.crash = log.crash.or(follower.crash.take());
    follower.notes.extend(log.notes);
    Ok(())
}

/// The file's bytes, unpacked if it is gzip, as binary profiles and rotated logs are.
fn read(path: &str, notes: &mut Vec<String>) -> Result<Vec<u8>, InspectError> {
    let too_large = || Invalid.error(format!("it is larger than the limit of {} MiB", LARGEST >> 20));
    let file = File::open(path).map_err(|error| Invalid.wrap(error))?;
    if file.metadata().is_ok_and(|file| file.len() > LARGEST) {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    file.take(LARGEST + 1).read_to_end(&mut bytes).map_err(|error| Invalid.wrap(error))?;
    if bytes.starts_with(&GZIP) {
        let packed = std::mem::take(&mut bytes);
        match flate2::read::MultiGzDecoder::new(&packed[..]).take(LARGEST + 1).read_to_end(&mut bytes) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && !bytes.contains(&0) && !bytes.is_empty() => {
                notes.push(format!("{path} is cut off. What could be unpacked is read."));
            }
            Err(error) => return Err(Invalid.wrap(error).during("it is cut off or damaged")),
            Ok(_) => {}
        }
    }
    if bytes.len() as u64 > LARGEST { Err(too_large()) } else { Ok(bytes) }
}
