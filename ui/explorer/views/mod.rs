//! The views. Each is one file with a `VIEW` and a `draw`, and one line in [`ALL`].

mod activity;
mod cache;
mod controller_rows;
mod controllers;
mod findings;
mod handler_stack;
mod health;
mod indexes;
mod listeners;
mod overview;
mod pipeline;
mod queue;
mod resync;
mod sampled_handlers;
mod steps;

use ratatui::Frame;
use ratatui::layout::Rect;

use super::draw::canvas::Canvas;
use super::state::App;
use super::state::layout::Layout;
use super::state::view::View;

type Draw = fn(&mut Canvas<'_>, Rect);

/// In the order of the tabs.
static ALL: &[(&View, Draw)] = &[
    (&pipeline::VIEW, pipeline::draw),
    (&cache::VIEW, cache::draw),
    (&indexes::VIEW, indexes::draw),
    (&queue::VIEW, queue::draw),
    (&listeners::VIEW, listeners::draw),
    (&resync::VIEW, resync::draw),
    (&controllers::VIEW, controllers::draw),
    (&findings::VIEW, findings::draw),
    (&activity::VIEW, activity::draw),
    (&overview::VIEW, overview::draw),
];

/// A program has an Overview of its own.
pub fn all(is_of_a_program: bool) -> Vec<&'static View> {
    ALL.iter()
        .map(|(view, _)| if is_of_a_program && *view == &overview::VIEW { &health::VIEW } else { *view })
        .collect()
}

pub fn draw(app: &App, frame: &mut Frame<'_>) -> Layout {
    let (_, draw_view) = ALL.iter().find(|(view, _)| *view == app.view).unwrap_or(&ALL[0]);
    super::draw::screen(app, frame, if std::ptr::eq(app.view, &health::VIEW) { health::draw } else { *draw_view })
}
