//! The demo: a small simulated cluster that is always up to something.

mod objects;
pub mod sandbox;
mod world;

use anyhow::Result;
use kinformer::inspect::Command;
use kinformer::sim::Simulator;
use kinformer::{Clock, ResourceType};
use tokio_util::task::AbortOnDropHandle;

use world::World;

pub const TYPES: [&str; 6] = ["pods", "deployments", "jobs", "services", "configmaps", "widgets"];

pub struct Demo {
    pub server: Simulator,
    _life: AbortOnDropHandle<()>,
}

impl Demo {
    pub fn start(clock: Clock) -> Result<Self> {
        let server = Simulator::with_clock(clock.clone());
        let world = World::create(server.clone(), clock)?;
        Ok(Self { server, _life: AbortOnDropHandle::new(tokio::spawn(world.live())) })
    }
}

/// The indexes and models that the demo brings.
pub fn commands(resource: &ResourceType) -> Vec<Command> {
    let (indexes, models): (&[&str], &[&str]) = match resource.plural.as_str() {
        "pods" => (
            &["label:app", "field:spec.nodeName", "owner"],
            // The storms bring 60 updates a second, and audit handles 25.
            &["name=metrics,delay=1ms,resync=10s", "name=audit,delay=40ms"],
        ),
        "deployments" => (&["label:tier"], &["name=notifier,delay=5ms,resync=15s"]),
        "widgets" => (&["field:spec.colour"], &[]),
        _ => (&[], &[]),
    };
    let indexes = indexes.iter().map(|spec| Command::AddIndex((*spec).to_owned()));
    let controller = "name=rollout,workers=2,delay=400ms,jitter=200ms,fail=15%,filter=generation";
    let controller = (resource.plural == "pods").then(|| Command::SetController(controller.to_owned()));
    indexes.chain(models.iter().map(|model| Command::SetHandler((*model).to_owned()))).chain(controller).collect()
}
