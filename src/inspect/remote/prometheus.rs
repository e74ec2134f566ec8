//! The statistics as a Prometheus page, under the names of client-go and controller-runtime where they have one.

use std::collections::BTreeMap;

use crate::controller::{ControllerState, ControllerStats};
use crate::inspect::api::InformerSnapshot;
use crate::inspect::local::Inspector;
use crate::support::meter::Decades;

/// Each family's lines, under its name and its type.
#[derive(Default)]
struct Families(BTreeMap<(&'static str, &'static str), String>);

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

impl Families {
    fn add(&mut self, name: &'static str, labels: &str, value: f64) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        *self.0.entry((name, kind)).or_default() += &format!("{name}{{{labels}}} {value}\n");
    }

    /// A figure that is not known has no series.
    fn add_known(&mut self, name: &'static str, labels: &str, count: Option<u64>) {
        if let Some(count) = count {
            self.add(name, labels, count as f64);
        }
    }

    fn histogram(&mut self, name: &'static str, labels: &str, decades: &Decades) {
        let lines = self.0.entry((name, "histogram")).or_default();
        let mut count = 0;
        for (power, more) in (-8..).zip(decades.counts) {
            count += more;
            let bound = if power > 3 { "+Inf".to_owned() } else { format!("1e{power:+03}") };
            *lines += &format!("{name}_bucket{{{labels},le=\"{bound}\"}} {count}\n");
        }
        *lines += &format!("{name}_sum{{{labels}}} {}\n{name}_count{{{labels}}} {count}\n", decades.sum.as_secs_f64());
    }

    fn informer(&mut self, informer: &InformerSnapshot) {
        let InformerSnapshot { reflector, store, scope, .. } = informer;
        let resource = &scope.resource;
        let name = label("name", &informer.name);
        let of = [
            name,
            label("group", &resource.group),
            label("version", &resource.version),
            label("resource", &resource.plural),
        ]
        .join(",");
        self.add("informer_queued_items", &of, informer.queue.depth as f64);
        self.add("kinformer_cache_objects", &of, store.objects as f64);
        self.add_known("kinformer_cache_held_bytes", &of, store.held_bytes.map(|bytes| bytes as u64));
        self.add("kinformer_cache_live", &of, informer.is_live().into());
        self.add_known("kinformer_watch_events_total", &of, reflector.events.total);
        self.add_known("kinformer_relists_total", &of, reflector.relists.total);
        for listener in &informer.listeners {
            let of = format!("{of},{}", label("listener", &listener.name));
            self.add("kinformer_listener_backlog", &of, listener.backlog as f64);
            self.add("kinformer_listener_oldest_seconds", &of, listener.oldest.unwrap_or_default().as_secs_f64());
            self.add_known("kinformer_listener_handled_total", &of, listener.handled.total);
            self.add_known("kinformer_listener_coalesced_total", &of, listener.coalesced);
            self.add_known("kinformer_listener_panics_total", &of, listener.panics.total);
        }
    }

    fn controller(&mut self, stats: &ControllerStats, state: &ControllerState) {
        let queue = label("name", &stats.name);
        let controller = label("controller", &stats.name);
        let totals = state.totals();

        self.add("workqueue_depth", &queue, stats.depth.unwrap_or(0) as f64);
        self.add_known("workqueue_adds_total", &queue, stats.adds.total);
        self.add_known("workqueue_retries_total", &queue, stats.retries.total);
        self.add("workqueue_unfinished_work_seconds", &queue, totals.unfinished.as_secs_f64());
        let longest = stats.longest.as_ref().map_or(0.0, |work| work.elapsed.as_secs_f64());
        self.add("workqueue_longest_running_processor_seconds", &queue, longest);
        self.histogram("workqueue_queue_duration_seconds", &queue, &totals.wait);
        self.histogram("workqueue_work_duration_seconds", &queue, &totals.work);
        self.histogram("controller_runtime_reconcile_time_seconds", &controller, &totals.work);
        self.add("controller_runtime_active_workers", &controller, stats.in_work.unwrap_or(0) as f64);
        self.add("controller_runtime_max_concurrent_reconciles", &controller, stats.workers.unwrap_or(0) as f64);
        self.add_known("controller_runtime_reconcile_errors_total", &controller, stats.errors.total);
        for (result, count) in [
            ("success", totals.outcomes.done),
            ("requeue", totals.outcomes.requeued),
            ("requeue_after", totals.outcomes.requeued_after),
            ("error", stats.errors.total.unwrap_or_default()),
        ] {
            self.add("controller_runtime_reconcile_total", &format!("{controller},result=\"{result}\""), count as f64);
        }
    }
}

pub(super) fn page(inspector: &Inspector) -> String {
    let snapshot = inspector.take_snapshot();
    let mut families = Families::default();
    snapshot.informers.iter().for_each(|informer| families.informer(informer));
    for state in inspector.controllers().states() {
        let stats = snapshot.controllers.iter().find(|stats| stats.name == state.name);
        stats.into_iter().for_each(|stats| families.controller(stats, &state));
    }
    for (lease, leading) in snapshot.managers.iter().filter_map(|manager| manager.lease.as_ref().zip(manager.leading)) {
        families.add("leader_election_master_status", &label("name", lease), leading.into());
    }
    for finding in &snapshot.findings {
        let of = [label("id", &finding.id), label("resource", &finding.resource), label("subject", &finding.subject)];
        families.add("kinformer_finding", &of.join(","), 1.0);
    }
    families.0.into_iter().map(|((name, kind), lines)| format!("# TYPE {name} {kind}\n{lines}")).collect()
}
