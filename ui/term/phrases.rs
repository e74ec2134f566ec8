//! Parts of a snapshot in words, as both the explorer and `dump` put them.

use kinformer::QueueKind;
use kinformer::inspect::{Finding, Flow, ProcessStats, ReflectorState, ReflectorStats, UpdateMix};

use super::text::{bytes, count, percent, plural, rate, time};

/// Such as `78% status only, 22% spec`, largest first.
pub fn mix(mix: &UpdateMix) -> String {
    let mut shares = mix.shares();
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    let sampled =
        if mix.sampled < 1.0 { format!(" (from a sample of {})", percent(mix.sampled)) } else { String::new() };
    shares.iter().map(|(kind, share)| format!("{} {kind}", percent(*share))).collect::<Vec<_>>().join(", ") + &sampled
}

/// What a finding is about, such as `pods · audit`.
pub fn place(finding: &Finding) -> String {
    let mut parts = vec![finding.resource.as_str(), &finding.subject];
    parts.dedup();
    parts.retain(|part| !part.is_empty());
    parts.join(" · ")
}

/// What a Go program's metrics say of it, as terms and their values.
pub fn process(process: &ProcessStats) -> Vec<(&'static str, String)> {
    if let Some(why) = &process.no_metrics {
        return vec![("metrics", format!("none: {why}"))];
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
        .map(|wait| format!("{} each in its rate limiter", time(wait.mean)));
    let api = joined(&[
        flow(&process.requests, "requests"),
        flow(&process.request_errors, "failed"),
        flow(&process.throttled, "throttled"),
        limiter,
    ]);
    let own = joined(&[
        process.leading.map(|leads| if leads { "leader" } else { "NOT the leader" }.to_owned()),
        process.resident_bytes.map(|size| format!("{} resident", bytes(size))),
        process.heap_bytes.map(|size| format!("{} heap", bytes(size))),
        process.goroutines.map(|number| plural(number, "goroutine")),
    ]);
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
