//! What watching the cluster adds to a program's capabilities, and which of its caches that leaves out.

use crate::informer::Factory;
use crate::inspect::api::Capability::{ChangedFields, Comparison, ContentComparison, Events, Informers};
use crate::inspect::api::{Capabilities, InformerSnapshot, Snapshot};
use crate::object::ResourceType;

const MOST_NAMES: usize = 5;

/// `content_gaps` is there if the program's caches can be read, and says which contents are not compared in full.
pub(super) fn with_the_cluster(program: &Snapshot, factory: &Factory, content_gaps: Option<&[String]>) -> Capabilities {
    let own = program.capabilities.clone();
    if own.has(Events) {
        return own;
    }
    let gaps = gaps(program, factory);
    let with_events = own.except(Events, gaps.clone()).except(ChangedFields, gaps.clone());
    match content_gaps {
        Some(more) => with_events.except(ContentComparison, [&gaps, more].concat()).except(Comparison, gaps),
        None => with_events,
    }
}

fn gaps(program: &Snapshot, factory: &Factory) -> Vec<String> {
    let knows_its_types = program.capabilities.has(Informers);
    let names: Vec<&str> =
        program.informers.iter().filter(|one| !one.sees_cluster).map(|one| one.name.as_str()).collect();
    let mut places = match names.split_at_checked(MOST_NAMES) {
        _ if !knows_its_types => vec!["in types that were not named".to_owned()],
        Some((first, more)) if !more.is_empty() => {
            vec![format!("in {} and {} more types", first.join(", "), more.len())]
        }
        _ => Vec::from_iter((!names.is_empty()).then(|| format!("in {}", names.join(", ")))),
    };
    let watched = factory.options().scope_of(ResourceType::new("", "", "", true));
    if let Some(namespaces) = &watched.namespace {
        let is_within = |one: &InformerSnapshot| one.scope.namespace.as_ref().is_some_and(|held| watched.covers(held));
        let holds_others = !knows_its_types || !program.informers.iter().all(is_within);
        places.extend(holds_others.then(|| format!("outside the namespace {namespaces}")));
    }
    places.into_iter().map(|place| format!("--cluster sees no changes {place}.")).collect()
}
