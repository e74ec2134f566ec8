//! `managed-fields-bloat`: managedFields are a large part of a cache.

use super::case::Case;
use super::rule::{Check, Rule};
use crate::inspect::api::words::{bytes, percent};
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "managed-fields-bloat";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "managedFields are a quarter of a cache of 4 MiB or more",
    needs: &[Capability::Sizes],
    checks: &[Check::Informer(check)],
    ..Rule::PLAIN
};

fn check(case: &Case<'_>) -> Option<Finding> {
    let name = &case.informer.name;
    let (json, share) = case.informer.store.json_bytes.zip(case.managed_share)?;
    let managed = (json as f64 * share) as u64;
    let message = format!(
        "managedFields are {} of the JSON of {name}: about {} of {}.",
        percent(share),
        bytes(managed),
        bytes(json)
    );
    let advice =
        "Few handlers read them. Strip them with a transform (--strip-managed-fields), or cache metadata only.";
    (share >= 0.25).then(|| Finding::new(ID, Stage::Cache, name, message, advice))
}
