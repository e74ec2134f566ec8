//! Starting and ending a session's recording.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use kinformer::record::Recorder;
use kinformer::sources::Description;

use super::origin::{LiveServer, Origin};
use super::source_info::RecordingFile;
use super::{Session, SourceInfo, SourceKind};
use crate::term::{output, signals};

/// How often a recording is checked for a failure, where no screen shows one.
const CHECK: Duration = Duration::from_millis(100);

/// Creates the file. Factories that are made from now on go into it.
pub(super) fn begin(about: &SourceInfo, path: &Path, server: &LiveServer) -> Result<Recorder> {
    let recorder = Recorder::create(path, &about.place, server.clock.clone())?;
    keep(about, RecordingFile::OfInformers(recorder.clone()));
    Ok(recorder)
}

fn keep(about: &SourceInfo, file: RecordingFile) {
    about.recorder.replace(Some(file.clone()));
    signals::before_a_forced_end(move || _ = file.finish());
}

impl Session {
    /// Starts to record what is being watched, or an attached program with the past that is kept of it.
    pub async fn record(&self, path: &Path) -> Result<()> {
        let about = &self.about;
        if about.recorder.get().is_some() {
            bail!("a recording is being made already; :record off ends it");
        } else if let Some(recorder) = &self.flight_recorder {
            let kubernetes = about.kubernetes_version().await;
            let description = Description { source: about.place.clone(), scope: about.scope.clone(), kubernetes };
            keep(about, RecordingFile::OfAProgram(recorder.record_to(path, description)?));
            return Ok(());
        }
        let refusal = || match about.kind {
            SourceKind::Attached => "a saved file cannot be recorded".to_owned(),
            kind => format!("a {kind} cannot be recorded"),
        };
        let local = self.local().ok().filter(|_| !about.scripted).with_context(refusal)?;
        let Origin::Server(server) = &local.origin else { bail!(refusal()) };
        begin(about, path, server)?.follow(&local.factory);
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
