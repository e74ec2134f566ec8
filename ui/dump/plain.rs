//! `dump` as text.

use std::time::Duration;

use kinformer::inspect::{
    Capability, Cell, ControllerStats, IndexStats, InformerSnapshot, ListenerStats, Page, Row, Snapshot, TimeProfile,
    WakeCause, not_judged, without_number,
};
use serde_json::Value;

use super::{Dump, KnownRows, Lists, size};
use crate::session::health::{self, LEAST_BUSY_SHARE};
use crate::session::overview;
use crate::term::phrases::{known_count, known_rate};
use crate::term::text::some_of;
use crate::term::text::{bytes, count, plural, time};
use crate::term::{cells, phrases, text};

pub(super) fn render(dump: &Dump<'_>) -> Vec<String> {
    let about = dump.about;
    let mut lines =
        vec![format!("{}: {} · {}", about.kind, about.place, about.scope).trim_end_matches([' ', '·']).to_owned()];
    lines.extend(verdict(dump));
    lines.extend(ranking_of_types(dump));
    let (mut unanswered, mut quiet) = (0, 0);
    for (one, lists) in dump.snapshot.informers.iter().zip(&dump.lists) {
        let has_matches = matches!(&lists.matches, Some(Ok(page)) if page.total > 0);
        // The ranking has all that there is to say of most types.
        if dump.is_among_all(one)
            && (one.is_live() || super::was_stopped(one))
            && !has_matches
            && lists.memory.is_none()
            && lists.verification.is_none()
            && one.listeners.is_empty()
        {
            unanswered += usize::from(matches!(lists.matches, Some(Err(_))));
            continue;
        }
        let is_asked_about = has_matches
            || lists.memory.is_some()
            || lists.verification.is_some()
            || one.store.indexes.iter().any(|index| index.is_added);
        if is_a_large_program(dump) && !is_asked_about && !matters(&dump.snapshot, one) {
            quiet += 1;
            continue;
        }
        lines.push(String::new());
        lines.extend(informer(one, lists));
        lines.extend(matches(dump, lists));
        let verification =
            lists.verification.iter().map(|answer| answer.clone().unwrap_or_else(|why| format!("unknown: {why}")));
        for (at, line) in verification.collect::<String>().lines().filter(|line| !line.is_empty()).enumerate() {
            lines.push(format!("  {:10} {line}", if at == 0 { "verify" } else { "" }));
        }
    }
    if quiet > 0 {
        let words = format!("{} are synced, and their listeners keep up; -o json has each", plural(quiet, "informer"));
        lines.extend([String::new(), words]);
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
            lines.push(format!("  handler    {}: {}", handler.function, phrases::sampled_handler(handler)));
            lines.extend(time_spent(handler.profile.as_deref(), None, 15));
        }
        for workers in &process.other_workers {
            lines.push(format!("  workers    {}", workers.function));
            lines.extend(time_spent(workers.profile.as_deref(), None, 15));
        }
    }
    if let Some(account) = crate::term::memory::account(&dump.snapshot, 96).filter(|_| dump.shows_memory) {
        lines.extend([String::new(), "its memory".to_owned()]);
        lines.extend(account.into_iter().map(|line| format!("  {line}")));
    }
    lines.extend((!dump.snapshot.controllers.is_empty()).then(String::new));
    let has_many = dump.snapshot.controllers.len() > super::LARGEST;
    let is_shown = |one: &&ControllerStats| !has_many || health::controller_matters(&dump.snapshot, one);
    let (shown, idle): (Vec<_>, Vec<_>) = phrases::by_urgency(&dump.snapshot).into_iter().partition(is_shown);
    for one in shown {
        lines.push(controller(one));
        lines.extend(time_spent(one.profile.as_deref(), one.time_per_key.map(|each| (each, "a key")), 2));
        lines.extend(phrases::wakes(one, true).map(|wakes| format!("  woken by   {wakes}")));
        lines.extend(dump.keys.get(&one.name).into_iter().flat_map(telling_keys));
    }
    let idle: Vec<&str> = idle.iter().map(|one| one.name.as_str()).collect();
    lines.extend((!idle.is_empty()).then(|| format!("{}: {}", plural(idle.len(), "idle controller"), some_of(&idle))));
    let unjudged = not_judged(&dump.snapshot);
    lines.extend((!unjudged.is_empty()).then(String::new));
    lines.extend(unjudged.into_iter().map(|gap| format!("not judged: {gap}")));
    lines
}

