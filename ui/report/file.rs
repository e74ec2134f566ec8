//! The files that `--report` and `--profile` name.

use std::path::Path;

use anyhow::{Result, bail};
use kinformer::inspect::{Capability, Snapshot};
use kinformer::sources::profiles_as_pprof;

use super::{Interest, render};
use crate::cli::{Flags, config};
use crate::session::Session;
use crate::usage::Usage;

/// Refuses, before anything runs, a file that could not be written at the end.
pub fn check(what: &str, path: &Path) -> Result<(), Usage> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let problem = match () {
        () if path.symlink_metadata().is_ok() => "it exists, and is not replaced".to_owned(),
        () if !folder.is_dir() => format!("there is no folder {}", folder.display()),
        () => match tempfile::NamedTempFile::new_in(folder) {
            Ok(_) => return Ok(()),
            Err(error) => error.kind().to_string(),
        },
    };
    Err(Usage(format!("cannot write the {what} {}: {problem}", path.display())))
}

/// Writes the report and the profile that the flags ask for. A failure of one does not cost the other.
pub async fn write_files(flags: &Flags, session: &Session, snapshot: &Snapshot, interest: &Interest) -> Result<()> {
    let profiled = flags.profile.iter().try_for_each(|path| write_new("profile", path, profile(snapshot)?));
    if let Some(path) = &flags.report {
        write_new("report", path, render(session, snapshot, interest).await)?;
    }
    profiled
}

/// The sampled stacks, in pprof's format.
pub fn profile(snapshot: &Snapshot) -> Result<Vec<u8>> {
    if !snapshot.capabilities.has(Capability::Stacks) {
        bail!(
            "there is no profile to write: stacks are sampled from a Go program's memory, or from its goroutine profiles"
        );
    } else if snapshot.profiles().is_empty() {
        bail!("there is no profile to write: no handler or worker was sampled");
    }
    Ok(profiles_as_pprof(snapshot)?)
}

fn write_new(what: &str, path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    if !config::save(path, content, false)? {
        bail!("cannot write the {what} {}: it exists, and is not replaced", path.display());
    }
    Ok(())
}
