//! The inspector: it keeps notes on each informer of a factory, and runs the analysis once a second.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, UNIX_EPOCH};

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::access::Access;
use super::capabilities::capabilities;
use super::controllers::Controllers;
use super::past::{Log, Past};
use super::subject::Subject;
use crate::cluster::Cluster;
use crate::informer::{Factory, Informer};
use crate::inspect::analysis::findings::{self, Board, Case};
use crate::inspect::analysis::history::history;
use crate::inspect::analysis::verify::{own_versions, verify};
use crate::inspect::api::{
    Command, Document, Finding, InformerSnapshot, InspectError, InspectErrorKind, List, Page, Query, Snapshot, Source,
};
use crate::support::clock::Clock;
use crate::support::debug_as_handle;
use crate::support::meter::HISTORY;

/// The bytes of recent changes that each informer keeps once it is inspected.
const JOURNAL: usize = 4 << 20;
/// Many informers share this, but each keeps at least the smaller amount.
const ALL_JOURNALS: usize = 64 << 20;
const LEAST_JOURNAL: usize = 128 << 10;

/// Looks at the informers of a factory, also those that are made later. Secret values are hidden.
#[derive(Clone)]
pub struct Inspector {
    shared: Arc<Shared>,
    access: Access,
}

debug_as_handle!(Inspector, access: |own| &own.access);

struct Shared {
    factory: Factory,
    board: Mutex<Board>,
    /// By the informer's identity.
    subjects: Mutex<HashMap<usize, Subject>>,
    past: Mutex<Weak<Log>>,
    /// There is no tick before this.
    resumes_at: Mutex<Option<Duration>>,
}

impl Inspector {
    /// Starts to look. From now on each informer keeps up to 4 MiB of changes, which are analysed once a second.
    pub fn new(factory: &Factory) -> Self {
        Self::with_access(factory, Access { bodies: true, secrets: false, commands: true, programs: true })
    }

    pub(crate) fn with_access(factory: &Factory, access: Access) -> Self {
        factory.keep_changes(JOURNAL);
        let shared = Arc::new(Shared {
            factory: factory.clone(),
            board: Mutex::default(),
            subjects: Mutex::default(),
            past: Mutex::default(),
            resumes_at: Mutex::default(),
        });
        factory.spawn(keep_ticking(
            Arc::downgrade(&shared),
            access,
            factory.clock().clone(),
            factory.changed().clone(),
        ));
        Self { shared, access }
    }

    /// Shows Secrets as the cache holds them.
    #[must_use]
    pub fn showing_secrets(mut self) -> Self {
        self.access.secrets = true;
        self
    }

    /// Keeps every change and the figures of each second from now on, in about `budget` bytes for all informers.
    /// Beyond that the oldest go. A factory can have one past at a time.
    pub fn keep_past(&self, budget: usize) -> Result<Past, InspectError> {
        let factory = &self.shared.factory;
        let log = Arc::new(Log::new(factory.clock().clone(), budget));
        if !factory.tell_changes_to(Arc::downgrade(&log) as Weak<Log>) {
            return Err(InspectErrorKind::Invalid.error("the past of this factory is being kept already"));
        }
        *self.shared.past.lock() = Arc::downgrade(&log);
        for subject in self.subjects() {
            log.note_figures(&subject.informer, subject.snapshot());
        }
        Ok(Past::new(log, self.access))
    }

    /// Analyses nothing, and keeps no past, until shortly before `moment`, so that a replay gets there sooner.
    ///
    /// From the time that it returns, which is a minute before that moment, all is as usual, except that findings
    /// which held already seem younger than they are. If the moment is too near for that, nothing is skipped.
    pub fn skip_to(&self, moment: Duration) -> Option<Duration> {
        // The rules look back by this much.
        let minute = Duration::from_secs(HISTORY);
        let resumes_at = moment.checked_sub(2 * minute).filter(|at| *at > self.shared.factory.clock().now())?;
        *self.shared.resumes_at.lock() = Some(resumes_at);
        if let Some(past) = self.shared.past.lock().upgrade() {
            past.forget_until(resumes_at, resumes_at + minute);
        }
        Some(resumes_at + minute)
    }

