//! All that a lesson's script can do. None of it runs a command, writes a file or reaches a cluster.

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail, ensure};
use kinformer::inspect::{Command, ControllerModel, HandlerModel};
use kinformer::{Index, Predicate, parse_duration};

use super::reconcilers::Behaviour;
use crate::demo::sandbox::STORM_SECONDS;
use kinformer::did_you_mean;

/// The listener that every lesson has.
pub(super) const HANDLER: &str = "handler";

/// Each action as it is written. What is in square brackets can be left out.
pub(super) const FORMS: [&str; 27] = [
    "start",
    "wait DURATION",
    "pause",
    "step",
    "resume",
    "index SPEC",
    "resync DURATION",
    "handler MODEL",
    "controller MODEL",
    "create POD",
    "change POD",
    "spec POD",
    "status POD",
    "label POD KEY=VALUE",
    "update POD",
    "delete POD",
    "storm RATE",
    "elsewhere",
    "bookmark",
    "drop",
    "freeze",
    "expire",
    "manage",
    "signal",
    "keep NAME KEY=VALUE",
    "stamp NAME [FILTER]",
    "reread NAME",
];

pub(super) enum StepAction {
    Start,
    Wait(Duration),
    Inspect(Command),
    Handler(HandlerModel),
    Create(String),
    /// One of the demo's actions on a pod.
    OnPod {
        verb: String,
        pod: String,
    },
    /// One of the demo's actions on the watches.
    OnWatches(String),
    /// Without a value, the label is removed.
    Label {
        pod: String,
        key: String,
        value: Option<String>,
    },
    /// Reads the pod from the cache, and writes it back with a change.
    Update(String),
    /// With its updates a second.
    Storm(usize),
    /// A write to a type that is not watched.
    Elsewhere,
    Run {
        name: String,
        reconciler: Behaviour,
        filter: Predicate,
    },
    Signal,
}

impl FromStr for StepAction {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self> {
        let (verb, rest) = first_word(line);
        ensure!(!verb.contains('='), "there is no action \"{verb}\"; an action with a comma needs quotes");
        let verbs = FORMS.map(|form| first_word(form).0);
        let form = FORMS.iter().find(|form| first_word(form).0 == verb);
        let form = form.with_context(|| unknown("action", verb, &verbs))?;
        let needed = form.split(' ').skip(1).filter(|word| !word.starts_with('[')).count();
        let given = rest.split_whitespace().count();
        let is_open_ended = ["MODEL", "SPEC", "]"].iter().any(|end| form.ends_with(end));
        ensure!(given == needed || (given > needed && is_open_ended), "expected \"{form}\"");
        Self::of(verb, rest)
    }
}

impl StepAction {
    fn of(verb: &str, rest: &str) -> Result<Self> {
        let (name, more) = first_word(rest);
        let name = name.to_owned();
        Ok(match verb {
            "start" => Self::Start,
            "wait" => Self::Wait(parse_duration(rest)?),
            "pause" | "resume" => Self::Inspect(Command::PauseQueue(verb == "pause")),
            "step" => Self::Inspect(Command::StepQueue),
            "index" => {
                rest.parse::<Index>()?;
                Self::Inspect(Command::AddIndex(rest.to_owned()))
            }
            "resync" => Self::Inspect(Command::SetResync(HANDLER.to_owned(), parse_duration(rest)?)),
            "handler" => Self::Handler(harmless(rest.parse()?)?),
            "controller" => Self::Inspect(Command::SetController(rest.parse::<ControllerModel>()?.to_string())),
            "create" => Self::Create(name),
            "change" | "spec" | "status" | "delete" => Self::OnPod { verb: verb.to_owned(), pod: name },
            "label" => match more.strip_suffix('-').filter(|key| !key.contains('=')) {
                Some(key) => Self::Label { pod: name, key: key.to_owned(), value: None },
                None => label(more).map(|(key, value)| Self::Label { pod: name, key, value: Some(value) })?,
            },
            "update" => Self::Update(name),
            "storm" => {
                let rate = rest.parse().ok().filter(|rate| (1..=2000).contains(rate));
                Self::Storm(rate.context("expected the updates a second, as a plain number from 1 to 2000")?)
            }
            "elsewhere" => Self::Elsewhere,
            "bookmark" | "drop" | "freeze" | "expire" => Self::OnWatches(verb.to_owned()),
            "signal" => Self::Signal,
            "manage" => Self::run("pods".to_owned(), Behaviour::Idle),
            "keep" => label(more).map(|(key, value)| Self::run(name, Behaviour::Keep { key, value }))?,
            "stamp" if more.is_empty() => Self::run(name, Behaviour::Stamp),
            "stamp" => Self::Run { name, reconciler: Behaviour::Stamp, filter: more.parse()? },
            "reread" => Self::run(name, Behaviour::Reread),
            _ => bail!("{verb} has a form, but no meaning"),
        })
    }

    fn run(name: String, reconciler: Behaviour) -> Self {
        Self::Run { name, reconciler, filter: Predicate::always() }
    }

    pub fn new_pod(&self) -> Option<&str> {
        if let Self::Create(pod) = self { Some(pod) } else { None }
    }

    pub fn new_handler(&self) -> Option<&str> {
        if let Self::Handler(model) = self { model.name() } else { None }
    }

    pub fn time(&self) -> Duration {
        if let Self::Wait(time) = self { *time } else { Duration::ZERO }
    }

    pub fn storm_updates(&self) -> usize {
        if let Self::Storm(rate) = self { rate * STORM_SECONDS } else { 0 }
    }
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

fn label(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).context("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

fn harmless(model: HandlerModel) -> Result<HandlerModel> {
    // However it was typed, a model is written back as key=value,key=value.
    let has_exec = model.to_string().split(',').any(|setting| setting.starts_with("exec="));
    ensure!(!has_exec, "a lesson cannot run a command, so its handlers have no exec");
    Ok(model)
}

/// That there is no such thing, with the nearest name or else all of them.
pub(super) fn unknown(what: &str, name: &str, known: &[&str]) -> String {
    let hint = match did_you_mean(name, known.iter().copied()) {
        hint if hint.is_empty() && !known.is_empty() => format!("; there are {}", known.join(", ")),
        hint => hint,
    };
    format!("there is no {what} \"{name}\"{hint}")
}
