//! What is said of a source.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use kinformer::record::{Recorder, RecordingError};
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

/// The recording that is being made, if one is. It can start and end in mid-session.
#[derive(Clone, Default)]
pub struct RecorderSlot(Arc<Mutex<Option<Recorder>>>);

impl RecorderSlot {
    pub fn get(&self) -> Option<Recorder> {
        self.0.lock().clone()
    }

    pub fn replace(&self, recorder: Option<Recorder>) -> Option<Recorder> {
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
