//! `watch-failing`: a list or watch is refused, or keeps failing.

use super::case::{Case, ProgramCase};
use super::measures::NEWS;
use super::rule::{Check, Rule, Symptom, Topic};
use crate::cluster::FailureKind;
use crate::inspect::api::words::{count, time};
use crate::inspect::api::{Capability, Finding, Stage};
use crate::intake::Reason;
use std::time::Duration;

const ID: &str = "watch-failing";

pub(super) static RULE: Rule = Rule {
    id: ID,
    manual: (
        Topic::Caches,
        "A list or watch is refused, or has failed repeatedly. If no informer of a Go program has a watch, the \
            server is named first",
    ),
    needs: &[Capability::Informers],
    explains: &[
        Symptom("cache-behind-server", |link| link.is_same_type()),
        // The one that is about no type is about the server.
        Symptom(ID, |link| link.cause.resource.is_empty() && !link.is_same_type()),
    ],
    checks: &[Check::Informer(check), Check::Informer(check_time_without_watch), Check::Program(check_server)],
    ..Rule::PLAIN
};

/// A watch is renewed in less than this.
const FAILING: Duration = Duration::from_secs(4);
const IN_THE_LOG: &str = "client-go logs the reason, but a refused connection only from verbosity 4.";

fn check(case: &Case<'_>) -> Option<Finding> {
    use FailureKind::{Expired, Forbidden, NotServed, Rejected, Silent, TooLarge, Unauthorized};
    let reflector = &case.informer.reflector;
    let error = reflector.error.as_ref().filter(|error| ![Silent, Expired, TooLarge].contains(&error.kind))?;
    // A refusal will not go away by itself; anything else gets a few tries.
    let tries = reflector
        .history
        .as_ref()?
        .iter()
        .rev()
        .take_while(|attempt| !matches!(attempt.reason, Reason::Listed | Reason::WatchClosed));
    let tries: u64 = tries.filter(|attempt| case.now < attempt.at + NEWS).map(|attempt| attempt.times).sum();
    let holds = tries >= 2 || [Forbidden, NotServed, Rejected, Unauthorized].contains(&error.kind);
    let advice = match error.kind {
        Forbidden => "Grant list and watch on this type, or narrow the scope to a namespace that is allowed.",
        _ => "The cache is not current until this ends. The reflector keeps trying.",
    };
    holds.then(|| Finding::new(ID, Stage::Reflector, &case.informer.name, error.to_string(), advice))
}

/// For a reflector whose errors are unknown.
fn check_time_without_watch(case: &Case<'_>) -> Option<Finding> {
    let length = case.informer.reflector.without_watch.filter(|length| *length >= FAILING)?;
    let name = &case.informer.name;
    let message = format!("The reflector of {name} has had no watch for at least {}.", time(length));
    let advice = format!("The cache is not current until this ends. {IN_THE_LOG}");
    Some(Finding::new(ID, Stage::Reflector, name, message, &advice))
}

/// The common cause, if none of several informers has a watch.
fn check_server(case: &ProgramCase<'_>) -> Vec<Finding> {
    let informers = &case.snapshot.informers;
    let holds = informers.len() > 1 && informers.iter().all(|one| one.reflector.without_watch >= Some(FAILING));
    let message = format!("None of the program's {} informers has a watch.", count(informers.len()));
    let advice = format!("Check that the server is up, and that it accepts the program's credentials. {IN_THE_LOG}");
    Vec::from_iter(holds.then(|| Finding::new(ID, Stage::Reflector, "the API server", message, &advice)))
}
