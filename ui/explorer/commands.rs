//! What can be typed after `:`.

use anyhow::{Context, Result, anyhow, bail};
use kinformer::did_you_mean;
use kinformer::inspect::{Command as Order, ControllerModel, Document, HandlerModel};

use super::app::{App, Overlay, View};
use super::effects::Effect;
use super::pane::PaneId;
use super::reader::{Reader, Syntax};
use crate::cli::{self, ForType, Period, Spec};
use crate::demo::sandbox;
use crate::session::Switch;
use crate::theme::{self, Role, Theme};
use crate::{config, learn};

pub struct Command {
    pub name: &'static str,
    /// In brackets if it can be left out.
    pub argument: &'static str,
    pub help: &'static str,
    /// Arguments to complete with.
    pub offers: fn(&App) -> Vec<String>,
    run: fn(&mut App, &str) -> Result<Vec<Effect>>,
}

const fn command(
    name: &'static str,
    argument: &'static str,
    help: &'static str,
    offers: fn(&App) -> Vec<String>,
    run: fn(&mut App, &str) -> Result<Vec<Effect>>,
) -> Command {
    Command { name, argument, help, offers, run }
}

#[rustfmt::skip]
pub const ALL: &[Command] = &[
    command("watch", "TYPE", "Watch a type; :TYPE alone does it too", |app| app.catalogue.clone(), watch),
    command("unwatch", "[TYPE]", "Stop watching a type, and free its cache", watched, unwatch),
    command("index", "SPEC", "Add an index: KEY, annotation:KEY, field:PATH, owner", specs, index),
    command("unindex", "[SPEC]", "Drop an index", indexes, unindex),
    command("handler", "MODEL", "Add or retune a model: name=audit,delay=10ms", models, handler),
    command("unhandler", "[NAME]", "Remove a model", listeners, unhandler),
    command("controller", "MODEL", "Add or retune a model: name=web,workers=2,delay=50ms", nothing, controller),
    command("uncontroller", "[NAME]", "Remove a model controller", controllers, uncontroller),
    command("resync", "[PERIOD]", "Set the listener's period, or resync it now", periods, resync),
    command("verify", "", "Compare the cache with the server", nothing, verify),
    command("memory", "", "Show where the cache's memory goes", nothing, memory),
    command("speed", "N|max", "Set how fast time runs in the demo or a replay", speeds, speed),
    command("restart", "", "Play a replay again, with the present indexes and models", nothing, |_, _| Ok(vec![Effect::Switch(Switch::Start)])),
    command("ns", "NAME", "Switch to a namespace, or to all", namespaces, namespace),
    command("ctx", "NAME", "Switch to a context", |app| app.about.contexts.clone(), context),
    command("theme", "NAME|FILE", "Switch the theme", |_| theme::BUILT_IN.map(|(name, _)| name.to_owned()).to_vec(), theme),
    command("save", "[FILE]", "Save the types, indexes, models and theme as a config", nothing, save),
    command("sim", "ACTION", "Change the demo's server: create, delete, storm, drop…", |_| sandbox::ACTIONS.map(|(name, _)| name.to_owned()).to_vec(), simulate),
    command("lesson", "NAME", "In a lesson, go to another", |_| learn::LESSONS.iter().map(|lesson| lesson.name.to_owned()).collect(), lesson),
    command("help", "", "Show the keys and commands", nothing, help),
    command("quit", "", "Quit", nothing, quit),
];

pub fn find(name: &str) -> Option<&'static Command> {
    let name = match name {
        "q" | "q!" | "exit" => "quit",
        "namespace" => "ns",
        "context" => "ctx",
        name => name,
    };
    ALL.iter().find(|command| command.name == name)
}

/// Runs a line. A mistake is shown, and leaves everything running.
pub fn run(app: &mut App, line: &str) -> Vec<Effect> {
    let (name, argument) = line.trim().split_once(' ').map_or((line.trim(), ""), |(name, rest)| (name, rest.trim()));
    let view = View::named(name);
    let outcome = match (find(name), view) {
        _ if name.is_empty() => Ok(Vec::new()),
        (Some(command), _) if argument.is_empty() && command.argument.starts_with(char::is_alphabetic) => {
            Err(anyhow!("usage: :{} {}. {}", command.name, command.argument, command.help))
        }
        (Some(command), _) => (command.run)(app, argument),
        (None, Some(view)) => {
            app.go(view);
            Ok(Vec::new())
        }
        (None, None) => match did_you_mean(name, ALL.iter().map(|command| command.name)) {
            hint if argument.is_empty() => Ok(vec![Effect::Watch(name.to_owned(), hint)]),
            hint => Err(anyhow!("there is no command \"{name}\"{hint}")),
        },
    };
    outcome.unwrap_or_else(|error| {
        app.tell(Role::Bad, format!("{error:#}"));
        Vec::new()
    })
}

