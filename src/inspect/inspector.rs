//! The source for a factory in this process.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, UNIX_EPOCH};

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::activity::{Activity, Budget};
use super::findings::{Board, Case};
use super::load::Load;
use super::model::Running;
use super::ordering::Orderings;
use super::{Command, Document, InformerSnapshot, InspectError, Page, Query, Row, Snapshot, Source};
use crate::informer::{Mailbox, Pipeline};
use crate::{Factory, Object, did_you_mean};

/// The bytes of recent changes that each informer keeps once it is inspected.
const JOURNAL: usize = 4 << 20;
pub(super) const WITHHELD: &str = "the program withholds object bodies";
pub(super) const NO_MESSAGE: &str = "the message is withheld";
const TICK: Duration = Duration::from_secs(1);

/// Looks at the informers of a factory, also those that are made later. Secret values are hidden.
#[derive(Clone)]
pub struct Inspector {
    shared: Arc<Shared>,
    pub(super) access: Access,
}

/// What may be seen and done.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub bodies: bool,
    pub secrets: bool,
    pub commands: bool,
    /// Whether a model may run a program.
    pub programs: bool,
}

impl Access {
    pub fn may_command(self) -> Result<(), InspectError> {
        self.commands.then_some(()).ok_or_else(|| InspectError::new("the program does not allow commands"))
    }
}

struct Shared {
    board: Mutex<Board>,
    factory: Factory,
    states: Mutex<Vec<(Weak<Pipeline>, Arc<State>)>>,
}

/// What the inspector keeps about one informer.
#[derive(Default)]
pub(super) struct State {
    pub orderings: Orderings,
    pub activity: Mutex<Activity>,
    load: Mutex<Load>,
    pub event_rows: Mutex<HashMap<u64, Row>>,
    /// The objects of the last page, each with its cells.
    pub object_rows: Mutex<Vec<(Object, Vec<super::Cell>)>>,
    pub models: Mutex<Vec<Running>>,
    pub controllers: Mutex<HashMap<String, super::controllers::RunningModel>>,
}

/// One informer, as one viewer may see it.
#[derive(Clone)]
pub(super) struct Subject {
    pub pipeline: Arc<Pipeline>,
    pub state: Arc<State>,
    pub access: Access,
}

impl Inspector {
    /// Starts to look. From now on each informer keeps its last 4 MiB of changes, which are analysed once a second.
    pub fn new(factory: &Factory) -> Self {
        Self::with_access(factory, Access { bodies: true, secrets: false, commands: true, programs: true })
    }

    pub(super) fn with_access(factory: &Factory, access: Access) -> Self {
        factory.environment().journal_budget.store(JOURNAL, Relaxed);
        let shared = Arc::new(Shared { factory: factory.clone(), states: Mutex::default(), board: Mutex::default() });
        let (weak, clock) = (Arc::downgrade(&shared), factory.clock().clone());
        factory.spawn(async move {
            loop {
                clock.sleep_until(Duration::from_secs(clock.now().as_secs()) + TICK).await;
                let Some(shared) = weak.upgrade() else { return };
                Self { shared, access }.tick();
            }
        });
        Self { shared, access }
    }

    /// Shows Secrets as the cache holds them.
    #[must_use]
    pub fn showing_secrets(mut self) -> Self {
        self.access.secrets = true;
        self
    }

    pub(super) fn factory(&self) -> &Factory {
        &self.shared.factory
    }

    fn tick(&self) {
        for Subject { pipeline, state, .. } in self.subjects() {
            state.orderings.drop_unused();
            state.activity.lock().tick(&pipeline);
        }
        self.take_snapshot(true);
    }

    fn subjects(&self) -> Vec<Subject> {
        let pipelines = self.shared.factory.pipelines();
        let mut states = self.shared.states.lock();
        let mut old = std::mem::take(&mut *states);
        let mut state_of = |pipeline: &Arc<Pipeline>| {
            let known = old.iter().position(|(of, _)| of.as_ptr() == Arc::as_ptr(pipeline));
            let (weak, state) =
                known.map_or_else(|| (Arc::downgrade(pipeline), Arc::default()), |at| old.swap_remove(at));
            states.push((weak, state.clone()));
            state
        };
        pipelines
            .into_iter()
            .map(|pipeline| Subject { state: state_of(&pipeline), pipeline, access: self.access })
            .collect()
    }

    fn subject(&self, name: &str) -> Result<Subject, InspectError> {
        let found = self.subjects().into_iter().find(|subject| subject.pipeline.name == name);
        found.ok_or_else(|| InspectError::new(format!("{name} is not being watched")))
    }

    pub(super) fn take_snapshot(&self, ticks: bool) -> Snapshot {
        let (clock, mut board) = (self.shared.factory.clock(), self.shared.board.lock());
        let (now, mut informers, mut holding) = (clock.now(), Vec::new(), Vec::new());
        let subjects = self.subjects();
        for subject in &subjects {
            let informer = subject.snapshot();
            let (activity, mut load) = (subject.state.activity.lock(), subject.state.load.lock());
            if ticks {
                load.tick(&informer);
            }
            let managed_share = load.managed_share(&subject.pipeline.store, informer.store.json_bytes);
            let (bodies, board) = (self.access.bodies, &*board);
            holding.extend(
                Case { now, informer: &informer, activity: &activity, load: &load, managed_share, bodies, board }
                    .findings(),
            );
            informers.push(informer);
        }
        let controllers = self.controllers(&subjects);
        holding.extend(board.of_controllers(&controllers));
        let managers = self.factory().extension::<crate::controller::Registry>().managers.lock().clone();
        Snapshot {
            process: None,
            controllers,
            managers: managers.iter().map(|stats| stats.lock().clone()).collect(),
            now,
            date: clock.date().duration_since(UNIX_EPOCH).unwrap_or_default(),
            takes_commands: self.access.commands,
            informers,
            findings: board.review(now, holding),
            cleared: board.cleared(),
        }
    }
}

