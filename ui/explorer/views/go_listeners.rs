//! What the Listeners view shows of an informer in a Go program's memory.

use kinformer::inspect::{Cell, GoDetails, GoStack, InformerSnapshot, ListenerStats, Row, Tone};

use super::listeners::listener_state;
use crate::explorer::draw::canvas::{Line, fact, spans};
use crate::explorer::state::cells::quiet;
use crate::explorer::state::view::Sheet;
use crate::term::phrases::{self, known_rate};
use crate::term::text::{self, count, time};
use crate::term::theme::Role;

pub const WHAT: &str = "Each handler has a listener, with a backlog that client-go neither bounds nor reports. The \
    backlog here is exact. IN, OUT and OLDEST come from following it from look to look, so the rates are ? for a \
    handler that keeps up, and > marks what waited before the first look.";

pub fn sheet(informer: &InformerSnapshot, go: &GoDetails) -> Sheet {
    let row = |listener: &ListenerStats| {
        let (state, tone) = listener_state(listener);
        let stack = go.listener(&listener.name).and_then(|more| more.stack.as_ref());
        let cells = vec![
            Cell::Text(listener.name.clone()),
            Cell::Count(listener.backlog as u64),
            Cell::Status(text::sparkline(&listener.trend, 10), Tone::Notice),
            phrases::go_oldest(listener, go).map_or_else(|| quiet("-"), Cell::Text),
            Cell::Text(format!("{:>5}", known_rate(&listener.received))),
            Cell::Text(format!("{:>5}", known_rate(&listener.handled))),
            Cell::Status(state.to_owned(), tone),
            stack.and_then(|stack| stack.waits_on.clone()).map_or_else(|| quiet(""), Cell::Text),
        ];
        Row::new(&listener.name, cells)
    };
    Sheet {
        columns: vec!["LISTENER", "BACKLOG", "TREND", "OLDEST", "IN", "OUT", "STATE", "WAITS ON"],
        rows: informer.listeners.iter().map(row).collect(),
    }
}

/// Always `height` lines, so that the backlog under them stays in its place.
pub fn details(listener: &ListenerStats, go: &GoDetails, height: usize) -> Vec<Line> {
    let stack = go.listener(&listener.name).and_then(|more| more.stack.as_ref());
    let length = listener.in_hand.as_ref().map(|work| work.elapsed).filter(|elapsed| elapsed.as_secs() > 0);
    let length = length.map(|elapsed| format!(", in one call for at least {}", time(elapsed))).unwrap_or_default();
    let doing = match stack {
        Some(stack) => phrases::go_doing(stack) + &length,
        None if listener.in_hand.is_some() => format!("at work{length}"),
        None => "idle".to_owned(),
    };
    let mut lines = vec![fact("handler", Role::Text, doing)];
    if !go.is_shared {
        lines.push(fact("backlog", Role::Muted, "not shared: the handler holds up the delta queue itself"));
    } else if listener.initial > 0 {
        lines.push(fact("backlog", Role::Text, format!("{} of it is the first list", count(listener.initial))));
    }
    let room = height.saturating_sub(lines.len());
    lines.extend(stack.into_iter().flat_map(|stack| stack_lines(stack, room)));
    lines.resize(height, Vec::new());
    lines
}

/// As many frames as there is room for, innermost first. The user's own are the last to be left out.
fn stack_lines(stack: &GoStack, room: usize) -> Vec<Line> {
    let own = stack.frames.iter().position(|frame| Some(frame) == stack.place.as_ref()).unwrap_or(0);
    let skipped = own.min(stack.frames.len().saturating_sub(room));
    let line = |(at, frame): (usize, &String)| {
        let (function, file) = frame.rsplit_once("  ").unwrap_or((frame, ""));
        let role = if at == own { Role::Accent } else { Role::Text };
        let term = if at == skipped { "stack" } else { "" };
        [fact(term, role, phrases::unqualified(function)), spans![Muted: format!("  {file}")]].concat()
    };
    stack.frames.iter().enumerate().skip(skipped).take(room).map(line).collect()
}
