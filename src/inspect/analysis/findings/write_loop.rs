//! `write-loop`: a manager keeps rewriting an object in answer to its own write.
//!
//! The cluster shows only the writes, and a timer can make the same ones. So without the writer's process, a slow loop
//! is named only if its writer never rests. With it, the workqueue tells: a timer's keys are delayed, a loop's never.

use std::collections::VecDeque;
use std::time::Duration;

use super::case::Case;
use super::measures::is_part_of_kubernetes;
use super::rule::{Check, LONGEST_RULE_TIME, Rank, Rule, Symptom};
use crate::controller::ControllerStats;
use crate::inspect::analysis::changes::is_under;
use crate::inspect::analysis::writes::{REST, SeenWrite};
use crate::inspect::api::words::{plural, rate};
use crate::inspect::api::{Capability, Finding, Snapshot, Stage};
use crate::object::Key;
use crate::support::time_profile::CallPath;

const ID: &str = "write-loop";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "One writer rewrites a field with a new time or count every 0.75 s or faster, or every 1.8 s if writes to that type never stop. A list in a new order counts from 5 times a second. With its process attached, any field counts if the writes trigger its workqueue. \
        Leases, Events and Kubernetes' own programs are exempt",
    needs: &[Capability::ChangedFields],
    needs_time: LONGEST_RULE_TIME,
    rank,
    explains: &[
        Symptom("hot-key", |link| link.is_same_type()),
        Symptom("mostly-no-op-updates", |link| link.is_same_type()),
        Symptom("workers-saturated", |link| link.is_same_controller()),
        Symptom("keys-starved", |link| link.is_same_controller()),
        Symptom("write-conflicts", |link| link.is_by_a_controller()),
        Symptom("client-throttled", |link| link.is_by_a_controller()),
    ],
    lesson: Some("write-loop"),
    checks: &[Check::Writes(check)],
};

/// The writes that are judged, and how much of that time they have to span.
const WINDOW: Duration = Duration::from_secs(8);
const LEAST_SPAN: Duration = Duration::from_secs(3);
const LEAST_WRITES: usize = 4;
/// A Lease is renewed every two seconds, and nothing that is healthy is stamped more often.
const LONGEST_GAP: Duration = Duration::from_millis(1800);
/// From so many writes a second on, a timer is unlikely, and so is an order that follows real changes.
const QUICK: f64 = 5.0;
/// The share of a controller's wakes, and of a type's updates, that is as good as all of them.
const MOST: f64 = 0.7;
/// To be stamped is what these are for.
const HEARTBEAT_KINDS: [&str; 2] = ["Lease", "Event"];

const ADVICE: &str = "Write only when something has really changed, and leave out values that are new each time. Or \
    drop these events with a predicate, such as GenerationChangedPredicate.";

const SORT_IT: &str = "Only the order of this list changes. If it is made from a map, sort it before it is written: Go goes \
    through a map in another order each time.";

/// One manager's repeated writes to one field.
struct Rewrite<'a> {
    key: &'a Key,
    /// It is unknown for a new order of a list whose elements have their own owners.
    manager: Option<&'a str>,
    path: &'a str,
    per_second: f64,
    only_stamps: bool,
    only_reorders: bool,
}

impl Rewrite<'_> {
    fn is_by_the_program(&self, case: &Case<'_>) -> bool {
        self.manager.is_some_and(|manager| case.is_the_program(manager))
    }

    /// Of all updates of the type.
    fn share_of_its_writer(&self, case: &Case<'_>) -> f64 {
        self.manager.map_or(0.0, |manager| case.activity.share_of(manager, WINDOW.as_secs() as usize))
    }
}

