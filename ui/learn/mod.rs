//! Lessons: scripts for the real library on the simulator, with words and claims. Ours are the files of lessons/.

mod action;
mod claims;
mod classroom;
mod lesson;
mod reconcilers;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use kinformer::did_you_mean;
use kinformer::inspect::lesson_for;

pub use claims::{rehearse, wrong_claims};
pub use classroom::{Classroom, FollowedPod, play};
#[cfg(test)]
pub use lesson::VIEWS;
pub use lesson::{DiagramStage, Lesson, Quiz, Step};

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
        "workqueue",
        "own-write",
        "write-loop",
        "two-writers"
    ];
    files.into_iter().map(|(name, text)| Lesson::parse(name, text).expect("a test plays every lesson")).collect()
});

/// The command for the lesson that explains the finding with this id.
pub fn command_for(finding: &str) -> Option<String> {
    lesson_for(finding).map(|lesson| format!("kinformer-tui learn {lesson}"))
}

/// A step of a lesson. One past the last is free play.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LessonPosition {
    pub lesson: &'static Lesson,
    pub step: usize,
}

impl LessonPosition {
    pub fn start_of(lesson: &'static Lesson) -> Self {
        Self { lesson, step: 0 }
    }

    pub fn step(self) -> Option<&'static Step> {
        self.lesson.steps.get(self.step)
    }

    pub fn is_free(self) -> bool {
        self.step().is_none()
    }

    /// Where its lesson stands among ours. A user's own stands nowhere.
    fn position(self) -> Option<usize> {
        LESSONS.iter().position(|lesson| lesson == self.lesson)
    }

    /// After free play comes the next of our lessons, or a user's own once more.
    pub fn next(self) -> Self {
        if !self.is_free() {
            return Self { step: self.step + 1, ..self };
        }
        Self::start_of(self.position().map_or(self.lesson, |at| &LESSONS[(at + 1) % LESSONS.len()]))
    }

    /// Where [`Self::next`] leads from free play, as a sentence.
    pub fn what_follows(self) -> String {
        match self.position().map(|at| LESSONS.get(at + 1)) {
            Some(Some(next)) => format!("Next: {}", next.title),
            Some(None) => "That was the last lesson. n goes back to the first.".to_owned(),
            None => "n plays this lesson again.".to_owned(),
        }
    }

    pub fn back(self) -> Self {
        Self { step: self.step.saturating_sub(1), ..self }
    }

    fn title(self) -> String {
        match self.position() {
            Some(at) => format!("{} of {}: {}", at + 1, LESSONS.len(), self.lesson.title),
            None => self.lesson.title.clone(),
        }
    }
}

/// One of our lessons, by its name or its number.
pub fn find(name: &str) -> Result<&'static Lesson> {
    let found = LESSONS.iter().zip(1..).find(|(lesson, number)| lesson.name == name || name.parse() == Ok(*number));
    found.map(|(lesson, _)| lesson).ok_or_else(|| {
        let names: Vec<&str> = LESSONS.iter().map(|lesson| lesson.name.as_str()).collect();
        anyhow!("the lessons are {}{}", names.join(", "), did_you_mean(name, names.iter().copied()))
    })
}

/// One of our lessons, or else the one in the file of this name.
pub fn open(name: &Path) -> Result<&'static Lesson> {
    let text = name.to_string_lossy();
    match find(&text) {
        // A run of the program reads one file at most.
        Err(_) if text.contains(['.', '/']) || name.exists() => Ok(Box::leak(Box::new(Lesson::read(name)?))),
        found => found,
    }
}
