//! kinformer beside client-go, kube-runtime and k9s. docs/performance.md has the method.
//!
//! `cargo bench -- [smoke|quick|full]  [SECTION...]`. Whatever is measured runs in a process of its own: this program
//! starts itself again in one of the [`roles`].

mod all_types;
mod canned;
mod flight;
mod in_a_pod;
mod inside_go;
mod past;
mod pods;
mod questions;
mod real;
mod replay;
mod report;
mod rig;
mod roles;
mod screens;
#[path = "../../tests/support/mod.rs"]
#[expect(dead_code, reason = "the benchmark needs only the servers and the terminal")]
mod support;

use report::Report;
use rig::{Rig, Size};

type Section = (&'static str, fn(&Rig, &mut Report));

/// The first three need the real server.
const SECTIONS: [Section; 18] = [
    ("slow", real::slow_link),
    ("sync", real::sync),
    ("k9s", screens::beside_k9s),
    ("relist", canned::relist),
    ("events", canned::events),
    ("watched", canned::watched),
    ("micro", canned::micro),
    ("growth", canned::growth),
    ("churn", canned::churn),
    ("worst", canned::worst),
    ("replay", replay::costs),
    ("go", inside_go::costs),
    ("samples", inside_go::sampling),
    ("pod", in_a_pod::costs),
    ("types", all_types::costs),
    ("questions", questions::costs),
    ("past", past::costs),
    ("flight", flight::costs),
];

fn main() {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let Some(("role", rest)) = args.split_first().map(|(first, rest)| (first.as_str(), rest)) {
        return roles::play(rest);
    }
    let sizes = [("smoke", 300, 1), ("quick", 5000, 3), ("full", 50_000, 7)];
    let known: Vec<&str> = sizes.iter().map(|size| size.0).chain(SECTIONS.iter().map(|section| section.0)).collect();
    if let Some(unknown) = args.iter().find(|arg| !known.contains(&arg.as_str())) {
        eprintln!("there is no size or section \"{unknown}\"; there are {}", known.join(", "));
        std::process::exit(2);
    }
    let is_named = |name: &str| args.iter().any(|arg| arg == name);
    let (_, pods, pairs) = sizes.into_iter().find(|size| is_named(size.0)).unwrap_or(sizes[1]);
    let rig = Rig::new(Size { pods, pairs });
    let mut report = Report::new(pods);
    let all = !SECTIONS.iter().any(|section| is_named(section.0));
    for (_, section) in SECTIONS.iter().filter(|section| all || is_named(section.0)) {
        section(&rig, &mut report);
    }
    report.finish(&support::tools::home().with_file_name("bench.json"));
}
