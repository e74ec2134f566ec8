//! The views of single stages: Cache, Indexes, Queue, Listeners and Resync.

use kinformer::inspect::{InformerSnapshot, ListenerStats};
use kinformer::{Policy, QueueKind};
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::Rect;

use super::canvas::{Canvas, Line, columns, rows, spans, wrapped};
use super::sidebar::title;
use crate::explorer::pane::PaneId;
use crate::explorer::rows::{listener_name, listener_state};
use crate::text::{self, bytes, count, plural, rate, time};
use crate::theme::Role;

const NO_LISTENER: &str = "No listener. Add a model with :handler name=audit,delay=10ms";

/// A term and its value.
pub fn fact(term: &str, role: Role, value: impl ToString) -> Line {
    spans![Muted: format!("{term:10} "), (role): value]
}

/// A term, and a value that goes on under itself.
pub fn facts(term: &str, role: Role, value: &str, room: u16) -> Vec<Line> {
    let lines = text::wrap(value, usize::from(room).saturating_sub(11)).into_iter().enumerate();
    lines.map(|(at, line)| fact(if at == 0 { term } else { "" }, role, line)).collect()
}

impl Canvas<'_> {
    pub fn cache(&mut self, area: Rect, informer: &InformerSnapshot) {
        let (objects, empty) = match informer.synced {
            true => (
                informer.store.objects,
                format!("There are no {}. Try :ns all, or :watch another type.", informer.scope),
            ),
            false => (informer.reflector.listed, "Rows show here as the list arrives.".to_owned()),
        };
        self.table(area, PaneId::Cache, title(informer, &plural(objects, "object")), &empty);
    }

    pub fn indexes(&mut self, area: Rect, informer: &InformerSnapshot) {
        let height = (informer.store.indexes.len() as u16 + 3).max(area.height / 2).min(area.height * 2 / 3);
        let [top, objects] = rows(area, [Length(height), Fill(1)]);
        let [indexes, buckets] = columns(top, [Length((area.width * 2 / 5).max(40)), Fill(1)]);
        self.table(indexes, PaneId::Indexes, title(informer, "indexes"), "");
        let selected = |id| self.app.row(id).map(|row| row.id.clone());
        let index = informer.store.indexes.iter().find(|index| Some(&index.name) == selected(PaneId::Indexes).as_ref());
        let mut heading = spans![Strong: "Buckets", Text: format!(" · {}", index.map_or("", |index| &index.name))];
        heading.extend(
            index.and_then(|index| index.failure.as_ref()).map(|why| (Role::Bad, format!(" · failed on {why}"))),
        );
        self.table(
            buckets,
            PaneId::Buckets,
            heading,
            match informer.scope.metadata_only {
                true => "No object has a value for this index. Only their metadata is cached.",
                false => "No object has a value for this index. Press i for the labels that they have.",
            },
        );
        let bucket =
            selected(PaneId::Buckets).map(|value| format!(" · {}", if value.is_empty() { "(empty)" } else { &value }));
        self.table(
            objects,
            PaneId::Bucket,
            spans![Strong: "Objects", Text: bucket.unwrap_or_default()],
            "No bucket is selected.",
        );
    }

    pub fn queue(&mut self, area: Rect, informer: &InformerSnapshot) {
        let queue = &informer.queue;
        let lists = match area.height {
            16.. => [Fill(1), Percentage(35)],
            _ if queue.paused || queue.depth > 0 => [Fill(1), Length(0)],
            _ => [Length(0), Fill(1)],
        };
        let [summary, waiting, popped] = rows(area, [Length(4), lists[0], lists[1]]);
        let note = if queue.kind == QueueKind::Keyed { "grouped by key" } else { "in order of arrival" };
        let heading = title(informer, &format!("{} queue", text::queue_kind(queue.kind)));
        let inner = self.frame(summary, heading, spans![Muted: note], false);
        let state = match () {
            () if queue.paused && queue.depth >= queue.limit => {
                spans![Warning: "PAUSED and full: the reflector is held back"]
            }
            () if queue.paused => spans![Warning: "PAUSED", Muted: ": s lets one item through, p resumes"],
            () => spans![Good: "running"],
        };
        let oldest = queue.oldest.map(|age| format!(", the oldest for {}", time(age))).unwrap_or_default();
        let flow =
            format!("   in {}, out {}", rate(informer.reflector.events.per_second), rate(queue.popped.per_second));
        let rest = self.line(inner, state);
        self.right(
            rest,
            spans![Chart: text::sparkline(&queue.trend, usize::from(rest.width).saturating_sub(2).min(30))],
        );
        self.lines(
            inner,
            [Vec::new(), spans![Strong: count(queue.depth), Text: format!(" waiting{oldest}"), Muted: flow]],
        );
        let empty = match queue.paused {
            true => "Paused. The next change will wait here.",
            false => "Empty, as a healthy queue nearly always is. Press p to pause it and watch it fill.",
        };
        self.table(waiting, PaneId::Waiting, spans![Strong: "Waiting"], empty);
        self.table(popped, PaneId::Popped, spans![Strong: "Just popped"], "Nothing has left the queue yet.");
    }

    pub fn listeners(&mut self, area: Rect, informer: &InformerSnapshot) {
        let listener = self.app.listener();
        let mut details = listener.map(details).unwrap_or_default();
        details.extend(informer.budget.map(|budget| fact("budget", Role::Text, budget)));
        let height = (informer.listeners.len().max(2) as u16 + 3).min((area.height * 2 / 5).max(6));
        let [list, detail, backlog] = rows(area, [Length(height), Length(details.len() as u16 + 2), Fill(1)]);
        self.table(list, PaneId::Listeners, title(informer, "listeners"), NO_LISTENER);
        let Some(listener) = listener else { return };
        let (state, tone) = listener_state(listener);
        let inner = self.frame(detail, spans![Strong: listener_name(listener)], spans![(tone): state], false);
        self.lines(inner, details);
        self.table(backlog, PaneId::Backlog, spans![Strong: "Backlog"], "Nothing waits: the handler keeps up.");
    }

    pub fn resync(&mut self, area: Rect, informer: &InformerSnapshot) {
        const WHAT: &str = "A resync replays the cache to one listener, as updates whose old and new are the same. It \
            never asks the server, so it cannot repair a cache: it gives a handler another go at every object.";
        // A lesson says this in its own time.
        let mut lines =
            wrapped(Role::Muted, if self.app.place().is_some() { "" } else { WHAT }, area.width.saturating_sub(4));
        let (events, relists) = (&informer.events, informer.reflector.relists.total);
        lines.extend((!lines.is_empty()).then(Vec::new));
        lines.push(fact(
            "replayed",
            Role::Text,
            format!("{} so far, with no request", plural(events.resynced, "object")),
        ));
        lines.push(fact("relisted", Role::Text, format!("{}, which did ask the server", plural(relists, "time"))));
        let [table, about] = rows(area, [Fill(1), Length(lines.len() as u16 + 2)]);
        self.table(table, PaneId::Resync, title(informer, "resync timers"), NO_LISTENER);
        let inner = self.frame(about, spans![Strong: "Resync is not relist"], Vec::new(), false);
        self.lines(inner, lines);
    }
}

