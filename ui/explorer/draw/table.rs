//! The one table. It formats only the rows of its window.

use kinformer::inspect::{Cell, Page};
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;

use super::canvas::{Canvas, Line, line_width, row, spans};
use crate::explorer::state::layout::Target;
use crate::explorer::state::pane::Pane;
use crate::explorer::state::view::{Rows, Table};
use crate::term::cells::{format, is_number};
use crate::term::text::{count, cut, differing_part, escape, percent, width};
use crate::term::theme::Role;

const SPARK: [char; 7] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇'];
const GAP: usize = 2;
/// Columns are dropped from the right before any is cut narrower than this.
const READABLE: usize = 26;
/// The same for the first column, which has the name.
const READABLE_NAME: usize = 32;
const LONGEST_BAR: usize = 48;

fn has(page: &Page, column: usize, is_it: impl Fn(&Cell) -> bool) -> bool {
    page.rows.iter().filter_map(|row| row.cells.get(column)).any(is_it)
}

fn is_an_alarm(role: Role) -> bool {
    matches!(role, Role::Warning | Role::Bad)
}

fn texts_in(page: &Page, column: usize) -> Vec<String> {
    let text = |cell: &Cell| if let Cell::Text(text) = cell { Some(text.clone()) } else { None };
    page.rows.iter().filter_map(|row| row.cells.get(column)).filter_map(text).collect()
}

/// The columns that are shown, each with its width.
fn fit(pane: &Pane, room: usize) -> Vec<(usize, usize)> {
    let sorted = pane.sort.map(|sort| sort.column);
    let natural = pane.widths.iter().enumerate().map(|(at, width)| (at, width + usize::from(sorted == Some(at))));
    let mut shown: Vec<(usize, usize)> = natural.collect();
    let total = |shown: &[(usize, usize)], most: usize| {
        shown.iter().map(|(_, width)| most.min(*width) + GAP).sum::<usize>().saturating_sub(GAP)
    };
    let more_for_the_name = shown.first().map_or(0, |(_, width)| (*width).clamp(READABLE, READABLE_NAME) - READABLE);
    while shown.len() > 3 && total(&shown, READABLE) + more_for_the_name > room {
        let last = shown.iter().rposition(|(at, _)| sorted != Some(*at));
        shown.remove(last.unwrap_or(0));
    }
    let most = (1..=room).rev().find(|most| total(&shown, *most) <= room).unwrap_or(1);
    let spare = room.saturating_sub(total(&shown, most));
    for (at, width) in &mut shown {
        let is_bar = has(&pane.page, *at, |cell| matches!(cell, Cell::Bar(_)));
        *width = if is_bar { (most.min(*width) + spare).min(LONGEST_BAR) } else { most.min(*width) };
    }
    shown
}

fn shortened(line: Line, mut room: usize) -> Line {
    let shorten = |(role, text): (Role, String)| {
        let text = cut(&escape(&text), room).into_owned();
        room -= width(&text);
        (role, text)
    };
    line.into_iter().map(shorten).collect()
}

