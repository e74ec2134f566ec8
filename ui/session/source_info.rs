//! What is said of a source.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use kinformer::record::{Recorder, RecordingError};
use kinformer::sources::ProgramRecording;
use parking_lot::Mutex;

use super::gaps::Gaps;
use super::notices::Notices;
use super::time::Time;

/// What is said of the source, and what lasts through a switch of namespace.
#[derive(Clone, Default)]
pub struct SourceInfo {
    pub kind: SourceKind,
    pub place: String,
    pub scope: String,
    pub contexts: Vec<String>,
    pub warning: Option<String>,
    pub notices: Notices,
    /// Of a replay.
    pub length: Option<Duration>,
    pub time: Option<Arc<Time>>,
    pub recorder: RecorderSlot,
    pub gaps: Gaps,
    /// Of a real cluster, to ask for its version.
    pub client: Option<kube::Client>,
    /// The version of a recorded program's cluster.
    pub kubernetes: Option<String>,
    /// The informers are those of an attached or a recorded program.
    pub is_another_program: bool,
    /// After a restart of the pod's controller, no question has to be asked to attach again.
    pub has_consent: bool,
    /// Every type is watched, and most as metadata.
    pub has_all_types: bool,
    /// It counts no events, so its timeline shows what waits.
    pub charts_backlog: bool,
    /// A lesson's script starts the informers and moves time, so the session must not.
    pub scripted: bool,
    /// We have started the program, and keep what it prints.
    pub has_output: bool,
    /// The program runs in a pod, which can be attached to again.
    pub is_in_a_pod: bool,
    /// The cluster is watched beside an attached program.
    pub has_cluster: bool,
}

const VERSION_PATIENCE: Duration = Duration::from_secs(3);

impl SourceInfo {
    /// None without a real cluster.
    pub async fn kubernetes_version(&self) -> Option<String> {
        let Some(client) = &self.client else { return self.kubernetes.clone() };
        let answer = tokio::time::timeout(VERSION_PATIENCE, client.apiserver_version()).await;
        Some(answer.ok().and_then(Result::ok).map_or_else(|| "unknown".to_owned(), |version| version.git_version))
    }
}

/// A file that is being recorded to.
#[derive(Clone)]
pub enum RecordingFile {
    OfInformers(Recorder),
    OfAProgram(ProgramRecording),
}

impl RecordingFile {
    pub fn failure(&self) -> Option<RecordingError> {
        match self {
            Self::OfInformers(recorder) => recorder.failure(),
            Self::OfAProgram(recording) => recording.failure(),
        }
    }

    pub fn finish(&self) -> Result<(), RecordingError> {
        match self {
            Self::OfInformers(recorder) => recorder.finish(),
            Self::OfAProgram(recording) => recording.finish(),
        }
    }
}

/// The recording that is being made, if one is. It can start and end in mid-session.
#[derive(Clone, Default)]
pub struct RecorderSlot(Arc<Mutex<Option<RecordingFile>>>);

impl RecorderSlot {
    pub fn get(&self) -> Option<RecordingFile> {
        self.0.lock().clone()
    }

    pub fn replace(&self, recorder: Option<RecordingFile>) -> Option<RecordingFile> {
        std::mem::replace(&mut self.0.lock(), recorder)
    }

    pub fn failure(&self) -> Option<RecordingError> {
        self.get()?.failure()
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum SourceKind {
    #[default]
    Cluster,
    Demo,
    Replay,
    Lesson,
    Attached,
}

/// It is also the `source` of `dump -o json`.
impl fmt::Display for SourceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cluster => "cluster",
            Self::Demo => "demo",
            Self::Replay => "replay",
            Self::Lesson => "lesson",
            Self::Attached => "attached",
        })
    }
}
