//! `dump` as text.

use kinformer::inspect::{
    Cell, ControllerStats, GoDetails, GoHandler, IndexStats, InformerSnapshot, ListenerStats, Page, Row,
};

use super::{Lists, Report, Rows, size};
use crate::session::gaps::some_of;
use crate::session::{coverage, overview};
use crate::term::text::{bytes, count, plural, rate, time};
use crate::term::{cells, phrases, text};

pub(super) fn render(report: &Report<'_>) -> Vec<String> {
    let about = report.about;
    let mut lines =
        vec![format!("{}: {} · {}", about.kind, about.place, about.scope).trim_end_matches([' ', '·']).to_owned()];
    lines.extend(ranking_of_types(report));
    let mut unanswered = 0;
    for (one, lists) in report.snapshot.informers.iter().zip(&report.lists) {
        let has_matches = matches!(&lists.matches, Some(Ok(page)) if page.total > 0);
        // The ranking has all that there is to say of most types.
        if report.is_among_all(one)
            && (one.is_live() || super::was_stopped(one))
            && !has_matches
            && lists.memory.is_none()
            && one.listeners.is_empty()
        {
            unanswered += usize::from(matches!(lists.matches, Some(Err(_))));
            continue;
        }
        lines.push(String::new());
        lines.extend(one.go.as_ref().map_or_else(|| informer(one, lists), |go| go_informer(one, go, lists)));
        lines.extend(matches(report, lists));
    }
    if unanswered > 0 {
        lines.extend([
            String::new(),
            format!("--where has no answer for {} held as metadata", plural(unanswered, "type")),
        ]);
    }
    if let Some(process) = &report.snapshot.process {
        if process.is_from_memory {
            lines.extend([String::new(), "the program".to_owned()]);
        }
        lines.extend(phrases::process(process).into_iter().map(|(term, words)| format!("  {term:10} {words}")));
        lines.extend((!process.is_from_memory).then(|| format!("  listeners  {}", phrases::go_listeners(process))));
        for handler in &process.handlers {
            lines.push(format!("  handler    {}: {}", handler.function, sampled_handler(handler)));
        }
        lines.extend(phrases::go_workers(process, "").into_iter().map(|words| format!("  workers    {words}")));
    }
    lines.extend((!report.snapshot.controllers.is_empty()).then(String::new));
    for one in phrases::by_urgency(&report.snapshot) {
        lines.push(controller(one));
        let places = report.snapshot.process.iter().flat_map(|process| phrases::go_workers(process, &one.name));
        lines.extend(places.map(|words| format!("  workers    {words}")));
    }
    lines.extend(verdict(report));
    lines
}

fn ranking_of_types(report: &Report<'_>) -> Vec<String> {
    let forbidden = overview::forbidden(report.about, &report.snapshot);
    if report.snapshot.informers.len() + forbidden.len() < 2 {
        return Vec::new();
    }
    let (rows, rest) = overview::summary(&report.snapshot, usize::MAX);
    let mut lines = vec![String::new(), "types, by their events in the last minute".to_owned()];
    lines.extend(cells::aligned(&overview::columns(&report.snapshot), &rows));
    lines.extend(rest.map(|rest| format!("  {rest}")));
    lines.extend((!forbidden.is_empty()).then(|| format!("  forbidden: {}", some_of(&forbidden))));
    if let Some(writers) = report.writers.as_ref().filter(|writers| !writers.rows.is_empty()) {
        lines.extend([String::new(), "writers, estimated from a sample".to_owned()]);
        lines.extend(table(writers));
    }
    lines
}

fn table(page: &Page) -> Vec<String> {
    cells::aligned(&page.columns.iter().map(String::as_str).collect::<Vec<_>>(), &page.rows)
}

fn matches(report: &Report<'_>, lists: &Lists) -> Vec<String> {
    let Some(answer) = &lists.matches else { return Vec::new() };
    let terms = report.terms.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
    let Ok(page) = answer else { return vec![format!("  where      {terms}: unknown")] };
    let lookup = page.lookup.as_ref().map(|lookup| format!(", from {lookup}")).unwrap_or_default();
    let mut lines = vec![format!("  where      {terms}: {}{lookup}", plural(page.total, "object"))];
    lines.extend(page.note.iter().map(|note| format!("             {note}")));
    lines.extend(table(page).into_iter().filter(|_| page.total > 0).map(|line| format!("  {line}")));
    lines
}