impl Canvas<'_> {
    /// A table in a frame. `empty` says why it has no rows, and what to do.
    pub fn table(&mut self, area: Rect, table: &'static Table, title: Line, empty: &str) {
        let pane = self.app.pane(table);
        let active = self.app.active() == table;
        let page = &pane.page;
        let mut title = title;
        if !pane.filter.is_empty() {
            title.extend(spans![Accent: format!("  /{}", pane.filter)]);
        }
        let work = if page.sorting { "sorting…" } else { "searching…" };
        let done = page.progress.map(|done| format!("{} ", percent(done))).unwrap_or_default();
        let mut note = if pane.is_incomplete() { spans![Warning: format!("{work} {done}")] } else { Vec::new() };
        if page.total > page.rows.len() || !pane.filter.is_empty() || table.picks_type {
            note.extend(spans![Muted: format!("{} of {}", count(page.total.min(page.cursor + 1)), count(page.total))]);
        }
        // A long title must not push the count and the progress out.
        let room = usize::from(area.width).saturating_sub(line_width(&note) + 7);
        let mut inner = self.frame(area, shortened(title, room), note, active);
        if let Some(note) = page.note.as_ref().filter(|_| inner.height > 3) {
            inner.height -= 1;
            self.line(Rect { y: inner.bottom(), height: 1, ..inner }, spans![Warning: note]);
        }
        if let Some(lookup) = page.lookup.as_ref().filter(|_| inner.height > 3) {
            inner.height -= 1;
            let line = spans![Muted: "answered by ", Text: lookup];
            self.line(Rect { y: inner.bottom(), height: 1, ..inner }, line);
        }
        let body = Rect { y: inner.y + 1, height: inner.height.saturating_sub(1), ..inner };
        self.layout.targets.push((body, Target::Rows(table)));
        if let Some(error) = &pane.error {
            return self.paragraph(inner, Role::Warning, error);
        } else if page.rows.is_empty() {
            let is_partial = self.app.informer().is_some_and(|informer| informer.scope.metadata_only);
            let filtered = match self.app.list(table).is_some_and(|list| list.is_of_objects()) && is_partial {
                true => "Nothing matches the filter, but only metadata is watched. Esc clears it.",
                false => "Nothing matches the filter. Esc clears it.",
            };
            return self.empty(
                inner,
                if pane.is_incomplete() {
                    "Nothing so far."
                } else if pane.is_waiting() && !pane.loaded {
                    "Reading…"
                } else if pane.filter.is_empty() {
                    empty
                } else {
                    filtered
                },
            );
        }
        let columns = fit(pane, inner.width.into());
        let columns: Vec<_> = columns.into_iter().map(|(at, room)| (at, room, has(page, at, is_number))).collect();
        self.cells(row(inner, 0), &columns, |at, _| match pane.sort.filter(|sort| sort.column == at) {
            Some(sort) => (Role::Accent, format!("{}{}", page.columns[at], if sort.descending { "▼" } else { "▲" })),
            None => (Role::Heading, page.columns[at].clone()),
        });
        let texts: Vec<Vec<String>> = (0..page.columns.len()).map(|column| texts_in(page, column)).collect();
        for (at, shown) in page.rows.iter().enumerate().take(body.height.into()) {
            // A stream that is being followed has no row of interest yet.
            let streams = table.follows && matches!(table.rows, Rows::List(_));
            let selected = page.start + at == page.cursor && (page.cursor > 0 || !streams || self.app.frozen);
            let lit = selected && active;
            let alarms = self.cells(row(body, at), &columns, |at, room| {
                let (role, text) = shown.cells.get(at).map_or((Role::Text, String::new()), |cell| format(cell, room));
                let text = differing_part(&text, &texts[at], room).unwrap_or(text);
                (if lit && !text.starts_with(SPARK) && !is_an_alarm(role) { Role::Text } else { role }, text)
            });
            let whole = row(body, at).outer(Margin::new(1, 0));
            if page.start + at == page.cursor && (selected || active) {
                self.line(whole, spans![Accent: "▸"]);
            }
            if lit {
                let style = self.style(Role::Selection);
                for place in row(body, at).positions() {
                    // A sparkline would turn into its negative.
                    let cell = self.buffer.cell_mut(place).filter(|cell| !cell.symbol().starts_with(SPARK));
                    // A warning keeps its colour, as a block within the bar.
                    let is_alarming = alarms.iter().any(|alarm| alarm.contains(place));
                    cell.map(|cell| cell.set_style(if is_alarming { Style::new().reversed() } else { style }));
                }
            }
        }
    }

    /// Returns the places of the warnings and errors among them.
    fn cells(
        &mut self,
        area: Rect,
        columns: &[(usize, usize, bool)],
        cell: impl Fn(usize, usize) -> (Role, String),
    ) -> Vec<Rect> {
        let (mut x, mut alarms) = (area.x, Vec::new());
        for &(at, room, to_the_right) in columns {
            let (role, text) = cell(at, room);
            let indent = if to_the_right { room.saturating_sub(width(&escape(&text))) } else { 0 };
            let place = Rect { x: x + indent as u16, width: (room - indent) as u16, ..area };
            let rest = self.line(place.intersection(area), vec![(role, text)]);
            alarms.extend(is_an_alarm(role).then_some(Rect { width: rest.x.saturating_sub(place.x), ..place }));
            x = x.saturating_add((room + GAP) as u16);
        }
        alarms
    }
}
