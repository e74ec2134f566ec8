//! Answering terms: from the indexes that there are, and by a scan for the rest.

use std::collections::HashSet;

use super::ordering::{Items, Work};
use crate::inspect::api::InspectErrorKind::{Forbidden, Unsupported};
use crate::inspect::api::{InspectError, Lookup, Term};
use crate::object::{FieldPath, Key, Object, Scope, secret};
use crate::store::{Index, Lister};

/// A term that has no index.
struct Scan<'a> {
    term: &'a Term,
    index: Index,
    /// The fields that its field is inside of. A hidden one hides all that is in it.
    above: Vec<Index>,
    /// Whether some object had any value for it.
    has_seen_a_value: bool,
    has_seen_none: bool,
}

/// The terms, with each plain name of one of the cache's own indexes as its SPEC.
pub(crate) fn resolved(terms: &[Term], cache: &Lister) -> Vec<Term> {
    let indexes = cache.stats().indexes;
    let own = |term: &Term| term.plain_name.clone().filter(|name| indexes.iter().any(|index| index.name == *name));
    terms.iter().map(|term| Term { spec: own(term).unwrap_or_else(|| term.spec.clone()), ..term.clone() }).collect()
}

/// The objects for which all the terms hold.
pub(crate) fn select(cache: &Lister, scope: &Scope, terms: &[Term], work: &Work) -> Result<Vec<Object>, InspectError> {
    let mut buckets = Vec::new();
    let mut scans = Vec::new();
    for term in terms {
        refuse_what_is_not_cached(term, scope)?;
        let index: Index = term.spec.parse()?;
        // The program's own function cannot stand in a scan.
        if index.name() != term.spec {
            buckets.push((term, cache.by_index(&term.spec, &term.value)?));
            continue;
        }
        // A bucket of hidden values would answer "none" for any value.
        match cache.by_index(index.name(), &term.value).ok().filter(|_| !has_hidden_buckets(cache, term, &index)) {
            Some(bucket) => buckets.push((term, bucket)),
            None => scans.push(Scan {
                term,
                index,
                above: fields_above(term),
                has_seen_a_value: false,
                has_seen_none: false,
            }),
        }
    }
    let indexes = buckets.iter().map(|(term, _)| term.spec.clone()).collect();
    let candidates = in_all(buckets, cache);
    // Labels and owners are read without decompressing, so they thin the objects out first.
    scans.sort_by_key(|scan| reads_the_body(scan.term));
    let mut found = Vec::new();
    for (at, object) in work.live(&candidates).enumerate() {
        if all_hold(&mut scans, object)? {
            found.push(object.clone());
        }
        work.show_if_due(at as f64 / candidates.len() as f64, || {
            found.sort_by(|a, b| a.key().cmp(b.key()));
            Items::Objects(found.clone())
        });
    }
    let mut remarks = work.remarks.lock();
    remarks.note = caveat(&scans, &found, scope);
    remarks.lookup = Some(Lookup {
        indexes,
        scanned: if scans.is_empty() { 0 } else { candidates.len() },
        scans: scans.iter().map(|scan| scan.term.spec.clone()).collect(),
        took: work.elapsed(),
    });
    Ok(found)
}

/// The objects that are in each term's bucket or, for `!=`, outside it. It starts from the smallest.
fn in_all(mut buckets: Vec<(&Term, Vec<Object>)>, cache: &Lister) -> Vec<Object> {
    buckets.sort_by_key(|(term, bucket)| (term.is_negated, bucket.len()));
    let mut buckets = buckets.into_iter().peekable();
    let smallest = buckets.next_if(|(term, _)| !term.is_negated);
    let mut objects = smallest.map_or_else(|| cache.scan(), |(_, bucket)| bucket);
    for (term, bucket) in buckets {
        let keys: HashSet<&Key> = bucket.iter().map(Object::key).collect();
        objects.retain(|object| keys.contains(object.key()) != term.is_negated);
    }
    objects
}

fn all_hold(scans: &mut [Scan<'_>], object: &Object) -> Result<bool, InspectError> {
    for scan in scans {
        let values = scan.index.values(object);
        let is_hidden = |above: &Index| above.values(object).iter().any(|value| secret::hidden_size(value).is_some());
        if values.iter().any(|value| secret::has_hidden_values(value))
            || (values.is_empty() && scan.above.iter().any(is_hidden))
        {
            return Err(Forbidden.error(format!("{} cannot be compared: Secret values are hidden", scan.term.spec)));
        }
        scan.has_seen_a_value |= !values.is_empty();
        scan.has_seen_none |= values.is_empty();
        if values.contains(&scan.term.value) == scan.term.is_negated {
            return Ok(false);
        }
    }
    Ok(true)
}

fn fields_above(term: &Term) -> Vec<Index> {
    let ends = term.spec.match_indices(['.', '[']).filter(|_| term.spec.starts_with("field:"));
    ends.filter_map(|(end, _)| term.spec[..end].parse().ok()).collect()
}

fn reads_the_body(term: &Term) -> bool {
    term.spec.starts_with("field:") || term.spec.starts_with("annotation:")
}

fn has_hidden_buckets(cache: &Lister, term: &Term, index: &Index) -> bool {
    let buckets = reads_the_body(term).then(|| cache.buckets(index.name()).ok()).flatten();
    buckets.iter().flatten().any(|(value, _)| secret::has_hidden_values(value))
}

/// Otherwise such a term would match nothing, which is not the same as being unknown.
fn refuse_what_is_not_cached(term: &Term, scope: &Scope) -> Result<(), InspectError> {
    let Some(path) = term.spec.strip_prefix("field:").filter(|_| scope.metadata_only) else { return Ok(()) };
    if path.parse::<FieldPath>()?.starts_with("metadata") {
        return Ok(());
    }
    Err(Unsupported.error(format!("{} is unknown: only the metadata of {} is cached", term.spec, scope.resource)))
}

/// Why there may be no answer but a slip, or a cache that does not hold all of the cluster.
fn caveat(scans: &[Scan<'_>], found: &[Object], scope: &Scope) -> Option<String> {
    if let Some(scan) = scans.iter().find(|scan| scan.has_seen_none && !scan.has_seen_a_value) {
        return Some(format!("No object that was scanned has {}.", scan.term.spec));
    }
    let namespaces = scope.namespace.iter().map(|names| format!("-n {names}"));
    let selectors = [&scope.labels, &scope.fields].into_iter().filter(|selector| !selector.is_empty()).cloned();
    let limits: Vec<String> = namespaces.chain(selectors).collect();
    (found.is_empty() && !limits.is_empty()).then(|| format!("Only what is within {} is cached.", limits.join(" and ")))
}