fn check(case: &Case<'_>) -> Option<Finding> {
    if HEARTBEAT_KINDS.contains(&case.informer.scope.resource.kind.as_str()) {
        return None;
    }
    let of_keys = case.activity.writes.by_key().filter_map(|(key, writes)| rewrite(key, writes, case.now));
    let loops: Vec<Rewrite<'_>> = of_keys.filter(|one| is_a_loop(case, one)).collect();
    // The subject stays, whichever key is busiest.
    let named = loops.iter().find(|one| case.is_up(ID, one.key)).or(loops.first());
    match named {
        Some(one) => {
            let alike = loops.iter().filter(|other| (other.manager, other.path) == (one.manager, one.path)).count();
            let others =
                if alike > 1 { format!(", and in {}", plural(alike - 1, "other object")) } else { String::new() };
            Some(finding(case, one, &format!("{} at {}{others}", one.key, rate(one.per_second))))
        }
        None => {
            let all = in_turn(case)?;
            let place = format!("one object after another, such as {}, at {}", all.key, rate(all.per_second));
            let finding = finding(case, &all, &place);
            Some(Finding {
                subject: case.board.subject_of(ID, &case.informer.name).unwrap_or(finding.subject),
                ..finding
            })
        }
    }
}

/// Where the program's workqueues are in view and none of them is in the loop, it is another program's.
fn rank(finding: &Finding, snapshot: &Snapshot) -> Rank {
    let knows_controllers = snapshot.process.is_some() && snapshot.capabilities.has(Capability::Keys);
    if knows_controllers && finding.controller.is_none() { Rank::Doubtful } else { Rank::Root }
}

/// What the last manager to write a key keeps doing to it.
fn rewrite<'a>(key: &'a Key, writes: &'a VecDeque<SeenWrite>, now: Duration) -> Option<Rewrite<'a>> {
    let recent = writes.iter().filter(|write| now < write.at + WINDOW);
    let may_loop = |write: &&SeenWrite| match &write.manager {
        Some(manager) => can_be_woken(manager),
        None => !write.changes.is_empty() && write.changes.iter().all(|change| change.is_reordered),
    };
    let last = recent.clone().rfind(may_loop)?;
    let own: Vec<&SeenWrite> = recent.filter(|write| write.manager == last.manager).collect();
    let is_in = |write: &SeenWrite, path: &str| write.changes.iter().any(|change| change.path == path);
    let path = &last.changes.iter().find(|change| own.iter().all(|write| is_in(write, &change.path)))?.path;
    // A field that somebody else keeps changing is fought over.
    if writes.iter().any(|write| now < write.at + WINDOW && write.manager != last.manager && is_in(write, path)) {
        return None;
    }
    let span = last.at - own[0].at;
    let per_second = own[1..].iter().map(|write| write.weight).sum::<f64>() / span.as_secs_f64();
    let goes_on = now < last.at + LONGEST_GAP + Duration::from_secs(1);
    let only_stamps = own.iter().all(|write| write.only_stamps());
    let only_reorders =
        own.iter().flat_map(|write| &write.changes).all(|change| change.path != *path || change.is_reordered);
    let manager = last.manager.as_deref();
    let is_too_slow = only_reorders && per_second < QUICK;
    (own.len() >= LEAST_WRITES && span >= LEAST_SPAN && goes_on && !is_heartbeat(path) && !is_too_slow)
        .then_some(Rewrite { key, manager, path, per_second, only_stamps, only_reorders })
}

/// kubectl does not watch what it writes, and Kubernetes' own programs are not the user's to fix.
fn can_be_woken(manager: &str) -> bool {
    !manager.starts_with("kubectl") && !is_part_of_kubernetes(manager)
}

fn is_heartbeat(path: &str) -> bool {
    path.ends_with("lastHeartbeatTime")
}

fn is_a_loop(case: &Case<'_>, rewrite: &Rewrite<'_>) -> bool {
    let gap = 1.0 / rewrite.per_second;
    let is_fast = gap <= REST.as_secs_f64();
    if looping_controller(case, rewrite).or_else(|| answering_controller(case, rewrite)).is_some() {
        return true;
    }
    // Its process is in view, and shows that its workers rest between the writes.
    if rewrite.is_by_the_program(case) && case.controllers().next().is_some() {
        return false;
    }
    let never_rests = case.now >= case.activity.writes.restless_since + LEAST_SPAN;
    rewrite.only_stamps && (is_fast || (never_rests && gap <= LONGEST_GAP.as_secs_f64()))
}

