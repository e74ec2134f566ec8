//! The records of a program's recording. Stored files have to keep opening, so a record only ever gains fields.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kinformer_go_informers::answers::{CacheWeight, Slice};
use kinformer_go_informers::survey::{KeyState, Survey};
use kinformer_go_informers::{Answer, Call, Reply};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::inspect::api::{List, Page, Snapshot};
use crate::sources::cluster_view::{ClusterView, HeardChanges};

/// The streams of the file. Opening it reads only the marks.
pub(crate) const MARKS: usize = 0;
pub(crate) const ANSWERS: usize = 1;
pub(crate) const CHECKPOINTS: usize = 2;

/// A checkpoint is of use only to the release that has written it.
pub(crate) const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// What a recording is of.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Description {
    /// The program, such as `my-operator (4242)`.
    pub source: String,
    /// How it was read, such as `Go · with cluster prod`.
    pub scope: String,
    /// The version of its cluster, if one was connected to.
    pub kubernetes: Option<String>,
}

/// A time in which the program could not be read.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outage {
    /// When that was noticed.
    pub start: Duration,
    /// When it could be read again, if it could.
    pub end: Option<Duration>,
    /// What had happened.
    pub words: String,
    /// Whether the program had ended. If the outage has an end, it was started again.
    pub has_exited: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Mark {
    /// The first line. The date is that at which the lines' clock read zero.
    Start {
        date_ms: u64,
        #[serde(flatten)]
        description: Description,
    },
    /// The first line of a chunk, and of a zstd frame.
    Chunk,
    /// For the timeline alone: how much waited, or how many events came, and how many findings held.
    Level(f64, usize),
    /// An outage begins, or more is known of the one that goes on.
    Lost {
        words: String,
        has_exited: bool,
    },
    /// The outage is over.
    Found,
    End,
}

/// The saved state of the tracker, which spares a player all that came before.
#[derive(Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub release: String,
    pub tracker: Box<RawValue>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Entry {
    /// The replies after this are another reader's.
    NewReader,
    /// What earlier surveys have told: the calls at addresses, and the keys in each workqueue.
    Known {
        code: Vec<(u64, Arc<[Call]>)>,
        keys: BTreeMap<String, Vec<KeyState>>,
    },
    Survey(Box<SurveyEntry>),
    Weight {
        informer: String,
        weight: CacheWeight,
    },
    /// What the program's metrics say, from the next survey on.
    Metrics(Arc<Snapshot>),
    /// What `--cluster` adds, from now on.
    Cluster(Arc<ClusterView>),
    /// The whole state of a program whose memory is not read.
    Figures(Arc<Snapshot>),
    /// How a cache's keys have changed. Both lists are in order.
    Keys {
        informer: String,
        added: Vec<Arc<str>>,
        removed: Vec<Arc<str>>,
    },
    /// A cache has become too large for its keys and buckets to be kept.
    TooLarge {
        informer: String,
    },
    /// The buckets whose sizes have changed. One that has gone has the size 0.
    Buckets {
        informer: String,
        index: String,
        changed: Vec<(String, usize)>,
    },
    /// Something that was read at `read_ms`, and that stands until it is read again.
    Sight {
        read_ms: u64,
        sight: Arc<Sight>,
    },
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Sight {
    /// Secret values are hidden in it.
    Object {
        informer: String,
        key: Arc<str>,
        json: String,
    },
    Bucket {
        informer: String,
        index: String,
        value: String,
        keys: Vec<Arc<str>>,
    },
    /// The first rows of a list.
    Rows {
        informer: String,
        list: List,
        page: Page,
    },
    /// The first keys of a workqueue that has too many to be followed.
    Workqueue {
        name: String,
        keys: Slice<KeyState>,
    },
}

/// A reply to a survey, without the informers and workqueues that are as in the survey before it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SurveyEntry {
    reply: Reply,
    /// The positions of those that are left out, in order.
    same_informers: Vec<usize>,
    same_workqueues: Vec<usize>,
    /// What `--cluster` has heard since the survey before.
    #[serde(default, skip_serializing_if = "HeardChanges::is_empty")]
    pub heard: HeardChanges,
}

pub(crate) fn survey_in(reply: &Reply) -> Option<&Survey> {
    if let Ok(Answer::Survey(survey)) = &reply.answer { Some(survey) } else { None }
}

impl SurveyEntry {
    pub(crate) fn new(mut reply: Reply, heard: HeardChanges, earlier: Option<&Survey>) -> Self {
        let (mut same_informers, mut same_workqueues) = (Vec::new(), Vec::new());
        if let (Ok(Answer::Survey(survey)), Some(earlier)) = (&mut reply.answer, earlier) {
            same_informers = leave_out(&mut survey.informers, &earlier.informers);
            same_workqueues = leave_out(&mut survey.workqueues, &earlier.workqueues);
        }
        Self { reply, same_informers, same_workqueues, heard }
    }

    /// None if it does not fit the `earlier` survey.
    pub(crate) fn into_reply(mut self, earlier: Option<&Survey>) -> Option<(Reply, HeardChanges)> {
        if let Ok(Answer::Survey(survey)) = &mut self.reply.answer {
            put_back(&mut survey.informers, earlier.map_or(&[], |earlier| &earlier.informers), &self.same_informers)?;
            put_back(
                &mut survey.workqueues,
                earlier.map_or(&[], |earlier| &earlier.workqueues),
                &self.same_workqueues,
            )?;
        }
        Some((self.reply, self.heard))
    }
}

fn leave_out<T: PartialEq>(all: &mut Vec<T>, earlier: &[T]) -> Vec<usize> {
    let mut same = Vec::new();
    for (at, one) in std::mem::take(all).into_iter().enumerate() {
        if earlier.get(at) == Some(&one) { same.push(at) } else { all.push(one) }
    }
    same
}

fn put_back<T: Clone>(all: &mut Vec<T>, earlier: &[T], same: &[usize]) -> Option<()> {
    let length = all.len() + same.len();
    let mut changed = std::mem::take(all).into_iter();
    let one = |at: usize| if same.binary_search(&at).is_ok() { earlier.get(at).cloned() } else { changed.next() };
    (0..length).map(one).collect::<Option<_>>().map(|whole| *all = whole)
}
