//! Filtering and sorting long lists off the runtime, and keeping the result so that scrolling costs only a window.

use std::cell::Cell;
use std::collections::VecDeque;
use std::mem::discriminant;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::row_texts::RowTexts;
use crate::inspect::api::{InspectError, InspectErrorKind, List, Lookup, Page, Query, Row, Sort};
use crate::object::Object;
use crate::store::Lister;

/// How long a viewer waits before it gets the rows so far, and how often those are brought up to date.
const PATIENCE: Duration = Duration::from_millis(40);
/// An ordering that took less than this is made again on the spot; a costlier one, behind the old one's back.
const CHEAP: Duration = Duration::from_millis(10);
/// Keeping a costly ordering current takes at most one part in this many of a core.
const REST: u32 = 10;
/// An ordering holds on to its objects, so one that nobody looks at is dropped.
const UNUSED: Duration = Duration::from_secs(5);

/// The most orderings that one informer keeps.
const MOST_VIEWS: usize = 32;

pub(crate) enum Items {
    Objects(Vec<Object>),
    /// Of objects that are read only when they are shown.
    Keys(Vec<Arc<str>>),
    Buckets(Vec<(Arc<str>, usize)>),
    Rows(Vec<Row>),
}

pub(crate) struct Ordering {
    pub items: Items,
    remarks: Remarks,
    /// The share that is done, if these are only the items so far.
    progress: Option<f64>,
    generation: u64,
    made: Instant,
    cost: Duration,
}

/// What is to be said on each page of an ordering.
#[derive(Clone, Default)]
pub(crate) struct Remarks {
    pub note: Option<String>,
    pub lookup: Option<Lookup>,
}

impl Ordering {
    /// Adds to one of its pages how far it has come, and its remarks.
    pub fn annotate(&self, page: Page, query: &Query) -> Page {
        let Remarks { note, lookup } = self.remarks.clone();
        let sorting = self.progress.is_some() && query.sort.is_some();
        Page { note: note.or(page.note), lookup, progress: self.progress, sorting, ..page }
    }
}

/// What the maker of an ordering works with.
pub(crate) struct Work {
    pub cancel: CancellationToken,
    pub texts: Arc<RowTexts>,
    pub remarks: Mutex<Remarks>,
    started: Instant,
    shown: Cell<Instant>,
    /// Time that making it again will not take.
    spent_once: Cell<Duration>,
    is_cheap: Cell<bool>,
    so_far: watch::Sender<Option<Arc<Ordering>>>,
}

impl Work {
    /// The items, until the work is cancelled.
    pub fn live<T>(&self, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        items.into_iter().take_while(|_| !self.cancel.is_cancelled())
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Gives those who wait the items so far.
    pub fn show(&self, done: f64, items: Items) {
        self.so_far.send_replace(Some(Arc::new(self.ordering(items, Some(done), 0))));
        self.shown.set(Instant::now());
    }

    /// The same, once they have waited long enough.
    pub fn show_if_due(&self, done: f64, items: impl FnOnce() -> Items) {
        if self.shown.get().elapsed() >= PATIENCE {
            self.show(done, items());
        }
    }

    /// Runs a part whose result is kept for the next time.
    pub fn once<T>(&self, part: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = part();
        self.spent_once.update(|spent| spent + started.elapsed());
        result
    }

    /// Says that there is little to do, so the result is never served out of date, however long a busy machine takes.
    pub fn count_as_cheap(&self) {
        self.is_cheap.set(true);
    }

    fn ordering(&self, items: Items, progress: Option<f64>, generation: u64) -> Ordering {
        let measured = self.elapsed().saturating_sub(self.spent_once.get());
        let cost = if self.is_cheap.get() { Duration::ZERO } else { measured };
        Ordering { items, remarks: self.remarks.lock().clone(), progress, generation, made: Instant::now(), cost }
    }
}

/// What an ordering is of.
#[derive(Clone, PartialEq)]
struct Name {
    list: List,
    filter: String,
    in_columns: bool,
    /// For terms, how many indexes could answer them.
    indexes: usize,
    sort: Option<Sort>,
}

/// An ordering that is being made. The work is cancelled when the last clone is dropped.
#[derive(Clone)]
struct Job {
    result: Shared<BoxFuture<'static, Result<Arc<Ordering>, InspectError>>>,
    so_far: watch::Receiver<Option<Arc<Ordering>>>,
    _cancel: Arc<DropGuard>,
}

struct KeptOrdering {
    name: Name,
    job: Job,
    /// The one before, which serves until `job` is done.
    earlier: Option<Arc<Ordering>>,
    used: Instant,
    /// It was asked for again after a newer request had taken its place, so there are several viewers.
    contested: bool,
}

/// The orderings of one informer.
///
/// A viewer who types a filter asks for many that are of no use a moment later, so the newest request of a kind takes
/// the place of the others. That never fails anybody who waits, and an ordering that is asked for again then stays.
#[derive(Default)]
pub(crate) struct Orderings {
    views: Mutex<Views>,
    texts: Arc<RowTexts>,
}

#[derive(Default)]
struct Views {
    /// The last one used is last.
    kept: Vec<KeptOrdering>,
    displaced: VecDeque<Name>,
}

impl Orderings {
    /// The query's ordering, as of `generation` or a little before; or else what `make` has shown of it so far.
    pub async fn get(
        &self,
        query: &Query,
        generation: u64,
        cache: &Lister,
        make: impl FnOnce(&Work) -> Result<Items, InspectError> + Send + 'static,
    ) -> Result<Arc<Ordering>, InspectError> {
        let Query { list, filter, in_columns, sort, .. } = query.clone();
        let indexes = match list {
            List::Where(_) => cache.stats().indexes.iter().filter(|index| index.filling.is_none()).count(),
            _ => 0,
        };
        let name = Name { list, filter, in_columns, indexes, sort };
        let (earlier, mut job) = self.views.lock().ask(name, generation, || Job::start(generation, &self.texts, make));
        if let Some(earlier) = earlier {
            return Ok(earlier);
        }
        let so_far = async { job.so_far.wait_for(Option::is_some).await.ok()?.clone() };
        tokio::select! {
            biased;
            result = job.result.clone() => result,
            Some(so_far) = so_far => Ok(so_far),
        }
    }