/// The name of the watched informer that `resource` means; the selected one for none.
fn informer(app: &App, resource: Option<&str>) -> Result<String> {
    let Some(name) = resource.filter(|name| !name.is_empty()) else {
        return Ok(app.informer().context(app.no_informer())?.name.clone());
    };
    let hint = did_you_mean(name, app.snapshot.informers.iter().map(|informer| informer.name.as_str()));
    Ok(app.informer_named(name).with_context(|| format!("{name} is not being watched{hint}"))?.name.clone())
}

fn nothing(_: &App) -> Vec<String> {
    Vec::new()
}

fn watched(app: &App) -> Vec<String> {
    app.snapshot.informers.iter().map(|informer| informer.name.clone()).collect()
}

fn specs(_: &App) -> Vec<String> {
    let fields = ["field:spec.nodeName", "field:status.phase", "field:spec.containers[*].image"];
    ["label:", "annotation:", "field:", "owner"].into_iter().chain(fields).map(str::to_owned).collect()
}

fn indexes(app: &App) -> Vec<String> {
    app.informer()
        .iter()
        .flat_map(|informer| informer.store.indexes.iter().skip(1))
        .map(|index| index.name.clone())
        .collect()
}

fn models(app: &App) -> Vec<String> {
    app.informer()
        .iter()
        .flat_map(|informer| &informer.listeners)
        .filter_map(|listener| listener.model.clone())
        .collect()
}

fn listeners(app: &App) -> Vec<String> {
    app.informer().iter().flat_map(|informer| &informer.listeners).map(|listener| listener.name.clone()).collect()
}

fn periods(_: &App) -> Vec<String> {
    ["5s", "30s", "10m", "off", "now"].map(str::to_owned).to_vec()
}

fn namespaces(app: &App) -> Vec<String> {
    ["all".to_owned()].into_iter().chain(app.namespaces.iter().cloned()).collect()
}

fn watch(_: &mut App, types: &str) -> Result<Vec<Effect>> {
    Ok(vec![Effect::Watch(types.to_owned(), String::new())])
}

fn unwatch(app: &mut App, name: &str) -> Result<Vec<Effect>> {
    Ok(vec![Effect::Unwatch(informer(app, Some(name))?)])
}

pub fn index(app: &mut App, spec: &str) -> Result<Vec<Effect>> {
    let ForType { resource, value: Spec(spec) } = spec.parse()?;
    let informer = informer(app, resource.as_deref())?;
    Ok(vec![Effect::Order(informer, Order::AddIndex(spec.clone()), Some((View::Indexes, spec)))])
}

pub fn unindex(app: &mut App, spec: &str) -> Result<Vec<Effect>> {
    let selected = app.row(PaneId::Indexes).filter(|_| app.view == View::Indexes).map(|row| row.id.clone());
    let (resource, name) = match spec {
        "" => (None, selected.context("name the index, as in :unindex label:app")?),
        spec => spec.parse().map(|ForType { resource, value }: ForType<String>| (resource, value))?,
    };
    Ok(vec![Effect::Order(informer(app, resource.as_deref())?, Order::DropIndex(name), None)])
}

fn handler(app: &mut App, model: &str) -> Result<Vec<Effect>> {
    let model: HandlerModel = model.parse()?;
    let show = (View::Listeners, model.name().unwrap_or("model").to_owned());
    Ok(vec![Effect::Order(informer(app, model.resource())?, Order::SetHandler(model.to_string()), Some(show))])
}

fn controllers(app: &App) -> Vec<String> {
    app.snapshot.controllers.iter().filter(|one| one.model.is_some()).map(|one| one.name.clone()).collect()
}

/// The primary type of the controller of this name.
fn primary<'a>(app: &'a App, name: &str) -> Option<&'a str> {
    app.snapshot.controllers.iter().find(|one| one.name == name)?.primary()
}

fn controller(app: &mut App, model: &str) -> Result<Vec<Effect>> {
    let model: ControllerModel = model.parse()?;
    let informer = informer(app, model.resource().or_else(|| primary(app, model.name()?)))?;
    let show = (View::Controllers, model.name().unwrap_or(&informer).to_owned());
    Ok(vec![Effect::Order(informer, Order::SetController(model.to_string()), Some(show))])
}

fn uncontroller(app: &mut App, name: &str) -> Result<Vec<Effect>> {
    let selected = app.controller().filter(|_| app.view == View::Controllers).map(|one| one.name.as_str());
    let name =
        Some(name).filter(|name| !name.is_empty()).or(selected).context("name the model, as in :uncontroller web")?;
    Ok(vec![Effect::Order(informer(app, primary(app, name))?, Order::RemoveController(name.to_owned()), None)])
}

