//! The rows of what waits: deltas, notifications and keys.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use super::watcher::Latest;
use crate::go::informers::{Ages, Backlog, Deltas, Item, Standing, Workqueue, key_text};
use crate::inspect::api::InspectErrorKind::{NotFound, Unavailable};
use crate::inspect::api::words::time;
use crate::inspect::api::{Cell, InspectError, Page, Query, Row, Tone};

const STEPS: u64 = 20_000_000;
/// With more keys than this, their times are left out.
const MOST_TIMED: usize = 5000;

pub(super) fn moving() -> InspectError {
    Unavailable.error("It changed while it was being read.")
}

/// Tries again if the memory moved.
pub(super) fn with_tries<T>(read: impl Fn() -> Option<T>) -> Result<T, InspectError> {
    (0..3).find_map(|_| read()).ok_or_else(moving)
}

fn unknown() -> Cell {
    Cell::Status("?".to_owned(), Tone::Quiet)
}

/// A listener's backlog, or else the delta queue.
pub(super) fn waiting(
    latest: &Latest,
    listener: Option<&str>,
    query: &Query,
    now: Duration,
) -> Result<Page, InspectError> {
    let program = latest.program()?;
    let (handle, _) = latest.informer(&query.informer)?;
    let backlog = handle.backlogs.iter().find(|(name, _)| Some(name.as_str()) == listener);
    if let Some(name) = listener.filter(|_| backlog.is_none() && handle.is_shared) {
        return Err(NotFound.error(format!("there is no listener {name}")));
    }
    with_tries(|| {
        let reading = program.reading(STEPS);
        Some(match backlog {
            Some((_, waiting)) => {
                let backlog = Backlog::of(&reading.value(&waiting.place))?;
                let row = |at: usize| row(at, backlog.item(at), age(&waiting.ages, at, now));
                query
                    .window
                    .page(&["EVENT", "KEY", "VERSION", "AGE"], (backlog.length, None), |at| at.map(row).collect())
            }
            None => {
                let all = Deltas::of(&reading.value(&handle.queue.place))?.all()?;
                let row = |at: usize| row(at, Deltas::item(&all[at].1), age(&handle.queue.ages, all[at].0, now));
                query.window.page(&["DELTA", "KEY", "VERSION", "AGE"], (all.len(), None), |at| at.map(row).collect())
            }
        })
    })
}

/// One that came after the last look has no age yet.
fn age(ages: &Ages, position: usize, now: Duration) -> Cell {
    match ages.of(position) {
        Some((seen, true)) => Cell::Text(format!("> {}", time(now.saturating_sub(seen)))),
        Some((seen, false)) => Cell::Time(now.saturating_sub(seen)),
        None => Cell::Status("-".to_owned(), Tone::Quiet),
    }
}

fn row(position: usize, item: Option<Item>, age: Cell) -> Row {
    let Some(Item { kind, object }) = item else {
        return Row::new(position.to_string(), vec![unknown(), unknown(), unknown(), age]);
    };
    let tone = match kind.as_str() {
        "add" | "initial" | "Added" => Tone::Good,
        "update" | "Updated" => Tone::Notice,
        "delete" | "Deleted" => Tone::Bad,
        "Replaced" | "ReplacedAll" => Tone::Warning,
        _ => Tone::Quiet,
    };
    let cells = vec![Cell::Status(kind, tone), Cell::text(&object.key), Cell::Status(object.version, Tone::Quiet), age];
    let row = Row::new(position.to_string(), cells);
    if object.key.contains(' ') { row } else { row.about(&object.key) }
}

pub(super) fn workqueue(latest: &Latest, name: &str, query: &Query) -> Result<Page, InspectError> {
    let program = latest.program()?;
    let place = latest.workqueues.get(name);
    let place = place.ok_or_else(|| NotFound.error(format!("Unknown: no workqueue {name} was found in memory.")))?;
    with_tries(|| {
        let reading = program.reading(STEPS);
        let date = SystemTime::now();
        let queue = Workqueue(reading.value(place));
        let keys = queue.keys(date)?;
        let [taken, added] = [Standing::InWork, Standing::Waiting].map(|standing| queue.times(standing, MOST_TIMED));
        let again: HashSet<String> = queue.due_again(MOST_TIMED).unwrap_or_default();
        let row = |at: usize| {
            let Some(key) = key_text(&keys[at].value) else { return Row::new(at.to_string(), vec![unknown(); 4]) };
            let since = |times: &Option<std::collections::HashMap<String, SystemTime>>| {
                Some(date.duration_since(*times.as_ref()?.get(&key)?).unwrap_or_default())
            };
            let (words, tone, length) = match keys[at].standing {
                Standing::InWork if again.contains(&key) => ("in work, due again", Tone::Notice, since(&taken)),
                Standing::InWork => ("in work", Tone::Notice, since(&taken)),
                Standing::Waiting => ("waiting", Tone::Quiet, since(&added)),
                Standing::Delayed(until) => ("delayed, next in", Tone::Quiet, until.duration_since(date).ok()),
            };
            let cells = vec![
                Cell::text(&key),
                Cell::Status(words.to_owned(), tone),
                length.map_or_else(unknown, Cell::Time),
                Cell::Text(keys[at].priority.map(|priority| priority.to_string()).unwrap_or_default()),
            ];
            Row::new(format!("{words} {key}"), cells).about(&key)
        };
        let columns = ["KEY", "STATE", "TIME", if queue.has_priorities() { "PRIORITY" } else { "" }];
        Some(query.window.page(&columns, (keys.len(), None), |range| range.map(row).collect()))
    })
}
