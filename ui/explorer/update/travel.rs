//! The keys and commands that move in time.

use anyhow::{Context, anyhow};
use kinformer::inspect::{Document, InspectError};

use super::actions::{self, done};
use crate::explorer::state::App;
use crate::explorer::state::effect::{Effect, Sight};
use crate::explorer::state::view::{Effects, Press};
use crate::session::travel::Goal;
use crate::term::theme::Role;

/// A leap is this part of the timeline, and at least this long.
const LEAPS: u64 = 20;
const SHORTEST_LEAP: u64 = 10;

impl App {
    pub fn travel(&mut self, goal: Goal) -> Vec<Effect> {
        // One move at a time, since each starts from where the last has ended. Of those that wait, the newest counts.
        if std::mem::replace(&mut self.travelling, true) {
            self.next_goal = Some(goal);
            return Vec::new();
        }
        self.frozen = false;
        vec![Effect::Travel(goal)]
    }

    pub(super) fn arrive(&mut self, sight: Result<Box<Sight>, InspectError>, failure: Option<String>) -> Vec<Effect> {
        self.travelling = false;
        self.changes_made += 1;
        self.take_sight_or_outage(sight);
        failure.into_iter().for_each(|failure| self.tell(Role::Bad, failure));
        if let Some(pager) = self.pager_mut() {
            pager.due |= matches!(pager.origin, Some((_, Document::History(_))));
        }
        let table = self.active();
        if let Some(key) = self.followed.clone().filter(|_| self.list(table).is_some_and(|list| list.is_of_objects())) {
            self.pane_mut(table).select(key);
        }
        self.next_goal.take().map(|goal| self.travel(goal)).unwrap_or_default()
    }
}

pub fn step(app: &mut App, press: Press) -> Effects {
    Ok(app.travel(Goal::By(press.direction() as i64)))
}

pub fn leap(app: &mut App, press: Press) -> Effects {
    let shown = app.timeline.as_ref().map(|timeline| timeline.span.end - timeline.span.start);
    let length = shown.or(app.about.length).unwrap_or_default();
    let seconds = (length.as_secs() / LEAPS).max(SHORTEST_LEAP) as i64;
    Ok(app.travel(Goal::By(seconds * press.direction() as i64)))
}

pub fn to_a_change(app: &mut App, press: Press) -> Effects {
    let is_gone = |key: &String| {
        app.pager().is_none() && app.timeline.is_some() && actions::selected_key(app).as_ref() != Some(key)
    };
    let key = app
        .followed
        .clone()
        .filter(is_gone)
        .or_else(|| actions::selected_key(app))
        .context("select an object first")?;
    let informer = (app.active().informer)(app).unwrap_or(&app.selected).to_owned();
    app.followed = Some(key.clone());
    Ok(app.travel(Goal::Change { informer, key, is_forwards: press.direction() > 0 }))
}

pub fn to_the_present(app: &mut App, _: Press) -> Effects {
    app.followed = None;
    if app.timeline.is_none() && !app.travelling {
        done()
    } else {
        Ok(app.travel(Goal::Present { shows_timeline: false }))
    }
}

pub fn at(app: &mut App, time: &str) -> Effects {
    let goal = match time {
        "" => Goal::Present { shows_timeline: true },
        "now" => Goal::Present { shows_timeline: false },
        time => Goal::At(time.parse().map_err(|problem: String| anyhow!(problem))?),
    };
    Ok(app.travel(goal))
}
