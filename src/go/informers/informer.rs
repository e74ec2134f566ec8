//! One informer, from look to look.

use std::time::Duration;

use super::census::{Actor, Role};
use super::deltas::Deltas;
use super::handler;
use super::kind::Holding;
use super::listener::{Listener, unique};
use super::scope::Origin;
use super::store::GoStore;
use super::survey::Look;
use super::trail::{Ages, Trail};
use crate::go::runtime::{Place, Value};
use crate::go::stacks::is_standard;
use crate::informer::ListenerStats;
use crate::inspect::api::{GoDetails, GoListener, InformerSnapshot, Wait};
use crate::intake::{ReflectorState, ReflectorStats};
use crate::queue::QueueStats;
use crate::store::{IndexStats, StoreStats};
use crate::support::meter::Gauge;

const MOST_LISTENERS: usize = 1000;
/// An object that is being put in the cache cannot be read yet, but one that never can must not be tried for ever.
const MOST_SAMPLES: usize = 3;

/// A line of things that wait.
#[derive(Clone)]
pub(crate) struct Waiting {
    pub place: Place,
    pub ages: Ages,
}

/// What it takes to read an informer's lists later.
#[derive(Clone)]
pub(crate) struct Handle {
    pub name: String,
    pub holding: Holding,
    pub is_shared: bool,
    pub store: Place,
    pub queue: Waiting,
    /// By listener. Where it is not shared, what waits for the handler is the queue itself.
    pub backlogs: Vec<(String, Waiting)>,
}

pub(super) struct Informer {
    pub name: String,
    pub controller: Place,
    shared: Option<Place>,
    store: Place,
    holding: Holding,
    /// How many more objects may be read to complete `holding`.
    samples_left: usize,
    queue_trail: Trail,
    queue_trend: Gauge,
    state: ReflectorState,
    /// The version at the last look, if nothing was in the queue.
    settled_version: Option<String>,
    /// Since when it has been trying in vain to watch.
    pub failing_since: Option<Duration>,
    pub listeners: Vec<Listener>,
}

impl Informer {
    /// `others` are the informers that are known already.
    pub fn new(look: &Look<'_>, controller: &Place, others: &[Self]) -> Option<Self> {
        let config = look.reading.value(controller).get("config")?;
        let process = config.get("Process")?;
        let owns_it = |shared: &Place| {
            let inner = look.reading.value(shared).get("controller").and_then(|inner| inner.target());
            inner.is_some_and(|inner| inner.at == controller.at)
        };
        let shared = look.census.all(Role::Shared).map(|(_, place)| place).find(|place| owns_it(place)).cloned();
        let mut listeners = Vec::new();
        let store = match &shared {
            Some(shared) => look.reading.value(shared).get("indexer.cacheStorage")?.target()?,
            None if process.function()?.contains("sharedIndexInformer") => return None,
            None => {
                listeners.push(Listener::new(look, handler::captured_handler(&process), None, &[]));
                config.get("Queue.knownObjects.cacheStorage").or_else(|| handler::captured_store(&process))?.target()?
            }
        };
        let holding = holding(look, &config, shared.as_ref(), &GoStore(store.clone()))?;
        Some(Self {
            name: unique(&name(&holding), |name| others.iter().any(|other| other.name == name)),
            controller: controller.clone(),
            shared,
            store: store.place(),
            holding,
            samples_left: MOST_SAMPLES,
            queue_trail: Trail::default(),
            queue_trend: Gauge::new(look.now),
            state: ReflectorState::Connecting,
            settled_version: None,
            failing_since: None,
            listeners,
        })
    }

