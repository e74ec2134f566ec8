//! What each key does.

use std::time::Duration;

use anyhow::{Context, Result};
use kinformer::inspect::{Command, Document, Sort};

use super::app::{App, Overlay, View};
use super::commands;
use super::effects::Effect;
use super::keys::Action;
use super::pane::{Pane, PaneId};
use super::prompt::{Prompt, Purpose};
use super::reader::{Reader, Syntax};
use crate::learn::Stage;
use crate::theme::Role;
use crate::time::Speed;

/// The element `by` places from `current`, around the ends.
fn neighbour<T: Clone + PartialEq>(all: &[T], current: &T, by: isize) -> T {
    let at = all.iter().position(|one| one == current).unwrap_or(0) as isize;
    (at + by).checked_rem_euclid(all.len() as isize).map_or(current, |at| &all[at as usize]).clone()
}

impl App {
    /// `key` is the key's place among those of its binding.
    pub(super) fn act(&mut self, action: Action, key: usize) -> Vec<Effect> {
        let direction = if key.is_multiple_of(2) { 1 } else { -1 };
        let height = if self.reader().is_some() { self.layout.reader_height } else { self.layout.rows(self.active()) };
        match action {
            Action::Quit if key == 0 && !self.overlays.is_empty() => _ = self.overlays.pop(),
            Action::Quit => self.quit = true,
            Action::Suspend => self.suspend = true,
            Action::Close => _ = self.overlays.pop(),
            Action::Help if self.reader().is_some_and(|reader| reader.title == "Help") => _ = self.overlays.pop(),
            Action::Help => self.overlays.push(Overlay::Reader(Reader::help())),
            Action::Command => {
                self.prompt = Some(Prompt::new(Purpose::Command, ""));
                return vec![Effect::Namespaces(self.snapshot.informers.iter().map(|one| one.name.clone()).collect())];
            }
            Action::Ask(text) => self.prompt = Some(Prompt::new(Purpose::Command, text)),
            Action::Filter => self.ask_for_filter(),
            Action::Back => self.back(),
            Action::Open => return self.open(),
            Action::Yaml => self.show_object(Syntax::Yaml),
            Action::History => self.show_object(Syntax::Diff),
            Action::Run(line) => return commands::run(self, line),
            Action::StepTime => return vec![Effect::StepTime],
            Action::PauseTime | Action::Speed => self.about.time.iter().for_each(|time| match time.pace() {
                (_, paused) if action == Action::PauseTime => time.set_paused(!paused),
                (Speed(speed), _) => {
                    time.set_speed(Speed((speed.min(1024.0) * 2f64.powi(direction as i32)).max(1.0 / 64.0)))
                }
            }),
            Action::Freeze => {
                self.frozen = !self.frozen;
                return (!self.frozen).then_some(Effect::Snapshot).into_iter().collect();
            }
            Action::Line => self.shift(direction),
            Action::Page => self.shift(direction * height.max(1) as isize),
            Action::End => self.shift(direction * (isize::MAX / 4)),
            Action::Advance => return self.advance(None),
            Action::Answer => return self.advance(('a'..).nth(key)),
            Action::Retreat => return self.retreat(),
            Action::Explain => {
                let (title, paragraphs) = super::explain::explain(self);
                self.overlays.push(Overlay::Explanation(title, paragraphs));
            }
            Action::Theme => {
                let next = neighbour(&crate::theme::BUILT_IN.map(|(name, _)| name), &&*self.theme.name, 1).to_owned();
                return commands::run(self, &format!("theme {next}"));
            }
            Action::Pane if self.view == View::Pipeline => {
                let stages =
                    [None, Some(Stage::Reflector), Some(Stage::Queue), Some(Stage::Cache), Some(Stage::Listeners)];
                self.stage = neighbour(&stages, &self.stage, direction);
            }
            Action::Pane => self.focus = neighbour(self.view.panes(), &self.focus, direction),
            Action::Type => {
                let names: Vec<String> = self.snapshot.informers.iter().map(|informer| informer.name.clone()).collect();
                self.selected = neighbour(&names, &self.selected, direction);
            }
            Action::View => self.go(View::ALL[key]),
            Action::Match => self.reader_mut().into_iter().for_each(|reader| reader.next_match(direction, height)),
            Action::Sideways => {
                self.reader_mut().into_iter().for_each(|r| r.left = r.left.saturating_add_signed(direction * 20))
            }
            Action::Labels => {
                *self.pane_mut(PaneId::Labels) = Pane::default();
                self.overlays.push(Overlay::Labels);
                self.ask_for_filter();
            }
            Action::Sort | Action::Reverse => self.sort(action == Action::Reverse),
            order => {
                return self.order(order, direction).unwrap_or_else(|error| {
                    self.tell(Role::Bad, format!("{error:#}"));
                    Vec::new()
                });
            }
        }
        Vec::new()
    }

