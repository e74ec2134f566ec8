//! Parts of a snapshot in words, as both the explorer and `dump` put them.

use super::text::some_of;
use std::time::Duration;

use kinformer::QueueKind;
use kinformer::inspect::words::function;
use kinformer::inspect::{
    ControllerStats, Finding, Flow, GoHandler, GoReflector, GoStack, IndexStats, InformerSnapshot, ListenerStats,
    ProcessStats, QueueStats, ReflectorState, Snapshot, TimeProfile,
};

use super::text::{bytes, count, percent, plural, rate, time, width};

/// Such as `78% status only, 22% spec`, largest first. Empty if there was no update.
pub fn mix(informer: &InformerSnapshot) -> String {
    let Some(mix) = &informer.updates else { return String::new() };
    let mut shares = mix.shares();
    if shares.is_empty() {
        return String::new();
    }
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    let sampled =
        if mix.sampled < 1.0 { format!(" (from a sample of {})", percent(mix.sampled)) } else { String::new() };
    shares.iter().map(|(kind, share)| format!("{} {kind}", percent(*share))).collect::<Vec<_>>().join(", ") + &sampled
}

/// The SPEC that was likely meant, if an index is empty and its label's key reads like a field's path.
pub fn field_meant(index: &IndexStats) -> Option<String> {
    let key = index.name.strip_prefix("label:")?;
    let (top, _) = key.split_once('.')?;
    let is_a_path = matches!(top, "spec" | "status" | "metadata") && !key.contains('/');
    (is_a_path && index.buckets == 0).then(|| format!("field:{key}"))
}

/// A Go function's name for a narrow column. If it has to, it loses its position, and then its package.
pub fn short_function(name: &str, room: usize) -> &str {
    let unplaced = name.split_once(" (").filter(|(_, rest)| rest.contains(".go:")).map_or(name, |(name, _)| name);
    let bare =
        unplaced.split_once('.').filter(|_| unplaced != name || name.contains('(')).map_or(unplaced, |(_, rest)| rest);
    [name, unplaced].into_iter().find(|name| width(name) <= room).unwrap_or(bare)
}

