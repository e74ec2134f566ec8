//! The cells of a table as text.

use kinformer::inspect::{Cell, Row};

use super::text::{self, count, escape, width};
use super::theme::Role;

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

pub fn is_number(cell: &Cell) -> bool {
    matches!(cell, Cell::Count(_) | Cell::Bytes(_) | Cell::Share(_) | Cell::Time(_) | Cell::Age(_))
}

/// The text of each of a row's cells. That of a bar is empty.
pub fn texts(row: &Row) -> Vec<String> {
    row.cells.iter().map(|cell| format(cell, 0).1).collect()
}

/// A table as lines, with its columns aligned.
pub fn aligned(columns: &[&str], rows: &[Row]) -> Vec<String> {
    let escaped = |row: &Row| texts(row).iter().map(|text| escape(text).into_owned()).collect();
    let titles = columns.iter().map(|title| (*title).to_owned()).collect();
    let table: Vec<Vec<String>> = [titles].into_iter().chain(rows.iter().map(escaped)).collect();
    let mut lines = vec![String::new(); table.len()];
    for column in 0..columns.len() {
        let room = table.iter().map(|row| width(&row[column])).max().unwrap_or(0);
        let to_the_right = rows.iter().any(|row| is_number(&row.cells[column]));
        for (line, row) in lines.iter_mut().zip(&table) {
            let text = &row[column];
            let padding = " ".repeat(room - width(text));
            *line += &if to_the_right { format!("  {padding}{text}") } else { format!("  {text}{padding}") };
        }
    }
    lines.iter().map(|line| line.trim_end().to_owned()).collect()
}
