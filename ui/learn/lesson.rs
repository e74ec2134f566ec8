//! The format of a lesson's file, and the mistakes that show without playing it. docs/lessons.md describes it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;

use super::action::{StepAction, unknown};
use crate::cli::Queue;
use crate::yaml::{self, Checked};

/// The pods that every lesson starts with, and their `app` labels.
pub(super) const PODS: [(&str, &str); 3] = [("web-1", "web"), ("web-2", "web"), ("db-1", "db")];
pub const VIEWS: [&str; 10] =
    ["pipeline", "cache", "indexes", "queue", "listeners", "resync", "controllers", "findings", "activity", "overview"];
/// The views in which a step can select a row.
const VIEWS_WITH_ROWS: [&str; 3] = ["indexes", "listeners", "controllers"];

// Each step is reached by playing from the start, so all of a lesson has to be quick to play.
const MOST_STEPS: usize = 50;
const MOST_ACTIONS: usize = 500;
const MOST_TIME: Duration = Duration::from_secs(3600);
const MOST_STORM_UPDATES: usize = 20_000;
/// More would leave no room for the view at 80x24.
const MOST_CHARACTERS: usize = 700;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lesson {
    /// The name of one of ours, or the path of a user's.
    #[serde(skip)]
    pub name: String,
    /// The file's text, in which a mistake's line is looked up.
    #[serde(skip)]
    text: String,
    #[serde(rename = "version")]
    _version: Option<Checked<u32>>,
    pub title: String,
    /// The pod that is followed from the server to the handler.
    follow: Option<String>,
    /// The model handler that it is followed to, in place of the lesson's own.
    pub(super) listener: Option<String>,
    pub steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// It starts a new world, with this kind of delta queue.
    pub(super) fresh: Option<Queue>,
    /// It is put before the step is played.
    pub ask: Option<Quiz>,
    #[serde(default, rename = "do")]
    pub(super) script: Vec<Checked<StepAction>>,
    /// A view's name and, after a space, the row to select.
    pub view: Option<String>,
    pub stage: Option<DiagramStage>,
    pub say: String,
    /// What the same is called in Go.
    pub go: Option<String>,
    /// What `say` claims, as paths into the pipeline's state with their values.
    #[serde(default)]
    pub claims: BTreeMap<String, serde_json::Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quiz {
    pub text: String,
    pub choices: Vec<String>,
    /// `a`, `b` or `c`.
    right: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DiagramStage {
    Server,
    Reflector,
    Queue,
    Cache,
    Listeners,
    Workqueue,
}

impl PartialEq for Lesson {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Lesson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Lesson {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let text = kinformer::read_text_file(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&path.display().to_string(), &text)
    }

    pub(super) fn parse(name: &str, text: &str) -> Result<Self> {
        let lesson = Self { name: name.to_owned(), text: text.to_owned(), ..yaml::parse(text, name)? };
        lesson.check_the_whole()?;
        lesson.steps.iter().enumerate().try_for_each(|(at, step)| lesson.check_step(at, step))?;
        lesson.check_the_cost()?;
        Ok(lesson)
    }

    pub fn followed(&self) -> &str {
        self.follow.as_deref().unwrap_or(PODS[0].0)
    }

    /// A mistake in the value that these keys lead to.
    fn mistake(&self, keys: &[&str], problem: impl fmt::Display) -> anyhow::Error {
        anyhow!("{}:{}: {problem}", self.name, yaml::line_of(&self.text, keys).unwrap_or(1))
    }

    /// Likewise, with keys that start at a step.
    pub(super) fn mistake_in(&self, step: usize, keys: &[&str], problem: impl fmt::Display) -> anyhow::Error {
        self.mistake(&[&["steps", &step.to_string()], keys].concat(), format!("step {}: {problem}", step + 1))
    }

    fn actions(&self) -> impl Iterator<Item = &StepAction> {
        self.steps.iter().flat_map(|step| &step.script).map(|Checked(action)| action)
    }

    fn check_the_whole(&self) -> Result<()> {
        if self.title.is_empty() || self.steps.is_empty() {
            return Err(self.mistake(&[], "a lesson needs a title and steps"));
        }
        if self.steps.len() > MOST_STEPS {
            return Err(self.mistake(&["steps"], format!("a lesson has at most {MOST_STEPS} steps")));
        }
        let created = self.actions().filter_map(StepAction::new_pod);
        let pods: Vec<&str> = PODS.iter().map(|(name, _)| *name).chain(created).collect();
        if !pods.contains(&self.followed()) {
            return Err(self.mistake(&["follow"], unknown("pod", self.followed(), &pods)));
        }
        let handlers: Vec<&str> = self.actions().filter_map(StepAction::new_handler).collect();
        match self.listener.as_deref() {
            Some(name) if !handlers.contains(&name) => {
                Err(self.mistake(&["listener"], unknown("handler", name, &handlers)))
            }
            _ => Ok(()),
        }
    }

    fn check_step(&self, at: usize, step: &Step) -> Result<()> {
        let (view, row) = step.view_and_row();
        if !VIEWS.contains(&view) {
            return Err(self.mistake_in(at, &["view"], unknown("view", view, &VIEWS)));
        }
        if !row.is_empty() && !VIEWS_WITH_ROWS.contains(&view) {
            let problem = format!("a row can be selected only in {}", VIEWS_WITH_ROWS.join(", "));
            return Err(self.mistake_in(at, &["view"], problem));
        }
        let question = step.ask.iter().flat_map(|ask| ask.choices.iter().chain([&ask.text]));
        let answer = step.go.iter().chain([&step.say]);
        for (key, texts) in [("ask", Vec::from_iter(question)), ("say", Vec::from_iter(answer))] {
            if texts.iter().flat_map(|text| text.chars()).count() > MOST_CHARACTERS {
                let problem = format!("more than {MOST_CHARACTERS} characters do not fit a small screen");
                return Err(self.mistake_in(at, &[key], problem));
            }
        }
        let Some(ask) = &step.ask else { return Ok(()) };
        if at == 0 {
            return Err(self.mistake_in(at, &["ask"], "the first step cannot ask; put a step before it"));
        }
        if !(2..=3).contains(&ask.choices.len()) {
            return Err(self.mistake_in(at, &["ask", "choices"], "a question has two or three choices"));
        }
        let letters = &["a", "b", "c"][..ask.choices.len()];
        if !letters.contains(&ask.right.as_str()) {
            let problem = format!("right is the letter of a choice: one of {}", letters.join(", "));
            return Err(self.mistake_in(at, &["ask", "right"], problem));
        }
        Ok(())
    }

    fn check_the_cost(&self) -> Result<()> {
        let mut actions = 0;
        let mut time = Duration::ZERO;
        let mut updates = 0;
        for (at, step) in self.steps.iter().enumerate() {
            for (line, Checked(action)) in step.script.iter().enumerate() {
                actions += 1;
                time = time.saturating_add(action.time());
                updates += action.storm_updates();
                let limit = match () {
                    () if actions > MOST_ACTIONS => format!("has at most {MOST_ACTIONS} actions"),
                    () if time > MOST_TIME => "waits at most an hour in all".to_owned(),
                    () if updates > MOST_STORM_UPDATES => format!("has storms of at most {MOST_STORM_UPDATES} updates"),
                    () => continue,
                };
                return Err(self.mistake_in(at, &["do", &line.to_string()], format!("a lesson {limit}")));
            }
        }
        Ok(())
    }
}

impl Quiz {
    /// The letter of the right choice.
    pub fn right(&self) -> char {
        self.right.chars().next().unwrap_or('a')
    }
}

impl Step {
    pub fn view_and_row(&self) -> (&str, &str) {
        let wanted = self.view.as_deref().unwrap_or(VIEWS[0]);
        wanted.split_once(' ').unwrap_or((wanted, ""))
    }
}

impl yaml::Format for Lesson {
    const NEWEST_VERSION: u32 = 1;
}
