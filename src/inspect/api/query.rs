//! Asking for some rows of a list, and the answer.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::term::{Lookup, Term};

/// Some rows of one of an informer's lists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Query {
    /// The informer's name.
    pub informer: String,
    /// The list.
    pub list: List,
    /// Fuzzy text for the rows' keys or, on objects, `-l SELECTOR`. The queue and backlogs ignore it.
    #[serde(default)]
    pub filter: String,
    /// On objects, the filter is words to find in any column, and is fuzzy only if no object has them. The first
    /// answers can then be incomplete: see [`Page::progress`].
    #[serde(default)]
    pub in_columns: bool,
    /// The order of objects, if not by key.
    #[serde(default)]
    pub sort: Option<Sort>,
    /// Which rows.
    #[serde(default)]
    pub window: Window,
}

/// A list that an informer has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum List {
    /// The cached objects or, until it has synced, those that have arrived.
    Cache,
    /// The buckets of this index, largest first.
    Buckets(String),
    /// The objects in one bucket: the index, and the value.
    Bucket(String, String),
    /// The label keys of the cached objects, with their coverage and number of values.
    LabelKeys,
    /// The deltas that wait.
    Queue,
    /// The deltas that were popped last.
    Popped,
    /// The notifications that wait for this listener.
    Backlog(String),
    /// The last real changes, newest first: all, or those of one key.
    Events(Option<String>),
    /// The keys with the most updates in the last minute.
    HotKeys,
    /// The field paths that changed most, from a sample.
    ChangedPaths,
    /// The field managers that wrote most, from a sample.
    Managers,
    /// The cache's size, what a transform would save, the heaviest fields and the largest objects.
    Memory,
    /// The keys of this controller: in work, waiting, delayed, and those that were woken lately. The query's informer does not matter.
    Workqueue(String),
    /// The cached objects for which all of these hold.
    Where(Vec<Term>),
}

/// A text that an informer has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Document {
    /// The object under this key, as YAML.
    Object(String),
    /// The recent changes to the object under this key, newest first, as diffs.
    History(String),
    /// The story of one key of a controller: where it stands, and what has woken it. The informer does not matter.
    Key {
        /// The controller's name.
        controller: String,
        /// The key.
        key: String,
    },
    /// The stories of this controller's most telling keys, as JSON. The informer does not matter.
    Keys(String),
    /// How the cache differs from the server, which is asked for a list or two of metadata.
    Verification,
    /// What the program has printed, if the source started it. The informer does not matter.
    Output,
}

/// An order of objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sort {
    /// The position of the column.
    pub column: usize,
    /// Largest first.
    pub descending: bool,
}

/// The rows around a cursor. The cursor is anchored by key, so it stays on its row while others come and go.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Window {
    /// The [`Row::id`] under the cursor.
    pub anchor: Option<String>,
    /// Where the cursor was, which counts if there is no anchor or it is gone.
    pub position: usize,
    /// How far to move it from there.
    pub shift: isize,
    /// How many rows were above it before the move.
    pub above: usize,
    /// How many rows to give.
    pub rows: usize,
}

/// The answer to a [`Query`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Page {
    /// The columns' titles.
    pub columns: Vec<String>,
    /// The rows of the window.
    pub rows: Vec<Row>,
    /// The position of the first of them.
    pub start: usize,
    /// The position of the cursor.
    pub cursor: usize,
    /// How many rows pass the filter.
    pub total: usize,
    /// The order that was asked for is still being worked out, and the rows are by key.
    pub sorting: bool,
    /// What a reader should know about these rows, such as why a column shows `?`.
    pub note: Option<String>,
    /// The rows are those found so far, in this share of the objects. Ask again for the rest.
    pub progress: Option<f64>,

    /// How a [`List::Where`] was answered.
    pub lookup: Option<Lookup>,
}

/// One row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Row {
    /// What tells it from the list's other rows.
    pub id: String,
    /// The key of the object that it is about.
    pub key: Option<String>,
    /// One for each column.
    pub cells: Vec<Cell>,
}

