//! `cache-behind-server`: a program's cache stays behind what the server has sent to us.

use super::case::{Differences, Lag};
use super::rule::{Check, LONGEST_RULE_TIME, Rule};
use crate::inspect::api::words::{plural, time};
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "cache-behind-server";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "A change is missing from a Go program's cache after 4 s. Or the cluster has none of the cached \
        objects",
    needs: &[Capability::Informers, Capability::Comparison],
    needs_time: LONGEST_RULE_TIME,
    checks: &[Check::Comparison(check)],
    ..Rule::PLAIN
};

const ADVICE: &str = "Code that reads this cache gets stale data. Look for a watch that hangs, as behind a proxy, or for a slow transform, index or unshared handler. :verify lists every difference.";
const CHECK_THE_CONTEXT: &str = "Check that --kubeconfig and --context name the cluster that the program talks to. If they do, everything that it caches has been deleted, and its watches hang.";

fn check(differences: &Differences) -> Vec<Finding> {
    let Some((objects, informer)) = &differences.strangers else {
        return differences.lags.iter().map(|(informer, lag)| behind(informer, lag).in_type(informer)).collect();
    };
    let message = format!(
        "It may be another cluster: this one has none of the {} that the program caches and that were compared.",
        plural(*objects, "object")
    );
    vec![Finding::new(ID, Stage::Cache, "the cluster", message, CHECK_THE_CONTEXT).in_type(informer)]
}

fn behind(informer: &str, lag: &Lag) -> Finding {
    let difference = match (lag.cached, lag.served) {
        (Some(cached), Some(served)) => {
            format!("it has {} at version {cached}, and the server has sent {served}", lag.key)
        }
        (Some(_), None) => format!("it still has {}, which was deleted", lag.key),
        (None, _) => format!("it lacks {}", lag.key),
    };
    let message = format!("The cache of {informer} is at least {} behind the server: {difference}.", time(lag.length));
    Finding::new(ID, Stage::Cache, informer, message, ADVICE)
}
