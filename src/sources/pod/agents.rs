//! The agents that `build.rs` has put into this program.

use crate::inspect::api::InspectError;
use crate::inspect::api::InspectErrorKind::Unsupported;

/// Each with its architecture as `uname -m` says it, and as Kubernetes does. One that was not built is empty.
static AGENTS: [([&str; 2], &[u8]); 2] = [
    (["x86_64", "amd64"], include_bytes!(concat!(env!("OUT_DIR"), "/agent-x86_64"))),
    (["aarch64", "arm64"], include_bytes!(concat!(env!("OUT_DIR"), "/agent-aarch64"))),
];

pub(super) fn agent_for(architecture: &str) -> Result<&'static [u8], InspectError> {
    match AGENTS.iter().find(|(names, _)| names.contains(&architecture)) {
        Some(([machine, name], [])) => Err(missing(&format!("for {name}, which the node is"), machine)),
        Some((_, agent)) => Ok(agent),
        None => Err(Unsupported.error(format!("the node is {architecture}, and only amd64 and arm64 can be read"))),
    }
}

/// Those that this build has an agent for.
pub fn architectures() -> Vec<&'static str> {
    AGENTS.iter().filter(|(_, agent)| !agent.is_empty()).map(|([_, name], _)| *name).collect()
}

/// The architecture of the one agent, or none if there are both. It is an error if there is neither.
pub(super) fn the_only_one() -> Result<Option<&'static str>, InspectError> {
    match architectures()[..] {
        [] => Err(missing("for pods", "x86_64-unknown-linux-musl aarch64")),
        [name] => Ok(Some(name)),
        _ => Ok(None),
    }
}

fn missing(what_for: &str, machine: &str) -> InspectError {
    Unsupported.error(format!(
        "this build has no agent {what_for}. A release archive has both agents. To build them yourself, run \
         `rustup target add {machine}-unknown-linux-musl`, and then repeat your `cargo install` with --force"
    ))
}
