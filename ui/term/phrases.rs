//! Parts of a snapshot in words, as both the explorer and `dump` put them.

use kinformer::QueueKind;
use kinformer::inspect::{
    ControllerStats, Finding, Flow, GoDetails, GoStack, GoWorker, IndexStats, InformerSnapshot, ListenerStats,
    ProcessStats, ReflectorState, ReflectorStats, Snapshot, UpdateMix,
};

use super::text::{bytes, count, percent, plural, rate, time};

/// Such as `78% status only, 22% spec`, largest first. Empty if there was no update.
pub fn mix(mix: &UpdateMix) -> String {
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
        let added = one.adds.iter().flat_map(|adds| adds.history.iter().rev().take(LATE_SECONDS)).sum();
        std::cmp::Reverse((is_troubled(snapshot, one), size(held as u64).filter(|_| is_lasting), size(added)))
    });
    all
}

/// What a Go program's metrics say of it, as terms and their values.
pub fn process(process: &ProcessStats) -> Vec<(&'static str, String)> {
    let no_metrics = process.no_metrics.as_ref().map(|why| ("metrics", format!("none: {why}")));
    if no_metrics.is_some() && !process.is_from_memory {
        return no_metrics.into_iter().collect();
    }
    let joined = |parts: &[Option<String>]| {
        Some(parts.iter().flatten().cloned().collect::<Vec<_>>().join(", ")).filter(|all| !all.is_empty())
    };
    let flow = |flow: &Option<Flow>, what: &str| {
        flow.as_ref().map(|f| {
            format!(
                "{} {what}{}",
                count(f.total),
                if f.per_second > 0.0 { format!(" ({})", rate(f.per_second)) } else { String::new() }
            )
        })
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
        process.leading.map(|leads| if leads { "leader" } else { "NOT the leader" }.to_owned()),
        process.resident_bytes.map(|size| format!("{} resident", bytes(size))),
        process.heap_bytes.map(|size| format!("{} heap", bytes(size))),
        process.goroutines.map(|number| plural(number, "goroutine")),
    ]);
    if process.is_from_memory {
        let known = [("process", own), ("API", api)].into_iter().filter_map(|(term, words)| Some((term, words?)));
        return known.chain(no_metrics).collect();
    }
    let mut informers: Vec<_> = process.informers.iter().collect();
    informers.sort_by_key(|one| std::cmp::Reverse(one.queued));
    let informers = informers.iter().take(4).map(|one| {
        let latency = one.latency.map(|took| format!(" at {} each", time(took.mean))).unwrap_or_default();
        Some(format!("{} {} queued{latency}", one.resource, one.queued.map_or_else(|| "?".to_owned(), count)))
    });
    let known =
        [("process", own), ("API", api)].map(|(term, words)| (term, words.unwrap_or_else(|| "unknown".to_owned())));
    known.into_iter().chain(joined(&informers.collect::<Vec<_>>()).map(|words| ("informers", words))).collect()
}

/// A Go function's name without its package's path.
pub fn unqualified(function: &str) -> &str {
    function.rsplit('/').next().unwrap_or(function)
}

/// A rate, or `?` where it cannot be had.
pub fn known_rate(flow: &Flow) -> String {
    if flow.history.is_empty() { "?".to_owned() } else { rate(flow.per_second) }
}

/// Such as `Deployment in apps/v1, held as *v1.Deployment`.
pub fn go_type(informer: &InformerSnapshot, go: &GoDetails) -> String {
    let kind = match informer.scope.resource.kind.as_str() {
        "" if informer.scope.metadata_only => "the metadata of a type",
        "" => "an unknown kind",
        kind => kind,
    };
    let group = go.api_version.as_deref().unwrap_or("an unknown group");
    format!("{kind} in {group}, held as {}{}", go.go_type, if go.is_shared { "" } else { "; not shared" })
}

pub fn go_queue_kind(kind: QueueKind) -> &'static str {
    if kind == QueueKind::Keyed { "DeltaFIFO" } else { "RealFIFO" }
}

/// The age of a Go listener's oldest event, with `>` if it was there before the first look.
pub fn go_oldest(listener: &ListenerStats, go: &GoDetails) -> Option<String> {
    let is_older = go.listener(&listener.name).is_some_and(|more| more.is_older);
    Some(format!("{}{}", if is_older { "> " } else { "" }, time(listener.oldest?)))
}

/// What a goroutine that is at work is doing.
pub fn go_doing(stack: &GoStack) -> String {
    match &stack.waits_on {
        Some(what) => format!("waits on {what}"),
        None if stack.frames.is_empty() => "runs on a processor, where it has no stack to read".to_owned(),
        None => "at work".to_owned(),
    }
}

/// Where a controller's busy workers are, such as `2 wait on a sleep in main.reconcile  main.go:7`.
pub fn go_workers(process: &ProcessStats, controller: &str) -> Vec<String> {
    let mut places = std::collections::BTreeMap::<String, usize>::new();
    for GoWorker { stack, .. } in process.workers.iter().filter(|worker| worker.controller == controller) {
        let frame = stack.place.as_ref().or(stack.frames.first());
        let place = frame.map_or_else(|| "on a processor".to_owned(), |frame| format!("in {}", unqualified(frame)));
        let wait = stack.waits_on.as_ref().map(|what| format!(", waiting on {what}")).unwrap_or_default();
        *places.entry(place + &wait).or_default() += 1;
    }
    places.into_iter().map(|(place, workers)| format!("{workers} {place}")).collect()
}

pub fn go_listeners(process: &ProcessStats) -> String {
    process.no_profile.clone().unwrap_or_else(|| {
        let listeners = count(process.listeners.unwrap_or(0));
        let samples = plural(process.samples, "sample");
        format!("{listeners}, in {samples}. Their backlogs are unknown: client-go keeps them private.")
    })
}

pub fn queue_kind(kind: QueueKind) -> &'static str {
    if kind == QueueKind::Keyed { "keyed" } else { "ordered" }
}

/// What a reflector is doing, in a few words.
pub fn state(reflector: &ReflectorStats) -> String {
    match (reflector.state, &reflector.error, reflector.expected) {
        (ReflectorState::Listing, _, Some(all)) => {
            format!("listing {}", percent(reflector.listed as f64 / all.max(1) as f64))
        }
        (ReflectorState::Listing, None, _) if reflector.listed == 0 && reflector.history.is_empty() => {
            "listing".to_owned()
        }
        (ReflectorState::Listing, error, _) if error.is_none() || reflector.listed > 0 => {
            format!("listing {}", count(reflector.listed))
        }
        (_, Some(error), _) => error.kind.label().to_owned(),
        (ReflectorState::Watching, ..) => "watching".to_owned(),
        (ReflectorState::Connecting, ..) => "connecting".to_owned(),
        (ReflectorState::HeldBack, ..) => "held back".to_owned(),
        (ReflectorState::BackingOff, ..) => "backing off".to_owned(),
        _ => "not running".to_owned(),
    }
}
