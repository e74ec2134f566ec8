//! The columns of what runs pods.

use super::value::moment;
use super::{ColumnValue, Compute, Parts};
use crate::inspect::api::{Cell, Tone};

const IMAGES: (&str, Compute) =
    ("IMAGES", |it| ColumnValue::list(&it.texts("/spec/template/spec/containers", "image"), ""));

pub(super) const DEPLOYMENTS: &[(&str, Compute)] = &[
    ("READY", replicas_ready),
    ("UP-TO-DATE", |it| ColumnValue::Number(it.number("/status/updatedReplicas"))),
    ("AVAILABLE", |it| ColumnValue::Number(it.number("/status/availableReplicas"))),
    IMAGES,
];

pub(super) const STATEFUL_SETS: &[(&str, Compute)] = &[("READY", replicas_ready), IMAGES];

pub(super) const REPLICA_SETS: &[(&str, Compute)] = &[
    ("DESIRED", |it| ColumnValue::Number(it.number("/spec/replicas"))),
    ("CURRENT", |it| ColumnValue::Number(it.number("/status/replicas"))),
    ("READY", |it| ColumnValue::Number(it.number("/status/readyReplicas"))),
    IMAGES,
];

pub(super) const DAEMON_SETS: &[(&str, Compute)] = &[
    ("DESIRED", |it| ColumnValue::Number(it.number("/status/desiredNumberScheduled"))),
    ("CURRENT", |it| ColumnValue::Number(it.number("/status/currentNumberScheduled"))),
    ("READY", |it| ColumnValue::Number(it.number("/status/numberReady"))),
    IMAGES,
];

pub(super) const JOBS: &[(&str, Compute)] =
    &[("STATUS", job_status), ("COMPLETIONS", completions), ("DURATION", job_duration), IMAGES];

pub(super) const CRON_JOBS: &[(&str, Compute)] = &[
    ("SCHEDULE", |it| ColumnValue::text(it.text("/spec/schedule"))),
    ("SUSPEND", |it| match it.at("/spec/suspend").as_bool() {
        Some(true) => ColumnValue::toned("True", Tone::Warning),
        Some(false) => ColumnValue::text("False"),
        None => ColumnValue::toned("<unset>", Tone::Quiet),
    }),
    ("ACTIVE", |it| ColumnValue::Number(it.list("/status/active").len() as i64)),
    ("LAST SCHEDULE", |it| ColumnValue::since(it.text("/status/lastScheduleTime"), "<none>")),
];

fn replicas_ready(workload: &Parts<'_>) -> ColumnValue {
    let ready = workload.number("/status/readyReplicas");
    let wanted = workload.number("/spec/replicas");
    let text = format!("{ready}/{wanted}");
    if ready < wanted { ColumnValue::toned(&text, Tone::Warning) } else { ColumnValue::text(&text) }
}

fn job_status(job: &Parts<'_>) -> ColumnValue {
    if job.is("Complete") {
        ColumnValue::toned("Complete", Tone::Quiet)
    } else if job.is("Failed") {
        ColumnValue::toned("Failed", Tone::Bad)
    } else if job.object.is_terminating() {
        ColumnValue::toned("Terminating", Tone::Warning)
    } else if let Some(condition) = ["Suspended", "FailureTarget", "SuccessCriteriaMet"].iter().find(|c| job.is(c)) {
        ColumnValue::toned(condition, Tone::Warning)
    } else {
        ColumnValue::toned("Running", Tone::Good)
    }
}

fn completions(job: &Parts<'_>) -> ColumnValue {
    let succeeded = job.number("/status/succeeded");
    let parallelism = job.number("/spec/parallelism");
    ColumnValue::text(&match job.at("/spec/completions").as_i64() {
        Some(wanted) => format!("{succeeded}/{wanted}"),
        None if parallelism > 1 => format!("{succeeded}/1 of {parallelism}"),
        None => format!("{succeeded}/1"),
    })
}

fn job_duration(job: &Parts<'_>) -> ColumnValue {
    let Some(start) = moment(job.text("/status/startTime")) else { return ColumnValue::text("") };
    match moment(job.text("/status/completionTime")) {
        Some(end) => ColumnValue::Fixed(Cell::Age(end.duration_since(start).unwrap_or_default())),
        None => ColumnValue::Since(start),
    }
}
