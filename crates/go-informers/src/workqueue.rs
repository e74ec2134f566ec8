//! client-go's workqueue, and controller-runtime's priority queue.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use crate::answers::KeyStanding;
use crate::objects;
use crate::survey::LowestPriority;
use kinformer_go_runtime::{Kind, Value};

/// How many wrappers are looked through.
const DEPTH: usize = 6;

/// The innermost queue, which holds the keys.
pub(crate) struct Workqueue<'r>(pub Value<'r>);

pub(crate) struct Key<'r> {
    pub value: Value<'r>,
    pub standing: KeyStanding,
    pub priority: Option<i64>,
    /// In a priority queue, its number in the order of adding.
    serial: u64,
}

/// What is in a queue, apart from the keys in work.
#[derive(Clone, Copy)]
pub(crate) struct Counts {
    pub waiting: usize,
    /// client-go keeps its delayed keys where they cannot be read.
    pub delayed: Option<usize>,
    pub lowest: Option<LowestPriority>,
}

impl<'r> Workqueue<'r> {
    /// The queue inside the wrappers that delay and limit, each of which embeds the next.
    pub(crate) fn within(outer: &Value<'r>) -> Option<Self> {
        let mut queue = outer.target()?;
        for _ in 0..DEPTH {
            if queue.ty.has_field("processing") || queue.ty.has_field("locked") {
                return Some(Self(queue));
            }
            queue = queue.member(queue.ty.fields.iter().find(|field| field.is_embedded)?)?.target()?;
        }
        None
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
        let waiting = &keys[..keys.partition_point(|key| key.standing == KeyStanding::Waiting)];
        Some(Counts { waiting: waiting.len(), delayed: Some(keys.len() - waiting.len()), lowest: self.lowest(waiting) })
    }

    /// `waiting` are in the order in which they will be taken.
    fn lowest(&self, waiting: &[Key<'r>]) -> Option<LowestPriority> {
        let priority = waiting.last()?.priority?;
        let (ahead, lowest) = waiting.split_at(waiting.partition_point(|key| key.priority > Some(priority)));
        // An ordinary change has the priority 0, and may be on its way.
        if ahead.is_empty() && priority >= 0 {
            return None;
        }
        // A key that is in work and due again waits for itself.
        let in_work: HashSet<String> = self.in_work()?.entries()?.iter().filter_map(|(key, _)| key_text(key)).collect();
        let next = lowest.iter().find(|key| key_text(&key.value).is_none_or(|text| !in_work.contains(&text)))?;
        Some(LowestPriority { priority, keys: lowest.len(), mark: next.serial })
    }

    /// The keys in work, and then the others in the order in which they will be taken.
    pub fn keys(&self, date: SystemTime) -> Option<Vec<Key<'r>>> {
        let key = |value, standing| Key { value, standing, priority: None, serial: 0 };
        let mut in_work = self.in_work()?.entries()?;
        in_work.sort_by_cached_key(|(value, _)| key_text(value));
        let mut all: Vec<_> = in_work.into_iter().map(|(value, _)| key(value, KeyStanding::InWork)).collect();
        if self.has_priorities() {
            all.extend(self.prioritized(date)?);
            return Some(all);
        }
        let line = self.0.get("queue")?.target()?;
        for at in 0..line.length()? {
            all.push(key(line.element(at)?, KeyStanding::Waiting));
        }
        Some(all)
    }

    fn prioritized(&self, date: SystemTime) -> Option<Vec<Key<'r>>> {
        let mut all = Vec::new();
        for (value, item) in self.0.get("items")?.entries()? {
            let ready_at = item.get("ReadyAt")?.target().and_then(|time| time.date()).filter(|at| *at > date);
            let standing = ready_at.map_or(KeyStanding::Waiting, KeyStanding::Delayed);
            let priority = Some(item.get("Priority")?.signed()?);
            all.push(Key { value, standing, priority, serial: item.get("AddedCounter")?.unsigned()? });
        }
        all.sort_by_key(|key| (key.standing, Reverse(key.priority), key.serial));
        Some(all)
    }

    /// When each key in work was taken, or else when each that waits was added. A queue keeps these times only for its
    /// metrics. They are unknown if there are more than `most`.
    pub fn times(&self, standing: KeyStanding, most: usize) -> Option<HashMap<String, SystemTime>> {
        let field = if standing == KeyStanding::InWork { "metrics.processingStartTimes" } else { "metrics.addTimes" };
        let times = self.0.get(field).filter(|times| times.length().is_some_and(|length| length <= most))?;
        Some(times.entries()?.iter().filter_map(|(key, time)| Some((key_text(key)?, time.date()?))).collect())
    }

    /// The keys that were added since they were last taken. The priority queue has them among those that wait.
    pub fn due_again(&self, most: usize) -> Option<HashSet<String>> {
        Some(self.0.get("dirty")?.first_entries(most)?.iter().filter_map(|(key, _)| key_text(key)).collect())
    }

    /// When the key that has waited longest was added.
    pub(crate) fn earliest_add(&self) -> Option<SystemTime> {
        self.0.get("metrics.addTimes")?.entries()?.iter().filter_map(|(_, time)| time.date()).min()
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
        let mut metric = self.0.get("metrics")?.get(name)?.target()?;
        for _ in 0..DEPTH {
            if metric.ty.has_field("labelPairs") {
                return Some(metric);
            }
            metric = metric.member(metric.ty.fields.iter().find(|field| field.is_embedded)?)?.target()?;
        }
        None
    }
}

/// A key of any type in words. Only what names an object is shown, since a key can be anything, even a Secret.
pub(crate) fn key_text(key: &Value<'_>) -> Option<String> {
    let key = key.target()?;
    let name = || {
        let named = key.get("NamespacedName").unwrap_or_else(|| key.clone());
        let text = |fields: [&str; 2]| fields.iter().find_map(|field| named.get(field)?.string());
        Some(objects::key(&text(["Namespace", "namespace"]).unwrap_or_default(), &text(["Name", "name"])?))
    };
    match key.ty.kind {
        Kind::String => key.string(),
        Kind::Int => key.signed().map(|number| number.to_string()),
        _ => {
            name().or_else(|| Some(objects::identity(&key)?.key)).or_else(|| Some(format!("a {}", key.ty.base_name())))
        }
    }
}
