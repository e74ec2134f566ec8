//! Makes the requests that the machine plans, and puts what they bring into the queue.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;

use super::encoding::{Answer, Encoded, Encoding};
use super::machine::Plan;
use super::{Change, Failure, FailureKind, Frame, ListWatch, Machine, ReflectorState, Request, Status, WatchError};
use crate::object::ObjectError;
use crate::queue::{Delta, Queue};
use crate::task::contain;
use crate::{Clock, Object, Scope};

pub(crate) type ErrorHandler = Arc<dyn Fn(&WatchError) + Send + Sync>;

/// Frames that are read before other tasks get a turn.
const TURN: u32 = 32;

pub(crate) struct Reflector {
    pub source: Arc<dyn ListWatch>,
    pub scope: Scope,
    pub machine: Machine,
    pub queue: Arc<Queue>,
    pub status: Arc<Mutex<Status>>,
    pub on_error: ErrorHandler,
    pub clock: Clock,
    /// Whether a complete list has entered the queue.
    pub listed: bool,
}

impl Reflector {
    pub async fn run(mut self, mut encoding: Encoding) {
        let mut plan = self.machine.start();
        loop {
            self.clock.sleep(plan.wait).await;
            self.wait_for_room().await;
            self.announce(&plan);
            plan = match self.read(&plan.request, &mut encoding).await {
                Ok(next) => next,
                Err(failure) => self.ended(&plan.request, failure),
            };
        }
    }

    /// The next plan after a page, or else how the request ended.
    async fn read(&mut self, request: &Request, encoding: &mut Encoding) -> Result<Plan, Option<Failure>> {
        let mut answer = Answer::new(self.source.open(&self.scope, request));
        let asked = self.clock.now();
        for count in (1..=TURN).cycle() {
            // The deadline counts from now, because the time spent waiting for the queue is not the server's silence.
            if answer.heard().now_or_never().is_none() {
                let now = self.clock.now();
                let patience = self.machine.deadline(request, asked, now) - now;
                let silent = || Failure::new(FailureKind::Silent, format!("nothing came for {} s", patience.as_secs()));
                self.clock.timeout(patience, answer.heard()).await.ok_or_else(silent)?;
            }
            let is_list = !self.machine.is_watching();
            let frame = answer.next(encoding, (is_list && self.listed).then(|| self.queue.cache()), is_list).await;
            if let Some(plan) = self.take(frame.ok_or(None)??)? {
                return Ok(plan);
            }
            if self.machine.is_watching() {
                self.wait_for_room().await;
            }
            if count == TURN {
                tokio::task::yield_now().await;
            }
        }
        Err(None)
    }

    fn take(&mut self, frame: Frame<Encoded>) -> Result<Option<Plan>, Failure> {
        let (now, watching) = (self.clock.now(), self.machine.is_watching());
        self.status.lock().heard_at = Some(now);
        match frame {
            Frame::Opened if watching => self.now_watching(),
            Frame::Item(encoded) | Frame::Event(Change::Added | Change::Modified, encoded) if !watching => {
                let object = self.accept(encoded)?;
                self.status.lock().arriving.extend(object);
            }
            Frame::Event(change, encoded) => match self.accept(encoded)? {
                Some(object) if watching => self.changed(now, change, object),
                Some(gone) => self.status.lock().arriving.retain(|object| object.key() != gone.key()),
                None => {}
            },
            Frame::PageEnd { next: Some(page), remaining, .. } => {
                let mut status = self.status.lock();
                status.stats.expected = remaining.map(|more| status.arriving.len().saturating_add(more as usize));
                return Ok(Some(self.machine.continued(page)));
            }
            Frame::PageEnd { version, .. } => {
                self.complete(now, version);
                return Ok(Some(self.machine.watch(now, Duration::ZERO, "listed")));
            }
            Frame::Bookmark { version, .. } if watching => {
                self.machine.advanced(&version);
                self.status.lock().stats.version.clone_from(&version);
                self.queue.push(Delta::Bookmark(version));
            }
            Frame::Bookmark { version, ends_list: true } => {
                self.complete(now, version);
                self.status.lock().note(now, "watch", "listed");
                self.now_watching();
            }
            Frame::Opened | Frame::Item(_) | Frame::Bookmark { .. } => {}
        }
        Ok(None)
    }

