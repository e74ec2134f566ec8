//! The widths of a table's columns, and some cells that many tables have.

use std::time::Duration;

use kinformer::inspect::{Cell, Page, Tone};

use crate::term::cells::format;
use crate::term::text::{escape, width};

const SHORTEST_BAR: usize = 6;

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
