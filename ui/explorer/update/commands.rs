//! The general commands, and running a line that was typed after `:`.

use anyhow::{Context, Result, anyhow, bail};
use kinformer::did_you_mean;

use super::actions::{self, done};
use super::{export, help, travel};
use crate::cli::{self, config};
use crate::demo::sandbox;
use crate::explorer::state::App;
use crate::explorer::state::effect::Effect;
use crate::explorer::state::view::{Effects, Press, PromptCommand, command};
use crate::learn;
use crate::session::{SourceKind, Switch};
use crate::term::theme::{self, Role, Theme};

#[rustfmt::skip]
static OF_TYPES: &[PromptCommand] = &[
    command("watch", "TYPE", "Watch a type; :TYPE alone does it too", watch).offering(watchable),
    command("unwatch", "[TYPE]", "Stop watching a type, and free its cache", unwatch).offering(watched),
];

#[rustfmt::skip]
static OF_THE_SESSION: &[PromptCommand] = &[
    command("sort", "COLUMN", "Sort the table; -COLUMN puts the largest first", actions::sort_by).offering(titles),
    command("at", "[TIME]", "Go to a time in the past: 90s from the start, -2m from the end, 14:03:20, or now", travel::at).offering(times),
    command("report", "[FILE]", "Write what is on show, and the findings, as Markdown", export::report),
    command("profile", "FILE", "Write a Go program's sampled stacks, for go tool pprof", export::profile),
    command("record", "FILE|off", "Start a recording, or end it", export::record),
    command("speed", "N|max", "Set how fast time runs in the demo or a replay", speed).offering(speeds),
    command("restart", "", "Play a replay again, with the present indexes and models", restart),
    command("ns", "NAME", "Switch to a namespace, to several as in a,b, or to all", namespace).offering(namespaces),
    command("ctx", "NAME", "Switch to a context", context).offering(|app| app.about.contexts.clone()),
    command("theme", "NAME|FILE", "Switch the theme", theme).offering(themes),
    command("save", "[FILE]", "Save the types, scope, indexes, models and theme", save),
    PromptCommand {
        offers: |_| sandbox::ACTIONS.map(|(name, _)| name.to_owned()).to_vec(),
        note: |action| sandbox::ACTIONS.iter().find(|(name, _)| *name == action).map_or("", |(_, help)| help),
        ..command("sim", "ACTION", "Change the demo's server: create, delete, storm, drop…", simulate)
    },
    PromptCommand {
        offers: lessons,
        note: |name| learn::find(name).map_or("", |lesson| &lesson.title),
        ..command("lesson", "[NAME]", "Learn how an informer works; :learn does it too", lesson)
    },
    command("help", "", "Show the help", |app, _| help::toggle(app, Press(0))),
    command("quit", "", "Quit", quit),
];

/// The general commands, and those of every view.
pub fn all(app: &App) -> impl Iterator<Item = &'static PromptCommand> {
    OF_TYPES.iter().chain(app.views.iter().flat_map(|view| view.commands)).chain(OF_THE_SESSION)
}

pub fn find(app: &App, name: &str) -> Option<&'static PromptCommand> {
    let name = match name {
        "q" | "q!" | "exit" => "quit",
        "learn" | "lessons" => "lesson",
        "namespace" => "ns",
        "context" => "ctx",
        name => name,
    };
    all(app).find(|command| command.name == name)
}

/// Runs a line: a command, a view's name, or a type to watch.
pub fn run(app: &mut App, line: &str) -> Effects {
    let (name, argument) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
    let argument = argument.trim();
    if name.is_empty() {
        return done();
    }
    if let Some(command) = find(app, name) {
        if argument.is_empty() && ["ns", "ctx"].contains(&command.name) {
            // As in k9s, it offers a list.
            return actions::ask(app, &format!("{} ", command.name));
        } else if argument.is_empty() && command.argument.starts_with(char::is_alphabetic) {
            bail!("usage: :{} {}. {}", command.name, command.argument, command.help);
        }
        return (command.run)(app, argument);
    }
    if let Some(view) = app.view_named(name) {
        app.go(view);
        return done();
    }
    let hint = did_you_mean(name, all(app).map(|command| command.name));
    if !argument.is_empty() && app.informer_named(name).is_some() {
        bail!(":{name} takes no argument; :ns {argument} switches the namespace of all types");
    } else if !argument.is_empty() {
        bail!("there is no command \"{name}\"{hint}");
    }
    if only_selects(app) && app.informer_named(name).is_some() {
        return watch(app, name);
    }
    Ok(vec![Effect::Watch(name.to_owned(), hint)])
}

fn titles(app: &App) -> Vec<String> {
    app.pane(app.active())
        .page
        .columns
        .iter()
        .filter(|title| !title.is_empty())
        .map(|title| title.to_lowercase())
        .collect()
}

fn times(_: &App) -> Vec<String> {
    ["-30s", "-2m", "now"].map(str::to_owned).to_vec()
}

