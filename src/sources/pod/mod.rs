//! A Go controller in a pod, through an agent that runs beside it.
//!
//! An [`Attempt`] finds the pod, and makes a [`Plan`] without writing anything. Whoever holds it shows the plan to the
//! user, and only then has it carried out. That gives a [`PodReader`], or a reason to make another plan.

mod account;
mod agents;
mod api;
mod attempt;
pub(super) mod bounds;
mod containers;
mod exec;
mod leader;
mod link;
mod manifests;
mod memory;
mod node;
mod node_pod;
mod object;
mod plan;
mod reader;
mod rights;
mod site;
mod workload;

pub use agents::architectures;
pub use attempt::{Attempt, Outcome, PodChoices};
pub use manifests::DEFAULT_IMAGE;
pub use node_pod::NodePod;
pub use plan::Plan;
pub use reader::PodReader;
pub use workload::Workload;
