//! Which type of object an informer holds.

use super::scope::{Names, Origin};
use crate::go::objects;
use crate::go::runtime::Value;
use crate::object::{ResourceType, Scope};

/// What an informer holds, as far as that can be read. What cannot is empty.
#[derive(Clone, Default)]
pub(crate) struct Holding {
    pub scope: Scope,
    /// Such as `*v1.Pod`.
    pub go_type: String,
    pub scope_words: Option<String>,
    /// Whether it is known to hold every object in its namespace, or in all.
    pub has_everything: bool,
    /// Whether the group is known, since an empty one is the core group.
    pub has_group: bool,
    /// Whether one of its objects could be read, which tells the rest.
    pub(super) has_sample: bool,
}

impl Holding {
    /// `sample` is one of the cached objects.
    pub(super) fn of(config: &Value<'_>, origin: Origin, sample: Option<Value<'_>>) -> Option<Self> {
        let example = config.get("ObjectType")?.target()?;
        let go_type = &example.ty.name;
        let metadata_only = go_type == "v1.PartialObjectMetadata";
        let is_typed = !metadata_only && go_type != "unstructured.Unstructured";
        let sample = sample.and_then(|object| objects::json(&object)?.parse::<serde_json::Value>().ok());
        let sample = sample.filter(serde_json::Value::is_object);
        let text = |path: &str| sample.as_ref()?.pointer(path)?.as_str();
        let namespaced = sample.is_none() || text("/metadata/namespace").is_some();
        let told = || {
            let (group, version) = split(text("/apiVersion").filter(|_| !metadata_only)?);
            Some([group, version, text("/kind")?.to_owned()])
        };
        let kind = origin.kind.clone().or_else(|| built_in(&example)).or_else(told);
        let resource = origin.resource.clone();
        let has_group = kind.is_some() || resource.is_some();
        let [group, version, _] = kind.clone().or(resource.clone()).unwrap_or_default();
        let own_name = go_type.rsplit('.').next().filter(|_| is_typed).unwrap_or_default();
        let kind = kind.map_or_else(|| own_name.to_owned(), |[.., kind]| kind);
        let plural = resource.map_or_else(|| plural(&kind), |[.., plural]| plural);
        let resource = ResourceType { group, version, ..ResourceType::new("", &kind, &plural, namespaced) };
        let namespace = origin.namespace.clone().filter(|name| namespaced && !name.is_empty());
        Some(Self {
            scope: Scope { resource, namespace, metadata_only, ..Scope::default() },
            go_type: format!("*{go_type}"),
            scope_words: origin.words(sample.as_ref().map(|_| namespaced)),
            has_everything: origin.namespace.is_some() && !origin.selects,
            has_group,
            has_sample: sample.is_some(),
        })
    }

    /// Whether its objects are Secrets, or may be.
    pub fn may_be_secret(&self) -> bool {
        let resource = &self.scope.resource;
        resource.group.is_empty() && ["secrets", ""].contains(&resource.plural.as_str())
    }

    /// The `apiVersion` and the `kind` that the server gives its objects, where they are known.
    pub fn type_meta(&self) -> [Option<String>; 2] {
        let resource = &self.scope.resource;
        let kind = Some(resource.kind.clone()).filter(|kind| !kind.is_empty());
        [self.has_group.then(|| resource.api_version()), kind]
    }
}

fn split(api_version: &str) -> (String, String) {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    (group.to_owned(), version.to_owned())
}

/// Kubernetes' own types are in packages that are named after their groups and versions.
fn built_in(example: &Value<'_>) -> Option<Names> {
    let homes = ["k8s.io/api/", "k8s.io/apiextensions-apiserver/pkg/apis/", "k8s.io/kube-aggregator/pkg/apis/"];
    let path = homes.iter().find_map(|home| example.ty.package.strip_prefix(home))?;
    let (folder, version) = path.split_once('/')?;
    let group = match folder {
        "core" => String::new(),
        "apps" | "autoscaling" | "batch" | "extensions" | "policy" => folder.to_owned(),
        "rbac" => "rbac.authorization.k8s.io".to_owned(),
        "flowcontrol" => "flowcontrol.apiserver.k8s.io".to_owned(),
        "apiserverinternal" => "internal.apiserver.k8s.io".to_owned(),
        _ => format!("{folder}.k8s.io"),
    };
    Some([group, version.to_owned(), example.ty.name.rsplit('.').next()?.to_owned()])
}

/// By the rules of English, which nearly every type follows. It is only a name to show.
fn plural(kind: &str) -> String {
    let name = kind.to_lowercase();
    let ends = |ends: &[&str]| ends.iter().any(|end| name.ends_with(end));
    match name.strip_suffix('y') {
        _ if name.is_empty() || name == "endpoints" => name,
        Some(stem) if !ends(&["ay", "ey", "oy", "uy"]) => format!("{stem}ies"),
        _ if ends(&["s", "x", "ch", "sh"]) => format!("{name}es"),
        _ => format!("{name}s"),
    }
}
