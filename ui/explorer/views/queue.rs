//! The Queue view: the deltas that wait, and those that have just left.

use kinformer::QueueKind;
use kinformer::inspect::{Command as Order, InformerSnapshot, List};
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::Rect;

use crate::explorer::draw::canvas::{Canvas, rows, spans};
use crate::explorer::draw::sidebar::title;
use crate::explorer::state::App;
use crate::explorer::state::effect::Effect;
use crate::explorer::state::view::KeyContext::OwnView;
use crate::explorer::state::view::{Effects, Explanation, Press, Rows, Table, View, bind};
use crate::explorer::update::commands::target;
use crate::explorer::update::keys::takes_commands;
use crate::term::phrases::{self, known_rate};
use crate::term::text::{self, count, plural, time};

pub static VIEW: View = View {
    keys: &[
        bind(OwnView, "p", "pause/resume", "Pause the queue, or resume it", pause).hinted_if(takes_commands),
        bind(OwnView, "s", "step", "Let one item through", step).hinted_if(takes_commands),
    ],
    ..View::new("Queue", "The changes that wait to enter the cache", &[&WAITING, &POPPED])
};

static WAITING: Table = Table { follows: true, ..Table::new("waiting", Rows::List(|_| Some(List::Queue)), explain) };
static POPPED: Table = Table { follows: true, ..Table::new("popped", Rows::List(|_| Some(List::Popped)), explain) };

fn pause(app: &mut App, _: Press) -> Effects {
    let is_paused = app.informer().is_some_and(|informer| informer.queue.paused);
    Ok(vec![Effect::Order(target(app, None)?, Order::PauseQueue(!is_paused), None)])
}

fn step(app: &mut App, _: Press) -> Effects {
    Ok(vec![Effect::Order(target(app, None)?, Order::StepQueue, None)])
}

pub fn explain(app: &App) -> Explanation {
    let now = app.informer().map(|InformerSnapshot { name, queue, .. }| {
        let lag = time(queue.oldest.unwrap_or_default());
        format!("For {name} it holds {}, so the cache is {lag} behind the reflector.", plural(queue.depth, "delta"))
    });
    Explanation {
        title: "Delta queue",
        what: "Changes wait here between the reflector and the cache, usually for microseconds. A slow index function makes it grow. A slow handler does not, unless its policy is block.",
        now,
        in_go: "RealFIFO (ordered) or DeltaFIFO (keyed)",
    }
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let has_depths = canvas.app.snapshot.process.as_ref().is_some_and(|process| !process.informers.is_empty());
    if has_depths && canvas.app.informer().is_none() {
        let why = "Unknown: Go exposes each delta queue's depth, in Controllers (7), but not what is in it.";
        return canvas.nothing_to_show(area, why);
    }
    canvas.of_selected_type(area, 0, deltas);
}

fn deltas(canvas: &mut Canvas<'_>, area: Rect, informer: &InformerSnapshot) {
    let queue = &informer.queue;
    let lists = match area.height {
        _ if queue.popped.total.is_none() => [Fill(1), Length(0)],
        16.. => [Fill(1), Percentage(35)],
        _ if queue.paused || queue.depth > 0 => [Fill(1), Length(0)],
        _ => [Length(0), Fill(1)],
    };
    let [summary, waiting, popped] = rows(area, [Length(4), lists[0], lists[1]]);
    let note = if queue.kind == QueueKind::Keyed { "grouped by key" } else { "in order of arrival" };
    let kind = queue.type_name.clone().unwrap_or_else(|| format!("{} queue", phrases::queue_kind(queue)));
    let heading = title(informer, &kind);
    let inner = canvas.frame(summary, heading, spans![Muted: note], false);
    let state = match () {
        () if queue.paused && queue.limit.is_some_and(|limit| queue.depth >= limit) => {
            spans![Warning: "PAUSED and full: the reflector is held back"]
        }
        () if queue.paused => spans![Warning: "PAUSED", Muted: ": s lets one item through, p resumes"],
        () => spans![Good: "running"],
    };
    let oldest = queue.oldest.map(|age| format!(", the oldest for {}", time(age))).unwrap_or_default();
    let flow = format!("   in {}, out {}", known_rate(&informer.reflector.events), known_rate(&queue.popped));
    let rest = canvas.line(inner, state);
    canvas.right(rest, spans![Chart: text::sparkline(&queue.trend, usize::from(rest.width).saturating_sub(2).min(30))]);
    canvas
        .lines(inner, [Vec::new(), spans![Strong: count(queue.depth), Text: format!(" waiting{oldest}"), Muted: flow]]);
    let empty = match queue.paused {
        true => "Paused. The next change will wait here.",
        false if !takes_commands(canvas.app) => "Empty, as a healthy queue nearly always is.",
        false => "Empty, as a healthy queue nearly always is. Press p to pause it and watch it fill.",
    };
    canvas.table(waiting, &WAITING, spans![Strong: "Waiting"], empty);
    canvas.table(popped, &POPPED, spans![Strong: "Just popped"], "Nothing has left the queue yet.");
}
