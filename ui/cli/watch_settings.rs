//! The flags that say which cluster is watched, which of its objects, and how, as a config file holds them.

use std::path::PathBuf;

use clap::ValueEnum;
use kinformer::{FieldSelector, Selector};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::flags::{Flags, ListModeArg, Queue};
use super::values::{namespace, watch_timeout};
use crate::yaml::Checked;

/// The `watch` section. Each key is a flag's name in camel case.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct WatchSettings {
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    #[serde(rename = "as")]
    as_user: Option<String>,
    as_group: Vec<String>,
    namespace: Option<Checked<Namespaces>>,
    all_namespaces: bool,
    all_types: bool,
    selector: Option<Checked<Selector>>,
    field_selector: Option<Checked<FieldSelector>>,
    metadata_only: bool,
    strip_managed_fields: bool,
    queue: Option<Queue>,
    list_mode: Option<ListModeArg>,
    watch_timeout: Option<Checked<WatchTimeout>>,
}

#[derive(Clone)]
struct Namespaces(String);

impl std::str::FromStr for Namespaces {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        namespace(text).map(Self)
    }
}

#[derive(Clone)]
struct WatchTimeout(std::time::Duration);

impl std::str::FromStr for WatchTimeout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        watch_timeout(text).map(Self)
    }
}

impl WatchSettings {
    /// The flags, with these settings where they are silent. `names_types` says that the command line has types.
    pub fn beneath(&self, flags: &Flags, names_types: bool) -> Flags {
        let saved = self.clone();
        let mut all = flags.clone();
        all.strip_managed_fields |= saved.strip_managed_fields;
        all.queue = all.queue.or(saved.queue);
        all.list_mode = all.list_mode.or(saved.list_mode);
        all.watch_timeout = all.watch_timeout.or(saved.watch_timeout.map(|Checked(timeout)| timeout.0));
        if flags.replay.is_some() {
            return all;
        }
        // A selector is made for the types that it was saved with.
        if !names_types {
            all.all_types |= saved.all_types;
            all.metadata_only |= saved.metadata_only;
            all.selector = all.selector.or(saved.selector.map(|Checked(selector)| selector));
            all.field_selector = all.field_selector.or(saved.field_selector.map(|Checked(selector)| selector));
        }
        if flags.namespace.is_none() && !flags.all_namespaces {
            all.namespace = saved.namespace.map(|Checked(names)| names.0);
            all.all_namespaces = saved.all_namespaces;
        }
        // A context's name means something only in its own kubeconfig.
        if flags.kubeconfig.is_none() && !flags.demo {
            all.kubeconfig = saved.kubeconfig;
            all.context = all.context.or(saved.context);
        }
        if flags.as_user.is_none() && !flags.demo {
            (all.as_user, all.as_group) = (saved.as_user, saved.as_group);
        }
        all
    }
}

/// The section for these flags. It leaves out those that were not given, and `--show-secrets`, which is never saved.
pub fn section_of(flags: &Flags) -> Map<String, Value> {
    fn name(choice: Option<impl ValueEnum>) -> Value {
        choice.and_then(|choice| choice.to_possible_value()).map(|value| value.get_name().to_owned()).into()
    }
    let kubeconfig = flags.kubeconfig.as_ref().and_then(|path| std::path::absolute(path).ok());
    let all = json!({
        "kubeconfig": kubeconfig.map(|path| path.display().to_string()),
        "context": flags.context,
        "as": flags.as_user,
        "asGroup": flags.as_group,
        "namespace": flags.namespace.as_ref().filter(|_| !flags.all_namespaces),
        "allNamespaces": flags.all_namespaces,
        "allTypes": flags.all_types,
        "selector": flags.selector.as_ref().map(ToString::to_string),
        "fieldSelector": flags.field_selector.as_ref().map(ToString::to_string),
        "metadataOnly": flags.metadata_only,
        "stripManagedFields": flags.strip_managed_fields,
        "queue": name(flags.queue),
        "listMode": name(flags.list_mode),
        "watchTimeout": flags.watch_timeout.map(|timeout| humantime::format_duration(timeout).to_string()),
    });
    let is_given = |value: &Value| ![json!(null), json!(false), json!([]), json!("")].contains(value);
    all.as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| is_given(value))
        .map(|(k, v)| (k.clone(), v.clone()))
        .collect()
}
