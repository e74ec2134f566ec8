//! One informer, from survey to survey. A reflector that writes straight to a store counts as one.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use kinformer_go_runtime::{Call, Kind, Place, Value};

use crate::census::{Actor, Role};
use crate::changes::CacheContents;
use crate::deltas::Deltas;
use crate::handler;
use crate::line::LineEnd;
use crate::listener::KnownListener;
use crate::look::Look;
use crate::names::{UniqueNames, is_own, short};
use crate::origin::Origin;
use crate::reflector::{KnownReflector, description};
use crate::store::GoStore;
use crate::survey::{Holding, InformerState, ListenerState, ObjectChange, WaitingLine};
use crate::wrappers::layers;

/// Of more listeners, those with the longest backlogs are read.
const MOST_LISTENERS: usize = 1000;
/// An object that is being put in the cache cannot be read yet, but one that never can must not be tried for ever.
const MOST_SAMPLES: usize = 3;
/// To see what has changed in a cache takes a walk over all of it, at each survey.
const MOST_FOLLOWED: usize = 5000;

#[derive(Clone)]
pub(crate) struct KnownInformer {
    pub name: String,
    /// Its `cache.controller` or, without one, its reflector.
    pub root: Place,
    pub store: Place,
    pub holding: Holding,
    pub listeners: Vec<KnownListener>,
    pub shared: Option<Place>,
    started_by: Option<String>,
    /// How many more objects may be read to complete `holding`.
    samples_left: usize,
    queue_end: LineEnd,
    pub reflector: KnownReflector,
    /// The version at the last survey, if nothing was in the queue.
    settled_version: Option<String>,
    /// The cache at the last survey, if its changes are followed.
    contents: Option<Arc<CacheContents>>,
    /// At how many more surveys the cache is walked. A delta can have left the queue, and not be in the cache yet.
    walks_left: u8,
}

impl KnownInformer {
    /// `root` is a `cache.controller` or a reflector. The informer is named by its type, which need not be unique yet.
    pub fn new(look: &Look<'_>, root: &Place) -> Option<Self> {
        let value = look.reading.value(root);
        let owns_it = |shared: &Place| {
            let inner = look.reading.value(shared).get("controller").and_then(|inner| inner.target());
            inner.is_some_and(|inner| inner.at == root.at)
        };
        let shared = look.census.all(Role::Shared).map(|(_, place)| place).find(|place| owns_it(place)).cloned();
        let mut listeners = Vec::new();
        let store = match (&shared, value.get("config.Process")) {
            (Some(shared), _) => look.reading.value(shared).get("indexer.cacheStorage")?.target()?,
            (None, None) => own_store(&value)?,
            (None, Some(process)) if process.function()?.contains("sharedIndexInformer") => return None,
            (None, Some(process)) => {
                let names = &mut UniqueNames::beside([].iter());
                listeners.push(KnownListener::new(look, handler::captured_handler(&process), None, names));
                value
                    .get("config.Queue.knownObjects.cacheStorage")
                    .or_else(|| handler::captured_store(&process))?
                    .target()?
            }
        };
        let holding = holding(look, &reflector_of(&value)?, shared.as_ref(), Some(&GoStore(store.clone())))?;
        let actor = look.census.process_loop(root.at).or_else(|| look.census.at(Role::Reflector, root.at).next());
        Some(Self {
            name: holding.name(),
            root: root.clone(),
            store: store.place(),
            holding,
            listeners,
            shared,
            started_by: actor.and_then(|actor| started_by(look, actor)),
            samples_left: MOST_SAMPLES,
            queue_end: LineEnd::default(),
            reflector: KnownReflector::new(),
            settled_version: None,
            contents: None,
            walks_left: 0,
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
        let root = look.reading.value(&self.root);
        let reflector = reflector_of(&root)?;
        let store = GoStore(look.reading.value(&self.store));
        let objects = store.items()?.length()?;
        if self.holding.is_namespaced.is_none() && objects > 0 && self.samples_left > 0 {
            self.samples_left -= 1;
            self.holding = holding(look, &reflector, self.shared.as_ref(), Some(&store))?;
        }
        let queue = root.get("config.Queue");
        let is_filled = queue.as_ref().map(|queue| {
            Some(queue.get("populated")?.boolean()? && queue.get("initialPopulationCount")?.count()? == 0)
        });
        self.reflector.follow(look, &reflector, self.holding.plural.as_deref())?;
        let version = self.reflector.version.clone();
        let deltas = match &queue {
            Some(queue) => Some(Deltas::of(&queue.target()?)?),
            None => None,
        };
        let depth = deltas.as_ref().map_or(Some(0), Deltas::depth)?;
        let is_quiet = self.settled_version.as_ref() == Some(&version);
        self.walks_left = if is_quiet { self.walks_left } else { 2 };
        self.settled_version = (depth == 0).then(|| version.clone());
        let line = match &deltas {
            Some(deltas) => self.queue_end.follow(deltas.places_in_line()?, is_quiet, |at| deltas.address(at)),
            None => WaitingLine { length: 0, stayed: None },
        };
        let shared = self.shared.as_ref().map(|shared| look.reading.value(shared));
        let (listeners, more_listeners) = match &shared {
            Some(shared) => self.shared_listeners(look, shared, is_quiet)?,
            None => {
                (self.listeners.iter().map(|listener| listener.read_direct(look, &root)).collect::<Option<_>>()?, 0)
            }
        };
        let transform =
            shared.as_ref().and_then(|shared| shared.get("transform")).or_else(|| queue?.get("transformer"));
        Some(InformerState {
            name: self.name.clone(),
            id: self.store.at,
            holding: self.holding.clone(),
            is_shared: shared.is_some(),
            synced: is_filled.unwrap_or(Some(!version.is_empty()))?,
            reflector: self.reflector.activity,
            version,
            fifo: deltas.map(|deltas| deltas.kind),
            deltas: depth,
            queue: line,
            objects,
            indexes: store.indexes()?,
            listeners,
            changes: None,
            more_listeners,
            has_a_transform: transform.is_some_and(|transform| !transform.is_nil()),
            lists_in_vain: self.reflector.lists_in_vain,
            failure: self.reflector.failure.clone(),
            started_by: self.started_by.clone(),
        })
    }

    /// Those that are read, and how many more there are.
    fn shared_listeners(
        &mut self,
        look: &Look<'_>,
        shared: &Value<'_>,
        is_quiet: bool,
    ) -> Option<(Vec<ListenerState>, usize)> {
        let all = shared.get("processor.listeners")?;
        // They are in a slice up to client-go 0.25, and then in a map.
        let in_a_slice = || (0..all.length()?).map(|at| all.element(at)).collect();
        let pointers: Vec<Value<'_>> = all
            .entries()
            .map(|entries| entries.into_iter().map(|(key, _)| key).collect())
            .or_else(|| (all.ty.kind == Kind::Slice).then(in_a_slice)?)?;
        let mut present: Vec<Value<'_>> = pointers.iter().map(Value::held).collect::<Option<_>>()?;
        present.sort_by_key(|listener| listener.at);
        // A map that is read while it grows can show an entry twice.
        present.dedup_by_key(|listener| listener.at);
        let address = |listener: &KnownListener| listener.place.as_ref().map(|place| place.at);
        self.listeners.retain(|known| !known.has_a_better_name(look));
        let known: HashSet<u64> = self.listeners.iter().filter_map(address).collect();
        let more = present.len().saturating_sub(MOST_LISTENERS);
        if more > 0 {
            let waiting = |listener: &Value<'_>| listener.get("pendingNotifications.readable")?.count();
            present.sort_by_cached_key(|listener| Reverse((waiting(listener), known.contains(&listener.at))));
            present.truncate(MOST_LISTENERS);
        }
        let kept: HashSet<u64> = present.iter().map(|listener| listener.at).collect();
        self.listeners.retain(|known| address(known).is_some_and(|at| kept.contains(&at)));
        present.retain(|listener| !known.contains(&listener.at));
        if !present.is_empty() {
            // They may be younger than what this look has read of the memory around them, and their names stay.
            look.reading.forget();
            let names = &mut UniqueNames::beside(self.listeners.iter().map(|listener| &listener.name));
            let new =
                |listener: &Value<'_>| KnownListener::new(look, listener.get("handler"), Some(listener.place()), names);
            self.listeners.extend(present.iter().map(new));
            self.listeners.sort_by(|a, b| a.name.cmp(&b.name));
        }
        Some((self.listeners.iter_mut().map(|listener| listener.read(look, is_quiet)).collect::<Option<_>>()?, more))
    }
}

/// The reflector of a `cache.controller`, or a reflector itself.
fn reflector_of<'r>(root: &Value<'r>) -> Option<Value<'r>> {
    root.get("reflector").unwrap_or_else(|| root.clone()).target()
}

