//! What is around every view: header, tabs, status line, and hints or the prompt.

use kinformer::inspect::{Capability, Finding, InformerSnapshot, ReflectorState};
use ratatui::layout::{Margin, Position, Rect};

use super::canvas::{Canvas, Line, line_width, row, spans, wrapped};
use crate::explorer::state::layout::Target;
use crate::explorer::state::prompt::{Prompt, Purpose};
use crate::explorer::state::view::Binding;
use crate::explorer::state::{App, Overlay};
use crate::explorer::update::keys;
use crate::term::text::{self, time};
use crate::term::theme::Role;

const COMPLETIONS: usize = 12;
/// In a narrow window, tabs are left out in this order, until the rest fits. Their keys still work.
const FIRST_TO_GO: [u8; 10] = [6, 9, 4, 3, 2, 7, 5, 1, 8, 0];

/// Whether what is shown is current. Only caches that all follow the server are "live".
fn liveness(app: &App) -> (Role, String) {
    // In a replay, a type that was no longer watched stays in the list, and is marked there.
    let is_watched =
        |one: &&InformerSnapshot| app.about.length.is_none() || one.reflector.state != ReflectorState::Stopped;
    let informers: Vec<&InformerSnapshot> = app.snapshot.informers.iter().filter(is_watched).collect();
    let stale = informers.iter().filter(|one| one.synced && !one.is_live()).count();
    let failing = informers.iter().filter(|one| !one.synced && one.reflector.error.is_some()).count();
    let some = |count, word: &str| match count == informers.len() {
        true => word.to_uppercase(),
        false => format!("{count} of {} {word}", informers.len()),
    };
    match () {
        () if app.outage.is_some() => (Role::Bad, "DISCONNECTED".to_owned()),
        () if app.travelling && app.about.length.is_some() => (Role::Warning, "seeking".to_owned()),
        () if app.is_in_the_past() => (Role::Match, format!(" THE PAST: {} ", text::time_of_day(app.snapshot.date))),
        () if app.snapshot.ending.is_some() => (Role::Bad, "LAST STATE".to_owned()),
        () if app.frozen => (Role::Warning, "FROZEN".to_owned()),
        () if app.about.recorder.failure().is_some() => (Role::Bad, "RECORDING FAILED".to_owned()),
        () if app.snapshot.process.as_ref().is_some_and(|process| process.standstill.is_some()) => {
            (Role::Bad, "PROCESS STOPPED".to_owned())
        }
        () if stale > 0 => (Role::Bad, some(stale, "stale")),
        () if failing > 0 => (Role::Bad, some(failing, "failing")),
        () if informers.iter().any(|one| !one.synced) => (Role::Warning, "syncing".to_owned()),
        () if app.lacks(Capability::Rates) => (Role::Notice, "saved file".to_owned()),
        () if (app.about.has_output || app.about.is_in_a_pod) && informers.is_empty() => {
            (Role::Warning, "waiting".to_owned())
        }
        () if informers.is_empty() && !app.is_attached() => (Role::Muted, "idle".to_owned()),
        () if app.about.length.is_some() => (Role::Good, "recorded".to_owned()),
        () if app.about.recorder.get().is_some() => (Role::Good, "live, recording".to_owned()),
        () => (Role::Good, "live".to_owned()),
    }
}

/// Where virtual time stands, unless it just runs along.
fn time_state(app: &App) -> Option<String> {
    let is_seeking = app.travelling && app.about.length.is_some();
    (app.place().is_none_or(|place| place.is_free()) && !is_seeking).then_some(())?;
    if let Some(timeline) = app.timeline.as_ref().filter(|_| app.is_in_the_past()) {
        return Some(match app.about.length {
            Some(length) => format!("{} of {}", text::age(app.position), text::age(length)),
            None => format!("{} ago", text::age(timeline.present.saturating_sub(app.position))),
        });
    }
    let time = app.about.time.as_ref()?;
    let speed = time.speed();
    let paused = time.is_paused();
    let now = app.position;
    let pace = if paused { "PAUSED".to_owned() } else { speed.to_string() };
    match app.about.length {
        Some(length) if paused && now >= length => Some("ENDED".to_owned()),
        Some(length) => Some(format!("{} of {}, {pace}", text::age(now), text::age(length))),
        None => (paused || speed.0 != 1.0).then_some(pace),
    }
}

