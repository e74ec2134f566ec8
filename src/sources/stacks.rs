//! From a goroutine's calls to where it is in the user's code, and what it waits on.

use std::sync::Arc;

use kinformer_go_informers::names::{awaits_sync, is_own, is_rate_limited, short};
use kinformer_go_informers::survey::GoroutineState;
use kinformer_go_informers::{Call, Scheduling};

use crate::support::stack::{GoStack, StackFrame, Wait};
use crate::support::time_profile::{CallPath, ProfileFrame, TimeKind};

const MOST_SHOWN: usize = 40;
/// What the compiler puts around a `go` or `defer` statement.
const WRAPPERS: [&str; 2] = [".gowrap", ".deferwrap"];
const INFORMER_LOOPS: [&str; 2] = ["cache.(*controller).processLoop", "cache.(*Reflector).Run"];
const COLLECTOR: [&str; 3] = ["runtime.gcAssistAlloc", "runtime.gcStart", "runtime.gcMarkDone"];
/// Part of a frame's name, or of a dump's state, and what the goroutine then waits on.
const WAITS: [(&str, Wait); 14] = [
    ("net/http.", Wait::Http),
    ("x/net/http2.", Wait::Http),
    ("rate.(*Limiter)", Wait::RateLimiter),
    ("time.Sleep", Wait::Sleep),
    ("Mutex", Wait::Mutex),
    ("WaitGroup", Wait::WaitGroup),
    ("sync.(*Cond)", Wait::Condition),
    ("runtime_pollWait", Wait::Io),
    ("runtime.chan", Wait::Channel),
    ("runtime.select", Wait::Channel),
    ("runtime.block", Wait::Channel),
    ("chan ", Wait::Channel),
    ("select", Wait::Channel),
    ("syscall", Wait::SystemCall),
];

/// What a goroutine waits on, by the calls beneath the user's code, innermost first, and by a dump's word for its state.
pub(crate) fn wait_in<'a>(calls: impl Iterator<Item = &'a Call>, state: &str) -> Option<Wait> {
    let beneath = calls.take_while(|call| !is_in_the_project(call)).map(|call| call.function.as_str());
    let clues: Vec<&str> = beneath.filter(|function| !is_own(function)).chain([state]).collect();
    WAITS.iter().find(|(clue, _)| clues.iter().any(|text| text.contains(clue))).map(|(_, what)| *what)
}

/// Where a goroutine is, out to the user's outermost function. `calls` are innermost first.
pub(crate) fn describe<'a>(calls: impl Iterator<Item = &'a Call>, waits_on: Option<Wait>) -> GoStack {
    // A method value's wrapper is in no file.
    let written = calls.skip_while(|call| call.function.starts_with("runtime.")).filter(|call| !call.is_generated());
    let mut calls: Vec<&Call> = written.collect();
    if let Some(outermost) = calls.iter().rposition(|call| is_own(&call.function)) {
        calls.truncate(outermost + 1);
    }
    let (own, api_call) = place_in(&calls);
    let polls = calls[..own.unwrap_or(0)].iter().any(|call| call.function.contains("/util/wait."));
    let is_timed = waits_on == Some(Wait::Sleep)
        || (waits_on == Some(Wait::Channel) && polls && !awaits_sync(calls.iter().copied()));
    let shown = calls.iter().skip(own.unwrap_or(0).saturating_sub(MOST_SHOWN / 2)).take(MOST_SHOWN);
    GoStack {
        waits_on,
        place: own.map(|at| frame(calls[at])),
        api_call,
        is_running: false,
        is_timed,
        parked_for: None,
        frames: shown.map(|call| frame(call)).collect(),
    }
}

