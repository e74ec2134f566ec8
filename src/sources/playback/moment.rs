//! One moment of a program's past, as a source.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::player::State;
use crate::inspect::api::InspectErrorKind::{NotFound, Unsupported};
use crate::inspect::api::words::{count, time};
use crate::inspect::api::{Command, Document, InspectError, List, Page, Query, Snapshot, Source};
use crate::sources::flight::contents::Contents;
use crate::sources::flight::entry::Sight;
use crate::sources::go::{GoSource, WAITING_COLUMNS};

const ONLY_FIGURES: &str = "Of this program's past, only the figures are kept, and no objects or events.";
const NOT_OF_THE_CLUSTER: &str = "Of the cluster, only the figures and the rankings are kept, and not each event.";
const ONLY_KEYS: &str = "Recorded: keys, and objects that were opened or named by a finding.";
/// A sight that is younger than this counts as one of the moment.
const FRESH: Duration = Duration::from_secs(2);

pub(super) struct Moment {
    /// On the log's clock.
    at: Duration,
    snapshot: Snapshot,
    contents: Arc<Contents>,
    /// If it is of a Go program's memory.
    program: Option<GoSource>,
}

impl Moment {
    /// None if the state has no snapshot yet. `finish` has the last word on the snapshot.
    pub fn of(
        state: &State,
        at: Duration,
        live: Option<&GoSource>,
        finish: impl FnOnce(&mut Snapshot),
    ) -> Option<Self> {
        let (snapshot, read_at) = state.snapshot.as_ref()?;
        let contents = Arc::new(state.contents.clone());
        let program =
            read_at.map(|read_at| GoSource::recorded(&state.tracker, snapshot, read_at, contents.clone(), live));
        let mut snapshot = program.as_ref().and_then(GoSource::last_snapshot).unwrap_or_else(|| (**snapshot).clone());
        contents.cluster.iter().for_each(|view| view.add_to(&mut snapshot));
        snapshot.capabilities.takes_commands = false;
        finish(&mut snapshot);
        Some(Self { at, snapshot, contents, program })
    }

    /// The program, if it has this informer itself, and it is not only watched in the cluster.
    fn program(&self, informer: &str) -> Result<&GoSource, InspectError> {
        let program = self.program.as_ref().ok_or_else(|| Unsupported.error(ONLY_FIGURES))?;
        let mut alone = self.contents.cluster.iter().flat_map(|view| &view.alone);
        if alone.any(|one| one.name == informer) { Err(Unsupported.error(NOT_OF_THE_CLUSTER)) } else { Ok(program) }
    }

    /// Says when something was read, unless that was just now.
    fn age(&self, read_at: Duration) -> Option<String> {
        let age = self.at.saturating_sub(read_at);
        (age >= FRESH).then(|| format!("This was read {} earlier.", time(age)))
    }

    /// The recorded rows of a list.
    fn rows(&self, query: &Query) -> Option<Page> {
        let (read_at, kept) = self.contents.find(|sight| match sight {
            Sight::Rows { informer, list, page } if (informer, list) == (&query.informer, &query.list) => Some(page),
            _ => None,
        })?;
        let columns: Vec<&str> = kept.columns.iter().map(String::as_str).collect();
        let cut = (kept.total > kept.rows.len())
            .then(|| format!("Only the first {} of {} rows are kept.", count(kept.rows.len()), count(kept.total)));
        let notes: Vec<String> = [cut, self.age(read_at), kept.note.clone()].into_iter().flatten().collect();
        Some(Page { note: (!notes.is_empty()).then(|| notes.join(" ")), ..query.window.page_of(&columns, &kept.rows) })
    }

    /// A delta queue or a backlog.
    fn waiting(&self, query: &Query) -> Result<Page, InspectError> {
        let informer = self.snapshot.informer(&query.informer);
        let (length, columns) = match &query.list {
            List::Backlog(name) => (informer.and_then(|one| Some(one.listener(name)?.backlog)), WAITING_COLUMNS[0]),
            _ => (informer.map(|one| one.queue.depth), WAITING_COLUMNS[1]),
        };
        if length == Some(0) {
            return Ok(query.window.page_of(&columns, &[]));
        }
        self.rows(query).ok_or_else(|| {
            NotFound.error(
                "These events were not recorded. Only the first events of the 10 longest backlogs and queues are.",
            )
        })
    }

    async fn list(&self, query: Query) -> Result<Page, InspectError> {
        let has_the_cluster = self.contents.cluster.is_some();
        match &query.list {
            List::HotKeys | List::ChangedPaths | List::Managers if has_the_cluster => {
                self.rows(&query).ok_or_else(|| NotFound.error("No ranking of this type had been recorded yet."))
            }
            List::Events(_) if has_the_cluster => Err(Unsupported.error(NOT_OF_THE_CLUSTER)),
            List::Queue | List::Backlog(_) => self.program(&query.informer).and_then(|_| self.waiting(&query)),
            List::Workqueue(_) => self.program("")?.page(query).await,
            list => {
                let is_of_objects = list.is_of_objects();
                let bucket = self.contents.find(|sight| match (sight, list) {
                    (Sight::Bucket { informer, index, value, .. }, List::Bucket(wanted_index, wanted)) => {
                        ((informer, index, value) == (&query.informer, wanted_index, wanted)).then_some(())
                    }
                    _ => None,
                });
                let page = self.program(&query.informer)?.page(query).await?;
                let note =
                    bucket.and_then(|(read_at, ())| self.age(read_at)).or(is_of_objects.then(|| ONLY_KEYS.to_owned()));
                Ok(Page { note: page.note.or(note), ..page })
            }
        }
    }

    async fn text(&self, informer: String, document: Document) -> Result<String, InspectError> {
        match &document {
            Document::Object(key) => {
                let age = self.contents.object(&informer, key).and_then(|(read_at, _)| self.age(read_at));
                let yaml = self.program(&informer)?.document(informer, document).await?;
                Ok(age.map(|age| format!("# {age}\n")).unwrap_or_default() + &yaml)
            }
            Document::Key { .. } | Document::Keys(_) => self.program("")?.document(informer, document).await,
            Document::History(_) => Err(Unsupported.error("An object's history is not kept.")),
            Document::Output => Err(Unsupported.error("A command's output is not kept, as it could hold anything.")),
            _ => Err(Unsupported.error("The past cannot be compared with the server.")),
        }
    }
}

impl Source for Moment {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, InspectError>> {
        std::future::ready(Ok(self.snapshot.clone())).boxed()
    }

    fn page(&self, query: Query) -> BoxFuture<'_, Result<Page, InspectError>> {
        self.list(query).boxed()
    }

    fn document(&self, informer: String, document: Document) -> BoxFuture<'_, Result<String, InspectError>> {
        self.text(informer, document).boxed()
    }

    fn command(&self, informer: String, command: Command) -> BoxFuture<'_, Result<String, InspectError>> {
        async move { self.program(&informer)?.command(informer, command).await }.boxed()
    }
}
