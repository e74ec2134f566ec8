//! `process-stopped`: the process does not run at all.

use super::rule::{Check, Rank, Rule};
use crate::inspect::api::{Capability, Finding, ProcessStats, Stage, Standstill};

const ID: &str = "process-stopped";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "A Go program is stopped by a signal or a debugger, or frozen. No other rule is judged meanwhile",
    needs: &[Capability::ProcessState],
    rank: |_, _| Rank::Root,
    checks: &[Check::Program(|case| Vec::from_iter(check(case.process)))],
    ..Rule::PLAIN
};

pub(super) fn check(process: &ProcessStats) -> Option<Finding> {
    let (state, advice) = match process.standstill? {
        Standstill::Stopped => {
            ("stopped by a signal, as by SIGSTOP or Ctrl-Z", "Send it SIGCONT, or use fg in its shell.")
        }
        Standstill::Traced => ("stopped by a debugger", "Let it continue in the debugger."),
        Standstill::Frozen => {
            ("frozen with its control group, as by docker pause", "Thaw its control group, as docker unpause does.")
        }
    };
    let message =
        format!("The process is {state}. It handles no events, and what is shown is its state when it stopped.");
    Some(Finding::new(ID, Stage::Server, "the process", message, advice))
}