    pub(crate) fn controllers(&self) -> Controllers<'_> {
        Controllers { factory: &self.shared.factory, access: self.access }
    }

    /// Every informer, in the factory's order. The notes on those that are gone are dropped.
    fn subjects(&self) -> Vec<Subject> {
        let mut known = self.shared.subjects.lock();
        let informers = self.shared.factory.informers();
        let all: Vec<Subject> = informers.into_iter().map(|informer| self.subject_of(informer, &mut known)).collect();
        if known.len() > all.len() {
            *known = all.iter().map(|subject| (subject.informer.identity(), subject.clone())).collect();
        }
        all
    }

    fn subject(&self, name: &str) -> Result<Subject, InspectError> {
        let mut known = self.shared.subjects.lock();
        let informer = self.shared.factory.informer_named(name);
        let informer =
            informer.ok_or_else(|| InspectErrorKind::NotFound.error(format!("{name} is not being watched")))?;
        Ok(self.subject_of(informer, &mut known))
    }

    fn subject_of(&self, informer: Informer, known: &mut HashMap<usize, Subject>) -> Subject {
        let entry = known.entry(informer.identity());
        let subject = entry.or_insert_with(|| Subject { informer, notes: Arc::default(), access: self.access });
        Subject { access: self.access, ..subject.clone() }
    }

    /// Analyses the second that has just ended, for the informers that are not resting. It returns whether there is
    /// anything to look at again in a second, even if nothing more happens.
    fn tick(&self) -> bool {
        let subjects = self.subjects();
        self.shared.factory.keep_changes((ALL_JOURNALS / subjects.len().max(1)).clamp(LEAST_JOURNAL, JOURNAL));
        let past = self.shared.past.lock().upgrade();
        let mut board = self.shared.board.lock();
        let mut holding = Vec::new();
        let mut goes_on = false;
        let now = self.shared.factory.clock().now();
        board.populations.count_informers(now, subjects.iter().map(|subject| (subject.informer.scope(), None)));
        for subject in &subjects {
            goes_on |= subject.notes.pages.orderings.drop_unused();
            if subject.is_resting() {
                continue;
            }
            let revision = subject.informer.revision();
            subject.notes.activity.lock().tick(&subject.informer);
            let informer = subject.snapshot();
            subject.notes.load.lock().tick(&informer);
            board.populations.count_listeners(now, &informer);
            let found = self.judge(subject, &informer, &board);
            let rests = found.is_empty() && !has_work_under_way(&informer);
            subject.notes.rested_at.store(if rests { revision } else { 0 }, Relaxed);
            goes_on |= !rests;
            holding.extend(found);
            if let Some(past) = &past {
                past.note_figures(&subject.informer, informer);
            }
        }
        let controllers = self.controllers().stats(&subjects);
        holding.extend(findings::of_controllers(&board, &controllers));
        board.review(now, holding);
        goes_on |= !controllers.is_empty() || !board.is_empty();
        if let Some(past) = past {
            let mut rest = Snapshot { controllers, managers: self.controllers().managers(), ..Snapshot::default() };
            findings::post(&board, &mut rest);
            let running: Vec<usize> = subjects.iter().map(|subject| subject.informer.identity()).collect();
            past.note_the_rest(rest, &running);
        }
        goes_on
    }

    fn judge(&self, subject: &Subject, informer: &InformerSnapshot, board: &Board) -> Vec<Finding> {
        let activity = subject.activity();
        let mut load = subject.notes.load.lock();
        let managed_share =
            informer.store.json_bytes.and_then(|size| load.managed_share(subject.informer.store(), size));
        let now = subject.informer.clock().now();
        let bodies = self.access.bodies;
        let shows_values = bodies && !subject.hides_secrets();
        findings::of_informer(&Case {
            managed_share,
            bodies,
            shows_values,
            ..Case::new(now, informer, board, &activity, &load)
        })
    }

    /// What the writes to the type of our informer `name` say about another program's informer of that type.
    pub(crate) fn judge_writes(
        &self,
        name: &str,
        informer: &InformerSnapshot,
        program: &Snapshot,
        board: &Board,
    ) -> Vec<Finding> {
        let Ok(subject) = self.subject(name) else { return Vec::new() };
        let (activity, load) = (subject.activity(), subject.notes.load.lock());
        let case = Case::new(subject.informer.clock().now(), informer, board, &activity, &load);
        findings::of_the_writes(&Case {
            bodies: true,
            shows_values: !subject.hides_secrets(),
            program: Some(program),
            ..case
        })
    }

    pub(crate) fn take_snapshot(&self) -> Snapshot {
        let subjects = self.subjects();
        let mut board = self.shared.board.lock();
        let informers: Vec<InformerSnapshot> = subjects.iter().map(Subject::snapshot).collect();
        let mut holding = Vec::new();
        for (subject, informer) in subjects.iter().zip(&informers).filter(|(subject, _)| !subject.is_resting()) {
            holding.extend(self.judge(subject, informer, &board));
        }
        let controllers = self.controllers().stats(&subjects);
        holding.extend(findings::of_controllers(&board, &controllers));
        let clock = self.shared.factory.clock();
        let now = clock.now();
        let mut snapshot = Snapshot {
            now,
            date: clock.date().duration_since(UNIX_EPOCH).unwrap_or_default(),
            capabilities: capabilities(self.access.commands, &informers),
            informers,
            controllers,
            managers: self.controllers().managers(),
            ..Snapshot::default()
        };
        holding.extend(findings::of_the_whole(&board, &snapshot));
        board.review(now, holding);
        findings::post(&board, &mut snapshot);
        snapshot
    }
}

