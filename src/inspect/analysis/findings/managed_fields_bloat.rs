//! `managed-fields-bloat`: managedFields are a large part of a cache.

use super::Case;
use crate::inspect::api::words::{bytes, percent};
use crate::inspect::api::{Finding, Stage};

pub(super) fn check(case: &Case<'_>) -> Option<Finding> {
    let name = &case.informer.name;
    let json = case.informer.store.json_bytes;
    let managed = (json as f64 * case.managed_share) as u64;
    let message = format!(
        "managedFields are {} of the JSON of {name}: about {} of {}.",
        percent(case.managed_share),
        bytes(managed),
        bytes(json)
    );
    let advice =
        "Few handlers read them. Strip them with a transform (--strip-managed-fields), or cache metadata only.";
    (case.managed_share >= 0.25).then(|| Finding::new("managed-fields-bloat", Stage::Cache, name, message, advice))
}
