//! Scraping a running program.

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::Observed;
use super::follower::Follower;
use super::log::ParsedText;
use super::metrics::Metrics;
use super::page::MetricsPage;
use super::profile::Profile;
use crate::inspect::api::InspectErrorKind::Unavailable;
use crate::inspect::api::{InspectError, Snapshot};
use crate::sources::endpoint::Endpoint;
use crate::sources::limiter::Limiter;
use crate::support::clock::Clock;

/// About half a minute of profiles.
const KEPT: usize = 120;

/// A running program. Its metrics are read once a second, and its profile about four times.
pub(crate) struct Live {
    follower: Arc<Mutex<Follower>>,
    clock: Clock,
    /// Whether it takes profiles.
    samples: bool,
    _task: AbortOnDropHandle<()>,
}

impl Live {
    /// `profiles` are the one or two places where they may be, or none if none are wanted.
    pub async fn start(metrics: Endpoint, profiles: Vec<Endpoint>) -> Self {
        let mut profiles = (!profiles.is_empty()).then(|| Sampler { endpoints: profiles, limiter: Limiter::default() });
        let follower = Arc::<Mutex<Follower>>::default();
        let clock = Clock::new();
        let first_sample = OptionFuture::from(profiles.as_mut().map(|profiles| profiles.sample(&follower, &clock)));
        tokio::join!(scrape(&metrics, &follower, &clock), first_sample);
        let samples = profiles.is_some();
        let seen = follower.clone();
        let time = clock.clone();
        let task = tokio::spawn(async move {
            let scraping = async {
                loop {
                    time.sleep_until(Duration::from_secs(time.now().as_secs() + 1)).await;
                    scrape(&metrics, &seen, &time).await;
                }
            };
            let sampling = async {
                let Some(mut profiles) = profiles else { return };
                let mut took = Duration::ZERO;
                loop {
                    // At random, so as not to fall in step with a handler; and seldom where a profile is costly or off.
                    let least = if seen.lock().no_profile.is_some() { Duration::from_secs(2) } else { took * 5 };
                    time.sleep(Duration::from_millis(fastrand::u64(150..350)).max(least)).await;
                    let started = time.now();
                    profiles.sample(&seen, &time).await;
                    took = (time.now() - started).min(Duration::from_secs(1));
                }
            };
            tokio::join!(scraping, sampling);
        });
        Self { follower, clock, samples, _task: AbortOnDropHandle::new(task) }
    }

    /// Fails if nothing that was asked has answered.
    pub fn answering(self) -> Result<Self, InspectError> {
        let why = match &*self.follower.lock() {
            Follower { no_metrics: Some(first), no_profile: Some(second), .. } if first != second => {
                Some(format!("{first}, and {second}"))
            }
            Follower { no_metrics, no_profile, .. } => {
                no_metrics.clone().filter(|_| no_profile.is_some() || !self.samples)
            }
        };
        why.map_or(Ok(self), |why| Err(Unavailable.error(why)))
    }

    /// What the metrics alone say.
    pub fn measured(&self) -> Snapshot {
        self.follower.lock().measured(self.clock.now())
    }
}

impl Observed for Live {
    fn observe(&self) -> Result<Snapshot, InspectError> {
        match &mut *self.follower.lock() {
            Follower { no_metrics: Some(why), no_profile: Some(_), .. } => {
                Err(Unavailable.error(format!("no answer from the program: {why}")))
            }
            follower => Ok(follower.snapshot(&self.clock, false)),
        }
    }
}

async fn scrape(endpoint: &Endpoint, follower: &Mutex<Follower>, clock: &Clock) {
    let page = match endpoint.text(&endpoint.metrics).await.map(|text| MetricsPage::parse(&text)) {
        Ok(page) if page.is_empty() => Err("its page has none of a Go controller's metrics".to_owned()),
        page => page.map_err(|error| error.to_string()),
    };
    let follower = &mut *follower.lock();
    follower.no_metrics = page.map(|page| follower.metrics.take(page, clock.now())).err();
    if follower.no_metrics.is_some() {
        follower.metrics = Metrics::default();
    }
}

/// The form with `debug=1` groups equal stacks, and does not stop the program for long as `debug=2` does.
async fn fetch_profile(endpoint: &Endpoint) -> Result<(Profile, Vec<String>), String> {
    let text = endpoint.text(&format!("{}/debug/pprof/goroutine?debug=1", endpoint.base)).await;
    let mut log = ParsedText::parse(&text.map_err(|error| error.to_string())?, Default::default());
    Ok((log.profiles.pop().ok_or("its answer is no goroutine profile")?, log.notes))
}

/// Where profiles may be, the likeliest first.
struct Sampler {
    endpoints: Vec<Endpoint>,
    limiter: Limiter,
}

impl Sampler {
    async fn sample(&mut self, follower: &Mutex<Follower>, clock: &Clock) {
        let mut outcome = fetch_profile(&self.endpoints[0]).await;
        if outcome.is_err()
            && let Some(other) = self.endpoints.get(1)
            && let Ok(found) = fetch_profile(other).await
        {
            outcome = Ok(found);
            self.endpoints.swap(0, 1);
        }
        let follower = &mut *follower.lock();
        let waiting = outcome.as_ref().map_or(0, |(profile, _)| profile.rate_limited);
        follower.limited_goroutines = self.limiter.look(clock.now(), waiting);
        follower.no_profile = outcome.as_ref().err().cloned();
        let Ok((profile, notes)) = outcome else { return follower.profiles.clear() };
        follower.profiles.truncate(KEPT - 1);
        follower.profiles.insert(0, profile);
        follower.notes = notes;
    }
}
