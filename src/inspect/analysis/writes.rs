//! Who writes which field of the objects that change again and again, with the values. Loops and fights show in it.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use super::changes::{self, ChangedField, is_named_like_a_time, is_under};
use crate::informer::{Event, JournalEntry};
use crate::object::{Key, raw};

/// How long a write is remembered.
pub(crate) const MEMORY: Duration = Duration::from_secs(30);
/// A key is followed once it has changed twice within this.
const SOON: Duration = Duration::from_secs(10);
/// These fix the cost, in comparisons a second and in memory.
const COMPARED_A_SECOND: usize = 24;
const COMPARED_A_KEY: usize = 6;
const MOST_NOTICED: usize = 4096;
const MOST_FOLLOWED: usize = 128;
const WRITES_A_KEY: usize = 48;
const FIELDS_A_WRITE: usize = 6;
const LONGEST_TEXT: usize = 200;
const LONGEST_VALUE: usize = 40;

/// A field's value.
#[derive(Clone, PartialEq)]
pub(crate) struct FieldValue {
    /// The start of its JSON; empty if the field is absent.
    pub text: String,
    hash: u64,
}

pub(crate) struct PathChange {
    pub path: String,
    pub old: FieldValue,
    pub new: FieldValue,
    /// A later time, a count of one more, or another order: a value that is new however often it is written.
    pub is_ever_new: bool,
    pub is_reordered: bool,
}

pub(crate) struct SeenWrite {
    pub at: Duration,
    /// How many writes it stands for, where not all were compared.
    pub weight: f64,
    pub manager: Option<String>,
    pub changes: Vec<PathChange>,
}

#[derive(Default)]
pub(crate) struct Writes {
    /// When each key last changed.
    noticed: HashMap<Key, Duration>,
    /// Oldest first.
    followed: BTreeMap<Key, VecDeque<SeenWrite>>,
    /// When the type last changed, and when it last did so after a rest.
    last_update: Duration,
    pub restless_since: Duration,
    hasher: RandomState,
}

/// A longer time between two updates of a type is a rest.
pub(crate) const REST: Duration = Duration::from_millis(750);

impl Writes {
    /// Takes the updates of one second, newest first.
    pub fn take(&mut self, updates: &[JournalEntry], now: Duration, seed: u64) {
        self.forget(now);
        let mut by_key = HashMap::<&Key, Vec<&JournalEntry>>::new();
        for entry in updates.iter().rev() {
            if entry.at > self.last_update + REST {
                self.restless_since = entry.at;
            }
            self.last_update = entry.at;
            by_key.entry(entry.event.key()).or_default().push(entry);
        }
        let mut repeated = Vec::new();
        for (key, entries) in by_key {
            if entries.len() > 1 || self.noticed.contains_key(key) {
                repeated.push((key, entries));
            }
            if self.noticed.len() < MOST_NOTICED || self.noticed.contains_key(key) {
                self.noticed.insert(key.clone(), now);
            }
        }
        self.put_in_turn(&mut repeated, seed);
        let mut budget = COMPARED_A_SECOND;
        for (key, entries) in repeated {
            let compared = entries.len().min(COMPARED_A_KEY).min(budget);
            if compared == 0 {
                break;
            }
            budget -= compared;
            self.follow(key, &entries[entries.len() - compared..], entries.len() as f64 / compared as f64);
        }
    }

    /// Suspects come first, but get only half of the comparisons, so that they hide no other. The rest take turns.
    fn put_in_turn(&self, keys: &mut [(&Key, Vec<&JournalEntry>)], seed: u64) {
        keys.sort_unstable_by_key(|(key, _)| *key);
        let mut front = 0;
        let mut cost = 0;
        for at in 0..keys.len() {
            let (key, entries) = &keys[at];
            if cost < COMPARED_A_SECOND / 2 && self.followed.get(*key).is_some_and(is_suspect) {
                cost += entries.len().min(COMPARED_A_KEY);
                keys.swap(front, at);
                front += 1;
            }
        }
        fastrand::Rng::with_seed(seed).shuffle(&mut keys[front..]);
    }

