//! The simulator's objects and their history.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use serde_json::{Value, json};

use super::{Fault, Refusal};
use crate::object::Encoder;
use crate::{Key, Object, ResourceType};

/// How many changes a watch can be behind before its version has expired.
const HISTORY: usize = 20_000;

/// API version, kind, plural, whether it has namespaces, and short name.
const BUILT_IN: [(&str, &str, &str, bool, &str); 13] = [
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
    ("coordination.k8s.io/v1", "Lease", "leases", true, "lease"),
];

#[derive(Clone)]
pub(super) struct Stored {
    pub json: Bytes,
    pub object: Object,
}

pub(super) struct Kind {
    pub resource: ResourceType,
    pub objects: BTreeMap<Key, Stored>,
    encoder: Encoder,
}

pub(super) struct Change {
    pub version: u64,
    pub kind: usize,
    pub old: Option<Object>,
    pub new: Stored,
    pub deleted: bool,
}

pub(super) struct State {
    pub kinds: Vec<Kind>,
    pub version: u64,
    pub history: VecDeque<Change>,
    /// A watch from below this version has expired.
    pub floor: u64,
    /// Each open watch's fault, once it has one.
    pub watches: Vec<std::sync::Weak<std::sync::OnceLock<Fault>>>,
    pub bookmarks: u64,
    pub refusing: (u16, usize),
}

/// Everything that counts towards the generation.
fn spec(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten().filter(|(name, _)| *name != "metadata" && *name != "status")
}

impl State {
    pub fn new() -> Self {
        let mut state = Self {
            kinds: Vec::new(),
            version: 100,
            history: VecDeque::new(),
            floor: 0,
            watches: Vec::new(),
            bookmarks: 0,
            refusing: (0, 0),
        };
        for (api_version, kind, plural, namespaced, short) in BUILT_IN {
            let aliases = vec![short.to_owned()];
            state.install(ResourceType { aliases, ..ResourceType::new(api_version, kind, plural, namespaced) });
        }
        state
    }

    pub fn install(&mut self, resource: ResourceType) {
        if !self.kinds.iter().any(|kind| kind.resource.is_same(&resource)) {
            self.kinds.push(Kind { resource, objects: BTreeMap::new(), encoder: Encoder::default() });
        }
    }

    pub fn find(&self, name: &str) -> Result<usize, Refusal> {
        let found = self.kinds.iter().position(|kind| kind.resource.is_named(name));
        found.ok_or_else(|| Refusal::new(404, "NotFound", format!("the server has no type {name}")))
    }

    pub fn get(&self, kind: usize, key: &Key) -> Result<Value, Refusal> {
        let Kind { resource, objects, .. } = &self.kinds[kind];
        let found = objects.get(key).and_then(|stored| serde_json::from_slice(&stored.json).ok());
        found.ok_or_else(|| Refusal::new(404, "NotFound", format!("{resource} \"{}\" not found", key.name())))
    }

    /// Stores the object under `key`, with the fields that only the server sets. A write that changes nothing is none.
    pub fn write(&mut self, kind: usize, key: &Key, mut object: Value, date: &str) -> Result<Value, Refusal> {
        let (resource, old) = (&self.kinds[kind].resource, self.get(kind, key).ok());
        let invalid = |problem| Err(Refusal::new(422, "Invalid", format!("{resource} \"{key}\": {problem}")));
        if resource.namespaced != key.namespace().is_some() {
            return invalid(if resource.namespaced { "the key needs a namespace" } else { "it has no namespaces" });
        }
        if !object.is_object() || !(object["metadata"].is_object() || object["metadata"].is_null()) {
            return invalid("it and its metadata must be JSON objects");
        }
        (object["apiVersion"], object["kind"]) = (resource.api_version().into(), resource.kind.clone().into());
        let mut owned = json!({"name": key.name(), "namespace": key.namespace(), "creationTimestamp": date,
            "uid": format!("00000000-0000-4000-8000-{:012x}", self.version + 1)});
        let mut generation = 1;
        if let Some(old) = &old {
            for field in ["uid", "creationTimestamp", "resourceVersion", "deletionTimestamp"] {
                owned[field] = old["metadata"][field].clone();
            }
            generation = old["metadata"]["generation"].as_i64().unwrap_or(0) + i64::from(spec(old).ne(spec(&object)));
        }
        owned["generation"] = object.get("spec").map(|_| generation).into();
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
            object["metadata"]["deletionTimestamp"] = date.into();
        }
        self.commit(kind, key, object, !held)
    }

    fn commit(&mut self, kind: usize, key: &Key, mut value: Value, deleted: bool) -> Result<Value, Refusal> {
        value["metadata"]["resourceVersion"] = (self.version + 1).to_string().into();
        let Kind { objects, encoder, .. } = &mut self.kinds[kind];
        let json = Bytes::from(value.to_string());
        let object = encoder.encode(&json).map_err(|error| Refusal::new(422, "Invalid", error.to_string()))?;
        let new = Stored { json, object };
        let old = if deleted { objects.remove(key) } else { objects.insert(key.clone(), new.clone()) };
        self.version += 1;
        self.history.push_back(Change { version: self.version, kind, old: old.map(|old| old.object), new, deleted });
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
                (self.floor, self.history) = (self.version, VecDeque::new());
            }
            _ => {}
        }
        self.watches.drain(..).filter_map(|watch| watch.upgrade()).for_each(|watch| _ = watch.set(fault));
    }
}

fn has_finalizers(object: &Value) -> bool {
    object["metadata"]["finalizers"].as_array().is_some_and(|finalizers| !finalizers.is_empty())
}
