//! One round after another of comparing all the program's caches with what the server has sent to us.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::contents::Contents;
use super::lag::Probes;
use crate::informer::Informer;
use crate::inspect::analysis::findings::Differences;
use crate::inspect::api::words::some_of;
use crate::inspect::api::{InformerSnapshot, Snapshot};
use crate::sources::go::GoSource;

/// How many objects one round compares, and the least for each cache that is due.
const OBJECTS_A_ROUND: usize = 400;
const LEAST_OF_A_CACHE: usize = 20;
/// A change that is on its way arrives well within this.
const IN_FLIGHT: Duration = Duration::from_secs(4);

#[derive(Default)]
pub(super) struct Comparison {
    /// By the program's informer.
    caches: HashMap<String, (Probes, Contents)>,
    /// Since when the cluster has had none of the cached objects.
    strange_since: Option<Duration>,
}

impl Comparison {
    /// Also says, in sentences, which contents are not compared in full.
    pub async fn round(
        &mut self,
        snapshot: &Snapshot,
        ours: &BTreeMap<String, Informer>,
        memory: &GoSource,
    ) -> (Differences, Vec<String>) {
        self.caches.retain(|name, _| ours.contains_key(name));
        let pairs = snapshot.informers.iter().filter_map(|theirs| Some((theirs, ours.get(&theirs.name)?)));
        let pairs: Vec<(&InformerSnapshot, &Informer)> =
            pairs.filter(|(theirs, ours)| theirs.synced && ours.has_synced()).collect();
        let share =
            OBJECTS_A_ROUND / pairs.iter().filter(|(theirs, _)| theirs.store.objects > LEAST_OF_A_CACHE).count().max(1);
        let mut differences = Differences::default();
        let (mut known, mut strangers, mut unfinished) = (0, Vec::new(), Vec::new());
        for (theirs, ours) in &pairs {
            let name = &theirs.name;
            let (probes, contents) = self.caches.entry(name.clone()).or_default();
            differences
                .lags
                .extend(probes.check(theirs, ours, memory, snapshot.now).await.map(|lag| (name.clone(), lag)));
            if contents.is_due(snapshot.now)
                && (theirs.store.objects > 0
                    || contents.passes == 0
                    || contents.tally.known + contents.tally.strangers > 0)
            {
                // If the cache moves too much to be read now, the next round will do.
                contents.advance(theirs, ours, memory, share.max(LEAST_OF_A_CACHE + 1), snapshot.now).await.ok();
            }
            differences.mutations.insert(name.clone(), contents.mutations(theirs));
            known += contents.tally.known;
            strangers.extend((contents.tally.strangers > 0).then_some((contents.tally.strangers, name)));
            unfinished.extend((contents.passes == 0).then_some(name));
        }
        self.strange_since = (known == 0 && !strangers.is_empty()).then(|| self.strange_since.unwrap_or(snapshot.now));
        if self.strange_since.is_some_and(|since| snapshot.now >= since + IN_FLIGHT) {
            differences.strangers = Some((strangers.iter().map(|(objects, _)| objects).sum(), strangers[0].1.clone()));
        }
        let transformed: Vec<&String> =
            pairs.iter().filter(|(theirs, _)| theirs.transforms).map(|(theirs, _)| &theirs.name).collect();
        let gaps = [
            (!unfinished.is_empty())
                .then(|| format!("Not every object has been compared yet in {}.", some_of(&unfinished))),
            (!transformed.is_empty()).then(|| {
                format!("A transform could explain an added or a missing field in {}.", some_of(&transformed))
            }),
        ];
        (differences, gaps.into_iter().flatten().collect())
    }
}
