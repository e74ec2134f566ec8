//! A pod's READY, STATUS and RESTARTS, by kubectl's rules. A sidecar is an init container that keeps running.

use serde_json::Value as Json;

use super::value::moment;
use super::{ColumnValue, Parts, number, text};
use crate::inspect::api::Tone;

/// Whether a pod's columns read a member of this name, at any depth.
#[rustfmt::skip]
pub(super) fn is_read(name: &str) -> bool {
    matches!(
        name,
        "spec" | "nodeName" | "containers" | "initContainers" | "name" | "restartPolicy"
            | "status" | "phase" | "reason" | "conditions" | "type"
            | "containerStatuses" | "initContainerStatuses" | "ready" | "started" | "restartCount"
            | "state" | "lastState" | "waiting" | "running" | "terminated" | "exitCode" | "signal" | "finishedAt"
    )
}

fn sidecars<'a>(pod: &'a Parts<'_>) -> impl Iterator<Item = &'a Json> {
    pod.list("/spec/initContainers").iter().filter(|container| container["restartPolicy"] == "Always")
}

fn is_sidecar(pod: &Parts<'_>, status: &Json) -> bool {
    sidecars(pod).any(|sidecar| sidecar["name"] == status["name"])
}

/// How far a pod has come.
struct Progress<'a> {
    /// The statuses of the init containers that are done, or that have started as sidecars.
    passed: &'a [Json],
    /// The status of the init container that the pod waits for.
    awaited: Option<&'a Json>,
    /// The statuses of the other containers, once they count.
    main: Option<&'a [Json]>,
}

fn has_succeeded(status: &Json) -> bool {
    let end = &status["state"]["terminated"];
    end.is_object() && number(&end["exitCode"]) == 0
}

fn progress<'a>(pod: &'a Parts<'_>) -> Progress<'a> {
    let statuses = pod.list("/status/initContainerStatuses");
    let has_passed = |status: &&Json| has_succeeded(status) || (is_sidecar(pod, status) && status["started"] == true);
    let passed = statuses.iter().take_while(has_passed).count();
    let awaited = statuses.get(passed);
    let is_initialized = awaited.is_none() || pod.is("Initialized");
    Progress {
        passed: &statuses[..passed],
        awaited,
        main: is_initialized.then(|| pod.list("/status/containerStatuses")),
    }
}

/// Why a container does not run, if its status says.
fn trouble(status: &Json) -> Option<String> {
    let waits_for = text(&status["state"]["waiting"]["reason"]);
    let end = &status["state"]["terminated"];
    if !waits_for.is_empty() {
        Some(waits_for.to_owned())
    } else if !end.is_object() {
        None
    } else if !text(&end["reason"]).is_empty() {
        Some(text(&end["reason"]).to_owned())
    } else if number(&end["signal"]) != 0 {
        Some(format!("Signal:{}", number(&end["signal"])))
    } else {
        Some(format!("ExitCode:{}", number(&end["exitCode"])))
    }
}

fn runs_ready(status: &Json) -> bool {
    status["ready"] == true && status["state"]["running"].is_object() && trouble(status).is_none()
}

pub(super) fn ready(pod: &Parts<'_>) -> ColumnValue {
    let progress = progress(pod);
    let ready_sidecars = progress.passed.iter().filter(|status| !has_succeeded(status) && status["ready"] == true);
    let ready_others = progress.main.unwrap_or_default().iter().filter(|status| runs_ready(status));
    let all = pod.list("/spec/containers").len() + sidecars(pod).count();
    ColumnValue::text(&format!("{}/{all}", ready_sidecars.count() + ready_others.count()))
}

pub(super) fn restarts(pod: &Parts<'_>) -> ColumnValue {
    let progress = progress(pod);
    let mut counted: Vec<&Json> = progress.passed.iter().chain(progress.awaited).collect();
    if let Some(main) = progress.main {
        counted.retain(|status| is_sidecar(pod, status));
        counted.extend(main);
    }
    let count = counted.iter().map(|status| number(&status["restartCount"])).fold(0, i64::saturating_add);
    let ends = counted.iter().filter_map(|status| moment(text(&status["lastState"]["terminated"]["finishedAt"])));
    match ends.max() {
        Some(last) if count != 0 => ColumnValue::Restarts { count, last },
        _ => ColumnValue::Number(count),
    }
}

pub(super) fn status(pod: &Parts<'_>) -> ColumnValue {
    let status = status_words(pod);
    let is_on_its_way = status.strip_prefix("Init:").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let tone = match status.as_str() {
        "Running" => Tone::Good,
        "Completed" | "Succeeded" => Tone::Quiet,
        "Pending" | "SchedulingGated" | "ContainerCreating" | "PodInitializing" | "Terminating" => Tone::Warning,
        _ if is_on_its_way => Tone::Warning,
        _ => Tone::Bad,
    };
    ColumnValue::toned(&status, tone)
}

fn status_words(pod: &Parts<'_>) -> String {
    let phase = pod.text("/status/phase");
    let reason = pod.text("/status/reason");
    if pod.object.is_terminating() && reason == "NodeLost" {
        return "Unknown".to_owned();
    }
    if pod.object.is_terminating() && !["Succeeded", "Failed"].contains(&phase) {
        return "Terminating".to_owned();
    }
    let progress = progress(pod);
    let main = progress.main.unwrap_or_default();
    let is_gated = pod.condition("PodScheduled").is_some_and(|condition| condition["reason"] == "SchedulingGated");
    let words = if let Some(trouble) = main.iter().find_map(trouble) {
        trouble
    } else if let Some(awaited) = progress.awaited {
        match trouble(awaited).filter(|trouble| trouble != "PodInitializing") {
            Some(trouble) => format!("Init:{trouble}"),
            None => format!("Init:{}/{}", progress.passed.len(), pod.list("/spec/initContainers").len()),
        }
    } else if is_gated {
        "SchedulingGated".to_owned()
    } else {
        if reason.is_empty() { phase } else { reason }.to_owned()
    };
    if words == "Completed" && main.iter().any(runs_ready) {
        return if pod.is("Ready") { "Running" } else { "NotReady" }.to_owned();
    }
    words
}
