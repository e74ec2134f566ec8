//! Text on its way to a terminal: escaping, widths, and small pictures made of characters.

use std::borrow::Cow;
use std::time::Duration;

use jiff::{Timestamp, tz::TimeZone};
use kinformer::QueueKind;
pub use kinformer::inspect::words::{bytes, count, percent, plural, rate, time};
use kinformer::inspect::{Finding, Flow, ProcessStats, ReflectorState, ReflectorStats, UpdateMix};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Makes text safe to print: control characters, and those that reorder a line, become escapes. Every output passes
/// through here. The escapes are JSON's, so a line of JSON keeps its meaning.
pub fn escape(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_active) {
        return text.into();
    }
    let escaped = |c: char| match c {
        '\n' | '\r' | '\t' => c.escape_default().to_string(),
        c if is_active(c) => format!("\\u{:04x}", u32::from(c)),
        c => c.to_string(),
    };
    text.chars().map(escaped).collect::<String>().into()
}

/// The terminal cells that text takes, counted as ratatui draws it.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.graphemes(true).map(UnicodeWidthStr::width).sum() }
}

/// The longest start of `text` that fits.
fn start(text: &str, room: usize) -> &str {
    let mut used = 0;
    let mut graphemes = text.grapheme_indices(true);
    let over = graphemes.find(|(_, grapheme)| {
        used += grapheme.width();
        used > room
    });
    over.map_or(text, |(at, _)| &text[..at])
}

/// The text, with an ellipsis in place of what does not fit.
pub fn cut(text: &str, room: usize) -> Cow<'_, str> {
    match start(text, room) {
        all if all.len() == text.len() => all.into(),
        _ if room == 0 => "".into(),
        _ => format!("{}…", start(text, room - 1)).into(),
    }
}

/// Breaks escaped text into lines, between words where it can.
pub fn wrap(text: &str, room: usize) -> Vec<String> {
    let (text, mut lines) = (escape(text), Vec::new());
    let mut rest = &*text;
    while !rest.is_empty() {
        let fits = start(rest, room).len().max(rest.ceil_char_boundary(1));
        let at_a_word = fits == rest.len() || rest[fits..].starts_with(' ');
        let end = if at_a_word { fits } else { rest[..fits].rfind(' ').filter(|at| *at > 0).unwrap_or(fits) };
        lines.push(rest[..end].to_owned());
        rest = rest[end..].trim_start_matches(' ');
    }
    lines
}

/// The last `room` values, each as a bar of one cell. Only zero gets the lowest.
pub fn sparkline(values: &[u64], room: usize) -> String {
    let values = &values[values.len().saturating_sub(room)..];
    let top = values.iter().copied().max().unwrap_or(0).max(4) as f64;
    let bars =
        values.iter().map(|value| ['▁', '▂', '▃', '▄', '▅', '▆', '▇'][(*value as f64 / top * 6.0).ceil() as usize]);
    std::iter::repeat_n('▁', room - values.len()).chain(bars).collect()
}

/// A bar for a share from 0 to 1, padded to `room`. Anything above 0 shows.
pub fn bar(share: f64, room: usize) -> String {
    let halves = (share.clamp(0.0, 1.0) * room as f64 * 2.0).ceil() as usize;
    format!("{:room$}", "━".repeat(halves / 2) + ["", "╸"][halves % 2])
}

/// An age, as coarse as kubectl's.
pub fn age(age: Duration) -> String {
    match age.as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// The local time, to a tenth of a second, of a moment given as the time since 1970.
pub fn time_of_day(date: Duration) -> String {
    let zone = if cfg!(test) { TimeZone::UTC } else { TimeZone::system() };
    let moment = Timestamp::from_second(date.as_secs() as i64).unwrap_or_default().to_zoned(zone);
    format!("{}.{}", moment.strftime("%H:%M:%S"), date.subsec_millis() / 100)
}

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
        let (listeners, samples) = (count(process.listeners.unwrap_or(0)), plural(process.samples, "sample"));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_json_keeps_its_meaning() {
        let nasty = "\x1b[2J\x1b]0;title\x07\r\u{9b}31m\u{7f}\u{202e}é";
        assert_eq!(escape(nasty), r"\u001b[2J\u001b]0;title\u0007\r\u009b31m\u007f\u202eé");
        let line = serde_json::json!(nasty).to_string();
        assert_eq!(serde_json::from_str::<String>(&escape(&line)).unwrap(), nasty);
    }

    #[test]
    fn cutting_and_wrapping_count_cells() {
        assert_eq!([cut("한국어", 5), cut("e\u{301}e\u{301}", 2), cut("abc", 0)], ["한국…", "e\u{301}e\u{301}", ""]);
        assert_eq!(wrap("one two three abcdefghij", 7), ["one two", "three", "abcdefg", "hij"]);
        assert_eq!(wrap("한글", 0), ["한", "글"]);
    }
}
