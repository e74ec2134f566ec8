//! A running Go program as a source, through a reader of its memory.
//!
//! `watcher.rs` keeps asking the reader, and `tracker.rs` makes snapshots of the replies. `cache.rs`, `lines.rs` and
//! `stories.rs` ask for the rows that are in view, and `evidence.rs` for what the flight recorder is to keep.

mod cache;
mod chore;
mod cluster_events;
pub(super) mod errors;
mod evidence;
mod gaps;
mod growth;
mod informer;
mod keys;
mod lines;
mod listener;
mod mirror;
mod news;
mod objects;
mod queue_signs;
mod rate;
mod recorded;
mod reflector;
mod rows;
mod samples;
mod stories;
#[cfg(test)]
pub(super) mod tests;
mod throttling;
mod tracker;
mod trail;
mod waits;
mod wakes;
mod watcher;
mod weights;
mod workqueue;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use kinformer_go_informers::{ReadError, Reader, Timestamp};

use super::flight::{Contents, FlightRecorder};
use super::text::Live;
use crate::informer::Informer;
use crate::inspect::analysis::verify::Versions;
use crate::inspect::analysis::yaml::yaml;
use crate::inspect::api::InspectErrorKind::Unsupported;
use crate::inspect::api::{Command, Document, InspectError, List, Page, Query, Snapshot, Source};
use recorded::RecordedReader;
use watcher::Watcher;

pub(super) use chore::off_the_runtime;
pub(super) use lines::WAITING_COLUMNS;
pub(super) use tracker::Tracker;

const NO_PAST: &str = "Unknown: a Go informer keeps no record of past events. --cluster adds them.";

/// It only ever reads. Its threads end when it is dropped.
pub(crate) struct GoSource(Arc<Watcher>);

impl GoSource {
    /// `open` may block. `metrics` are joined to what is read.
    pub async fn start<R: Reader + 'static>(
        open: impl FnOnce() -> Result<R, ReadError> + Send + 'static,
        metrics: Option<Live>,
        recorder: FlightRecorder,
    ) -> Result<Self, InspectError> {
        off_the_runtime(move || Watcher::start(Arc::new(open()?), metrics, recorder)).await.map(Self)
    }

    /// The version of each object in an informer's cache. It takes a walk over all of them.
    pub async fn versions(&self, informer: &str) -> Result<Versions, InspectError> {
        let cache = self.0.latest()?.cache(informer)?;
        off_the_runtime(move || cache.versions()).await
    }

    /// Up to `most` objects of an informer's cache as JSON, in the order of their keys, from the one behind `after` on.
    pub async fn objects(
        &self,
        informer: &str,
        after: Option<Arc<str>>,
        most: usize,
    ) -> Result<Vec<cache::KeyAndJson>, InspectError> {
        let cache = self.0.latest()?.cache(informer)?;
        off_the_runtime(move || cache.objects_after(after.as_deref(), most)).await
    }

    /// Our own informers of the cluster, by the names of the program's. Their events tell what wakes its controllers.
    pub fn hear_from(&self, ours: BTreeMap<String, Informer>) {
        self.0.cluster.lock().set_informers(ours);
    }

    /// One moment of a recording, at which `snapshot` was the tracker's last. `live` may have read more of the objects.
    pub fn recorded(
        tracker: &Tracker,
        snapshot: &Snapshot,
        at: Timestamp,
        contents: Arc<Contents>,
        live: Option<&Self>,
    ) -> Self {
        let keys = |name: &String| Some((name.clone(), tracker.keys_of(name)?.in_order()?));
        let workqueues = snapshot.controllers.iter().filter_map(|controller| keys(&controller.name)).collect();
        let reader = Arc::new(RecordedReader { at, contents, workqueues });
        Self(Arc::new(Watcher::still(reader, tracker.clone(), snapshot.clone(), at, live.map(|live| &*live.0))))
    }

    pub fn recorder(&self) -> Option<&FlightRecorder> {
        self.0.recorder.as_ref()
    }

    pub fn last_snapshot(&self) -> Option<Snapshot> {
        Some(self.0.latest().ok()?.snapshot())
    }
}

impl Source for GoSource {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, InspectError>> {
        async { Ok(self.0.latest()?.snapshot()) }.boxed()
    }

    fn page(&self, query: Query) -> BoxFuture<'_, Result<Page, InspectError>> {
        async move {
            let latest = self.0.latest()?;
            let watcher = self.0.clone();
            match query.list.clone() {
                List::Workqueue(name) => off_the_runtime(move || stories::page(&watcher, &name, &query)).await,
                List::Queue | List::Backlog(_) => off_the_runtime(move || lines::waiting(&watcher, &query)).await,
                List::Cache | List::Buckets(_) | List::Bucket(..) | List::Where(_) | List::LabelKeys | List::Memory => {
                    latest.cache(&query.informer)?.page(query).await
                }
                _ => Err(Unsupported.error(NO_PAST)),
            }
        }
        .boxed()
    }

    fn document(&self, informer: String, document: Document) -> BoxFuture<'_, Result<String, InspectError>> {
        async move {
            let (latest, watcher) = (self.0.latest()?, self.0.clone());
            match document {
                Document::Key { controller, key } => {
                    off_the_runtime(move || stories::text(&watcher, &controller, &key)).await
                }
                Document::Keys(controller) => off_the_runtime(move || stories::json(&watcher, &controller)).await,
                Document::Object(key) => off_the_runtime(move || latest.cache(&informer)?.json(&key).map(yaml)).await,
                Document::History(_) => Err(Unsupported.error(NO_PAST)),
                _ => Err(Unsupported.error("That needs the cluster. Start with --cluster.")),
            }
        }
        .boxed()
    }

    fn command(&self, informer: String, command: Command) -> BoxFuture<'_, Result<String, InspectError>> {
        async move {
            let cache = self.0.latest()?.cache(&informer)?;
            match command {
                Command::AddIndex(spec) => off_the_runtime(move || cache.add_index(spec.parse()?)).await,
                Command::DropIndex(name) => cache.drop_index(&name),
                _ => Err(Unsupported.error("a Go process is read-only: kinformer never changes it")),
            }
        }
        .boxed()
    }
}