    /// The actions that change the pipeline.
    fn order(&mut self, action: Action, direction: isize) -> Result<Vec<Effect>> {
        let informer = self.informer().context(self.no_informer())?;
        let listener = || self.listener().context("there is no listener; press a to add a model");
        let model =
            || listener()?.model.clone().context("only a model can be changed; this is the program's own handler");
        let command = match action {
            Action::DropIndex => return commands::unindex(self, ""),
            Action::RemoveHandler => return commands::unhandler(self, ""),
            Action::ResyncNow => return commands::resync(self, ""),
            Action::Retune if self.view == View::Controllers => {
                let model = self
                    .controller()
                    .and_then(|one| one.model.clone())
                    .context("select a model; press a to add one")?;
                self.prompt = Some(Prompt::new(Purpose::Command, &format!("controller {model}")));
                return Ok(Vec::new());
            }
            Action::Retune => {
                self.prompt = Some(Prompt::new(Purpose::Command, &format!("handler {}", model()?)));
                return Ok(Vec::new());
            }
            Action::PauseQueue => Command::PauseQueue(!informer.queue.paused),
            Action::StepQueue => Command::StepQueue,
            Action::PauseListener => Command::PauseListener(listener()?.name.clone(), !listener()?.paused),
            Action::Delay => {
                let now = model()?.parse::<kinformer::inspect::HandlerModel>()?.delay();
                let delay = if direction > 0 { (now * 2).max(Duration::from_millis(1)) } else { now / 2 }.as_micros();
                let delay = if delay % 1000 == 0 { format!("{}ms", delay / 1000) } else { format!("{delay}us") };
                Command::SetHandler(format!("name={},delay={delay}", listener()?.name))
            }
            _ => return Ok(Vec::new()),
        };
        Ok(vec![Effect::Order(informer.name.clone(), command, None)])
    }

    fn ask_for_filter(&mut self) {
        if self.reader().is_none() && !self.active().filters() {
            match self.view.panes().iter().find(|id| id.filters()) {
                Some(id) => self.focus = *id,
                None => return self.tell(Role::Muted, "there is nothing to filter here; try the Cache view (2)"),
            }
        }
        let text = self.reader().map_or(&self.pane(self.active()).filter, |_| const { &String::new() }).clone();
        self.prompt = Some(Prompt::new(Purpose::Filter, &text));
    }

    fn back(&mut self) {
        if !self.pane(self.active()).filter.is_empty() {
            self.filter(String::new());
        } else if self.overlays.pop().is_none() && self.focus != self.view.panes()[0] {
            self.focus = neighbour(self.view.panes(), &self.focus, -1);
        }
    }

    pub(super) fn open(&mut self) -> Vec<Effect> {
        match self.active() {
            _ if self.reader().is_some() => {}
            PaneId::Labels => {
                let key = self.row(PaneId::Labels).map(|row| row.id.clone());
                let key = key.unwrap_or_else(|| self.pane(PaneId::Labels).filter.clone());
                self.overlays.pop();
                if self.informer().is_some_and(|one| one.store.indexes.iter().any(|i| i.name == format!("label:{key}")))
                {
                    self.reveal(View::Indexes, format!("label:{key}"));
                } else if !key.is_empty() {
                    return commands::run(self, &format!("index label:{key}"));
                }
            }
            PaneId::Indexes | PaneId::Buckets | PaneId::Listeners | PaneId::Controllers => {
                self.focus = neighbour(self.view.panes(), &self.focus, 1)
            }
            PaneId::Resync => self.prompt = Some(Prompt::new(Purpose::Command, "resync ")),
            PaneId::Findings => self.follow_finding(),
            PaneId::Events | PaneId::HotKeys => self.show_object(Syntax::Diff),
            _ => self.show_object(Syntax::Yaml),
        }
        Vec::new()
    }

    /// The selected object's YAML, or its history. From the one, it goes to the other.
    fn show_object(&mut self, syntax: Syntax) {
        let shown = self.reader().map(|reader| match &reader.origin {
            Some((_, Document::Object(key) | Document::History(key))) => Some(key.clone()),
            _ => None,
        });
        let Some(key) = shown.clone().unwrap_or_else(|| self.row(self.active())?.key.clone()) else {
            return self.tell(Role::Muted, "select an object first");
        };
        self.overlays.pop_if(|_| shown.is_some());
        let primary = self.controller().and_then(|one| one.primary()).filter(|_| self.view == View::Controllers);
        self.selected = primary.unwrap_or(&self.selected).to_owned();
        let title = format!("{} · {key}", self.selected);
        self.overlays.push(Overlay::Reader(match syntax {
            Syntax::Diff => Reader::of(&self.selected, title + " · history", syntax, Document::History(key)),
            _ => Reader::of(&self.selected, title, syntax, Document::Object(key)),
        }));
    }

    /// Goes to where the selected finding's evidence is.
    fn follow_finding(&mut self) {
        let Some(finding) = self.finding().cloned() else { return };
        if self.snapshot.informer(&finding.resource).is_some() {
            self.selected = finding.resource;
        }
        let view = match finding.stage.as_str() {
            "handler" | "listener" => View::Listeners,
            "resync" => View::Resync,
            "index" => View::Indexes,
            "server" => View::Activity,
            "cache" => View::Cache,
            "workqueue" | "reconciler" => View::Controllers,
            _ => View::Pipeline,
        };
        self.reveal(view, finding.subject);
        self.overlays.extend((view == View::Cache).then_some(Overlay::Memory));
    }

    /// Goes through the columns, and then back to the order by key.
    fn sort(&mut self, reverse: bool) {
        let id = self.active();
        let pane = self.pane_mut(id);
        let sort = match pane.sort {
            _ if !id.sorts() => None,
            Some(sort) if reverse => Some(Sort { descending: !sort.descending, ..sort }),
            Some(sort) => {
                Some(Sort { column: sort.column + 1, ..sort }).filter(|next| next.column < pane.page.columns.len())
            }
            None => Some(Sort { column: 0, descending: reverse }),
        };
        pane.rearrange(pane.filter.clone(), sort);
    }
}