fn details(listener: &ListenerStats) -> Vec<Line> {
    let in_hand = listener.in_hand.as_ref().map(|work| format!("{}, for {}", work.key, time(work.elapsed)));
    let policy = match listener.policy {
        Policy::Buffer => format!("buffer, up to {}", count(listener.limit)),
        Policy::Block => format!("block, at {}", count(listener.limit)),
        other => other.to_string(),
    };
    let wait = listener.wait.map(|wait| format!("; changes waited {} (p99 {})", time(wait.p50), time(wait.p99)));
    let (handled, coalesced) = (count(listener.handled.total), count(listener.coalesced));
    let mut lines = vec![
        fact("in hand", Role::Text, in_hand.unwrap_or_else(|| "nothing".to_owned())),
        fact(
            "backlog",
            Role::Text,
            format!("about {}; {policy}; {coalesced} coalesced", bytes(listener.backlog_bytes)),
        ),
        fact(
            "handled",
            Role::Text,
            format!("{handled}; {}{}", plural(listener.panics.total, "panic"), wait.unwrap_or_default()),
        ),
    ];
    lines.extend(listener.last_panic.iter().map(|panic| fact("last panic", Role::Bad, panic)));
    let dropped = listener.filtered.map(|dropped| format!(" (dropped {})", count(dropped))).unwrap_or_default();
    lines.extend(listener.model.iter().map(|model| fact("model", Role::Text, format!("{model}{dropped}"))));
    lines
}
