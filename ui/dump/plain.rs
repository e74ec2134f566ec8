//! `dump` as text.

use kinformer::inspect::{
    Capability, Cell, ControllerStats, GoHandler, IndexStats, InformerSnapshot, ListenerStats, Page, Row, not_judged,
};

use super::{Dump, KnownRows, Lists, size};
use crate::session::gaps::some_of;
use crate::session::overview;
use crate::term::phrases::{known_count, known_rate};
use crate::term::text::{bytes, count, plural, time};
use crate::term::{cells, phrases, text};

pub(super) fn render(dump: &Dump<'_>) -> Vec<String> {
    let about = dump.about;
    let mut lines =
        vec![format!("{}: {} · {}", about.kind, about.place, about.scope).trim_end_matches([' ', '·']).to_owned()];
    lines.extend(ranking_of_types(dump));
    let mut unanswered = 0;
    for (one, lists) in dump.snapshot.informers.iter().zip(&dump.lists) {
        let has_matches = matches!(&lists.matches, Some(Ok(page)) if page.total > 0);
        // The ranking has all that there is to say of most types.
        if dump.is_among_all(one)
            && (one.is_live() || super::was_stopped(one))
            && !has_matches
            && lists.memory.is_none()
            && one.listeners.is_empty()
        {
            unanswered += usize::from(matches!(lists.matches, Some(Err(_))));
            continue;
        }
        lines.push(String::new());
        lines.extend(informer(one, lists));
        lines.extend(matches(dump, lists));
    }
    if unanswered > 0 {
        lines.extend([
            String::new(),
            format!("--where has no answer for {} held as metadata", plural(unanswered, "type")),
        ]);
    }
    if let Some(process) = &dump.snapshot.process {
        let has_informers = dump.snapshot.capabilities.has(Capability::Informers);
        if has_informers {
            lines.extend([String::new(), "the program".to_owned()]);
        }
        lines.extend(phrases::process(process).into_iter().map(|(term, words)| format!("  {term:10} {words}")));
        lines.extend((!has_informers).then(|| format!("  listeners  {}", phrases::sampled_listeners(process))));
        for handler in process.handlers.iter().flatten() {
            lines.push(format!("  handler    {}: {}", handler.function, sampled_handler(handler)));
        }
        lines.extend(phrases::workers(&dump.snapshot, None).into_iter().map(|words| format!("  workers    {words}")));
    }
    lines.extend((!dump.snapshot.controllers.is_empty()).then(String::new));
    for one in phrases::by_urgency(&dump.snapshot) {
        lines.push(controller(one));
        let places = phrases::workers(&dump.snapshot, Some(&one.name)).into_iter();
        lines.extend(places.map(|words| format!("  workers    {words}")));
    }
    lines.extend(verdict(dump));
    lines
}

fn ranking_of_types(dump: &Dump<'_>) -> Vec<String> {
    let forbidden = overview::forbidden(dump.about, &dump.snapshot);
    if dump.snapshot.informers.len() + forbidden.len() < 2 {
        return Vec::new();
    }
    let (rows, rest) = overview::summary(&dump.snapshot, usize::MAX);
    let mut lines = vec![String::new(), "types, by their events in the last minute".to_owned()];
    lines.extend(cells::aligned(&overview::columns(&dump.snapshot), &rows));
    lines.extend(rest.map(|rest| format!("  {rest}")));
    lines.extend((!forbidden.is_empty()).then(|| format!("  forbidden: {}", some_of(&forbidden))));
    if let Some(writers) = dump.writers.as_ref().filter(|writers| !writers.rows.is_empty()) {
        lines.extend([String::new(), "writers, estimated from a sample".to_owned()]);
        lines.extend(table(writers));
    }
    lines
}

fn table(page: &Page) -> Vec<String> {
    cells::aligned(&page.columns.iter().map(String::as_str).collect::<Vec<_>>(), &page.rows)
}

fn matches(dump: &Dump<'_>, lists: &Lists) -> Vec<String> {
    let Some(answer) = &lists.matches else { return Vec::new() };
    let terms = dump.terms.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
    let Ok(page) = answer else { return vec![format!("  where      {terms}: unknown")] };
    let lookup = page.lookup.as_ref().map(|lookup| format!(", from {lookup}")).unwrap_or_default();
    let mut lines = vec![format!("  where      {terms}: {}{lookup}", plural(page.total, "object"))];
    lines.extend(page.note.iter().map(|note| format!("             {note}")));
    lines.extend(table(page).into_iter().filter(|_| page.total > 0).map(|line| format!("  {line}")));
    lines
}

