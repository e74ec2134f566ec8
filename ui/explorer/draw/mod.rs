//! What every screen is made of. Drawing reads the state, does no I/O, and reports where it put things.

pub mod canvas;
mod chrome;
mod flame;
mod lesson;
mod overlay;
pub mod sidebar;
mod table;
mod timeline;

use kinformer::inspect::{Capability, InformerSnapshot};
use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};

use super::state::App;
use super::state::layout::Layout;
use crate::learn::DiagramStage;
use crate::term::theme::Role;
use canvas::{Canvas, columns, rows, spans};

/// From this width on, every view of a type has the list of types beside it.
const WIDE: u16 = 120;

/// Draws the whole screen, with `draw_view` for the present view.
pub fn screen(app: &App, frame: &mut Frame<'_>, draw_view: fn(&mut Canvas<'_>, Rect)) -> Layout {
    let area = frame.area();
    let mut canvas =
        Canvas { app, buffer: frame.buffer_mut(), layout: Layout { screen: area.as_size(), ..Layout::default() } };
    canvas.clear(area);
    if area.width < 40 || area.height < 10 {
        canvas.paragraph(area, Role::Muted, "The window is too small; 80x24 is enough.");
        return canvas.layout;
    }
    let status = chrome::status(app, area.width);
    let length = Constraint::Length;
    let timeline = length(if app.timeline.is_some() { timeline::HEIGHT } else { 0 });
    let [header, tabs, body, timeline, status_area, footer] =
        rows(area, [length(1), length(1), Constraint::Fill(1), timeline, length(status.len() as u16), length(1)]);
    canvas.timeline(timeline);
    canvas.header(header);
    canvas.tabs(tabs);
    let view = app.place().map_or(body, |place| canvas.lesson(body, place));
    draw_view(&mut canvas, view);
    canvas.overlays(body);
    canvas.lines(status_area, status);
    let cursor = canvas.footer(footer);
    if app.ascii {
        for cell in canvas.buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
            cell.set_char(cell.symbol().chars().next().map_or(' ', crate::term::fallback::ascii));
        }
    }
    let layout = canvas.layout;
    if let Some(position) = cursor {
        frame.set_cursor_position(position);
    }
    layout
}

impl Canvas<'_> {
    /// Draws a view of the selected type, with the list of types beside it where there is room. `narrow_list` is the
    /// list's width in a window that is not wide, or 0 for none.
    pub fn of_selected_type(
        &mut self,
        area: Rect,
        narrow_list: u16,
        draw: impl FnOnce(&mut Self, Rect, &InformerSnapshot),
    ) {
        let Some(informer) = self.app.informer() else { return self.no_type(area) };
        let is_in_a_step = self.app.place().is_some_and(|place| !place.is_free());
        let list = if area.width >= WIDE {
            30
        } else if is_in_a_step && self.app.stage != Some(DiagramStage::Reflector) {
            0
        } else {
            narrow_list
        };
        let [left, main] = columns(area, [Constraint::Length(list), Constraint::Fill(1)]);
        self.sidebar(left, informer);
        draw(self, main, informer);
    }

    /// Fills a view with the reason why it has nothing to show.
    pub fn nothing_to_show(&mut self, area: Rect, why: &str) {
        let inner = self.frame(area, spans![Strong: self.app.view.title], Vec::new(), false);
        self.empty(inner, why);
    }

    pub fn no_type(&mut self, area: Rect) {
        let why = match why_nothing_is_read(self.app) {
            Some(why) => why,
            None if self.app.lacks(Capability::Informers) => format!(
                "Unknown: client-go exposes nothing for the {} view. Controllers (7) has this program's workqueues, and \
                 Listeners (5) its busy handlers. To see the rest, attach with --pid.",
                self.app.view.title
            ),
            None if self.app.is_attached() => {
                "The program has no informer yet. Controllers (7) shows its manager's phase.".to_owned()
            }
            None if self.app.is_in_the_past() => "No type was being watched then.".to_owned(),
            None => "No type is being watched. Try :watch pods".to_owned(),
        };
        self.nothing_to_show(area, &why);
    }
}

/// For a session that has no informer: what it is waiting for, or what has gone wrong.
pub fn why_nothing_is_read(app: &App) -> Option<String> {
    let process = app.snapshot.process.as_ref();
    if let Some(outage) = &app.outage {
        // What the last snapshot was waiting for may never come now.
        Some(format!("Disconnected: {outage}"))
    } else if app.starting {
        Some("Starting…".to_owned())
    } else if let Some(process) = process.filter(|process| !process.unread.is_empty()) {
        Some(process.unread.join(" ") + if app.about.has_output { " Press o for its output." } else { "" })
    } else {
        app.snapshot.notes.first().filter(|_| process.is_some_and(|process| process.pid.is_some())).cloned()
    }
}
