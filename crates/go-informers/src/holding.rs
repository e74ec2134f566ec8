//! Which type of object an informer holds.

use crate::objects;
use crate::origin::{Names, Origin};
use crate::survey::Holding;
use kinformer_go_runtime::{Type, Value};

impl Holding {
    /// `sample` is one of the cached objects.
    pub(crate) fn of(example: &Type, origin: Origin, sample: Option<Value<'_>>) -> Option<Self> {
        let go_type = &example.name;
        let metadata_only = go_type == "v1.PartialObjectMetadata";
        let is_typed = !metadata_only && go_type != "unstructured.Unstructured";
        let sample = sample.and_then(|object| objects::json(&object)?.parse::<serde_json::Value>().ok());
        let sample = sample.filter(serde_json::Value::is_object);
        let text = |path: &str| sample.as_ref()?.pointer(path)?.as_str();

        let told = || {
            let (group, version) = split(text("/apiVersion").filter(|_| !metadata_only)?);
            Some([group, version, text("/kind")?.to_owned()])
        };
        let kind = origin.kind.clone().or_else(|| built_in(example)).or_else(told);
        let resource = origin.resource.clone();
        let has_namespaces = built_in(example).and_then(|[.., kind]| is_namespaced(&kind));
        let group_and_version = kind.clone().or(resource.clone()).map(|[group, version, _]| (group, version));
        let own_name = go_type.rsplit('.').next().filter(|_| is_typed).map(str::to_owned);
        let kind = kind.map(|[.., kind]| kind).or(own_name).filter(|kind| !kind.is_empty());
        Some(Self {
            go_type: format!("*{go_type}"),
            group_and_version,
            plural: resource.map(|[.., plural]| plural).or_else(|| kind.as_deref().map(plural)),
            kind,
            metadata_only,
            is_namespaced: sample.as_ref().map(|_| text("/metadata/namespace").is_some()).or(has_namespaces),
            selection: origin.selection(),
        })
    }

    /// Such as `pods` or `pods (metadata)`.
    pub(crate) fn name(&self) -> String {
        let plural = self.plural.as_deref().unwrap_or("unknown");
        match self.go_type.as_str() {
            _ if self.metadata_only => format!("{plural} (metadata)"),
            "*unstructured.Unstructured" => format!("{plural} (unstructured)"),
            _ => plural.to_owned(),
        }
    }

    /// Whether its objects are Secrets, or may be.
    pub fn may_be_secret(&self) -> bool {
        let may_be_core = self.group_and_version.as_ref().is_none_or(|(group, _)| group.is_empty());
        may_be_core && self.plural.as_deref().is_none_or(|plural| plural == "secrets")
    }

    /// The `apiVersion` that the server gives its objects.
    pub fn api_version(&self) -> Option<String> {
        let (group, version) = self.group_and_version.as_ref()?;
        Some(if group.is_empty() { version.clone() } else { format!("{group}/{version}") })
    }

    /// Whether it is known to hold every object in its namespace, or in all.
    pub fn has_everything(&self) -> bool {
        self.selection.as_ref().is_some_and(|selection| selection.namespace.is_some() && !selection.may_have_selectors)
    }
}

fn split(api_version: &str) -> (String, String) {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    (group.to_owned(), version.to_owned())
}

/// For the built-in kinds that controllers watch most.
fn is_namespaced(kind: &str) -> Option<bool> {
    let with = "ConfigMap ControllerRevision CronJob DaemonSet Deployment EndpointSlice Endpoints Event HorizontalPodAutoscaler \
              Ingress Job Lease LimitRange NetworkPolicy PersistentVolumeClaim Pod PodDisruptionBudget PodTemplate ReplicaSet \
              ReplicationController ResourceQuota Role RoleBinding Secret Service ServiceAccount StatefulSet";
    let without = "APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding \
                 CustomResourceDefinition IngressClass MutatingWebhookConfiguration Namespace Node PersistentVolume \
                 PriorityClass RuntimeClass StorageClass ValidatingWebhookConfiguration VolumeAttachment";
    let is_in = |list: &str| list.split_whitespace().any(|listed| listed == kind);
    (is_in(with) || is_in(without)).then(|| is_in(with))
}

/// Kubernetes' own types are in packages that are named after their groups and versions.
fn built_in(example: &Type) -> Option<Names> {
    let homes = ["k8s.io/api/", "k8s.io/apiextensions-apiserver/pkg/apis/", "k8s.io/kube-aggregator/pkg/apis/"];
    let path = homes.iter().find_map(|home| example.package.strip_prefix(home))?;
    let (folder, version) = path.split_once('/')?;
    let group = match folder {
        "core" => String::new(),
        "apps" | "autoscaling" | "batch" | "extensions" | "policy" => folder.to_owned(),
        "rbac" => "rbac.authorization.k8s.io".to_owned(),
        "flowcontrol" => "flowcontrol.apiserver.k8s.io".to_owned(),
        "apiserverinternal" => "internal.apiserver.k8s.io".to_owned(),
        _ => format!("{folder}.k8s.io"),
    };
    Some([group, version.to_owned(), example.name.rsplit('.').next()?.to_owned()])
}

/// By the rules of English, which nearly every type follows. It is only a name to show.
fn plural(kind: &str) -> String {
    let name = kind.to_lowercase();
    let ends = |ends: &[&str]| ends.iter().any(|end| name.ends_with(end));
    match name.strip_suffix('y') {
        _ if name == "endpoints" => name,
        Some(stem) if !ends(&["ay", "ey", "oy", "uy"]) => format!("{stem}ies"),
        _ if ends(&["s", "x", "ch", "sh"]) => format!("{name}es"),
        _ => format!("{name}s"),
    }
}