/// Ticks at each whole second, and sleeps through those in which nothing happens. So a replay can jump over them.
async fn keep_ticking(shared: Weak<Shared>, access: Access, clock: Clock, changed: Arc<Notify>) {
    loop {
        clock.sleep_until(Duration::from_secs(clock.now().as_secs() + 1)).await;
        if let Some(resumes_at) = shared.upgrade().and_then(|shared| shared.resumes_at.lock().take()) {
            clock.sleep_until(Duration::from_secs(resumes_at.as_secs())).await;
            let subjects = shared.upgrade().map(|shared| Inspector { shared, access }.subjects());
            subjects.iter().flatten().for_each(|subject| subject.notes.activity.lock().skip(&subject.informer));
        }
        let change = changed.notified();
        let Some(goes_on) = shared.upgrade().map(|shared| Inspector { shared, access }.tick()) else { return };
        if !goes_on {
            change.await;
        }
    }
}

/// Whether a rule could come to hold through the passing of time alone.
fn has_work_under_way(informer: &InformerSnapshot) -> bool {
    let is_busy = |listener: &crate::informer::ListenerStats| listener.backlog > 0 || listener.in_hand.is_some();
    informer.queue.depth > 0 || informer.listeners.iter().any(is_busy)
}

impl Source for Inspector {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, InspectError>> {
        async { Ok(self.take_snapshot()) }.boxed()
    }

    fn page(&self, query: Query) -> BoxFuture<'_, Result<Page, InspectError>> {
        async move {
            if let List::Workqueue(controller) = &query.list {
                return self.controllers().workqueue(controller, &query);
            }
            let page = self.subject(&query.informer)?.page(&query).await;
            // A later tick drops the ordering that this may have left.
            self.shared.factory.changed().notify_waiters();
            page
        }
        .boxed()
    }

    fn document(&self, informer: String, document: Document) -> BoxFuture<'_, Result<String, InspectError>> {
        async move {
            let subject = || self.subject(&informer);
            let text = match document {
                Document::Key { controller, key } => return self.controllers().story(&controller, &key),
                Document::Keys(controller) => return self.controllers().stories_as_json(&controller),
                Document::Object(key) => {
                    let subject = subject()?;
                    tokio::task::spawn_blocking(move || subject.cache().yaml(&key))
                }
                Document::History(key) => {
                    let subject = subject()?;
                    tokio::task::spawn_blocking(move || {
                        history(&subject.informer, &key, |object| subject.cache().json(object))
                    })
                }
                Document::Output => return Err(InspectErrorKind::Unsupported.error("its output is not kept")),
                Document::Verification => {
                    self.access.may_command()?;
                    let informer = &subject()?.informer;
                    let cached = || async { own_versions(informer) };
                    return verify(informer, cached, &Cluster(self.shared.factory.client()), None).await;
                }
            };
            text.await.map_err(|error| InspectErrorKind::Other.wrap(error))?
        }
        .boxed()
    }

    fn command(&self, informer: String, command: Command) -> BoxFuture<'_, Result<String, InspectError>> {
        async move {
            let subject = self.subject(&informer)?;
            let done = subject.command(&self.controllers(), command);
            // The next tick has to see what it did, even if nothing else happens.
            subject.notes.rested_at.store(0, Relaxed);
            self.shared.factory.changed().notify_waiters();
            // The caller's next snapshot should show the first effects.
            tokio::task::yield_now().await;
            done
        }
        .boxed()
    }
}
