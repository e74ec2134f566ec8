//! The simulator's objects and their history.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use serde_json::{Value, json};

use super::apply::Applied;
use super::{Fault, Refusal};
use crate::object::{Encoder, Key, Object, ResourceType};

/// How many changes a watch can be behind before its version has expired.
const HISTORY: usize = 20_000;

/// API version, kind, plural, whether it has namespaces, and short name.
const BUILT_IN: [(&str, &str, &str, bool, &str); 14] = [
    ("v1", "Pod", "pods", true, "po"),
    ("v1", "Service", "services", true, "svc"),
    ("v1", "ConfigMap", "configmaps", true, "cm"),
    ("v1", "Secret", "secrets", true, "secret"),
    ("v1", "Event", "events", true, "ev"),
    ("v1", "Node", "nodes", false, "no"),
    ("v1", "Namespace", "namespaces", false, "ns"),
    ("apps/v1", "Deployment", "deployments", true, "deploy"),
    ("apps/v1", "ReplicaSet", "replicasets", true, "rs"),
    ("apps/v1", "StatefulSet", "statefulsets", true, "sts"),
    ("apps/v1", "DaemonSet", "daemonsets", true, "ds"),
    ("batch/v1", "Job", "jobs", true, "job"),
    ("events.k8s.io/v1", "Event", "events", true, "ev"),
    ("coordination.k8s.io/v1", "Lease", "leases", true, "lease"),
];

#[derive(Clone)]
pub(super) struct Stored {
    pub json: Bytes,
    pub object: Object,
}

impl Stored {
    /// The same content under another version.
    pub fn at_version(&self, version: u64) -> Self {
        let mut value: Value = serde_json::from_slice(&self.json).unwrap_or_default();
        value["metadata"]["resourceVersion"] = version.to_string().into();
        Self { json: value.to_string().into(), object: Object::new(&value).unwrap_or_else(|_| self.object.clone()) }
    }
}

pub(super) struct StoredType {
    pub resource: ResourceType,
    pub objects: BTreeMap<Key, Stored>,
    pub applied: BTreeMap<Key, Applied>,
    encoder: Encoder,
}

pub(super) struct StoredChange {
    pub version: u64,
    pub kind: usize,
    pub old: Option<Stored>,
    pub new: Stored,
    pub deleted: bool,
}

pub(super) struct ServerState {
    pub kinds: Vec<StoredType>,
    pub version: u64,
    pub history: VecDeque<StoredChange>,
    /// A watch from below this version has expired.
    pub floor: u64,
    /// Each open watch's fault, once it has one.
    pub watches: Vec<std::sync::Weak<std::sync::OnceLock<Fault>>>,
    pub bookmarks: u64,
    /// The HTTP status with which the next requests are refused, and how many of them.
    pub refusing: (u16, usize),
    /// While it is set, writes are checked and answered, and change nothing.
    pub dry_run: bool,
}

/// Custom resources have generations. Of the built-in types, mostly those do that a controller brings about.
fn has_generations(resource: &ResourceType) -> bool {
    match resource.group.as_str() {
        "" => ["pods", "podtemplates", "replicationcontrollers"].contains(&resource.plural.as_str()),
        "apps" => resource.plural != "controllerrevisions",
        "coordination.k8s.io" | "events.k8s.io" | "rbac.authorization.k8s.io" | "storage.k8s.io" => false,
        _ => true,
    }
}

fn is_new_generation(resource: &ResourceType, old: &Value, new: &Value) -> bool {
    fn spec(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
        object.as_object().into_iter().flatten().filter(|(name, _)| *name != "metadata" && *name != "status")
    }
    // A Deployment's annotations are copied to its ReplicaSets, so they count too.
    let is_deployment = resource.group == "apps" && resource.plural == "deployments";
    spec(old).ne(spec(new)) || (is_deployment && old["metadata"]["annotations"] != new["metadata"]["annotations"])
}

impl ServerState {
    pub fn new() -> Self {
        let mut state = Self {
            kinds: Vec::new(),
            version: 100,
            history: VecDeque::new(),
            floor: 0,
            watches: Vec::new(),
            bookmarks: 0,
            refusing: (0, 0),
            dry_run: false,
        };
        for (api_version, kind, plural, namespaced, short) in BUILT_IN {
            let aliases = vec![short.to_owned()];
            state.install(ResourceType { aliases, ..ResourceType::new(api_version, kind, plural, namespaced) });
        }
        state
    }

    pub fn install(&mut self, resource: ResourceType) {
        if !self.kinds.iter().any(|kind| kind.resource.is_same(&resource)) {
            self.kinds.push(StoredType {
                resource,
                objects: BTreeMap::new(),
                applied: BTreeMap::new(),
                encoder: Encoder::default(),
            });
        }
    }

