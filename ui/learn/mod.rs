//! Lessons: each file of lessons/ is a script for the real library on the simulator, with words and claims.

mod classroom;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use kinformer::did_you_mean;
use serde::Deserialize;

pub use classroom::{Classroom, Trail, play};

macro_rules! lessons {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../lessons/", $name, ".yaml")))),*] };
}

pub static LESSONS: LazyLock<Vec<Lesson>> = LazyLock::new(|| {
    let files = lessons![
        "list-watch",
        "delta-queue",
        "indexes",
        "listeners",
        "slow-handler",
        "resync",
        "dropped-watch",
        "workqueue"
    ];
    let parse = |(name, text)| Lesson { name, ..crate::yaml::parse(text, name).expect("a test plays every lesson") };
    files.into_iter().map(parse).collect()
});

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lesson {
    #[serde(skip)]
    pub name: &'static str,
    pub title: String,
    /// The pod that is followed from the server to the handler.
    pub follow: String,
    pub steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// It starts a new world, with these flags.
    fresh: Option<String>,
    /// It is put before the step is played.
    pub ask: Option<Question>,
    #[serde(default, rename = "do")]
    script: Vec<String>,
    /// A view's name and, after a space, the row to select.
    pub view: String,
    pub stage: Stage,
    pub say: String,
    /// What client-go calls it.
    pub go: String,
    /// What `say` claims, as paths into the pipeline's state with their values.
    #[cfg_attr(not(test), expect(dead_code, reason = "the tests check them"))]
    claims: BTreeMap<String, serde_json::Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub text: String,
    pub choices: Vec<String>,
    /// `a`, `b` or `c`.
    pub right: char,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Server,
    Reflector,
    Queue,
    Cache,
    Listeners,
    Workqueue,
}

/// A step of a lesson. One past the last is free play.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub lesson: usize,
    pub step: usize,
}

impl Place {
    pub fn start_of(lesson: usize) -> Self {
        Self { lesson: lesson % LESSONS.len(), step: 0 }
    }

    pub fn lesson(self) -> &'static Lesson {
        &LESSONS[self.lesson]
    }

    pub fn step(self) -> Option<&'static Step> {
        self.lesson().steps.get(self.step)
    }

    pub fn is_free(self) -> bool {
        self.step().is_none()
    }

    pub fn next(self) -> Self {
        if self.is_free() { Self::start_of(self.lesson + 1) } else { Self { step: self.step + 1, ..self } }
    }

    pub fn back(self) -> Self {
        Self { step: self.step.saturating_sub(1), ..self }
    }
}

/// A lesson by its name or its number.
pub fn find(name: &str) -> Result<usize, String> {
    let names = || LESSONS.iter().map(|lesson| lesson.name);
    let found = names().zip(1..).position(|(known, number)| known == name || name.parse() == Ok(number));
    found.ok_or_else(|| {
        format!("the lessons are {}{}", names().collect::<Vec<_>>().join(", "), did_you_mean(name, names()))
    })
}
