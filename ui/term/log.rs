//! The log, which only ever goes to a file.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::text::escape;
use crate::usage::Usage;

/// Escapes each record, so that a cluster's text can neither forge a line nor reach the terminal of its reader.
struct Escaped(File);

impl Write for Escaped {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        writeln!(self.0, "{}", escape(String::from_utf8_lossy(record).trim_end())).map(|()| record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub fn to_file(path: &Path) -> Result<(), Usage> {
    if kinformer::record::is_recording(path) {
        return Err(Usage(format!("cannot log to {}: it is a recording", path.display())));
    }
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.create(true).append(true).open(path);
    let file = file.map_err(|error| Usage(format!("cannot open the log file {}: {error}", path.display())))?;
    // Only our own records: kube's can hold whole bodies, those of Secrets too.
    let ours = Targets::new().with_target("kinformer", tracing::Level::INFO);
    let layer = tracing_subscriber::fmt::layer().with_writer(Mutex::new(Escaped(file))).log_internal_errors(false);
    tracing_subscriber::registry().with(layer).with(ours).init();
    Ok(())
}
