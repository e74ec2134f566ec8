//! The rules about one listener.

use std::time::Duration;

use super::{Case, Finding, recent, steady_growth};
use crate::Policy;
use crate::inspect::ListenerStats;
use crate::inspect::words::{bytes, count, percent, plural, rate, time};

pub(super) const RULES: [fn(&Case<'_>, &ListenerStats) -> Option<Finding>; 6] =
    [stuck, falling_behind, blocking, coalescing, panicked, slow_resync];

const STUCK: Duration = Duration::from_secs(4);

fn stuck(_: &Case<'_>, listener: &ListenerStats) -> Option<Finding> {
    let work = listener.in_hand.as_ref().filter(|work| work.elapsed >= STUCK)?;
    let message = format!(
        "{} has been on {} for {}, with {} waiting.",
        listener.label(),
        work.key,
        time(work.elapsed),
        count(listener.backlog)
    );
    let advice =
        "Look for a lock, a full channel or a call with no timeout. Put the key on a workqueue, and do the work there.";
    Some(Finding::new("handler-stuck", "handler", &listener.name, message, advice))
}

fn falling_behind(case: &Case<'_>, listener: &ListenerStats) -> Option<Finding> {
    const ID: &str = "listener-falling-behind";
    let oldest = listener.oldest.filter(|age| age.as_millis() >= 250 && stuck(case, listener).is_none())?;
    let steady = steady_growth(&listener.trend).filter(|_| listener.backlog >= listener.initial + 3);
    let seconds = steady.map_or(5, |(_, seconds)| seconds);
    let mean = |history: &[u64]| recent(history, seconds) as f64 / seconds.min(history.len()).max(1) as f64;
    let (came, went) = (mean(&listener.received.history), mean(&listener.handled.history));
    // Changes also pile up behind a first list, but then more goes out than comes in.
    let losing = steady.is_some() && came > went;
    let not_gaining = case.is_up(ID, &listener.name) && came > went * 0.9 && came > 0.0;
    if !(losing || not_gaining) || listener.policy == Policy::Coalesce || listener.overflowed {
        return None;
    }
    let growth = steady.map_or(came - went, |(growth, _)| growth);
    let mut message = format!(
        "{} {} but receives {}: {} waiting ({}), the oldest for {}.",
        listener.label(),
        if listener.paused { "is paused".to_owned() } else { format!("handles {}", rate(went)) },
        rate(came),
        count(listener.backlog),
        bytes(listener.backlog_bytes),
        time(oldest),
    );
    if growth > 0.05 {
        let room = listener.limit.saturating_sub(listener.backlog - listener.initial);
        let until = time(Duration::from_secs_f64(room as f64 / growth));
        message += &format!(" At +{} it reaches its limit of {} in {until}.", rate(growth), count(listener.limit));
    }
    let took = listener.handler_time.map(|took| format!("; it takes {}", time(took.mean))).unwrap_or_default();
    let mut advice = format!(
        "To keep up with this rate, the handler may take {} an event{took}.",
        time(Duration::from_secs_f64(1.0 / came))
    );
    let shares = case.informer.updates.shares();
    advice += &match shares.iter().find(|(kind, share)| *kind != "spec" && *share >= 0.5) {
        Some((kind @ ("resync" | "relist"), share)) => {
            format!(" {} of updates are {kind}s, which a version filter drops.", percent(*share))
        }
        Some((kind, share)) => format!(" {} of updates are {kind}, which a generation filter drops.", percent(*share)),
        None => String::new(),
    };
    advice += " Filter first, coalesce, or put the key on a workqueue.";
    Some(Finding::new(ID, "handler", &listener.name, message, &advice))
}

fn blocking(case: &Case<'_>, listener: &ListenerStats) -> Option<Finding> {
    let queue = &case.informer.queue;
    let full = listener.policy == Policy::Block && (listener.backlog - listener.initial) * 10 >= listener.limit * 9;
    let lag = queue.oldest.filter(|lag| full && !queue.paused && lag.as_secs() >= 1)?;
    let message = format!(
        "{} is full and blocks the informer: the cache and every listener are {} behind.",
        listener.label(),
        time(lag)
    );
    Some(Finding::new(
        "listener-blocking",
        "listener",
        &listener.name,
        message,
        "Give it the buffer or coalesce policy, or make it faster.",
    ))
}

fn coalescing(_: &Case<'_>, listener: &ListenerStats) -> Option<Finding> {
    let message = || {
        format!(
            "{} passed its limit of {}, and hears only each key's latest state: {} merged so far.",
            listener.label(),
            count(listener.limit),
            plural(listener.coalesced, "event"),
        )
    };
    let advice = "No final state is lost. If the handler needs every step, make it faster; client-go would grow without limit here.";
    listener.overflowed.then(|| Finding::new("backlog-coalescing", "listener", &listener.name, message(), advice))
}

fn panicked(_: &Case<'_>, listener: &ListenerStats) -> Option<Finding> {
    let last = listener.last_panic.as_ref().filter(|_| recent(&listener.panics.history, 30) > 0)?;
    let message = format!(
        "{} has had {} in {}. Last, {last}",
        listener.label(),
        plural(listener.panics.total, "panic"),
        plural(listener.handled.total, "event")
    );
    let advice = "Each of those events is lost to it, and in client-go the process would have died. Fix it, or retry through a workqueue.";
    Some(Finding::new("handler-panicked", "handler", &listener.name, message, advice))
}

fn slow_resync(case: &Case<'_>, listener: &ListenerStats) -> Option<Finding> {
    let (period, running) = listener.resync.period.zip(listener.resync.running)?;
    // From the handler's pace, so that a long period need not pass first.
    let objects = listener.resync.last_size?;
    let needs = listener.handler_time?.mean.mul_f64(objects as f64);
    let is_slow = needs > period && running >= period.min(Duration::from_secs(3)) && !listener.paused;
    let message = format!(
        "A resync of {} takes {} about {}, and comes every {}.",
        plural(objects, "object"),
        listener.label(),
        time(needs),
        time(period)
    );
    let advice =
        format!("Make the period longer than {}, or skip updates whose version has not changed.", time(needs * 2));
    (is_slow && stuck(case, listener).is_none())
        .then(|| Finding::new("resync-too-slow", "resync", &listener.name, message, &advice))
}
