//! An unmodified Go controller as a source, from its metrics and its goroutine profiles.

mod goroutines;
mod handlers;
mod metrics;
mod page;

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::task::AbortOnDropHandle;

use super::attach::endpoint::Endpoint;
use super::findings::Board;
use super::{Command, Document, Flow, InspectError, Page, Percentiles, Query, Snapshot, Source};
use crate::Clock;
use goroutines::Profile;
use handlers::Handlers;
use metrics::Metrics;
use page::MetricsPage;

const TURN_ON_PROFILES: &str = "In controller-runtime, set PprofBindAddress in the manager's options; elsewhere, import \
                                net/http/pprof. If it is on another port, name that with --pprof.";

/// What a Go program shows beside its controllers. What it does not expose is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProcessStats {
    /// It is read from a file, so there are no rates.
    pub saved: bool,
    /// Why there are no metrics.
    pub no_metrics: Option<String>,
    /// Why there is no goroutine profile, and how to get one.
    pub no_profile: Option<String>,
    /// Its requests to the API server.
    pub requests: Option<Flow>,
    /// Those that got no answer, 401, 403, 429 or 5xx. A 404 or a 409 is everyday business.
    pub request_errors: Option<Flow>,
    /// Those that got 429.
    pub throttled: Option<Flow>,
    /// How long requests waited in the client's own rate limiter.
    pub limiter_wait: Option<Percentiles>,
    /// With leader election, whether it leads.
    pub leading: Option<bool>,
    /// Its resident memory.
    pub resident_bytes: Option<u64>,
    /// Its heap in use.
    pub heap_bytes: Option<u64>,
    /// Its goroutines.
    pub goroutines: Option<u64>,
    /// The informers that have metrics, as they can from client-go 0.36 on.
    pub informers: Vec<GoInformer>,
    /// How many listeners the last profile had.
    pub listeners: Option<usize>,
    /// How many profiles the shares are from.
    pub samples: usize,
    /// The handlers that were seen at work, busiest first. An idle listener does not show its handler's name.
    pub handlers: Vec<GoHandler>,
}

/// What client-go's metrics say of an informer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GoInformer {
    /// The type's plural.
    pub resource: String,
    /// The depth of its delta queue.
    pub queued: Option<u64>,
    /// How long a delta takes to reach the cache. It leaves out the handlers.
    pub latency: Option<Percentiles>,
    /// The version that its cache has reached.
    pub version: Option<u64>,
}

/// One function that handles events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GoHandler {
    /// Its name, with its package's path.
    pub function: String,
    /// The share of the profiles in which it was at work; none where there is only one.
    pub busy: Option<f64>,
    /// What it was last seen waiting on; none if it was running.
    pub waits_on: Option<String>,
    /// Its last stack, innermost first, with each frame's file and line.
    pub stack: Vec<String>,
}

#[derive(Default)]
struct Observer {
    metrics: Metrics,
    handlers: Handlers,
    no_metrics: Option<String>,
    no_profile: Option<String>,
    board: Board,
}

impl Observer {
    fn snapshot(&mut self, clock: &Clock, saved: bool) -> Snapshot {
        let now = if saved { Duration::from_nanos(1) } else { clock.now() };
        let controllers = self.metrics.controllers(now);
        let no_profile =
            self.no_profile.as_ref().map(|why| format!("There is no goroutine profile: {why}. {TURN_ON_PROFILES}"));
        let mut process =
            ProcessStats { saved, no_metrics: self.no_metrics.clone(), no_profile, ..self.metrics.process() };
        self.handlers.describe(&mut process);
        let holding =
            [self.handlers.findings(saved), self.board.of_controllers(&controllers), metrics::findings(&process)]
                .concat();
        let (date, findings) =
            (clock.date().duration_since(UNIX_EPOCH).unwrap_or_default(), self.board.review(now, holding));
        Snapshot {
            now,
            date,
            controllers,
            process: Some(process),
            findings,
            cleared: self.board.cleared(),
            ..Snapshot::default()
        }
    }
}

/// A saved page of metrics, a saved dump of goroutines, or both.
pub(super) struct Saved(Snapshot);

impl Saved {
    pub fn read(texts: &[String]) -> Result<Self, String> {
        let only = |what: &str| Some(format!("the file holds only {what}"));
        let mut observer =
            Observer { no_metrics: only("goroutines"), no_profile: only("metrics"), ..Observer::default() };
        for text in texts {
            let (page, profile) = (MetricsPage::parse(text).ok(), Profile::parse(text).ok());
            if page.is_none() && profile.is_none() {
                return Err(
                    "it is neither a page of a Go program's Prometheus metrics nor a dump of goroutines".to_owned()
                );
            }
            observer.no_metrics.take_if(|_| page.map(|page| observer.metrics.take(page, Duration::ZERO)).is_some());
            observer.no_profile.take_if(|_| profile.map(|profile| observer.handlers.take(profile)).is_some());
        }
        Ok(Self(observer.snapshot(&Clock::new(), true)))
    }
}

