//! The general keys, and the one list of all bindings. Dispatch, the hint line, the help and the manual all read it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use itertools::Itertools;
use kinformer::inspect::Capability;

use super::actions::{self, ask};
use super::{commands, export, help, travel};
use crate::explorer::state::App;
use crate::explorer::state::effect::Effect;
use crate::explorer::state::pager::Pager;
use crate::explorer::state::view::KeyContext::{
    Detached, Everywhere, FreePlay, InFlameGraph, InHelp, InPager, Launched, Lesson, OwnView, Present, Question,
    Simulated, Timed, Travel, Views, Yaml,
};
use crate::explorer::state::view::{Binding, KeyContext, Press, View, bind};
use crate::session::{SourceKind, Switch};

const BY_LINE: &str = "j k down up";
const BY_PAGE: &str = "pagedown pageup ctrl-f ctrl-b ctrl-d ctrl-u";
const TO_AN_END: &str = "G g end home";

#[rustfmt::skip]
static OF_LESSONS: &[Binding] = &[
    bind(Question, "a b c", "b c answer", "Answer the question", |app, press| Ok(app.advance(('a'..).nth(press.0)))),
    bind(Lesson, "enter", "next", "Go to the next step", |app, _| Ok(app.advance(None))),
    bind(FreePlay, "n", "next lesson", "After free play, go to the next lesson", |app, _| Ok(app.advance(None))),
    bind(FreePlay, "backspace", "back", "Leave free play", |app, _| Ok(app.retreat())),
    bind(Lesson, "backspace", "back", "Go back a step", |app, _| Ok(app.retreat())),
    bind(Simulated, "L", "lessons", "Learn how an informer works, in short lessons", |app, _| ask(app, "lesson "))
        .hinted_if(|app| app.place().is_some() || app.view == app.views[0] || app.view.shows_findings),
];

#[rustfmt::skip]
static OF_TIME: &[Binding] = &[
    bind(Present, "[", "rewind", "Go back in time, and show the timeline", |app, _| travel::step(app, Press(1))).hinted_if(has_a_past).ranked(2),
    bind(Travel, "] [", "[ step", "Go one second forward, or back into the past", travel::step).hinted_if(has_timeline),
    bind(Travel, "} {", "{ jump", "Go a twentieth of the timeline forward or back", travel::leap).hinted_if(has_timeline).ranked(5),
    bind(Travel, ") (", "( change", "Go to the selected object's next or previous change", travel::to_a_change)
        .hinted_if(|app| has_timeline(app) && actions::selected_key(app).is_some()).ranked(5),
    bind(Travel, "=", "now", "Return to the present", travel::to_the_present).hinted_if(has_timeline),
];

#[rustfmt::skip]
static OF_THE_MOMENT: &[Binding] = &[
    bind(Timed, "P", "", "Pause time, or let it run", actions::pause_time),
    bind(Timed, ".", "", "Step to the next record, or by a tenth of a second", |_, _| Ok(vec![Effect::StepTime])),
    bind(Timed, "R", "", "Play a replay again from its start", |_, _| Ok(vec![Effect::Switch(Switch::Start)])),
    bind(Timed, "> <", "", "Double or halve the speed", actions::change_speed),
    bind(InHelp, "a", "all keys", "Show every key and command", help::show_all),
    bind(InPager, "n N", "next match", "Go to the next or previous match", actions::next_match)
        .hinted_if(|app| app.pager().is_some_and(|pager| !pager.search.is_empty() && !pager.is_help())),
    bind(InPager, "l h right left", "", "Scroll right or left", actions::scroll_sideways),
    bind(InPager, "esc q", "close", "Close the text", actions::close),
    bind(InFlameGraph, "j k down up", "k callee, caller", "Go to the widest callee, or to the caller", actions::move_by_line),
    bind(InFlameGraph, "l h right left", "h beside", "Go to the next or previous function on this level", actions::sidestep_in_the_flame_graph),
    bind(InFlameGraph, "enter", "zoom", "Let the selected function fill the width", actions::zoom_in),
    bind(InFlameGraph, "esc", "back", "Zoom out, or close the flame graph", actions::zoom_out_or_close),
    bind(Everywhere, "e", "explain", "Explain the selected stage or table", actions::explain).hinted_if(|app| app.pager().is_none()).ranked(3),
    bind(Detached, "R", "attach again", "Attach again, after the pod has restarted or was replaced", actions::attach_again),
    bind(Launched, "o", "output", "Show what the command has printed", actions::show_output),
    bind(Simulated, "x", "change objects", "Create, change or delete objects on the simulated server, or break its watches", |app, _| ask(app, "sim ")).ranked(5),
    bind(InPager, "/ f3", "search", "Search the text", |app, _| actions::ask_for_filter(app)),
];

