//! All types side by side, and their writers. The explorer, `dump` and a report show the same ranking.

use std::cmp::Reverse;
use std::collections::HashMap;

use kinformer::FailureKind;
use kinformer::inspect::{
    Capability, Cell, InformerSnapshot, InspectError, List, Page, Query, Row, Snapshot, Source, Tone,
};

use super::SourceInfo;
use crate::term::phrases;
use crate::term::text::{percent, plural};

/// With more types than this, the ranking is what a viewer needs first.
const MANY: usize = 10;
const WRITER_COLUMNS: [&str; 4] = ["WRITER", "UPDATES", "SHARE", "IN"];
/// A source names no more for one type.
const WRITERS_OF_A_TYPE: usize = 100;
const TYPES_OF_A_WRITER: usize = 3;

pub fn has_many_types(snapshot: &Snapshot) -> bool {
    snapshot.informers.len() > MANY
}

fn is_forbidden(informer: &InformerSnapshot) -> bool {
    !informer.synced && informer.reflector.error.as_ref().is_some_and(|error| error.kind == FailureKind::Forbidden)
}

/// The types that may not be listed, whether or not an informer keeps trying.
pub fn forbidden(about: &SourceInfo, snapshot: &Snapshot) -> Vec<String> {
    let trying = snapshot.informers.iter().filter(|one| is_forbidden(one)).map(|one| one.name.clone());
    trying.chain(about.gaps.forbidden_types()).collect()
}

/// The watch events of the last minute. They are unknown where updates are.
pub fn events(informer: &InformerSnapshot) -> Option<u64> {
    informer.updates.as_ref().map(|_| informer.reflector.events.history.iter().sum())
}

/// Without them, the ranking is by the number of objects.
pub fn has_events(snapshot: &Snapshot) -> bool {
    snapshot.informers.iter().any(|informer| events(informer).is_some())
}

/// The other types, the noisiest first, and of equally noisy ones the largest.
pub fn ranked(snapshot: &Snapshot) -> Vec<&InformerSnapshot> {
    let mut all: Vec<&InformerSnapshot> = snapshot.informers.iter().filter(|one| !is_forbidden(one)).collect();
    all.sort_by_cached_key(|one| (Reverse(events(one)), Reverse(one.store.objects), one.name.clone()));
    all
}

/// Whether it has nothing in it, and nothing is wrong with it.
pub fn is_empty(informer: &InformerSnapshot) -> bool {
    informer.is_live() && informer.store.objects == 0 && events(informer).unwrap_or(0) == 0
}

pub fn columns(snapshot: &Snapshot) -> [&'static str; 6] {
    [
        "TYPE",
        "EVENTS",
        "OBJECTS",
        if snapshot.capabilities.has(Capability::Heap) { "HEAP" } else { "BYTES" },
        "FINDINGS",
        "WATCHED",
    ]
}

pub fn row(snapshot: &Snapshot, informer: &InformerSnapshot) -> Row {
    let quiet = |text: &str| Cell::Status(text.to_owned(), Tone::Quiet);
    let known = |cell: Option<Cell>| cell.unwrap_or_else(|| quiet("?"));
    let store = &informer.store;
    let bytes = if snapshot.capabilities.has(Capability::Sizes) {
        store.json_bytes.map(|size| size as u64)
    } else {
        store.heap_bytes
    };
    // A second informer of a type has a number, which says less than its namespace.
    let is_numbered = informer.name.rsplit_once('-').is_some_and(|(_, end)| end.parse::<u32>().is_ok());
    let place = informer.scope.namespace.as_ref().filter(|_| is_numbered).map(|names| format!(" in {names}"));
    let name = informer.name.clone() + &place.unwrap_or_default();
    let findings = snapshot.findings.iter().filter(|finding| finding.resource == informer.name).count();
    let state = match () {
        () if informer.is_live() && informer.scope.metadata_only => quiet("metadata"),
        () if informer.is_live() => Cell::Text("in full".to_owned()),
        () if informer.synced => Cell::Status("stale".to_owned(), Tone::Bad),
        () if informer.reflector.error.is_some() => Cell::Status(phrases::state(informer), Tone::Bad),
        () => Cell::Status(phrases::state(informer), Tone::Warning),
    };
    let cells = vec![
        if findings > 0 { Cell::Status(name, Tone::Warning) } else { Cell::Text(name) },
        known(events(informer).map(Cell::Count)),
        known(informer.synced.then_some(Cell::Count(informer.store.objects as u64))),
        known(bytes.filter(|_| informer.synced).map(Cell::Bytes)),
        Cell::Count(findings as u64),
        state,
    ];
    Row::new(&informer.name, cells)
}

