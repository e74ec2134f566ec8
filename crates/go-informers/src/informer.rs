//! One informer, from survey to survey.

use std::sync::Arc;

use kinformer_go_runtime::{Place, Value};

use crate::census::{Actor, Role};
use crate::changes::CacheContents;
use crate::deltas::Deltas;
use crate::handler;
use crate::line::LineEnd;
use crate::listener::KnownListener;
use crate::look::Look;
use crate::names::{is_standard, unique};
use crate::origin::Origin;
use crate::store::GoStore;
use crate::survey::{Holding, InformerState, ListenerState, ObjectChange, ReflectorActivity};

const MOST_LISTENERS: usize = 1000;
/// An object that is being put in the cache cannot be read yet, but one that never can must not be tried for ever.
const MOST_SAMPLES: usize = 3;
/// To see what has changed in a cache takes a walk over all of it, at each survey.
const MOST_FOLLOWED: usize = 5000;

#[derive(Clone)]
pub(crate) struct KnownInformer {
    pub name: String,
    pub controller: Place,
    pub store: Place,
    pub holding: Holding,
    pub listeners: Vec<KnownListener>,
    shared: Option<Place>,
    /// How many more objects may be read to complete `holding`.
    samples_left: usize,
    queue_end: LineEnd,
    reflector: ReflectorActivity,
    /// The version at the last survey, if nothing was in the queue.
    settled_version: Option<String>,
    /// The cache at the last survey, if its changes are followed.
    contents: Option<Arc<CacheContents>>,
    /// At how many more surveys the cache is walked. A delta can have left the queue, and not be in the cache yet.
    walks_left: u8,
    /// The address of its reflector.
    pub reflector_at: u64,
}

