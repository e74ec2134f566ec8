//! The capabilities that are the same however a Go program is read.

use crate::inspect::api::Capability::*;
use crate::inspect::api::{Capabilities, ProcessStats, Support};

pub(super) const NEED_THE_CLUSTER: &str = "A Go informer keeps no record of past events: add --cluster.";

pub(super) fn of_any_go_program(process: &ProcessStats) -> Capabilities {
    let has_metrics = process.requests.total.is_some();
    Capabilities::new(false)
        .with_if(
            has_metrics,
            &[Requests, Conflicts, WorkTimes],
            "These rules need the program's rest_client metrics: add its metrics address.",
        )
        .without(&[WatchHistory, Timings, Sizes], "These rules need figures that client-go does not keep.")
        // Its backlogs have no limit, and a handler's panic ends the program.
        .with(&[Policies], Support::NotApplicable)
}
