//! `watch-failing`: a list or watch is refused, or keeps failing.

use super::case::{Case, ProgramCase};
use super::measures::NEWS;
use super::relist_loop;
use super::rule::{Check, Rank, Rule, Symptom};
use crate::cluster::FailureKind::*;
use crate::inspect::api::words::{count, plural, time};
use crate::inspect::api::{Capability, Finding, Snapshot, Stage};
use crate::intake::{Reason, ReflectorState, ReflectorStats};
use std::time::Duration;

const ID: &str = "watch-failing";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "A list or watch is refused, or has failed repeatedly",
    needs: &[Capability::Informers],
    rank: |finding, _| if finding.subject == THE_SERVER { Rank::Root } else { Rank::Fault },
    explains: &[
        Symptom("cache-behind-server", |link| link.is_same_type()),
        Symptom(ID, |link| link.cause.subject == THE_SERVER && link.effect.subject != THE_SERVER),
        Symptom("waiting-for-sync", |link| link.cause.subject == THE_SERVER),
    ],
    checks: &[
        Check::Informer(check),
        Check::Informer(check_time_without_watch),
        Check::Program(check_server),
        Check::Program(check_lone_reflectors),
    ],
    ..Rule::PLAIN
};

const THE_SERVER: &str = "the API server";
/// A watch is renewed in less than this.
pub(super) const FAILING: Duration = Duration::from_secs(4);
const NOT_CURRENT: &str = "The cache is stale until the watch works again. The reflector keeps trying.";
const IN_THE_LOG: &str = "The cache is stale until the watch works again. client-go logs the reason, but a refused connection only from verbosity 4.";

fn check(case: &Case<'_>) -> Option<Finding> {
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

    holds.then(|| Finding::new(ID, Stage::Reflector, &case.informer.name, error.to_string(), advice(reflector)))
}

pub(super) fn advice(reflector: &ReflectorStats) -> &'static str {
    match reflector.error.as_ref().map(|error| error.kind) {
        Some(Forbidden) => {
            "Grant list and watch on this type with an RBAC rule, or narrow the scope to a namespace that is allowed. In controller-runtime, a cached Get needs those too, and GetAPIReader() does not."
        }
        Some(Unauthorized) => {
            "The server does not accept the program's credentials. Check whether its token or certificate has expired."
        }
        Some(NotServed) => "Check that the type's CRD is installed, and that it serves this version.",
        Some(_) => NOT_CURRENT,
        None => IN_THE_LOG,
    }
}

/// For a Go reflector, which has no history.
fn without_watch(name: &str, reflector: &ReflectorStats) -> Option<Finding> {
    // One list, and then a request for a watch that hangs, is no loop.
    let hangs =
        reflector.state == ReflectorState::Connecting && reflector.lists_in_vain == 1 && reflector.error.is_none();
    let length = reflector
        .without_watch
        .filter(|length| *length >= FAILING && (hangs || !relist_loop::lists_in_vain(reflector)))?;
    let why = reflector.error.as_ref().map(|error| format!(" The program {error}")).unwrap_or_default();
    let message = format!("The reflector of {name} has had no watch for at least {}.{why}", time(length));
    Some(Finding::new(ID, Stage::Reflector, name, message, advice(reflector)))
}

fn check_time_without_watch(case: &Case<'_>) -> Option<Finding> {
    without_watch(&case.informer.name, &case.informer.reflector)
}

fn check_lone_reflectors(case: &ProgramCase<'_>) -> Vec<Finding> {
    case.process.reflectors.iter().flatten().filter_map(|one| without_watch(&one.resource, &one.reflector)).collect()
}

/// Where the program's memory does not say why a watch fails, our own watch of the type may tell a part.
pub(crate) fn add_the_clusters_view(snapshot: &mut Snapshot) {
    for finding in snapshot.findings.iter_mut().filter(|finding| finding.id == ID) {
        let informer = snapshot.informers.iter().find(|one| one.name == finding.resource);
        if informer.is_some_and(|one| one.sees_cluster && one.reflector.error.is_none()) {
            finding.message += " Our own watch of this type works, so check the program's RBAC rules and its network path to the server.";
        }
    }
}

/// The common cause, if none of several informers has a watch.
fn check_server(case: &ProgramCase<'_>) -> Vec<Finding> {
    let informers = &case.snapshot.informers;
    // A refusal is about one type, and shows that the server is there.
    let may_be_the_server = |reflector: &ReflectorStats| {
        let kind = reflector.error.as_ref().map(|error| error.kind);
        reflector.without_watch >= Some(FAILING)
            && !matches!(kind, Some(Forbidden | NotServed))
            && !relist_loop::lists_in_vain(reflector)
    };
    let holds = informers.len() > 1 && informers.iter().all(|one| may_be_the_server(&one.reflector));
    let refused = case
        .process
        .refused
        .total
        .filter(|requests| *requests > 0)
        .map(|requests| format!(" Its metrics count {} that got 401 or 403.", plural(requests, "request")));
    let why =
        informers.iter().find_map(|one| one.reflector.error.as_ref()).map(|error| format!(" It {error}")).or(refused);
    let message =
        format!("None of the program's {} informers has a watch.{}", count(informers.len()), why.unwrap_or_default());
    let advice =
        "Check that the server is up, that the program can reach it, and that it accepts the program's credentials.";
    Vec::from_iter(holds.then(|| Finding::new(ID, Stage::Reflector, THE_SERVER, message, advice)))
}
