//! `program-crashed`: a saved log holds the end of a Go program.

use super::case::ProgramCase;
use super::rule::{Check, Rank, Rule};
use super::waiters::place;
use crate::inspect::api::{Capability, Finding, Stage};

const ID: &str = "program-crashed";
pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "A saved log has a `fatal error`, or a panic that was not recovered",
    needs: &[Capability::Stacks],
    rank: |_, _| Rank::Root,
    checks: &[Check::Program(|case| Vec::from_iter(check(case)))],
    ..Rule::PLAIN
};

fn check(case: &ProgramCase<'_>) -> Option<Finding> {
    let crash = case.process.waits.crash.as_ref()?;
    let advice = match () {
        () if crash.message.contains("concurrent map") => {
            "Two goroutines have used one map at once. If it is part of an object from a cache, call DeepCopy before changing that object. Otherwise guard the map with a mutex."
        }
        () if crash.message.contains("out of memory") => {
            "That line is only where the memory ran out, and need not be the cause. Attach to the running program to see what its caches hold."
        }
        () => "The other goroutines in the log show only what they were doing at that moment.",
    };
    let message = format!("The program crashed{}: {}", place(&crash.stack), crash.message);
    Some(Finding::new(ID, Stage::Server, "the process", message, advice))
}