impl KnownInformer {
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
                listeners.push(KnownListener::new(look, handler::captured_handler(&process), None, &[]));
                config.get("Queue.knownObjects.cacheStorage").or_else(|| handler::captured_store(&process))?.target()?
            }
        };
        let holding = holding(look, &config, shared.as_ref(), &GoStore(store.clone()))?;
        Some(Self {
            name: unique(&name(&holding), |name| others.iter().any(|other| other.name == name)),
            controller: controller.clone(),
            store: store.place(),
            holding,
            listeners,
            shared,
            samples_left: MOST_SAMPLES,
            queue_end: LineEnd::default(),
            reflector: ReflectorActivity::Connecting,
            settled_version: None,
            contents: None,
            walks_left: 0,
            reflector_at: 0,
        })
    }

    /// A read that fails leaves no trace, so that each line is followed from the last survey that had it.
    /// `room` is how many more objects may have their changes followed, in all caches together.
    pub fn read(&mut self, look: &Look<'_>, room: &mut usize) -> Option<InformerState> {
        let mut next = self.clone();
        let mut state = next.advance(look)?;
        *self = next;
        let feeds_a_queue = state.listeners.iter().any(|listener| listener.feeds.is_some());
        match room
            .checked_sub(state.objects)
            .filter(|_| feeds_a_queue && state.synced && state.objects <= MOST_FOLLOWED)
        {
            Some(left) => (*room, state.changes) = (left, self.changes(look)),
            None => self.contents = None,
        }
        Some(state)
    }

    fn changes(&mut self, look: &Look<'_>) -> Option<Vec<ObjectChange>> {
        if self.contents.is_some() && self.walks_left == 0 {
            return Some(Vec::new());
        }
        // A change that is in the version that was just read has to be in the cache that is read now.
        look.reading.forget();
        let items = GoStore(look.reading.value(&self.store)).items()?;
        let earlier = self.contents.clone();
        let contents = Arc::new(CacheContents::read(&items, &earlier.clone().unwrap_or_default())?);
        self.contents = Some(contents.clone());
        self.walks_left = self.walks_left.saturating_sub(1);
        contents.changes_since(&*earlier?)
    }

    fn advance(&mut self, look: &Look<'_>) -> Option<InformerState> {
        let controller = look.reading.value(&self.controller);
        let config = controller.get("config")?;
        let queue = config.get("Queue")?.target()?;
        let store = GoStore(look.reading.value(&self.store));
        let objects = store.items()?.length()?;
        if self.holding.is_namespaced.is_none() && objects > 0 && self.samples_left > 0 {
            self.samples_left -= 1;
            self.holding = holding(look, &config, self.shared.as_ref(), &store)?;
        }
        let synced = queue.get("populated")?.boolean()? && queue.get("initialPopulationCount")?.count()? == 0;
        let reflector = controller.get("reflector")?.target()?;
        self.reflector = look.census.at(Role::Reflector, reflector.at).next().map_or(self.reflector, state_of);
        let version = reflector.get("lastSyncResourceVersion")?.string()?;

        let deltas = Deltas::of(&queue)?;
        let depth = deltas.depth()?;
        let is_quiet = self.settled_version.as_ref() == Some(&version);
        self.walks_left = if is_quiet { self.walks_left } else { 2 };
        self.reflector_at = reflector.at;
        self.settled_version = (depth == 0).then(|| version.clone());
        let line = self.queue_end.follow(deltas.places_in_line()?, is_quiet, |at| deltas.address(at));
        let listeners = match self.shared.clone() {
            Some(shared) => self.shared_listeners(look, &look.reading.value(&shared), is_quiet)?,
            None => vec![self.listeners.first()?.read_direct(look, &controller)?],
        };
        Some(InformerState {
            name: self.name.clone(),
            id: self.store.at,
            holding: self.holding.clone(),
            is_shared: self.shared.is_some(),
            synced,
            reflector: self.reflector,
            version,
            fifo: deltas.kind,
            deltas: depth,
            queue: line,
            objects,
            indexes: store.indexes()?,
            listeners,
            changes: None,
        })
    }

    fn shared_listeners(&mut self, look: &Look<'_>, shared: &Value<'_>, is_quiet: bool) -> Option<Vec<ListenerState>> {
        let entries = shared.get("processor.listeners")?.first_entries(MOST_LISTENERS)?;
        let mut present: Vec<Value<'_>> = entries.iter().map(|(listener, _)| listener.held()).collect::<Option<_>>()?;
        present.sort_by_key(|listener| listener.at);
        // A map that is read while it grows can show an entry twice.
        present.dedup_by_key(|listener| listener.at);
        let is_at = |listener: &KnownListener, at: u64| listener.place.as_ref().is_some_and(|place| place.at == at);
        self.listeners.retain(|known| present.iter().any(|listener| is_at(known, listener.at)));
        self.listeners.retain(|known| !known.has_a_better_name(look));
        present.retain(|listener| !self.listeners.iter().any(|known| is_at(known, listener.at)));
        let newcomers = present;
        if !newcomers.is_empty() {
            // They may be younger than what this look has read of the memory around them, and their names stay.
            look.reading.forget();
        }
        for listener in newcomers {
            let new = KnownListener::new(look, listener.get("handler"), Some(listener.place()), &self.listeners);
            self.listeners.push(new);
        }
        self.listeners.sort_by(|a, b| a.name.cmp(&b.name));
        self.listeners.iter_mut().map(|listener| listener.read(look, is_quiet)).collect()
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
    let plural = holding.plural.as_deref().unwrap_or("unknown");
    match holding.go_type.as_str() {
        _ if holding.metadata_only => format!("{plural} (metadata)"),
        "*unstructured.Unstructured" => format!("{plural} (unstructured)"),
        _ => plural.to_owned(),
    }
}

fn state_of(reflector: &Actor) -> ReflectorActivity {
    let is_in = |function: &str| reflector.calls().any(|call| call.function.ends_with(function));
    // These two wait by themselves only between tries.
    let innermost = reflector.calls().map(|call| call.function.as_str()).find(|function| !is_standard(function));
    let retries =
        |function: &str| function.contains("(*Reflector).watchList") || function.ends_with("(*Reflector).watch");
    if innermost.is_some_and(retries) && reflector.waits_in(&["runtime.select", "runtime.chan"]) {
        ReflectorActivity::BackingOff
    } else if is_in("(*Reflector).list") || is_in("(*Reflector).watchList") {
        ReflectorActivity::Listing
    } else if reflector.is_in("FIFO).") && reflector.waits_in(&["Mutex"]) {
        ReflectorActivity::HeldBack
    } else if is_in("cache.handleAnyWatch") || is_in("cache.watchHandler") {
        ReflectorActivity::Watching
    } else if reflector.is_in("(*Reflector).ListAndWatch") {
        ReflectorActivity::Connecting
    } else {
        ReflectorActivity::BackingOff
    }
}