/// The first rows of the ranking, without the empty types, and a line on the others.
pub fn summary(snapshot: &Snapshot, most: usize) -> (Vec<Row>, Option<String>) {
    let (empty, others): (Vec<_>, Vec<_>) =
        ranked(snapshot).into_iter().partition(|one| has_many_types(snapshot) && is_empty(one));
    let lesser = if has_events(snapshot) { "quieter type" } else { "smaller type" };
    let left_out = [(others.len().saturating_sub(most), lesser), (empty.len(), "empty type")];
    let left_out: Vec<String> =
        left_out.iter().filter(|(count, _)| *count > 0).map(|(count, what)| plural(*count, what)).collect();
    let rows = others.into_iter().take(most).map(|one| row(snapshot, one)).collect();
    (rows, (!left_out.is_empty()).then(|| format!("and {}", left_out.join(" and "))))
}

/// The informers that have had updates in the last minute.
pub(super) fn updated(snapshot: &Snapshot) -> Vec<String> {
    let mut seen = Vec::new();
    let mut names = Vec::new();
    for one in snapshot.informers.iter().filter(|one| one.budget.is_some()) {
        // A program can have several informers of one type, which all hear of the same writes.
        let place = (one.scope.resource.to_string(), &one.scope.namespace);
        if !seen.contains(&place) {
            seen.push(place);
            names.push(one.name.clone());
        }
    }
    names
}

/// The writers of these informers' types together, the busiest first.
pub(super) async fn writers(source: &dyn Source, informers: Vec<String>, query: &Query) -> Result<Page, InspectError> {
    let mut by_writer = HashMap::<String, Vec<(u64, String)>>::new();
    for informer in informers {
        let page = source.page(Query::new(&informer, List::Managers, WRITERS_OF_A_TYPE)).await?;
        for row in page.rows {
            if let Some(Cell::Count(updates)) = row.cells.get(1) {
                by_writer.entry(row.id).or_default().push((*updates, informer.clone()));
            }
        }
    }
    let sum = |types: &[(u64, String)]| types.iter().map(|(updates, _)| updates).sum::<u64>();
    let all: u64 = by_writer.values().map(|types| sum(types)).sum();
    let mut writers: Vec<_> = by_writer.into_iter().collect();
    writers.sort_by_cached_key(|(name, types)| (Reverse(sum(types)), name.clone()));
    let row = |(name, mut types): (String, Vec<(u64, String)>)| {
        let own = sum(&types);
        types.sort_by_key(|(updates, _)| Reverse(*updates));
        let part = |(updates, name): &(u64, String)| match types.len() {
            1 => name.clone(),
            _ => format!("{name} {}", percent(*updates as f64 / own.max(1) as f64)),
        };
        let places = types.iter().take(TYPES_OF_A_WRITER).map(part).collect::<Vec<_>>().join(", ");
        let share = Cell::Share(own as f64 / all.max(1) as f64);
        Row::new(&name, vec![Cell::Text(name.clone()), Cell::Count(own), share, Cell::Text(places)])
    };
    Ok(query.page_of(&WRITER_COLUMNS, writers.into_iter().map(row).collect()))
}