#[rustfmt::skip]
static GENERAL: &[Binding] = &[
    bind(Everywhere, "esc", "back", "Clear the filter, go back, or leave the past", actions::back)
        .hinted_if(|app| !app.overlays.is_empty() || app.came_from.is_some() || app.focus != app.view.tables[0]),
    bind(Everywhere, "/ f3 f4", "filter", "Filter the rows: words, !word, a regular expression, or -l SELECTOR", |app, _| actions::ask_for_filter(app))
        .hinted_if(|app| !app.shows_a_flame_graph() && (app.informer().is_some() || app.pane(app.active()).page.total > 0)).ranked(3),
    bind(Everywhere, ":", "command", "Enter a command", actions::open_prompt).hinted_if(|app| app.pager().is_none()).ranked(6),
    bind(Everywhere, "enter", "open", "Open the selected row", |app, _| actions::open(app))
        .hinted_if(|app| app.pager().is_none() && (app.informer().is_some() || app.active().open.is_some())).ranked(1),
    bind(Everywhere, "y d", "", "Show the selected object's YAML", |app, _| actions::show_yaml(app)),
    bind(Everywhere, "H", "", "Show the selected object's recent changes, as diffs", |app, _| actions::show_history(app)),
    bind(Everywhere, "s O f6", "", "Sort by the next column. In the Queue view, use O", |app, _| actions::sort(app, false)),
    bind(Everywhere, "S", "", "Reverse the order", |app, _| actions::sort(app, true)),
    bind(Everywhere, "c", "copy", "Copy the selected row or finding, or the open text", export::copy)
        .hinted_if(|app| app.pager().is_some_and(|pager| !pager.is_help()) || (app.active().copy)(app).is_some()).ranked(4),
    bind(Views, "tab shift-tab", "next type", "Select the next or previous type", actions::next_type)
                .hinted_if(|app| app.snapshot.informers.len() > 1 && !app.is_on_the_overview()).ranked(3),
    bind(Everywhere, "space", "unfreeze", "Freeze the screen, while the pipeline goes on", actions::freeze).hinted_if(|app| app.frozen),
    bind(Everywhere, "1 2 3 4 5 6 7 8 9 0", "", "Go to a view", actions::go_to_view),
    bind(Everywhere, BY_LINE, "", "Move down or up", actions::move_by_line),
    bind(Everywhere, BY_PAGE, "", "Move by a page", actions::move_by_page),
    bind(Everywhere, TO_AN_END, "", "Go to the end or the start", actions::move_to_end),
    bind(Views, "l h right left", "", "Go to the next or previous table", actions::next_table),
    bind(Everywhere, "T", "", "Switch to the next theme", commands::next_theme),
    bind(Everywhere, "? f1", "", "Show the help", help::toggle),
    bind(Everywhere, "ctrl-z", "", "Suspend; fg comes back", actions::suspend),
    bind(Everywhere, "q ctrl-c f10", "quit", "Quit", actions::quit).ranked(u8::MAX),
];

pub fn is_a_move(key: &str) -> bool {
    [BY_LINE, BY_PAGE, TO_AN_END].iter().flat_map(|keys| keys.split(' ')).any(|name| name == key)
}

pub fn has_informer(app: &App) -> bool {
    app.informer().is_some()
}

fn has_timeline(app: &App) -> bool {
    app.timeline.is_some()
}

fn has_a_past(app: &App) -> bool {
    app.overlays.is_empty() && app.place().is_none() && app.has(Capability::Rates)
}

