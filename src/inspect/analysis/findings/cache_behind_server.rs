//! `cache-behind-server`: a program's cache stays behind what the server has sent to us.

use super::case::Lag;
use super::rule::{Check, LONGEST_RULE_TIME, Rule, Topic};
use crate::inspect::api::words::time;
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "cache-behind-server";

pub(super) static RULE: Rule = Rule {
    id: ID,
    manual: (Topic::Caches, "With `--cluster`, a change that we were sent is not in a Go program's cache 4 s later"),
    needs: &[Capability::Informers, Capability::Comparison],
    needs_time: LONGEST_RULE_TIME,
    checks: &[Check::Lag(check)],
    ..Rule::PLAIN
};

const ADVICE: &str = "Whatever reads this cache gets old data. Look for a watch that hangs, as behind a proxy, or for a \
    slow transform, index or unshared handler. :verify lists every difference. A kubeconfig for another cluster \
    than the program's shows the same way.";

fn check(informer: &str, lag: &Lag) -> Finding {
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
