//! One sample of a program's goroutines: which listeners and workers it has, and where the busy ones are.

use std::sync::Arc;
use std::time::Duration;

use kinformer_go_informers::names::{awaits_sync, is_closure, is_locking, is_own, is_rate_limited, package};
use kinformer_go_informers::{Call, Scheduling};

use crate::inspect::analysis::profiles::Busy;
use crate::inspect::api::waits::{Job, Waiter};
use crate::sources::stacks;
use crate::support::stack::{GoStack, Wait};

const ENTRIES: [&str; 3] = [".OnAdd", ".OnUpdate", ".OnDelete"];
const MOST_WAITERS: usize = 200;
/// Where a worker waits for its next key.
const IDLE: [&str; 3] = ["workqueue.(*Type).Get", "workqueue.(*Typed[...]).Get", "priorityqueue[...]).Get"];

/// The stack of one goroutine, or of several equal ones.
#[derive(Default)]
pub(super) struct Stack {
    pub count: usize,
    /// What a dump says of it, such as `chan receive, 5 minutes`.
    pub state: String,
    /// A profile leaves out the runtime's frames, and tells only this.
    pub is_parked: bool,
    /// Its outer frames may be missing.
    pub is_cut: bool,
    /// Innermost first.
    pub calls: Vec<Call>,
}

#[derive(Default)]
pub(super) struct Profile {
    pub goroutines: usize,
    pub listeners: usize,
    pub handlers: Vec<Busy>,
    pub workers: Vec<Busy>,
    /// The goroutines that wait in client-go's rate limiter.
    pub rate_limited: usize,
    pub locks: Vec<Waiter>,
    /// Those that wait for caches to sync.
    pub syncs: Vec<Waiter>,
    /// An informer that is in an index function, and so holds its cache's lock.
    pub indexing: Option<GoStack>,
    pub informers: usize,
    /// Whether a reflector is reading a list, an informer is filling its cache, or a handler is at an add.
    pub is_listing: bool,
}

impl Profile {
    pub fn add(&mut self, stack: &Stack) {
        let tally = |number: &mut usize| *number = number.saturating_add(stack.count);
        tally(&mut self.goroutines);
        if is_rate_limited(stack.calls.iter()) {
            tally(&mut self.rate_limited);
        }
        let entry = stack
            .calls
            .iter()
            .rposition(|call| ENTRIES.iter().any(|end| call.function.trim_end_matches("-fm").ends_with(end)));
        let is_shared = stack.find("(*sharedIndexInformer).").is_some();
        let is_unshared =
            !is_shared && stack.find("(*controller).processLoop").is_some() && (!stack.is_cut || entry.is_some());
        let is_listener = stack.find("(*processorListener).run").is_some() || is_unshared;
        let is_a_loop = stack.find("(*controller).processLoop").is_some();
        let mut job = if is_a_loop || stack.find("(*Reflector).").is_some() { Job::Informer(None) } else { Job::Other };
        if is_listener || (stack.is_cut && entry.is_some()) {
            tally(&mut self.listeners);
            if let Some(busy) = entry.map(|entry| Busy { holds_the_queue: is_unshared, ..stack.busy(entry) }) {
                job = Job::Handler { informer: None, name: busy.called.as_ref().unwrap_or(&busy.function).clone() };
                self.handlers.push(busy);
            }
        } else if let Some(entry) = stack.entry_of_a_worker() {
            job = Job::Worker(None);
            self.workers.push(stack.busy(entry));
        }
        if is_a_loop {
            tally(&mut self.informers);
        }
        self.is_listing |= ["(*Reflector).list", "(*Reflector).watchList", "cache.processDeltas", ".OnAdd"]
            .iter()
            .any(|part| stack.find(part).is_some());
        if is_a_loop
            && stack
                .find("(*threadSafeMap).")
                .is_some_and(|at| stack.calls[..at].iter().any(|call| is_own(&call.function)))
        {
            self.indexing = Some(stack.describe());
        }
        let waiter = || Waiter { job: job.clone(), stack: stack.describe(), goroutines: stack.count };
        self.locks.extend(
            (is_locking(stack.calls.iter()) && !stack.state.starts_with("runn") && self.locks.len() < MOST_WAITERS)
                .then(waiter),
        );
        self.syncs.extend((awaits_sync(stack.calls.iter()) && self.syncs.len() < MOST_WAITERS).then(waiter));
    }
}

impl Stack {
    pub fn describe(&self) -> GoStack {
        let parked_for = self.minutes().map(|minutes| Duration::from_secs(minutes.saturating_mul(60)));
        GoStack { parked_for, ..stacks::describe(self.calls.iter(), stacks::wait_in(self.calls.iter(), &self.state)) }
    }

    /// For how long it has waited, which only a dump tells.
    fn minutes(&self) -> Option<u64> {
        self.state.split(", ").find_map(|part| part.split_once(" minute")?.0.parse().ok())
    }

    /// The outermost call with this in its name.
    fn find(&self, part: &str) -> Option<usize> {
        self.calls.iter().rposition(|call| call.function.contains(part))
    }

    /// Where a busy worker's own code begins. client-go's workers are the user's, and have such a name by custom.
    fn entry_of_a_worker(&self) -> Option<usize> {
        if IDLE.iter().any(|idle| self.find(idle).is_some()) {
            return None;
        }
        let cut_reconcile = || self.find(").Reconcile").filter(|_| self.is_cut);
        self.find(").reconcileHandler").or_else(|| self.find("rocessNext")).or_else(cut_reconcile)
    }

    /// `entry` is the outermost call that counts.
    fn busy(&self, entry: usize) -> Busy {
        let calls = &self.calls[..=entry];
        let own = calls.iter().rposition(|call| is_own(&call.function)).unwrap_or(entry.saturating_sub(1));
        let function = calls[own].function.trim_end_matches("-fm");
        let mut inner = calls[..own].iter().rev().map(|call| call.function.trim_end_matches("-fm"));
        let called = inner.next().filter(|called| is_closure(function) && package(called) == package(function));
        let waits_on = stacks::wait_in(calls.iter(), &self.state).or(self.is_parked.then_some(Wait::Channel));
        // A dump stops the program, so what was on a CPU is runnable in it.
        let is_running = ["running", "runnable"].iter().any(|state| self.state.starts_with(state))
            || (self.state.is_empty() && waits_on.is_none());
        let scheduling = if is_running { Scheduling::Running } else { Scheduling::Waiting };
        Busy {
            path: Arc::new(stacks::call_path(calls.iter(), scheduling, waits_on, Arc::new)),
            function: function.to_owned(),
            called: called.map(str::to_owned),
            count: self.count,
            minutes: self.minutes(),
            never_wakes: ["(no cases)", "(nil chan)"].iter().any(|words| self.state.contains(words)),
            holds_the_queue: false,
            stack: stacks::describe(calls.iter(), waits_on),
        }
    }
}