/// Of such a program, only the informers that matter are described. On a cluster, the user has named each type.
fn is_a_large_program(dump: &Dump<'_>) -> bool {
    dump.about.is_another_program && overview::has_many_types(&dump.snapshot)
}

fn matters(snapshot: &Snapshot, informer: &InformerSnapshot) -> bool {
    health::cache_matters(snapshot, informer)
        || informer.listeners.iter().any(|listener| health::listener_matters(snapshot, informer, listener))
}

/// How busy it is, and its large steps. Nothing is said of what is nearly always idle.
fn time_spent(profile: Option<&TimeProfile>, each: Option<(Duration, &str)>, indent: usize) -> Vec<String> {
    let is_telling = |profile: &&TimeProfile| {
        !profile.paths.is_empty() && profile.busy_share.is_none_or(|share| share >= LEAST_BUSY_SHARE)
    };
    let Some(profile) = profile.filter(is_telling) else { return Vec::new() };
    let steps = profile.steps().into_iter().filter(|step| step.share >= LEAST_BUSY_SHARE).take(2 * super::LARGEST);
    let steps = steps.map(|step| format!("{:indent$}  {step}", ""));
    [format!("{:indent$}{}", "", phrases::pace(profile, each))].into_iter().chain(steps).collect()
}

const LONG_WORK_MS: u64 = 4000;

/// The keys that fail or have been in work for seconds, and the first of the others if it has been woken again and again.
fn telling_keys(keys: &Value) -> Vec<String> {
    let long_in_work =
        |key: &Value| key["forMs"].as_u64().filter(|ms| key["state"] == "working" && *ms >= LONG_WORK_MS);
    let is_telling = |(rank, key): &(usize, &Value)| {
        long_in_work(key).is_some()
            || key["failures"].as_u64() > Some(0)
            || (*rank == 0 && !key["wokenBy"][2].is_null())
    };
    let line = |(_, key): (usize, &Value)| {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let wake = &key["wokenBy"][0];
        let cause = serde_json::from_value::<WakeCause>(wake["cause"].clone())
            .ok()
            .map(|cause| format!("last woken by {}", cause.words()));
        let event =
            text(&wake["informer"]).zip(text(&wake["object"])).map(|(informer, object)| format!("{informer} {object}"));
        let parts = [
            match key["backoff"].as_bool().filter(|_| key["state"] == "delayed") {
                Some(is_backoff) => Some(if is_backoff { "in backoff" } else { "scheduled" }.to_owned()),
                None => match long_in_work(key) {
                    Some(ms) => Some(format!("in work for {}", time(Duration::from_millis(ms)))),
                    None => text(&key["state"]),
                },
            },
            key["failures"]
                .as_u64()
                .filter(|failures| *failures > 0)
                .map(|failures| format!("{} in a row", plural(failures, "failure"))),
            key["readyInMs"].as_u64().map(|ms| format!("next try in {}", time(Duration::from_millis(ms)))),
            cause.map(|cause| cause + &event.map(|event| format!(", {event}")).unwrap_or_default()),
            text(&wake["paths"][0]).map(|path| format!("changed {path}")),
            text(&wake["manager"]).map(|manager| format!("written by {manager}")),
        ];
        format!(
            "  key        {}: {}",
            key["key"].as_str().unwrap_or_default(),
            parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
        )
    };
    keys.as_array().into_iter().flatten().enumerate().filter(is_telling).take(super::LARGEST).map(line).collect()
}

