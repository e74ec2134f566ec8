//! From successive pages of metrics to rates and percentiles.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use super::page::{ALL, MetricsPage};
use crate::controller::ControllerStats;
use crate::informer::InHand;
use crate::inspect::api::{GoInformer, ProcessStats};
use crate::sources::starvation::Starvation;
use crate::support::meter::{Flow, Gauge, Meter, Percentiles};
use kinformer_go_informers::survey::LowestPriority;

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
    Refused,
    Writes,
    Conflicts,
    CreatesAndDeletes,
}

const OF_REQUESTS: [Counter; 7] = [
    Counter::Requests,
    Counter::Errors,
    Counter::Throttled,
    Counter::Refused,
    Counter::Writes,
    Counter::Conflicts,
    Counter::CreatesAndDeletes,
];

impl Counter {
    /// A request that got no answer has the code `<error>`.
    fn counts_request(self, method: &str, code: &str) -> bool {
        match self {
            Self::Errors => ["401", "403", "429"].contains(&code) || code.starts_with(['5', '<']),
            Self::Throttled => code == "429",
            Self::Refused => ["401", "403"].contains(&code),
            Self::Writes => ["POST", "PUT", "PATCH", "DELETE"].contains(&method),
            // A create that gets AlreadyExists has that code too.
            Self::Conflicts => code == "409" && ["PUT", "PATCH"].contains(&method),
            Self::CreatesAndDeletes => ["POST", "DELETE"].contains(&method),
            _ => true,
        }
    }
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
    starvation: HashMap<String, Starvation>,
    /// The first queue whose depth cannot be true, and how many such there are.
    miscounted: Option<(String, usize)>,
    has_a_page: bool,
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
        let had_a_page = std::mem::replace(&mut self.has_a_page, true);
        if had_a_page && self.earlier.back().is_none_or(|(at, _)| now >= *at + WINDOW) {
            self.earlier.push_back((now, before));
            self.earlier.drain(..self.earlier.len().saturating_sub(2));
        }
        let names = self.page.queues();
        self.counters.retain(|(name, _), _| name.is_empty() || names.contains(name));
        self.depths.retain(|name, _| names.contains(name));
        self.starvation.retain(|name, _| names.contains(name));
        self.miscounted = None;
        self.controllers = names.into_iter().map(|name| self.controller(name, now)).collect();
        for what in OF_REQUESTS {
            let all = self.page.series("rest_client_requests_total", ALL);
            let counted = all.into_iter().map(|(labels, count)| {
                let label = |name| labels.get(name).map_or("", String::as_str);
                if what.counts_request(label("method"), label("code")) { count } else { 0.0 }
            });
            let total = counted.reduce(|a, b| a + b);
            self.count("", what, total, now);
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let miscounted = self.miscounted.iter().map(|(first, number)| {
            let others = if *number > 1 { format!(", as do {} more", number - 1) } else { String::new() };
            format!("The queue {first} reports a negative depth{others}, so its depth is unknown.")
        });
        if self.has_a_page { self.page.notes().into_iter().chain(miscounted).collect() } else { Vec::new() }
    }

    /// What a page adds belongs to the second before it.
    fn count(&mut self, name: &str, what: Counter, total: Option<f64>, now: Duration) {
        let Some(total) = total.map(|total| total.clamp(0.0, 1e15)) else { return };
        let (last, meter) = self.counters.entry((name.to_owned(), what)).or_insert_with(|| (total, Meter::new(now)));
        // A counter that falls has started again.
        meter.add(now.saturating_sub(Duration::from_secs(1)), if total < *last { total } else { total - *last } as u64);
        *last = total;
    }

    fn flow(&mut self, name: &str, what: Counter) -> Flow {
        let Some((total, meter)) = self.counters.get_mut(&(name.to_owned(), what)) else { return Flow::default() };
        let Flow { per_second, history, .. } = meter.flow(self.taken);
        // A rate takes two pages.
        Flow { peak: None, total: Some(*total as u64), per_second: per_second.filter(|_| !history.is_empty()), history }
    }