/// The lines above the hints: a notice, or else what is wrong with the selected type.
pub fn status(app: &App, room: u16) -> Vec<Line> {
    let failure = app.informer().and_then(|informer| {
        let retry = informer.reflector.retry_in.map(|wait| format!(" (retrying in {})", time(wait)));
        Some(format!("{}{}", informer.reflector.error.as_ref()?, retry.unwrap_or_default()))
    });
    let unrecorded = app.about.recorder.failure().map(|failure| failure.to_string());
    let unread = app.snapshot.process.as_ref().filter(|_| app.informer().is_some()).map(|process| &process.unread);
    let failure = failure.or(unread.and_then(|unread| unread.first().cloned()));
    let offer = match () {
        () if app.about.has_output => ". This is its last state; o shows its output",
        () if app.can_attach_again() => ". This is its last state; R attaches again",
        () if app.is_attached() && app.about.length.is_none() && app.informer().is_some() => ". This is its last state",
        () => "",
    };
    let ending = app.snapshot.ending.as_ref().map(|words| format!("{words}. This is its last state"));
    let outage = app.outage.as_ref().map(|why| format!("{why}{offer}")).or(ending);
    let findings = &app.snapshot.findings;
    // A program's first finding is the news, whichever of its types is selected.
    let is_here = |finding: &&Finding| finding.resource == app.selected && finding.caused_by.is_none();
    let finding = findings.iter().find(is_here).filter(|_| !app.is_attached()).or(findings.first());
    let (role, text) = match (&app.notice, outage.or(unrecorded).or(failure), finding) {
        // It may be waiting for the user, while everything else waits for it.
        _ if let Some(words) = app.about.notices.plugin() => (Role::Warning, words),
        _ if app.travelling && app.about.length.is_some() => (Role::Warning, "playing up to that moment…".to_owned()),
        _ if app.is_asking_to_attach() => return Vec::new(),
        _ if app.is_attaching => (Role::Warning, "attaching again…".to_owned()),
        (Some(notice), ..) => (notice.role, notice.text.clone()),
        (None, Some(failure), _) => (Role::Bad, failure),
        (None, None, Some(finding)) if !app.view.shows_findings => {
            let offer = spans![Muted: "  press ", Accent: "8"];
            let room = usize::from(room).saturating_sub(line_width(&offer) + 4);
            return vec![
                [spans![Warning: " ! ", Text: text::cut(&text::escape(&finding.message), room)], offer].concat(),
            ];
        }
        (None, None, _) => {
            return vec![
                app.snapshot.notes.first().map(|note| spans![Notice: " note: ", Text: note]).unwrap_or_default(),
            ];
        }
    };
    let mark = |at| if role == Role::Bad { [" ! ", "   "][usize::from(at > 0)] } else { " " };
    let lines = wrapped(role, &text, room.saturating_sub(4)).into_iter().take(4).enumerate();
    lines.map(|(at, line)| [spans![(role): mark(at)], line].concat()).collect()
}

