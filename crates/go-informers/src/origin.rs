//! What an informer lists and watches. client-go keeps that only in closures, so it is known for the usual ones.

use crate::survey::Selection;
use kinformer_go_runtime::Value;

/// An API group, a version, and a kind or a plural.
pub(crate) type Names = [String; 3];

#[derive(Default)]
pub(crate) struct Origin {
    /// Empty for all namespaces.
    pub namespace: Option<String>,
    /// Whether there may be selectors.
    pub selects: bool,
    pub kind: Option<Names>,
    pub resource: Option<Names>,
}

impl Origin {
    /// From the closure that lists. It has captured a function that changes the options, a client, and then strings.
    pub fn of_list_watch(list_watch: &Value<'_>) -> Option<Self> {
        let plain = list_watch.get("ListWatch").unwrap_or_else(|| list_watch.clone());
        let list = plain.get("ListFunc")?;
        let function = list.function()?;
        let reading = list.reading;
        let closure = list.word(0)?;
        let (client, _) = reading.interface_at(closure + 16)?;
        // The closure of a type without namespaces ends before them, so the one that watches has to agree.
        let other = plain.get("WatchFunc")?.word(0)?;
        let string = |number: u64| {
            let [text, twin] = [closure, other].map(|closure| reading.string(closure, 4 + 2 * number));
            text.filter(|text| is_a_name(text) && Some(text) == twin.as_ref())
        };
        let tweak = Value { at: closure + 8, ..list.clone() };
        let is_untouched = tweak.is_nil();
        let mut origin = Self { selects: !is_untouched, ..Self::default() };
        let maker = function.rsplit('.').nth(1)?;
        let is_made_by =
            |part: &str| (maker.starts_with("NewFiltered") || maker.ends_with("WithOptions")) && maker.contains(part);
        match client.as_str() {
            "dynamic.Interface" | "metadata.Interface" if is_made_by("Informer") => {
                origin.resource = Some([string(0)?, string(1)?, string(2)?]);
                origin.namespace = string(3);
            }
            "cache.Getter" if is_made_by("ListWatchFromClient") => origin.namespace = string(0),
            "kubernetes.Interface" | "versioned.Interface" | "clientset.Interface" if is_made_by("Informer") => {
                origin.namespace = string(0);
            }
            _ => return None,
        }
        Some(origin)
    }

    /// From controller-runtime's map of informers, if it has the one at this address.
    pub fn in_caches(caches: &Value<'_>, informer: u64) -> Option<Self> {
        let maps = ["tracker.Structured", "tracker.Unstructured", "tracker.Metadata"];
        let mut entries = maps.iter().filter_map(|map| caches.get(map)?.entries()).flatten();
        let is_it = |cache: &Value<'_>| cache.get("Informer").and_then(|informer| informer.target()).map(|one| one.at);
        let (kind, _) = entries.find(|(_, cache)| is_it(cache) == Some(informer))?;
        let [group, version, kind] = ["Group", "Version", "Kind"].map(|field| kind.get(field)?.string());
        let is_everything = |path: &str| {
            let selector = caches.get(path)?;
            Some(selector.is_nil() || selector.target()?.length()? == 0)
        };
        Some(Self {
            namespace: caches.get("namespace")?.string(),
            selects: ["selector.Label", "selector.Field"].map(is_everything) != [Some(true); 2],
            kind: Some([group?, version?, kind?]),
            resource: None,
        })
    }

    /// Adds what a reflector's description says, such as `apps/v1, Resource=deployments`.
    pub fn described_as(mut self, description: &str) -> Self {
        let names = |separator: &str| {
            let (group_and_version, name) = description.split_once(separator)?;
            let (group, version) = group_and_version.rsplit_once('/').unwrap_or(("", group_and_version));
            Some([group, version, name].map(str::to_owned))
        };
        self.resource = self.resource.or_else(|| names(", Resource="));
        self.kind = self.kind.or_else(|| names(", Kind="));
        self
    }

    pub fn selection(&self) -> Option<Selection> {
        let is_known = self.namespace.is_some() || self.selects;
        is_known.then(|| Selection { namespace: self.namespace.clone(), may_have_selectors: self.selects })
    }
}

/// Whether it can be a namespace, a group, a version or a plural.
fn is_a_name(text: &str) -> bool {
    text.len() <= 253 && text.bytes().all(|byte| byte.is_ascii_lowercase() || b"0123456789-.".contains(&byte))
}
