//! What client-go logs, at `-v=2`, of handlers and delta queues that are slow.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::go::stacks::short;
use crate::inspect::api::words::{count, plural, time};
use crate::inspect::api::{Finding, GoHandler, Stage};

/// The slow calls of one handler, or of one delta queue.
struct Calls {
    times: usize,
    longest: Duration,
    first_waiting: u64,
    last_waiting: u64,
    most_waiting: u64,
}

#[derive(Default)]
pub(super) struct Traces {
    handlers: BTreeMap<String, Calls>,
    /// By their types, which only newer versions name.
    queues: BTreeMap<String, Calls>,
    /// Those whose fields are not as we know them.
    pub unread: usize,
}

/// One of fields such as `ID:shop/web,Depth:12`.
fn field<'a>(fields: &'a str, name: &str) -> Option<&'a str> {
    fields.split(',').find_map(|field| field.strip_prefix(name)?.strip_prefix(':'))
}

impl Traces {
    pub fn take(&mut self, name: &str, fields: &str, millis: u64) {
        let (all, subject, waiting) = if name.starts_with("processorListener") {
            (&mut self.handlers, field(fields, "handler"), field(fields, "pendingNotifications"))
        } else {
            // A type is printed as `apps/v1, Resource=deployments`.
            let plural = fields.split_once("Resource=").and_then(|(_, rest)| rest.split(',').next());
            (&mut self.queues, plural.or(Some("")), field(fields, "Depth"))
        };
        let Some((subject, waiting)) = subject.zip(waiting.and_then(|waiting| waiting.parse().ok())) else {
            self.unread += 1;
            return;
        };
        let first =
            Calls { times: 0, longest: Duration::ZERO, first_waiting: waiting, last_waiting: 0, most_waiting: 0 };
        let calls = all.entry(subject.to_owned()).or_insert(first);
        calls.times += 1;
        calls.longest = calls.longest.max(Duration::from_millis(millis));
        calls.last_waiting = waiting;
        calls.most_waiting = calls.most_waiting.max(waiting);
    }

    /// Gives the handlers their backlogs, and adds those that no dump has shown.
    pub fn describe(&self, handlers: &mut Vec<GoHandler>) {
        let seen: BTreeMap<String, usize> = handlers.iter().map(|one| one.function.clone()).zip(0..).collect();
        for (name, calls) in &self.handlers {
            let backlog = Some(calls.last_waiting);
            match seen.get(name) {
                Some(at) => handlers[*at].backlog = backlog,
                None => handlers.push(GoHandler { function: name.clone(), backlog, ..GoHandler::default() }),
            }
        }
    }

    pub fn findings(&self) -> Vec<Finding> {
        let of_handlers = self.handlers.iter().map(|(name, calls)| {
            let message = format!("client-go logged {} of {}. {}", calls.words(), short(name), calls.levels("backlog"));
            let advice = "Let the handler only put a key on a workqueue. With --pid, its type and its stack show.";
            Finding::new("listener-falling-behind", Stage::Handler, name, message, advice)
        });
        let of_queues = self.queues.iter().map(|(plural, calls)| {
            let queue =
                if plural.is_empty() { "a delta queue".to_owned() } else { format!("the delta queue of {plural}") };
            let message = format!("client-go logged {} from {queue}. {}", calls.words(), calls.levels("depth"));
            let advice = "The cache lags meanwhile. A shared informer's handlers cannot do this: look for an informer \
                that is not shared, a slow index, a long read of the cache, or too little CPU.";
            let subject = if plural.is_empty() { "delta queue" } else { plural };
            Finding::new("listener-blocking", Stage::Listener, subject, message, advice)
        });
        of_handlers.chain(of_queues).collect()
    }
}

impl Calls {
    fn words(&self) -> String {
        plural(self.times, "slow call")
    }

    fn levels(&self, level: &str) -> String {
        let [first, most, last] = [self.first_waiting, self.most_waiting, self.last_waiting].map(count);
        match self.times {
            1 => format!("It took {}, with a {level} of {last}.", time(self.longest)),
            _ => format!(
                "The longest took {}. The {level} was {first} at first, {most} at most, and {last} at last.",
                time(self.longest)
            ),
        }
    }
}
