//! The line that is being typed, after `:` or `/`.

use crossterm::event::{Event, KeyEvent};
use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use super::app::{App, Overlay};
use super::commands;
use super::effects::Effect;
use super::keys;

/// The most characters that a paste may bring.
const LONGEST: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Command,
    Filter,
    /// Whether to replace the file whose path is the input.
    Replace,
}

pub struct Prompt {
    pub purpose: Purpose,
    pub input: Input,
    /// The completion that the arrow keys have picked.
    pub picked: Option<usize>,
}

pub struct Completion {
    /// The whole line that it makes.
    pub line: String,
    pub label: String,
    pub note: &'static str,
}

impl Prompt {
    pub fn new(purpose: Purpose, text: &str) -> Self {
        Self { purpose, input: Input::new(text.to_owned()), picked: None }
    }

    /// Commands, or a command's arguments, that fit what was typed, best first.
    pub fn completions(&self, app: &App) -> Vec<Completion> {
        if self.purpose != Purpose::Command {
            return Vec::new();
        }
        let line = self.input.value().trim_start();
        let (typed, all): (&str, Vec<Completion>) = match line.split_once(' ') {
            Some((name, typed)) => {
                let offers = commands::find(name).map(|command| (command.offers)(app)).unwrap_or_default();
                let completion = |label: String| {
                    let action =
                        crate::demo::sandbox::ACTIONS.iter().find(|(action, _)| name == "sim" && *action == label);
                    Completion { line: format!("{name} {label}"), note: action.map_or("", |(_, help)| help), label }
                };
                (typed.trim_start(), offers.into_iter().map(completion).collect())
            }
            None => {
                let completion = |command: &commands::Command| Completion {
                    line: format!("{} ", command.name),
                    label: format!("{} {}", command.name, command.argument),
                    note: command.help,
                };
                (line, commands::ALL.iter().map(completion).collect())
            }
        };
        let matcher = SkimMatcherV2::default().ignore_case();
        let score = |one: &Completion| matcher.fuzzy_match(one.label.split(' ').next().unwrap_or_default(), typed);
        let mut scored: Vec<_> = all.into_iter().filter_map(|one| Some((score(&one)?, one))).collect();
        if !typed.is_empty() {
            scored.sort_by_key(|(score, one)| (-score, one.line.len()));
        }
        scored.into_iter().map(|(_, one)| one).collect()
    }
}

impl App {
    pub(super) fn paste(&mut self, text: &str) {
        if let Some(prompt) = self.prompt.as_mut().filter(|prompt| prompt.purpose != Purpose::Replace) {
            let typed = text.trim().chars().take(LONGEST).map(|c| if c.is_control() { ' ' } else { c });
            typed.for_each(|c| _ = prompt.input.handle(InputRequest::InsertChar(c)));
        }
        self.apply_filter();
    }

    pub(super) fn type_key(&mut self, mut prompt: Prompt, key: KeyEvent) -> Vec<Effect> {
        let (name, completions) = (keys::name(&key), prompt.completions(self));
        let picking = matches!(self.overlays.last(), Some(Overlay::Labels)) && prompt.purpose == Purpose::Filter;
        let direction = if matches!(name.as_str(), "up" | "ctrl-p" | "shift-tab") { -1 } else { 1 };
        match (name.as_str(), prompt.purpose) {
            ("y" | "Y", Purpose::Replace) => return commands::save_to(self, prompt.input.value().into(), true),
            (_, Purpose::Replace) => {
                self.tell(crate::theme::Role::Muted, "not saved");
                return Vec::new();
            }
            ("esc" | "ctrl-c", purpose) => {
                if picking {
                    self.overlays.pop();
                } else if purpose == Purpose::Filter {
                    self.filter(String::new());
                }
                return Vec::new();
            }
            ("ctrl-z", _) => self.suspend = true,
            ("enter", Purpose::Filter) => return if picking { self.open() } else { Vec::new() },
            ("enter", Purpose::Command) => match prompt.picked.and_then(|at| completions.get(at)) {
                Some(picked) if picked.line.ends_with(' ') => prompt = Prompt::new(Purpose::Command, &picked.line),
                picked => return commands::run(self, picked.map_or(prompt.input.value(), |picked| &picked.line)),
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
        let height = self.layout.reader_height;
        match self.reader_mut() {
            Some(reader) if reader.search != text => reader.find(text, height),
            Some(_) => {}
            None => {
                let pane = self.pane_mut(self.active());
                pane.rearrange(text, pane.sort);
            }
        }
    }
}