/// The controller that makes these writes, and that each of them wakes again.
fn looping_controller<'a>(case: &'a Case<'_>, rewrite: &Rewrite<'_>) -> Option<&'a ControllerStats> {
    // A manager can give itself any name, but a status is written by the type's controller.
    let is_own = rewrite.is_by_the_program(case) || (rewrite.only_stamps && is_under(rewrite.path, "status"));
    let loops = |controller: &&ControllerStats| {
        let is_quick = rewrite.per_second >= QUICK;
        let never_rests = controller.busy.is_some_and(|busy| busy >= 0.8);
        controller.adds.per_second >= Some(rewrite.per_second / 2.0) && (is_quick || never_rests)
    };
    // Writes with real content may each answer somebody else's change.
    let is_unprompted = rewrite.only_stamps || rewrite.share_of_its_writer(case) >= 0.9;
    case.controllers().find(loops).filter(|_| is_own && is_unprompted)
}

/// A controller that hardly anything but these writes wakes, and that is seen to write. It need not be their writer.
fn answering_controller<'a>(case: &'a Case<'_>, rewrite: &Rewrite<'_>) -> Option<&'a ControllerStats> {
    let answers = |controller: &&ControllerStats| {
        let wakes = || controller.wakes.iter().flatten();
        let by_this_type = wakes().filter(|count| count.informer.as_ref() == Some(&case.informer.name));
        let [some, all] = [by_this_type.map(|count| count.wakes).sum(), wakes().map(|count| count.wakes).sum::<u64>()];
        let writes = |path: &CallPath| {
            path.api_call
                .as_ref()
                .is_some_and(|call| ["Update", "Patch", "Apply"].iter().any(|verb| call.contains(verb)))
        };
        some as f64 > MOST * all as f64
            && controller.profile.as_ref().is_some_and(|profile| profile.share_where(writes) > 0.0)
    };
    let is_most_of_the_type = rewrite.only_reorders || rewrite.share_of_its_writer(case) >= MOST;
    case.controllers().find(answers).filter(|_| rewrite.per_second >= QUICK && is_most_of_the_type)
}

/// A loop through so many keys that each comes round too seldom to be judged by itself.
fn in_turn<'a>(case: &'a Case<'_>) -> Option<Rewrite<'a>> {
    let stamping = case.activity.stamping(WINDOW.as_secs() as usize)?;
    let changes = &stamping.example.changes;
    let manager = Some(changes.manager.as_deref().filter(|manager| can_be_woken(manager))?);
    let path = changes.paths.first().filter(|path| !is_heartbeat(path))?;
    let rewrite = Rewrite {
        key: &stamping.example.key,
        manager,
        path,
        per_second: stamping.per_second,
        only_stamps: true,
        only_reorders: false,
    };
    let controller = looping_controller(case, &rewrite)?;
    (controller.delayed.unwrap_or(0) == 0 && controller.depth > Some(0)).then_some(rewrite)
}

fn finding(case: &Case<'_>, rewrite: &Rewrite<'_>, place: &str) -> Finding {
    let looping = looping_controller(case, rewrite);
    let controller = looping.or_else(|| answering_controller(case, rewrite));
    let field = if case.bodies { rewrite.path } else { "one field" };
    let manager = rewrite.manager.filter(|_| case.bodies).unwrap_or("One writer");
    let effect = match controller.map(|controller| &controller.name) {
        Some(name) if looping.is_some() || rewrite.is_by_the_program(case) => {
            format!("Each write wakes the controller {name}, which then writes again.")
        }
        Some(name) => format!("Each write wakes the controller {name}, which writes too. So that is most likely the writer."),
        None => "The cluster does not show whether each write wakes the writer again, or a fast timer does. Attach to the writer to see which.".to_owned(),
    };
    let message = format!("{manager} keeps rewriting {field} in {place}. {effect}");
    let controller = controller.map(|controller| controller.name.clone());
    let advice = if rewrite.only_reorders { SORT_IT } else { ADVICE };
    Finding { controller, ..Finding::new(ID, Stage::Server, rewrite.key, message, advice) }
}
