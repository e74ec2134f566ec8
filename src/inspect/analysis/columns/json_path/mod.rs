//! The API server's dialect of JSONPath. It is older than the standard and differs from it, for example in that a
//! comparison of two types, or an index past the end, fails the whole path.

mod parse;
mod step;

use std::cmp::Ordering;

use serde_json::Value as Json;
pub(super) use step::JsonPath;
use step::Step;

/// A path such as `..*..*..*` would otherwise take hours.
const MOST_MATCHES: usize = 100_000;

pub(super) enum Miss {
    /// The server shows an empty cell.
    Nothing,
    TooMany,
}

type Matches<'a> = Result<Vec<&'a Json>, Miss>;

impl JsonPath {
    /// The error says what is wrong.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.strip_prefix('{').unwrap_or(text);
        let dot = if text.starts_with(char::is_alphabetic) { "." } else { "" };
        parse::path(&format!("{dot}{text}"))
    }

    pub fn first<'a>(&'a self, json: &'a Json) -> Result<&'a Json, Miss> {
        self.follow(vec![json])?.first().copied().ok_or(Miss::Nothing)
    }

    fn follow<'a>(&'a self, from: Vec<&'a Json>) -> Matches<'a> {
        self.0.iter().try_fold(from, |found, step| step.follow(&found))
    }

    /// The one value that a side of a comparison has, if any.
    fn operand<'a>(&'a self, element: &'a Json) -> Result<Option<&'a Json>, Miss> {
        match self.follow(vec![element])?[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            _ => Err(Miss::Nothing),
        }
    }
}

impl Step {
    fn follow<'a>(&'a self, from: &[&'a Json]) -> Matches<'a> {
        let mut found = Vec::new();
        match self {
            Self::Word => return Err(Miss::Nothing),
            Self::Literal(text @ Json::String(_)) => found.push(text),
            Self::Union(paths) => {
                for path in paths {
                    found.extend(path.follow(from.to_vec())?);
                    bound(&found)?;
                }
            }
            _ => {
                for json in from {
                    let before = found.len();
                    self.follow_one(json, &mut found)?;
                    bound(&found)?;
                    // The server looks no further after a slice that comes out empty.
                    if matches!(self, Self::Slice { .. }) && json.is_array() && found.len() == before {
                        break;
                    }
                }
            }
        }
        Ok(found)
    }

    fn follow_one<'a>(&'a self, json: &'a Json, found: &mut Vec<&'a Json>) -> Result<(), Miss> {
        let list = json.as_array().ok_or(Miss::Nothing);
        match self {
            Self::Field(name) => found.extend(json.get(name)),
            Self::Children => found.extend(children(json)),
            Self::Descendants => descend(json, found),
            Self::Element(_) | Self::Slice { .. } if json.is_null() => {}
            Self::Element(at) => {
                let list = list?;
                found.push(list.get(position(*at, list)?).ok_or(Miss::Nothing)?);
            }
            Self::Slice { start, end, stride } => found.extend(slice(list?, *start, *end, *stride)?),
            Self::Exists(path) => {
                // The server takes a failure for a match here.
                found
                    .extend(list?.iter().filter(|element| !path.follow(vec![element]).is_ok_and(|all| all.is_empty())));
            }
            Self::Compare { left, operator, right } => {
                for element in list? {
                    let Some(left) = left.operand(element)? else { continue };
                    let Some(right) = right.operand(element)? else { continue };
                    if holds(left, operator, right).ok_or(Miss::Nothing)? {
                        found.push(element);
                    }
                }
            }
            Self::Literal(literal) => found.push(literal),
            Self::Union(_) | Self::Word => unreachable!("these take all the matches at once"),
        }
        Ok(())
    }
}

fn bound(found: &[&Json]) -> Result<(), Miss> {
    if found.len() > MOST_MATCHES { Err(Miss::TooMany) } else { Ok(()) }
}

fn children(json: &Json) -> Vec<&Json> {
    match json {
        Json::Object(members) => members.values().collect(),
        Json::Array(elements) => elements.iter().collect(),
        _ => Vec::new(),
    }
}

/// The JSON parser has bounded the depth.
fn descend<'a>(json: &'a Json, found: &mut Vec<&'a Json>) {
    let children = children(json);
    if !children.is_empty() {
        found.push(json);
    }
    for child in children {
        descend(child, found);
    }
}

fn position(at: i64, list: &[Json]) -> Result<usize, Miss> {
    let from_the_start = if at < 0 { at + list.len() as i64 } else { at };
    from_the_start.try_into().map_err(|_| Miss::Nothing)
}

fn slice(list: &[Json], start: i64, end: Option<i64>, stride: i64) -> Matches<'_> {
    let start = position(start, list)?;
    let end = end.map_or(Ok(list.len()), |end| position(end, list))?;
    if start == end {
        return Ok(Vec::new());
    }
    let part = list.get(start..end).filter(|_| stride > 0).ok_or(Miss::Nothing)?;
    Ok(part.iter().step_by(stride as usize).collect())
}

/// None where the two cannot be compared. A whole number and a fraction cannot.
fn holds(left: &Json, operator: &str, right: &Json) -> Option<bool> {
    let order: Ordering = match (left, right) {
        (Json::String(left), Json::String(right)) => left.cmp(right),
        (Json::Bool(left), Json::Bool(right)) if ["==", "!="].contains(&operator) => left.cmp(right),
        _ if left.is_i64() && right.is_i64() => left.as_i64().cmp(&right.as_i64()),
        _ if left.is_f64() && right.is_f64() => left.as_f64().partial_cmp(&right.as_f64())?,
        _ => return None,
    };
    match operator {
        "==" => Some(order.is_eq()),
        "!=" => Some(order.is_ne()),
        "<" => Some(order.is_lt()),
        "<=" => Some(order.is_le()),
        ">" => Some(order.is_gt()),
        ">=" => Some(order.is_ge()),
        _ => None,
    }
}