    pub fn read(&mut self, look: &Look<'_>) -> Option<(InformerSnapshot, Handle)> {
        let controller = look.reading.value(&self.controller);
        let config = controller.get("config")?;
        let queue = config.get("Queue")?.target()?;
        let store = GoStore(look.reading.value(&self.store));
        let objects = store.items()?.length()?;
        if !self.holding.has_sample && objects > 0 && self.samples_left > 0 {
            self.samples_left -= 1;
            self.holding = holding(look, &config, self.shared.as_ref(), &store)?;
        }
        let synced = queue.get("populated")?.boolean()? && queue.get("initialPopulationCount")?.count()? == 0;
        let mut reflector = self.reflector(look, &controller.get("reflector")?)?;
        let deltas = Deltas::of(&queue)?;
        let depth = deltas.depth()?;
        let is_quiet = self.settled_version.as_ref() == Some(&reflector.version);
        self.settled_version = (depth == 0).then(|| reflector.version.clone());
        self.queue_trail.look(look.now, deltas.places_in_line()?, is_quiet, |at| deltas.address(at));
        self.queue_trend.set(look.now, depth);
        let [events, popped] = self.queue_trail.flows(look.now);
        reflector.events = events;
        let (listeners, details) = match self.shared.clone() {
            Some(shared) => self.shared_listeners(look, &look.reading.value(&shared), is_quiet, synced)?,
            None => self.direct_listener(look, &config, depth, synced)?,
        }
        .into_iter()
        .unzip();
        let index = |(name, buckets)| IndexStats { name, buckets, ..IndexStats::default() };
        let snapshot = InformerSnapshot {
            name: self.name.clone(),
            scope: self.holding.scope.clone(),
            synced,
            reflector,
            queue: QueueStats {
                kind: deltas.kind,
                depth,
                trend: self.queue_trend.history(look.now),
                limit: usize::MAX,
                oldest: self.queue_trail.oldest(look.now),
                popped,
                ..QueueStats::default()
            },
            store: StoreStats {
                objects,
                indexes: store.indexes()?.into_iter().map(index).collect(),
                ..StoreStats::default()
            },
            listeners,
            go: Some(GoDetails {
                go_type: self.holding.go_type.clone(),
                api_version: self.holding.type_meta()[0].clone(),
                scope: self.holding.scope_words.clone(),
                is_shared: self.shared.is_some(),
                listeners: details,
                ..GoDetails::default()
            }),
            ..InformerSnapshot::default()
        };
        Some((snapshot, self.handle(&queue)))
    }

    fn handle(&self, queue: &Value<'_>) -> Handle {
        let backlog = |listener: &Listener| {
            let waiting = Waiting { place: listener.place.clone()?, ages: listener.trail.ages.clone() };
            Some((listener.name.clone(), waiting))
        };
        Handle {
            name: self.name.clone(),
            holding: self.holding.clone(),
            is_shared: self.shared.is_some(),
            store: self.store.clone(),
            queue: Waiting { place: queue.place(), ages: self.queue_trail.ages.clone() },
            backlogs: self.listeners.iter().filter_map(backlog).collect(),
        }
    }

    fn reflector(&mut self, look: &Look<'_>, reflector: &Value<'_>) -> Option<ReflectorStats> {
        let reflector = reflector.target()?;
        self.state = look.census.at(Role::Reflector, reflector.at).next().map_or(self.state, state_of);
        self.failing_since = match self.state {
            ReflectorState::Watching | ReflectorState::HeldBack => None,
            ReflectorState::BackingOff | ReflectorState::Connecting => self.failing_since.or(Some(look.now)),
            _ => self.failing_since,
        };
        let version = reflector.get("lastSyncResourceVersion")?.string()?;
        Some(ReflectorStats { state: self.state, version, ..ReflectorStats::default() })
    }

