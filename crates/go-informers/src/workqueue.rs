//! client-go's workqueue, and controller-runtime's priority queue.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use crate::delayed::DelayedKeys;
use crate::key_text::{is_ambiguous, key_text};
use crate::survey::{KeyState, LowestPriority};
use crate::wrappers::layers;
use kinformer_go_runtime::{Kind, Value};

/// With more keys than this, their times are left out.
const MOST_TIMED: usize = 5000;

/// The innermost queue, which holds the keys.
pub(crate) struct Workqueue<'r>(pub Value<'r>);

/// A key in controller-runtime's priority queue.
struct Key<'r> {
    value: Value<'r>,
    /// None once it is ready.
    ready_at: Option<SystemTime>,
    priority: i64,
    /// Its number in the order of adding.
    serial: u64,
}

/// What is in a queue, apart from the keys in work.
#[derive(Clone, Copy)]
pub(crate) struct Counts {
    pub waiting: usize,
    /// client-go's are not in the queue itself.
    pub delayed: Option<usize>,
    pub lowest: Option<LowestPriority>,
}

impl<'r> Workqueue<'r> {
    /// The queue inside the wrappers that delay and limit, each of which embeds the next.
    pub(crate) fn within(outer: &Value<'r>) -> Option<Self> {
        let holds_keys = |layer: &Value<'_>| layer.ty.has_field("processing") || layer.ty.has_field("locked");
        layers(outer).find(|layer| holds_keys(layer) && layer.ty.package.ends_with("queue")).map(Self)
    }

    pub fn has_priorities(&self) -> bool {
        self.0.ty.has_field("locked")
    }

