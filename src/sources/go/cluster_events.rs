//! With `--cluster`, the events that our own informers have heard. Unlike two looks at a cache, they have every write.

use std::collections::{BTreeMap, HashMap};

use kinformer_go_informers::survey::{ChangeKind, ObjectChange, Owner};

use crate::informer::{Event, Informer};
use crate::intake::ReflectorState;
use crate::sources::cluster_view::HeardChanges;

/// With more events than this between two surveys, none is told.
const MOST_EVENTS: usize = 2000;

#[derive(Default)]
pub(super) struct ClusterEvents {
    /// By the name of the program's informer.
    informers: BTreeMap<String, Informer>,
    /// The last entry that was taken from each one's journal.
    serials: HashMap<String, u64>,
}

impl ClusterEvents {
    pub fn set_informers(&mut self, informers: BTreeMap<String, Informer>) {
        let identity = |all: &BTreeMap<String, Informer>, name: &str| all.get(name).map(Informer::identity);
        self.serials.retain(|name, _| identity(&informers, name) == identity(&self.informers, name));
        self.informers = informers;
    }

    pub fn informers(&self) -> BTreeMap<String, Informer> {
        self.informers.clone()
    }

    /// What has happened since the last call, for those of the `wanted` informers of which all of that is known.
    pub fn take(&mut self, wanted: impl Fn(&str) -> bool) -> HeardChanges {
        let earlier = std::mem::take(&mut self.serials);
        let mut all = HeardChanges::new();
        let is_live =
            |informer: &Informer| informer.has_synced() && informer.stats().reflector.state == ReflectorState::Watching;
        for (name, informer) in self.informers.iter().filter(|(name, informer)| wanted(name) && is_live(informer)) {
            let events = informer.read_journal(|journal| {
                self.serials.insert(name.clone(), journal.serial);
                let number = usize::try_from(journal.serial - earlier.get(name)?)
                    .ok()
                    .filter(|number| *number <= MOST_EVENTS)?;
                Some(journal.entries.range(journal.entries.len().checked_sub(number)?..).cloned().collect::<Vec<_>>())
            });
            let now = informer.clock().now();
            let changes = events.map(|events| {
                events.iter().map(|entry| (now.saturating_sub(entry.at), change(&entry.event))).collect()
            });
            all.extend(changes.map(|changes| (name.clone(), changes)));
        }
        all
    }
}

fn change(event: &Event) -> ObjectChange {
    let kind = match event {
        Event::Add { .. } => ChangeKind::Added,
        Event::Update { old, new, .. } => {
            ChangeKind::Updated { has_new_generation: old.generation() != new.generation() }
        }
        Event::Delete { .. } => ChangeKind::Deleted,
    };
    let mut owners = Vec::new();
    for owner in event.object().owners().chain(event.old().into_iter().flat_map(|old| old.owners())) {
        let owner = Owner { kind: owner.kind.to_owned(), name: owner.name.to_owned(), is_controller: owner.controller };
        owners.extend((!owners.contains(&owner)).then_some(owner));
    }
    ObjectChange { key: event.key().to_string(), kind, version: event.object().resource_version().parse().ok(), owners }
}