fn themes(_: &App) -> Vec<String> {
    theme::BUILT_IN.map(|(name, _)| name.to_owned()).to_vec()
}

fn lessons(_: &App) -> Vec<String> {
    learn::LESSONS.iter().map(|lesson| lesson.name.to_owned()).collect()
}

fn restart(_: &mut App, _: &str) -> Effects {
    Ok(vec![Effect::Switch(Switch::Start)])
}

/// The name of the watched informer that `resource` means; the selected one for none.
pub fn target(app: &App, resource: Option<&str>) -> Result<String> {
    let Some(name) = resource.filter(|name| !name.is_empty()) else {
        return Ok(app.informer().context(app.no_informer())?.name.clone());
    };
    let hint = did_you_mean(name, app.snapshot.informers.iter().map(|informer| informer.name.as_str()));
    Ok(app.informer_named(name).with_context(|| format!("{name} is not being watched{hint}"))?.name.clone())
}

fn watched(app: &App) -> Vec<String> {
    app.snapshot.informers.iter().map(|informer| informer.name.clone()).collect()
}

fn namespaces(app: &App) -> Vec<String> {
    ["all".to_owned()].into_iter().chain(app.namespaces.iter().cloned()).collect()
}

/// An attached program and the past have their own informers, so naming a type goes to one of them.
fn only_selects(app: &App) -> bool {
    app.is_attached() || app.is_in_the_past()
}

fn watchable(app: &App) -> Vec<String> {
    if only_selects(app) { watched(app) } else { app.catalogue.clone() }
}

fn watch(app: &mut App, types: &str) -> Effects {
    if let Some(informer) = app.informer_named(types).filter(|_| only_selects(app)) {
        app.selected = informer.name.clone();
        if app.is_on_the_overview() {
            app.go(app.views[0]);
        }
        return done();
    }
    Ok(vec![Effect::Watch(types.to_owned(), String::new())])
}

fn unwatch(app: &mut App, name: &str) -> Effects {
    Ok(vec![Effect::Unwatch(target(app, Some(name))?)])
}

fn speeds(_: &App) -> Vec<String> {
    ["0.1", "1", "10", "max"].map(str::to_owned).to_vec()
}

fn speed(app: &mut App, speed: &str) -> Effects {
    let time = app.about.time.as_ref().context("only the demo and a replay have a speed")?;
    time.set_speed(speed.parse().map_err(|problem: String| anyhow!(problem))?);
    done()
}

fn namespace(_: &mut App, name: &str) -> Effects {
    let name = Some(name).filter(|name| !["all", "-A", "*"].contains(name));
    Ok(vec![Effect::Switch(Switch::Namespace(
        name.map(cli::namespace).transpose().map_err(|problem| anyhow!(problem))?,
    ))])
}

fn context(app: &mut App, name: &str) -> Effects {
    app.tell(Role::Muted, format!("connecting to {name}…"));
    Ok(vec![Effect::Switch(Switch::Context(name.to_owned()))])
}

pub fn theme(app: &mut App, name: &str) -> Effects {
    app.theme = Theme::load(config::expand(name).to_str())?;
    app.tell(Role::Muted, format!("theme {name}"));
    done()
}

fn save(app: &mut App, path: &str) -> Effects {
    if matches!(app.about.kind, SourceKind::Attached | SourceKind::Lesson) {
        bail!("there is nothing to save: the types and indexes come from the program or the lesson");
    }
    if path.is_empty() && app.about.kind != SourceKind::Cluster {
        bail!("name a file, as in :save {}.yaml; the usual one is for your cluster", app.about.kind);
    }
    let path = if path.is_empty() { config::usual_path().context("name the file")? } else { config::expand(path) };
    Ok(vec![Effect::Save { path, replace: false, theme: app.theme.name.clone(), ascii: app.ascii }])
}

fn simulate(app: &mut App, line: &str) -> Effects {
    let selected = app.row(app.active()).and_then(|row| row.key.clone());
    let resource = app.informer().context(app.no_informer())?.scope.resource.to_string();
    Ok(vec![Effect::Simulate { resource, selected, line: line.to_owned() }])
}

fn lesson(app: &mut App, name: &str) -> Effects {
    let lesson = if name.is_empty() { &learn::LESSONS[0] } else { learn::find(name)? };
    if !matches!(app.about.kind, SourceKind::Demo | SourceKind::Lesson) || app.about.recorder.get().is_some() {
        bail!("a lesson would end this session, so open it in another terminal: {} learn {name}", cli::name());
    }
    Ok(vec![Effect::Lesson(learn::LessonPosition::start_of(lesson))])
}

fn quit(app: &mut App, _: &str) -> Effects {
    app.quit = true;
    done()
}

pub fn next_theme(app: &mut App, _: Press) -> Effects {
    let next = actions::neighbour(&theme::BUILT_IN.map(|(name, _)| name), &&*app.theme.name, 1).to_owned();
    theme(app, &next)
}