pub fn unhandler(app: &mut App, name: &str) -> Result<Vec<Effect>> {
    let selected = app.listener().filter(|_| app.view == View::Listeners).map(|listener| listener.name.as_str());
    let name =
        Some(name).filter(|name| !name.is_empty()).or(selected).context("name the model, as in :unhandler audit")?;
    Ok(vec![Effect::Order(informer(app, None)?, Order::RemoveHandler(name.to_owned()), None)])
}

/// In a view of listeners it is for the selected one, and elsewhere for all of the type's.
pub fn resync(app: &mut App, period: &str) -> Result<Vec<Effect>> {
    let (resource, period) = match period {
        "" | "now" => (None, None),
        period => period.parse().map(|ForType { resource, value: Period(period) }| (resource, Some(period)))?,
    };
    let informer = informer(app, resource.as_deref())?;
    let selected = app.listener().filter(|_| resource.is_none() && matches!(app.view, View::Resync | View::Listeners));
    let all = app.snapshot.informer(&informer).into_iter().flat_map(|informer| &informer.listeners);
    let names: Vec<String> =
        all.filter(|one| selected.is_none_or(|s| s.name == one.name)).map(|one| one.name.clone()).collect();
    if names.is_empty() {
        bail!("{informer} has no listener to resync; add one with :handler name=audit");
    }
    let order = |name: String| period.map_or(Order::ResyncNow(name.clone()), |period| Order::SetResync(name, period));
    Ok(names.into_iter().map(|name| Effect::Order(informer.clone(), order(name), None)).collect())
}

fn verify(app: &mut App, _: &str) -> Result<Vec<Effect>> {
    let name = informer(app, None)?;
    let reader =
        Reader::of(&name, format!("{name} · the cache beside the server"), Syntax::Prose, Document::Verification);
    app.overlays.push(Overlay::Reader(reader));
    Ok(Vec::new())
}

fn memory(app: &mut App, _: &str) -> Result<Vec<Effect>> {
    informer(app, None)?;
    app.overlays = vec![Overlay::Memory];
    Ok(Vec::new())
}

fn speeds(_: &App) -> Vec<String> {
    ["0.1", "1", "10", "max"].map(str::to_owned).to_vec()
}

fn speed(app: &mut App, speed: &str) -> Result<Vec<Effect>> {
    let time = app.about.time.as_ref().context("only the demo and a replay have a speed")?;
    time.set_speed(speed.parse().map_err(|problem: String| anyhow!(problem))?);
    Ok(Vec::new())
}

fn namespace(_: &mut App, name: &str) -> Result<Vec<Effect>> {
    let name = Some(name).filter(|name| !["all", "-A", "*"].contains(name));
    Ok(vec![Effect::Switch(Switch::Namespace(
        name.map(cli::namespace).transpose().map_err(|problem| anyhow!(problem))?,
    ))])
}

fn context(app: &mut App, name: &str) -> Result<Vec<Effect>> {
    app.tell(Role::Muted, format!("connecting to {name}…"));
    Ok(vec![Effect::Switch(Switch::Context(name.to_owned()))])
}

fn theme(app: &mut App, name: &str) -> Result<Vec<Effect>> {
    app.theme = Theme::load(config::expand(name).to_str())?;
    app.tell(Role::Muted, format!("theme {name}"));
    Ok(Vec::new())
}

fn save(app: &mut App, path: &str) -> Result<Vec<Effect>> {
    if ["attached", "lesson"].contains(&app.about.kind) {
        bail!("this set-up is not ours to save: it comes with the source");
    }
    if path.is_empty() && app.about.kind != "cluster" {
        bail!("name a file, as in :save {}.yaml; the usual one is for your cluster", app.about.kind);
    }
    let path = if path.is_empty() { config::usual_path().context("name the file")? } else { config::expand(path) };
    Ok(save_to(app, path, false))
}

pub fn save_to(app: &App, path: std::path::PathBuf, replace: bool) -> Vec<Effect> {
    vec![Effect::Save { path, replace, theme: app.theme.name.clone(), ascii: app.ascii }]
}

fn simulate(app: &mut App, line: &str) -> Result<Vec<Effect>> {
    let selected = app.row(app.active()).and_then(|row| row.key.clone());
    let resource = app.informer().context(app.no_informer())?.scope.resource.to_string();
    Ok(vec![Effect::Simulate { resource, selected, line: line.to_owned() }])
}

fn lesson(app: &mut App, name: &str) -> Result<Vec<Effect>> {
    app.place().context("lessons start with: kinformer-tui learn")?;
    Ok(vec![Effect::Lesson(learn::Place::start_of(learn::find(name).map_err(|problem| anyhow!(problem))?))])
}

fn help(app: &mut App, _: &str) -> Result<Vec<Effect>> {
    app.overlays.push(Overlay::Reader(Reader::help()));
    Ok(Vec::new())
}

fn quit(app: &mut App, _: &str) -> Result<Vec<Effect>> {
    app.quit = true;
    Ok(Vec::new())
}
