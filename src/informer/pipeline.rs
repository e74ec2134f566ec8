//! The stages of one informer, wired together, and the tasks that run them.

use std::future::Future;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::factory::Environment;
use super::journal::Journal;
use super::mailbox::Mailbox;
use super::{Event, ListenerOptions, Options, processor, resync};
use crate::object::{Convoy, Encoder};
use crate::queue::Queue;
use crate::reflector::{Encoding, Machine, Reflector, Status, Worker};
use crate::{Clock, Scope, Store, Transform};

/// What a shutdown calls a stage that is stuck.
const STAGE: &str = "an index or transform";

pub(crate) struct Pipeline {
    pub name: String,
    pub scope: Scope,
    pub clock: Clock,
    pub runtime: Handle,
    pub status: Arc<Mutex<Status>>,
    pub queue: Arc<Queue>,
    pub store: Store,
    pub journal: Mutex<Journal>,
    pub synced: watch::Sender<bool>,
    pub stopped: CancellationToken,
    pub has_transform: bool,
    pub(super) journal_budget: Arc<AtomicUsize>,
    /// Held from a change to the store until the listeners have it, and while a listener joins. So a late one misses
    /// nothing, and hears nothing twice.
    pub(super) gate: Mutex<()>,
    /// How many events have been handed out.
    pub(super) told: AtomicU64,
    pub(super) convoy: Arc<Convoy>,
    /// A `block` listener may have room again.
    pub(super) room: Arc<Notify>,
    /// A resync timer changed.
    pub(super) rescheduled: Notify,
    resync: Duration,
    listeners: RwLock<Arc<Vec<Arc<Mailbox>>>>,
    last_listener: AtomicU64,
    /// Until the start.
    reflector: Mutex<Option<(Reflector, Worker)>>,
    /// Those that end by themselves after a stop have the name of the handler or transform that they run.
    tasks: Mutex<Vec<(Option<String>, JoinHandle<()>)>>,
}

/// `name`, or else the first of `name-2`, `name-3` and so on that is free.
pub(super) fn unique_name(name: &str, taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{name}-{number}"));
    std::iter::once(name.to_owned()).chain(numbered).find(|name| !taken(name)).unwrap_or_default()
}

impl Pipeline {
    pub(super) fn new(name: String, scope: Scope, options: Options, environment: &Environment) -> Self {
        let (clock, store) = (environment.clock.clone(), Store::new());
        let queue = Arc::new(Queue::new(options.queue, options.queue_limit, store.lister(), clock.clone()));
        let status = Arc::new(Mutex::new(Status::new(clock.now())));
        let (api_version, kind) = (scope.resource.api_version(), &scope.resource.kind);
        let has_transform = !options.transforms.is_empty();
        let strip = scope.metadata_only.then(|| Transform::metadata_only(&api_version, kind));
        let transforms = strip.into_iter().chain(options.transforms).collect();
        let encoder = Encoder::new(&api_version, kind, transforms, options.keep_decoded);
        let worker = Worker { encoder, status: status.clone() };
        let reflector = Reflector {
            source: environment.source.clone(),
            scope: scope.clone(),
            machine: Machine::new(options.list_mode, options.watch_timeout),
            queue: queue.clone(),
            status: status.clone(),
            on_error: options.on_error,
            clock: clock.clone(),
            listed: false,
        };
        Self {
            name,
            scope,
            clock,
            runtime: environment.runtime.clone(),
            status,
            queue,
            store,
            journal: Mutex::default(),
            synced: watch::Sender::new(false),
            stopped: CancellationToken::new(),
            has_transform,
            journal_budget: environment.journal_budget.clone(),
            gate: Mutex::default(),
            told: AtomicU64::new(0),
            convoy: Convoy::new(),
            room: Arc::default(),
            rescheduled: Notify::new(),
            resync: options.resync,
            listeners: RwLock::default(),
            last_listener: AtomicU64::new(0),
            reflector: Mutex::new(Some((reflector, worker))),
            tasks: Mutex::default(),
        }
    }

