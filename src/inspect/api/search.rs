//! The one way in which rows are filtered by text, and the order of cells.

use std::borrow::Cow;
use std::cmp::Ordering;

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;
use regex::bytes::{Regex, RegexBuilder};

use super::query::{Cell, Page, Query, Row};
use super::words;

/// Said of rows that were found by [`fuzzy`], after a [`Search`] found none.
pub(crate) const ONLY_CLOSE: &str = "No column has that text; these names are close to it.";

/// Words that all have to be in a row, in any case. `a|b` is either, and `!a` must not be there. A word can
/// also be a regular expression, in which `^` and `$` are the ends of a column.
pub(crate) struct Search(Vec<Word>);

struct Word {
    choices: Vec<String>,
    pattern: Option<Regex>,
    is_excluded: bool,
}

impl Search {
    pub fn new(text: &str) -> Self {
        let word = |word: &str| {
            let wanted = word.trim_start_matches('!');
            let choices = wanted.split('|').filter(|choice| !choice.is_empty()).map(str::to_lowercase).collect();
            Word { choices, pattern: pattern(wanted), is_excluded: word.starts_with('!') }
        };
        Self(text.split_whitespace().map(word).filter(|word| !word.choices.is_empty()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn excludes(&self) -> bool {
        self.0.iter().any(|word| word.is_excluded)
    }

    /// The texts are in lower case.
    pub fn matches(&self, texts: &[&str]) -> bool {
        let is_in = |word: &Word, text: &str| {
            word.choices.iter().any(|choice| text.contains(choice.as_str()))
                || word.pattern.as_ref().is_some_and(|pattern| pattern.is_match(text.as_bytes()))
        };
        self.0.iter().all(|word| texts.iter().any(|text| is_in(word, text)) != word.is_excluded)
    }
}

/// None for a plain word. A dot alone makes no pattern, since names and addresses are full of them.
fn pattern(word: &str) -> Option<Regex> {
    const LARGEST: usize = 256 << 10;
    word.contains(['^', '$', '*', '+', '?', '[', '(', '\\']).then_some(())?;
    RegexBuilder::new(word).unicode(false).case_insensitive(true).multi_line(true).size_limit(LARGEST).build().ok()
}

/// The items that have the letters of `pattern` in order, best first, and otherwise in the order given.
pub(crate) fn fuzzy<T>(items: impl IntoIterator<Item = T>, pattern: &str, text: impl Fn(&T) -> &str) -> Vec<T> {
    if pattern.is_empty() {
        return items.into_iter().collect();
    }
    let matcher = SkimMatcherV2::default().smart_case();
    let score =
        |item: &T| pattern.split_whitespace().map(|word| matcher.fuzzy_match(text(item), word)).sum::<Option<i64>>();
    let mut scored: Vec<(i64, T)> = items.into_iter().filter_map(|item| Some((score(&item)?, item))).collect();
    scored.sort_by_key(|(score, _)| -score);
    scored.into_iter().map(|(_, item)| item).collect()
}

impl Cell {
    /// What it reads as. A bar has no text, and that of a date depends on the viewer's time zone.
    pub(crate) fn words(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) | Self::Status(text, _) => text.into(),
            Self::Count(number) => words::count(*number).into(),
            Self::Bytes(number) => words::bytes(*number).into(),
            Self::Share(share) => words::percent(*share).into(),
            Self::Time(time) => words::time(*time).into(),
            Self::Age(age) => words::age(*age).into(),
            Self::Bar(_) | Self::Date(_) => "".into(),
        }
    }

    /// The number that it sorts by. A text has one if it is such as `12`, `3/4`, `1,200/s` or `2 of 4`.
    fn number(&self) -> Option<f64> {
        match self {
            Self::Text(text) | Self::Status(text, _) => {
                let start = text.trim_start().split(['/', ' ']).next()?;
                start.replace(',', "").parse().ok().filter(|number: &f64| number.is_finite())
            }
            Self::Count(number) | Self::Bytes(number) => Some(*number as f64),
            Self::Share(share) | Self::Bar(share) => Some(*share),
            Self::Time(time) | Self::Age(time) | Self::Date(time) => Some(time.as_secs_f64()),
        }
    }
}

impl Query {
    /// The page of a list whose rows are all at hand, filtered by every column and sorted as a source would.
    pub fn page_of(&self, columns: &[&str], rows: Vec<Row>) -> Page {
        let search = Search::new(&self.filter);
        let matches = |row: &Row| {
            let text = row.cells.iter().map(Cell::words).collect::<Vec<_>>().join("\n");
            search.matches(&[&text.to_lowercase()])
        };
        let (mut rows, others): (Vec<Row>, Vec<Row>) =
            rows.into_iter().partition(|row| search.is_empty() || matches(row));
        let mut note = None;
        if rows.is_empty() {
            rows = fuzzy(others, &self.filter, |row| row.key.as_deref().unwrap_or(&row.id));
            note = (!rows.is_empty()).then(|| ONLY_CLOSE.to_owned());
        }
        if let Some(sort) = self.sort {
            let mut keyed: Vec<_> =
                rows.into_iter().map(|row| (SortKey::of(row.cells.get(sort.column)), row)).collect();
            keyed.sort_by(|(a, _), (b, _)| a.compare(b, sort.descending));
            rows = keyed.into_iter().map(|(_, row)| row).collect();
        }
        Page { note, ..self.window.page_of(columns, &rows) }
    }
}

struct SortKey {
    number: Option<f64>,
    text: String,
}

impl SortKey {
    fn of(cell: Option<&Cell>) -> Self {
        let number = cell.and_then(Cell::number);
        Self { number, text: cell.filter(|_| number.is_none()).map(Cell::words).unwrap_or_default().into_owned() }
    }

