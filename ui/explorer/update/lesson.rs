//! Moving through a lesson.

use crate::explorer::state::App;
use crate::explorer::state::effect::Effect;
use crate::learn::{LessonPosition, Step};

impl App {
    /// Goes on: to the next step's question or, with or without an answer, past it.
    pub(super) fn advance(&mut self, answer: Option<char>) -> Vec<Effect> {
        let Some(next) = self.place().map(LessonPosition::next) else { return Vec::new() };
        let offered = self.question().map_or(0, |question| question.choices.len());
        if answer.is_some_and(|answer| !('a'..).take(offered).any(|choice| choice == answer)) {
            return Vec::new();
        } else if !self.progress.asking && next.step().is_some_and(|step| step.ask.is_some()) {
            self.progress.asking = true;
            return Vec::new();
        }
        self.progress.answer = answer;
        vec![Effect::Lesson(next)]
    }

    pub(super) fn retreat(&mut self) -> Vec<Effect> {
        self.progress.answer = None;
        let was_asking = std::mem::take(&mut self.progress.asking);
        self.place().filter(|_| !was_asking).map(|place| Effect::Lesson(place.back())).into_iter().collect()
    }

    /// Shows what the step is about.
    pub(super) fn enter_step(&mut self) {
        let step = self.place().and_then(LessonPosition::step);
        self.stage = step.and_then(|step| step.stage);
        let (name, row) = step.map_or(("pipeline", ""), Step::view_and_row);
        self.reveal(self.view_named(name).unwrap_or(self.views[0]), row.to_owned());
    }
}
