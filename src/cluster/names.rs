//! Which type kubectl takes a name for, where several answer to it.

use crate::object::ResourceType;

/// How a name fits a type, the best first. Among equals, the server's order of groups decides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// Its plural or its singular.
    Name,
    ShortName,
    Kind,
    /// As in `deployments.app`.
    NameAndStartOfGroup,
    ShortNameAndStartOfGroup,
}

pub(super) fn fit(resource: &ResourceType, singular: &str, typed: &str) -> Option<Fit> {
    resource.is_named(typed).then_some(())?;
    let typed = typed.to_lowercase();
    let (name, rest) = typed.split_once('.').unwrap_or((&typed, ""));
    let is_whole_group = ["", &resource.group, &format!("{}.{}", resource.version, resource.group)].contains(&rest);
    let is_own = name == resource.plural || name == singular;
    let is_short = resource.aliases.iter().any(|alias| alias == name);
    Some(match is_whole_group {
        true if is_own => Fit::Name,
        true if is_short => Fit::ShortName,
        true => Fit::Kind,
        false if is_short && !is_own => Fit::ShortNameAndStartOfGroup,
        false => Fit::NameAndStartOfGroup,
    })
}
