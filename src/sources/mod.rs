//! The sources that show another process: a Go program's memory, here or in a pod, its metrics and profiles, or a
//! program on this library; and any of them joined with its cluster.

mod attach;
mod capabilities;
mod cluster_view;
mod endpoint;
mod flight;
mod go;
mod joined;
mod limiter;
mod playback;
pub mod pod;
mod pprof;
mod quantity;
mod remote;
mod stacks;
mod starvation;
mod text;

pub use attach::Attach;
pub use flight::{Description, FlightRecorder, Outage, ProgramRecording};
pub use kinformer_go_informers::descendants;
pub use playback::ProgramPast;
pub use pprof::profiles_as_pprof;