    /// The set of keys that are in work.
    pub(crate) fn in_work(&self) -> Option<Value<'r>> {
        self.0.get(if self.has_priorities() { "locked" } else { "processing" })
    }

    pub(crate) fn counts(&self, date: SystemTime) -> Option<Counts> {
        if !self.has_priorities() {
            return Some(Counts { waiting: self.0.get("queue")?.target()?.length()?, delayed: None, lowest: None });
        }
        let keys = self.prioritized(date)?;
        let waiting = &keys[..keys.partition_point(|key| key.ready_at.is_none())];
        Some(Counts { waiting: waiting.len(), delayed: Some(keys.len() - waiting.len()), lowest: self.lowest(waiting) })
    }

    /// `waiting` are in the order in which they will be taken.
    fn lowest(&self, waiting: &[Key<'r>]) -> Option<LowestPriority> {
        let priority = waiting.last()?.priority;
        let (ahead, lowest) = waiting.split_at(waiting.partition_point(|key| key.priority > priority));
        // An ordinary change has the priority 0, and may be on its way.
        if ahead.is_empty() && priority >= 0 {
            return None;
        }
        // A key that is in work and due again waits for itself.
        let in_work: HashSet<String> = self.in_work()?.entries()?.iter().filter_map(|(key, _)| key_text(key)).collect();
        let next = lowest.iter().find(|key| key_text(&key.value).is_none_or(|text| !in_work.contains(&text)))?;
        Some(LowestPriority { priority, keys: lowest.len(), mark: next.serial })
    }

    /// The keys in work, and then the others in the order in which they will be taken. Their failures are left at 0.
    pub fn keys(&self, delayed: Option<&DelayedKeys>, date: SystemTime) -> Option<Vec<KeyState>> {
        let mut all = KeyList::default();
        let mut in_work = self.in_work()?.entries()?;
        in_work.sort_by_cached_key(|(value, _)| key_text(value));
        for (key, _) in &in_work {
            all.state_of(key)?.is_in_work = true;
        }
        if self.has_priorities() {
            for key in self.prioritized(date)? {
                let state = all.state_of(&key.value)?;
                (state.is_waiting, state.ready_at, state.priority) =
                    (key.ready_at.is_none(), key.ready_at, Some(key.priority));
            }
        } else {
            self.add_client_go_keys(&mut all, delayed)?;
        }
        let [mut taken, mut added] =
            [self.taken(MOST_TIMED), self.times("metrics.addTimes", MOST_TIMED)].map(Option::unwrap_or_default);
        for state in &mut all.states {
            state.taken = taken.remove(&state.key).filter(|_| state.is_in_work);
            state.added = added.remove(&state.key).filter(|_| state.is_waiting);
        }
        Some(all.states)
    }

    fn add_client_go_keys(&self, all: &mut KeyList, delayed: Option<&DelayedKeys>) -> Option<()> {
        // A key that is added while it is in work is only marked, and joins the line when it is done.
        if !all.states.is_empty() {
            for (key, _) in self.0.get("dirty")?.first_entries(MOST_TIMED)? {
                let position = all.positions.get(&key_text(&key)?).copied();
                position.into_iter().for_each(|position| all.states[position].is_waiting = true);
            }
        }
        let line = self.0.get("queue")?.target()?;
        for at in 0..line.length()? {
            all.state_of(&line.element(at)?)?.is_waiting = true;
        }
        let mut delayed = delayed.map_or(Some(Vec::new()), |delayed| delayed.all(self.0.reading))?;
        delayed.sort_by_key(|(_, ready_at)| *ready_at);
        for (key, ready_at) in delayed {
            all.state_of(&key)?.ready_at = Some(ready_at);
        }
        Some(())
    }

    fn prioritized(&self, date: SystemTime) -> Option<Vec<Key<'r>>> {
        let mut all = Vec::new();
        for (value, item) in self.0.get("items")?.entries()? {
            let ready_at = item.get("ReadyAt")?.target().and_then(|time| time.date()).filter(|at| *at > date);
            let priority = item.get("Priority")?.signed()?;
            all.push(Key { value, ready_at, priority, serial: item.get("AddedCounter")?.unsigned()? });
        }
        all.sort_by_key(|key| (key.ready_at, Reverse(key.priority), key.serial));
        Some(all)
    }

    /// When each key in work was taken.
    pub fn taken(&self, most: usize) -> Option<HashMap<String, SystemTime>> {
        self.times("metrics.processingStartTimes", most)
    }

    /// A queue keeps these times only for its metrics. They are unknown if there are more than `most`.
    fn times(&self, field: &str, most: usize) -> Option<HashMap<String, SystemTime>> {
        let times = self.0.get(field).filter(|times| times.length().is_some_and(|length| length <= most))?;
        Some(times.entries()?.iter().filter_map(|(key, time)| Some((key_text(key)?, time.date()?))).collect())
    }

    /// When the key that has waited longest was added.
    pub(crate) fn earliest_add(&self) -> Option<SystemTime> {
        self.0.get("metrics.addTimes")?.entries()?.iter().filter_map(|(_, time)| time.date()).min()
    }

    /// Whether its memory still holds a queue, and one that has not been shut down.
    pub fn is_in_use(&self) -> bool {
        self.0.is_genuine(&["metrics"]) && !self.is_shut_down()
    }

    /// For each key in work, words that are in the frames of whoever has that key: where its texts are, or else its value.
    pub fn marks_of_the_keys_in_work(&self) -> Option<Vec<Vec<u64>>> {
        const MOST: usize = 256;
        let marks = self.in_work()?.first_entries(MOST)?.into_iter().filter_map(|(key, _)| {
            let is_an_interface = key.ty.kind == Kind::Interface;
            let texts = if is_an_interface { Vec::new() } else { texts_in(&key, 3) };
            // An entry that is deleted while it is read has only zeros.
            let value = || key.word(u64::from(is_an_interface)).filter(|word| *word != 0 || key.ty.kind == Kind::Int);
            Some(if texts.is_empty() { vec![value()?] } else { texts })
        });
        Some(marks.collect())
    }

    /// Where the line of waiting keys begins. Taking a key moves that, and so does making more room.
    pub fn turn(&self) -> Option<u64> {
        self.0.get("queue")?.target()?.word(0)
    }

    pub fn is_controller_runtimes(&self) -> bool {
        self.has_priorities() || self.0.ty.name.contains("reconcile.Request")
    }

    pub(crate) fn is_shut_down(&self) -> bool {
        let flag = self.0.get("shuttingDown").or_else(|| self.0.get("shutdown.v"));
        flag.and_then(|flag| flag.unsigned()) == Some(1)
    }

    /// A queue does not keep its name, but its Prometheus metrics have it as a label.
    pub(crate) fn name(&self) -> Option<String> {
        let labels = self.metric("adds")?.get("labelPairs")?;
        let text = |label: &Value<'_>, field: &str| label.get(field)?.target()?.string();
        let mut all = (0..labels.length()?).map_while(|at| labels.element(at));
        text(&all.find(|label| text(label, "Name").as_deref() == Some("name"))?, "Value")
    }

    /// How many keys were added, if there are metrics.
    pub(crate) fn adds(&self) -> Option<u64> {
        self.metric("adds")?.get("valInt")?.unsigned()
    }

    /// How many keys were done, if there are metrics. The highest bit is no part of the count.
    pub(crate) fn done(&self) -> Option<u64> {
        Some(self.metric("workDuration")?.get("countAndHotIdx")?.unsigned()? & (u64::MAX >> 1))
    }

    /// The Prometheus counter or histogram behind one of the queue's metrics.
    fn metric(&self, name: &str) -> Option<Value<'r>> {
        layers(&self.0.get("metrics")?.get(name)?).find(|layer| layer.ty.has_field("labelPairs"))
    }
}

/// The addresses of the texts in a string, or in a struct's fields.
fn texts_in(value: &Value<'_>, depth: usize) -> Vec<u64> {
    match value.ty.kind {
        Kind::String => Vec::from_iter(value.word(0).filter(|_| value.length() > Some(0))),
        Kind::Struct if depth > 0 => value
            .ty
            .fields
            .iter()
            .filter_map(|field| value.member(field))
            .flat_map(|member| texts_in(&member, depth - 1))
            .collect(),
        _ => Vec::new(),
    }
}

/// Keys in the order in which they were first named.
#[derive(Default)]
struct KeyList {
    states: Vec<KeyState>,
    positions: HashMap<String, usize>,
}

impl KeyList {
    fn state_of(&mut self, key: &Value<'_>) -> Option<&mut KeyState> {
        let mut text = key_text(key)?;
        // Different keys can read alike, so each counts by itself.
        if is_ambiguous(&text) && self.positions.contains_key(&text) {
            text = format!("{text} #{}", self.states.len() + 1);
        }
        let position = *self.positions.entry(text).or_insert_with_key(|text| {
            self.states.push(KeyState::absent(text.clone()));
            self.states.len() - 1
        });
        self.states.get_mut(position)
    }
}
