//! How messages change the state. Nothing here does I/O: it returns effects.

pub mod actions;
pub mod commands;
pub mod export;
pub mod help;
pub mod keys;
mod lesson;
pub mod prompt;
pub mod travel;

use std::time::Duration;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use kinformer::inspect::{Document, InspectError};
use ratatui::layout::Position;
use tokio::time::Instant;

use super::state::effect::{Confirmation, Done, Effect, Message, Sight};
use super::state::layout::Target;
use super::state::pager::Pager;
use super::state::prompt::{Prompt, Purpose};
use super::state::view::{Effects, Rows, View};
use super::state::{App, Overlay};
use crate::session::indexes;
use crate::term::theme::Role;
use crate::usage::describe;

const PAUSE_BEFORE_AN_ANSWER: Duration = Duration::from_millis(700);

impl App {
    pub fn update(&mut self, message: Message) -> Vec<Effect> {
        let mut effects = Vec::new();
        self.changed |= !matches!(
            message,
            Message::Tick | Message::Poll | Message::Page(..) | Message::Text(..) | Message::Snapshot(..)
        );
        let changes_no_table = matches!(message, Message::Tick);
        let is_news = matches!(message, Message::Snapshot(..) | Message::Done(_));
        match message {
            Message::Input(event) => effects = self.input(event),
            Message::Tick => {
                self.changed |= self.notice.take_if(|notice| notice.until <= Instant::now()).is_some();
                let is_moving = !self.frozen && !self.travelling;
                if is_moving && (self.awaited == 0 || self.outage.is_none()) {
                    effects.push(Effect::Snapshot(self.changes_made));
                }
            }
            Message::Poll => self.panes.values_mut().for_each(|pane| pane.due |= pane.is_incomplete()),
            Message::Suspend => self.suspend = true,
            Message::Drawn(layout) => {
                let is_resized = std::mem::replace(&mut self.layout, layout).screen != self.layout.screen;
                if is_resized {
                    self.changed = true;
                    help::rewrite(self);
                }
            }
            Message::Snapshot(changes_then, answer) => {
                self.awaited -= 1;
                if !self.frozen && !self.travelling && changes_then == self.changes_made {
                    self.take_sight_or_outage(answer);
                    effects.extend(self.go_on_recording());
                    self.changed = true;
                    // A command's output can grow while there is no snapshot, as after its exit.
                    if let Some(pager) = self.pager_mut().filter(|pager| pager.is_of_the_output()) {
                        pager.due = true;
                    }
                }
            }
            Message::Page(table, serial, answer) => {
                self.changed |= self.pane_mut(table).receive(serial, answer, table.follows)
            }
            Message::Text(document, answer) => self.take_text(&document, answer),
            Message::Done(outcome) => {
                self.awaited -= 1;
                self.is_attaching = false;
                match outcome {
                    Ok(done) => self.done(*done),
                    Err(error) => self.tell(Role::Bad, error),
                }
            }
            Message::Arrived(sight, failure) => {
                self.awaited -= 1;
                effects = self.arrive(sight, failure);
            }
            Message::FollowedPod(trail) => (self.progress.trail, self.awaited) = (trail, self.awaited - 1),
            Message::Catalogue(types) => self.catalogue = types,
            Message::Namespaces(names) => {
                self.awaited -= 1;
                self.namespaces.extend(names);
            }
        }
        effects.extend((is_news && self.place().is_some()).then_some(Effect::FollowedPod));
        if !changes_no_table {
            effects.extend(self.refresh());
        }
        self.awaited += effects.iter().filter(|effect| effect.is_awaited()).count();
        effects
    }

    /// Typing never waits. Any other key waits for the rows that it may be aimed at.
    pub fn is_ready_for(&self, event: &Event) -> bool {
        let needs_answers = event.as_key_event().is_some_and(|key| matches!(key.code, KeyCode::Enter | KeyCode::Tab));
        let is_urgent = event
            .as_key_event()
            .is_none_or(|key| ["q", "ctrl-c", "f10", "/", "?", "f1"].contains(&keys::name(&key).as_str()));
        let lacks_its_text = self.pager().is_some_and(|pager| pager.waiting && pager.lines.is_empty());
        let lacks_a_snapshot = self.starting && self.outage.is_none();
        let has_all_answers = self.shows_its_rows() && !lacks_its_text && !lacks_a_snapshot;
        // Moves add up while rows are on their way, and another view needs none of them. So a slow link holds up
        // neither.
        let name = event.as_key_event().map(|key| keys::name(&key)).unwrap_or_default();
        let is_a_move = keys::is_a_move(&name) && self.overlays.is_empty() && self.pane(self.focus).loaded;
        let needs_no_rows = (is_a_move || name.parse::<u8>().is_ok()) && self.awaited == 0 && !lacks_a_snapshot;
        has_all_answers || needs_no_rows || self.is_attaching || is_urgent || (self.prompt.is_some() && !needs_answers)
    }