    fn follow(&mut self, key: &Key, entries: &[&JournalEntry], weight: f64) {
        if self.followed.len() >= MOST_FOLLOWED && !self.followed.contains_key(key) {
            let stalest = self.followed.iter().min_by_key(|(_, writes)| writes.back().map(|write| write.at));
            let stalest = stalest.map(|(key, _)| key.clone());
            self.followed.retain(|key, _| Some(key) != stalest.as_ref());
        }
        let new: Vec<SeenWrite> = entries.iter().filter_map(|entry| self.compare(entry, weight)).collect();
        let writes = self.followed.entry(key.clone()).or_default();
        writes.extend(new);
        writes.drain(..writes.len().saturating_sub(WRITES_A_KEY));
    }

    fn compare(&self, entry: &JournalEntry, weight: f64) -> Option<SeenWrite> {
        let Event::Update { old, new, .. } = &entry.event else { return None };
        let old = old.json();
        let new = new.json();
        let fields = changes::fields(&old, &new);
        let value = |json: &str| FieldValue { text: shortened(json, LONGEST_VALUE), hash: self.hasher.hash_one(json) };
        let change = |field: &ChangedField<'_>| PathChange {
            path: shortened(&field.path(), LONGEST_TEXT),
            old: value(field.old),
            new: value(field.new),
            is_ever_new: field.is_reordered || is_ever_new(field),
            is_reordered: field.is_reordered,
        };
        Some(SeenWrite {
            at: entry.at,
            weight,
            manager: changes::writer(&old, &new, &fields).map(|name| shortened(&name, LONGEST_TEXT)),
            changes: fields.iter().take(FIELDS_A_WRITE).map(change).collect(),
        })
    }

    fn forget(&mut self, now: Duration) {
        self.noticed.retain(|_, at| now < *at + SOON);
        self.followed.retain(|_, writes| {
            writes.retain(|write| now < write.at + MEMORY);
            !writes.is_empty()
        });
    }

    /// Each key that is followed, with its writes, oldest first.
    pub fn by_key(&self) -> impl Iterator<Item = (&Key, &VecDeque<SeenWrite>)> {
        self.followed.iter()
    }
}

impl SeenWrite {
    /// Whether it changed nothing but times, counts and the order of lists.
    pub fn only_stamps(&self) -> bool {
        !self.changes.is_empty() && self.changes.iter().all(|change| change.is_ever_new)
    }
}

/// Whether a key's last writes could be part of a loop or a fight.
fn is_suspect(writes: &VecDeque<SeenWrite>) -> bool {
    let last = || writes.iter().rev().take(COMPARED_A_KEY);
    let undoes = |later: &SeenWrite, earlier: &SeenWrite| {
        let restores =
            |change: &PathChange| earlier.changes.iter().any(|o| o.path == change.path && o.old == change.new);
        later.manager != earlier.manager && later.changes.iter().any(restores)
    };
    last().any(|write| write.only_stamps() || last().any(|other| undoes(write, other)))
}

fn is_ever_new(field: &ChangedField<'_>) -> bool {
    let (Some(old), Some(new)) = (raw::plain(field.old), raw::plain(field.new)) else { return false };
    let path = field.path();
    let is_bookkeeping = is_under(&path, "status") || is_under(&path, "metadata.annotations");
    let counts_up = old.parse::<u64>().is_ok_and(|old| new.parse().ok() == old.checked_add(1));
    // These count what really happens.
    let is_a_level = ["eplicas", "eneration"].iter().any(|end| path.ends_with(end));
    let is_a_time = is_named_like_a_time(&path) || (starts_with_a_date(&old) && starts_with_a_date(&new));
    !old.is_empty() && !new.is_empty() && (is_a_time || (is_bookkeeping && counts_up && !is_a_level))
}

/// Such as `2026-01-02T03:04` or `2026-01-02 03:04`.
fn starts_with_a_date(text: &str) -> bool {
    matches!(text.as_bytes(), [b'2', _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', ..])
}

fn shortened(text: &str, most: usize) -> String {
    if text.len() <= most { text.to_owned() } else { format!("{}…", &text[..text.floor_char_boundary(most)]) }
}