    fn shared_listeners(
        &mut self,
        look: &Look<'_>,
        shared: &Value<'_>,
        is_quiet: bool,
        synced: bool,
    ) -> Option<Vec<(ListenerStats, GoListener)>> {
        let entries = shared.get("processor.listeners")?.first_entries(MOST_LISTENERS)?;
        let mut present: Vec<Value<'_>> = entries.iter().map(|(listener, _)| listener.held()).collect::<Option<_>>()?;
        present.sort_by_key(|listener| listener.at);
        // A map that is read while it grows can show an entry twice.
        present.dedup_by_key(|listener| listener.at);
        let is_at = |listener: &Listener, at: u64| listener.place.as_ref().is_some_and(|place| place.at == at);
        self.listeners.retain(|known| present.iter().any(|listener| is_at(known, listener.at)));
        self.listeners.retain(|known| !known.has_a_better_name(look));
        present.retain(|listener| !self.listeners.iter().any(|known| is_at(known, listener.at)));
        let newcomers = present;
        if !newcomers.is_empty() {
            // They may be younger than what this look has read of the memory around them, and their names stay.
            look.reading.forget();
        }
        for listener in newcomers {
            let new = Listener::new(look, listener.get("handler"), Some(listener.place()), &self.listeners);
            self.listeners.push(new);
        }
        self.listeners.sort_by(|a, b| a.name.cmp(&b.name));
        self.listeners.iter_mut().map(|listener| listener.read(look, is_quiet, synced)).collect()
    }

    fn direct_listener(
        &mut self,
        look: &Look<'_>,
        config: &Value<'_>,
        depth: usize,
        synced: bool,
    ) -> Option<Vec<(ListenerStats, GoListener)>> {
        let period = config.get("FullResyncPeriod")?.period();
        let listener = self.listeners.first_mut()?;
        let actor = look.census.at(Role::Controller, self.controller.at).find(|actor| actor.is_in("processLoop"));
        std::mem::swap(&mut listener.trail, &mut self.queue_trail);
        let (mut stats, details) = listener.read_direct(look, depth, actor);
        std::mem::swap(&mut listener.trail, &mut self.queue_trail);
        stats.synced = synced;
        stats.resync.period = period;
        Some(vec![(stats, details)])
    }
}

fn holding(look: &Look<'_>, config: &Value<'_>, shared: Option<&Place>, store: &GoStore<'_>) -> Option<Holding> {
    // The cache's objects may be younger than what this look has read of the memory around them.
    look.reading.forget();
    let mut caches = look.census.all(Role::Caches).map(|(_, caches)| look.reading.value(caches));
    let origin = caches.find_map(|caches| Origin::in_caches(&caches, shared?.at));
    let origin = origin.or_else(|| Origin::of_list_watch(&config.get("ListerWatcher")?));
    Holding::of(config, origin.unwrap_or_default(), store.any_object())
}

fn name(holding: &Holding) -> String {
    let resource = &holding.scope.resource;
    let plural = if resource.plural.is_empty() { "unknown" } else { &resource.plural };
    match holding.go_type.as_str() {
        _ if holding.scope.metadata_only => format!("{plural} (metadata)"),
        "*unstructured.Unstructured" => format!("{plural} (unstructured)"),
        _ => plural.to_owned(),
    }
}

/// A reflector has no field for its state, but its stack tells.
fn state_of(reflector: &Actor) -> ReflectorState {
    let is_in = |function: &str| reflector.calls().any(|call| call.function.ends_with(function));
    // These two wait by themselves only between tries.
    let innermost = reflector.calls().map(|call| call.function.as_str()).find(|function| !is_standard(function));
    let retries =
        |function: &str| function.contains("(*Reflector).watchList") || function.ends_with("(*Reflector).watch");
    if innermost.is_some_and(retries) && reflector.waits_on() == Some(Wait::Channel) {
        ReflectorState::BackingOff
    } else if is_in("(*Reflector).list") || is_in("(*Reflector).watchList") {
        ReflectorState::Listing
    } else if reflector.is_in("FIFO).") && reflector.waits_on() == Some(Wait::Mutex) {
        ReflectorState::HeldBack
    } else if is_in("cache.handleAnyWatch") || is_in("cache.watchHandler") {
        ReflectorState::Watching
    } else if reflector.is_in("(*Reflector).ListAndWatch") {
        ReflectorState::Connecting
    } else {
        ReflectorState::BackingOff
    }
}
