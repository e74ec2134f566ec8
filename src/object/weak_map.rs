//! A map to values that others keep alive.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::{Arc, Weak};

/// It forgets the entries whose values are gone, each time that it has grown by half.
pub(super) struct WeakMap<K, V> {
    entries: foldhash::HashMap<K, Weak<V>>,
    sweep_at: usize,
}

impl<K, V> Default for WeakMap<K, V> {
    fn default() -> Self {
        Self { entries: foldhash::HashMap::default(), sweep_at: 0 }
    }
}

impl<K: Eq + Hash, V> WeakMap<K, V> {
    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<Arc<V>>
    where
        K: Borrow<Q>,
    {
        self.entries.get(key)?.upgrade()
    }

    pub fn insert(&mut self, key: K, value: &Arc<V>) {
        self.entries.insert(key, Arc::downgrade(value));
        if self.entries.len() >= self.sweep_at {
            self.entries.retain(|_, value| value.strong_count() > 0);
            self.sweep_at = 64 + self.entries.len() * 3 / 2;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_go_with_their_values() {
        let mut map = WeakMap::default();
        let kept = Arc::new(0);
        map.insert(0, &kept);
        (1..5000).for_each(|key| map.insert(key, &Arc::new(key)));
        assert!(map.entries.len() < 100);
        assert_eq!(map.get(&0), Some(kept));
    }
}
