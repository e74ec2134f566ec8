//! `cache-heavy`: one cache holds most of a Go program's heap.

use super::rule::{Check, Rule};
use crate::inspect::api::words::{bytes, percent, plural};
use crate::inspect::api::{Capability, Finding, InformerSnapshot, ProcessStats, Stage};

const ID: &str = "cache-heavy";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "One cache of a Go program has 32 MiB, half of all its caches, and a tenth of its memory",
    needs: &[Capability::Heap],
    checks: &[Check::Program(|case| Vec::from_iter(check(&case.snapshot.informers, case.process)))],
    ..Rule::PLAIN
};

const LEAST_BYTES: u64 = 32 << 20;
/// The live heap cannot be read. Just after the first list, its garbage can make the process six times as large.
const LEAST_SHARE_OF_THE_PROCESS: f64 = 0.1;

const UNHEARD: &str = "No handler listens to it, so a cached Get or List has probably started it. Read this type directly from the server, with GetAPIReader() or client.CacheOptions.DisableFor. Or narrow it to a namespace or a label, with \
    cache.Options.ByObject.";
const HEARD: &str = "Narrow it to a namespace or a label, drop what is not read with a transform, or watch metadata \
    only and read single objects directly from the server.";

fn check(informers: &[InformerSnapshot], process: &ProcessStats) -> Option<Finding> {
    let informer = informers.iter().max_by_key(|informer| informer.store.heap_bytes)?;
    let size = informer.store.heap_bytes?;
    let share = size as f64 / informers.iter().filter_map(|informer| informer.store.heap_bytes).sum::<u64>() as f64;
    let whole = process.heap_bytes.into_iter().chain(process.resident_bytes).min()?;
    if size < LEAST_BYTES || share <= 0.5 || (size as f64) < LEAST_SHARE_OF_THE_PROCESS * whole as f64 {
        return None;
    }
    let scope = informer.scope_in_words.as_deref().unwrap_or("an unknown scope");
    let listeners = match informer.listeners.len() {
        0 => "no handler".to_owned(),
        number => plural(number, "handler"),
    };
    let resident = process.resident_bytes.map(|size| format!(" The process has {} resident.", bytes(size)));
    let message = format!(
        "The cache of {} holds about {}, {} of all its caches: {} in {scope}, with {listeners}.{}",
        informer.name,
        bytes(size),
        percent(share),
        plural(informer.store.objects, "object"),
        resident.unwrap_or_default(),
    );
    let advice = if informer.listeners.is_empty() { UNHEARD } else { HEARD };
    let finding = Finding::new(ID, Stage::Cache, &informer.name, message, advice);
    Some(Finding { resource: informer.name.clone(), ..finding })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_heavy(cache_mib: u64, resident_mib: u64) -> bool {
        let mut informer = InformerSnapshot::default();
        informer.store.heap_bytes = Some(cache_mib << 20);
        let process = ProcessStats { resident_bytes: Some(resident_mib << 20), ..ProcessStats::default() };
        check(&[informer], &process).is_some()
    }

    #[test]
    fn the_garbage_of_a_first_list_does_not_hide_a_heavy_cache() {
        assert!(is_heavy(43, 249));
    }

    #[test]
    fn a_cache_is_not_blamed_for_memory_that_is_elsewhere() {
        assert!(!is_heavy(43, 2048));
    }
}
