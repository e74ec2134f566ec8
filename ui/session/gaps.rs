//! What a session does not cover although it was asked to, as notes.

use std::collections::BTreeMap;
use std::sync::Arc;

use kinformer::ResourceType;
use parking_lot::Mutex;

use crate::term::text::{plural, some_of};

#[derive(Clone, Default)]
pub struct Gaps(pub(super) Arc<Mutex<Known>>);

#[derive(Default)]
pub(super) struct Known {
    /// Of all types, those that are forbidden wherever they were asked for.
    pub types: Vec<String>,
    /// By type, the namespaces that are left out of its informer.
    pub namespaces: BTreeMap<String, Vec<String>>,
    /// Why the list of all types is incomplete or old.
    pub discovery: Option<String>,
    /// What a replay has not analysed.
    pub skipped: Option<String>,
}

impl Gaps {
    pub fn forbidden_types(&self) -> Vec<String> {
        self.0.lock().types.clone()
    }

    pub fn forbidden_namespaces(&self, resource: &ResourceType) -> Vec<String> {
        self.0.lock().namespaces.get(&resource.to_string()).cloned().unwrap_or_default()
    }

    pub fn notes(&self) -> Vec<String> {
        let known = self.0.lock();
        let mut notes = Vec::from_iter(known.discovery.iter().chain(&known.skipped).cloned());
        let mut by_namespace = BTreeMap::<&str, Vec<String>>::new();
        for (name, namespaces) in &known.namespaces {
            namespaces.iter().for_each(|namespace| by_namespace.entry(namespace).or_default().push(name.clone()));
        }
        for (namespace, types) in by_namespace {
            notes.push(format!("Forbidden in the namespace {namespace}, so not watched there: {}.", some_of(&types)));
        }
        if !known.types.is_empty() {
            let types = &known.types;
            notes.push(format!("Forbidden, so not watched: {} ({}).", plural(types.len(), "type"), some_of(types)));
        }
        notes
    }
}
