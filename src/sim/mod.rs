//! A simulated API server in the process, for tests, the demo and lessons.
//!
//! It sits behind a real `kube::Client`, and serves discovery, get, list, watch, create, replace, merge patch, status
//! and delete, with dry runs and preconditions. It has no validation, defaults, garbage collection, apply or controllers of its own.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use k8s_openapi::api::core::v1::ConfigMap;
//! use serde_json::json;
//!
//! let server = kinformer::sim::Simulator::new();
//! server.put("configmaps", "shop/flags", json!({"data": {"sale": "on"}}))?;
//! let found = kube::Api::<ConfigMap>::namespaced(server.client(), "shop").get("flags").await?;
//! assert_eq!(found.data.unwrap()["sale"], "on");
//! # Ok(()) }
//! ```

mod exchange;
mod fault;
mod http;
mod managed;
mod state;
mod watch;

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::object::{Key, Object, ResourceType};
use crate::support::clock::Clock;
use crate::support::debug_as_handle;
pub use fault::Fault;
pub use fault::Refusal;
use state::ServerState;

/// A simulated API server. Clones share one. A type is named as kubectl would name it.
#[derive(Clone)]
pub struct Simulator(Arc<Inner>);

struct Inner {
    clock: Clock,
    state: Mutex<ServerState>,
    requests: Mutex<VecDeque<String>>,
    /// Wakes the open watches.
    changed: tokio::sync::watch::Sender<()>,
}

impl Simulator {
    /// An empty server with the common built-in types.
    pub fn new() -> Self {
        Self::with_clock(Clock::new())
    }

    /// Likewise, with its timestamps, bookmarks and timeouts on this clock.
    pub fn with_clock(clock: Clock) -> Self {
        let changed = tokio::sync::watch::Sender::new(());
        Self(Arc::new(Inner { clock, state: Mutex::new(ServerState::new()), requests: Mutex::default(), changed }))
    }

    /// A client, whose default namespace is `default`. It needs a tokio runtime.
    pub fn client(&self) -> kube::Client {
        let server = self.clone();
        kube::Client::new(tower::service_fn(move |request| http::answer(server.clone(), request)), "default")
    }

    /// Serves one more type, as if its definition had been installed.
    pub fn install(&self, resource: ResourceType) {
        self.0.state.lock().install(resource);
    }

    /// Creates the object, or applies `patch` to it as a merge patch, status included. It returns the result.
    pub fn put(&self, resource: &str, key: &str, patch: Value) -> Result<Value, Refusal> {
        self.put_as("", resource, key, patch)
    }

    /// As [`put`](Self::put), and records `manager` in `managedFields` as the writer of those fields.
    pub fn put_as(&self, manager: &str, resource: &str, key: &str, patch: Value) -> Result<Value, Refusal> {
        let date = self.timestamp();
        self.change(|state| {
            let kind = state.find(resource)?;
            let key = Key::from(key);
            let mut object = state.get(kind, &key).unwrap_or_else(|_| serde_json::json!({}));
            json_patch::merge(&mut object, &patch);
            if !manager.is_empty() {
                managed::record(&mut object, &patch, manager, &date);
            }
            state.write(kind, &key, object, &date)
        })
    }

    /// Deletes an object or, if it has finalizers, marks it as being deleted.
    pub fn delete(&self, resource: &str, key: &str) -> Result<Value, Refusal> {
        let date = self.timestamp();
        self.change(|state| state.delete(state.find(resource)?, &key.into(), &date))
    }

    /// The objects of a type, ordered by key.
    pub fn objects(&self, resource: &str) -> Result<Vec<Object>, Refusal> {
        let state = self.0.state.lock();
        Ok(state.kinds[state.find(resource)?].objects.values().map(|stored| stored.object.clone()).collect())
    }

    /// Makes something go wrong.
    pub fn inject(&self, fault: Fault) {
        self.change(|state| state.inject(fault));
    }

    /// Sends a bookmark on every open watch that allows them, as happens anyway once a minute.
    pub fn bookmark(&self) {
        self.change(|state| state.bookmarks += 1);
    }

    /// The last 10,000 requests, oldest first, each as its method and URL.
    pub fn requests(&self) -> Vec<String> {
        self.0.requests.lock().iter().cloned().collect()
    }

    fn change<T>(&self, change: impl FnOnce(&mut ServerState) -> T) -> T {
        let result = change(&mut self.0.state.lock());
        self.0.changed.send_replace(());
        result
    }

    fn timestamp(&self) -> String {
        humantime::format_rfc3339_seconds(self.0.clock.date()).to_string()
    }
}

impl Default for Simulator {
    fn default() -> Self {
        Self::new()
    }
}

debug_as_handle!(Simulator);