    fn controller(&mut self, name: String, now: Duration) -> ControllerStats {
        let own = Some(name.as_str());
        let reconciles = self.page.sum("controller_runtime_reconcile_total", own);
        let reconciles = reconciles.or(self.page.sum("workqueue_work_duration_seconds_count", own));
        for (what, total) in [
            // Prometheus has its own name for them.
            (Counter::Adds, self.page.sum("workqueue_adds_total", own).or(self.page.sum("workqueue_items_total", own))),
            (Counter::Retries, self.page.sum("workqueue_retries_total", own)),
            (Counter::Reconciles, reconciles),
            (Counter::Errors, self.errors(own)),
        ] {
            self.count(&name, what, total, now);
        }
        let level = |metric, of| self.page.sum(metric, of).filter(|level| *level >= 0.0).map(|level| level as usize);
        let depth = level("workqueue_depth", own);
        if depth.is_none() && self.page.sum("workqueue_depth", own).is_some() {
            self.miscounted.get_or_insert_with(|| (name.clone(), 0)).1 += 1;
        }
        let workers = level("controller_runtime_max_concurrent_reconciles", own);
        let lowest = self.lowest(own);
        let starvation = self.starvation.entry(name.clone()).or_default();
        let starved = starvation.look(now, lowest, reconciles.unwrap_or(0.0) as u64, workers.unwrap_or(1));
        let longest = self.page.most("workqueue_longest_running_processor_seconds", own);
        self.depths.entry(name.clone()).or_insert_with(|| Gauge::new(now)).set(now, depth.unwrap_or(0));
        // controller-runtime's own histogram has the finer buckets.
        let work = self.percentiles("controller_runtime_reconcile_time_seconds", own);
        ControllerStats {
            depth,
            starved,
            workers,
            in_work: level("controller_runtime_active_workers", own),
            longest: longest
                .filter(|longest| *longest > 0.0)
                .map(|longest| InHand { key: None, elapsed: seconds(longest) }),
            wait: self.percentiles("workqueue_queue_duration_seconds", own),
            work: work.or_else(|| self.percentiles("workqueue_work_duration_seconds", own)),
            name,
            ..ControllerStats::default()
        }
    }

    fn errors(&self, controller: Option<&str>) -> Option<f64> {
        self.page.sum("controller_runtime_reconcile_errors_total", controller).or_else(|| {
            let all = self.page.series("controller_runtime_reconcile_total", controller);
            let failed =
                all.into_iter().filter(|(labels, _)| labels.get("result").is_some_and(|result| result == "error"));
            failed.map(|(_, count)| count).reduce(|a, b| a + b)
        })
    }

    /// The metrics have only a count for each priority, so a count that does not move stands for keys that do not.
    fn lowest(&self, queue: Option<&str>) -> Option<LowestPriority> {
        let depths = self.page.series("workqueue_depth", queue).into_iter();
        let depths: Vec<(i64, f64)> =
            depths.filter_map(|(labels, depth)| Some((labels.get("priority")?.parse().ok()?, depth))).collect();
        let (priority, keys) =
            *depths.iter().filter(|(_, depth)| *depth >= 1.0).min_by_key(|(priority, _)| *priority)?;
        let is_passed = priority < 0 && depths.iter().any(|(other, _)| *other > priority);
        is_passed.then_some(LowestPriority { priority, keys: keys as usize, mark: keys as u64 })
    }

    /// Estimated within a bucket. They are of the last seconds or, where there is only one page, of all time.
    fn percentiles(&self, name: &str, of: Option<&str>) -> Option<Percentiles> {
        let read = |page: &MetricsPage| (page.buckets(name, of), page.sum(&format!("{name}_sum"), of).unwrap_or(0.0));
        let (mut buckets, mut sum) = read(&self.page);
        let earlier = self.earlier.front().map(|(_, page)| read(page));
        // A count that has fallen has started again.
        let is_same_run =
            |(before, _): &(Vec<(f64, f64)>, f64)| before.len() == buckets.len() && before.last() <= buckets.last();
        if let Some((before, sum_before)) = earlier.filter(is_same_run) {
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
        all.sort_by_key(|one| one.adds.total.is_none_or(|adds| adds == 0));
        all
    }

    pub fn process(&mut self) -> ProcessStats {
        let [requests, request_errors, throttled, refused, writes, conflicts, creates_and_deletes] =
            OF_REQUESTS.map(|what| self.flow("", what));
        let level = |name, of| self.page.sum(name, of).map(|level| level as u64);
        let informer = |resource: &String| GoInformer {
            queued: self.page.sum("informer_queued_items", Some(resource)).map(|depth| depth as u64),
            version: self.page.most("informer_store_resource_version", Some(resource)).map(|version| version as u64),
            latency: self.percentiles("informer_processing_latency_seconds", Some(resource)),
            resource: resource.clone(),
        };
        let resources = self.page.owners(&["informer_queued_items", "informer_store_resource_version"]);
        ProcessStats {
            refused,
            requests,
            request_errors,
            throttled,
            writes,
            conflicts,
            creates_and_deletes,
            limiter_wait: self.percentiles("rest_client_rate_limiter_duration_seconds", ALL),
            leading: level("leader_election_master_status", ALL).map(|leases| leases > 0),
            resident_bytes: level("process_resident_memory_bytes", ALL),
            heap_bytes: level("go_memstats_heap_inuse_bytes", ALL),
            goroutines: level("go_goroutines", ALL),
            informers: resources.iter().map(informer).collect(),
            ..ProcessStats::default()
        }
    }
}