fn sampled_handler(handler: &GoHandler) -> String {
    let at_work = handler.stack.as_ref().map(|_| "at work".to_owned());
    let parts = [
        handler.busy.map(|share| format!("{} busy", text::percent(share))).or(at_work),
        handler.stack.as_ref().and_then(|stack| stack.waits_on).map(|what| format!("waiting on {what}")),
        handler.backlog.map(|backlog| format!("backlog {}", count(backlog))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// What was not read or not judged, and then the findings.
fn verdict(dump: &Dump<'_>) -> Vec<String> {
    let notes = dump.snapshot.notes.iter().map(|note| format!("note: {note}"));
    let unjudged = not_judged(&dump.snapshot).into_iter().map(|gap| format!("not judged: {gap}"));
    let mut lines: Vec<String> = notes.chain(unjudged).collect();
    let none = if lines.is_empty() { "no findings" } else { "no findings in what could be judged" };
    lines.splice(..0, (!lines.is_empty()).then(String::new));
    let findings = &dump.snapshot.findings;
    let cleared = &dump.snapshot.cleared;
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
    let known = levels.into_iter().chain(totals.map(|(what, flow)| (what, flow.total.map(|total| total as usize))));
    let mut parts: Vec<String> =
        known.filter_map(|(what, number)| Some(format!("{what} {}", count(number?)))).collect();
    parts.extend(controller.oldest.map(|oldest| format!("oldest {}", time(oldest))));
    parts.extend(controller.work.map(|took| format!("work p50 {}, p99 {}", time(took.p50), time(took.p99))));
    format!("controller {}: {}", controller.label(), parts.join("; "))
}

/// Such as `web (2), db (1)`.
fn ranking(rows: &KnownRows) -> String {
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
    // Where its lists are known, their error is all that there is to say.
    if !informer.synced && reflector.history.is_some() {
        return [format!("{name}: not synced")].into_iter().chain(error).collect();
    }
    let state = if informer.is_live() {
        "live"
    } else if !informer.synced {
        "not synced"
    } else if super::was_stopped(informer) {
        "no longer watched"
    } else {
        "STALE"
    };
    let mut lines = vec![format!("{name}: {}, {state}", plural(store.objects, "object"))];
    lines.extend(error);
    if let Some(held_type) = phrases::held_type(informer) {
        lines.push(format!("  type       {held_type}"));
        lines.push(format!("  scope      {}", informer.scope_in_words.as_deref().unwrap_or("unknown")));
    }
    let progress = match (reflector.events.total, reflector.relists.total) {
        (Some(events), Some(relists)) => {
            format!("{}, {}; {}", plural(events, "event"), known_rate(&reflector.events), plural(relists, "relist"))
        }
        _ => format!("at version {:?}", reflector.version),
    };
    let size = match (store.held_bytes.zip(store.json_bytes), store.heap_bytes) {
        (Some((held, json)), _) => format!("{} held for {} of JSON", bytes(held), bytes(json)),
        (None, Some(heap)) => format!("about {} of heap", bytes(heap)),
        (None, None) => "not weighed yet".to_owned(),
    };
    lines.extend([
        format!("  reflector  {}; {progress}", phrases::state(reflector)),
        format!("  queue      {}; depth {}", phrases::queue_kind(queue), count(queue.depth)),
        format!("  cache      {size}"),
    ]);
    let skipped = known_count(reflector.skipped);
    lines.extend(reflector.last_skipped.iter().map(|why| format!("  skipped    {skipped}; the last: {why}")));
    lines.extend(
        store.indexes.iter().zip(&lists.buckets).map(|(one, buckets)| format!("  index      {}", index(one, buckets))),
    );
    for one in &informer.listeners {
        lines.push(format!("  listener   {}", listener(one)));
        lines.extend(one.stack.iter().flat_map(|stack| &stack.frames).map(|frame| format!("{:15}{frame}", "")));
    }
    lines.extend(activity(informer, lists));
    lines.extend(lists.memory.iter().flatten().filter_map(memory));
    lines
}

fn activity(informer: &InformerSnapshot, lists: &Lists) -> Vec<String> {
    let budget = informer.budget.map(|budget| budget.to_string()).unwrap_or_default();
    let all = [
        ("budget", budget),
        ("updates", phrases::mix(informer)),
        ("hot keys", ranking(&lists.hot_keys)),
        ("paths", ranking(&lists.paths)),
        ("managers", ranking(&lists.managers)),
    ];
    all.iter().filter(|(_, words)| !words.is_empty()).map(|(term, words)| format!("  {term:10} {words}")).collect()
}

fn index(index: &IndexStats, buckets: &KnownRows) -> String {
    let mut line = format!("{}: {}", index.name, plural(index.buckets, "bucket"));
    if let Some(largest) = buckets.as_ref().filter(|largest| !largest.is_empty()) {
        line += &format!("; {}{}", if largest.len() < index.buckets { "the largest: " } else { "" }, ranking(buckets));
    }
    if let Some(spec) = phrases::field_meant(index) {
        line += &format!("; a field is written {spec}");
    }
    if let Some(why) = &index.failure {
        line += &format!("; failed on {}, such as {why}", known_count(index.failures));
    }
    line + if index.is_added { " (computed here)" } else { "" }
}

fn listener(listener: &ListenerStats) -> String {
    let is_some = |number: &u64| *number > 0;
    let mut parts = vec![format!("backlog {}", count(listener.backlog))];
    parts.extend(phrases::oldest(listener).map(|age| format!("oldest {age}")));
    parts.extend(listener.handled.total.map(|handled| format!("handled {}", count(handled))));
    if listener.backlog > 0 || listener.handled.total.is_some() {
        parts.push(format!("in {}, out {}", known_rate(&listener.received), known_rate(&listener.handled)));
    }
    parts.extend(listener.handler_time.map(|took| format!("p50 {}, p99 {}", time(took.p50), time(took.p99))));
    parts.extend(listener.coalesced.filter(is_some).map(|merged| format!("coalesced {}", count(merged))));
    parts.extend(listener.filtered.map(|dropped| format!("filtered {}", count(dropped))));
    parts.extend(listener.panics.total.filter(is_some).map(|panics| plural(panics, "panic")));
    let next = listener.resync.next.map(|next| format!(", next in {}", time(next))).unwrap_or_default();
    parts.extend(listener.resync.period.map(|period| format!("resync every {}{next}", time(period))));
    parts.extend(listener.stack.as_ref().map(phrases::doing));
    format!("{}: {}", listener.label(), parts.join("; "))
}
