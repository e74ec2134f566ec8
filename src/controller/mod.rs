//! The fix for a slow handler: put a key on a workqueue, and do the work elsewhere.
//!
//! A [`Controller`] turns events into keys and reconciles each. A [`Manager`] runs controllers, on the leader alone
//! if asked. `examples/website.rs` is a whole one.
//!
//! ```
//! use k8s_openapi::api::{apps::v1::ReplicaSet, core::v1::Pod};
//! use kinformer::controller::{Controller, Descriptor, Manager, Outcome};
//! use kinformer::{Factory, Key, Predicate};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let client = kinformer::sim::Simulator::new().client();
//! let counter = Descriptor::new("counter", |factory| {
//!     let pods = factory.informer::<Pod>();
//!     let builder = Controller::of(&factory.informer::<ReplicaSet>(), Predicate::generation_changed());
//!     Ok(builder.owns(&pods, Predicate::version_changed()).workers(2).reconcile(move |key: Key| {
//!         let lister = pods.lister();
//!         async move {
//!             println!("{key} changed; there are {} pods", lister.len());
//!             Ok(Outcome::Done)
//!         }
//!     }))
//! });
//! let manager = Manager::new(&Factory::new(client)).register(counter);
//! manager.run_until(tokio::time::sleep(std::time::Duration::from_millis(200))).await?;
//! # Ok(()) }
//! ```

mod builder;
mod descriptor;
mod election;
mod error;
mod keys;
mod manager;
mod outcome;
mod probes;
mod selection;
pub(crate) mod signs;
mod spins;
mod state;
mod stats;
mod story;
mod unmanaged;
mod wakes;
mod workers;
mod workqueue;

pub use builder::{Controller, ControllerBuilder};
pub use descriptor::Descriptor;
pub use election::LeaderElection;
pub use error::{Error, ManagerError, TimedOut};
pub use manager::Manager;
pub use outcome::Outcome;
pub use workqueue::{Claim, Workqueue};

pub(crate) use state::{ControllerState, Registry};
pub(crate) use story::{Delay, KeyStory};
pub(crate) use unmanaged::Unmanaged;
pub(crate) use wakes::{Wake, WakeLog, WakingEvent};

pub(crate) use stats::{ControllerStats, ManagerStats};
pub(crate) mod seen {
    pub use crate::controller::stats::{
        ControllerStats, FailingKey, ManagerStats, Phase, PhaseKind, StarvedKeys, TriggerRole, TriggerStats,
    };
    pub use crate::controller::wakes::{WakeCause, WakeCount};
}
