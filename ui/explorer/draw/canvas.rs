//! The few ways in which text reaches the screen. All of them escape it, and cut it to its room.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout as Split, Margin, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use crate::explorer::state::App;
use crate::explorer::state::layout::Layout;
use crate::term::text::{self, cut, escape, width};
use crate::term::theme::Role;

/// Pieces of text, each with its role.
pub type Line = Vec<(Role, String)>;

/// A [`Line`]: `spans![Strong: name, Muted: " waits"]`, or `spans![(role): text]`.
macro_rules! spans {
    (@role ($role:expr)) => { $crate::term::theme::Role::from($role) };
    (@role $role:ident) => { $crate::term::theme::Role::$role };
    ($($role:tt: $text:expr),* $(,)?) => { vec![$(($crate::explorer::draw::canvas::spans!(@role $role), $text.to_string())),*] };
}
pub(crate) use spans;

pub struct Canvas<'a> {
    pub app: &'a App,
    pub buffer: &'a mut Buffer,
    pub layout: Layout,
}

pub fn rows<const N: usize>(area: Rect, constraints: [Constraint; N]) -> [Rect; N] {
    Split::vertical(constraints).areas(area)
}

pub fn columns<const N: usize>(area: Rect, constraints: [Constraint; N]) -> [Rect; N] {
    Split::horizontal(constraints).areas(area)
}

/// One row of an area; empty if it has no such row.
pub fn row(area: Rect, at: usize) -> Rect {
    Rect { y: area.y.saturating_add(at.min(u16::MAX.into()) as u16), height: 1, ..area }.intersection(area)
}

pub fn line_width(line: &Line) -> usize {
    line.iter().map(|(_, text)| width(&escape(text))).sum()
}

impl Canvas<'_> {
    pub fn style(&self, role: Role) -> Style {
        self.app.theme.style(role)
    }

    pub fn clear(&mut self, area: Rect) {
        Clear.render(area, self.buffer);
        self.buffer.set_style(area, self.style(Role::Text));
    }

    /// Writes on the area's first row, and returns the room that is left of it.
    pub fn line(&mut self, area: Rect, line: Line) -> Rect {
        let mut rest = row(area.intersection(self.buffer.area), 0);
        for (role, text) in line {
            if rest.is_empty() {
                break;
            }
            let text = escape(&text);
            let room = usize::from(rest.width);
            // What is underneath, such as a border, must not lend its style.
            let style = self.style(Role::Text).patch(self.style(role));
            let style = Style::reset().patch(style);
            let (end, _) = self.buffer.set_stringn(rest.x, rest.y, cut(&text, room), room, style);
            rest.width = rest.right() - end;
            rest.x = end;
        }
        rest
    }

    /// Writes at the right end of the area's first row, if it fits, and returns the room before it.
    pub fn right(&mut self, area: Rect, line: Line) -> Rect {
        let Some(before) = usize::from(area.width).checked_sub(line_width(&line)) else { return area };
        self.line(Rect { x: area.x + before as u16, width: area.width - before as u16, ..area }, line);
        Rect { width: before as u16, ..area }
    }

    pub fn lines(&mut self, area: Rect, lines: impl IntoIterator<Item = Line>) {
        for (at, line) in lines.into_iter().take(area.height.into()).enumerate() {
            self.line(row(area, at), line);
        }
    }

    pub fn paragraph(&mut self, area: Rect, role: Role, text: &str) {
        self.lines(area, wrapped(role, text, area.width));
    }

    /// Says, in the middle of an area, why it is empty and what to do.
    pub fn empty(&mut self, area: Rect, text: &str) {
        let lines = text::wrap(text, usize::from(area.width).min(64));
        let top = usize::from(area.height).saturating_sub(lines.len()) / 2;
        for (at, line) in lines.into_iter().enumerate() {
            let indent = " ".repeat(usize::from(area.width).saturating_sub(width(&line)) / 2);
            self.line(row(area, top + at), spans![Muted: indent + &line]);
        }
    }

    /// Draws a box with a title and a note, and returns the room inside, less a margin at the sides.
    pub fn frame(&mut self, area: Rect, title: Line, note: Line, focused: bool) -> Rect {
        // One row would be a lid with no box.
        let area = if area.height < 2 { Rect { height: 0, ..area } } else { area };
        let style = self.style(if focused { Role::Focus } else { Role::Border });
        Block::bordered().border_type(BorderType::Rounded).border_style(style).render(area, self.buffer);
        let padded =
            |line: Line| if line.is_empty() { line } else { [spans![Text: " "], line, spans![Text: " "]].concat() };
        let rest = self.line(area.inner(Margin::new(1, 0)), padded(title));
        self.right(rest, padded(note));
        area.inner(Margin::new(2, 1))
    }
}

pub fn wrapped(role: Role, text: &str, room: u16) -> Vec<Line> {
    text::wrap(text, room.into()).into_iter().map(|line| vec![(role, line)]).collect()
}

/// A term and its value.
pub fn fact(term: &str, role: Role, value: impl ToString) -> Line {
    spans![Muted: format!("{term:10} "), (role): value]
}

/// A term, and a value that goes on under itself.
pub fn facts(term: &str, role: Role, value: &str, room: u16) -> Vec<Line> {
    let lines = text::wrap(value, usize::from(room).saturating_sub(11)).into_iter().enumerate();
    lines.map(|(at, line)| fact(if at == 0 { term } else { "" }, role, line)).collect()
}
