//! Which controllers run: `*,-name`, and feature gates.

use super::descriptor::Descriptor;
use super::error::ManagerError;
use crate::support::syntax::did_you_mean;

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn check(what: &str, name: &str, known: &[&str]) -> Result<(), ManagerError> {
    let unknown = || {
        format!(
            "there is no {what} \"{name}\" (known: {}){}",
            known.join(", "),
            did_you_mean(name, known.iter().copied())
        )
    };
    known.contains(&name).then_some(()).ok_or_else(|| ManagerError::Config(unknown()))
}

/// For each descriptor, whether it runs. As in kube-controller-manager, the first mention of a name wins over `*`.
pub(super) fn select(all: &[Descriptor], controllers: &str, gates: &str) -> Result<Vec<bool>, ManagerError> {
    let names: Vec<&str> = all.iter().map(|one| one.name.as_str()).collect();
    if let Some((_, name)) = names.iter().enumerate().find(|(at, name)| names[..*at].contains(name)) {
        return Err(ManagerError::Config(format!("the controller \"{name}\" is registered twice")));
    }
    items(controllers)
        .filter(|item| *item != "*")
        .try_for_each(|item| check("controller", item.strip_prefix('-').unwrap_or(item), &names))?;
    let (known, mut open): (Vec<&str>, _) = (all.iter().filter_map(|one| one.gate.as_deref()).collect(), Vec::new());
    for item in items(gates) {
        let (gate, value) = item.split_once('=').unwrap_or((item, ""));
        check("feature gate", gate.trim(), &known)?;
        let unclear = |_| ManagerError::Config(format!("expected {gate}=true or {gate}=false, not \"{item}\""));
        open.retain(|other| *other != gate.trim());
        open.extend(value.trim().parse::<bool>().map_err(unclear)?.then_some(gate.trim()));
    }
    let runs = |one: &Descriptor| {
        let mention = items(controllers).find(|item| item.strip_prefix('-').unwrap_or(item) == one.name);
        let wanted =
            mention.map_or(one.by_default && items(controllers).any(|item| item == "*"), |item| !item.starts_with('-'));
        wanted && one.gate.as_deref().is_none_or(|gate| open.contains(&gate))
    };
    Ok(all.iter().map(runs).collect())
}
