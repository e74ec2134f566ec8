//! Findings: small rules over the statistics, each of which says in words what is wrong.
//!
//! A rule is one file with a `RULE`, and one line in `catalogue.rs`. The order of causes, what a source has not judged,
//! and the manual's list all follow from those.

mod api_errors;
mod backlog_coalescing;
mod board;
mod cache_behind_server;
mod cache_heavy;
mod cache_mutated;
mod caches_duplicated;
mod case;
mod catalogue;
mod causes;
mod client_throttled;
mod coverage;
mod cpu_throttled;
mod deadlock;
mod handler_always_busy;
mod handler_blocked;
mod handler_panicked;
mod handler_stuck;
mod handlers;
mod handlers_leaking;
mod hot_key;
mod informers_leaking;
mod judge;
mod key_keeps_failing;
mod key_never_done;
mod keys_delayed;
mod keys_starved;
mod listener_blocking;
mod listener_falling_behind;
mod managed_fields_bloat;
mod measures;
mod memory_growing;
mod mostly_no_op_updates;
mod no_workers;
mod object_recreated;
mod process_stopped;
mod program_crashed;
mod reconcile_stuck;
mod reconciles_failing;
mod relist_loop;
mod requeue_spin;
mod resync_too_slow;
mod rule;
mod silent_watch;
mod slow_index;
mod slow_transform;
mod time_spent;
mod waiters;
mod waiting_for_sync;
mod watch_failing;
mod workers_saturated;
mod write_conflicts;
mod write_loop;
mod writers_fighting;

pub use catalogue::lesson_for;
pub use coverage::{not_judged, too_soon};
pub use rule::LONGEST_RULE_TIME;

pub(crate) use board::Board;
pub(crate) use case::{Case, Differences, Lag, Mutation, ProgramCase};
pub(crate) use causes::arrange;
pub(crate) use judge::{
    of_a_standstill, of_controllers, of_differences, of_informer, of_program, of_the_whole, of_the_writes, post,
};
pub(crate) use watch_failing::add_the_clusters_view;
