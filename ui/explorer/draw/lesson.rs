//! The lesson's panel: beside the view where there is room, and else below it.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;

use super::canvas::{Canvas, Line, columns, rows, spans, wrapped};
use crate::learn::LessonPosition;
use crate::term::theme::Role;

const BESIDE: u16 = 140;
const WIDTH: u16 = 50;

impl Canvas<'_> {
    /// Returns the room that is left for the view.
    pub fn lesson(&mut self, area: Rect, place: LessonPosition) -> Rect {
        let beside = area.width >= BESIDE;
        let mut lines = self.words(place, if beside { WIDTH } else { area.width } - 4, beside);
        let mut verdict = self.verdict(place);
        if beside && !verdict.is_empty() {
            lines.splice(..0, std::mem::take(&mut verdict).into_iter().map(|piece| vec![piece]).chain([Vec::new()]));
        }
        let trail =
            self.app.progress.trail.iter().map(|(stage, words)| {
                (if Some(*stage) == self.app.stage { Role::Selection } else { Role::Text }, words)
            });
        let follow = place.lesson.followed();
        if beside {
            lines.extend([Vec::new(), spans![Heading: format!("FOLLOWING {follow}")]]);
            lines.extend(
                trail
                    .enumerate()
                    .map(|(at, (role, words))| spans![Border: if at == 0 { "  " } else { "▶ " }, (role): words]),
            );
        } else {
            let trail = trail
                .enumerate()
                .flat_map(|(at, (role, words))| spans![Border: if at == 0 { " " } else { " ▶ " }, (role): words]);
            lines.push(spans![Accent: follow].into_iter().chain(trail).collect());
        }
        let [view, panel] = if beside {
            columns(area, [Fill(1), Length(WIDTH)])
        } else {
            rows(area, [Fill(1), Length(lines.len() as u16 + 2)])
        };
        let title = match self.app.question() {
            _ if place.is_free() => "Free play".to_owned(),
            Some(_) => "Predict".to_owned(),
            None => format!("Step {} of {}", place.step + 1, place.lesson.steps.len()),
        };
        let inner = self.frame(panel, spans![Accent: title], verdict, true);
        self.lines(inner, lines);
        view
    }

    fn words(&self, place: LessonPosition, room: u16, airy: bool) -> Vec<Line> {
        const FREE: &str = "Time runs now, so try things. x changes objects on the server, :handler and :index add to the pipeline, and e explains.";
        let paragraphs = match (self.app.question(), place.step()) {
            (Some(question), _) => {
                let choices = ('a'..)
                    .zip(&question.choices)
                    .map(|(key, choice)| spans![Accent: format!(" {key}  "), Text: choice]);
                vec![wrapped(Role::Strong, &question.text, room), choices.collect()]
            }
            (None, Some(step)) => {
                let in_go = step.go.iter().map(|go| wrapped(Role::Muted, &format!("In Go: {go}"), room));
                [wrapped(Role::Text, &step.say, room)].into_iter().chain(in_go).collect()
            }
            (None, None) => vec![wrapped(Role::Text, FREE, room), wrapped(Role::Muted, &place.what_follows(), room)],
        };
        if airy { paragraphs.join(&Vec::new()) } else { paragraphs.concat() }
    }

    fn verdict(&self, place: LessonPosition) -> Line {
        let Some(question) = place.step().and_then(|step| step.ask.as_ref()).filter(|_| !self.app.progress.asking)
        else {
            return Vec::new();
        };
        let right = &question.choices[question.right() as usize - 'a' as usize];
        match self.app.progress.answer {
            Some(answer) if answer == question.right() => spans![Good: "Right: ", Text: right],
            Some(_) => spans![Warning: "Not quite. The answer: ", Text: right],
            None => spans![Muted: "The answer: ", Text: right],
        }
    }
}
