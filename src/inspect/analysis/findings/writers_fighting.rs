//! `writers-fighting`: two managers keep undoing each other.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::case::Case;
use super::measures::is_part_of_kubernetes;
use super::rule::{Check, LONGEST_RULE_TIME, Rank, Rule, Symptom};
use crate::inspect::analysis::writes::{FieldValue, PathChange, SeenWrite};
use crate::inspect::api::words::{plural, time};
use crate::inspect::api::{Capability, Finding, Stage};
use crate::object::Key;

const ID: &str = "writers-fighting";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "Two writers have each written one field 3 times over 3 s, and one always restores the value that the \
        other replaces",
    needs: &[Capability::ChangedFields],
    needs_time: LONGEST_RULE_TIME,
    rank: |_, _| Rank::Root,
    explains: &[
        Symptom("hot-key", |link| link.is_same_type() && link.cause.subject == link.effect.subject),
        Symptom("mostly-no-op-updates", |link| link.is_same_type()),
        Symptom("workers-saturated", |link| link.is_same_controller()),
        Symptom("keys-starved", |link| link.is_same_controller()),
        Symptom("write-conflicts", |link| link.is_by_a_controller()),
        Symptom("client-throttled", |link| link.is_by_a_controller()),
    ],
    lesson: Some("two-writers"),
    checks: &[Check::Writes(check)],
};

/// How often each side has to have written, and over how long.
const LEAST_ROUNDS: usize = 3;
const LEAST_SPAN: Duration = Duration::from_secs(3);
/// It is over once there has been no write for two of its rounds, and for this long.
const CALM: Duration = Duration::from_secs(2);

const ADVICE: &str = "Let one of them own the field. The other should leave it out of what it writes, or set it only \
    when it creates the object.";

/// One manager's writes to one field, oldest first. The writer of a removal is unknown.
struct Side<'a> {
    manager: Option<&'a str>,
    writes: Vec<(&'a SeenWrite, &'a PathChange)>,
}

struct Fight<'a> {
    key: &'a Key,
    path: &'a str,
    /// The one that insists on a value comes first.
    sides: [Side<'a>; 2],
    span: Duration,
}

fn check(case: &Case<'_>) -> Option<Finding> {
    // Candidates for leadership take turns on a Lease by design.
    if case.informer.scope.resource.kind == "Lease" {
        return None;
    }
    let all = case.activity.writes.by_key().filter_map(|(key, writes)| fight(key, writes, case.now));
    let all: Vec<Fight<'_>> = all.collect();
    let fight = all.iter().find(|fight| case.is_up(ID, fight.key)).or(all.first())?;
    let is_a_party = fight.sides.iter().any(|side| side.manager.is_some_and(|name| case.is_the_program(name)));
    let controller = case.controllers().next().filter(|_| is_a_party).map(|controller| controller.name.clone());
    let message = message(case, fight, all.len() - 1);
    Some(Finding { controller, ..Finding::new(ID, Stage::Server, fight.key, message, ADVICE) })
}

fn fight<'a>(key: &'a Key, writes: &'a VecDeque<SeenWrite>, now: Duration) -> Option<Fight<'a>> {
    let mut by_path = BTreeMap::<&str, BTreeMap<Option<&str>, Vec<_>>>::new();
    for write in writes {
        for change in &write.changes {
            by_path.entry(&change.path).or_default().entry(write.manager.as_deref()).or_default().push((write, change));
        }
    }
    by_path.into_iter().find_map(|(path, managers)| {
        let sides = managers.into_iter().map(|(manager, writes)| Side { manager, writes });
        let mut sides: Vec<Side<'_>> = sides.filter(|side| side.writes.len() >= LEAST_ROUNDS).collect();
        sides.sort_by_key(|side| side.insists_on().is_none());
        let mut sides = sides.into_iter();
        let first = sides.next()?;
        let second = sides.find(|other| other.undoes(&first))?;
        let sides = [first, second];
        // A pod or a node that flaps is marked down by one of these, and up by another.
        if sides.iter().all(|side| side.manager.is_some_and(is_part_of_kubernetes)) {
            return None;
        }
        let times = || sides.iter().flat_map(|side| &side.writes).map(|(write, _)| write.at);
        let last = times().max()?;
        let span = last - times().min()?;
        let round = span / (sides[0].writes.len() as u32 - 1);
        let goes_on = now < last + CALM.max(2 * round);
        (span >= LEAST_SPAN && goes_on).then_some(Fight { key, path, sides, span })
    })
}

impl Side<'_> {
    /// The value that it wrote each of its last times.
    fn insists_on(&self) -> Option<&FieldValue> {
        let mut last = self.writes.iter().rev().take(LEAST_ROUNDS).map(|(_, change)| &change.new);
        let value = last.next()?;
        last.all(|other| other == value).then_some(value)
    }

    /// Whether its last writes each replaced the value that the other side insists on.
    fn undoes(&self, other: &Self) -> bool {
        let mut last = self.writes.iter().rev().take(LEAST_ROUNDS);
        last.all(|(_, change)| Some(&change.old) == other.insists_on())
    }

    fn words(&self, shows_values: bool) -> String {
        let value = self.writes.last().map_or("", |(_, change)| &change.new.text);
        let manager = self.manager.unwrap_or("an unknown writer");
        match value {
            "" => format!("{manager} removes it"),
            _ if !shows_values => format!("{manager} sets it"),
            _ if self.insists_on().is_some() => format!("{manager} sets {value}"),
            _ => format!("{manager} sets other values, last {value}"),
        }
    }
}

fn message(case: &Case<'_>, fight: &Fight<'_>, more: usize) -> String {
    let Fight { key, path, sides, span } = fight;
    let writes = sides.iter().flat_map(|side| &side.writes).map(|(write, _)| write.weight).sum::<f64>();
    let pace = format!("{} in {}", plural(writes.round() as u64, "write"), time(*span));
    let others =
        if more > 0 { format!(" The same goes on in {}.", plural(more, "more object")) } else { String::new() };
    if !case.bodies {
        return format!("Two managers keep undoing each other in {key}: {pace}.{others}");
    }
    let [first, second] = [&sides[0], &sides[1]].map(|side| side.words(case.shows_values));
    format!("Two managers keep undoing each other at {path} in {key}: {first}, and {second} ({pace}).{others}")
}
