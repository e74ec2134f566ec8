//! A running Go program as a source, from its memory.

mod cache;
mod chore;
mod findings;
mod lines;
mod mirror;
mod rows;
mod search;
mod slots;
mod watcher;

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::text::Live;
use crate::inspect::analysis::verify::Versions;
use crate::inspect::api::InspectErrorKind::{Other, Unsupported};
use crate::inspect::api::{Command, Document, InspectError, List, Page, Query, Snapshot, Source};
use watcher::Published;

pub(crate) use search::Whom;

const NO_PAST: &str = "Unknown: a Go informer keeps no record of past events. --cluster adds them.";

/// It only ever reads. Its threads end when it is dropped.
pub(crate) struct Process(Arc<Published>);

impl Process {
    /// `metrics` are joined to what is read.
    pub async fn start(whom: Whom, metrics: Option<Live>) -> Result<Self, InspectError> {
        off_the_runtime(move || watcher::start(whom, metrics)).await.map(Self)
    }

    /// The version of each object in an informer's cache. It takes a walk over all of them.
    pub async fn versions(&self, informer: &str) -> Result<Versions, InspectError> {
        let cache = self.0.latest()?.cache(informer)?;
        off_the_runtime(move || cache.versions()).await
    }

    /// Whether an informer is known to have no selectors.
    pub fn has_everything(&self, informer: &str) -> bool {
        self.0.latest().and_then(|latest| latest.cache(informer)).is_ok_and(|cache| cache.has_everything())
    }
}

async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, InspectError> + Send + 'static,
) -> Result<T, InspectError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Other.wrap(error))?
}

impl Source for Process {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, InspectError>> {
        async { self.0.snapshot() }.boxed()
    }

    fn page(&self, query: Query) -> BoxFuture<'_, Result<Page, InspectError>> {
        async move {
            let latest = self.0.latest()?;
            let now = self.0.clock.now();
            match query.list.clone() {
                List::Workqueue(name) => off_the_runtime(move || lines::workqueue(&latest, &name, &query)).await,
                List::Queue => off_the_runtime(move || lines::waiting(&latest, None, &query, now)).await,
                List::Backlog(name) => off_the_runtime(move || lines::waiting(&latest, Some(&name), &query, now)).await,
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
            let cache = self.0.latest()?.cache(&informer)?;
            match document {
                Document::Object(key) => off_the_runtime(move || cache.yaml(&key)).await,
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
                _ => Err(Unsupported.error("a Go process is only read, never changed")),
            }
        }
        .boxed()
    }
}
