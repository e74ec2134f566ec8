//! The one setting of kubectl's `kuberc` file that applies here: which exec plugins may run.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::ConnectError;
use super::kubeconfig::documents;
use crate::support::text_file::read_text_file;

/// Fails unless the user's `credentialPluginPolicy` lets this plugin run.
///
/// kubectl only warns about a `~/.kube/kuberc` that it cannot read, and then runs any plugin. We refuse, because that
/// file may have been meant to deny this one.
pub(super) fn check(plugin: &Path) -> Result<(), ConnectError> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let named = variable("KUBERC");
    let is_disabled = variable("KUBECTL_KUBERC").is_some_and(|value| value.eq_ignore_ascii_case("false"));
    if is_disabled || named.as_ref().is_some_and(|name| name == "off") {
        return Ok(());
    }
    let usual = || std::env::home_dir().map(|home| home.join(".kube/kuberc")).filter(|path| path.exists());
    let Some(path) = named.map(PathBuf::from).or_else(usual) else { return Ok(()) };
    let text = read_text_file(&path).map_err(|error| error.to_string());
    text.and_then(|text| judge(&preference(&text)?, plugin)).map_err(|problem| {
        let (plugin, path) = (plugin.display(), path.display());
        ConnectError::Config(format!("the exec plugin {plugin} is not run, because of {path}: {problem}"))
    })
}

/// The first document that is a `Preference`, or null for a file with no documents.
fn preference(text: &str) -> Result<Value, String> {
    let mut problem = None;
    for document in documents(text) {
        let document = document?;
        let group = document["apiVersion"].as_str().and_then(|version| version.split('/').next());
        if document["kind"] == "Preference" && group == Some("kubectl.config.k8s.io") {
            return Ok(document);
        }
        problem = problem.or((!document.is_null()).then(|| "it has no Preference of kubectl.config.k8s.io".to_owned()));
    }
    problem.map_or(Ok(Value::Null), Err)
}

fn judge(preference: &Value, plugin: &Path) -> Result<(), String> {
    let policy = &preference["credentialPluginPolicy"];
    let allowlist = &preference["credentialPluginAllowlist"];
    match if policy.is_null() { Some("") } else { policy.as_str() } {
        Some("" | "AllowAll" | "DenyAll") if !allowlist.is_null() => {
            Err("it has a credentialPluginAllowlist, but its credentialPluginPolicy is not Allowlist".to_owned())
        }
        Some("" | "AllowAll") => Ok(()),
        Some("DenyAll") => Err("its credentialPluginPolicy is DenyAll".to_owned()),
        Some("Allowlist") => {
            // `name` is the older spelling of `command`.
            let entries = allowlist.as_array().into_iter().flatten();
            let mut allowed = entries.filter_map(|entry| entry["command"].as_str().or(entry["name"].as_str()));
            let found = look_up(plugin);
            let is_it =
                |entry: &str| Path::new(entry) == plugin || (found.is_some() && look_up(entry.as_ref()) == found);
            allowed.any(is_it).then_some(()).ok_or_else(|| "it is not in the credentialPluginAllowlist".to_owned())
        }
        _ => Err(format!("its credentialPluginPolicy is {policy}, and not AllowAll, DenyAll or Allowlist")),
    }
}

/// The file that a command stands for. As in kubectl, a name is looked up in `PATH`, and links are not followed.
pub(super) fn look_up(command: &Path) -> Option<PathBuf> {
    if command.components().count() > 1 {
        return Some(command.to_owned()).filter(|path| is_executable(path));
    }
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(command)).find(|path| is_executable(path))
}

fn is_executable(path: &Path) -> bool {
    #[cfg(unix)]
    let may_run = nix::unistd::access(path, nix::unistd::AccessFlags::X_OK).is_ok();
    #[cfg(not(unix))]
    let may_run = true;
    may_run && path.is_file()
}
