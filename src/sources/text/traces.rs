//! What client-go logs, at `-v=2`, of handlers and delta queues that are slow.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::inspect::analysis::profiles::{SlowCallLog, SlowCalls};
use crate::inspect::api::GoHandler;

#[derive(Default)]
pub(super) struct Traces {
    pub slow_calls: SlowCallLog,
    /// Those whose fields are not as we know them.
    pub unread: usize,
}

/// One of fields such as `ID:shop/web,Depth:12`.
fn field<'a>(fields: &'a str, name: &str) -> Option<&'a str> {
    fields.split(',').find_map(|field| field.strip_prefix(name)?.strip_prefix(':'))
}

impl Traces {
    pub fn take(&mut self, name: &str, fields: &str, millis: u64) {
        let is_of_a_handler = name.starts_with("processorListener");
        let handler = field(fields, "handler").filter(|_| is_of_a_handler);
        let waiting = field(fields, if is_of_a_handler { "pendingNotifications" } else { "Depth" });
        let Some(waiting) =
            waiting.and_then(|waiting| waiting.parse().ok()).filter(|_| handler.is_some() || !is_of_a_handler)
        else {
            self.unread += 1;
            return;
        };
        // A type is printed as `apps/v1, Resource=deployments`.
        let plural = fields.split_once("Resource=").and_then(|(_, rest)| rest.split(',').next());
        let first =
            SlowCalls { times: 0, longest: Duration::ZERO, first_waiting: waiting, last_waiting: 0, most_waiting: 0 };
        let calls = match handler {
            Some(handler) => self.slow_calls.handlers.entry(handler.to_owned()).or_insert(first),
            None => self
                .slow_calls
                .queues
                .entry(plural.filter(|plural| !plural.is_empty()).map(str::to_owned))
                .or_insert(first),
        };
        calls.times += 1;
        calls.longest = calls.longest.max(Duration::from_millis(millis));
        calls.last_waiting = waiting;
        calls.most_waiting = calls.most_waiting.max(waiting);
    }

    /// Gives the handlers their backlogs, and adds those that no dump has shown.
    pub fn describe(&self, handlers: &mut Vec<GoHandler>) {
        let seen: BTreeMap<String, usize> = handlers.iter().map(|one| one.function.clone()).zip(0..).collect();
        for (name, calls) in &self.slow_calls.handlers {
            let backlog = Some(calls.last_waiting);
            match seen.get(name) {
                Some(at) => handlers[*at].backlog = backlog,
                None => handlers.push(GoHandler { function: name.clone(), backlog, ..GoHandler::default() }),
            }
        }
    }
}