/// One value in a row. Text comes from the cluster as it is: escape it before it reaches a terminal.
#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cell {
    /// Text.
    Text(String),
    /// Text that is good or bad news.
    Status(String, Tone),
    /// A number of things.
    Count(u64),
    /// A number of bytes.
    Bytes(u64),
    /// A part of a whole, from 0 to 1.
    Share(f64),
    /// A size beside the largest of its kind, from 0 to 1.
    Bar(f64),
    /// A length of time.
    Time(Duration),
    /// An object's age.
    Age(Duration),
    /// A moment, as the time since 1970.
    Date(Duration),
}

/// What kind of news a text is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Tone {
    /// As it should be.
    Good,
    /// A change.
    Notice,
    /// On its way, or worth a look.
    Warning,
    /// Broken, or gone.
    Bad,
    /// Of little interest.
    Quiet,
}

impl Query {
    /// The first rows of a list.
    pub fn new(informer: impl Into<String>, list: List, rows: usize) -> Self {
        let window = Window { rows, ..Window::default() };
        Self { informer: informer.into(), list, filter: String::new(), in_columns: false, sort: None, window }
    }
}

impl List {
    /// Whether its rows are objects, which the source filters and sorts. For the rest, see [`Query::page_of`].
    pub fn is_of_objects(&self) -> bool {
        matches!(self, Self::Cache | Self::Bucket(..) | Self::Where(_))
    }
}

impl Page {
    /// The row under the cursor.
    pub fn selected(&self) -> Option<&Row> {
        self.rows.get(self.cursor.checked_sub(self.start)?)
    }
}

impl Row {
    /// A row that is about no object.
    pub fn new(id: impl Into<String>, cells: Vec<Cell>) -> Self {
        Self { id: id.into(), key: None, cells }
    }

    pub(crate) fn about(self, key: &str) -> Self {
        Self { key: Some(key.to_owned()), ..self }
    }
}

impl Cell {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }
}

impl Window {
    /// Searches outwards from the last position, near which the anchor nearly always still is.
    pub(crate) fn find(&self, total: usize, is_at: impl Fn(usize, &str) -> bool) -> Option<usize> {
        let anchor = self.anchor.as_deref()?;
        let from = self.position.min(total);
        let around = (0..=total).flat_map(|distance| [from.checked_sub(distance + 1), Some(from + distance)]);
        around.flatten().find(|at| *at < total && is_at(*at, anchor))
    }

    /// The page of a list of `total` rows in which the anchor was `found`. `rows` makes those of a range.
    pub(crate) fn page(
        &self,
        columns: &[&str],
        (total, found): (usize, Option<usize>),
        rows: impl FnOnce(std::ops::Range<usize>) -> Vec<Row>,
    ) -> Page {
        let last = total.saturating_sub(1);
        let size = self.rows.min(total);
        let from = found.unwrap_or(self.position).min(last);
        let cursor = from.saturating_add_signed(self.shift).min(last);
        let start = from.saturating_sub(self.above).max((cursor + 1).saturating_sub(size)).min(cursor);
        let start = start.min(total.saturating_sub(size));
        let columns = columns.iter().map(|title| (*title).to_owned()).collect();
        Page { columns, rows: rows(start..total.min(start + size)), start, cursor, total, ..Page::default() }
    }

    /// The page of a list that is short enough to be made whole.
    pub fn page_of(&self, columns: &[&str], rows: &[Row]) -> Page {
        let found = self.find(rows.len(), |at, id| rows[at].id == id);
        self.page(columns, (rows.len(), found), |range| rows[range].to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cursor_follows_its_anchor_and_stays_in_view() {
        let rows: Vec<Row> = (0..100).map(|n| Row::new(n.to_string(), Vec::new())).collect();
        let at = |anchor: &str, shift| {
            let page =
                Window { anchor: Some(anchor.to_owned()), position: 5, shift, above: 3, rows: 10 }.page_of(&[], &rows);
            assert_eq!(page.selected().unwrap().id, page.cursor.to_string());
            (page.start, page.cursor)
        };
        assert_eq!([at("50", 0), at("gone", 0), at("50", 7), at("50", -4)], [(47, 50), (2, 5), (48, 57), (46, 46)]);
        assert_eq!([at("50", isize::MAX), at("50", isize::MIN)], [(90, 99), (0, 0)]);
    }
}