/// The store that a reflector writes straight to, if it is client-go's own, perhaps inside a wrapper.
pub(crate) fn own_store<'r>(reflector: &Value<'r>) -> Option<Value<'r>> {
    layers(&reflector.get("store")?).find_map(|layer| layer.get("cacheStorage")?.target())
}

/// Which objects a reflector brings.
pub(crate) fn holding(
    look: &Look<'_>,
    reflector: &Value<'_>,
    shared: Option<&Place>,
    store: Option<&GoStore<'_>>,
) -> Option<Holding> {
    // The cache's objects may be younger than what this look has read of the memory around them.
    look.reading.forget();
    let mut caches = look.census.all(Role::Caches).map(|(_, caches)| look.reading.value(caches));
    let origin = caches.find_map(|caches| Origin::in_caches(&caches, shared?.at));
    let list_watch = reflector.get("listerWatcher")?;
    let origin = origin.or_else(|| Origin::of_list_watch(&list_watch)).unwrap_or_default();
    let sample = store.and_then(GoStore::any_object);
    let example = reflector.get("expectedType")?.reflected_type().or_else(|| Some(sample.as_ref()?.target()?.ty))?;
    Holding::of(&example, origin.described_as(&description(reflector).unwrap_or_default()), sample)
}

/// The user's function that has started an informer's goroutine. Where a factory has, it is that of the goroutine which
/// has called the factory.
fn started_by(look: &Look<'_>, actor: &Actor) -> Option<String> {
    let words = |call: &Call| Some(format!("{} ({})", short(&call.function), call.position()?));
    let statement = look.reading.program.calls_at(actor.goroutine.started_at(look.reading)?)?;
    let of_the_parent = || {
        let parent = look.census.actor(actor.goroutine.parent(look.reading)?)?;
        let queue = look
            .workers
            .queues
            .iter()
            .find(|queue| queue.workers(look.census).iter().any(|worker| std::ptr::eq(*worker, parent)))?;
        Some(format!("a worker of {}", queue.name))
    };
    let running =
        actor.calls().filter(|call| is_own(&call.function) && !call.function.contains(".gowrap")).find_map(words);
    running.or_else(|| statement.iter().filter(|call| is_own(&call.function)).find_map(words)).or_else(of_the_parent)
}
