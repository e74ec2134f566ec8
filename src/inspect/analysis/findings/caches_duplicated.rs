//! `caches-duplicated`: two large caches hold the same objects.

use super::board::Board;
use super::rule::{Check, Rule, Symptom};
use crate::inspect::api::words::{bytes, plural, some_of};
use crate::inspect::api::{Capability, Finding, InformerSnapshot, Snapshot, Stage};

const ID: &str = "caches-duplicated";
pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "90% of a cache of 8 MiB or more is also in another cache",
    needs: &[Capability::Informers],
    explains: &[Symptom("cache-heavy", |link| {
        let kind = |name| link.snapshot.informer(name).map(|one| &one.scope.resource.kind);
        kind(&link.cause.resource) == kind(&link.effect.resource)
    })],
    checks: &[Check::Whole(check)],
    ..Rule::PLAIN
};

const LEAST_BYTES: u64 = 8 << 20;
const ADVICE: &str = "Share one informer: pass the same factory, or the manager's cache, to both parts of the program. In controller-runtime, reading a type both as a struct and as unstructured makes two caches.";

fn check(_: &Board, snapshot: &Snapshot) -> Vec<Finding> {
    let mut large: Vec<&InformerSnapshot> = snapshot.informers.iter().filter(|one| size(one) >= LEAST_BYTES).collect();
    large.sort_by_key(|one| std::cmp::Reverse(one.store.objects));
    let mut findings = Vec::new();
    while !large.is_empty() {
        let whole = large.remove(0);
        let copies: Vec<_> = large.extract_if(.., |part| is_within(part, whole)).collect();
        let mut names: Vec<&str> = copies.iter().chain([&whole]).map(|one| one.name.as_str()).collect();
        names.sort_unstable();
        let Some(largest) = copies.first() else { continue };
        let wasted = bytes(copies.iter().map(|copy| size(copy)).sum::<u64>());
        let message = format!(
            "{} hold the same objects: {}. The copies of {} take about {wasted}.",
            plural(names.len(), "cache"),
            some_of(&names),
            plural(largest.store.objects, "object")
        );
        findings.push(Finding::new(ID, Stage::Cache, names[0], message, ADVICE).in_type(names[0]));
    }
    findings
}

fn size(informer: &InformerSnapshot) -> u64 {
    informer.store.heap_bytes.or(informer.store.held_bytes.map(|bytes| bytes as u64)).unwrap_or(0)
}

fn is_within(part: &InformerSnapshot, whole: &InformerSnapshot) -> bool {
    let [own, other] = [part, whole].map(|one| &one.scope);
    if own.resource.kind != other.resource.kind {
        return false;
    } else if part.held_as.is_none() {
        let covers = own
            .namespace
            .as_ref()
            .map_or(other.namespace.is_none(), |names| names.split(',').all(|name| other.covers(name)));
        return own.resource.is_same(&other.resource) && covers && other.labels.is_empty() && other.fields.is_empty();
    }
    // A Go program's selectors are unknown. Up to the last of the whole's hashes, it would have all those of a part.
    let all = &whole.store.smallest_hashes;
    let comparable: Vec<&u32> = part.store.smallest_hashes.iter().filter(|hash| Some(*hash) <= all.last()).collect();
    comparable.len() >= 3 && 10 * comparable.iter().filter(|hash| all.contains(hash)).count() >= 9 * comparable.len()
}
