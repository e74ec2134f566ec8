//! The stages of one informer, wired together, and their start and stop.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::runtime::RuntimeFlavor;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::environment::Environment;
use super::event::Event;
use super::feed::{Feeder, Order};
use super::journal::Journal;
use super::listener::Convoy;
use super::listener::{ListenerOptions, Mailbox};
use super::options::Options;
use super::tasks::{STAGE, Tasks};
use super::{processor, resync};
use crate::cluster::WatchError;
use crate::intake::{Encoding, EncodingThread, ErrorHandler, Intake, Outlets, Status, Worker};
use crate::object::{Encoder, Scope, Transform};
use crate::queue::Queue;
use crate::store::Store;
use crate::support::clock::Clock;
use crate::support::revision::Revision;
use std::sync::atomic::AtomicBool;

pub(super) struct Pipeline {
    /// No other informer of the factory has had the same.
    pub identity: usize,
    pub name: String,
    pub scope: Scope,
    pub clock: Clock,
    pub environment: Arc<Environment>,
    pub status: Arc<Mutex<Status>>,
    pub queue: Arc<Queue>,
    pub store: Store,
    pub journal: Mutex<Journal>,
    pub revision: Arc<Revision>,
    pub synced: watch::Sender<bool>,
    /// The last failure of a list or a watch.
    pub last_failure: watch::Sender<Option<WatchError>>,
    pub stopped: CancellationToken,
    pub has_transform: bool,
    pub has_met_a_secret: Arc<AtomicBool>,
    pub tasks: Tasks,
    /// Held from a change to the store until the listeners have it, and while a listener joins. So a late one misses
    /// nothing, and hears nothing twice.
    pub gate: Mutex<()>,
    /// How many events have been handed out.
    pub told: AtomicU64,
    pub convoy: Arc<Convoy>,
    /// A `block` listener may have room again.
    pub room: Arc<Notify>,
    /// A resync timer changed.
    pub rescheduled: Notify,
    resync: Duration,
    listeners: RwLock<Arc<Vec<Arc<Mailbox>>>>,
    last_listener: AtomicU64,
    /// Empty after the start, and after a stop. Both hold this lock, so neither can come in the middle of the other.
    unstarted: Mutex<Option<Unstarted>>,
}

/// What only the start needs.
struct Unstarted {
    feeder: Feeder,
    encoder: Encoder,
    transform_may_block: bool,
    on_error: ErrorHandler,
}

/// `name`, or else the first of `name-2`, `name-3` and so on that is free.
pub(super) fn unique_name(name: &str, taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{name}-{number}"));
    std::iter::once(name.to_owned()).chain(numbered).find(|name| !taken(name)).unwrap_or_default()
}

impl Pipeline {
    pub fn new(name: String, scope: Scope, options: Options, environment: Arc<Environment>) -> Self {
        let clock = environment.clock.clone();
        let store = Store::new();
        let has_transform = options.transforms.iter().any(|transform| transform.applies_to.is_none());
        let order = Order { scope: &scope, list_mode: options.list_mode, watch_timeout: options.watch_timeout };
        let unstarted = Unstarted {
            feeder: environment.feed.feeder(order),
            transform_may_block: options.transforms.iter().any(|transform| transform.may_block),
            encoder: encoder_for(&scope, options.transforms, options.keep_decoded),
            on_error: options.on_error,
        };
        Self {
            identity: environment.made.fetch_add(1, Relaxed),
            name,
            scope,
            status: Arc::new(Mutex::new(Status::new(clock.now()))),
            queue: Arc::new(Queue::new(options.queue, options.queue_limit, store.lister(), clock.clone())),
            store,
            clock,
            journal: Mutex::default(),
            revision: Arc::new(Revision::new(environment.changed.clone())),
            synced: watch::Sender::new(false),
            last_failure: watch::Sender::new(None),
            stopped: CancellationToken::new(),
            has_transform,
            has_met_a_secret: unstarted.encoder.has_met_a_secret.clone(),
            tasks: Tasks::new(environment.runtime.clone()),
            environment,
            gate: Mutex::default(),
            told: AtomicU64::new(0),
            convoy: Arc::default(),
            room: Arc::default(),
            rescheduled: Notify::new(),
            resync: options.resync,
            listeners: RwLock::default(),
            last_listener: AtomicU64::new(0),
            unstarted: Mutex::new(Some(unstarted)),
        }
    }

