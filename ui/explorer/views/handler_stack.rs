//! What the Listeners view shows of a handler whose stack can be read.

use kinformer::inspect::words::function;
use kinformer::inspect::{GoStack, InformerSnapshot, ListenerStats, StackFrame};

use crate::explorer::draw::canvas::{Line, fact, spans};
use crate::term::phrases;
use crate::term::text::{count, time};
use crate::term::theme::Role;

pub const WHAT: &str = "Each handler has a listener, with a backlog that client-go neither bounds nor reports. The \
    backlog here is exact. IN, OUT and OLDEST come from following it from look to look, so the rates are ? for a \
    handler that keeps up, and > marks what waited before the first look.";

/// Always `height` lines, so that the backlog under them stays in its place.
pub fn details(listener: &ListenerStats, informer: &InformerSnapshot, height: usize) -> Vec<Line> {
    let stack = listener.stack.as_ref();
    let length = listener.in_hand.as_ref().map(|work| work.elapsed).filter(|elapsed| elapsed.as_secs() > 0);
    let length = length.map(|elapsed| format!(", in one call for at least {}", time(elapsed))).unwrap_or_default();
    let doing = match stack {
        Some(stack) => phrases::doing(stack) + &length,
        None if listener.in_hand.is_some() => format!("at work{length}"),
        None => "idle".to_owned(),
    };
    let mut lines = vec![fact("handler", Role::Text, doing)];
    if informer.is_unshared {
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
    let line = |(at, frame): (usize, &StackFrame)| {
        let role = if at == own { Role::Accent } else { Role::Text };
        let term = if at == skipped { "stack" } else { "" };
        [fact(term, role, function(&frame.function)), spans![Muted: format!("  {}", frame.position())]].concat()
    };
    stack.frames.iter().enumerate().skip(skipped).take(room).map(line).collect()
}
