//! Drawing. It reads the state, does no I/O, and reports where it put things.

mod canvas;
mod chrome;
mod controllers;
mod diagnosis;
mod go;
mod lesson;
mod overlay;
mod pipeline;
mod sidebar;
mod stages;
pub mod table;

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};

use super::app::{App, View};
use super::pane::PaneId;
use crate::theme::Role;
use canvas::{Canvas, columns, rows};

/// From this width on, every view has the list of types beside it.
const WIDE: u16 = 120;

/// What can be clicked.
#[derive(Clone, PartialEq)]
pub enum Target {
    View(View),
    Informer(String),
    Rows(PaneId),
}

#[derive(Clone, Default, PartialEq)]
pub struct Layout {
    pub targets: Vec<(Rect, Target)>,
    pub reader_height: usize,
}

impl Layout {
    /// How many rows a table has room for; a guess before it was first drawn.
    pub fn rows(&self, id: PaneId) -> usize {
        let drawn = self.targets.iter().find(|(_, target)| *target == Target::Rows(id));
        drawn.map_or(40, |(area, _)| usize::from(area.height).max(1))
    }
}

pub fn draw(app: &App, frame: &mut Frame<'_>) -> Layout {
    let area = frame.area();
    let mut canvas = Canvas { app, buffer: frame.buffer_mut(), layout: Layout::default() };
    canvas.clear(area);
    if area.width < 40 || area.height < 10 {
        canvas.paragraph(area, Role::Muted, "The window is too small; 80x24 is enough.");
        return canvas.layout;
    }
    let (status, length) = (chrome::status(app, area.width), Constraint::Length);
    let [header, tabs, body, status_area, footer] =
        rows(area, [length(1), length(1), Constraint::Fill(1), length(status.len() as u16), length(1)]);
    canvas.header(header);
    canvas.tabs(tabs);
    let view = app.place().map_or(body, |place| canvas.lesson(body, place));
    canvas.body(view);
    canvas.overlays(body);
    canvas.lines(status_area, status);
    let cursor = canvas.footer(footer);
    if app.ascii {
        for cell in canvas.buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
            cell.set_char(cell.symbol().chars().next().map_or(' ', crate::fallback::ascii));
        }
    }
    let layout = canvas.layout;
    if let Some(position) = cursor {
        frame.set_cursor_position(position);
    }
    layout
}

impl Canvas<'_> {
    fn body(&mut self, area: Rect) {
        match self.app.view {
            View::Findings => return self.findings(area),
            View::Controllers => return self.controllers(area),
            _ => {}
        }
        if let Some(process) = &self.app.snapshot.process {
            return self.go_program(area, process);
        }
        let Some(informer) = self.app.informer() else {
            let inner = self.frame(area, Vec::new(), Vec::new(), false);
            let starting = self.app.snapshot.now.is_zero();
            let none = if self.app.about.kind == "attached" {
                "The program has no informer yet. Controllers (7) shows its manager's phase."
            } else {
                "No type is being watched. Try :watch pods"
            };
            return self.empty(inner, if starting { "Starting…" } else { none });
        };
        let sidebar = match self.app.view {
            _ if self.app.place().is_some_and(|place| !place.is_free())
                && self.app.stage != Some(crate::learn::Stage::Reflector)
                && area.width < WIDE =>
            {
                0
            }
            _ if area.width >= WIDE => 30,
            View::Pipeline if area.width >= 76 => 24,
            _ => 0,
        };
        let [left, main] = columns(area, [Constraint::Length(sidebar), Constraint::Fill(1)]);
        self.sidebar(left, informer);
        match self.app.view {
            View::Pipeline => self.pipeline(main, informer),
            View::Cache => self.cache(main, informer),
            View::Indexes => self.indexes(main, informer),
            View::Queue => self.queue(main, informer),
            View::Listeners => self.listeners(main, informer),
            View::Resync => self.resync(main, informer),
            View::Activity => self.activity(main, informer),
            View::Controllers | View::Findings => {}
        }
    }
}
