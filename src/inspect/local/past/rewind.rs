//! Making the caches of a moment: a copy of a nearby state, with the changes in between undone or done again.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::figures::Figures;
use super::log::{InformerSpan, Kept, Log, What};
use super::moment::{Moment, Shown};
use crate::informer::StoreChange;
use crate::inspect::api::{InspectError, InspectErrorKind, Snapshot, words};
use crate::inspect::local::access::Access;
use crate::object::{Key, Object};
use crate::store::Store;

/// A cache as it was before the record at `position`.
struct Start {
    store: Store,
    position: u64,
    /// Nobody else has this store, so it can be changed.
    is_own: bool,
}

/// `near` is a moment that was made before. A step from it costs what changed in that step.
pub(super) fn rewind(log: &Log, at: Duration, near: Option<&Moment>, access: Access) -> Result<Moment, InspectError> {
    // The log goes on meanwhile. This holds on to what the way from `near` needs.
    let mut kept = log.kept.lock().clone();
    if at < kept.horizon {
        let reach = words::time(log.clock.now().saturating_sub(kept.horizon));
        return Err(InspectErrorKind::NotFound.error(format!("the past reaches back only {reach}")));
    }
    let position = kept.position_after(at);
    // The figures of a second are taken just after it has begun.
    let end_of_the_second = Duration::new(at.as_secs(), 999_999_999);
    let (figures, rest) = figures_before(&kept, kept.position_after(end_of_the_second));
    let near = near.filter(|near| near.position >= kept.gone);
    let mut starts = Vec::new();
    for (identity, figures) in figures {
        let track = kept.tracks[&identity].clone();
        starts.push((start_of(&track, near, log), track, figures));
        catch_up(&mut kept, log)?;
    }

    let mut edits = edits(&kept, position, starts.iter().map(|(start, track, _)| (track.informer.identity(), start)));
    let mut shown = Vec::new();
    for (start, InformerSpan { informer, .. }, figures) in starts {
        let edits = edits.remove(&informer.identity()).unwrap_or_default();
        let store = if start.is_own || edits.is_empty() { start.store } else { start.store.fork() };
        for (key, object) in edits {
            match object {
                Some(object) => store.insert(object.clone()),
                None => store.remove(key),
            };
        }
        store.finish_indexes();
        shown.push(Shown::new(informer, store, figures.as_of(at)));
    }
    let records = kept.between(0, position).cloned().collect();
    Ok(Moment { at, position, shown, rest, records, horizon: kept.horizon, clock: log.clock.clone(), access })
}

/// Adds the records that have come since `kept` was copied from the log.
fn catch_up(kept: &mut Kept, log: &Log) -> Result<(), InspectError> {
    let newest = log.kept.lock();
    if newest.gone > kept.end() {
        return Err(InspectErrorKind::Unavailable.error("the changes come faster than the past can keep them"));
    }
    kept.records.extend(newest.between(kept.end(), newest.end()).cloned());
    Ok(())
}

/// The last figures of each informer that ran at that position, and the findings and controllers.
fn figures_before(kept: &Kept, position: u64) -> (BTreeMap<usize, Arc<Figures>>, Arc<Snapshot>) {
    let mut all: BTreeMap<usize, Option<&Arc<Figures>>> =
        kept.tracks.iter().map(|(identity, track)| (*identity, track.first_figures.as_ref())).collect();
    let mut rest = &kept.first_rest;
    for record in kept.between(0, position) {
        match &record.what {
            What::Changes(informer, _) => {
                // An informer can sync before its first figures are taken.
                all.entry(*informer).and_modify(|last| *last = last.or_else(|| next_figures(kept, *informer)));
            }
            What::Figures(informer, figures) => _ = all.entry(*informer).and_modify(|last| *last = Some(figures)),
            What::End(informer) => _ = all.remove(informer),
            What::Rest(later) => rest = later,
        }
    }
    (all.into_iter().filter_map(|(identity, figures)| Some((identity, figures?.clone()))).collect(), rest.clone())
}

fn next_figures(kept: &Kept, identity: usize) -> Option<&Arc<Figures>> {
    kept.records.iter().find_map(|record| match &record.what {
        What::Figures(informer, figures) if *informer == identity => Some(figures),
        _ => None,
    })
}

fn start_of(track: &InformerSpan, near: Option<&Moment>, log: &Log) -> Start {
    let informer = &track.informer;
    if let Some(near) = near
        && let Some(shown) = near.shown.iter().find(|shown| shown.informer.identity() == informer.identity())
        && shown.store.has_the_indexes_of(informer.store())
    {
        return Start { store: shown.store.clone(), position: near.position, is_own: false };
    }
    informer.between_changes(|| Start { store: informer.store().fork(), position: log.kept.lock().end(), is_own: true })
}

/// For each key that differs from its cache's start, its object at the target; none if there was none.
type Edits<'a> = Vec<(&'a Key, Option<&'a Object>)>;

fn edits<'a, 's>(
    kept: &'a Kept,
    target: u64,
    starts: impl Iterator<Item = (usize, &'s Start)>,
) -> HashMap<usize, Edits<'a>> {
    let starts: HashMap<usize, u64> = starts.map(|(identity, start)| (identity, start.position)).collect();
    let earliest = starts.values().copied().fold(target, u64::min);
    let latest = starts.values().copied().fold(target, u64::max);
    let mut edits = HashMap::<usize, Edits<'a>>::new();
    // Both ways lead away from the target, so the first change that is met for a key is the one that counts.
    let mut settled = HashSet::<(usize, &Key), foldhash::fast::RandomState>::default();
    let mut settle = |informer: usize, change: &'a StoreChange, object: Option<&'a Object>| {
        if settled.insert((informer, change.event.key())) {
            edits.entry(informer).or_default().push((change.event.key(), object));
        }
    };
    for (position, record) in (target..).zip(kept.between(target, latest)) {
        if let What::Changes(informer, changes) = &record.what
            && starts.get(informer).is_some_and(|start| position < *start)
        {
            changes.iter().for_each(|change| settle(*informer, change, change.before()));
        }
    }
    for (position, record) in (earliest..target).rev().zip(kept.between(earliest, target).rev()) {
        if let What::Changes(informer, changes) = &record.what
            && starts.get(informer).is_some_and(|start| position >= *start)
        {
            changes.iter().rev().for_each(|change| settle(*informer, change, change.after()));
        }
    }
    edits
}
