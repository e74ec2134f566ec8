//! Which caches a goroutine waits for in `WaitForCacheSync`. It holds their `HasSynced` methods.

use kinformer_go_runtime::{Reading, Value};

use crate::census::Actor;
use crate::informer::KnownInformer;
use crate::layout::{KIND_SOURCE, SHARED, struct_at};
use crate::origin::Origin;
use crate::survey::{AwaitedCache, Holding};

const STEPS: u64 = 1_000_000;
/// How long a slice of such methods may be.
const MOST_CACHES: u64 = 64;

/// Those that can be found. `running` are the informers that are known, each with whether it has synced.
pub(crate) fn caches(reading: &Reading<'_>, actor: &Actor, running: &[(&KnownInformer, bool)]) -> Vec<AwaitedCache> {
    reading.allow(STEPS);
    if !actor.is_in("cache.WaitFor") {
        return Vec::from_iter(not_made(reading, actor));
    }
    let awaited = |informer: Value<'_>| {
        if let Some((known, synced)) =
            running.iter().find(|(known, _)| known.shared.as_ref().is_some_and(|shared| shared.at == informer.at))
        {
            return (!synced).then(|| AwaitedCache::Running(known.name.clone()));
        }
        let origin = Origin::of_list_watch(&informer.get("listerWatcher")?).unwrap_or_default();
        let holding = Holding::of(&informer.get("objectType")?.target()?.ty, origin, None)?;
        (!informer.get("started")?.boolean()?).then(|| AwaitedCache::NeverStarted(holding.name()))
    };
    let mut caches: Vec<_> =
        actor.pointers(reading).flat_map(|at| informers_at(reading, at)).filter_map(awaited).collect();
    caches.sort();
    caches.dedup();
    caches
}

/// The informers behind a `HasSynced` method, a slice of those, or a slice of `DoneChecker`s.
fn informers_at<'r>(reading: &'r Reading<'r>, at: u64) -> Vec<Value<'r>> {
    let is_a_method = |closure: &u64| {
        let calls = reading.word(*closure, 0).and_then(|code| reading.program.calls_at(code));
        calls.is_some_and(|calls| calls.iter().any(|call| call.function.ends_with("HasSynced-fm")))
    };
    let in_a_slice = (0..MOST_CACHES).map_while(|position| reading.word(at, position).filter(is_a_method));
    // A method has its receiver after its code: a pointer, or the two words of an interface.
    let methods = Some(at).filter(is_a_method).into_iter().chain(in_a_slice);
    let receivers =
        methods.filter_map(|closure| (1..=2).find_map(|position| informer(reading, reading.word(closure, position)?)));
    let checker =
        |position: u64| reading.interface_at(at + 16 * position).filter(|(name, _)| name == "cache.DoneChecker");
    let checked =
        (0..MOST_CACHES).map_while(checker).filter_map(|(_, checker)| informer(reading, checker.target()?.at));
    receivers.chain(checked).collect()
}

/// The informer at an address, or the one that the first field of a wrapper there holds.
fn informer<'r>(reading: &'r Reading<'r>, at: u64) -> Option<Value<'r>> {
    let places = [Some(at), reading.word(at, 0), reading.word(at, 1)];
    places.into_iter().flatten().find_map(|at| struct_at(reading, SHARED, &["indexer", "listerWatcher"], at))
}

/// controller-runtime tries every 10 s to make the informer that a controller watches, and sleeps in between.
fn not_made(reading: &Reading<'_>, actor: &Actor) -> Option<AwaitedCache> {
    let source = actor.pointers(reading).find_map(|at| struct_at(reading, KIND_SOURCE, &["Cache"], at))?;
    let example = source.get("Type")?.target()?;
    let unstructured = example.get("Object").and_then(|object| object.lookup("kind")?.target());
    let own_kind = unstructured.or_else(|| example.get("TypeMeta.Kind")).and_then(|kind| kind.string());
    let name = own_kind.filter(|kind| !kind.is_empty()).unwrap_or_else(|| example.ty.name.clone());
    (!actor.is_in("GetInformer") && actor.is_in("/util/wait.")).then_some(AwaitedCache::NotMade(name))
}