pub fn takes_commands(app: &App) -> bool {
    app.snapshot.capabilities.takes_commands
}

/// Every binding, with the view that has it. The first that applies wins, and hints of one rank are in this order.
pub(super) fn all(app: &App) -> impl Iterator<Item = (&'static Binding, Option<&'static View>)> {
    let plain = |bindings: &'static [Binding]| bindings.iter().map(|binding| (binding, None));
    let of_views = app.views.iter().flat_map(|&view| view.keys.iter().map(move |binding| (binding, Some(view))));
    let in_own_view = of_views.clone().filter(|(binding, _)| binding.context == OwnView);
    let in_any_view = of_views.filter(|(binding, _)| binding.context != OwnView);
    plain(OF_LESSONS)
        .chain(plain(OF_TIME))
        .chain(in_own_view)
        .chain(plain(OF_THE_MOMENT))
        .chain(in_any_view)
        .chain(plain(GENERAL))
}

pub(super) fn applies(app: &App, place: KeyContext, owner: Option<&View>) -> bool {
    let is_uncovered = app.overlays.is_empty();
    match place {
        Everywhere => true,
        Views => is_uncovered,
        OwnView => is_uncovered && owner == Some(app.view),
        InPager => app.pager().is_some(),
        InHelp => app.pager().is_some_and(Pager::is_help),
        InFlameGraph => app.shows_a_flame_graph(),
        Yaml => app.pager().is_some_and(|pager| pager.is_of_an_object()),
        Travel => !app.is_picking(),
        Present => !app.is_picking() && app.timeline.is_none(),
        Launched => is_uncovered && app.about.has_output,
        Detached => app.can_attach_again(),
        Timed => app.about.time.is_some(),
        Simulated => is_uncovered && matches!(app.about.kind, SourceKind::Demo | SourceKind::Lesson),
        Lesson => is_uncovered && app.place().is_some_and(|place| !place.is_free()),
        FreePlay => is_uncovered && app.place().is_some_and(|place| place.is_free()),
        Question => is_uncovered && app.question().is_some(),
    }
}

fn applicable(app: &App) -> impl Iterator<Item = &'static Binding> {
    all(app).filter(|(binding, owner)| applies(app, binding.context, *owner)).map(|(binding, _)| binding)
}

/// What the key with this name does now.
pub fn find(app: &App, key: &str) -> Option<(&'static Binding, Press)> {
    applicable(app).find_map(|binding| Some((binding, Press(binding.keys.split(' ').position(|name| name == key)?))))
}

/// The bindings for the hint line: the few that matter most now, and then the way out.
pub fn hinted(app: &App) -> Vec<&'static Binding> {
    let most = if app.layout.screen.width < 120 { 8 } else { 10 };
    let wins =
        |binding: &Binding| find(app, binding.first_key()).is_some_and(|(first, _)| std::ptr::eq(first, binding));
    let useful =
        applicable(app).filter(|binding| !binding.hint.is_empty() && (binding.is_of_use)(app) && wins(binding));
    let mut hints = useful.sorted_by_key(|binding| binding.hint_rank).collect_vec();
    while hints.len() > most {
        hints.remove(hints.len() - 2);
    }
    hints
}

/// A key's name in the bindings; empty for one that none can have.
pub fn name(key: &KeyEvent) -> String {
    let name = match key.code {
        KeyCode::Char(c) if key.modifiers.contains(KeyModifiers::CONTROL) => return format!("ctrl-{c}"),
        KeyCode::Char(' ') => "space",
        KeyCode::Char(c) => return c.to_string(),
        KeyCode::F(number) => return format!("f{number}"),
        KeyCode::BackTab => "shift-tab",
        KeyCode::Tab => "tab",
        KeyCode::Enter => "enter",
        KeyCode::Esc => "esc",
        KeyCode::Backspace => "backspace",
        KeyCode::Up => "up",
        KeyCode::Down => "down",
        KeyCode::Left => "left",
        KeyCode::Right => "right",
        KeyCode::PageUp => "pageup",
        KeyCode::PageDown => "pagedown",
        KeyCode::Home => "home",
        KeyCode::End => "end",
        _ => "",
    };
    name.to_owned()
}
