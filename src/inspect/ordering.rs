//! Filtering and sorting long lists off the runtime, and keeping the result so that scrolling costs only a window.

use std::mem::discriminant;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;
use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{InspectError, List, Query, Row, Sort};
use crate::Object;

/// An ordering that took less than this is made again on the spot; a costlier one, behind the old one's back.
const CHEAP: Duration = Duration::from_millis(10);
/// Keeping a costly ordering current takes at most one part in this many of a core.
const REST: u32 = 10;
/// An ordering holds on to its objects, so one that nobody looks at is dropped.
const UNUSED: Duration = Duration::from_secs(5);

pub(super) enum Items {
    Objects(Vec<Object>),
    Buckets(Vec<(Arc<str>, usize)>),
    Rows(Vec<Row>),
}

pub(super) struct Ordering {
    pub items: Items,
    generation: u64,
    made: Instant,
    cost: Duration,
}

type Job = Shared<BoxFuture<'static, Result<Arc<Ordering>, InspectError>>>;

struct View {
    name: (List, String, Option<Sort>),
    job: Job,
    /// The one before, which serves until `job` is done.
    earlier: Option<Arc<Ordering>>,
    used: Instant,
    _cancel: DropGuard,
}

/// The orderings of one informer.
#[derive(Default)]
pub(super) struct Orderings(Mutex<Vec<View>>);

impl Orderings {
    /// The query's ordering, as of `generation` or a little before. `make` should give up when its token is cancelled.
    pub async fn get(
        &self,
        query: &Query,
        generation: u64,
        make: impl FnOnce(&CancellationToken) -> Result<Items, InspectError> + Send + 'static,
    ) -> Result<Arc<Ordering>, InspectError> {
        let name = (query.list.clone(), query.filter.clone(), query.sort);
        let job = {
            let mut views = self.0.lock();
            // The newest request wins: it replaces the others of its kind, but for the unsorted one of a sorted list.
            let kind = |name: &(List, String, Option<Sort>)| (discriminant(&name.0), name.2.is_some());
            views.retain(|view| view.name == name || kind(&view.name) != kind(&name));
            let old = views.iter().position(|view| view.name == name).map(|at| views.swap_remove(at));
            let mut view = match old.as_ref().map(|view| view.job.clone().now_or_never()) {
                Some(Some(Ok(done))) if done.generation != generation && done.cost < CHEAP => {
                    View::new(name, generation, make)
                }
                Some(Some(Ok(done))) if done.generation != generation && done.made.elapsed() > done.cost * REST => {
                    View { earlier: Some(done), ..View::new(name, generation, make) }
                }
                Some(Some(Err(_))) | None => View::new(name, generation, make),
                Some(_) => old.expect("it was just looked at"),
            };
            view.used = Instant::now();
            view.earlier = view.earlier.filter(|_| view.job.peek().is_none());
            let answer = view.earlier.clone().ok_or_else(|| view.job.clone());
            views.push(view);
            answer
        };
        match job {
            Ok(earlier) => Ok(earlier),
            Err(job) => job.await,
        }
    }

    pub fn drop_unused(&self) {
        let unused: Vec<View> = self.0.lock().extract_if(.., |view| view.used.elapsed() > UNUSED).collect();
        drop(unused);
    }
}

impl View {
    fn new(
        name: (List, String, Option<Sort>),
        generation: u64,
        make: impl FnOnce(&CancellationToken) -> Result<Items, InspectError> + Send + 'static,
    ) -> Self {
        let cancel = CancellationToken::new();
        let cancelled = cancel.clone();
        let work = tokio::task::spawn_blocking(move || {
            let started = Instant::now();
            let items = make(&cancelled)?;
            if cancelled.is_cancelled() {
                return Err(InspectError::new("a newer request took this one's place"));
            }
            Ok(Arc::new(Ordering { items, generation, made: Instant::now(), cost: started.elapsed() }))
        });
        let job = work.map(|ended| ended.map_err(InspectError::new)?).boxed().shared();
        Self { name, job, earlier: None, used: Instant::now(), _cancel: cancel.drop_guard() }
    }
}

/// The items that match `pattern`, best first, and otherwise in the order given.
pub(super) fn fuzzy<T>(items: Vec<T>, pattern: &str, text: impl Fn(&T) -> &str, cancel: &CancellationToken) -> Vec<T> {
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