fn ranking_of_types(dump: &Dump<'_>) -> Vec<String> {
    let forbidden = overview::forbidden(dump.about, &dump.snapshot);
    if dump.snapshot.informers.len() + forbidden.len() < 2 {
        return Vec::new();
    }
    let (rows, rest) =
        overview::summary(&dump.snapshot, if is_a_large_program(dump) { super::TOP } else { usize::MAX });
    let order = if overview::has_events(&dump.snapshot) { "events in the last minute" } else { "number of objects" };
    let mut lines = vec![String::new(), format!("types, by their {order}")];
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

/// The findings, and then the notes on what was not understood.
fn verdict(dump: &Dump<'_>) -> Vec<String> {
    let has_gaps = !dump.snapshot.notes.is_empty() || !not_judged(&dump.snapshot).is_empty();
    let has_read_nothing =
        dump.snapshot.process.as_ref().is_some_and(|process| process.pid.is_none() && !process.unread.is_empty());
    let none = match () {
        () if has_read_nothing => "no findings, as no controller was read",
        () if !has_gaps => "no findings",
        () => "no findings in what could be judged",
    };
    let findings = &dump.snapshot.findings;
    let cleared = &dump.snapshot.cleared;
    let all = findings.len() + cleared.len();
    let mut lines = vec![String::new(), if all == 0 { none.to_owned() } else { plural(all, "finding") }];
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
    lines.extend((all > 0 && !dump.snapshot.notes.is_empty()).then(String::new));
    lines.extend(dump.snapshot.notes.iter().map(|note| format!("note: {note}")));
    lines
}

fn controller(controller: &ControllerStats) -> String {
    let levels = [
        ("waiting", controller.depth),
        ("in work", controller.in_work),
        ("delayed", controller.delayed.filter(|delayed| *delayed == 0 || controller.backing_off.is_none())),
        ("in backoff", controller.backing_off.filter(|keys| *keys > 0)),
        ("scheduled", phrases::scheduled(controller).filter(|keys| *keys > 0)),
    ];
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
    } else if informer.is_halted {
        "STALE: the process is stopped"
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
        format!("  reflector  {}; {progress}", phrases::state(informer)),
        format!("  queue      {}; depth {}", phrases::queue_kind(queue), count(queue.depth)),
        format!("  cache      {size}"),
    ]);
    let skipped = known_count(reflector.skipped);
    lines.extend(reflector.last_skipped.iter().map(|why| format!("  skipped    {skipped}; the last: {why}")));
    lines.extend(
        store.indexes.iter().zip(&lists.buckets).map(|(one, buckets)| format!("  index      {}", index(one, buckets))),
    );
    let own = time_spent(informer.profile.as_deref(), None, 15);
    lines.extend((!own.is_empty()).then(|| "  its loop   with the transform and the index functions".to_owned()));
    lines.extend(own);
    let is_idle = |one: &ListenerStats| one.backlog == 0 && one.stack.is_none();
    let is_alike = |one: &ListenerStats, next: &ListenerStats| {
        without_number(&one.name) == without_number(&next.name) && is_idle(one) == is_idle(next)
    };
    for alike in informer.listeners.chunk_by(is_alike) {
        let (shown, more) = alike.split_at(if alike.len() > super::LARGEST { 1 } else { alike.len() });
        for one in shown {
            lines.push(format!("  listener   {}", listener(one)));
            lines.extend(time_spent(one.profile.as_deref(), one.time_per_event.map(|each| (each, "an event")), 15));
        }
        lines.extend((!more.is_empty()).then(|| format!("             and {} more like it", count(more.len()))));
    }
    lines.extend(
        (informer.more_listeners > 0)
            .then(|| format!("             and {} more, which are not read", count(informer.more_listeners))),
    );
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
        line += &format!("; failed on {}, for example: {why}", known_count(index.failures));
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
    parts.extend(listener.position.clone().filter(|position| !listener.name.contains(position)));
    parts.extend(listener.in_hand.as_ref().and_then(|work| Some(format!("in hand {}", work.key.as_ref()?))));
    format!("{}: {}", listener.label(), parts.join("; "))
}
