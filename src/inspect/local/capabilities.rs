//! What can be told of informers that run on this library.

use crate::inspect::api::Capability::*;
use crate::inspect::api::words::plural;
use crate::inspect::api::{Capabilities, InformerSnapshot, Support};

pub(crate) fn capabilities(takes_commands: bool, informers: &[InformerSnapshot]) -> Capabilities {
    let changed_fields = match informers.iter().filter(|one| one.scope.metadata_only).count() {
        0 => Support::Full,
        types => Support::Partial(vec![format!("Only metadata is watched in {}.", plural(types, "type"))]),
    };
    let counted = [
        Rates,
        Informers,
        Workqueues,
        Failures,
        Keys,
        WorkTimes,
        Events,
        Conflicts,
        WatchHistory,
        Timings,
        Sizes,
        Policies,
    ];
    Capabilities::new(takes_commands)
        .with(&counted, Support::Full)
        .with(&[ChangedFields], changed_fields)
        .with(&[Priorities, ProcessState], Support::NotApplicable)
        // Handlers are timed, so their stacks would add no finding.
        .with(
            &[Stacks, Heap, MemoryGrowth, Comparison, ContentComparison, Requests, RateLimiter],
            Support::NotApplicable,
        )
}