impl Source for Inspector {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, InspectError>> {
        async { Ok(self.take_snapshot(false)) }.boxed()
    }

    fn page(&self, query: Query) -> BoxFuture<'_, Result<Page, InspectError>> {
        async move {
            match &query.list {
                super::List::Workqueue(controller) => self.workqueue(controller, &query.window),
                _ => self.subject(&query.informer)?.page(&query).await,
            }
        }
        .boxed()
    }

    fn document(&self, informer: String, document: Document) -> BoxFuture<'_, Result<String, InspectError>> {
        async move {
            let subject = self.subject(&informer)?;
            let text = match document {
                Document::Object(key) => tokio::task::spawn_blocking(move || subject.object(&key)),
                Document::History(key) => tokio::task::spawn_blocking(move || subject.history(&key)),
                Document::Verification => {
                    self.access.may_command()?;
                    return subject.verify(crate::cluster::Cluster(self.shared.factory.client())).await;
                }
            };
            text.await.map_err(InspectError::new)?
        }
        .boxed()
    }

    fn command(&self, informer: String, command: Command) -> BoxFuture<'_, Result<String, InspectError>> {
        async move { self.subject(&informer)?.command(self, command).await }.boxed()
    }
}

impl Subject {
    fn snapshot(&self) -> InformerSnapshot {
        let pipeline = &self.pipeline;
        let synced = *pipeline.synced.borrow();
        let listener = |mailbox: &Arc<Mailbox>| {
            let models = self.state.models.lock();
            let model = models.iter().find(|model| model.runs(mailbox));
            let (model, filtered) = (model.map(Running::definition), model.and_then(Running::filtered));
            super::ListenerStats { model, filtered, ..mailbox.stats(synced) }
        };
        let reflector = pipeline.status.lock().stats(pipeline.clock.now());
        let events = pipeline.journal.lock().counts.clone();
        let mut snapshot = InformerSnapshot {
            name: pipeline.name.clone(),
            scope: pipeline.scope.clone(),
            synced,
            transforms: pipeline.has_transform,
            updates: self.state.activity.lock().mix(),
            budget: Budget::of(&reflector.events.history),
            reflector,
            queue: pipeline.queue.stats(),
            store: pipeline.store.stats(),
            events,
            listeners: pipeline.listeners().iter().map(listener).collect(),
        };
        if self.hides_secrets() || !self.access.bodies {
            // A program's own messages can quote the object.
            let failures = snapshot.store.indexes.iter_mut().map(|index| &mut index.failure);
            let panics = snapshot.listeners.iter_mut().map(|listener| &mut listener.last_panic);
            let messages = failures.chain(panics).chain([&mut snapshot.reflector.last_skipped]);
            messages.flatten().for_each(|message| NO_MESSAGE.clone_into(message));
        }
        snapshot
    }

    pub fn listener(&self, name: &str) -> Result<Arc<Mailbox>, InspectError> {
        let listeners = self.pipeline.listeners();
        listeners.iter().find(|mailbox| mailbox.name == name).cloned().ok_or_else(|| {
            let hint = did_you_mean(name, listeners.iter().map(|mailbox| mailbox.name.as_str()));
            InspectError::new(format!("{} has no listener {name}{hint}", self.pipeline.name))
        })
    }

    pub fn hides_secrets(&self) -> bool {
        !self.access.secrets && self.pipeline.scope.resource.is_secret()
    }

    /// An index can put any part of a body into its bucket values.
    pub fn may_show_values(&self, index: &str) -> Result<(), InspectError> {
        let of_metadata = index.starts_with("label:") || ["namespace", "owner"].contains(&index);
        match of_metadata || (self.access.bodies && !self.hides_secrets()) {
            true => Ok(()),
            false => {
                Err(InspectError::new("these bucket values are withheld, since they come from the objects' bodies"))
            }
        }
    }

    /// The object's JSON, as far as it may be seen.
    pub fn json(&self, object: &Object) -> Result<String, InspectError> {
        match (self.access.bodies, self.hides_secrets()) {
            (false, _) => Err(InspectError::new(WITHHELD)),
            (true, true) => Ok(crate::object::secret::hide_in_secret(&object.json())),
            (true, false) => Ok(object.json()),
        }
    }

    fn object(&self, key: &str) -> Result<String, InspectError> {
        let arriving = || self.pipeline.status.lock().arriving.iter().find(|object| **object.key() == *key).cloned();
        let object = self.pipeline.store.get(key).or_else(arriving);
        let object = object.ok_or_else(|| InspectError::new(format!("{key} is not in the cache")))?;
        Ok(yaml(self.json(&object)?))
    }
}

/// YAML that kubectl reads back as the same object. What nests too deep for that stays JSON, which is YAML too.
pub(super) fn yaml(json: String) -> String {
    let Ok(mut value) = serde_json::from_str::<serde_json::Value>(&json) else { return json };
    // Each manager's fields take one line, not hundreds.
    let (mark, mut folded) = (format!("fields-{:x}", fastrand::u128(..)), Vec::new());
    let managers = value.pointer_mut("/metadata/managedFields").and_then(serde_json::Value::as_array_mut);
    for fields in managers.into_iter().flatten().filter_map(|entry| entry.get_mut("fieldsV1")) {
        folded.push(std::mem::replace(fields, mark.as_str().into()).to_string());
    }
    let Ok(text) = serde_saphyr::to_string(&value) else { return json };
    text.split(&mark).zip(folded.iter().map(String::as_str).chain([""])).flat_map(<[&str; 2]>::from).collect()
}
