//! client-go's and controller-runtime's informers and workqueues, read from a running Go program. It is a part of
//! kinformer, and has no stable interface of its own.
//!
//! A [`Reader`] takes a [`Question`] and gives a [`Reply`]: plain data with the time at which it was read, and with
//! Secret values hidden. Both can be serialized, so a reader can be in another process, or a file. Whatever needs more
//! than one reply, such as a rate, is worked out by whoever asks.
//!
//! The structs are found from the stacks of the goroutines that run them, and followed by their fields' names. So the
//! heap is never searched, and an informer that has stopped is gone at once, though its memory may stay for long.

pub mod answers;
mod backlog;
mod cache;
mod census;
mod changes;
mod delayed;
mod deltas;
mod error;
mod failures;
mod handler;
mod held_queues;
mod holding;
mod informer;
mod key_text;
mod last_error;
mod layout;
mod line;
mod listener;
mod lists;
mod look;
pub mod names;
mod objects;
mod origin;
mod process_reader;
mod reader;
mod reflector;
mod sampler;
mod search;
mod sights;
mod slots;
mod store;
pub mod survey;
mod surveyor;
mod sync_waits;
mod tries;
mod worker_search;
mod workers;
mod workqueue;
mod wrappers;

pub use error::{Candidate, ReadError};
pub use kinformer_go_runtime::{Call, Collection, CpuLimit, Halt, Heap, MemoryLimit, Scheduling, descendants};
pub use process_reader::ProcessReader;
pub use reader::{Answer, Question, Reader, Reply, Span, Timestamp};
