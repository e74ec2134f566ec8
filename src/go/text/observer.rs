//! Making a snapshot of what the metrics, the profiles and the log have said so far.

use std::time::{Duration, UNIX_EPOCH};

use super::handlers;
use super::metrics::Metrics;
use super::profile::Profile;
use super::traces::Traces;
use super::workers::Workers;
use crate::inspect::analysis::findings::{self, Board};
use crate::inspect::api::{ProcessStats, Snapshot};
use crate::support::clock::Clock;

const TURN_ON_PROFILES: &str = "In controller-runtime, set PprofBindAddress in the manager's options; elsewhere, import \
                                net/http/pprof. If it is on another port, name that with --pprof.";

#[derive(Default)]
pub(super) struct Observer {
    pub metrics: Metrics,
    /// The newest first.
    pub profiles: Vec<Profile>,
    pub traces: Traces,
    pub limited_goroutines: Option<usize>,
    pub no_metrics: Option<String>,
    pub no_profile: Option<String>,
    /// About the profiles.
    pub notes: Vec<String>,
    pub board: Board,
}

impl Observer {
    /// What the metrics alone say.
    pub fn measured(&mut self, now: Duration) -> Snapshot {
        let process = ProcessStats { no_metrics: self.no_metrics.clone(), ..self.metrics.process() };
        let controllers = self.metrics.controllers(now);
        Snapshot { now, controllers, process: Some(process), notes: self.metrics.notes(), ..Snapshot::default() }
    }

    pub fn snapshot(&mut self, clock: &Clock, saved: bool) -> Snapshot {
        let now = if saved { Duration::from_nanos(1) } else { clock.now() };
        let mut snapshot = self.measured(now);
        let workers = Workers::of(&self.profiles, &snapshot.controllers, saved);
        let mut process = ProcessStats {
            saved,
            no_profile: self
                .no_profile
                .as_ref()
                .map(|why| format!("There is no goroutine profile: {why}. {TURN_ON_PROFILES}")),
            listeners: self.profiles.first().map(|profile| profile.listeners),
            samples: self.profiles.len(),
            handlers: handlers::describe(&self.profiles),
            workers: workers.describe(),
            limited_goroutines: self.limited_goroutines,
            ..snapshot.process.take().unwrap_or_default()
        };
        self.traces.describe(&mut process.handlers);
        let mut of_controllers = findings::of_controllers(&self.board, &snapshot.controllers);
        workers.complete(&mut of_controllers);
        let of_process = findings::of_process(&process, &[], &snapshot.controllers);
        let holding = [handlers::findings(&self.profiles, saved), self.traces.findings(), of_process, of_controllers];
        self.board.review(now, holding.concat());
        snapshot.date = clock.date().duration_since(UNIX_EPOCH).unwrap_or_default();
        snapshot.process = Some(process);
        snapshot.notes.extend(self.notes.iter().cloned());
        self.board.post(&mut snapshot);
        snapshot
    }
}

#[cfg(test)]
mod tests {
    use super::super::page::MetricsPage;
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_second_whose_page_is_still_on_its_way_does_not_count_as_zero() {
        let mut observer = Observer::default();
        let clock = Clock::new();
        for second in 0..5 {
            let page =
                format!("workqueue_depth{{name=\"a\"}} 0\nrest_client_requests_total{{code=\"429\"}} {second}0\n");
            observer.metrics.take(MetricsPage::parse(&page), clock.now());
            tokio::time::advance(Duration::from_secs(1)).await;
        }
        let snapshot = observer.snapshot(&clock, false);
        assert_eq!(snapshot.process.unwrap().request_errors.unwrap().history, [10; 4]);
        assert_eq!(snapshot.findings[0].id, "api-errors");
    }
}
