//! Starting and ending a session's recording.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use kinformer::record::Recorder;

use super::origin::{LiveServer, Origin};
use super::{Session, SourceInfo};
use crate::term::{output, signals};

/// How often a recording is checked for a failure, where no screen shows one.
const CHECK: Duration = Duration::from_millis(100);

/// Creates the file. Factories that are made from now on go into it.
pub(super) fn begin(about: &SourceInfo, path: &Path, server: &LiveServer) -> Result<Recorder> {
    let recorder = Recorder::create(path, &about.place, server.clock.clone())?;
    about.recorder.replace(Some(recorder.clone()));
    let at_the_end = recorder.clone();
    signals::before_a_forced_end(move || _ = at_the_end.finish());
    Ok(recorder)
}

impl Session {
    /// Starts to record what is being watched.
    pub fn record(&self, path: &Path) -> Result<()> {
        let local = self.local().ok().context("an attached process cannot be recorded")?;
        let (Origin::Server(server), false) = (&local.origin, self.about.scripted) else {
            bail!("a {} cannot be recorded", self.about.kind);
        };
        if self.about.recorder.get().is_some() {
            bail!("a recording is being made already; :record off ends it");
        }
        begin(&self.about, path, server)?.follow(&local.factory);
        Ok(())
    }

    /// Ends the recording, and says whether there was one.
    pub async fn finish(&self) -> Result<bool> {
        let Some(recorder) = self.about.recorder.replace(None) else { return Ok(false) };
        self.runtime.spawn_blocking(move || recorder.finish()).await??;
        Ok(true)
    }

    /// Says on standard error, as soon as it happens, that the recording has failed. Call it on a real clock.
    pub fn complain_if_recording_fails(&self) {
        let Some(recorder) = self.about.recorder.get() else { return };
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(CHECK).await;
                if let Some(failure) = recorder.failure() {
                    return output::complain(&format!("{failure}; going on without it"));
                }
            }
        });
    }
}
