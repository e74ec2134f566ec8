//! Every type with its count and state, and the selected one's history of lists and watches.

use kinformer::inspect::{Attempt, InformerSnapshot, ReflectorState};
use ratatui::layout::{Constraint, Margin, Rect};

use super::canvas::{Canvas, Line, row, rows, spans};
use crate::explorer::state::layout::Target;
use crate::term::text::count;
use crate::term::theme::Role;
use crate::term::{phrases, text};

/// A type's state in a few words. A cache that does not follow the server says so first.
pub fn state(informer: &InformerSnapshot) -> (Role, String) {
    let reflector = &informer.reflector;
    let words = phrases::state(informer);
    match () {
        () if informer.is_live() => (Role::Good, words),
        () if informer.is_disconnected => (Role::Bad, words),
        () if informer.is_halted => (Role::Bad, "process stopped".to_owned()),
        () if reflector.state == ReflectorState::Stopped => (Role::Warning, "not running".to_owned()),
        () if informer.queue.paused && !informer.synced => (Role::Warning, "paused".to_owned()),
        () if informer.queue.paused => (Role::Warning, "stale: paused".to_owned()),
        () if informer.synced && reflector.state == ReflectorState::Watching => {
            (Role::Warning, "stale: lagging".to_owned())
        }
        () if informer.synced => {
            (if reflector.error.is_some() { Role::Bad } else { Role::Warning }, format!("stale: {words}"))
        }
        () if reflector.error.is_some() => (Role::Bad, words),
        () if reflector.state == ReflectorState::Watching => (Role::Warning, "indexing".to_owned()),
        () => (Role::Warning, words),
    }
}

/// The type's name for a title, with a warning unless it is live.
pub fn title(informer: &InformerSnapshot, what: &str) -> Line {
    let mut title =
        spans![Strong: informer.name, Text: if what.is_empty() { String::new() } else { format!(" · {what}") }];
    if !informer.is_live() {
        let (role, words) = state(informer);
        title
            .extend(spans![Muted: " · ", (role): if informer.synced { words } else { format!("not synced: {words}") }]);
    }
    title
}

impl Canvas<'_> {
    pub fn sidebar(&mut self, area: Rect, selected: &InformerSnapshot) {
        if area.is_empty() {
            return;
        }
        let Some(attempts) = &selected.reflector.history else { return self.types(area) };
        let wanted = (2 * self.app.snapshot.informers.len() + 2).min(area.height.into()) as u16;
        let height =
            if area.height - wanted < 5 { area.height.saturating_sub(5).max(area.height * 2 / 3) } else { wanted };
        let [types, history] = rows(area, [Constraint::Length(height), Constraint::Fill(1)]);
        self.types(types);
        self.history(history, attempts);
    }

    fn types(&mut self, area: Rect) {
        let informers = &self.app.snapshot.informers;
        let at = informers.iter().position(|informer| informer.name == self.app.selected).unwrap_or(0);
        let room = usize::from(area.height.saturating_sub(2) / 2).max(1);
        let note = if informers.len() > room {
            spans![Muted: format!("{} of {}", at + 1, informers.len())]
        } else {
            Vec::new()
        };
        let inner = self.frame(area, spans![Strong: "Types"], note, false);
        for (slot, informer) in informers.iter().skip((at + 1).saturating_sub(room)).take(room).enumerate() {
            let top = row(inner, 2 * slot);
            let bottom = row(inner, 2 * slot + 1);
            let current = informer.name == self.app.selected;
            let number = if informer.synced { format!(" {}", count(informer.store.objects)) } else { String::new() };
            let rest = self.right(top, spans![Text: number]);
            self.line(rest, spans![(if current { Role::Accent } else { Role::Text }): informer.name]);
            if current {
                self.line(top.outer(Margin::new(1, 0)), spans![Accent: "▸"]);
            }
            let (role, words) = state(informer);
            let rest = self.line(bottom, spans![(if role == Role::Good { Role::Muted } else { role }): words]);
            if informer.reflector.events.total.is_none() {
                let backlog = informer.listeners.iter().map(|listener| listener.backlog).max().filter(|most| *most > 0);
                let words = backlog.map(|most| format!("{} waiting", count(most))).unwrap_or_default();
                self.right(rest, spans![Warning: words]);
            } else if informer.is_live() {
                let history = &informer.reflector.events.history;
                let role = if history.iter().any(|events| *events > 0) { Role::Chart } else { Role::Muted };
                self.right(rest, spans![(role): text::sparkline(history, usize::from(rest.width).saturating_sub(2))]);
            }
            self.layout.targets.push((top.union(bottom), Target::Informer(informer.name.clone())));
        }
    }

    fn history(&mut self, area: Rect, attempts: &[Attempt]) {
        let inner = self.frame(area, spans![Strong: "Lists and watches"], Vec::new(), false);
        let mut at = 0;
        for attempt in attempts.iter().rev() {
            let ago = text::age(self.app.snapshot.now.saturating_sub(attempt.at));
            let times = if attempt.times > 1 { format!(" ×{}", attempt.times) } else { String::new() };
            let rest = self.right(row(inner, at), spans![Muted: format!(" {ago} ago")]);
            self.line(
                rest,
                spans![(if attempt.is_routine() { Role::Text } else { Role::Warning }): attempt.action.label(), Muted: times],
            );
            at += 1;
            if attempt.is_repeat() {
                self.line(row(inner, at), spans![Muted: format!(" {}", attempt.reason.label())]);
                at += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A Go program's reflector can be backing off with no error to show.
    #[test]
    fn a_type_that_has_not_synced_is_indexing_only_once_it_watches() {
        let cases = [
            (ReflectorState::Connecting, "connecting"),
            (ReflectorState::BackingOff, "backing off"),
            (ReflectorState::Listing, "listing"),
            (ReflectorState::HeldBack, "held back"),
            (ReflectorState::Watching, "indexing"),
            (ReflectorState::Stopped, "not running"),
        ];
        for (reflector, words) in cases {
            let mut informer = InformerSnapshot::default();
            informer.reflector.state = reflector;
            assert_eq!(state(&informer).1, words);
        }
    }
}
