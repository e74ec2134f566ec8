//! `cpu-throttled`: the process keeps using up its CPU limit.

use super::case::ProgramCase;
use super::rule::{Check, FOR_RATES, Link, Rank, Rule, Symptom};
use super::time_spent::{mostly_computes, steps_in_words};
use crate::inspect::api::words::percent;
use crate::inspect::api::{Capability, Finding, Stage};
use crate::support::time_profile::TimeProfile;

const ID: &str = "cpu-throttled";

pub(super) static RULE: Rule = Rule {
    id: ID,
    threshold: "A Go program has used up the CPU limit of its control group in half of the last 4 s",
    needs: &[Capability::ProcessState, Capability::Rates],
    needs_time: FOR_RATES,
    rank: |_, _| Rank::Root,
    explains: &[
        Symptom("workers-saturated", needs_the_cpu),
        Symptom("reconcile-stuck", needs_the_cpu),
        Symptom("listener-falling-behind", needs_the_cpu),
        Symptom("handler-stuck", needs_the_cpu),
    ],
    checks: &[Check::Program(|case| Vec::from_iter(check(case)))],
    ..Rule::PLAIN
};

const ADVICE: &str =
    "Raise the CPU limit, or make the work cheaper. More workers would not help, since they share the same limit.";

fn check(case: &ProgramCase<'_>) -> Option<Finding> {
    let process = case.process;
    let (cores, share) = process.cpu_limit.zip(process.cpu_throttled).filter(|_| process.is_at_its_cpu_limit())?;
    let mut message = format!(
        "The process is throttled by its CPU limit of {cores} cores: it uses the limit up {} of the time.",
        percent(share)
    );
    let cpu_seconds = |profile: &TimeProfile| {
        profile.paths.iter().filter(|one| one.path.kind.needs_a_cpu()).map(|one| one.seconds).sum::<f64>()
    };
    let busiest = case.snapshot.profiles().into_iter().max_by(|a, b| cpu_seconds(a.2).total_cmp(&cpu_seconds(b.2)));
    if let Some((kind, name, profile)) = busiest.filter(|(.., profile)| cpu_seconds(profile) >= 1.0) {
        message +=
            &format!(" Of what is sampled, the {kind} {name} needs the most CPU.{}", steps_in_words(Some(profile)));
    }
    Some(Finding::new(ID, Stage::Server, "the process", message, ADVICE))
}

fn needs_the_cpu(link: &Link<'_>) -> bool {
    let of_listener =
        || link.snapshot.informer(&link.effect.resource)?.listener(&link.effect.subject)?.profile.as_deref();
    link.controller().map_or_else(of_listener, |controller| controller.profile.as_deref()).is_some_and(mostly_computes)
}
