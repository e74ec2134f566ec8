//! A simulated API server in the process, for tests, the demo and lessons.
//!
//! It sits behind a real `kube::Client`. It serves discovery, get, list, watch, create, replace, delete and the status,
//! with merge patches, JSON patches, server-side apply, finalizers, dry runs and preconditions.
//!
//! **It is less than envtest**, which runs the real server:
//!
//! - It has no schemas, so nothing is validated, pruned or given a default. It has no admission and no RBAC, and a
//!   namespace need not exist.
//! - The types of an Event in `v1` and in `events.k8s.io` are two separate collections.
//! - An apply leaves no `managedFields`. Except for `finalizers` and `ownerReferences`, it takes a list as one field.
//! - It refuses strategic merge patches, subresources other than the status, deleting a collection, writing a type that
//!   is not installed, and an apply to a list of objects that another writer has set. A controller would only retry
//!   those, so such a request also fails the test: the next call of [`Simulator::objects`] panics with its name, and so
//!   does dropping the simulator.
//!
//! As in envtest, there is no garbage collector, and there are no controllers.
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

mod apply;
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
pub struct Simulator(Arc<Inner>, Handle);

/// The test holds the first one. A panic in dropping a clone could be lost in some task.
#[derive(PartialEq)]
enum Handle {
    First,
    Clone,
}

struct Inner {
    clock: Clock,
    state: Mutex<ServerState>,
    requests: Mutex<VecDeque<String>>,
    /// The first request that it could not serve as the real server would.
    unsupported: Mutex<Option<String>>,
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
        let (state, requests, unsupported) = (Mutex::new(ServerState::new()), Mutex::default(), Mutex::default());
        Self(Arc::new(Inner { clock, state, requests, unsupported, changed }), Handle::First)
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
    ///
    /// # Panics
    ///
    /// If a client has sent a request that the simulator does not support.
    pub fn objects(&self, resource: &str) -> Result<Vec<Object>, Refusal> {
        self.fail_if_it_fell_short();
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

    fn fail_if_it_fell_short(&self) {
        let request = self.0.unsupported.lock().take();
        if let Some(request) = request {
            panic!("{request}");
        }
    }

    fn timestamp(&self) -> String {
        humantime::format_rfc3339_seconds(self.0.clock.date()).to_string()
    }
}

impl Clone for Simulator {
    fn clone(&self) -> Self {
        Self(self.0.clone(), Handle::Clone)
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        if self.1 == Handle::First && !std::thread::panicking() {
            self.fail_if_it_fell_short();
        }
    }
}

impl Default for Simulator {
    fn default() -> Self {
        Self::new()
    }
}

debug_as_handle!(Simulator);
