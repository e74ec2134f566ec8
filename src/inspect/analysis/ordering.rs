//! Filtering and sorting long lists off the runtime, and keeping the result so that scrolling costs only a window.

use std::collections::VecDeque;
use std::mem::discriminant;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;
use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::inspect::api::{InspectError, InspectErrorKind, List, Query, Row, Sort};
use crate::object::Object;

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
    generation: u64,
    made: Instant,
    cost: Duration,
}

/// What an ordering is of.
#[derive(Clone, PartialEq)]
struct Name {
    list: List,
    filter: String,
    sort: Option<Sort>,
}

/// An ordering that is being made. The work is cancelled when the last clone is dropped.
#[derive(Clone)]
struct Job {
    result: Shared<BoxFuture<'static, Result<Arc<Ordering>, InspectError>>>,
    _cancel: Arc<DropGuard>,
}

struct View {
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
pub(crate) struct Orderings(Mutex<Views>);

#[derive(Default)]
struct Views {
    /// The last one used is last.
    kept: Vec<View>,
    displaced: VecDeque<Name>,
}

impl Orderings {
    /// The query's ordering, as of `generation` or a little before. `make` should give up when its token is cancelled.
    pub async fn get(
        &self,
        query: &Query,
        generation: u64,
        make: impl FnOnce(&CancellationToken) -> Result<Items, InspectError> + Send + 'static,
    ) -> Result<Arc<Ordering>, InspectError> {
        let name = Name { list: query.list.clone(), filter: query.filter.clone(), sort: query.sort };
        let (earlier, job) = self.0.lock().ask(name, generation, || Job::start(generation, make));
        match earlier {
            Some(earlier) => Ok(earlier),
            None => job.result.clone().await,
        }
    }

    /// Returns whether any are left.
    pub fn drop_unused(&self) -> bool {
        let mut views = self.0.lock();
        let unused: Vec<View> = views.kept.extract_if(.., |view| view.used.elapsed() > UNUSED).collect();
        let any_left = !views.kept.is_empty();
        drop(views);
        drop(unused);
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
                View { name, job: start(), earlier: None, used: Instant::now(), contested }
            }
        };
        view.used = Instant::now();
        let answer = (view.earlier.clone(), view.job.clone());
        self.kept.push(view);
        answer
    }

    fn make_room_for(&mut self, new: &Name) {
        // A sorted list needs its unsorted one too, which is shown meanwhile.
        let kind = |name: &Name| (discriminant(&name.list), name.sort.is_some());
        let displaced = self.kept.extract_if(.., |view| !view.contested && kind(&view.name) == kind(new));
        self.displaced.extend(displaced.map(|view| view.name));
        self.displaced.drain(..self.displaced.len().saturating_sub(MOST_VIEWS));
        self.kept.drain(..(self.kept.len() + 1).saturating_sub(MOST_VIEWS));
    }
}

impl View {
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
        make: impl FnOnce(&CancellationToken) -> Result<Items, InspectError> + Send + 'static,
    ) -> Self {
        let cancel = CancellationToken::new();
        let cancelled = cancel.clone();
        let work = tokio::task::spawn_blocking(move || {
            let started = Instant::now();
            let items = make(&cancelled)?;
            Ok(Arc::new(Ordering { items, generation, made: Instant::now(), cost: started.elapsed() }))
        });
        let result = work.map(|ended| ended.map_err(|error| InspectErrorKind::Other.wrap(error))?).boxed().shared();
        Self { result, _cancel: Arc::new(cancel.drop_guard()) }
    }
}

/// The items that match `pattern`, best first, and otherwise in the order given.
pub(crate) fn fuzzy<T>(items: Vec<T>, pattern: &str, text: impl Fn(&T) -> &str, cancel: &CancellationToken) -> Vec<T> {
    if pattern.is_empty() {
        return items;
    }
    let matcher = SkimMatcherV2::default().smart_case();
    let score =
        |item: &T| pattern.split_whitespace().map(|word| matcher.fuzzy_match(text(item), word)).sum::<Option<i64>>();
    let live = items.into_iter().take_while(|_| !cancel.is_cancelled());
    let mut scored: Vec<(i64, T)> = live.filter_map(|item| Some((score(&item)?, item))).collect();
    scored.sort_by_key(|(score, _)| -score);
    scored.into_iter().map(|(_, item)| item).collect()
}
