//! `listener-falling-behind`: events come faster than a handler takes them.

use std::time::Duration;

use super::case::{Case, ProgramCase};
use super::handler_stuck;
use super::handlers::OF_A_SLOW_HANDLER;
use super::measures::{recent, steady_growth};

use super::rule::{Check, FOR_RATES, Rule};
use crate::informer::{ListenerStats, MOST_BACKLOG_BYTES, Policy};
use crate::inspect::analysis::profiles::SlowCalls;
use crate::inspect::api::words::{bytes, count, function, percent, rate, time};
use crate::inspect::api::{Capability, Finding, Stage, UpdateMix};

const ID: &str = "listener-falling-behind";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "The backlog has grown steadily for 3, 9 or 30 s. Or client-go has logged slow calls",
    needs: &[Capability::Informers, Capability::Rates],
    needs_time: FOR_RATES,
    rank: super::reconcile_stuck::rank,
    explains: OF_A_SLOW_HANDLER,
    lesson: Some("slow-handler"),

    checks: &[Check::Listener(check), Check::Program(check_log)],
};

/// A backlog that is younger than this is no problem, however it moves.
const LEAST_AGE: Duration = Duration::from_millis(250);
/// Below this many events a second, the time until the limit is not worth a guess.
const LEAST_GROWTH: f64 = 0.05;
/// A limit that is further away than this, in seconds, is as good as none.
const FARTHEST_LIMIT: f64 = 365.0 * 86_400.0;

/// Events a second.
struct Throughput {
    coming: f64,
    going: f64,
    growth: f64,
}

pub(super) fn check(case: &Case<'_>, listener: &ListenerStats) -> Option<Finding> {
    let oldest = listener.oldest.filter(|age| *age >= LEAST_AGE)?;
    let is_bounded = listener.policy == Some(Policy::Coalesce) || listener.overflowed;
    if is_bounded || handler_stuck::check(case, listener).is_some() {
        return None;
    }
    let pace = losing_pace(listener, case.is_up(ID, &listener.name))?;
    let advice = advice(listener, &pace, case.informer.updates.as_ref());
    Some(Finding::new(ID, Stage::Handler, &listener.name, message(listener, &pace, oldest), &advice))
}

/// The listener's pace, if it loses ground or, once the finding is up, gains none.
fn losing_pace(listener: &ListenerStats, is_up: bool) -> Option<Throughput> {
    let steady = steady_growth(&listener.trend).filter(|_| listener.backlog >= listener.initial + 3);
    let seconds = steady.map_or(5, |growth| growth.seconds);
    let mean = |history: &[u64]| recent(history, seconds) as f64 / seconds.min(history.len()).max(1) as f64;
    let coming = mean(&listener.received.history);
    let going = mean(&listener.handled.history);
    // Changes also pile up behind a first list, but then more goes out than comes in.
    let is_losing = steady.is_some() && coming > going;
    let is_not_gaining = is_up && coming > going * 0.9;
    let growth = steady.map_or(coming - going, |growth| growth.per_second);
    (is_losing || is_not_gaining).then_some(Throughput { coming, going, growth })
}

fn message(listener: &ListenerStats, pace: &Throughput, oldest: Duration) -> String {
    let doing = match listener.handled.per_second {
        _ if listener.paused => "is paused".to_owned(),
        None => "is busy with a batch".to_owned(),
        Some(_) => format!("handles {}", rate(pace.going)),
    };
    let size = listener.backlog_bytes.map(|size| format!(" ({})", bytes(size))).unwrap_or_default();
    let least = if listener.oldest_is_older { "at least " } else { "" };
    let mut message = format!(
        "{} {doing} but receives {}: {} waiting{size}, the oldest for {least}{}.",
        listener.label(),
        rate(pace.coming),
        count(listener.backlog),
        time(oldest),
    );
    let Some((limit, held)) = listener.limit.zip(listener.backlog_bytes) else { return message };
    let changes = listener.backlog.saturating_sub(listener.initial);
    let (most, limit) = match MOST_BACKLOG_BYTES.checked_div(held / changes.max(1)).filter(|most| *most < limit) {
        Some(most) if limit < usize::MAX => (most, bytes(MOST_BACKLOG_BYTES)),
        _ => (limit, count(limit)),
    };
    let room = most.saturating_sub(changes);
    let seconds_left = room as f64 / pace.growth;
    if pace.growth > LEAST_GROWTH && seconds_left < FARTHEST_LIMIT {
        let left = time(Duration::from_secs_f64(seconds_left));
        message += &format!(" At +{} it reaches its limit of {limit} in {left}.", rate(pace.growth));
    }
    message
}

fn advice(listener: &ListenerStats, pace: &Throughput, updates: Option<&UpdateMix>) -> String {
    // A budget for the present rate would let it fall behind again at the next burst.
    let worst = pace.coming.max(listener.received.peak.unwrap_or(0) as f64);
    let budget = time(Duration::from_secs_f64(1.0 / worst));
    let took = listener.handler_time.map(|took| took.mean).or(listener.time_per_event);
    let took = took.map(|took| format!("; it takes {}", time(took))).unwrap_or_default();
    let filter = updates.and_then(helpful_filter).unwrap_or_default();
    format!(
        "To keep up with the highest rate seen, {}, the handler may take {budget} an event{took}.{filter} Filter the events, or let the handler only add the key to a workqueue.",
        rate(worst)
    )
}

/// A sentence on the filter that would drop most of the updates, if there is one.
fn helpful_filter(updates: &UpdateMix) -> Option<String> {
    let droppable = [
        (updates.status_only, "status only", "generation"),
        (updates.metadata_only, "metadata only", "generation"),
        (updates.version_only, "version only", "generation"),
        (updates.resync, "resyncs", "version"),
        (updates.relist, "relists", "version"),
    ];
    let all = updates.spec + updates.unseen + droppable.iter().map(|(number, ..)| number).sum::<f64>();
    let (number, kind, filter) = droppable.into_iter().find(|(number, ..)| number / all >= 0.5)?;
    Some(format!(" {} of updates are {kind}, which a {filter} filter drops.", percent(number / all)))
}

fn check_log(case: &ProgramCase<'_>) -> Vec<Finding> {
    let advice = "Let the handler only put a key on a workqueue. Attach with --pid to see its type and its stack.";
    let finding = |(name, calls): (&String, &SlowCalls)| {
        let message = format!("client-go logged {} of {}. {}", calls.words(), function(name), calls.levels("backlog"));
        Finding::new(ID, Stage::Handler, name, message, advice)
    };
    case.slow_calls.handlers.iter().map(finding).collect()
}