    /// Numbers come first in both directions, so that what is unknown never leads a ranking.
    fn compare(&self, other: &Self, descending: bool) -> Ordering {
        let order = match (self.number, other.number) {
            (Some(own), Some(other)) => own.total_cmp(&other),
            (None, None) => self.text.cmp(&other.text),
            (Some(_), None) => return Ordering::Less,
            (None, Some(_)) => return Ordering::Greater,
        };
        if descending { order.reverse() } else { order }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inspect::api::{List, Sort};

    fn shown(filter: &str, descending: Option<bool>) -> String {
        let rows = [("web-1", "Running", "9/s"), ("web-2", "Pending", "1,200/s"), ("db", "Failed", "?")];
        let rows = rows.map(|(name, state, rate)| Row::new(name, [name, state, rate].map(Cell::text).into()));
        let mut query = Query::new("", List::Cache, 10);
        query.filter = filter.to_owned();
        query.sort = descending.map(|descending| Sort { column: 2, descending });
        let page = query.page_of(&[], rows.into());
        let names: Vec<&str> = page.rows.iter().map(|row| row.id.as_str()).collect();
        names.join(" ") + if page.note.is_some() { " (close)" } else { "" }
    }

    #[test]
    fn a_filter_takes_words_choices_and_exclusions() {
        let all = ["pending", "WEB run", "pend|fail", "!running", "wb2", "nothing", "!"].map(|text| shown(text, None));
        assert_eq!(all, ["web-2", "web-1", "web-2 db", "web-2 db", "web-2 (close)", "", "web-1 web-2 db"]);
    }

    #[test]
    fn a_word_can_be_a_regular_expression() {
        let all = ["^Web.*2$", r"!^\d,", "^(run|fail)", "^ing$", "web["].map(|text| shown(text, None));
        assert_eq!(all, ["web-2", "web-1 db", "web-1 db", "", ""]);
    }

    #[test]
    fn numbers_sort_by_size_and_the_unknown_comes_last() {
        assert_eq!([shown("", Some(false)), shown("", Some(true))], ["web-1 web-2 db", "web-2 web-1 db"]);
    }
}
