//! The columns of what runs pods.

use super::value::moment;
use super::{Compute, Parts, Value};
use crate::inspect::api::{Cell, Tone};

const IMAGES: (&str, Compute) = ("IMAGES", |it| Value::list(&it.texts("/spec/template/spec/containers", "image"), ""));

pub(super) const DEPLOYMENTS: &[(&str, Compute)] = &[
    ("READY", replicas_ready),
    ("UP-TO-DATE", |it| Value::Number(it.number("/status/updatedReplicas"))),
    ("AVAILABLE", |it| Value::Number(it.number("/status/availableReplicas"))),
    IMAGES,
];

pub(super) const STATEFUL_SETS: &[(&str, Compute)] = &[("READY", replicas_ready), IMAGES];

pub(super) const REPLICA_SETS: &[(&str, Compute)] = &[
    ("DESIRED", |it| Value::Number(it.number("/spec/replicas"))),
    ("CURRENT", |it| Value::Number(it.number("/status/replicas"))),
    ("READY", |it| Value::Number(it.number("/status/readyReplicas"))),
    IMAGES,
];

pub(super) const DAEMON_SETS: &[(&str, Compute)] = &[
    ("DESIRED", |it| Value::Number(it.number("/status/desiredNumberScheduled"))),
    ("CURRENT", |it| Value::Number(it.number("/status/currentNumberScheduled"))),
    ("READY", |it| Value::Number(it.number("/status/numberReady"))),
    IMAGES,
];

pub(super) const JOBS: &[(&str, Compute)] =
    &[("STATUS", job_status), ("COMPLETIONS", completions), ("DURATION", job_duration), IMAGES];

pub(super) const CRON_JOBS: &[(&str, Compute)] = &[
    ("SCHEDULE", |it| Value::text(it.text("/spec/schedule"))),
    ("SUSPEND", |it| match it.at("/spec/suspend").as_bool() {
        Some(true) => Value::toned("True", Tone::Warning),
        Some(false) => Value::text("False"),
        None => Value::toned("<unset>", Tone::Quiet),
    }),
    ("ACTIVE", |it| Value::Number(it.list("/status/active").len() as i64)),
    ("LAST SCHEDULE", |it| Value::since(it.text("/status/lastScheduleTime"), "<none>")),
];

fn replicas_ready(workload: &Parts<'_>) -> Value {
    let ready = workload.number("/status/readyReplicas");
    let wanted = workload.number("/spec/replicas");
    let text = format!("{ready}/{wanted}");
    if ready < wanted { Value::toned(&text, Tone::Warning) } else { Value::text(&text) }
}

fn job_status(job: &Parts<'_>) -> Value {
    if job.is("Complete") {
        Value::toned("Complete", Tone::Quiet)
    } else if job.is("Failed") {
        Value::toned("Failed", Tone::Bad)
    } else if job.object.is_terminating() {
        Value::toned("Terminating", Tone::Warning)
    } else if let Some(condition) = ["Suspended", "FailureTarget", "SuccessCriteriaMet"].iter().find(|c| job.is(c)) {
        Value::toned(condition, Tone::Warning)
    } else {
        Value::toned("Running", Tone::Good)
    }
}

fn completions(job: &Parts<'_>) -> Value {
    let succeeded = job.number("/status/succeeded");
    let parallelism = job.number("/spec/parallelism");
    Value::text(&match job.at("/spec/completions").as_i64() {
        Some(wanted) => format!("{succeeded}/{wanted}"),
        None if parallelism > 1 => format!("{succeeded}/1 of {parallelism}"),
        None => format!("{succeeded}/1"),
    })
}

fn job_duration(job: &Parts<'_>) -> Value {
    let Some(start) = moment(job.text("/status/startTime")) else { return Value::text("") };
    match moment(job.text("/status/completionTime")) {
        Some(end) => Value::Fixed(Cell::Age(end.duration_since(start).unwrap_or_default())),
        None => Value::Since(start),
    }
}
