//! The text of a table's cells, from which its columns get their widths.

use std::time::Duration;

use kinformer::inspect::{Cell, Page, Tone};

use crate::term::text::{self, count, escape, width};
use crate::term::theme::Role;

const SHORTEST_BAR: usize = 6;

/// A bar takes `room` cells.
pub fn format(cell: &Cell, room: usize) -> (Role, String) {
    match cell {
        Cell::Text(text) => (Role::Text, text.clone()),
        Cell::Status(text, tone) => ((*tone).into(), text.clone()),
        Cell::Count(number) => (Role::Text, count(*number)),
        Cell::Bytes(number) => (Role::Text, text::bytes(*number)),
        Cell::Share(share) => (Role::Text, text::percent(*share)),
        Cell::Bar(share) => (Role::Chart, text::bar(*share, room)),
        Cell::Time(time) => (Role::Text, text::time(*time)),
        Cell::Age(age) => (Role::Text, text::age(*age)),
        Cell::Date(date) => (Role::Muted, text::time_of_day(*date)),
        _ => (Role::Muted, "?".to_owned()),
    }
}

pub fn natural_widths(page: &Page) -> impl Iterator<Item = usize> {
    page.columns.iter().enumerate().map(|(at, title)| {
        let cells = page.rows.iter().filter_map(|row| row.cells.get(at));
        cells.map(|cell| width(&escape(&format(cell, SHORTEST_BAR).1))).fold(width(&escape(title)), usize::max)
    })
}

pub fn quiet(text: &str) -> Cell {
    Cell::Status(text.to_owned(), Tone::Quiet)
}

pub fn some_time(time: Option<Duration>) -> Cell {
    time.map_or_else(|| quiet("-"), Cell::Time)
}
