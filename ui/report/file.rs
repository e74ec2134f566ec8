//! The file that `--report` names.

use std::path::Path;

use anyhow::{Result, bail};
use kinformer::inspect::Snapshot;

use super::{Interest, render};
use crate::cli::config;
use crate::session::Session;
use crate::usage::Usage;

/// Refuses, before anything runs, a file that could not be written at the end.
pub fn check(path: &Path) -> Result<(), Usage> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let problem = match () {
        () if path.symlink_metadata().is_ok() => "it exists, and is not replaced".to_owned(),
        () if !folder.is_dir() => format!("there is no folder {}", folder.display()),
        () => match tempfile::NamedTempFile::new_in(folder) {
            Ok(_) => return Ok(()),
            Err(error) => error.kind().to_string(),
        },
    };
    Err(Usage(format!("cannot write the report {}: {problem}", path.display())))
}

/// Writes a file that must not exist.
pub async fn write_new(path: &Path, session: &Session, snapshot: &Snapshot, interest: &Interest) -> Result<()> {
    if !config::save(path, &render(session, snapshot, interest).await, false)? {
        bail!("cannot write the report {}: it exists, and is not replaced", path.display());
    }
    Ok(())
}