/// What is known of a handler that only profiles or a log show.
pub fn sampled_handler(handler: &GoHandler) -> String {
    let at_work = handler.stack.as_ref().map(|_| "at work".to_owned());
    let parts = [
        handler.busy.map(|share| format!("{} busy", percent(share))).or(at_work),
        handler.stack.as_ref().and_then(|stack| stack.waits_on).map(|what| format!("waiting on {what}")),
        handler.backlog.map(|backlog| format!("backlog {}", count(backlog))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// What a finding is about, such as `pods · audit`.
pub fn place(finding: &Finding) -> String {
    let mut parts = vec![finding.resource.as_str(), &finding.subject];
    parts.dedup();
    parts.retain(|part| !part.is_empty());
    parts.join(" · ")
}

/// Whether a finding is about this controller.
pub fn is_troubled(snapshot: &Snapshot, controller: &ControllerStats) -> bool {
    snapshot.findings.iter().any(|finding| finding.controller.as_ref() == Some(&controller.name))
}

/// The troubled controllers, then the busy ones. Numbers count by their size alone, so that the order seldom changes.
pub fn by_urgency(snapshot: &Snapshot) -> Vec<&ControllerStats> {
    const LATE_SECONDS: usize = 30;
    let size = |number: u64| number.checked_ilog(4);
    let mut all: Vec<&ControllerStats> = snapshot.controllers.iter().collect();
    all.sort_by_cached_key(|one| {
        let held = one.depth.unwrap_or(0).saturating_add(one.in_work.unwrap_or(0));
        let is_lasting =
            one.trend.last() != Some(&0) || one.longest.as_ref().is_some_and(|work| work.elapsed.as_secs() > 0);
        let added = one.adds.history.iter().rev().take(LATE_SECONDS).sum();
        std::cmp::Reverse((is_troubled(snapshot, one), size(held as u64).filter(|_| is_lasting), size(added)))
    });
    all
}

/// What is known of a program as a whole, as terms and their values.
pub fn process(process: &ProcessStats) -> Vec<(&'static str, String)> {
    let joined = |parts: &[Option<String>]| {
        Some(parts.iter().flatten().cloned().collect::<Vec<_>>().join(", ")).filter(|all| !all.is_empty())
    };
    let flow = |flow: &Flow, what: &str| {
        let pace = flow.per_second.filter(|pace| *pace > 0.0).map(|pace| format!(" ({})", rate(pace)));
        Some(format!("{} {what}{}", count(flow.total?), pace.unwrap_or_default()))
    };
    let limiter = process
        .limiter_wait
        .filter(|wait| wait.mean.as_millis() > 0)
        .map(|wait| format!("{} each in its own rate limiter", time(wait.mean)))
        .or(process.limited_goroutines.map(|waiting| format!("{} waiting in its own rate limiter", count(waiting))));
    let api = joined(&[
        flow(&process.requests, "requests"),
        flow(&process.request_errors, "failed"),
        flow(&process.throttled, "got 429"),
        flow(&process.conflicts, "got 409"),
        limiter,
    ]);
    let own = joined(&[
        process.go_version.clone(),
        process.client_go_version.as_ref().map(|version| format!("client-go {version}")),
        process.leading.map(|leads| if leads { "leader" } else { "a standby, not the leader" }.to_owned()),
        process.resident_bytes.map(|size| format!("{} resident", bytes(size))),
        process.heap_bytes.map(|size| format!("{} heap", bytes(size))),
        process.goroutines.map(|number| plural(number, "goroutine")),
        process.cpu_limit.map(|cores| format!("CPU limit {cores}")),
        process
            .cpu_throttled
            .filter(|share| *share > 0.0)
            .map(|share| format!("throttled {} of the time", percent(share))),
    ]);
    let mut informers: Vec<_> = process.informers.iter().collect();
    informers.sort_by_key(|one| std::cmp::Reverse(one.queued));
    let informers = informers.iter().take(4).map(|one| {
        let latency = one.latency.map(|took| format!(" at {} each", time(took.mean))).unwrap_or_default();
        Some(format!("{} {} queued{latency}", one.resource, known_count(one.queued)))
    });
    let no_metrics = process.no_metrics.as_ref().map(|why| format!("none: {why}"));
    // What metrics were read for, and did not say, is called unknown.
    let unknown = (no_metrics.is_none() && process.pid.is_none()).then(|| "unknown".to_owned());
    let reflectors = process.reflectors.iter().flatten();
    let (watching, others): (Vec<_>, Vec<_>) =
        reflectors.partition(|one| one.reflector.state == ReflectorState::Watching);
    let listed = |all: &[&GoReflector], doing: &str| {
        let names: Vec<&str> = all.iter().map(|one| one.resource.as_str()).collect();
        (!names.is_empty()).then(|| format!("{} {doing} ({})", count(names.len()), some_of(&names)))
    };
    let all = [
        ("process", own.or(unknown.clone())),
        ("API", api.or(unknown)),
        ("informers", joined(&informers.collect::<Vec<_>>())),
        ("reflectors", joined(&[listed(&watching, "watching"), listed(&others, "NOT watching")])),
        ("metrics", no_metrics),
    ];
    all.into_iter().filter_map(|(term, words)| Some((term, words?))).collect()
}

/// A rate, or `?` where it cannot be had.
pub fn known_rate(flow: &Flow) -> String {
    flow.per_second.map_or_else(|| "?".to_owned(), rate)
}

/// A number, or `?` where it cannot be had.
pub fn known_count(number: Option<impl TryInto<u64>>) -> String {
    number.map_or_else(|| "?".to_owned(), count)
}

/// Such as `Deployment in apps/v1, held as *v1.Deployment`.
pub fn held_type(informer: &InformerSnapshot) -> Option<String> {
    let held_as = informer.held_as.as_ref()?;
    let kind = match informer.scope.resource.kind.as_str() {
        "" if informer.scope.metadata_only => "the metadata of a type",
        "" => "an unknown kind",
        kind => kind,
    };
    let sharing = match () {
        () if informer.is_a_lone_reflector => "; a reflector with no informer",
        () if informer.is_unshared => "; not shared",
        () => "",
    };
    let group = informer.api_version().unwrap_or_else(|| "an unknown group".to_owned());
    Some(format!("{kind} in {group}, held as {held_as}{}", sharing))
}

/// The age of a listener's oldest event, with `>` if it was there before the first look.
pub fn oldest(listener: &ListenerStats) -> Option<String> {
    Some(format!("{}{}", if listener.oldest_is_older { "> " } else { "" }, time(listener.oldest?)))
}

/// What a goroutine that is at work is doing.
pub fn doing(stack: &GoStack) -> String {
    match &stack.waits_on {
        Some(what) => format!("waits on {what}"),
        None if stack.is_running => "on the CPU".to_owned(),
        None => "at work".to_owned(),
    }
}

/// Where a controller's busy workers are, such as `2 wait on a sleep in main.reconcile  main.go:7`.
/// With no controller, they are those whose controller is unknown.
pub fn workers(snapshot: &Snapshot, controller: Option<&str>) -> Vec<String> {
    let mut places = std::collections::BTreeMap::<String, usize>::new();
    let all = snapshot.process.iter().flat_map(|process| process.workers.iter().flatten());
    for stack in all.filter(|worker| worker.controller.as_deref() == controller).map(|worker| &worker.stack) {
        let frame = stack.place.as_ref().or(stack.frames.first());
        let place = frame.map_or_else(
            || "at an unknown place".to_owned(),
            |frame| format!("in {}  {}", function(&frame.function), frame.position()),
        );
        let wait = stack.waits_on.as_ref().map(|what| format!(", waiting on {what}")).unwrap_or_default();
        *places.entry(place + &wait).or_default() += 1;
    }
    places.into_iter().map(|(place, workers)| format!("{workers} {place}")).collect()
}

pub const NO_PROFILE: &str = "No stacks were sampled for this.";

/// Such as `busy 40% of the last 30s, in 2,980 samples (2 lost)`.
pub fn busy(profile: &TimeProfile) -> String {
    let samples = plural(profile.samples, "sample");
    let lost = if profile.lost > 0 { format!(" ({} lost)", count(profile.lost)) } else { String::new() };
    let length = profile.length.map_or_else(|| "the time".to_owned(), |length| format!("the last {}", time(length)));
    match profile.busy_share {
        _ if profile.samples == 0 => "not sampled yet".to_owned(),
        Some(share) if share > 0.0 => format!("busy {} of {length}, in {samples}{lost}", percent(share)),
        Some(_) => format!("idle in all {samples} of {length}"),
        None => format!("busy in {}", plural(profile.busy_samples(), "sample")),
    }
}

/// The same, after how long one piece of work takes, which comes with its name.
pub fn pace(profile: &TimeProfile, each: Option<(Duration, &str)>) -> String {
    each.map(|(length, what)| format!("about {} {what}; ", time(length))).unwrap_or_default() + &busy(profile)
}

/// How many of a controller's delayed keys wait for a timer, and not for a retry.
pub fn scheduled(controller: &ControllerStats) -> Option<usize> {
    Some(controller.delayed?.saturating_sub(controller.backing_off?))
}

/// Such as `70% its own timer, 30% an owned object (pods); 120 wakes in the last minute`. With little room, each cause
/// stands once, without its types.
pub fn wakes(controller: &ControllerStats, has_room: bool) -> Option<String> {
    let mut counts: Vec<(String, u64)> = Vec::new();
    for one in controller.wakes.as_ref().filter(|counts| !counts.is_empty())? {
        let informer = one.informer.as_ref().filter(|_| has_room && controller.triggers.len() > 1);
        let words = one.cause.words().to_owned() + &informer.map(|name| format!(" ({name})")).unwrap_or_default();
        match counts.iter_mut().find(|(known, _)| *known == words) {
            Some((_, sum)) => *sum = sum.saturating_add(one.wakes),
            None => counts.push((words, one.wakes)),
        }
    }
    counts.sort_by_key(|(_, wakes)| std::cmp::Reverse(*wakes));
    let all = counts.iter().fold(0, |sum: u64, (_, wakes)| sum.saturating_add(*wakes));
    let parts: Vec<String> =
        counts.iter().map(|(words, wakes)| format!("{} {words}", percent(*wakes as f64 / all as f64))).collect();
    let mark = if controller.infers_wakes { "(inferred) " } else { "" };
    let total = if has_room { format!("; {} in the last minute", plural(all, "wake")) } else { String::new() };
    Some(format!("{mark}{}{total}", parts.join(", ")))
}

pub fn sampled_listeners(process: &ProcessStats) -> String {
    process.no_profile.clone().unwrap_or_else(|| {
        let listeners = known_count(process.listeners);
        let samples = plural(process.samples, "sample");
        format!("{listeners}, in {samples}. Their backlogs are unknown: client-go keeps them private.")
    })
}

/// Such as `ordered`, or `RealFIFO` where the program's library has a name for it.
pub fn queue_kind(queue: &QueueStats) -> &str {
    queue.type_name.as_deref().unwrap_or(if queue.kind == QueueKind::Keyed { "keyed" } else { "ordered" })
}

/// What an informer's reflector is doing, in a few words.
pub fn state(informer: &InformerSnapshot) -> String {
    let reflector = &informer.reflector;
    let listed = reflector.listed.unwrap_or(0);
    match (reflector.state, &reflector.error, reflector.expected) {
        _ if informer.is_disconnected => "disconnected".to_owned(),
        (ReflectorState::Listing, _, Some(all)) => {
            format!("listing {}", percent(listed as f64 / all.max(1) as f64))
        }
        (ReflectorState::Listing, None, _) if listed == 0 && reflector.history.as_ref().is_none_or(Vec::is_empty) => {
            "listing".to_owned()
        }
        (ReflectorState::Listing, error, _) if error.is_none() || listed > 0 => {
            format!("listing {}", count(listed))
        }
        (_, Some(error), _) => error.kind.label().to_owned(),
        (ReflectorState::Watching, ..) => "watching".to_owned(),
        (ReflectorState::Connecting, ..) => "connecting".to_owned(),
        (ReflectorState::HeldBack, ..) => "held back".to_owned(),
        (ReflectorState::BackingOff, ..) => "backing off".to_owned(),
        _ => "not running".to_owned(),
    }
}
