//! What the findings of a session do not cover. "No findings" is only ever said beside this.

use std::time::Duration;

use kinformer::inspect::Snapshot;

use super::About;
use crate::term::text::{plural, time};

/// In this time, every rule can see a fault that shows about once a second.
pub const LONG_ENOUGH: Duration = Duration::from_secs(10);
/// The same for the rules that go by a rate, or by how long one call takes.
const ENOUGH_FOR_RATES: Duration = Duration::from_secs(5);
const MOST_NAMES: usize = 5;

/// What this kind of source cannot tell however long it is watched, and how to learn it.
pub fn unjudged(about: &About, snapshot: &Snapshot) -> Vec<String> {
    let Some(process) = &snapshot.process else {
        let partial = snapshot.informers.iter().filter(|one| one.scope.metadata_only).count();
        let gap = || {
            format!("Write loops, fights and no-op updates in {}: only metadata is watched.", plural(partial, "type"))
        };
        return Vec::from_iter((partial > 0).then(gap));
    };
    let gaps = [
        (process.saved, "Rates and trends: a saved file has none."),
        (!process.is_from_memory, "Backlogs and caches: they need the running program, and --pid."),
        (
            !process.is_from_memory && process.no_profile.is_some(),
            "Where handlers and workers are: that needs a goroutine profile.",
        ),
        (!process.is_from_memory && process.no_metrics.is_some(), "Workqueues: they need its metrics."),
        (process.requests.is_none(), "Conflicts and failed requests: they need its rest_client metrics."),
        (!process.saved && !about.has_cluster, "Write loops, fights and a stale cache: they need --cluster."),
    ];
    let mut all: Vec<String> =
        gaps.into_iter().filter(|(holds, _)| *holds).map(|(_, words)| words.to_owned()).collect();
    if about.has_cluster {
        let places = unwatched(about, snapshot, process.is_from_memory).into_iter();
        all.extend(places.map(|place| format!("Write loops, fights and a stale cache {place}.")));
    }
    all
}

/// The parts of a program's caches that `--cluster` does not watch.
fn unwatched(about: &About, snapshot: &Snapshot, knows_its_types: bool) -> Vec<String> {
    let mut places = Vec::new();
    let cached = || snapshot.informers.iter().filter(|one| one.go.is_some());
    let names: Vec<&str> = cached().filter(|one| !one.sees_cluster).map(|one| one.name.as_str()).collect();
    if !knows_its_types {
        places.push("in types that were not named".to_owned());
    } else if names.len() > MOST_NAMES {
        places.push(format!("in {} and {} more types", names[..MOST_NAMES].join(", "), names.len() - MOST_NAMES));
    } else if !names.is_empty() {
        places.push(format!("in {}", names.join(", ")));
    }
    if let Some(namespace) = &about.cluster_namespace {
        let is_watched = |held: &String| namespace.split(',').any(|watched| watched == held);
        let holds_others = cached().any(|one| !one.scope.namespace.as_ref().is_some_and(is_watched));
        places.extend((holds_others || !knows_its_types).then(|| format!("outside the namespace {namespace}")));
    }
    places
}

/// Names the rules that apply to this source, and that have not had the time that they need.
pub fn too_soon(snapshot: &Snapshot, watched: Duration) -> Option<String> {
    let process = snapshot.process.as_ref();
    if process.is_some_and(|process| process.saved) {
        return None;
    }
    let informers = &snapshot.informers;
    let sees_writes = informers.iter().any(|one| one.go.is_none() || one.sees_cluster);
    let has_listeners = informers.iter().any(|one| !one.listeners.is_empty());
    let has_controllers = !snapshot.controllers.is_empty();
    let has_profiles = process.is_some_and(|process| process.samples > 0 && !process.is_from_memory);
    let rules = [
        (sees_writes, LONG_ENOUGH, "write-loop, writers-fighting"),
        (informers.iter().any(|one| one.sees_cluster && one.go.is_some()), LONG_ENOUGH, "cache-behind-server"),
        (has_controllers, LONG_ENOUGH, "workers-saturated"),
        (has_controllers && process.is_some(), LONG_ENOUGH, "keys-starved"),
        (has_controllers, ENOUGH_FOR_RATES, "reconcile-stuck"),
        (sees_writes, ENOUGH_FOR_RATES, "hot-key, mostly-no-op-updates"),
        (has_listeners, ENOUGH_FOR_RATES, "listener-falling-behind, handler-stuck"),
        (has_profiles, ENOUGH_FOR_RATES, "handler-always-busy, handler-blocked"),
        (process.is_some(), ENOUGH_FOR_RATES, "api-errors, client-throttled"),
    ];
    let unready = rules.into_iter().filter(|(applies, needed, _)| *applies && watched < *needed);
    let ids: Vec<&str> = unready.map(|(_, _, ids)| ids).collect();
    let needed = time(LONG_ENOUGH);
    (!ids.is_empty())
        .then(|| format!("It was watched for under {needed} (--after), too briefly to judge: {}.", ids.join(", ")))
}
