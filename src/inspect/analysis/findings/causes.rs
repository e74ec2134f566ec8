//! Which finding explains which. A cause comes first, and what follows from it points to it.

use super::{
    cache_behind_server, client_throttled, hot_key, key_keeps_failing, keys_starved, mostly_no_op_updates,
    reconcile_stuck, reconciles_failing, workers_saturated, write_conflicts, write_loop, writers_fighting,
};
use crate::inspect::api::{Finding, GoStack, Snapshot, Wait};

const OF_A_BUSY_CONTROLLER: [&str; 3] = [workers_saturated::ID, reconcile_stuck::ID, keys_starved::ID];
const OF_MANY_UPDATES: [&str; 2] = [hot_key::ID, mostly_no_op_updates::ID];
/// What keeps events from a cache.
const HOLD_UPS: [&str; 2] = ["watch-failing", "listener-blocking"];

/// The order of findings that nothing explains.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// It goes on by itself, or starves everything else.
    Root,
    Fault,
    /// It also comes with healthy work, or is another program's.
    Doubtful,
    /// It says that there is much, and not why.
    Symptom,
}

/// Puts a snapshot's findings in order. Doing it again, with more findings, is harmless.
pub(crate) fn arrange(snapshot: &mut Snapshot) {
    let mut all = std::mem::take(&mut snapshot.findings);
    all.sort_by_key(|finding| (rank(finding, snapshot), finding.since));
    let cause_of = |effect: &Finding| all.iter().position(|cause| explains(cause, effect, snapshot));
    let causes: Vec<Option<usize>> = all.iter().map(cause_of).collect();
    let root_of = |at: usize| std::iter::successors(Some(at), |at| causes[*at]).take(all.len()).last().unwrap_or(at);
    let mut order: Vec<(usize, usize)> = (0..all.len()).map(|at| (root_of(at), at)).collect();
    order.sort_by_key(|(root, at)| (*root, root != at, *at));
    let pointing = |(root, at): (usize, usize)| {
        let mut finding = all[at].clone();
        if root != at {
            let cause = &all[root];
            finding.advice = format!("This follows from {} ({}). Mend that first.", cause.id, cause.subject);
            finding.caused_by = Some(cause.id.clone());
        }
        finding
    };
    snapshot.findings = order.into_iter().map(pointing).collect();
}

fn rank(finding: &Finding, snapshot: &Snapshot) -> Rank {
    let knows_controllers = snapshot.process.as_ref().is_some_and(|process| process.is_from_memory);
    match finding.id.as_str() {
        write_loop::ID if knows_controllers && finding.controller.is_none() => Rank::Doubtful,
        write_loop::ID | writers_fighting::ID | client_throttled::ID => Rank::Root,
        write_conflicts::ID => Rank::Doubtful,
        id if OF_MANY_UPDATES.contains(&id) => Rank::Symptom,
        _ => Rank::Fault,
    }
}

fn explains(cause: &Finding, effect: &Finding, snapshot: &Snapshot) -> bool {
    let is_same_type = cause.resource == effect.resource;
    let is_same_controller = cause.controller.is_some() && cause.controller == effect.controller;
    let controller = || snapshot.controllers.iter().find(|one| Some(&one.name) == effect.controller.as_ref());
    match (cause.id.as_str(), effect.id.as_str()) {
        (write_loop::ID | writers_fighting::ID, id) => match id {
            hot_key::ID => is_same_type && (cause.subject == effect.subject || cause.id == write_loop::ID),
            mostly_no_op_updates::ID => is_same_type,
            workers_saturated::ID | keys_starved::ID => is_same_controller,
            write_conflicts::ID | client_throttled::ID => cause.controller.is_some(),
            _ => false,
        },
        (_, client_throttled::ID) => cause.calls_the_server,
        (client_throttled::ID, id) if OF_A_BUSY_CONTROLLER.contains(&id) => may_wait_for_requests(effect, snapshot),
        (keys_starved::ID, workers_saturated::ID) => {
            is_same_controller && controller().is_some_and(keys_starved::is_by_a_few)
        }
        (workers_saturated::ID, keys_starved::ID) => {
            is_same_controller && !controller().is_some_and(keys_starved::is_by_a_few)
        }
        // The one that is about no type is about the server.
        ("watch-failing", "watch-failing") => cause.resource.is_empty() && !is_same_type,
        (reconciles_failing::ID, key_keeps_failing::ID) => is_same_controller,
        (write_conflicts::ID, reconciles_failing::ID) => {
            let of_the_process = snapshot.process.as_ref().and_then(|process| process.conflicts.as_ref());
            let of_its_own = controller().filter(|_| is_same_controller).and_then(|one| one.conflicts.as_ref());
            let conflicts = of_the_process.or(of_its_own);
            let errors = controller().and_then(|one| one.errors.as_ref());
            conflicts.zip(errors).is_some_and(|(conflicts, errors)| conflicts.total >= errors.total * 4 / 5)
        }
        (id, cache_behind_server::ID) if id != cache_behind_server::ID => {
            let is_unshared =
                || snapshot.informer(&cause.resource).and_then(|one| one.go.as_ref()).is_some_and(|go| !go.is_shared);
            let is_of_a_handler =
                || snapshot.informer(&cause.resource).is_some_and(|one| one.listener(&cause.subject).is_some());
            is_same_type && (HOLD_UPS.contains(&id) || (is_unshared() && is_of_a_handler()))
        }
        _ => false,
    }
}

/// It may, unless its workers are seen elsewhere. A worker can also wait for goroutines that make its requests.
fn may_wait_for_requests(finding: &Finding, snapshot: &Snapshot) -> bool {
    let workers = snapshot.process.iter().flat_map(|process| &process.workers);
    let mut stacks =
        workers.filter(|one| Some(&one.controller) == finding.controller.as_ref()).map(|one| &one.stack).peekable();
    let is_elsewhere =
        |stack: &GoStack| stack.api_call.is_none() && stack.wait().is_some_and(|wait| wait != Wait::Group);
    stacks.peek().is_none() || !stacks.all(is_elsewhere)
}