impl Canvas<'_> {
    pub fn header(&mut self, area: Rect) {
        let about = &self.app.about;
        let (role, state) = liveness(self.app);
        let area = self.right(area, spans![Accent: "  ?", Muted: " help "]);
        let snapshot = &self.app.snapshot;
        let tallies =
            [(Role::Warning, snapshot.findings.len(), "finding"), (Role::Notice, snapshot.notes.len(), "note")];
        let tallies = tallies.into_iter().filter(|(_, number, _)| *number > 0);
        let area = self.right(
            area,
            tallies.map(|(role, number, what)| (role, format!("  {}", text::plural(number, what)))).collect(),
        );
        let pace = time_state(self.app).map(|pace| format!(" · {pace}")).unwrap_or_default();
        let rest = self.line(area, spans![Accent: " kinformer  ", Strong: about.kind]);
        // The state is what must never be cut off.
        let room = usize::from(rest.width).saturating_sub(state.len() + 3 + text::width(&pace));
        // A long place, such as a command's path, gives way to the scope, down to half of the room.
        let place_room = room.saturating_sub(text::width(&about.scope) + 4).max(room / 2);
        let place = text::escape(&about.place);
        let place = text::cut(&place, if about.scope.is_empty() { room } else { place_room });
        let parts: Vec<&str> = [&*place, &about.scope].into_iter().filter(|part| !part.is_empty()).collect();
        let place = format!(" {}", parts.join(" · "));
        self.line(
            rest,
            spans![Text: text::cut(&text::escape(&place), room), Muted: " · ", (role): state, Notice: pace],
        );
    }

    pub fn tabs(&mut self, area: Rect) {
        let app = self.app;
        let numbered = app.views.iter().copied().zip([1, 2, 3, 4, 5, 6, 7, 8, 9, 0]);
        let mut tabs: Vec<_> = numbered.filter(|(view, _)| *view == app.view || (view.has_tab)(app)).collect();
        tabs.sort_by_key(|(_, number)| *number);
        let width = |gap: usize| tabs.iter().map(|(view, _)| view.title.len() + 3 + gap).sum::<usize>() + 2 - gap;
        let gap = if width(1) <= area.width.into() { " " } else { "" };
        let mut excess = width(0).saturating_sub(area.width.into());
        let more = if excess > 0 { " …" } else { "" };
        excess += text::width(more);
        for number in FIRST_TO_GO {
            if let Some(at) = tabs.iter().position(|tab| tab.1 == number && tab.0 != app.view && excess > 0) {
                excess = excess.saturating_sub(tabs.remove(at).0.title.len() + 3);
            }
        }
        let mut rest = area;
        for (view, number) in tabs {
            let tab = match view == app.view {
                true if gap.is_empty() && rest.x > area.x => {
                    spans![Text: " ", Selection: format!(" {number} {} ", view.title)]
                }
                true => spans![Selection: format!(" {number} {} ", view.title)],
                false => spans![Muted: format!(" {number} "), Text: view.title, Text: gap],
            };
            let after = self.line(rest, tab);
            self.layout.targets.push((Rect { width: rest.width - after.width, ..rest }, Target::View(view)));
            rest = after;
        }
        self.line(rest, spans![Muted: more]);
    }

    /// Returns where the cursor belongs, while something is being typed.
    pub fn footer(&mut self, area: Rect) -> Option<Position> {
        let Some(prompt) = &self.app.prompt else {
            self.hints(area);
            return None;
        };
        if let Purpose::Confirm(question) = prompt.purpose {
            let rest = self.right(
                area,
                spans![Warning: format!(" {} ", question.words), Accent: "y", Muted: " or ", Accent: "n "],
            );
            self.line(rest, spans![Text: " ", Strong: prompt.input.value()]);
            return None;
        }
        self.completions(area, prompt);
        let help = match (prompt.purpose, self.app.overlays.last()) {
            _ if prompt.input.value().len() > 20 => "",

            (Purpose::Command, _) => "tab complete  enter run  esc cancel ",
            _ if self.app.is_picking() => "type to filter  up down pick  enter index  esc cancel ",
            (_, Some(Overlay::Pager(_))) => "enter keep  esc clear ",
            _ if self.app.list(self.app.active()).is_some_and(|list| list.is_of_objects()) => {
                "any column, !not, -l app=web  enter keep  esc clear "
            }
            _ => "any column, !not  enter keep  esc clear ",
        };
        self.right(area, spans![Muted: help]);
        let rest = self.line(area, spans![Accent: if prompt.purpose == Purpose::Command { " :" } else { " /" }]);
        let before = prompt.input.value().chars().take(prompt.input.cursor());
        let mut shown = prompt.input.value();
        let mut column = text::width(&before.collect::<String>());
        while column + 2 > rest.width.into() && !shown.is_empty() {
            let (gone, left) = shown.split_at(shown.ceil_char_boundary(1));
            column = column.saturating_sub(text::width(gone));
            shown = left;
        }
        self.line(rest, spans![Text: shown]);
        Some(Position::new(rest.x + column as u16, area.y))
    }

    fn hints(&mut self, area: Rect) {
        let hint = |binding: &Binding| spans![Accent: format!(" {}", binding.first_key()), Muted: format!(" {} ", binding.hint)];
        let mut hints: Vec<Line> = keys::hinted(self.app).into_iter().map(hint).collect();
        // The last, which is the way out, stays.
        while hints.len() > 1 && hints.iter().map(line_width).sum::<usize>() > area.width.into() {
            hints.remove(hints.len() - 2);
        }
        self.line(area, hints.concat());
    }

    fn completions(&mut self, below: Rect, prompt: &Prompt) {
        let all = prompt.completions(self.app);
        let height = all.len().min(COMPLETIONS).min(usize::from(below.y).saturating_sub(4));
        if height == 0 || all.iter().all(|one| one.line.trim() == prompt.input.value().trim()) {
            return;
        }
        let first = (prompt.picked.unwrap_or(0) + 1).saturating_sub(height);
        let widest = all.iter().map(|one| text::width(&one.label)).max().unwrap_or(0);
        let lines = all[first..first + height]
            .iter()
            .map(|one| spans![Text: format!("{:widest$}  ", one.label), Muted: one.note]);
        let lines: Vec<Line> = lines.collect();
        let width = (lines.iter().map(line_width).max().unwrap_or(0) + 4).min(below.width.into()) as u16;
        let area = Rect { x: below.x, y: below.y - height as u16 - 2, width, height: height as u16 + 2 };
        self.clear(area);
        let inner = self.frame(area, Vec::new(), Vec::new(), true);
        self.lines(inner, lines);
        if let Some(picked) = prompt.picked {
            self.buffer.set_style(row(inner, picked - first).outer(Margin::new(1, 0)), self.style(Role::Selection));
        }
    }
}
