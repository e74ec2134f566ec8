//! One moment of the past, as a source.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use futures::FutureExt;
use futures::future::BoxFuture;

use super::log::LogEntry;
use crate::informer::{Informer, JournalEntry};
use crate::inspect::analysis::activity::{Activity, UpdateFeed};
use crate::inspect::analysis::history::diffs;
use crate::inspect::api::InspectErrorKind::{NotFound, Other, Unsupported};
use crate::inspect::api::{
    Command, Document, InformerSnapshot, InspectError, List, Page, Query, Snapshot, Source, words,
};
use crate::inspect::local::access::Access;
use crate::inspect::local::cache::{Cache, Pages};
use crate::inspect::local::capabilities::capabilities;
use crate::inspect::local::changes::{EventRows, activity_page, events_page};
use crate::store::Store;
use crate::support::clock::Clock;
use crate::support::meter::HISTORY;

const ONLY_COUNTED: &str = "History keeps the size of a backlog or a queue, but not its events.";
/// The list of events has the last of them.
const MOST_EVENTS: usize = 5000;

pub(super) struct Moment {
    pub at: Duration,
    /// Of the first record after it.
    pub position: u64,
    pub shown: Vec<Shown>,
    pub rest: Arc<Snapshot>,
    /// All that led up to it since `horizon`, oldest first.
    pub records: Vec<Arc<LogEntry>>,
    pub horizon: Duration,
    pub clock: Clock,
    pub access: Access,
}

/// One informer as it was.
pub(super) struct Shown {
    pub informer: Informer,
    pub store: Store,
    figures: InformerSnapshot,
    pages: Arc<Pages>,
    event_rows: EventRows,
    activity: OnceLock<Activity>,
}

impl Shown {
    pub fn new(informer: Informer, store: Store, mut figures: InformerSnapshot) -> Self {
        // The figures are of the last whole second, and the cache is of the moment itself.
        let mut exact = store.stats();
        for index in &mut exact.indexes {
            let then = figures.store.indexes.iter().find(|then| then.name == index.name);
            // The reason is the program's own message, which is kept only as far as it could be shown.
            index.failure = then.and_then(|then| then.failure.clone());
            index.calls = then.map_or(Some(0), |then| then.calls);
            index.busy = then.map_or(Some(Duration::ZERO), |then| then.busy);
        }
        figures.synced |= exact.objects > 0;
        figures.store = exact;
        Self {
            informer,
            store,
            figures,
            pages: Arc::default(),
            event_rows: EventRows::default(),
            activity: OnceLock::new(),
        }
    }
}

impl Moment {
    fn shown(&self, name: &str) -> Result<&Shown, InspectError> {
        let found = self.shown.iter().find(|shown| shown.informer.name() == name);
        found.ok_or_else(|| NotFound.error(format!("{name} was not being watched then")))
    }

    fn cache(&self, shown: &Shown) -> Cache {
        Cache {
            informer: shown.informer.clone(),
            store: shown.store.lister(),
            is_arriving: false,
            date: self.clock.zero() + self.at,
            pages: shown.pages.clone(),
            access: self.access,
        }
    }