    /// Without a new sight, the last one stays, marked as past.
    fn take_sight_or_outage(&mut self, answer: Result<Box<Sight>, InspectError>) {
        let was_there = self.outage.is_none();
        self.outage = answer.map(|sight| self.take_sight(*sight)).err();
        if self.outage.is_some() {
            self.snapshot.disconnect();
            self.timeline.take_if(|timeline| timeline.past.is_some());
            self.panes.values_mut().for_each(|pane| pane.due |= was_there);
        }
    }

    /// A recording follows a pod's controller through a restart, if consent was given ahead.
    fn go_on_recording(&mut self) -> Vec<Effect> {
        const BETWEEN_TRIES: Duration = Duration::from_secs(3);
        let is_wanted = self.about.has_consent && self.about.recorder.get().is_some() && self.can_attach_again();
        if !is_wanted || self.prompt.is_some() || self.last_attached.elapsed() < BETWEEN_TRIES {
            return Vec::new();
        }
        self.attach_again()
    }

    pub fn attach_again(&mut self) -> Vec<Effect> {
        (self.is_attaching, self.last_attached) = (true, Instant::now());
        vec![Effect::AttachAgain(None, indexes::added_in(&self.snapshot))]
    }

    fn take_sight(&mut self, Sight { snapshot, timeline, position }: Sight) {
        self.position = position;
        self.timeline = timeline;
        let position = self.snapshot.informers.iter().position(|informer| informer.name == self.selected);
        self.snapshot = snapshot;
        if self.informer().is_none() {
            let informers = &self.snapshot.informers;
            let near = informers.get(position.unwrap_or(0)).or(informers.last());
            self.selected = near.map(|informer| informer.name.clone()).unwrap_or_default();
        }
        let is_starting = std::mem::take(&mut self.starting);
        if self.place().is_some() {
            if is_starting {
                self.enter_step();
            }
        } else if (is_starting || self.is_untouched) && self.view == self.views[0] {
            // A program that we have started gets its informers after the first screen.
            if let Some(view) = self.views.iter().find(|view| (view.opens_first)(self)) {
                self.view = view;
                self.focus = view.tables[0];
            }
        }
        self.panes.values_mut().for_each(|pane| pane.due = true);
        self.pager_mut().into_iter().for_each(|pager| pager.due |= pager.follows);
    }

    fn take_text(&mut self, document: &Document, answer: Result<String, String>) {
        let height = self.layout.pager_height;
        let is_moving_in_time = self.timeline.is_some();
        let is_for_it = |pager: &&mut Pager| pager.origin.as_ref().is_some_and(|(_, own)| own == document);
        let Some(pager) = self.pager_mut().filter(is_for_it) else { return };
        let was_empty = pager.lines.is_empty();
        let earlier_error = std::mem::replace(&mut pager.error, answer.as_ref().err().cloned());
        pager.waiting = false;
        // An object that has just been deleted stays to be read, but the text of another moment must not.
        let text = answer.ok().or(is_moving_in_time.then(String::new));
        let changed = (earlier_error != pager.error) | text.is_some_and(|text| pager.set_text(&text));
        // A search can be typed before the text has come.
        if was_empty && !pager.search.is_empty() {
            pager.find(pager.search.clone(), height);
        }
        self.changed |= changed;
    }

    fn done(&mut self, done: Done) {
        if let Some(about) = done.about {
            self.about = about;
            self.progress.place = done.place;
            self.progress.asking = false;
            self.starting = true;
            self.frozen = false;
            self.panes.clear();
            self.overlays.clear();
        }
        self.selected = done.informer.unwrap_or_else(|| self.selected.clone());
        // A type that was asked for by name is to be looked at.
        if done.is_a_new_type && self.is_on_the_overview() {
            self.go(self.views[0]);
        }
        self.changes_made += 1;
        if let Some(sight) = done.sight {
            self.outage = None;
            self.take_sight(sight);
        }
        if !done.text.is_empty() {
            self.tell(Role::Good, done.text);
        }
        if let Some(Confirmation { question, subject, lines, effect }) = done.needs_a_yes {
            self.on_yes = Some(effect);
            self.prompt = Some(Prompt::new(Purpose::Confirm(question), &subject));
            if !lines.is_empty() {
                self.notice = None;
                self.overlays = vec![Overlay::Pager(Pager::plain("Attach again", &lines.join("\n")))];
            }
        }
        if let Some((view, row)) = done.show {
            self.reveal(view, row);
        }
    }

    /// Goes to a view, and to a row of its first table.
    pub fn reveal(&mut self, view: &'static View, row: String) {
        self.go(view);
        let selected = self.subject_of(self.focus);
        let list = self.list(self.focus);
        let pane = self.pane_mut(self.focus);
        pane.point_at(&selected, list, pane.window.rows);
        // A filter could hide the row.
        pane.rearrange(String::new(), pane.sort);
        if !row.is_empty() {
            pane.select(row);
        }
    }

    /// The same, for Enter on a row, after which Esc comes back.
    pub fn follow(&mut self, view: &'static View, row: String) {
        let origin = self.view;
        self.reveal(view, row);
        self.came_from = Some(origin);
    }

