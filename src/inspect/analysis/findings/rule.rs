//! What each rule says about itself.

use std::time::Duration;

use super::board::Board;
use super::case::{Case, Differences, ProgramCase};
use crate::controller::ControllerStats;
use crate::informer::ListenerStats;
use crate::inspect::api::{Capability, Finding, Snapshot};

/// The time that a rule needs if it goes by a rate, or by how long one call takes.
pub(super) const FOR_RATES: Duration = Duration::from_secs(5);
/// In this time, every rule can see a fault that shows about once a second.
pub const LONGEST_RULE_TIME: Duration = Duration::from_secs(10);

pub(super) struct Rule {
    pub id: &'static str,
    /// When it fires, for docs/thresholds.md. The constants in its file have the details.
    #[cfg_attr(not(test), expect(dead_code, reason = "a test writes the manual's list"))]
    pub threshold: &'static str,
    /// A source that lacks one of these lists the rule as not judged.
    pub needs: &'static [Capability],
    /// For how long a source has to be watched before the rule can hold.
    pub needs_time: Duration,
    pub rank: fn(&Finding, &Snapshot) -> Rank,
    /// The findings that can follow from this one.
    pub explains: &'static [Symptom],
    /// The built-in lesson that explains it.
    pub lesson: Option<&'static str>,
    pub checks: &'static [Check],
}

impl Rule {
    /// The rest of a rule that needs no time, explains nothing and has no lesson.
    pub const PLAIN: Self = Self {
        id: "",
        threshold: "",
        needs: &[],
        needs_time: Duration::ZERO,
        rank: |_, _| Rank::Fault,
        explains: &[],
        lesson: None,
        checks: &[],
    };
}

/// The order of findings that nothing explains.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// It goes on by itself, or starves everything else.
    Root,
    Fault,
    /// It also comes with healthy work, or is another program's.
    Doubtful,
    /// It says that there is much, and not why.
    Vague,
}

/// A rule's test, by what it is about. A rule can have several, for different kinds of evidence.
pub(super) enum Check {
    Listener(fn(&Case<'_>, &ListenerStats) -> Option<Finding>),
    Informer(fn(&Case<'_>) -> Option<Finding>),
    /// What is written to the server, whoever watches it.
    Writes(fn(&Case<'_>) -> Option<Finding>),
    /// How the caches of a Go program differ from what the server has sent to us.
    Comparison(fn(&Differences) -> Vec<Finding>),
    Controller(fn(&Board, &ControllerStats) -> Option<Finding>),

    Program(fn(&ProgramCase<'_>) -> Vec<Finding>),
    /// All the informers and controllers of a source together.
    Whole(fn(&Board, &Snapshot) -> Vec<Finding>),
}

/// The id of another rule, and when its finding follows from one of this rule.
pub(super) struct Symptom(pub &'static str, pub fn(&Link<'_>) -> bool);

/// Two findings that hold at once.
pub(super) struct Link<'a> {
    pub cause: &'a Finding,
    pub effect: &'a Finding,
    pub snapshot: &'a Snapshot,
}

impl Link<'_> {
    pub fn is_same_type(&self) -> bool {
        self.cause.resource == self.effect.resource
    }

    pub fn is_same_controller(&self) -> bool {
        self.cause.controller.is_some() && self.cause.controller == self.effect.controller
    }

    /// Whether the cause is in one of the program's own controllers.
    pub fn is_by_a_controller(&self) -> bool {
        self.cause.controller.is_some()
    }

    /// The controller that the effect is about.
    pub fn controller(&self) -> Option<&ControllerStats> {
        self.snapshot.controllers.iter().find(|one| Some(&one.name) == self.effect.controller.as_ref())
    }
}
