//! What lies over a view: a text, a table or an explanation.

use ratatui::layout::{Constraint, Layout, Margin, Rect};

use super::canvas::{Canvas, Line, row, spans, wrapped};
use crate::explorer::state::Overlay;
use crate::explorer::state::pager::{Pager, Syntax};
use crate::explorer::state::view::{Explanation, Popup};
use crate::term::text::count;
use crate::term::theme::Role;

impl Canvas<'_> {
    pub fn overlays(&mut self, area: Rect) {
        match self.app.overlays.last() {
            Some(Overlay::Pager(pager)) => self.pager(area, pager),
            Some(Overlay::Flame(flame)) => self.flame(area, flame),
            Some(Overlay::Popup(popup)) => self.popup(area, popup),
            Some(Overlay::Explanation(explanation)) => self.explanation(area, explanation),
            None => {}
        }
    }

    fn popup(&mut self, area: Rect, popup: &Popup) {
        let rows = self.app.pane(popup.table).page.total.clamp(6, 20) as u16;
        let area = if popup.picks { area.centered(Constraint::Max(76), Constraint::Max(rows + 3)) } else { area };
        let (title, rest) = (popup.title)(&self.app.selected);
        self.clear(area);
        let mut area = area;
        if let Some(lines) = (popup.above)(self.app, usize::from(area.width.saturating_sub(4))) {
            let [top, rest] =
                area.layout(&Layout::vertical([Constraint::Length(lines.len() as u16 + 2), Constraint::Fill(1)]));
            let inner = self.frame(top, spans![Strong: popup.title_above], Vec::new(), false);
            self.lines(inner, lines.into_iter().map(|line| spans![Text: line]));
            area = rest;
        }
        self.table(area, popup.table, spans![Strong: title, Text: rest], popup.empty);
    }

    fn explanation(&mut self, area: Rect, explanation: &Explanation) {
        let room = area.width.min(76);
        let in_go = (!explanation.in_go.is_empty()).then(|| format!("In client-go: {}.", explanation.in_go));
        let paragraphs = [Some(explanation.what), explanation.now.as_deref(), in_go.as_deref()].into_iter().flatten();
        let lines = paragraphs.map(|text| wrapped(Role::Text, text, room - 4)).collect::<Vec<_>>().join(&Vec::new());
        let area = area.centered(Constraint::Length(room), Constraint::Max(lines.len() as u16 + 2));
        self.clear(area);
        let inner = self.frame(area, spans![Strong: explanation.title], spans![Muted: "any key closes"], true);
        self.lines(inner, lines);
    }

    fn pager(&mut self, area: Rect, pager: &Pager) {
        self.clear(area);
        let height = usize::from(area.height.saturating_sub(2));
        self.layout.pager_height = height;
        let top = pager.top.min(pager.lines.len().saturating_sub(height));
        let mut title = spans![Strong: pager.title];
        if let Some(informer) = self.app.informer().filter(|informer| pager.is_of_an_object() && !informer.is_live()) {
            let (role, words) = super::sidebar::state(informer);
            title.extend(spans![Muted: " · ", (role): words]);
        }
        let why_old = if self.app.outage.is_some() { " · as last read" } else { " · gone" };
        title.extend(pager.error.iter().filter(|_| !pager.lines.is_empty()).map(|_| (Role::Bad, why_old.to_owned())));
        let all = pager.matching_lines();
        let note = match all.iter().position(|line| Some(*line) == pager.found) {
            Some(at) => spans![Accent: format!("/{}  {} of {}", pager.search, at + 1, all.len())],
            _ if pager.is_help() && !pager.search.is_empty() => spans![Accent: format!("/{}", pager.search)],
            None if !pager.search.is_empty() => spans![Warning: format!("/{}  no match", pager.search)],
            None if pager.lines.len() > height => {
                spans![Muted: format!("line {} of {}", if pager.is_of_an_object() { pager.cursor } else { top } + 1, count(pager.lines.len()))]
            }
            None => Vec::new(),
        };
        let inner = self.frame(area, title, note, true);
        if pager.lines.is_empty() {
            let is_paused =
                self.app.about.time.as_ref().is_some_and(|time| time.is_paused()) && pager.syntax == Syntax::Prose;
            let waiting = if is_paused { "This takes two seconds, and time is paused. Press P." } else { "Reading…" };
            return self.empty(inner, pager.error.as_deref().unwrap_or(waiting));
        }
        self.lines(inner, pager.lines[top..].iter().map(|line| highlight(pager, line, inner.width.into())));
        if let Some(at) = pager.cursor.checked_sub(top).filter(|_| pager.is_of_an_object()) {
            self.line(row(inner, at).outer(Margin::new(1, 0)).intersection(area), spans![Accent: "▸"]);
        }
    }
}

/// Where each role ends in a line.
fn roles(syntax: Syntax, line: &str) -> Vec<(usize, Role)> {
    let end = line.len();
    match syntax {
        Syntax::Prose if !line.starts_with(' ') => vec![(end, Role::Strong)],
        Syntax::Prose => {
            let term = line.strip_prefix("  ").and_then(|rest| rest.find("  ")).map_or(0, |at| at + 2);
            vec![(term, Role::Key), (end, Role::Text)]
        }
        Syntax::Plain => vec![(end, Role::Text)],
        Syntax::Diff => vec![(
            end,
            match line.as_bytes().first() {
                Some(b'@') => Role::Accent,
                Some(b'+') => Role::Good,
                Some(b'-') => Role::Bad,
                _ => Role::Muted,
            },
        )],
        Syntax::Yaml => {
            let start = end - line.trim_start_matches([' ', '-']).len();
            let colon = line[start..].find(": ").or(line.ends_with(':').then(|| end - start - 1));
            let value = colon.map_or(start, |colon| start + colon + 1);
            let word = line[value..].trim();
            let is_literal = ["true", "false", "null", "{}", "[]"].contains(&word) || word.parse::<f64>().is_ok();
            vec![(start, Role::Muted), (value, Role::Key), (end, if is_literal { Role::Literal } else { Role::Text })]
        }
    }
}

/// The visible part of a line, in its roles, with the search's matches on top.
fn highlight(pager: &Pager, line: &str, room: usize) -> Line {
    let roles = roles(pager.syntax, line);
    let matches = pager.matches(line);
    let mut pieces: Line = Vec::new();
    for (at, c) in line.char_indices().skip(pager.left).take(4 * room) {
        let role = match matches.iter().any(|found| found.contains(&at)) {
            true => Role::Match,
            false => roles.iter().find(|(end, _)| at < *end).map_or(Role::Text, |(_, role)| *role),
        };
        match pieces.last_mut().filter(|(last, _)| *last == role) {
            Some((_, text)) => text.push(c),
            None => pieces.push((role, c.to_string())),
        }
    }
    pieces
}
