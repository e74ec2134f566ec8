//! `cache-mutated`: the program has changed an object in its own cache.

use super::case::{Differences, Mutation};
use super::rule::{Check, LONGEST_RULE_TIME, Rule};
use crate::inspect::api::words::{plural, some_of};
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "cache-mutated";
pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "A cached object differs from the server's at the same version, and no transform explains it",
    needs: &[Capability::Informers, Capability::ContentComparison],
    needs_time: LONGEST_RULE_TIME,
    checks: &[Check::Comparison(check)],
    ..Rule::PLAIN
};

const ADVICE: &str = "Some code changes an object that it got from a lister, in a handler, or from a client with UnsafeDisableDeepCopy. Every reader now sees a state that the server never had. Call DeepCopy before changing such an object.";

fn check(differences: &Differences) -> Vec<Finding> {
    let finding = |(informer, all): (&String, &Vec<Mutation>)| {
        let Mutation { key, version, paths } = all.first()?;
        let others = if all.len() > 1 {
            format!(" The same goes for {}.", plural(all.len() - 1, "more object"))
        } else {
            String::new()
        };
        let message = format!(
            "{key} in the cache of {informer} differs from the server's at the same version, {version}, in {}.{others}",
            some_of(paths)
        );
        Some(Finding::new(ID, Stage::Cache, informer, message, ADVICE).in_type(informer))
    };
    differences.mutations.iter().filter_map(finding).collect()
}
