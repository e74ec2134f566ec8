//! The timeline: the event rate, the findings, and the moment on show.

use std::time::Duration;

use ratatui::layout::{Margin, Rect};

use super::canvas::{Canvas, Line, row, spans};
use crate::session::timeline::Timeline;
use crate::term::text::{self, count, rate, sparkline};
use crate::term::theme::Role;

pub const HEIGHT: u16 = 3;

/// The values that fall into one of `width` cells. Where there are fewer values than cells, they are stretched.
fn of_cell<T>(values: &[T], cell: usize, width: usize) -> &[T] {
    let start = cell * values.len() / width;
    &values[start..((cell + 1) * values.len() / width).max(start + 1)]
}

impl Canvas<'_> {
    pub fn timeline(&mut self, area: Rect) {
        let Some(timeline) = &self.app.timeline else { return };
        let area = area.inner(Margin::new(1, 0));
        let width = usize::from(area.width);
        let peak_of = |levels: &[f64]| levels.iter().copied().fold(0.0, f64::max);
        let peak = peak_of(&timeline.levels);
        let height = |cell| (peak_of(of_cell(&timeline.levels, cell, width)) / peak * 1000.0).ceil() as u64;
        self.line(area, spans![Chart: sparkline(&(0..width).map(height).collect::<Vec<_>>(), width)]);
        self.line(row(area, 1), axis(timeline, width));

        let clock = |at: Duration| text::zoned(timeline.zero + at).strftime("%H:%M:%S").to_string();
        let is_a_replay = self.app.about.length.is_some();
        let end = if is_a_replay { clock(timeline.span.end) } else { "now".to_owned() };
        let rest = self.right(row(area, 2), spans![Muted: format!(" {end}")]);
        let length = text::age(timeline.span.end - timeline.span.start);
        let reach = match () {
            () if is_a_replay => format!("{length} recorded"),
            () if timeline.is_cut => format!("only the last {length} are kept"),
            () => format!("all {length} are kept"),
        };
        let chart = match timeline.charts_backlog {
            true => format!("up to {} waiting", count(peak as u64)),
            false => format!("events, up to {}", rate(peak)),
        };
        let legend = format!("  {reach} · {chart} · ");
        let unknown = if timeline.findings.contains(&None) { "  . unknown" } else { "" };
        let ended = if timeline.endings.is_empty() { "" } else { "  x it ended" };
        let start = clock(timeline.span.start);
        self.line(
            rest,
            spans![Text: start, Muted: legend, Warning: "!", Muted: " findings", Muted: unknown, Muted: ended],
        );
    }
}

fn axis(timeline: &Timeline, width: usize) -> Line {
    let Timeline { span, past, present, findings, .. } = timeline;
    let cell_of = |at: &Duration| {
        let share = at.saturating_sub(span.start).div_duration_f64(span.end - span.start);
        ((share * width as f64) as usize).min(width - 1)
    };
    let cursor = cell_of(&past.unwrap_or(*present));
    let mark = |cell| match of_cell(findings, cell, width).iter().max().copied().flatten() {
        _ if cell == cursor => (Role::Accent, "▲"),
        _ if timeline.endings.iter().any(|at| *at >= span.start && cell_of(at) == cell) => (Role::Bad, "x"),
        None => (Role::Muted, "."),
        Some(0) => (Role::Border, "─"),
        Some(_) => (Role::Warning, "!"),
    };
    (0..width).map(mark).map(|(role, mark)| (role, mark.to_owned())).collect()
}
