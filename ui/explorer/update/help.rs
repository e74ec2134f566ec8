//! The help. It opens on what matters in this view, and a search looks through every key and command.

use itertools::Itertools;

use super::actions::{self, done};
use super::{commands, keys};
use crate::explorer::state::pager::{Pager, Section};
use crate::explorer::state::view::KeyContext::{
    Detached, Everywhere, FreePlay, InFlameGraph, InHelp, InPager, Launched, Lesson, OwnView, Present, Question,
    Simulated, Timed, Travel, Views, Yaml,
};
use crate::explorer::state::view::{Binding, Effects, Press, View};
use crate::explorer::state::{App, Overlay};
use crate::term::text::{self, width};

const GENERAL: &str = "In every view";
/// Of the general keys, those that the short help has.
const ESSENTIAL: [&str; 12] = ["enter", "esc", "j", "tab", "/", "y", "e", "i", "[", "=", ":", "q"];
const TERM_WIDTH: usize = 16;

/// Words that people search for, and the word that the help uses for each.
const SYNONYMS: [(&str, &str); 28] = [
    ("exit", "quit"),
    ("search", "filter"),
    ("find", "filter"),
    ("grep", "filter"),
    ("describe", "yaml"),
    ("manifest", "yaml"),
    ("logs", "printed"),
    ("history", "past"),
    ("history", "changes"),
    ("rewind", "past"),
    ("past", "time"),
    ("tutorial", "lesson"),
    ("delete", "remove"),
    ("colors", "theme"),
    ("colours", "theme"),
    ("export", "write "),
    ("cluster", "context"),
    ("resource", "type"),
    ("problems", "wrong"),
    ("errors", "wrong"),
    ("cpu", "time goes"),
    ("oom", "memory"),
    ("leak", "memory"),
    ("goroutines", "memory"),
    ("slow", "time goes"),
    ("stuck", "wrong"),
    ("deadlock", "wrong"),
    ("stale", "compare"),
];

fn title(binding: &Binding, owner: Option<&View>) -> &'static str {
    match binding.context {
        Everywhere | Views => GENERAL,
        OwnView => owner.map_or(GENERAL, |view| view.title),
        InPager | Yaml | InHelp => "In a text",
        InFlameGraph => "In a flame graph",
        Travel | Present => "The past",
        Timed => "In the demo and a replay",
        Simulated => "In the demo",
        Launched => "With attach -- COMMAND",
        Detached => "With a pod",
        Lesson | Question | FreePlay => "In a lesson",
    }
}

fn entry(binding: &Binding) -> (String, String) {
    (binding.keys.to_owned(), binding.help.to_owned())
}

fn views(app: &App) -> Section {
    let numbered = app.views.iter().zip([1, 2, 3, 4, 5, 6, 7, 8, 9, 0]);
    (
        "Views".to_owned(),
        numbered.map(|(view, key)| (format!("{key} {}", view.title), view.purpose.to_owned())).collect(),
    )
}

/// Every key and command.
pub fn everything(app: &App) -> Vec<Section> {
    let mut sections = vec![views(app), (GENERAL.to_owned(), Vec::new())];
    for (binding, owner) in keys::all(app) {
        match sections.iter_mut().find(|(known, _)| known == title(binding, owner)) {
            Some((_, entries)) => entries.push(entry(binding)),
            None => sections.push((title(binding, owner).to_owned(), vec![entry(binding)])),
        }
    }
    let usage = |name: &str, argument: &str| format!(":{name} {argument}").trim_end().to_owned();
    let commands = commands::all(app).map(|one| (usage(one.name, one.argument), one.help.to_owned()));
    sections.push(("Commands".to_owned(), commands.collect()));
    sections
}

/// The keys of what is on show, the few that work everywhere, and the views.
fn for_this_view(app: &App) -> Vec<Section> {
    let is_general = |binding: &Binding| matches!(binding.context, Everywhere | Views | Travel | Present);
    let own =
        keys::all(app).filter(|(binding, owner)| !is_general(binding) && keys::applies(app, binding.context, *owner));
    let own = own.sorted_by_key(|(binding, _)| binding.context != OwnView).map(|(binding, _)| entry(binding));
    let general = |key: &str| keys::all(app).find(|(binding, _)| is_general(binding) && binding.first_key() == key);
    let essential = ESSENTIAL.into_iter().filter_map(general).map(|(binding, _)| entry(binding));
    let more = [("/", "Search all keys and commands"), ("a", "Show them all")];
    vec![
        (format!("{}: {}", app.view.title, app.view.purpose), own.collect()),
        (GENERAL.to_owned(), essential.collect()),
        views(app),
        ("More help".to_owned(), more.map(|(key, words)| (key.to_owned(), words.to_owned())).to_vec()),
    ]
}

/// The entries that have these words, or a word that means the same.
fn matching(app: &App, search: &str) -> Vec<Section> {
    let fits = |text: String| {
        search.to_lowercase().split_whitespace().all(|word| {
            let others = SYNONYMS.iter().filter(|(typed, _)| word.len() > 2 && typed.starts_with(word));
            text.contains(word) || others.into_iter().any(|(_, ours)| text.contains(ours))
        })
    };
    let mut sections = everything(app);
    for (heading, entries) in &mut sections {
        entries.retain(|(term, words)| fits(format!("{heading} {term} {words}").to_lowercase()));
    }
    sections.retain(|(_, entries)| !entries.is_empty());
    sections
}

fn lay_out(sections: &[Section], room: usize) -> String {
    let entry = |(term, words): &(String, String)| {
        // Of many keys for one thing, the first are enough.
        let mut term = term.as_str();
        while let Some((start, _)) =
            term.rsplit_once(' ').filter(|_| width(term) > TERM_WIDTH && !term.starts_with(':'))
        {
            term = start;
        }
        let lines = text::wrap(words, room.saturating_sub(width(term).max(TERM_WIDTH) + 4)).into_iter().enumerate();
        lines.map(move |(at, line)| format!("  {:TERM_WIDTH$}  {line}\n", if at == 0 { term } else { "" })).join("")
    };
    let section = |(heading, entries): &Section| {
        text::wrap(heading, room).join("\n") + "\n" + &entries.iter().map(entry).join("")
    };
    sections.iter().map(section).join("\n")
}

pub fn toggle(app: &mut App, press: Press) -> Effects {
    if app.pager().is_some_and(Pager::is_help) {
        return actions::close(app, press);
    }
    let help = Some(for_this_view(app));
    app.overlays.push(Overlay::Pager(Pager { help, ..Pager::prose("Help", "") }));
    rewrite(app);
    done()
}

pub fn show_all(app: &mut App, _: Press) -> Effects {
    let sections = everything(app);
    if let Some(pager) = app.pager_mut() {
        (pager.help, pager.top, pager.search) = (Some(sections), 0, String::new());
    }
    rewrite(app);
    done()
}

/// If the help is open, makes its text for the present search and the window's width.
pub fn rewrite(app: &mut App) {
    let Some((help, search)) = app.pager().and_then(|pager| Some((pager.help.as_ref()?, &pager.search))) else {
        return;
    };
    let room = usize::from(app.layout.screen.width).saturating_sub(4).clamp(36, 110);
    let text = match search.trim() {
        "" => lay_out(help, room),
        search => lay_out(&matching(app, search), room),
    };
    if let Some(pager) = app.pager_mut() {
        pager.set_text(if text.is_empty() { "No key or command has these words." } else { &text });
    }
}