    /// The real changes that led up to it, newest first.
    fn entries<'a>(&'a self, shown: &Shown) -> impl Iterator<Item = JournalEntry> + use<'a> {
        let identity = shown.informer.identity();
        let changes =
            self.records.iter().rev().flat_map(move |record| {
                record.changes_of(identity).iter().rev().map(|change| (record.at, &change.event))
            });
        let real = changes.filter(|(_, event)| event.is_change());
        real.zip(0..).map(|((at, event), serial)| JournalEntry { serial, at, event: event.clone() })
    }

    fn activity<'a>(&self, shown: &'a Shown) -> &'a Activity {
        shown.activity.get_or_init(|| {
            let since = self.at.as_secs().saturating_sub(HISTORY);
            let mut recent: Vec<JournalEntry> =
                self.entries(shown).take_while(|entry| entry.at.as_secs() >= since).collect();
            recent.reverse();
            Activity::of_the_past(&recent, self.at, UpdateFeed::of(&shown.informer))
        })
    }

    fn page_of_changes(&self, query: &Query) -> Result<Page, InspectError> {
        let shown = self.shown(&query.informer)?;
        if let List::Events(key) = &query.list {
            let is_wanted = |entry: &JournalEntry| key.as_ref().is_none_or(|key| **entry.event.key() == **key);
            let entries = self.entries(shown).filter(is_wanted).take(MOST_EVENTS).collect();
            return Ok(events_page(entries, query, UpdateFeed::of(&shown.informer), self.access, &shown.event_rows));
        }
        let known = self.at - self.horizon;
        let is_cut = known.as_secs() < HISTORY && self.position > self.records.len() as u64;
        let note = is_cut.then(|| format!("Only {} of that minute are kept.", words::time(known)));
        Ok(Page { note, ..activity_page(self.activity(shown), query, self.access)? })
    }

    fn history(&self, shown: &Shown, key: &str) -> Result<String, InspectError> {
        let entries: Vec<JournalEntry> = self.entries(shown).filter(|entry| **entry.event.key() == *key).collect();
        if entries.is_empty() {
            let span = words::time(self.at - self.horizon);
            return Err(NotFound.error(format!("{key} had not changed in the {span} that are kept before this.")));
        }
        diffs(&entries, self.at, UpdateFeed::of(&shown.informer), |object| self.cache(shown).json(object))
    }

    /// For a list that is not kept: an empty page if it was empty.
    fn only_counted(&self, query: &Query) -> Result<Page, InspectError> {
        let figures = || self.shown(&query.informer).map(|shown| &shown.figures);
        let count = match &query.list {
            List::Queue => figures()?.queue.depth,
            List::Backlog(name) => figures()?.listener(name).map_or(0, |listener| listener.backlog),
            List::Workqueue(name) => {
                let own = self.rest.controllers.iter().filter(|one| one.name == *name);
                own.flat_map(|one| [one.depth, one.in_work, one.delayed]).flatten().sum()
            }
            _ => figures()?.queue.popped.total.unwrap_or_default() as usize,
        };
        if count == 0 { Ok(Page::default()) } else { Err(Unsupported.error(ONLY_COUNTED)) }
    }
}

/// A handle, so that its work can leave the runtime.
pub(super) struct MomentSource(pub Arc<Moment>);

impl MomentSource {
    async fn off_the_runtime<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Moment) -> Result<T, InspectError> + Send + 'static,
    ) -> Result<T, InspectError> {
        let moment = self.0.clone();
        tokio::task::spawn_blocking(move || work(&moment)).await.map_err(|error| Other.wrap(error))?
    }
}

impl Source for MomentSource {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, InspectError>> {
        let Moment { at, shown, rest, clock, .. } = &*self.0;
        let informers: Vec<InformerSnapshot> = shown.iter().map(|shown| shown.figures.clone()).collect();
        let snapshot = Snapshot {
            now: *at,
            date: (clock.zero() + *at).duration_since(UNIX_EPOCH).unwrap_or_default(),
            capabilities: capabilities(false, &informers),
            informers,
            ..Snapshot::clone(rest)
        };
        std::future::ready(Ok(snapshot)).boxed()
    }

    fn page(&self, query: Query) -> BoxFuture<'_, Result<Page, InspectError>> {
        async move {
            match query.list {
                List::Queue | List::Popped | List::Backlog(_) | List::Workqueue(_) => self.0.only_counted(&query),
                List::Events(_) | List::HotKeys | List::ChangedPaths | List::Managers => {
                    self.off_the_runtime(move |moment| moment.page_of_changes(&query)).await
                }
                _ => self.0.cache(self.0.shown(&query.informer)?).page(&query).await,
            }
        }
        .boxed()
    }

    fn document(&self, informer: String, document: Document) -> BoxFuture<'_, Result<String, InspectError>> {
        let read = move |moment: &Moment| match document {
            Document::Object(key) => moment.cache(moment.shown(&informer)?).yaml(&key),
            Document::History(key) => moment.history(moment.shown(&informer)?, &key),
            _ => Err(Unsupported.error("That works only in the present. Press = to return there.")),
        };
        self.off_the_runtime(read).boxed()
    }

    fn command(&self, _: String, _: Command) -> BoxFuture<'_, Result<String, InspectError>> {
        std::future::ready(Err(Unsupported.error("the past cannot be changed"))).boxed()
    }
}