    pub fn find(&self, name: &str) -> Result<usize, Refusal> {
        let found = self.kinds.iter().position(|kind| kind.resource.is_named(name));
        found.ok_or_else(|| Refusal::new(404, "NotFound", format!("the server has no type {name}")))
    }

    pub fn get(&self, kind: usize, key: &Key) -> Result<Value, Refusal> {
        let StoredType { resource, objects, .. } = &self.kinds[kind];
        let found = objects.get(key).and_then(|stored| serde_json::from_slice(&stored.json).ok());
        found.ok_or_else(|| Refusal::new(404, "NotFound", format!("{resource} \"{}\" not found", key.name())))
    }

    /// Stores the object under `key`, with the fields that only the server sets. A write that changes nothing is none.
    pub fn write(&mut self, kind: usize, key: &Key, mut object: Value, date: &str) -> Result<Value, Refusal> {
        let resource = &self.kinds[kind].resource;
        let old = self.get(kind, key).ok();
        let invalid = |problem| Err(Refusal::new(422, "Invalid", format!("{resource} \"{key}\": {problem}")));
        if resource.namespaced != key.namespace().is_some() {
            return invalid(if resource.namespaced { "the key needs a namespace" } else { "it has no namespaces" });
        }
        if !object.is_object() || !(object["metadata"].is_object() || object["metadata"].is_null()) {
            return invalid("it and its metadata must be JSON objects");
        }
        object["apiVersion"] = resource.api_version().into();
        object["kind"] = resource.kind.clone().into();
        let mut owned = json!({"name": key.name(), "namespace": key.namespace(), "creationTimestamp": date,
            "uid": format!("00000000-0000-4000-8000-{:012x}", self.version + 1)});
        let mut generation = 1;
        if let Some(old) = &old {
            for field in ["uid", "creationTimestamp", "resourceVersion", "deletionTimestamp"] {
                owned[field] = old["metadata"][field].clone();
            }
            generation = old["metadata"]["generation"].as_i64().unwrap_or(0);
            generation += i64::from(is_new_generation(resource, old, &object));
        }
        owned["generation"] = has_generations(resource).then_some(generation).into();
        json_patch::merge(&mut object["metadata"], &owned);
        if old.as_ref() == Some(&object) {
            return Ok(object);
        }
        let released = !object["metadata"]["deletionTimestamp"].is_null() && !has_finalizers(&object);
        self.commit(kind, key, object, released)
    }

    pub fn delete(&mut self, kind: usize, key: &Key, date: &str) -> Result<Value, Refusal> {
        let mut object = self.get(kind, key)?;
        let held = has_finalizers(&object);
        if held {
            let metadata = &mut object["metadata"];
            if !metadata["deletionTimestamp"].is_null() {
                return Ok(object);
            }
            metadata["deletionTimestamp"] = date.into();
            if let Some(generation) = metadata["generation"].as_i64() {
                metadata["generation"] = (generation + 1).into();
            }
        }
        self.commit(kind, key, object, !held)
    }

    fn commit(&mut self, kind: usize, key: &Key, mut value: Value, deleted: bool) -> Result<Value, Refusal> {
        if self.dry_run {
            return Ok(value);
        }
        value["metadata"]["resourceVersion"] = (self.version + 1).to_string().into();
        let StoredType { objects, applied, encoder, .. } = &mut self.kinds[kind];
        let json = Bytes::from(value.to_string());
        let object = encoder.encode(&json).map_err(|error| Refusal::new(422, "Invalid", error.to_string()))?;
        let new = Stored { json, object };
        if deleted {
            applied.remove(key);
        }
        let old = if deleted { objects.remove(key) } else { objects.insert(key.clone(), new.clone()) };
        self.version += 1;
        self.history.push_back(StoredChange { version: self.version, kind, old, new, deleted });
        if self.history.len() > HISTORY {
            self.floor = self.history.pop_front().map_or(self.floor, |oldest| oldest.version);
        }
        Ok(value)
    }

    pub fn inject(&mut self, fault: Fault) {
        match fault {
            Fault::Refuse { code, times } => return self.refusing = (code, times),
            Fault::Expire => {
                self.version += 1;
                self.floor = self.version;
                self.history = VecDeque::new();
            }
            _ => {}
        }
        self.watches.drain(..).filter_map(|watch| watch.upgrade()).for_each(|watch| _ = watch.set(fault));
    }
}

fn has_finalizers(object: &Value) -> bool {
    object["metadata"]["finalizers"].as_array().is_some_and(|finalizers| !finalizers.is_empty())
}