    fn accept(&self, encoded: Encoded) -> Result<Option<Object>, Failure> {
        match encoded {
            Ok(object) => Ok(Some(object)),
            Err(error @ ObjectError::Unreadable(_)) => Err(Failure::unreadable(error.to_string())),
            Err(error) => {
                let error = self.report("read", &Failure::new(FailureKind::Skipped, error.to_string()));
                let stats = &mut self.status.lock().stats;
                (stats.skipped, stats.last_skipped) = (stats.skipped + 1, Some(error.to_string()));
                Ok(None)
            }
        }
    }

    fn changed(&mut self, now: Duration, change: Change, object: Object) {
        self.machine.advanced(object.resource_version());
        let mut status = self.status.lock();
        status.events.add(now, 1);
        object.resource_version().clone_into(&mut status.stats.version);
        drop(status);
        self.queue.push(match change {
            Change::Added => Delta::Added(object),
            Change::Modified => Delta::Updated(object),
            Change::Deleted => Delta::Deleted { object, tombstone: false },
        });
    }

    fn complete(&mut self, now: Duration, version: String) {
        let mut status = self.status.lock();
        status.relists.add(now, u64::from(std::mem::replace(&mut self.listed, true)));
        (status.stats.version, status.stats.expected, status.stats.error) = (version.clone(), None, None);
        let objects = std::mem::take(&mut status.arriving);
        drop(status);
        self.queue.replace(objects, version.clone());
        self.machine.listed(now, version);
    }

    fn now_watching(&self) {
        let mut status = self.status.lock();
        (status.stats.state, status.stats.error, status.renewing_since) = (ReflectorState::Watching, None, None);
    }

    async fn wait_for_room(&self) {
        if self.queue.is_full() {
            let before = std::mem::replace(&mut self.status.lock().stats.state, ReflectorState::HeldBack);
            self.queue.room().await;
            self.status.lock().stats.state = before;
        }
    }

    fn announce(&self, plan: &Plan) {
        let (now, mut status) = (self.clock.now(), self.status.lock());
        let (state, action) = match (&plan.request, plan.reason) {
            (Request::List { page: Some(_), .. }, _) => return,
            (Request::Watch { .. }, "listed") => (ReflectorState::Connecting, "watch"),
            (Request::Watch { .. }, _) => (ReflectorState::Connecting, "resume"),
            _ => (ReflectorState::Listing, if self.listed { "relist" } else { "list" }),
        };
        let routine = action == "resume" && plan.wait.is_zero() && status.stats.error.is_none();
        status.renewing_since = routine.then_some(now);
        status.stats.state = state;
        status.stats.resumes += u64::from(action == "resume");
        status.note(now, action, plan.reason);
    }

    fn ended(&mut self, request: &Request, failure: Option<Failure>) -> Plan {
        let (now, watching) = (self.clock.now(), self.machine.is_watching());
        let plan = self.machine.ended(now, failure.as_ref());
        let early = || Failure::new(FailureKind::Cut, "the server ended the answer at once");
        let failure = failure.or_else(|| (!plan.wait.is_zero()).then(early));
        // A LIST follows a failed streaming list, and only its failure is worth a word.
        let falls_back = !watching && matches!(request, Request::Stream { .. });
        let verb = if watching { "watch" } else { "list" };
        let error = failure.filter(|_| !falls_back).map(|failure| self.report(verb, &failure));
        let mut status = self.status.lock();
        let half_a_list = std::mem::take(&mut status.arriving);
        status.stats.error = error.or(status.stats.error.take());
        (status.stats.expected, status.renewing_since) = (None, None);
        if !plan.wait.is_zero() {
            (status.stats.state, status.retry_at) = (ReflectorState::BackingOff, now + plan.wait);
        }
        drop(status);
        drop(half_a_list);
        plan
    }

    fn report(&self, verb: &str, failure: &Failure) -> WatchError {
        let error = WatchError::new(verb, &self.scope, failure);
        if let Err(panic) = contain(|| (self.on_error)(&error)) {
            tracing::error!("the watch-error handler {panic}");
        }
        error
    }
}
