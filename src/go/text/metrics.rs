//! From successive pages of metrics to rates and percentiles.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use super::page::{ALL, MetricsPage, Of};
use crate::controller::ControllerStats;
use crate::informer::InHand;
use crate::inspect::api::{GoInformer, ProcessStats};
use crate::support::meter::{Flow, Gauge, Meter, Percentiles};

const MOST_CONTROLLERS: usize = 500;
/// Percentiles are of the time since a page that is one or two of these old.
const WINDOW: Duration = Duration::from_secs(10);

/// What is counted: of a controller, or of the requests to the API server.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Counter {
    Adds,
    Retries,
    Reconciles,
    Errors,
    Requests,
    Throttled,
}

#[derive(Default)]
pub(super) struct Metrics {
    page: MetricsPage,
    /// When the page came. Rates end there: a later second has not been counted yet, and would read as zero.
    taken: Duration,
    earlier: VecDeque<(Duration, MetricsPage)>,
    /// By controller and by what is counted: the last reading, and its changes.
    counters: HashMap<(String, Counter), (f64, Meter)>,
    depths: HashMap<String, Gauge>,
    /// As of the last page, without what depends on the time of asking.
    controllers: Vec<ControllerStats>,
}

fn seconds(value: f64) -> Duration {
    Duration::from_secs_f64(if value.is_nan() { 0.0 } else { value.clamp(0.0, 1e9) })
}

impl Metrics {
    pub fn take(&mut self, page: MetricsPage, now: Duration) {
        let before = std::mem::replace(&mut self.page, page);
        self.taken = now;
        if self.earlier.back().is_none_or(|(at, _)| now >= *at + WINDOW) {
            self.earlier.push_back((now, before));
            self.earlier.drain(..self.earlier.len().saturating_sub(2));
        }
        let mut names = self.page.values(&["workqueue_depth", "workqueue_adds_total"], "name");
        names.extend(self.page.values(&["controller_runtime_reconcile_total"], "controller"));
        self.counters.retain(|(name, _), _| name.is_empty() || names.contains(name));
        self.depths.retain(|name, _| names.contains(name));
        self.controllers = names.into_iter().take(MOST_CONTROLLERS).map(|name| self.controller(name, now)).collect();
        let requests = |counts: fn(&str) -> bool| {
            let all = self.page.series("rest_client_requests_total", ALL);
            all.map(|(labels, count)| if counts(labels.get("code").map_or("", String::as_str)) { *count } else { 0.0 })
                .reduce(|a, b| a + b)
        };
        let failed = |code: &str| ["401", "403", "429"].contains(&code) || code.starts_with(['5', '<']);
        for (what, total) in [
            (Counter::Requests, requests(|_| true)),
            (Counter::Errors, requests(failed)),
            (Counter::Throttled, requests(|code| code == "429")),
        ] {
            self.count("", what, total, now);
        }
    }

    /// What a page adds belongs to the second before it.
    fn count(&mut self, name: &str, what: Counter, total: Option<f64>, now: Duration) {
        let Some(total) = total.map(|total| total.clamp(0.0, 1e15)) else { return };
        let (last, meter) = self.counters.entry((name.to_owned(), what)).or_insert_with(|| (total, Meter::new(now)));
        // A counter that falls has started again.
        meter.add(now.saturating_sub(Duration::from_secs(1)), if total < *last { total } else { total - *last } as u64);
        *last = total;
    }

    fn flow(&mut self, name: &str, what: Counter) -> Option<Flow> {
        let (total, meter) = self.counters.get_mut(&(name.to_owned(), what))?;
        Some(Flow { total: *total as u64, ..meter.flow(self.taken) })
    }