/// The position of the user's innermost call, and the function that it calls if that makes a request.
fn place_in(calls: &[&Call]) -> (Option<usize>, Option<String>) {
    // The user's own transport can lie beneath a request, and is not where the request is made.
    let request = calls.iter().rposition(|call| call.function.contains("k8s.io/client-go/rest."));
    let from = request.unwrap_or(0);
    let innermost = |fits: fn(&Call) -> bool| Some(from + calls[from..].iter().position(|call| fits(call))?);
    let own = innermost(is_in_the_project).or_else(|| innermost(|call| is_own(&call.function)));
    let called = request.and(own).and_then(|own| calls.get(own.checked_sub(1)?));
    (own, called.map(|call| short(&call.function).to_owned()))
}

/// One sample for a profile. `calls` are innermost first. `frame` makes the frame of each, so that they can be shared.
pub(crate) fn call_path<'a>(
    calls: impl Iterator<Item = &'a Call>,
    scheduling: Scheduling,
    waits_on: Option<Wait>,
    mut frame: impl FnMut(ProfileFrame) -> Arc<ProfileFrame>,
) -> CallPath {
    let is_written = |call: &&Call| !call.is_generated() && !WRAPPERS.iter().any(|part| call.function.contains(part));
    let mut calls: Vec<&Call> = calls.filter(is_written).collect();
    let position_of = |calls: &[&Call], parts: &[&str]| {
        calls.iter().position(|call| parts.iter().any(|part| call.function.contains(part)))
    };
    // Whoever has started an informer has no part in its work.
    calls.truncate(position_of(&calls, &INFORMER_LOOPS).map_or(calls.len(), |at| at + 1));
    let preemption = calls.iter().position(|call| call.function == "runtime.asyncPreempt");
    calls.drain(..preemption.map_or(0, |at| at + 1));
    let (own, api_call) = place_in(&calls);
    let kind = match (scheduling, waits_on) {
        (Scheduling::Running, _) => TimeKind::OnCpu,
        _ if position_of(&calls, &COLLECTOR).is_some() => TimeKind::Collector,
        (Scheduling::Runnable, _) => TimeKind::Runnable,
        _ if preemption.is_some() => TimeKind::Runnable,
        _ if is_rate_limited(calls.iter().copied()) => TimeKind::ApiRateLimiter,
        _ if api_call.is_some() => TimeKind::ApiServer,
        (_, wait) => wait.map_or(TimeKind::OtherWait, TimeKind::Waiting),
    };
    let of_a_call = |call: &&Call| {
        frame(ProfileFrame {
            function: call.function.clone(),
            path: call.file.clone(),
            line: call.line,
            is_framework: !is_own(&call.function),
        })
    };
    CallPath {
        frames: calls.iter().rev().map(of_a_call).collect(),
        place: own.map(|at| calls.len() - 1 - at),
        kind,
        api_call,
        may_have_gone_on: false,
    }
}

/// The stack of a goroutine that a reader has seen, unless it is idle.
pub(crate) fn of_busy(goroutine: &GoroutineState) -> Option<GoStack> {
    match goroutine {
        GoroutineState::Idle => None,
        GoroutineState::Busy { frames, scheduling, parked_for, has_a_timer } => {
            let calls = || frames.iter().flat_map(|frame| frame.iter());
            let stack = describe(calls(), wait_in(calls(), "").filter(|_| *scheduling == Scheduling::Waiting));
            let is_timed =
                stack.is_timed || (*has_a_timer && stack.waits_on == Some(Wait::Channel) && !awaits_sync(calls()));
            Some(GoStack {
                is_running: *scheduling == Scheduling::Running,
                is_timed,
                parked_for: Some(*parked_for),
                ..stack
            })
        }
    }
}

/// Whether it is in the program's main module, and not in one that the program depends on.
fn is_in_the_project(call: &Call) -> bool {
    is_own(&call.function) && !call.file.contains("@v") && !call.file.contains("/vendor/")
}

fn frame(call: &Call) -> StackFrame {
    let file = call.file.rsplit('/').next().unwrap_or_default().to_owned();
    StackFrame { function: call.function.clone(), file, line: call.line }
}