/// A running program. Its metrics are read once a second, and its profile about four times.
pub(super) struct Live {
    observer: Arc<Mutex<Observer>>,
    clock: Clock,
    _task: AbortOnDropHandle<()>,
}

impl Live {
    pub async fn start(metrics: Endpoint, profiles: Endpoint) -> Result<Self, String> {
        let (observer, clock) = (Arc::<Mutex<Observer>>::default(), Clock::new());
        tokio::join!(scrape(&metrics, &observer, &clock), sample(&profiles, &observer));
        if let Observer { no_metrics: Some(first), no_profile: Some(second), .. } = &*observer.lock() {
            return Err(if first == second { first.clone() } else { format!("{first}, and {second}") });
        }
        let (seen, time) = (observer.clone(), clock.clone());
        let task = tokio::spawn(async move {
            let scraping = async {
                loop {
                    time.sleep_until(Duration::from_secs(time.now().as_secs() + 1)).await;
                    scrape(&metrics, &seen, &time).await;
                }
            };
            let sampling = async {
                let mut took = Duration::ZERO;
                loop {
                    // At random, so as not to fall in step with a handler; and seldom where a profile is costly or off.
                    let least = if seen.lock().no_profile.is_some() { Duration::from_secs(2) } else { took * 5 };
                    time.sleep(Duration::from_millis(fastrand::u64(150..350)).max(least)).await;
                    let started = time.now();
                    sample(&profiles, &seen).await;
                    took = (time.now() - started).min(Duration::from_secs(1));
                }
            };
            tokio::join!(scraping, sampling);
        });
        Ok(Self { observer, clock, _task: AbortOnDropHandle::new(task) })
    }
}

async fn scrape(endpoint: &Endpoint, observer: &Mutex<Observer>, clock: &Clock) {
    let page = endpoint.text(&endpoint.metrics).await.and_then(|text| MetricsPage::parse(&text));
    let observer = &mut *observer.lock();
    observer.no_metrics = page.map(|page| observer.metrics.take(page, clock.now())).err();
    observer.no_metrics.iter().for_each(|_| observer.metrics = Metrics::default());
}

/// The form with `debug=1` groups equal stacks, and does not stop the program for long as `debug=2` does.
async fn sample(endpoint: &Endpoint, observer: &Mutex<Observer>) {
    let profile = endpoint
        .text(&format!("{}/debug/pprof/goroutine?debug=1", endpoint.base))
        .await
        .and_then(|text| Profile::parse(&text));
    let observer = &mut *observer.lock();
    observer.no_profile = profile.map(|profile| observer.handlers.take(profile)).err();
    observer.no_profile.iter().for_each(|_| observer.handlers = Handlers::default());
}

/// Both sources have a snapshot, and nothing else.
trait Observed: Send + Sync {
    fn observe(&self) -> Result<Snapshot, InspectError>;
}

impl Observed for Saved {
    fn observe(&self) -> Result<Snapshot, InspectError> {
        Ok(self.0.clone())
    }
}

impl Observed for Live {
    fn observe(&self) -> Result<Snapshot, InspectError> {
        match &mut *self.observer.lock() {
            Observer { no_metrics: Some(why), no_profile: Some(_), .. } => {
                Err(InspectError::new(format!("no answer from the program: {why}")))
            }
            observer => Ok(observer.snapshot(&self.clock, false)),
        }
    }
}

fn unknown<T: Send + 'static>() -> BoxFuture<'static, Result<T, InspectError>> {
    async { Err(InspectError::new("Unknown: a Go program exposes counts, and not its caches, backlogs or keys.")) }
        .boxed()
}

impl<T: Observed> Source for T {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, InspectError>> {
        async { self.observe() }.boxed()
    }

    fn page(&self, _: Query) -> BoxFuture<'_, Result<Page, InspectError>> {
        unknown()
    }

    fn document(&self, _: String, _: Document) -> BoxFuture<'_, Result<String, InspectError>> {
        unknown()
    }

    fn command(&self, _: String, _: Command) -> BoxFuture<'_, Result<String, InspectError>> {
        unknown()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_second_whose_page_is_still_on_its_way_does_not_count_as_zero() {
        let (mut observer, clock) = (Observer::default(), Clock::new());
        for second in 0..5 {
            let page =
                format!("workqueue_depth{{name=\"a\"}} 0\nrest_client_requests_total{{code=\"429\"}} {second}0\n");
            observer.metrics.take(MetricsPage::parse(&page).unwrap(), clock.now());
            tokio::time::advance(Duration::from_secs(1)).await;
        }
        let snapshot = observer.snapshot(&clock, false);
        assert_eq!(snapshot.process.unwrap().request_errors.unwrap().history, [10; 4]);
        assert_eq!(snapshot.findings[0].id, "api-errors");
    }
}
