//! A type of object, and the part of it that one informer covers.

use std::any::TypeId;
use std::fmt;

use kube::Resource;
use kube::core::ClusterResourceScope;
use serde::{Deserialize, Serialize};

/// A type that the API server serves. Get one from [`Discovery`](crate::Discovery), or from a Rust type.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ResourceType {
    /// The API group; empty for the core group.
    pub group: String,
    /// The version within the group.
    pub version: String,
    /// The kind, such as `Pod`.
    pub kind: String,
    /// The name in URLs, such as `pods`.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// Its singular and short names.
    pub aliases: Vec<String>,
    /// A custom resource's printer columns, as pairs of a title and a JSONPath.
    pub columns: Vec<(String, String)>,
    /// Of each column, such as `date`, where that is known.
    pub(crate) column_types: Vec<String>,
    /// Why the columns could not be read.
    pub(crate) columns_unknown: Option<String>,
}

impl ResourceType {
    /// A type that is known without asking the server. `api_version` is `v1` or `group/version`.
    pub fn new(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let [group, version, kind, plural] = [group, version, kind, plural].map(str::to_owned);
        Self { group, version, kind, plural, namespaced, ..Self::default() }
    }

    /// The type that `K` stands for.
    pub fn of<K: Resource<DynamicType = (), Scope: 'static>>() -> Self {
        let namespaced = TypeId::of::<K::Scope>() != TypeId::of::<ClusterResourceScope>();
        Self::new(&K::api_version(&()), &K::kind(&()), &K::plural(&()), namespaced)
    }

    /// `v1`, or `group/version`.
    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    /// Whether kubectl takes `name` for this type: `po`, `Pod`, `deployments.apps`, `widgets.v1.example.com`.
    pub fn is_named(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        let (name, rest) = name.split_once('.').unwrap_or((&name, ""));
        let group = rest.strip_prefix(&self.version).and_then(|group| group.strip_prefix('.'));
        let in_group = group.is_some_and(|group| group == self.group) || self.group.starts_with(rest);
        in_group
            && [&self.plural, &self.kind].into_iter().chain(&self.aliases).any(|own| own.eq_ignore_ascii_case(name))
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        (&self.group, &self.version, &self.plural) == (&other.group, &other.version, &other.plural)
    }

    /// Whether this is the core group's `secrets`.
    pub fn is_secret(&self) -> bool {
        self.group.is_empty() && self.plural == "secrets"
    }

    pub(crate) fn path(&self, namespace: Option<&str>) -> String {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        let encode = |name: &str| form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>();
        let scope = namespace.map(|name| format!("/namespaces/{}", encode(name))).unwrap_or_default();
        format!("/{root}/{}{scope}/{}", self.api_version(), self.plural)
    }
}

/// `pods`, or `deployments.apps`.
impl fmt::Display for ResourceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.plural, if self.group.is_empty() { "" } else { "." }, self.group)
    }
}

/// What one informer lists and watches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Scope {
    /// The type.
    pub resource: ResourceType,
    /// One namespace, several with commas between them, or none for all.
    pub namespace: Option<String>,
    /// The label selector; empty for none.
    pub labels: String,
    /// The field selector; empty for none.
    pub fields: String,
    /// Whether only metadata is fetched.
    pub metadata_only: bool,
}

/// What makes two scopes the same one, as a key for a map.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct ScopeId {
    /// The URL's path, which has the type and the namespace.
    path: String,
    labels: String,
    fields: String,
    metadata_only: bool,
}

impl Scope {
    /// The namespaces that it is limited to; none if it covers all.
    pub fn namespaces(&self) -> Vec<&str> {
        self.namespace.iter().flat_map(|names| names.split(',')).collect()
    }

    pub(crate) fn covers(&self, namespace: &str) -> bool {
        self.namespace.is_none() || self.namespaces().contains(&namespace)
    }

    pub(crate) fn id(&self) -> ScopeId {
        let path = self.resource.path(self.namespace.as_deref());
        ScopeId { path, labels: self.labels.clone(), fields: self.fields.clone(), metadata_only: self.metadata_only }
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.resource.is_same(&other.resource)
            && (&self.namespace, &self.labels, &self.fields) == (&other.namespace, &other.labels, &other.fields)
            && self.metadata_only == other.metadata_only
    }
}

/// `pods in all namespaces`, or `pods in namespace shop`.
impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(names) if names.contains(',') => write!(f, "{} in namespaces {names}", self.resource),
            Some(namespace) => write!(f, "{} in namespace {namespace}", self.resource),
            None if self.resource.namespaced => write!(f, "{} in all namespaces", self.resource),
            None => write!(f, "{} in the cluster", self.resource),
        }
    }
}
