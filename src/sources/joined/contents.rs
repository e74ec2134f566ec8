//! Comparing the contents of one of the program's caches with ours, some objects at a time, round and round.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use kinformer_common::raw;

use super::difference::{self, Difference, DifferenceKind};
use crate::informer::Informer;
use crate::inspect::analysis::findings::Mutation;
use crate::inspect::api::{InformerSnapshot, InspectError};
use crate::object::Object;
use crate::sources::go::GoSource;

const MOST_SUSPECTS: usize = 1000;
/// How many objects are kept to show what a transform leaves alone, and how many of them have to show that.
const MOST_WITNESSES: usize = 16;
const LEAST_WITNESSES: usize = 3;
/// Between two passes it rests for a second for so many objects, within these bounds.
const OBJECTS_A_SECOND_OF_REST: u64 = 20;
const RESTS: [u64; 2] = [2, 60];

struct Suspect {
    version: String,
    differences: Vec<Difference>,
    /// The cached object has been seen to change at one version, which no transform does.
    has_changed: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    /// The cached objects that the cluster has, and those that it has not.
    pub known: usize,
    pub strangers: usize,
    /// Those that both sides have at one version, which are the only ones whose contents can be compared.
    compared: usize,
}

impl Tally {
    /// The cached objects whose contents were not compared.
    pub fn left_out(self) -> usize {
        self.known + self.strangers - self.compared
    }
}

#[derive(Default)]
pub(super) struct Contents {
    /// The last key of this pass so far.
    cursor: Option<Arc<str>>,
    rests_until: Duration,
    pub passes: usize,
    /// Of this pass, or of the last while it rests.
    pub tally: Tally,
    suspects: BTreeMap<Arc<str>, Suspect>,
    /// Objects as the server has them, each with the paths at which the cache differs.
    witnesses: Vec<(Object, Vec<String>)>,
    /// By key, a hash of the version and one of the cached content.
    seen: HashMap<Arc<str>, (u64, u64)>,
    hasher: RandomState,
}

impl Contents {
    pub fn is_due(&self, now: Duration) -> bool {
        now >= self.rests_until
    }

    /// Compares the next `most` objects.
    pub async fn advance(
        &mut self,
        theirs: &InformerSnapshot,
        ours: &Informer,
        memory: &GoSource,
        most: usize,
        now: Duration,
    ) -> Result<(), InspectError> {
        let objects = memory.objects(&theirs.name, self.cursor.clone(), most).await?;
        let end = objects.last().filter(|_| objects.len() == most).map(|(key, _)| key.clone());
        let start = std::mem::replace(&mut self.cursor, end.clone());
        if start.is_none() {
            self.tally = Tally::default();
        }
        let is_outside = |key: &Arc<str>| Some(key) <= start.as_ref() || end.as_ref().is_some_and(|end| key > end);
        let mut earlier: BTreeMap<_, _> = self.suspects.extract_if(.., |key, _| !is_outside(key)).collect();
        for (key, cached) in objects.into_iter().filter_map(|(key, json)| Some((key, json?))) {
            let suspect = earlier.remove(&key);
            self.compare(key, &cached, suspect, theirs, ours);
        }
        if end.is_none() {
            self.seen.retain(|key, _| ours.lister().get(key).is_some());
            self.passes += 1;
            self.rests_until = now
                + Duration::from_secs(
                    (theirs.store.objects as u64 / OBJECTS_A_SECOND_OF_REST).clamp(RESTS[0], RESTS[1]),
                );
        }
        Ok(())
    }

    fn compare(
        &mut self,
        key: Arc<str>,
        cached: &str,
        earlier: Option<Suspect>,
        theirs: &InformerSnapshot,
        ours: &Informer,
    ) {
        if !ours.scope().covers(key.split_once('/').map_or("", |(namespace, _)| namespace)) {
            return;
        }
        let field = |json: &str, name: &str| raw::plain(raw::member(raw::member(json, "metadata")?, name)?);
        // A transform can drop the UID.
        let is_it = |object: &Object| field(cached, "uid").is_none_or(|uid| Some(uid) == field(&object.json(), "uid"));
        let Some(served) = ours.lister().get(&key).filter(is_it) else { return self.tally.strangers += 1 };
        self.tally.known += 1;
        let Some(version) = field(cached, "resourceVersion").filter(|version| version == served.resource_version())
        else {
            return;
        };
        self.tally.compared += 1;
        let is_typed = theirs.held_as.as_deref() != Some("*unstructured.Unstructured");
        let mut differences = difference::between(&served.json(), cached, is_typed);
        let is_comparable = !theirs.scope.metadata_only
            && !theirs.holds_secrets
            && theirs.api_version() == Some(ours.scope().resource.api_version());
        differences.retain(|one| {
            is_comparable
                || (one.path.starts_with("metadata.") && !(theirs.holds_secrets && one.path.contains("annotations")))
        });
        self.witnesses.retain(|(other, _)| other.key() != served.key());
        self.witnesses.drain(..self.witnesses.len().saturating_sub(MOST_WITNESSES - 1));
        self.witnesses.push((served, differences.iter().map(|one| one.path.clone()).collect()));
        let hashes = (self.hasher.hash_one(&version), self.hasher.hash_one(cached));
        let before = self.seen.insert(key.clone(), hashes);
        let has_changed = before.is_some_and(|before| before.0 == hashes.0 && before.1 != hashes.1)
            || earlier.is_some_and(|suspect| suspect.has_changed && suspect.version == version);
        if !differences.is_empty() && (has_changed || self.suspects.len() < MOST_SUSPECTS) {
            self.suspects.insert(key, Suspect { version, differences, has_changed });
        }
    }

    /// The differences that neither a transform nor a `ListWatch` of the program's own explains.
    pub fn mutations(&self, theirs: &InformerSnapshot) -> Vec<Mutation> {
        let mut verdicts = HashMap::<&str, bool>::new();
        let mut mutations = Vec::new();
        for (key, suspect) in &self.suspects {
            let is_unexplained = |one: &&Difference| match one.kind {
                _ if !theirs.transforms && theirs.scope_in_words.is_some() => true,
                DifferenceKind::Removed | DifferenceKind::Added if theirs.transforms => false,
                kind => verdicts
                    .get(one.path.as_str())
                    .copied()
                    .unwrap_or_else(|| self.is_left_alone_elsewhere(&one.path, kind)),
            };
            let mut paths: Vec<&String> =
                suspect.differences.iter().filter(is_unexplained).map(|one| &one.path).collect();
            verdicts.extend(
                suspect
                    .differences
                    .iter()
                    .filter(|one| one.kind == DifferenceKind::Changed)
                    .map(|one| (one.path.as_str(), paths.contains(&&one.path))),
            );
            if paths.is_empty() && suspect.has_changed {
                paths = suspect.differences.iter().map(|one| &one.path).collect();
            }
            let paths: Vec<String> = paths.into_iter().cloned().collect();
            mutations.extend((!paths.is_empty()).then(|| Mutation {
                key: key.to_string(),
                version: suspect.version.clone(),
                paths,
            }));
        }
        mutations
    }

    /// Whether most other objects are the same on both sides at this path.
    fn is_left_alone_elsewhere(&self, path: &str, kind: DifferenceKind) -> bool {
        let (differing, others): (Vec<_>, Vec<_>) =
            self.witnesses.iter().partition(|(_, paths)| paths.iter().any(|other| other == path));
        let same = others
            .iter()
            .filter(|(served, _)| kind == DifferenceKind::Added || difference::has(&served.json(), path))
            .count();
        same >= LEAST_WITNESSES && same >= 4 * differing.len()
    }
}
