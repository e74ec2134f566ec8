//! The rows and the pages of a Go controller's keys.

use std::collections::HashSet;

use kinformer_go_informers::answers::Slice;
use kinformer_go_informers::survey::KeyState;
use kinformer_go_informers::{Question, ReadError, Span, Timestamp};

use super::keys::FollowedKeys;
use super::lines::span;
use super::watcher::Watcher;
use crate::controller::KeyStory;
use crate::inspect::analysis::key_stories::{self, Narrator};
use crate::inspect::api::words::count;
use crate::inspect::api::{InspectError, Page, Query};
use crate::object::Key;

/// Of a longer queue, only the first keys are searched.
const ALL: Span = Span { position: 0, shift: 0, reach: 100_000 };

pub(super) fn ask(watcher: &Watcher, name: &str, span: Span) -> Result<(Slice<KeyState>, Timestamp), InspectError> {
    let reply = watcher.reader.ask(&Question::Workqueue { name: name.to_owned(), span });
    let at = reply.at;
    Ok((reply.content()?, at))
}

fn with_keys<T>(watcher: &Watcher, name: &str, read: impl FnOnce(&FollowedKeys) -> T) -> Result<T, InspectError> {
    let tracker = watcher.tracker.lock();
    Ok(read(tracker.keys_of(name).ok_or_else(|| ReadError::NoSuchWorkqueue(name.to_owned()))?))
}

fn absent(key: &Key) -> KeyState {
    KeyState::absent(key.to_string())
}

pub(super) fn page(watcher: &Watcher, name: &str, query: &Query) -> Result<Page, InspectError> {
    let needs_all = key_stories::needs_all(query);
    let (slice, at) = ask(watcher, name, if needs_all { ALL } else { span(&query.window) })?;
    let latest = watcher.latest()?;
    let primary = latest.primary_of(name).filter(|_| !query.filter.is_empty());
    let cached = primary.map(|cache| cache.current_keys()).transpose()?.unwrap_or_default();
    with_keys(watcher, name, |keys| {
        let mut others: Vec<KeyStory> =
            slice.items.iter().map(|state| KeyStory::idle(state.key.as_str().into())).collect();
        let queued: HashSet<&str> = slice.items.iter().map(|state| state.key.as_str()).collect();
        others.extend(keys.idle().into_iter().filter(|key| !queued.contains(&**key)).map(KeyStory::idle));
        key_stories::add_cached(&mut others, query, cached.iter().map(|entry| Key::from(&*entry.key)));
        let others = &others[slice.items.len()..];
        let queued = if needs_all || watcher.recorder.is_none() { slice.items.len() } else { slice.total };
        let story = |position: usize| match position.checked_sub(queued) {
            None => Some(keys.story(slice.items.get(position.checked_sub(slice.start)?)?, at)),
            Some(other) => Some(keys.story(&absent(&others.get(other)?.key), at)),
        };
        let has_priorities = slice.items.iter().any(|state| state.priority.is_some());
        let mut page = key_stories::page(query, queued + others.len(), has_priorities, story);
        page.note = (queued < slice.total)
            .then(|| {
                format!("Only the first {} keys are {}.", count(queued), if needs_all { "searched" } else { "kept" })
            })
            .or(page.note);
        page
    })
}

pub(super) fn text(watcher: &Watcher, name: &str, key: &str) -> Result<String, InspectError> {
    let (states, at) = states(watcher, name)?;
    let state = states.into_iter().find(|state| state.key == key).unwrap_or_else(|| absent(&key.into()));
    let story = with_keys(watcher, name, |keys| keys.story(&state, at))?;
    Ok(narrate(watcher, at, |narrator| narrator.text(&story)))
}

pub(super) fn json(watcher: &Watcher, name: &str) -> Result<String, InspectError> {
    let (mut states, at) = states(watcher, name)?;
    let stories = with_keys(watcher, name, |keys| {
        states.extend(keys.idle().iter().map(absent));
        states.iter().map(|state| keys.story(state, at)).collect()
    })?;
    Ok(narrate(watcher, at, |narrator| narrator.json(stories)))
}

/// Those of the last survey, which go with its wakes. A queue that is too long to be followed is read now.
fn states(watcher: &Watcher, name: &str) -> Result<(Vec<KeyState>, Timestamp), InspectError> {
    match with_keys(watcher, name, FollowedKeys::states)? {
        Some(states) => Ok((states, watcher.latest()?.at)),
        None => ask(watcher, name, ALL).map(|(slice, at)| (slice.items, at)),
    }
}

fn narrate(watcher: &Watcher, at: Timestamp, tell: impl FnOnce(Narrator<'_>) -> String) -> String {
    let ours = watcher.cluster.lock().informers();
    tell(Narrator { now: at.elapsed, is_inferred: true, journal_of: &|name| ours.get(name).cloned() })
}