    /// Returns whether any are left.
    pub fn drop_unused(&self) -> bool {
        let mut views = self.views.lock();
        let unused: Vec<KeptOrdering> = views.kept.extract_if(.., |view| view.used.elapsed() > UNUSED).collect();
        let any_left = !views.kept.is_empty();
        drop(views);
        if !any_left && !unused.is_empty() {
            self.texts.clear();
        }
        any_left
    }
}

impl Views {
    /// An ordering that will do for now, if there is one, and the job that makes the newest.
    fn ask(&mut self, name: Name, generation: u64, start: impl FnOnce() -> Job) -> (Option<Arc<Ordering>>, Job) {
        let mut view = match self.kept.iter().position(|view| view.name == name) {
            Some(at) => {
                let mut view = self.kept.remove(at);
                view.refresh(generation, start);
                view
            }
            None => {
                let contested = self.displaced.contains(&name);
                self.make_room_for(&name);
                KeptOrdering { name, job: start(), earlier: None, used: Instant::now(), contested }
            }
        };
        view.used = Instant::now();
        let answer = (view.earlier.clone(), view.job.clone());
        self.kept.push(view);
        answer
    }

    fn make_room_for(&mut self, new: &Name) {
        let is_alike = |name: &Name| discriminant(&name.list) == discriminant(&new.list);
        let displaced = self.kept.extract_if(.., |view| !view.contested && is_alike(&view.name));
        self.displaced.extend(displaced.map(|view| view.name));
        self.displaced.drain(..self.displaced.len().saturating_sub(MOST_VIEWS));
        self.kept.drain(..(self.kept.len() + 1).saturating_sub(MOST_VIEWS));
    }
}

impl KeptOrdering {
    /// Starts the job again if it has failed, or its result is out of date and it has rested.
    fn refresh(&mut self, generation: u64, start: impl FnOnce() -> Job) {
        let Some(result) = self.job.result.clone().now_or_never() else { return };
        self.earlier = None;
        match result {
            Ok(done) if done.generation == generation => {}
            Ok(done) if done.cost >= CHEAP => {
                if done.made.elapsed() > done.cost * REST {
                    self.earlier = Some(done);
                    self.job = start();
                }
            }
            Ok(_) | Err(_) => self.job = start(),
        }
    }
}

impl Job {
    fn start(
        generation: u64,
        texts: &Arc<RowTexts>,
        make: impl FnOnce(&Work) -> Result<Items, InspectError> + Send + 'static,
    ) -> Self {
        let cancel = CancellationToken::new();
        let (shower, so_far) = watch::channel(None);
        let work = Work {
            cancel: cancel.clone(),
            texts: texts.clone(),
            remarks: Mutex::default(),
            started: Instant::now(),
            shown: Cell::new(Instant::now()),
            spent_once: Cell::default(),
            is_cheap: Cell::new(false),
            so_far: shower,
        };
        let task = tokio::task::spawn_blocking(move || {
            let work = Work { started: Instant::now(), ..work };
            let items = make(&work)?;
            Ok(Arc::new(work.ordering(items, None, generation)))
        });
        let result = task.map(|ended| ended.map_err(|error| InspectErrorKind::Other.wrap(error))?).boxed().shared();
        Self { result, so_far, _cancel: Arc::new(cancel.drop_guard()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Store;

    #[tokio::test]
    async fn a_cheap_ordering_that_was_held_up_is_made_again_on_the_spot() {
        let orderings = Orderings::default();
        let query = Query::new("pods", List::Cache, 1);
        let cache = <Store>::new().lister();
        for generation in [1, 2] {
            let held_up = |work: &Work| {
                work.count_as_cheap();
                std::thread::sleep(CHEAP * 2);
                Ok(Items::Rows(Vec::new()))
            };
            let ordering = orderings.get(&query, generation, &cache, held_up).await.unwrap();
            assert_eq!(ordering.generation, generation);
        }
    }
}
