//! Typing at the prompt: editing, completing and filtering.

use crossterm::event::{Event, KeyEvent};
use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;
use tui_input::InputRequest;
use tui_input::backend::crossterm::EventHandler;

use super::{actions, commands, help, keys};
use crate::explorer::state::App;
use crate::explorer::state::effect::Effect;
use crate::explorer::state::prompt::{Prompt, Purpose, Question};
use crate::explorer::state::view::PromptCommand;
use crate::term::theme::Role;

/// The most characters that a paste may bring.
const LONGEST: usize = 4096;

pub struct Completion {
    /// The whole line that it makes.
    pub line: String,
    pub label: String,
    pub note: &'static str,
}

impl Prompt {
    /// Commands, or a command's arguments, that fit what was typed, best first.
    pub fn completions(&self, app: &App) -> Vec<Completion> {
        if self.purpose != Purpose::Command {
            return Vec::new();
        }
        let line = self.input.value().trim_start();
        let (typed, all): (&str, Vec<Completion>) = match line.split_once(' ') {
            Some((name, typed)) => {
                let command = commands::find(app, name);
                let offers = command.map(|command| (command.offers)(app)).unwrap_or_default();
                let completion = |label: String| {
                    let note = command.map_or("", |command| (command.note)(&label));
                    Completion { line: format!("{name} {label}"), note, label }
                };
                (typed.trim_start(), offers.into_iter().map(completion).collect())
            }
            None => {
                let completion = |command: &PromptCommand| Completion {
                    line: format!("{} ", command.name),
                    label: format!("{} {}", command.name, command.argument),
                    note: command.help,
                };
                (line, commands::all(app).map(completion).collect())
            }
        };
        let matcher = SkimMatcherV2::default().ignore_case();
        let score = |one: &Completion| matcher.fuzzy_match(one.label.split(' ').next().unwrap_or_default(), typed);
        let mut scored: Vec<_> = all.into_iter().filter_map(|one| Some((score(&one)?, one))).collect();
        if !typed.is_empty() {
            scored.sort_by_key(|(score, one)| (!one.label.starts_with(typed), -score, one.line.len()));
        }
        scored.into_iter().map(|(_, one)| one).collect()
    }
}

impl App {
    pub(super) fn paste(&mut self, text: &str) {
        if let Some(prompt) = self.prompt.as_mut().filter(|prompt| !prompt.is_a_question()) {
            let typed = text.trim().chars().take(LONGEST).map(|c| if c.is_control() { ' ' } else { c });
            typed.for_each(|c| _ = prompt.input.handle(InputRequest::InsertChar(c)));
        }
        self.apply_filter();
    }

    pub fn is_asking_to_attach(&self) -> bool {
        matches!(self.on_yes, Some(Effect::AttachAgain(..)))
    }

    fn take_answer(&mut self, is_yes: bool, question: Question) -> Vec<Effect> {
        if self.is_asking_to_attach() {
            self.overlays.clear();
            self.is_attaching = is_yes;
        }
        let effect = self.on_yes.take().filter(|_| is_yes);
        if effect.is_none() {
            self.tell(Role::Muted, question.declined);
        }
        Vec::from_iter(effect)
    }

    pub(super) fn type_key(&mut self, mut prompt: Prompt, key: KeyEvent) -> Vec<Effect> {
        let name = keys::name(&key);
        let completions = prompt.completions(self);
        let picking = self.is_picking() && prompt.purpose == Purpose::Filter;
        let direction = if matches!(name.as_str(), "up" | "ctrl-p" | "shift-tab") { -1 } else { 1 };
        match (name.as_str(), prompt.purpose) {
            ("j" | "down", Purpose::Confirm(_)) if self.is_asking_to_attach() => self.shift(1),
            ("k" | "up", Purpose::Confirm(_)) if self.is_asking_to_attach() => self.shift(-1),
            (answer, Purpose::Confirm(question)) => return self.take_answer(["y", "Y"].contains(&answer), question),
            ("esc" | "ctrl-c", purpose) => {
                if picking {
                    self.overlays.pop();
                } else if purpose == Purpose::Filter {
                    self.filter(String::new());
                }
                return Vec::new();
            }
            ("ctrl-z", _) => self.suspend = true,
            ("enter", Purpose::Filter) => return if picking { self.attempt(actions::open) } else { Vec::new() },
            ("enter", Purpose::Command) => match prompt.picked.and_then(|at| completions.get(at)) {
                Some(picked) if picked.line.ends_with(' ') => prompt = Prompt::new(Purpose::Command, &picked.line),
                picked => {
                    let line = picked.map_or(prompt.input.value(), |picked| &picked.line);
                    return self.attempt(|app| commands::run(app, line));
                }
            },
            ("tab", Purpose::Command) => {
                if let Some(completion) = completions.get(prompt.picked.unwrap_or(0)) {
                    prompt = Prompt::new(Purpose::Command, &completion.line);
                }
            }
            ("up" | "down" | "ctrl-p" | "ctrl-n" | "shift-tab", Purpose::Filter) => self.shift(direction),
            ("up" | "down" | "ctrl-p" | "ctrl-n" | "shift-tab", Purpose::Command) => {
                let from = prompt.picked.map_or(direction.min(0), |at| at as isize + direction);
                prompt.picked = from.checked_rem_euclid(completions.len() as isize).map(|at| at as usize);
            }
            _ => {
                prompt.input.handle_event(&Event::Key(key));
                prompt.picked = None;
            }
        }
        self.prompt = Some(prompt);
        self.apply_filter();
        Vec::new()
    }

    fn apply_filter(&mut self) {
        if let Some(prompt) = self.prompt.as_ref().filter(|prompt| prompt.purpose == Purpose::Filter) {
            self.filter(prompt.input.value().to_owned());
        }
    }

    /// Searches the text on top, or else filters the active table.
    pub(super) fn filter(&mut self, text: String) {
        let height = self.layout.pager_height;
        match self.pager_mut() {
            Some(pager) if pager.is_help() && pager.search != text => {
                (pager.search, pager.top) = (text, 0);
                help::rewrite(self);
            }
            Some(pager) if pager.search != text => pager.find(text, height),
            Some(_) => {}
            None => {
                let pane = self.pane_mut(self.active());
                pane.rearrange(text, pane.sort);
            }
        }
    }
}
