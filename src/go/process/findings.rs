//! The usual rules on a Go program's figures, with where its code is.

use std::time::Duration;

use crate::go::informers::Seen;
use crate::go::stacks::short;
use crate::inspect::analysis::findings::{self, Board};
use crate::inspect::api::words::time;
use crate::inspect::api::{Finding, GoStack, ProcessStats, Stage};

/// A watch is renewed in less than this.
const FAILING: Duration = Duration::from_secs(4);

pub(super) fn of(seen: &Seen, process: &ProcessStats, board: &Board, now: Duration) -> Vec<Finding> {
    let mut all = Vec::new();
    for informer in &seen.informers {
        for mut finding in findings::of_listeners(board, informer, now) {
            let listener = informer.go.as_ref().and_then(|go| go.listener(&finding.subject));
            let place = listener.and_then(|listener| listener.stack.as_ref()).map(whereabouts);
            finding.message += &format!(" It listens to {}{}.", informer.name, place.unwrap_or_default());
            all.push(finding);
        }
    }
    for (name, since) in seen.failing.iter().filter(|(_, since)| now >= *since + FAILING) {
        let message = format!("The reflector of {name} has had no watch for at least {}.", time(now - *since));
        let advice = "The cache is not current until this ends. The program's log has the reason.";
        let finding = Finding::new("watch-failing", Stage::Reflector, name, message, advice);
        all.push(Finding { resource: name.clone(), ..finding });
    }
    all.extend(findings::of_controllers(board, &seen.controllers));
    all.extend(findings::of_process(process));
    all
}

/// Such as ", and waits on a mutex in main.audit (main.go:7)".
fn whereabouts(stack: &GoStack) -> String {
    let Some((function, line)) = stack.place.as_ref().and_then(|place| place.split_once("  ")) else {
        return String::new();
    };
    let doing = stack.waits_on.as_ref().map_or_else(|| "is".to_owned(), |what| format!("waits on {what}"));
    format!(", and {doing} in {} ({line})", short(function))
}
