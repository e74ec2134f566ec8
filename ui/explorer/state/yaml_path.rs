//! From a line of an object's YAML to the index SPEC of the field on it.

use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser};

/// Lists whose elements are different things, with the member that says which.
const KEYED_LISTS: [(&str, &str); 2] = [("conditions", "type"), ("env", "name")];

#[derive(Clone)]
enum Step {
    /// None while its key is being read.
    Member(Option<String>),
    Element(usize),
}

/// `line` counts from 0. None if no value is on it.
pub fn spec_at(yaml: &str, line: usize) -> Option<String> {
    let steps = steps_to(yaml, line + 1)?;
    let names: Vec<&str> =
        steps.iter().map(|step| if let Step::Member(Some(name)) = step { name } else { "" }).collect();
    Some(match names[..] {
        ["metadata", "namespace"] => "namespace".to_owned(),
        ["metadata", "labels", key] => format!("label:{key}"),
        ["metadata", "annotations", key] => format!("annotation:{key}"),
        _ => format!("field:{}", path(&steps, &serde_saphyr::from_str(yaml).unwrap_or_default())),
    })
}

/// The way to the first value that is on this line, counted from 1, or that is a text of several lines under it.
fn steps_to(yaml: &str, line: usize) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    let mut key_line = None;
    for parsed in Parser::new_from_str(yaml) {
        let (event, span) = parsed.ok()?;
        match (event, steps.last_mut()) {
            (Event::Scalar(key, ..), Some(Step::Member(name @ None))) => {
                *name = Some(key.into_owned());
                key_line = Some(span.start.line());
                continue;
            }
            (Event::MappingStart(..), _) => steps.push(Step::Member(None)),
            (Event::SequenceStart(..), _) => steps.push(Step::Element(0)),
            (Event::MappingEnd | Event::SequenceEnd, _) => {
                steps.pop();
                pass_a_value(&mut steps);
            }
            (Event::Scalar(..), _) => {
                // A text of several lines ends where the next key begins.
                let last = span.start.line().max(span.end.line() - 1);
                if (key_line.unwrap_or(span.start.line())..=last).contains(&line) {
                    return Some(steps);
                }
                pass_a_value(&mut steps);
            }
            _ => {}
        }
        key_line = None;
    }
    None
}

fn pass_a_value(steps: &mut [Step]) {
    match steps.last_mut() {
        Some(Step::Member(name)) => *name = None,
        Some(Step::Element(at)) => *at += 1,
        None => {}
    }
}

/// An element of a list stands for all of them, unless the list is keyed.
fn path(steps: &[Step], object: &Value) -> String {
    let mut path = String::new();
    let mut value = object;
    let mut last_name = "";
    for step in steps {
        match step {
            Step::Member(name) => {
                last_name = name.as_deref().unwrap_or_default();
                value = &value[last_name];
                let escaped =
                    |c: char| if c.is_alphanumeric() || "-_/".contains(c) { c.to_string() } else { format!("\\{c}") };
                path += &format!(".{}", last_name.chars().map(escaped).collect::<String>());
            }
            Step::Element(at) => {
                value = &value[at];
                let key = KEYED_LISTS.iter().find(|(list, _)| *list == last_name).map(|(_, key)| *key);
                let own = key.and_then(|key| Some((key, value[key].as_str().filter(|own| !own.contains('"'))?)));
                path += &own.map_or_else(|| "[*]".to_owned(), |(key, own)| format!("[?(@.{key}==\"{own}\")]"));
            }
        }
    }
    path.split_off(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_names_its_field() {
        let lines = [
            ("data:", None),
            ("  a.b: |", Some(r"field:data.a\.b")),
            ("    inner: text", Some(r"field:data.a\.b")),
            ("  \"yes\": ''", Some("field:data.yes")),
            ("metadata:", None),
            ("  labels:", None),
            ("    app.kubernetes.io/name: web", Some("label:app.kubernetes.io/name")),
            ("spec:", None),
            ("  containers:", None),
            ("  - args:", None),
            ("    - --fast", Some("field:spec.containers[*].args[*]")),
            ("    image: web:1", Some("field:spec.containers[*].image")),
            ("    resources: {}", None),
            ("status:", None),
            ("  conditions:", None),
            ("  - type: Scheduled", Some(r#"field:status.conditions[?(@.type=="Scheduled")].type"#)),
            ("  - status: 'True'", Some(r#"field:status.conditions[?(@.type=="Ready")].status"#)),
            ("    type: Ready", Some(r#"field:status.conditions[?(@.type=="Ready")].type"#)),
        ];
        let yaml = lines.map(|(line, _)| line).join("\n");
        for (at, (line, spec)) in lines.into_iter().enumerate() {
            assert_eq!(spec_at(&yaml, at).as_deref(), spec, "{line}");
            assert!(spec.is_none_or(|spec| spec.parse::<kinformer::Index>().is_ok()));
        }
    }
}