    pub(super) fn start(self: &Arc<Self>) {
        let Some((reflector, worker)) = self.reflector.lock().take() else { return };
        let encoding = if self.runtime.runtime_flavor() == RuntimeFlavor::MultiThread {
            let (encoding, work) = worker.apart();
            self.spawn_thread(STAGE.to_owned(), "kinformer-encoder", work);
            encoding
        } else {
            Encoding::Here(Box::new(worker))
        };
        self.spawn(None, reflector.run(encoding));
        self.spawn(None, processor::run(self.clone()));
        self.spawn(None, resync::run(self.clone()));
    }

    pub(super) fn is_started(&self) -> bool {
        self.reflector.lock().is_none()
    }

    pub(super) fn spawn(&self, listener: Option<String>, task: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = self.tasks.lock();
        tasks.retain(|(_, task)| !task.is_finished());
        tasks.push((listener, self.runtime.spawn(task)));
    }

    pub(super) fn spawn_thread(&self, name: String, thread: &str, work: impl FnOnce() + Send + 'static) {
        let (runtime, (alive, ended)) = (self.runtime.clone(), tokio::sync::oneshot::channel::<()>());
        let thread = std::thread::Builder::new().name(thread.to_owned()).spawn(move || {
            // Inside the runtime, so that the thread reads the same clock as its tasks.
            let (_alive, _inside) = (alive, runtime.enter());
            work();
        });
        let thread = thread.expect("the system refused a thread");
        // This task stands for the thread at shutdown. Aborting it abandons the thread.
        self.spawn(Some(name), async move {
            let _ = ended.await;
            let _ = thread.join();
        });
    }

    pub fn listeners(&self) -> Arc<Vec<Arc<Mailbox>>> {
        self.listeners.read().clone()
    }

    pub(super) fn add_listener(&self, mut options: ListenerOptions) -> Arc<Mailbox> {
        let _gate = self.gate.lock();
        let others = self.listeners();
        options.name = unique_name(&options.name, |name| others.iter().any(|other| other.name == name));
        let id = self.last_listener.fetch_add(1, Relaxed);
        let mailbox = Arc::new(Mailbox::new(id, &options, self.resync, self.room.clone(), self.clock.clone()));
        let cached = self.store.list();
        let after = self.told.load(Relaxed).saturating_sub(cached.len() as u64);
        mailbox.deliver(cached.into_iter().map(|object| Event::Add { object, initial: true }), after, self.clock.now());
        Arc::make_mut(&mut self.listeners.write()).push(mailbox.clone());
        if self.stopped.is_cancelled() {
            self.remove_listener(id);
        }
        self.rescheduled.notify_one();
        mailbox
    }

    pub fn remove_listener(&self, id: u64) {
        let removed: Vec<_> = Arc::make_mut(&mut self.listeners.write()).extract_if(.., |m| m.id == id).collect();
        removed.iter().for_each(|mailbox| mailbox.close());
        self.rescheduled.notify_one();
    }

    /// Sets a listener's period or, with none, makes it due now.
    pub fn reschedule(&self, mailbox: &Mailbox, period: Option<Duration>) {
        match period {
            Some(period) => mailbox.lock().schedule.set_period(period, self.clock.now()),
            None => mailbox.lock().schedule.make_due(self.clock.now()),
        }
        self.rescheduled.notify_one();
    }

    /// Ends the stages, and tells the handlers to end. It returns the tasks to wait for.
    pub(super) fn stop(&self) -> Vec<(Option<String>, JoinHandle<()>)> {
        self.stopped.cancel();
        self.reflector.lock().take();
        self.listeners().iter().for_each(|mailbox| self.remove_listener(mailbox.id));
        let tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.iter().filter(|(listener, _)| listener.is_none()).for_each(|(_, task)| task.abort());
        self.status.lock().stop();
        tasks
    }

    /// Stops, gives the handlers `patience` to finish the event in hand, and names those that did not.
    pub(super) async fn stop_and_join(&self, patience: Duration) -> Vec<String> {
        let join = async |(listener, mut task): (Option<String>, JoinHandle<()>)| {
            if tokio::time::timeout(patience, &mut task).await.is_ok() {
                return None;
            }
            task.abort();
            // An abort takes effect at the next await, which a task that blocks its thread may never reach.
            let _ = tokio::time::timeout(Duration::from_millis(100), task).await;
            Some(format!("{} on {}", listener.as_deref().unwrap_or(STAGE), self.name))
        };
        futures::future::join_all(self.stop().into_iter().map(join)).await.into_iter().flatten().collect()
    }
}
