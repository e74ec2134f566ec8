//! What the Listeners and Controllers views show of a profile: how busy the selected row is, and its steps.

use std::time::Duration;

use kinformer::inspect::{Step, TimeProfile};

use crate::explorer::draw::canvas::{Line, fact, spans};
use crate::explorer::state::flame::Flame;
use crate::explorer::state::view::Effects;
use crate::explorer::state::{App, Overlay};
use crate::explorer::update::actions;
use crate::term::phrases;
use crate::term::text::{cut, percent, plural, width};
use crate::term::theme::Role;

pub const HINT: &str = "enter shows a flame graph";

/// At most `height` lines. `each` is how long one piece of work takes, with its name.
pub fn lines(profile: Option<&TimeProfile>, each: Option<(Duration, &str)>, height: usize, room: u16) -> Vec<Line> {
    let Some(profile) = profile else { return vec![fact("time", Role::Muted, phrases::NO_PROFILE)] };
    let mut lines = vec![fact("time", Role::Text, phrases::pace(profile, each))];
    let mut steps = profile.steps();
    let shown = height.saturating_sub(1);
    let rest = steps.split_off(if steps.len() > shown && shown > 3 { shown - 1 } else { shown.min(steps.len()) });
    let widest = |text: fn(&Step) -> String| steps.iter().map(|step| width(&text(step))).max().unwrap_or(0);
    let positions = widest(|step| step.position().unwrap_or_default());
    let functions =
        widest(|step| step.function().to_owned()).min(usize::from(room).saturating_sub(positions + 32).max(16));
    for step in &steps {
        let (function, position) = (cut(step.function(), functions), step.position().unwrap_or_default());
        lines.push(spans![
            Strong: format!("{:>9}  ", percent(step.share)),
            Accent: format!("{function:functions$}  "),
            Muted: format!("{position:positions$}  "),
            Text: step.doing(),
        ]);
    }
    if !rest.is_empty() && shown > 3 {
        let share = percent(rest.iter().map(|step| step.share).sum());
        lines.push(spans![Muted: format!("{share:>9}  in {}", plural(rest.len(), "smaller step"))]);
    }
    lines
}

/// What Enter does on a row: it opens the flame graph if there is a profile, and else goes to the next table.
pub fn open(app: &mut App, subject: Option<(&'static str, String)>) -> Effects {
    let flame = subject.map(|subject| Flame::open(subject, &app.snapshot));
    match flame.filter(|flame| flame.profile(&app.snapshot).is_some()) {
        Some(flame) => app.overlays.push(Overlay::Flame(flame)),
        None => return actions::descend(app),
    }
    actions::done()
}
