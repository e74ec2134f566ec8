//! Each rule of the reflector's contract, on the bare state machine.

use std::time::Duration;

use super::machine::Plan;
use super::*;
use crate::cluster::FailureKind::*;
use crate::cluster::{Failure, FailureKind, Request};
use crate::intake::Reason;

const fn secs(n: u64) -> Duration {
    Duration::from_secs(n)
}

fn list(version: Option<&str>, limit: Option<u32>) -> Request {
    Request::List { version: version.map(str::to_owned), limit, page: None }
}

fn fail(machine: &mut Machine, at: u64, kind: FailureKind) -> Plan {
    machine.ended(secs(at), Some(&Failure::new(kind, "")))
}

fn watching(mode: ListMode) -> Machine {
    let mut machine = Machine::new(mode, secs(60));
    machine.start();
    machine.listed(secs(0), "7".to_owned());
    machine.watch(secs(0), secs(0), Reason::Listed);
    machine
}

fn resumes_from(plan: &Plan, from: &str) -> bool {
    matches!(&plan.request, Request::Watch { version, .. } if version == from)
}

#[test]
fn the_first_list_asks_for_version_0_and_follows_continue() {
    let mut machine = Machine::new(ListMode::List, secs(60));
    assert_eq!(machine.start().request, list(Some("0"), Some(500)));
    let next = machine.continued("token".to_owned());
    assert_eq!(next.request, Request::List { version: None, limit: Some(500), page: Some("token".to_owned()) });
    let again = fail(&mut machine, 1, Expired);
    assert_eq!((again.wait, again.request), (secs(0), list(None, None)));
}

#[test]
fn a_relist_asks_for_the_last_version_and_then_for_none() {
    for refusal in [Expired, TooLarge] {
        let mut machine = watching(ListMode::List);
        machine.advanced("opaque-9");
        let relist = fail(&mut machine, 10, Expired);
        assert_eq!((relist.wait, relist.request), (secs(0), list(Some("opaque-9"), None)));
        let newest = fail(&mut machine, 10, refusal);
        assert_eq!((newest.wait, newest.request), (secs(0), list(None, Some(500))));
        assert!(fail(&mut machine, 10, refusal).wait > secs(0), "it must not spin");
    }
}

#[test]
fn a_failed_streaming_list_falls_back_at_once() {
    for kind in [Rejected, Server, Silent, Forbidden] {
        let mut machine = Machine::new(ListMode::Stream, secs(60));
        let request = machine.start().request;
        assert_eq!(machine.deadline(&request, secs(0), secs(3)), secs(13));
        let plan = fail(&mut machine, 0, kind);
        assert_eq!((plan.wait, plan.request), (secs(0), list(Some("0"), Some(500))));
    }
}

#[test]
fn a_closed_watch_resumes_at_once_unless_empty_and_short() {
    let mut machine = watching(ListMode::List);
    machine.advanced("8");
    let plan = machine.ended(secs(0), None);
    assert!(plan.wait.is_zero() && resumes_from(&plan, "8"));
    assert!(fail(&mut machine, 5, Cut).wait.is_zero());
    let plan = machine.ended(secs(5), None);
    assert!(!plan.wait.is_zero() && resumes_from(&plan, "8"));
}

#[test]
fn only_a_bad_version_or_an_unreadable_event_relists() {
    for kind in [Unreachable, Cut, Silent, Unauthorized, Forbidden, NotServed, Throttled, Rejected, Server] {
        assert!(resumes_from(&fail(&mut watching(ListMode::List), 10, kind), "7"), "{kind:?}");
    }
    for kind in [Expired, TooLarge, Unreadable] {
        assert!(matches!(fail(&mut watching(ListMode::List), 10, kind).request, Request::List { .. }));
        assert!(matches!(fail(&mut watching(ListMode::Stream), 10, kind).request, Request::Stream { .. }));
        assert!(fail(&mut watching(ListMode::List), 0, kind).wait > secs(0), "a relist loop backs off");
    }
}

#[test]
fn backoff_doubles_to_30_s_and_resets_after_2_healthy_minutes() {
    let mut machine = watching(ListMode::List);
    let mut jitters = Vec::new();
    for base in [0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 30.0, 30.0] {
        jitters.push(fail(&mut machine, 1, Server).wait.as_secs_f64() / base);
    }
    assert!(jitters.iter().all(|jitter| (1.0..1.25).contains(jitter)) && jitters[0] != jitters[1], "{jitters:?}");
    assert!(fail(&mut machine, 100, Server).wait >= secs(30));
    assert!(fail(&mut machine, 300, Server).wait <= secs(1));
}

#[test]
fn retry_after_is_honoured() {
    let failure = Failure { retry_after: Some(secs(45)), ..Failure::new(Throttled, "") };
    assert_eq!(watching(ListMode::List).ended(secs(1), Some(&failure)).wait, secs(45));
}

#[test]
fn every_request_has_a_deadline() {
    let mut machine = Machine::new(ListMode::List, secs(60));
    let request = machine.start().request;
    assert_eq!(machine.deadline(&request, secs(0), secs(2)), secs(67));
    fail(&mut machine, 67, Silent);
    assert_eq!(machine.deadline(&request, secs(0), secs(0)), secs(130));
    let watch = Request::Watch { version: String::new(), timeout: secs(50), history: None };
    assert_eq!(machine.deadline(&watch, secs(0), secs(20)), secs(55));
}

#[test]
fn the_server_is_checked_unless_the_last_watch_was_heard_and_ended_on_time() {
    let checks = |plan: Plan| matches!(plan.request, Request::Watch { history: Some(_), .. });
    let after_a_bookmark = || {
        let mut machine = watching(ListMode::List);
        machine.advanced("8");
        machine
    };
    assert!(!checks(after_a_bookmark().ended(secs(60), None)));
    assert!(checks(after_a_bookmark().ended(secs(600), None)), "an end that was read late");
    assert!(checks(watching(ListMode::List).ended(secs(60), None)), "a whole watch without a bookmark");
    let mut machine = after_a_bookmark();
    assert!(checks(fail(&mut machine, 10, Cut)), "it may have been frozen for long");
    assert!(checks(fail(&mut machine, 10, Unreachable)));
    machine.accepted();
    machine.advanced("9");
    assert!(!checks(machine.ended(secs(60), None)));
}

#[test]
fn a_list_that_was_cut_is_read_patiently_until_it_succeeds() {
    let mut machine = Machine::new(ListMode::List, secs(60));
    machine.start();
    for kind in [Cut, Expired, Server] {
        assert_eq!(fail(&mut machine, 60, kind).request, Request::PatientList);
    }
    machine.listed(secs(200), "7".to_owned());
    assert_eq!(fail(&mut machine, 300, Expired).request, list(Some("7"), None));
}

#[test]
fn a_list_without_a_version_is_made_again_when_its_watch_ends() {
    let mut machine = Machine::new(ListMode::List, secs(60));
    machine.listed(secs(0), String::new());
    assert!(resumes_from(&machine.watch(secs(0), secs(0), Reason::Listed), ""));
    machine.advanced("3");
    assert_eq!(machine.ended(secs(60), None).request, list(Some("0"), Some(500)));
}
