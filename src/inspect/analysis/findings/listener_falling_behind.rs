//! `listener-falling-behind`: events come faster than a handler takes them.

use std::time::Duration;

use super::{Case, handler_stuck, recent, steady_growth};
use crate::informer::{ListenerStats, MOST_BACKLOG_BYTES, Policy};
use crate::inspect::api::words::{bytes, count, percent, rate, time};
use crate::inspect::api::{Finding, Stage, UpdateMix};

const ID: &str = "listener-falling-behind";
/// A backlog that is younger than this is no problem, however it moves.
const LEAST_AGE: Duration = Duration::from_millis(250);
/// Below this many events a second, the time until the limit is not worth a guess.
const LEAST_GROWTH: f64 = 0.05;
/// A limit that is further away than this, in seconds, is as good as none.
const FARTHEST_LIMIT: f64 = 365.0 * 86_400.0;

/// Events a second.
struct Pace {
    coming: f64,
    going: f64,
    growth: f64,
}

pub(super) fn check(case: &Case<'_>, listener: &ListenerStats) -> Option<Finding> {
    let oldest = listener.oldest.filter(|age| *age >= LEAST_AGE)?;
    let is_bounded = listener.policy == Policy::Coalesce || listener.overflowed;
    if is_bounded || handler_stuck::check(case, listener).is_some() {
        return None;
    }
    let pace = losing_pace(listener, case.is_up(ID, &listener.name))?;
    let advice = advice(listener, &pace, &case.informer.updates);
    Some(Finding::new(ID, Stage::Handler, &listener.name, message(case, listener, &pace, oldest), &advice))
}

/// The listener's pace, if it loses ground or, once the finding is up, gains none.
fn losing_pace(listener: &ListenerStats, is_up: bool) -> Option<Pace> {
    let steady = steady_growth(&listener.trend).filter(|_| listener.backlog >= listener.initial + 3);
    let seconds = steady.map_or(5, |growth| growth.seconds);
    let mean = |history: &[u64]| recent(history, seconds) as f64 / seconds.min(history.len()).max(1) as f64;
    let coming = mean(&listener.received.history);
    let going = mean(&listener.handled.history);
    // Changes also pile up behind a first list, but then more goes out than comes in.
    let is_losing = steady.is_some() && coming > going;
    let is_not_gaining = is_up && coming > going * 0.9;
    let growth = steady.map_or(coming - going, |growth| growth.per_second);
    (is_losing || is_not_gaining).then_some(Pace { coming, going, growth })
}

fn message(case: &Case<'_>, listener: &ListenerStats, pace: &Pace, oldest: Duration) -> String {
    let go = case.informer.go.as_ref().and_then(|go| go.listener(&listener.name));
    let doing = match go {
        _ if listener.paused => "is paused".to_owned(),
        Some(_) if listener.handled.history.is_empty() => "is busy with a batch".to_owned(),
        _ => format!("handles {}", rate(pace.going)),
    };
    let size = if go.is_some() { String::new() } else { format!(" ({})", bytes(listener.backlog_bytes)) };
    let least = if go.is_some_and(|go| go.is_older) { "at least " } else { "" };
    let mut message = format!(
        "{} {doing} but receives {}: {} waiting{size}, the oldest for {least}{}.",
        listener.label(),
        rate(pace.coming),
        count(listener.backlog),
        time(oldest),
    );
    let changes = listener.backlog.saturating_sub(listener.initial);
    let each = listener.backlog_bytes / changes.max(1);
    let (most, limit) = match MOST_BACKLOG_BYTES.checked_div(each).filter(|most| *most < listener.limit) {
        Some(most) if go.is_none() && listener.limit < usize::MAX => (most, bytes(MOST_BACKLOG_BYTES)),
        _ => (listener.limit, count(listener.limit)),
    };
    let room = most.saturating_sub(changes);
    let seconds_left = room as f64 / pace.growth;
    if pace.growth > LEAST_GROWTH && seconds_left < FARTHEST_LIMIT {
        let left = time(Duration::from_secs_f64(seconds_left));
        message += &format!(" At +{} it reaches its limit of {limit} in {left}.", rate(pace.growth));
    }
    message
}

fn advice(listener: &ListenerStats, pace: &Pace, updates: &UpdateMix) -> String {
    let budget = time(Duration::from_secs_f64(1.0 / pace.coming));
    let took = listener.handler_time.map(|took| format!("; it takes {}", time(took.mean))).unwrap_or_default();
    let mut advice = format!("To keep up with this rate, the handler may take {budget} an event{took}.");
    let droppable = [
        (updates.status_only, "status only", "generation"),
        (updates.metadata_only, "metadata only", "generation"),
        (updates.version_only, "version only", "generation"),
        (updates.resync, "resyncs", "version"),
        (updates.relist, "relists", "version"),
    ];
    let all = updates.spec + updates.unseen + droppable.iter().map(|(number, ..)| number).sum::<f64>();
    if let Some((number, kind, filter)) = droppable.into_iter().find(|(number, ..)| number / all >= 0.5) {
        advice += &format!(" {} of updates are {kind}, which a {filter} filter drops.", percent(number / all));
    }
    advice + " Filter first, coalesce, or put the key on a workqueue."
}