    pub fn start(self: &Arc<Self>) {
        let mut unstarted = self.unstarted.lock();
        let Some(Unstarted { feeder, encoder, transform_may_block, on_error }) = unstarted.take() else { return };
        let worker = Arc::new(Mutex::new(Worker { encoder, status: self.status.clone() }));
        let encoding = Encoding { worker, thread: self.encoding_thread(transform_may_block) };
        let last_failure = self.last_failure.clone();
        let on_error = Arc::new(move |error: &WatchError| {
            last_failure.send_replace(Some(error.clone()));
            on_error(error);
        });
        let outlets = Outlets {
            queue: self.queue.clone(),
            status: self.status.clone(),
            revision: self.revision.clone(),
            on_error,
        };
        self.tasks.spawn_stage(feeder(Intake::new(self.scope.clone(), self.clock.clone(), outlets, encoding)));
        self.tasks.spawn_stage(processor::run(self.clone()));
        self.tasks.spawn_stage(resync::run(self.clone()));
    }

    /// The user's own transform gets a thread outside the pool, so that it can hold up no other informer.
    fn encoding_thread(&self, transform_may_block: bool) -> Option<Arc<EncodingThread>> {
        let Environment { runtime, encoders, .. } = &*self.environment;
        if runtime.runtime_flavor() != RuntimeFlavor::MultiThread {
            return None;
        }
        if !transform_may_block {
            return Some(encoders.assign(runtime));
        }
        let (thread, ended) = EncodingThread::start(runtime);
        self.tasks.spawn_finishing(STAGE, ended);
        Some(thread)
    }

    pub fn is_started(&self) -> bool {
        self.unstarted.lock().is_none()
    }

    pub fn listeners(&self) -> Arc<Vec<Arc<Mailbox>>> {
        self.listeners.read().clone()
    }

    pub fn add_listener(&self, mut options: ListenerOptions) -> Arc<Mailbox> {
        let _gate = self.gate.lock();
        let others = self.listeners();
        options.name = unique_name(&options.name, |name| others.iter().any(|other| other.name == name));
        let id = self.last_listener.fetch_add(1, Relaxed);
        let mailbox = Arc::new(Mailbox::new(id, &options, self.resync, self.room.clone(), self.clock.clone()));
        let cached = self.store.list().into_iter();
        let after = self.told.load(Relaxed).saturating_sub(cached.len() as u64);
        mailbox.deliver(cached.map(|object| Event::Add { object, initial: true }), after, self.clock.now());
        Arc::make_mut(&mut self.listeners.write()).push(mailbox.clone());
        if self.stopped.is_cancelled() {
            self.remove_listener(id);
        }
        self.rescheduled.notify_one();
        self.revision.advance();
        mailbox
    }

    pub fn remove_listener(&self, id: u64) {
        let removed: Vec<_> = Arc::make_mut(&mut self.listeners.write()).extract_if(.., |m| m.id == id).collect();
        for mailbox in removed {
            mailbox.close();
        }
        self.rescheduled.notify_one();
    }

    /// Ends the stages, and tells the handlers to end.
    pub fn stop(&self) {
        let mut unstarted = self.unstarted.lock();
        *unstarted = None;
        self.stopped.cancel();
        self.tasks.abort_stages();
        drop(unstarted);
        for mailbox in self.listeners().iter() {
            self.remove_listener(mailbox.id);
        }
        self.status.lock().stop();
        self.revision.advance();
    }

    /// Stops, gives the handlers `patience` to finish the event in hand, and names those that did not.
    pub async fn stop_and_join(&self, patience: Duration) -> Vec<String> {
        self.stop();
        let stuck = self.tasks.join(patience).await;
        stuck.into_iter().map(|task| format!("{task} on {}", self.name)).collect()
    }
}

fn encoder_for(scope: &Scope, mut transforms: Vec<Transform>, keep_decoded: bool) -> Encoder {
    let api_version = scope.resource.api_version();
    let kind = &scope.resource.kind;
    if scope.metadata_only {
        transforms.insert(0, Transform::metadata_only(&api_version, kind));
    }
    Encoder::new(&api_version, kind, transforms, keep_decoded)
}
