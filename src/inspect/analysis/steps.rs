//! Adding up a profile's samples: by the steps in the user's code, and by function.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use crate::inspect::api::words::{self, percent};
use crate::support::time_profile::{CallPath, ProfileFrame, TimeKind, TimeProfile};

/// The innermost place of the user's code, and what is done there. The shares of a profile's steps add up to 1.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// None for the samples that have none of the user's code.
    pub frame: Option<Arc<ProfileFrame>>,
    /// Of the busy time.
    pub share: f64,
    /// What most of it is.
    pub kind: TimeKind,
    /// Whether a good part of it is of other kinds.
    is_mixed: bool,
    /// The function that it calls, if that makes a request to the API server.
    pub api_call: Option<String>,
    /// It is only sure that the time is spent at this line or after it.
    pub may_have_gone_on: bool,
}

/// One function's part of the busy time, with all that it calls.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FunctionShare {
    /// With the line that most of the time is spent at.
    pub frame: Arc<ProfileFrame>,
    /// Of the busy time.
    pub share: f64,
    /// The part of the busy time that is in this function and on a CPU.
    pub cpu_share: f64,
    /// The same for waiting for a CPU.
    pub runnable_share: f64,
}

/// Some paths, each with its share.
type Shares<'a> = Vec<(&'a CallPath, f64)>;

impl TimeProfile {
    /// How many samples were busy.
    pub fn busy_samples(&self) -> u64 {
        self.paths.iter().map(|one| one.samples).sum()
    }

    /// Each path with its share of the busy time.
    pub fn shares(&self) -> impl Iterator<Item = (&CallPath, f64)> {
        let all = self.paths.iter().map(|one| one.seconds).sum::<f64>().max(f64::MIN_POSITIVE);
        self.paths.iter().map(move |one| (&*one.path, one.seconds / all))
    }

    /// The share of the busy time in the paths of which this holds.
    pub fn share_where(&self, holds: impl Fn(&CallPath) -> bool) -> f64 {
        total(self.shares().filter(|(path, _)| holds(path)).map(|(_, share)| share))
    }

    /// The largest first. Each line that waits is a step, and so is all that one function computes.
    pub fn steps(&self) -> Vec<Step> {
        let mut by_line = BTreeMap::<Option<&ProfileFrame>, Shares<'_>>::new();
        for (path, share) in self.shares() {
            by_line.entry(path.own_frame().map(|frame| &**frame)).or_default().push((path, share));
        }
        let mut by_step = BTreeMap::<Option<(&str, Option<u64>)>, Shares<'_>>::new();
        for (frame, paths) in by_line {
            let computes = heaviest(&paths, |path| path.kind.needs_a_cpu()) == Some(true);
            let step = frame.map(|frame| (frame.function.as_str(), (!computes).then_some(frame.line)));
            by_step.entry(step).or_default().extend(paths);
        }
        let mut steps: Vec<Step> = by_step.values().filter_map(step).collect();
        steps.sort_by(|a, b| b.share.total_cmp(&a.share));
        steps
    }

    /// The user's functions, and the framework's functions that those call. The largest comes first.
    pub fn functions(&self) -> Vec<FunctionShare> {
        let mut by_function = BTreeMap::<&str, Vec<(&Arc<ProfileFrame>, TimeKind, f64)>>::new();
        for (path, share) in self.shares() {
            let mut counted = BTreeSet::new();
            for frame in path.folded().into_iter().rev().filter(|frame| counted.insert(&frame.function)) {
                by_function.entry(&frame.function).or_default().push((frame, path.kind, share));
            }
        }
        let function = |seen: &Vec<(&Arc<ProfileFrame>, TimeKind, f64)>| {
            let sum = |wanted: Option<TimeKind>| {
                let counted = seen.iter().filter(|(_, kind, _)| wanted.is_none_or(|wanted| wanted == *kind));
                total(counted.map(|(.., share)| *share))
            };
            Some(FunctionShare {
                frame: heaviest_of(seen.iter().map(|(frame, _, share)| (*frame, *share)))?.clone(),
                share: sum(None),
                cpu_share: sum(Some(TimeKind::OnCpu)),
                runnable_share: sum(Some(TimeKind::Runnable)),
            })
        };
        let mut all: Vec<FunctionShare> = by_function.values().filter_map(function).collect();
        all.sort_by(|a, b| b.share.total_cmp(&a.share).then(a.frame.is_framework.cmp(&b.frame.is_framework)));
        all
    }
}

