//! An unmodified Go controller as a source, from its metrics and its goroutine profiles.

mod goroutines;
mod handlers;
mod metrics;
mod page;

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::controller::ControllerStats;
use crate::inspect::analysis::findings::{self, Board};
use crate::inspect::api::InspectErrorKind::{Invalid, Unavailable, Unsupported};
use crate::inspect::api::{Command, Document, InspectError, Page, ProcessStats, Query, Snapshot, Source};
use crate::inspect::remote::endpoint::Endpoint;
use crate::support::clock::Clock;
use goroutines::Profile;
use handlers::Handlers;
use metrics::Metrics;
use page::MetricsPage;

const TURN_ON_PROFILES: &str = "In controller-runtime, set PprofBindAddress in the manager's options; elsewhere, import \
                                net/http/pprof. If it is on another port, name that with --pprof.";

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
        let holding = [
            self.handlers.findings(saved),
            findings::of_controllers(&self.board, &controllers),
            findings::of_process(&process),
        ]
        .concat();
        let date = clock.date().duration_since(UNIX_EPOCH).unwrap_or_default();
        let findings = self.board.review(now, holding);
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
pub(crate) struct Saved(Snapshot);

impl Saved {
    pub fn read(texts: &[String]) -> Result<Self, InspectError> {
        let only = |what: &str| Some(format!("the file holds only {what}"));
        let mut observer =
            Observer { no_metrics: only("goroutines"), no_profile: only("metrics"), ..Observer::default() };
        for text in texts {
            let page = MetricsPage::parse(text).ok();
            let profile = Profile::parse(text).ok();
            if page.is_none() && profile.is_none() {
                return Err(
                    Invalid.error("it is neither a page of a Go program's Prometheus metrics nor a dump of goroutines")
                );
            }
            if let Some(page) = page {
                observer.metrics.take(page, Duration::ZERO);
                observer.no_metrics = None;
            }
            if let Some(profile) = profile {
                observer.handlers.take(profile);
                observer.no_profile = None;
            }
        }
        Ok(Self(observer.snapshot(&Clock::new(), true)))
    }
}

/// A running program. Its metrics are read once a second, and its profile about four times.
pub(crate) struct Live {
    observer: Arc<Mutex<Observer>>,
    clock: Clock,
    /// Whether it takes profiles.
    samples: bool,
    _task: AbortOnDropHandle<()>,
}

impl Live {
    pub async fn start(metrics: Endpoint, profiles: Option<Endpoint>) -> Self {
        let observer = Arc::<Mutex<Observer>>::default();
        let clock = Clock::new();
        let first_sample = OptionFuture::from(profiles.as_ref().map(|profiles| sample(profiles, &observer)));
        tokio::join!(scrape(&metrics, &observer, &clock), first_sample);
        let samples = profiles.is_some();
        let seen = observer.clone();
        let time = clock.clone();
        let task = tokio::spawn(async move {
            let scraping = async {
                loop {
                    time.sleep_until(Duration::from_secs(time.now().as_secs() + 1)).await;
                    scrape(&metrics, &seen, &time).await;
                }
            };
            let sampling = async {
                let Some(profiles) = profiles else { return };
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
        Self { observer, clock, samples, _task: AbortOnDropHandle::new(task) }
    }

    /// Fails if nothing that was asked has answered.
    pub fn answering(self) -> Result<Self, InspectError> {
        let why = match &*self.observer.lock() {
            Observer { no_metrics: Some(first), no_profile: Some(second), .. } if first != second => {
                Some(format!("{first}, and {second}"))
            }
            Observer { no_metrics, no_profile, .. } => {
                no_metrics.clone().filter(|_| no_profile.is_some() || !self.samples)
            }
        };
        why.map_or(Ok(self), |why| Err(Unavailable.error(why)))
    }

    /// What the metrics alone say.
    pub fn measured(&self) -> (Vec<ControllerStats>, ProcessStats) {
        let observer = &mut *self.observer.lock();
        let process = ProcessStats { no_metrics: observer.no_metrics.clone(), ..observer.metrics.process() };
        (observer.metrics.controllers(self.clock.now()), process)
    }
}

async fn scrape(endpoint: &Endpoint, observer: &Mutex<Observer>, clock: &Clock) {
    let page = endpoint
        .text(&endpoint.metrics)
        .await
        .map_err(|error| error.to_string())
        .and_then(|text| MetricsPage::parse(&text));
    let observer = &mut *observer.lock();
    observer.no_metrics = page.map(|page| observer.metrics.take(page, clock.now())).err();
    if observer.no_metrics.is_some() {
        observer.metrics = Metrics::default();
    }
}

/// The form with `debug=1` groups equal stacks, and does not stop the program for long as `debug=2` does.
async fn sample(endpoint: &Endpoint, observer: &Mutex<Observer>) {
    let profile = endpoint
        .text(&format!("{}/debug/pprof/goroutine?debug=1", endpoint.base))
        .await
        .map_err(|error| error.to_string())
        .and_then(|text| Profile::parse(&text));
    let observer = &mut *observer.lock();
    observer.no_profile = profile.map(|profile| observer.handlers.take(profile)).err();
    if observer.no_profile.is_some() {
        observer.handlers = Handlers::default();
    }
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
                Err(Unavailable.error(format!("no answer from the program: {why}")))
            }
            observer => Ok(observer.snapshot(&self.clock, false)),
        }
    }
}

fn unknown<T: Send + 'static>() -> BoxFuture<'static, Result<T, InspectError>> {
    async {
        Err(Unsupported.error("Unknown: metrics have counts, and no caches, backlogs or keys. --pid reads those."))
    }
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
        let mut observer = Observer::default();
        let clock = Clock::new();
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
