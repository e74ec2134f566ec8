//! An object's labels and owners, packed into one string. Siblings mostly have the same, and share one copy.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use serde::Deserialize;

use super::raw::Text;
use super::weak_map::WeakMap;

const OWNER_PARTS: usize = 5;

/// One owner reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Owner<'a> {
    /// The owner's group and version, such as `apps/v1`.
    pub api_version: &'a str,
    /// The owner's kind.
    pub kind: &'a str,
    /// The owner's name.
    pub name: &'a str,
    /// The owner's UID.
    pub uid: &'a str,
    /// Whether this owner is the managing controller.
    pub controller: bool,
}

/// The labels, as they are read.
pub(super) type Labels<'a> = BTreeMap<Text<'a>, Option<Text<'a>>>;

/// An owner reference, as it is read.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Reference<'a> {
    #[serde(borrow)]
    api_version: Cow<'a, str>,
    #[serde(borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    uid: Cow<'a, str>,
    controller: Option<bool>,
}

/// The parts of `text` are two for each label, and then five for each owner.
#[derive(PartialEq, Hash)]
pub(super) struct Relations {
    text: Box<str>,
    ends: Box<[u32]>,
    first_owner: usize,
}

/// The relations that the objects of one type have, by their hash.
#[derive(Default)]
pub(super) struct KnownRelations {
    by_hash: WeakMap<u64, Relations>,
    hasher: foldhash::fast::RandomState,
}

impl KnownRelations {
    /// `None` if there are neither labels nor owners.
    pub fn share(&mut self, labels: Option<&Labels<'_>>, owners: &[Reference<'_>]) -> Option<Arc<Relations>> {
        let new = Relations::pack(labels, owners)?;
        let hash = self.hasher.hash_one(&new);
        self.by_hash.get(&hash).filter(|known| **known == new).or_else(|| {
            let new = Arc::new(new);
            self.by_hash.insert(hash, &new);
            Some(new)
        })
    }
}

impl Relations {
    fn pack(labels: Option<&Labels<'_>>, owners: &[Reference<'_>]) -> Option<Self> {
        let mut parts: Vec<&str> = Vec::with_capacity(32);
        for (key, value) in labels.into_iter().flatten() {
            parts.extend([&**key, value.as_deref().unwrap_or_default()]);
        }
        let first_owner = parts.len();
        for owner in owners {
            let controller = if owner.controller == Some(true) { "c" } else { "" };
            parts.extend([&*owner.api_version, &owner.kind, &owner.name, &owner.uid, controller]);
        }
        let mut end = 0;
        let ends = parts.iter().map(|part| {
            end += part.len() as u32;
            end
        });
        (!parts.is_empty()).then(|| Self { ends: ends.collect(), text: parts.concat().into(), first_owner })
    }

    fn part(&self, at: usize) -> &str {
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start as usize..self.ends[at] as usize]
    }

    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        (0..self.first_owner / 2).map(|label| (self.part(2 * label), self.part(2 * label + 1)))
    }

    pub fn owners(&self) -> impl Iterator<Item = Owner<'_>> {
        (self.first_owner..self.ends.len()).step_by(OWNER_PARTS).map(|at| Owner {
            api_version: self.part(at),
            kind: self.part(at + 1),
            name: self.part(at + 2),
            uid: self.part(at + 3),
            controller: !self.part(at + 4).is_empty(),
        })
    }

    pub fn held_bytes(&self) -> usize {
        size_of::<Self>() + self.text.len() + size_of_val(&*self.ends)
    }
}
