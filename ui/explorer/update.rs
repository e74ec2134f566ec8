//! How messages change the state. Nothing here does I/O: it returns effects.

use crossterm::event::{Event, KeyCode, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use kinformer::inspect::Snapshot;
use ratatui::layout::Position;
use tokio::time::Instant;

use super::app::{App, Overlay, View};
use super::effects::{Done, Effect, Message};
use super::keys;
use super::pane::Pane;
use super::prompt::{Prompt, Purpose};
use super::rows;
use super::view::Target;
use crate::theme::Role;

impl App {
    pub fn update(&mut self, message: Message) -> Vec<Effect> {
        let mut effects = Vec::new();
        self.changed |=
            !matches!(message, Message::Tick | Message::Page(..) | Message::Text(..) | Message::Snapshot(_));
        let is_news = matches!(message, Message::Snapshot(_) | Message::Done(_));
        match message {
            Message::Input(event) => effects = self.input(event),
            Message::Tick => {
                self.changed |= self.notice.take_if(|notice| notice.until <= Instant::now()).is_some();
                effects
                    .extend((!self.frozen && (self.awaited == 0 || self.outage.is_none())).then_some(Effect::Snapshot));
            }
            Message::Suspend => self.suspend = true,
            Message::Drawn(layout) => self.layout = layout,
            Message::Snapshot(answer) => {
                self.awaited -= 1;
                if !self.frozen {
                    self.outage = answer.map(|snapshot| self.take_snapshot(*snapshot)).err();
                    self.changed = true;
                }
            }
            Message::Page(id, serial, answer) => {
                self.changed |= self.pane_mut(id).receive(serial, answer, id.follows())
            }
            Message::Text(document, answer) => {
                let is_for_it =
                    |reader: &&mut super::reader::Reader| reader.origin.as_ref().is_some_and(|o| o.1 == document);
                if let Some(reader) = self.reader_mut().filter(is_for_it) {
                    let before = std::mem::replace(&mut reader.error, answer.as_ref().err().cloned());
                    reader.waiting = false;
                    self.changed |= (before != reader.error) | answer.is_ok_and(|text| reader.set_text(&text));
                }
            }
            Message::Done(outcome) => {
                self.awaited -= 1;
                match outcome {
                    Ok(done) => self.done(*done),
                    Err(error) => self.tell(Role::Bad, error),
                }
            }
            Message::Trail(trail) => (self.progress.trail, self.awaited) = (trail, self.awaited - 1),
            Message::Catalogue(types) => self.catalogue = types,
            Message::Namespaces(names) => self.namespaces.extend(names),
        }
        effects.extend((is_news && self.place().is_some()).then_some(Effect::Trail));
        effects.extend(self.refresh());
        self.awaited += effects.iter().filter(|effect| effect.is_awaited()).count();
        effects
    }

    /// Typing never waits. Any other key waits for the rows that it may be aimed at.
    pub fn is_ready_for(&self, event: &Event) -> bool {
        let is_enter = event.as_key_event().is_some_and(|key| key.code == KeyCode::Enter);
        let is_urgent =
            event.as_key_event().is_none_or(|key| ["q", "ctrl-c", "/", "?"].contains(&keys::name(&key).as_str()));
        self.is_settled() || is_urgent || (self.prompt.is_some() && !is_enter)
    }

    fn take_snapshot(&mut self, snapshot: Snapshot) {
        let position = self.snapshot.informers.iter().position(|informer| informer.name == self.selected);
        let is_first = std::mem::replace(&mut self.snapshot, snapshot).date.is_zero();
        if self.informer().is_none() {
            let informers = &self.snapshot.informers;
            let near = informers.get(position.unwrap_or(0)).or(informers.last());
            self.selected = near.map(|informer| informer.name.clone()).unwrap_or_default();
        }
        match &self.snapshot.process {
            Some(process) if is_first => {
                self.go(if process.no_metrics.is_some() { View::Listeners } else { View::Controllers })
            }
            None if is_first && self.place().is_some() => self.enter_step(),
            _ => {}
        }
        self.panes.values_mut().for_each(|pane| pane.due = true);
        self.reader_mut().into_iter().for_each(|reader| reader.due |= reader.follows);
    }

    fn done(&mut self, done: Done) {
        if let Some(about) = done.about {
            self.about = about;
            // A lesson's step starts as the program does.
            self.snapshot.date = std::time::Duration::ZERO;
            self.panes.values_mut().for_each(|pane| *pane = Pane::default());
            self.overlays.clear();
        }
        self.selected = done.informer.unwrap_or_else(|| self.selected.clone());
        self.take_snapshot(done.snapshot);
        if !done.text.is_empty() {
            self.tell(Role::Good, done.text);
        }
        if let Some(path) = done.exists {
            self.prompt = Some(Prompt::new(Purpose::Replace, &path.display().to_string()));
        }
        if let Some((view, row)) = done.show {
            self.reveal(view, row);
        }
    }

    /// Goes to a view, and to a row of its first table.
    pub(super) fn reveal(&mut self, view: View, row: String) {
        self.go(view);
        let (selected, list) = (self.selected.clone(), self.list(self.focus));
        let pane = self.pane_mut(self.focus);
        pane.point_at(&selected, list, pane.window.rows);
        pane.select(row);
    }

    /// Brings the visible tables up to date: at once from the snapshot, or by asking the source.
    fn refresh(&mut self) -> Vec<Effect> {
        let mut effects = Vec::new();
        for id in self.visible() {
            let (selected, list) = (self.selected.clone(), self.list(id).filter(|_| self.informer().is_some()));
            let (height, local, serial) = (self.layout.rows(id), rows::of(self, id), self.serial + 1);
            let pane = self.pane_mut(id);
            pane.point_at(&selected, list, height);
            if let Some((columns, rows)) = local {
                let page = pane.window.page_of(columns, &rows);
                pane.window.shift = 0;
                pane.show(page, id.follows());
            } else if let Some(query) = pane.request(serial) {
                self.serial = serial;
                effects.push(Effect::Fetch(id, serial, query));
            }
        }
        if let Some(reader) = self.reader_mut().filter(|reader| reader.due && !reader.waiting) {
            (reader.due, reader.waiting) = (false, reader.origin.is_some());
            effects.extend(reader.origin.clone().map(|(informer, document)| Effect::Read(informer, document)));
        }
        effects
    }

    fn input(&mut self, event: Event) -> Vec<Effect> {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.notice = None;
                if self.overlays.pop_if(|top| matches!(top, Overlay::Explanation(..))).is_some()
                    && keys::name(&key) != "ctrl-c"
                {
                    return Vec::new();
                }
                match self.prompt.take() {
                    Some(prompt) => return self.type_key(prompt, key),
                    None => {
                        return keys::find(self, &keys::name(&key))
                            .map(|(action, at)| self.act(action, at))
                            .unwrap_or_default();
                    }
                }
            }
            Event::Mouse(mouse) => self.mouse(mouse),
            Event::Paste(text) => self.paste(&text),
            _ => {}
        }
        Vec::new()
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
            Some((area, Target::Rows(id))) if self.overlays.last().is_none_or(|top| top.pane() == Some(id)) => {
                self.focus = if self.overlays.is_empty() { id } else { self.focus };
                let page = &self.pane(id).page;
                let clicked = (page.start + usize::from(at.y - area.y)) as isize - page.cursor as isize;
                self.shift(if wheel == 0 { clicked } else { wheel });
            }
            Some((_, Target::View(view))) if wheel == 0 => self.go(view),
            Some((_, Target::Informer(name))) if wheel == 0 && self.overlays.is_empty() => self.selected = name,
            _ => self.shift(wheel),
        }
    }

    pub(super) fn go(&mut self, view: View) {
        self.overlays.clear();
        (self.view, self.focus) = (view, view.panes()[0]);
    }

    /// Scrolls the text on top, or else moves the active table's cursor.
    pub(super) fn shift(&mut self, by: isize) {
        let (height, id) = (self.layout.reader_height, self.active());
        match self.overlays.last_mut() {
            Some(Overlay::Reader(reader)) => reader.scroll(by, height),
            _ => self.pane_mut(id).shift(by, id.follows()),
        }
    }
}