/// It is rounded, so that all of the time is exactly 1.
fn total(shares: impl Iterator<Item = f64>) -> f64 {
    (shares.fold(0.0, |sum, share| sum + share) * 1e6).round() / 1e6
}

fn step(paths: &Shares<'_>) -> Option<Step> {
    let computes = heaviest(paths, |path| path.kind.needs_a_cpu())?;
    let kinds = paths.iter().filter(|(path, _)| path.kind.needs_a_cpu() == computes);
    let kind = heaviest_of(kinds.map(|(path, share)| (path.kind, *share)))?;
    let share = total(paths.iter().map(|(_, share)| *share));
    let of_that_kind = total(paths.iter().filter(|(path, _)| path.kind == kind).map(|(_, share)| *share));
    Some(Step {
        frame: heaviest(paths, CallPath::own_frame)?.cloned(),
        share,
        kind,
        is_mixed: of_that_kind < 0.8 * share,
        api_call: heaviest(paths, |path| &path.api_call)?.clone(),
        may_have_gone_on: heaviest(paths, |path| {
            path.may_have_gone_on && path.place == path.frames.len().checked_sub(1)
        })?,
    })
}

/// The value that the paths have for most of their time.
fn heaviest<'a, T: Ord>(paths: &Shares<'a>, value: impl Fn(&'a CallPath) -> T) -> Option<T> {
    heaviest_of(paths.iter().map(|(path, share)| (value(path), *share)))
}

fn heaviest_of<T: Ord>(weighted: impl Iterator<Item = (T, f64)>) -> Option<T> {
    let mut sums = BTreeMap::<T, f64>::new();
    weighted.for_each(|(value, weight)| *sums.entry(value).or_default() += weight);
    sums.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(value, _)| value)
}

impl CallPath {
    fn own_frame(&self) -> Option<&Arc<ProfileFrame>> {
        self.frames.get(self.place?)
    }

    /// From the user's outermost function inwards. Of the framework's frames in a row, only the first is kept.
    pub fn folded(&self) -> Vec<&Arc<ProfileFrame>> {
        let mut frames: Vec<_> = self.frames.iter().skip_while(|frame| frame.is_framework).collect();
        frames.dedup_by(|inner, outer| inner.is_framework && outer.is_framework);
        frames
    }
}

impl Step {
    /// The function, without its package's path.
    pub fn function(&self) -> &str {
        self.frame.as_ref().map_or("the framework's own code", |frame| words::function(&frame.function))
    }

    /// Such as `main.go:7`.
    pub fn position(&self) -> Option<String> {
        let frame = self.frame.as_ref()?;
        Some(format!("{}{}", frame.position(), if self.may_have_gone_on { " or after" } else { "" }))
    }

    /// Such as "waiting on a mutex".
    pub fn doing(&self) -> String {
        let mostly = if self.is_mixed { "mostly " } else { "" };
        match (&self.api_call, self.kind) {
            (Some(call), TimeKind::ApiServer) => format!("calling the API server with {call}"),
            (Some(call), kind) => format!("calling the API server with {call}, {mostly}{kind}"),
            (None, kind) => format!("{mostly}{kind}"),
        }
    }
}

/// Such as "60% in main.audit (main.go:7), waiting on a mutex".
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let position = self.position().map(|position| format!(" ({position})")).unwrap_or_default();
        write!(f, "{} in {}{position}, {}", percent(self.share), self.function(), self.doing())
    }
}
