//! The one table of keys. Dispatch, the hint line, the help screen and the docs all read it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::app::{App, Overlay, View};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Quit,
    Close,
    Suspend,
    Help,
    Command,
    Filter,
    Back,
    Open,
    Yaml,
    Freeze,
    /// Each of a pair: the first key goes forwards, the second back.
    Line,
    Page,
    End,
    Pane,
    Type,
    Match,
    Sideways,
    Delay,
    View,
    Labels,
    Sort,
    Reverse,
    DropIndex,
    PauseQueue,
    StepQueue,
    PauseListener,
    Retune,
    RemoveHandler,
    ResyncNow,
    Explain,
    Theme,
    Advance,
    Retreat,
    Answer,
    History,
    PauseTime,
    Speed,
    StepTime,
    /// Runs this command.
    Run(&'static str),
    /// Opens the prompt with this text.
    Ask(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Everywhere,
    /// In any view, with nothing over it.
    Views,
    In(View),
    Reader,
    /// Where time is virtual.
    Timed,
    Simulated,
    Lesson,
    Question,
    FreePlay,
}

pub struct Binding {
    pub place: Place,
    /// Separated by spaces. For a pair of actions, they alternate.
    pub keys: &'static str,
    pub action: Action,
    /// For the hint line; empty to stay off it.
    pub hint: &'static str,
    pub help: &'static str,
}

const fn bind(place: Place, keys: &'static str, action: Action, hint: &'static str, help: &'static str) -> Binding {
    Binding { place, keys, action, hint, help }
}

use Place::{Everywhere, FreePlay, In, Lesson, Question, Reader, Simulated, Timed, Views};

/// The first binding that applies wins, and hints are shown in this order.
#[rustfmt::skip]
pub const BINDINGS: &[Binding] = &[
    bind(Question, "a b c", Action::Answer, "b c answer", "Answer the question"),
    bind(Lesson, "enter", Action::Advance, "next", "Go to the next step"),
    bind(FreePlay, "n", Action::Advance, "next lesson", "After free play, go to the next lesson"),
    bind(FreePlay, "backspace", Action::Retreat, "back", "Leave free play"),
    bind(Lesson, "backspace", Action::Retreat, "back", "Go back a step"),
    bind(Lesson, "L", Action::Ask("lesson "), "lessons", "Pick another lesson"),
    bind(In(View::Cache), "s", Action::Sort, "sort", "Sort by the next column"),
    bind(In(View::Cache), "S", Action::Reverse, "", "Reverse the order"),
    bind(In(View::Cache), "m", Action::Run("memory"), "memory", "Show where the cache's memory goes"),
    bind(In(View::Activity), "H", Action::History, "history", "Show the selected key's recent changes"),
    bind(In(View::Indexes), "a", Action::Ask("index "), "add SPEC", "Add an index from any SPEC"),
    bind(In(View::Indexes), "d", Action::DropIndex, "drop", "Drop the selected index"),
    bind(In(View::Queue), "p", Action::PauseQueue, "pause/resume", "Pause the queue, or resume it"),
    bind(In(View::Queue), "s", Action::StepQueue, "step", "Let one item through"),
    bind(In(View::Listeners), "a", Action::Ask("handler delay=10ms,name="), "add", "Add a model handler"),
    bind(In(View::Listeners), "p", Action::PauseListener, "pause", "Pause the listener, or resume it"),
    bind(In(View::Listeners), "t", Action::Retune, "retune", "Change the model's settings"),
    bind(In(View::Listeners), "+ -", Action::Delay, "", "Double or halve the model's delay"),
    bind(In(View::Listeners), "d", Action::RemoveHandler, "remove", "Remove the model"),
    bind(In(View::Resync), "r", Action::ResyncNow, "resync now", "Resync the listener now"),
    bind(In(View::Resync), "t", Action::Ask("resync "), "period", "Change the listener's period"),
    bind(In(View::Controllers), "a", Action::Ask("controller workers=2,delay=50ms,name="), "add", "Add a model controller to the selected type"),
    bind(In(View::Controllers), "t", Action::Retune, "retune", "Change the model's settings"),
    bind(In(View::Controllers), "d", Action::Run("uncontroller"), "remove", "Remove the model"),
    bind(Timed, "P", Action::PauseTime, "", "Pause time, or let it run"),
    bind(Timed, ".", Action::StepTime, "", "Step to the next record, or by a tenth of a second"),
    bind(Timed, "R", Action::Run("restart"), "", "Play a replay again from its start"),
    bind(Timed, "> <", Action::Speed, "", "Double or halve the speed"),
    bind(Reader, "n N", Action::Match, "next match", "Go to the next or previous match"),
    bind(Reader, "l h right left", Action::Sideways, "", "Scroll right or left"),
    bind(Reader, "esc q", Action::Close, "close", "Close the text"),
    bind(Everywhere, "e", Action::Explain, "explain", "Explain the selected stage or table"),
    bind(Simulated, "x", Action::Ask("sim "), "sandbox", "Change the simulated server"),
    bind(Views, "i", Action::Labels, "index", "Pick a label key to index"),
    bind(Everywhere, "/", Action::Filter, "filter", "Filter rows (fuzzy, or -l SELECTOR), or search a text"),
    bind(Everywhere, ":", Action::Command, "command", "Enter a command"),
    bind(Everywhere, "enter", Action::Open, "open", "Open the selected row"),
    bind(Everywhere, "y", Action::Yaml, "", "Show the selected object's YAML"),
    bind(Everywhere, "H", Action::History, "", "Show the selected object's recent changes, as diffs"),
    bind(Views, "tab shift-tab", Action::Type, "next type", "Select the next or previous type"),
    bind(Everywhere, "space", Action::Freeze, "freeze", "Freeze the view; the pipeline goes on"),
    bind(Everywhere, "1 2 3 4 5 6 7 8 9", Action::View, "", "Go to a view"),
    bind(Everywhere, "j k down up", Action::Line, "", "Move down or up"),
    bind(Everywhere, "pagedown pageup ctrl-f ctrl-b ctrl-d ctrl-u", Action::Page, "", "Move by a page"),
    bind(Everywhere, "G g end home", Action::End, "", "Go to the end or the start"),
    bind(Views, "l h right left", Action::Pane, "", "Go to the next or previous table, or stage"),
    bind(Everywhere, "esc", Action::Back, "", "Clear the filter, or go back"),
    bind(Everywhere, "T", Action::Theme, "", "Switch to the next theme"),
    bind(Everywhere, "?", Action::Help, "", "Show the keys and commands"),
    bind(Everywhere, "ctrl-z", Action::Suspend, "", "Suspend; fg comes back"),
    bind(Everywhere, "q ctrl-c", Action::Quit, "quit", "Quit"),
];

impl Place {
    pub fn applies(self, app: &App) -> bool {
        match self {
            Everywhere => true,
            Timed => app.about.time.is_some(),
            Simulated => app.overlays.is_empty() && ["demo", "lesson"].contains(&app.about.kind),
            Lesson | FreePlay => {
                app.overlays.is_empty() && app.place().is_some_and(|place| place.is_free() == (self == FreePlay))
            }
            Question => app.overlays.is_empty() && app.question().is_some(),
            Views => app.overlays.is_empty(),
            In(view) => app.overlays.is_empty() && app.view == view,
            Reader => matches!(app.overlays.last(), Some(Overlay::Reader(_))),
        }
    }

    pub fn title(self) -> String {
        match self {
            Everywhere | Views => "Everywhere".to_owned(),
            In(view) => view.title(),
            Reader => "In a text".to_owned(),
            Timed => "Demo and replay".to_owned(),
            Simulated => "Demo".to_owned(),
            Lesson | Question | FreePlay => "Lesson".to_owned(),
        }
    }
}

/// The bindings under each title, the general ones first.
pub fn sections() -> Vec<(String, Vec<&'static Binding>)> {
    let mut sections: Vec<(String, Vec<&Binding>)> = vec![(Everywhere.title(), Vec::new())];
    for binding in BINDINGS {
        match sections.iter_mut().find(|(title, _)| *title == binding.place.title()) {
            Some((_, bindings)) => bindings.push(binding),
            None => sections.push((binding.place.title(), vec![binding])),
        }
    }
    sections
}

pub fn name(key: &KeyEvent) -> String {
    match key.code {
        KeyCode::Char(c) if key.modifiers.contains(KeyModifiers::CONTROL) => format!("ctrl-{c}"),
        KeyCode::Char(' ') => "space".to_owned(),
        KeyCode::Char(c) => c.to_string(),
        KeyCode::BackTab => "shift-tab".to_owned(),
        other => format!("{other:?}").to_lowercase(),
    }
}

/// The key's action, and the key's place among the binding's keys.
pub fn find(app: &App, key: &str) -> Option<(Action, usize)> {
    let mut applicable = BINDINGS.iter().filter(|binding| binding.place.applies(app));
    applicable.find_map(|binding| Some((binding.action, binding.keys.split(' ').position(|name| name == key)?)))
}