    /// Brings the visible tables up to date: at once from the snapshot, or by asking the source.
    fn refresh(&mut self) -> Vec<Effect> {
        let mut effects = Vec::new();
        for table in self.visible() {
            let selected = self.subject_of(table);
            let list = self.list(table).filter(|_| self.informer().is_some());
            let height = self.layout.rows(table);
            let sheet = if let Rows::Snapshot(make) = table.rows { Some(make(self)) } else { None };
            let serial = self.serial + 1;
            let pane = self.pane_mut(table);
            pane.point_at(&selected, list, height);
            if let Some(sheet) = sheet {
                pane.show_sheet(sheet, table.follows);
                if let Some(name) = self.row_id(table).filter(|_| self.type_picker() == Some(table)) {
                    self.selected = name;
                }
            } else if let Some(query) = pane.request(serial) {
                self.serial = serial;
                effects.push(Effect::Fetch(table, serial, query));
            }
        }
        if let Some(pager) = self.pager_mut().filter(|pager| pager.due && !pager.waiting) {
            pager.due = false;
            pager.waiting = pager.origin.is_some();
            effects.extend(pager.origin.clone().map(|(informer, document)| Effect::Read(informer, document)));
        }
        effects
    }

    /// The question of consent comes at a moment that the user cannot foresee, and `y` is a key of the views too. So
    /// what is typed while it is on its way, and what follows that without a pause, is no answer.
    fn is_stray(&self, key: &KeyEvent) -> bool {
        let is_still_typing = self.last_stray_key.is_some_and(|at| at.elapsed() < PAUSE_BEFORE_AN_ANSWER);
        let is_a_way_out = ["q", "ctrl-c", "f10", "ctrl-z"].contains(&keys::name(key).as_str());
        (self.is_attaching || (self.is_asking_to_attach() && is_still_typing)) && !is_a_way_out
    }

    fn input(&mut self, event: Event) -> Vec<Effect> {
        match event {
            Event::Key(key) if self.is_stray(&key) => self.last_stray_key = Some(Instant::now()),
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.notice = None;
                self.is_untouched = false;
                if self.overlays.pop_if(|top| matches!(top, Overlay::Explanation(..))).is_some()
                    && keys::name(&key) != "ctrl-c"
                {
                    return Vec::new();
                }
                match self.prompt.take() {
                    Some(prompt) => return self.type_key(prompt, key),
                    None => {
                        let Some((binding, press)) = keys::find(self, &keys::name(&key)) else { return Vec::new() };
                        return self.attempt(|app| (binding.action)(app, press));
                    }
                }
            }
            Event::Mouse(mouse) => self.mouse(mouse),
            Event::Paste(text) => self.paste(&text),
            _ => {}
        }
        Vec::new()
    }

    /// Runs a key's or a command's action. A mistake is shown, and leaves everything running.
    fn attempt(&mut self, action: impl FnOnce(&mut Self) -> Effects) -> Vec<Effect> {
        action(self).unwrap_or_else(|error| {
            self.tell(Role::Bad, describe(&error));
            Vec::new()
        })
    }

    fn mouse(&mut self, mouse: MouseEvent) {
        let at = Position::new(mouse.column, mouse.row);
        let under = self.layout.targets.iter().rfind(|(area, _)| area.contains(at)).cloned();
        let wheel = match mouse.kind {
            MouseEventKind::ScrollDown => 3,
            MouseEventKind::ScrollUp => -3,
            MouseEventKind::Down(MouseButton::Left) => 0,
            _ => return,
        };
        match under {
            Some((area, Target::Rows(table))) if self.overlays.last().is_none_or(|top| top.table() == Some(table)) => {
                self.focus = if self.overlays.is_empty() { table } else { self.focus };
                let page = &self.pane(table).page;
                let clicked = (page.start + usize::from(at.y - area.y)) as isize - page.cursor as isize;
                self.shift(if wheel == 0 { clicked } else { wheel });
            }
            Some((_, Target::View(view))) if wheel == 0 => self.go(view),
            Some((_, Target::Informer(name))) if wheel == 0 && self.overlays.is_empty() => self.selected = name,
            _ => self.shift(wheel),
        }
    }

    pub fn go(&mut self, view: &'static View) {
        self.overlays.clear();
        self.came_from = None;
        self.view = view;
        self.focus = view.tables[0];
        if self.focus.picks_type {
            let subject = self.subject_of(self.focus);
            let selected = self.selected.clone();
            let pane = self.pane_mut(self.focus);
            pane.point_at(&subject, None, pane.window.rows);
            pane.select(selected);
        }
    }

    /// Scrolls the text on top, or else moves the active table's cursor.
    pub(super) fn shift(&mut self, by: isize) {
        let height = self.layout.pager_height;
        let table = self.active();
        match self.overlays.last_mut() {
            Some(Overlay::Pager(pager)) => pager.shift(by, height),
            Some(Overlay::Flame(flame)) => flame.descend(by, &self.snapshot),
            _ => {
                self.followed = None;
                self.pane_mut(table).shift(by, table.follows);
            }
        }
    }
}