fn sampled_handler(handler: &GoHandler) -> String {
    let at_work = (!handler.stack.is_empty()).then(|| "at work".to_owned());
    let parts = [
        handler.busy.map(|share| format!("{} busy", text::percent(share))).or(at_work),
        handler.waits_on.as_ref().map(|what| format!("waiting on {what}")),
        handler.backlog.map(|backlog| format!("backlog {}", count(backlog))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// What was not read or not judged, and then the findings.
fn verdict(report: &Report<'_>) -> Vec<String> {
    let notes = report.snapshot.notes.iter().map(|note| format!("note: {note}"));
    let unjudged =
        coverage::unjudged(report.about, &report.snapshot).into_iter().map(|gap| format!("not judged: {gap}"));
    let mut lines: Vec<String> = notes.chain(unjudged).collect();
    let none = if lines.is_empty() { "no findings" } else { "no findings in what could be judged" };
    lines.splice(..0, (!lines.is_empty()).then(String::new));
    let findings = &report.snapshot.findings;
    let cleared = &report.snapshot.cleared;
    let all = findings.len() + cleared.len();
    lines.extend([String::new(), if all == 0 { none.to_owned() } else { plural(all, "finding") }]);
    for (at, finding) in findings.iter().chain(cleared).enumerate() {
        lines.push(format!(
            "  {} in {}{}",
            finding.id,
            phrases::place(finding),
            if at < findings.len() { "" } else { " (cleared since)" }
        ));
        let sentences = [&finding.message, &finding.advice].into_iter().flat_map(|words| text::wrap(words, 96));
        lines.extend(sentences.map(|line| format!("    {line}")));
        lines.extend(crate::learn::command_for(&finding.id).map(|command| format!("    Lesson: {command}")));
    }
    lines
}

fn controller(controller: &ControllerStats) -> String {
    let levels = [("waiting", controller.depth), ("in work", controller.in_work), ("delayed", controller.delayed)];
    let totals = [("adds", &controller.adds), ("reconciles", &controller.reconciles), ("errors", &controller.errors)];
    let known =
        levels.into_iter().chain(totals.map(|(what, flow)| (what, flow.as_ref().map(|flow| flow.total as usize))));
    let mut parts: Vec<String> =
        known.filter_map(|(what, number)| Some(format!("{what} {}", count(number?)))).collect();
    parts.extend(controller.oldest.map(|oldest| format!("oldest {}", time(oldest))));
    parts.extend(controller.work.map(|took| format!("work p50 {}, p99 {}", time(took.p50), time(took.p99))));
    format!("controller {}: {}", controller.label(), parts.join("; "))
}

/// Such as `web (2), db (1)`.
fn ranking(rows: &Rows) -> String {
    let name = |value: &str| if value.is_empty() { "\"\"".to_owned() } else { text::cut(value, 80).into_owned() };
    rows.iter().flatten().map(|row| format!("{} ({})", name(&row.id), count(size(row)))).collect::<Vec<_>>().join(", ")
}

fn memory(row: &Row) -> Option<String> {
    let [Cell::Status(kind, _), Cell::Text(what), Cell::Bytes(size), Cell::Share(share), ..] = &row.cells[..] else {
        return None;
    };
    Some(format!("  memory     {:>8} {:>4}  {kind}: {what}", bytes(*size), text::percent(*share)))
}

fn informer(informer: &InformerSnapshot, lists: &Lists) -> Vec<String> {
    let InformerSnapshot { name, reflector, queue, store, .. } = informer;
    let error = super::error(informer).map(|error| format!("  error      {error}"));
    if !informer.synced {
        return [format!("{name}: not synced")].into_iter().chain(error).collect();
    }
    let state = if informer.is_live() {
        "live"
    } else if super::was_stopped(informer) {
        "no longer watched"
    } else {
        "STALE"
    };
    let mut lines = vec![format!("{name}: {}, {state}", plural(store.objects, "object"))];
    lines.extend(error);
    let events = plural(reflector.events.total, "event");
    let relists = plural(reflector.relists.total, "relist");
    lines.extend([
        format!(
            "  reflector  {}; {events}, {}; {relists}",
            phrases::state(reflector),
            rate(reflector.events.per_second)
        ),
        format!("  queue      {}; depth {}", phrases::queue_kind(queue.kind), count(queue.depth)),
        format!("  cache      {} held for {} of JSON", bytes(store.held_bytes), bytes(store.json_bytes)),
    ]);
    lines.extend(
        reflector.last_skipped.iter().map(|why| format!("  skipped    {}; the last: {why}", reflector.skipped)),
    );
    lines.extend(
        store.indexes.iter().zip(&lists.buckets).map(|(one, buckets)| format!("  index      {}", index(one, buckets))),
    );
    lines.extend(informer.listeners.iter().map(|one| format!("  listener   {}", listener(one))));
    lines.extend(activity(informer, lists));
    lines.extend(lists.memory.iter().flatten().filter_map(memory));
    lines
}

fn activity(informer: &InformerSnapshot, lists: &Lists) -> Vec<String> {
    let budget = informer.budget.map(|budget| budget.to_string()).unwrap_or_default();
    let all = [
        ("budget", budget),
        ("updates", phrases::mix(&informer.updates)),
        ("hot keys", ranking(&lists.hot_keys)),
        ("paths", ranking(&lists.paths)),
        ("managers", ranking(&lists.managers)),
    ];
    all.iter().filter(|(_, words)| !words.is_empty()).map(|(term, words)| format!("  {term:10} {words}")).collect()
}

fn go_informer(informer: &InformerSnapshot, go: &GoDetails, lists: &Lists) -> Vec<String> {
    let mut lines = super::go::summary(informer, go);
    for (one, buckets) in informer.store.indexes.iter().zip(&lists.buckets) {
        let added = if go.added_indexes.contains(&one.name) { " (computed here)" } else { "" };
        lines.push(format!("  index      {}{added}", index(one, buckets)));
    }
    lines.extend(informer.listeners.iter().flat_map(|one| super::go::listener(one, go)));
    lines.extend(activity(informer, lists));
    lines.extend(lists.memory.iter().flatten().filter_map(memory));
    lines
}

fn index(index: &IndexStats, buckets: &Rows) -> String {
    let mut line = format!("{}: {}", index.name, plural(index.buckets, "bucket"));
    if let Some(largest) = buckets.as_ref().filter(|largest| !largest.is_empty()) {
        line += &format!("; {}{}", if largest.len() < index.buckets { "the largest: " } else { "" }, ranking(buckets));
    }
    if let Some(spec) = phrases::field_meant(index) {
        line += &format!("; a field is written {spec}");
    }
    line + &index
        .failure
        .as_ref()
        .map(|why| format!("; failed on {}, such as {why}", index.failures))
        .unwrap_or_default()
}

fn listener(listener: &ListenerStats) -> String {
    let mut parts =
        vec![format!("backlog {}", count(listener.backlog)), format!("handled {}", count(listener.handled.total))];
    parts.push(format!("in {}, out {}", rate(listener.received.per_second), rate(listener.handled.per_second)));
    parts.extend(listener.handler_time.map(|took| format!("p50 {}, p99 {}", time(took.p50), time(took.p99))));
    parts.extend((listener.coalesced > 0).then(|| format!("coalesced {}", count(listener.coalesced))));
    parts.extend(listener.filtered.map(|dropped| format!("filtered {}", count(dropped))));
    parts.extend((listener.panics.total > 0).then(|| plural(listener.panics.total, "panic")));
    let resync = listener.resync.period.zip(listener.resync.next);
    parts.extend(resync.map(|(period, next)| format!("resync every {}, next in {}", time(period), time(next))));
    format!("{}: {}", listener.label(), parts.join("; "))
}