    fn controller(&mut self, name: String, now: Duration) -> ControllerStats {
        let queue = ("name", &*name);
        let reconciler = ("controller", &*name);
        let reconciles = self.page.sum("controller_runtime_reconcile_total", reconciler);
        for (what, total) in [
            (Counter::Adds, self.page.sum("workqueue_adds_total", queue)),
            (Counter::Retries, self.page.sum("workqueue_retries_total", queue)),
            (Counter::Reconciles, reconciles.or(self.page.sum("workqueue_work_duration_seconds_count", queue))),
            (Counter::Errors, self.page.sum("controller_runtime_reconcile_errors_total", reconciler)),
        ] {
            self.count(&name, what, total, now);
        }
        let level = |metric, of| self.page.sum(metric, of).map(|level| level as usize);
        let depth = level("workqueue_depth", queue);
        let longest = self.page.sum("workqueue_longest_running_processor_seconds", queue);
        self.depths.entry(name.clone()).or_insert_with(|| Gauge::new(now)).set(now, depth.unwrap_or(0));
        // controller-runtime's own histogram has the finer buckets.
        let work = self.percentiles("controller_runtime_reconcile_time_seconds", reconciler);
        ControllerStats {
            depth,
            workers: level("controller_runtime_max_concurrent_reconciles", reconciler),
            in_work: level("controller_runtime_active_workers", reconciler),
            longest: longest
                .filter(|longest| *longest > 0.0)
                .map(|longest| InHand { key: String::new(), elapsed: seconds(longest) }),
            wait: self.percentiles("workqueue_queue_duration_seconds", queue),
            work: work.or_else(|| self.percentiles("workqueue_work_duration_seconds", queue)),
            name,
            ..ControllerStats::default()
        }
    }

    /// Estimated within a bucket. If nothing happened lately, they are of all time.
    fn percentiles(&self, name: &str, of: Of<'_>) -> Option<Percentiles> {
        let read = |page: &MetricsPage| (page.buckets(name, of), page.sum(&format!("{name}_sum"), of).unwrap_or(0.0));
        let (mut buckets, mut sum) = read(&self.page);
        let earlier = self.earlier.front().map(|(_, page)| read(page));
        if let Some((before, sum_before)) =
            earlier.filter(|(before, _)| before.len() == buckets.len() && before.last() < buckets.last())
        {
            buckets.iter_mut().zip(before).for_each(|(now, before)| now.1 -= before.1);
            sum -= sum_before;
        }
        let total = buckets.last().map(|(_, count)| *count).filter(|count| *count > 0.0)?;
        let at = |quantile: f64| {
            let found = buckets.iter().position(|(_, count)| *count >= quantile * total).unwrap_or(0);
            let (high, count) = buckets[found];
            let (low, below) = found.checked_sub(1).map_or((0.0, 0.0), |at| buckets[at]);
            let part = (quantile * total - below) / (count - below);
            match () {
                () if high.is_infinite() => low,
                () if low == 0.0 => high * part,
                () => low * (high / low).powf(part),
            }
        };
        // No more than half of anything is above twice its mean, whatever the buckets suggest.
        Some(Percentiles {
            p50: seconds(at(0.5).min(2.0 * sum / total)),
            p99: seconds(at(0.99).min(100.0 * sum / total)),
            mean: seconds(sum / total),
        })
    }

    /// Those that have had work come first.
    pub fn controllers(&mut self, now: Duration) -> Vec<ControllerStats> {
        let mut all = self.controllers.clone();
        for one in &mut all {
            [one.adds, one.retries, one.reconciles, one.errors] =
                [Counter::Adds, Counter::Retries, Counter::Reconciles, Counter::Errors]
                    .map(|what| self.flow(&one.name, what));
            one.trend = self.depths.get_mut(&one.name).map(|depth| depth.history(now)).unwrap_or_default();
        }
        all.sort_by_key(|one| one.adds.as_ref().is_none_or(|adds| adds.total == 0));
        all
    }

    pub fn process(&mut self) -> ProcessStats {
        let [requests, request_errors, throttled] =
            [Counter::Requests, Counter::Errors, Counter::Throttled].map(|what| self.flow("", what));
        let level = |name, of| self.page.sum(name, of).map(|level| level as u64);
        let informer = |resource: &String| GoInformer {
            queued: self.page.sum("informer_queued_items", ("resource", resource)).map(|depth| depth as u64),
            version: self
                .page
                .series("informer_store_resource_version", ("resource", resource))
                .map(|(_, version)| *version as u64)
                .max(),
            latency: self.percentiles("informer_processing_latency_seconds", ("resource", resource)),
            resource: resource.clone(),
        };
        let resources = self.page.values(&["informer_queued_items", "informer_store_resource_version"], "resource");
        ProcessStats {
            requests,
            request_errors,
            throttled,
            limiter_wait: self.percentiles("rest_client_rate_limiter_duration_seconds", ALL),
            leading: level("leader_election_master_status", ALL).map(|leases| leases > 0),
            resident_bytes: level("process_resident_memory_bytes", ALL),
            heap_bytes: level("go_memstats_heap_inuse_bytes", ALL),
            goroutines: level("go_goroutines", ALL),
            informers: resources.iter().take(MOST_CONTROLLERS).map(informer).collect(),
            ..ProcessStats::default()
        }
    }
}
