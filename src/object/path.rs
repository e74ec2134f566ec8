//! Field paths: the part of JSONPath that indexes need.

use std::fmt;
use std::str::FromStr;

use super::{Object, raw, secret};
use crate::support::syntax::SyntaxError;

/// A path to fields of an object, such as `spec.containers[*].image`.
///
/// A step is `.name` (`\.` is a dot in a name), `['name']`, `[2]`, `[-1]`, `[*]`, or a filter such as
/// `[?(@.type=="Ready")]`. As in kubectl, it may start with `.` or `$.`, and stand in braces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldPath {
    text: String,
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Step {
    Member(String),
    Element(isize),
    All,
    Where { members: Vec<String>, equal: bool, value: String },
}

impl FieldPath {
    /// The values at this path: strings as they are, anything else as JSON. Null counts as missing, and a list at the
    /// end of the path gives its elements.
    pub fn values<K>(&self, object: &Object<K>) -> Vec<String> {
        self.values_in(&object.json())
    }

    pub(crate) fn starts_with(&self, member: &str) -> bool {
        matches!(self.steps.first(), Some(Step::Member(first)) if first == member)
    }

    pub(crate) fn values_in(&self, json: &str) -> Vec<String> {
        let mut found = vec![json];
        for step in &self.steps {
            found = found.into_iter().flat_map(|json| step.follow(json)).collect();
        }
        let spread = |json| if str::starts_with(json, '[') { raw::elements(json) } else { vec![json] };
        found.into_iter().flat_map(spread).filter_map(raw::plain).map(secret::without_mark).collect()
    }
}

impl Step {
    fn follow<'a>(&self, json: &'a str) -> Vec<&'a str> {
        match self {
            Self::Member(name) => raw::member(json, name).into_iter().collect(),
            Self::Element(at) => {
                let elements = raw::elements(json);
                let at = if *at < 0 { elements.len().checked_add_signed(*at) } else { Some(*at as usize) };
                at.and_then(|at| elements.get(at).copied()).into_iter().collect()
            }
            Self::All if json.starts_with('[') => raw::elements(json),
            Self::All => raw::members(json).into_iter().map(|(_, value)| value).collect(),
            Self::Where { members, equal, value } => {
                let mut elements = raw::elements(json);
                elements.retain(|element| {
                    let field = members.iter().try_fold(*element, |json, name| raw::member(json, name));
                    field.and_then(raw::plain).is_some_and(|field| (field == *value) == *equal)
                });
                elements
            }
        }
    }
}

impl FromStr for FieldPath {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let braced = text.starts_with('{') && text.ends_with('}');
        let end = text.len() - usize::from(braced);
        let mut parser = Parser { text, rest: &text[usize::from(braced)..end], end };
        parser.eat("$");
        let mut steps = Vec::new();
        while steps.is_empty() || !parser.rest.is_empty() {
            let dotted = parser.eat(".");
            steps.push(if parser.eat("[") {
                parser.bracket()?
            } else if !dotted && !steps.is_empty() {
                return Err(parser.fault("expected . or ["));
            } else if parser.eat("*") {
                Step::All
            } else {
                Step::Member(parser.name()?)
            });
        }
        Ok(Self { text: text.to_owned(), steps })
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    end: usize,
}

impl Parser<'_> {
    fn fault(&self, problem: &str) -> SyntaxError {
        SyntaxError::new("field path", self.text, self.end - self.rest.len(), problem)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), SyntaxError> {
        self.rest = self.rest.trim_start();
        if self.eat(token) { Ok(()) } else { Err(self.fault(&format!("expected {token}"))) }
    }

    fn name(&mut self) -> Result<String, SyntaxError> {
        let mut name = String::new();
        loop {
            let escaped = self.eat("\\");
            let ends = |c: char| !escaped && (".[](){}=!,*'\"".contains(c) || c.is_whitespace());
            let Some(c) = self.rest.chars().next().filter(|c| !ends(*c)) else { break };
            name.push(c);
            self.rest = &self.rest[c.len_utf8()..];
        }
        if name.is_empty() { Err(self.fault("expected a field's name")) } else { Ok(name) }
    }

    fn quoted(&mut self) -> Result<Option<String>, SyntaxError> {
        let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) else { return Ok(None) };
        let (text, rest) = self.rest.split_once(quote).ok_or_else(|| self.fault("this quote is never closed"))?;
        self.rest = rest;
        Ok(Some(text.replace("\\.", ".")))
    }

    fn bracket(&mut self) -> Result<Step, SyntaxError> {
        let step = if self.eat("*") {
            Step::All
        } else if let Some(name) = self.quoted()? {
            Step::Member(name)
        } else if self.eat("?(") {
            self.filter()?
        } else {
            let digits = self.rest.find(|c: char| !c.is_ascii_digit() && c != '-').unwrap_or(self.rest.len());
            let at = self.rest[..digits].parse().map_err(|_| self.fault("expected *, a number or a quoted name"))?;
            self.rest = &self.rest[digits..];
            Step::Element(at)
        };
        self.expect("]")?;
        Ok(step)
    }

    fn filter(&mut self) -> Result<Step, SyntaxError> {
        self.expect("@")?;
        let mut members = Vec::new();
        while self.eat(".") {
            members.push(self.name()?);
        }
        self.rest = self.rest.trim_start();
        let equal = !self.eat("!=");
        if equal {
            self.expect("==")?;
        }
        self.rest = self.rest.trim_start();
        let value = match self.quoted()? {
            Some(value) => value,
            None => self.name()?,
        };
        self.expect(")")?;
        Ok(Step::Where { members, equal, value })
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_find_their_values() {
        let json = r#"{"a":{"b.c":1,"n":null,"l":["x","y"]},"c":[{"t":"Ready","s":"True"},{"t":"Up","s":"No"}]}"#;
        for (path, values) in [
            (r"a.b\.c", "1"),
            ("{.a['b.c']}", "1"),
            ("$.a.l", "x y"),
            ("a.l[-1]", "y"),
            ("a.l[7]", ""),
            ("a.n", ""),
            ("c[*].t", "Ready Up"),
            (r#".c[?(@.t == "Ready")].s"#, "True"),
            ("c[?(@.t!='Ready')].s", "No"),
        ] {
            assert_eq!(path.parse::<FieldPath>().unwrap().values_in(json).join(" "), values, "{path}");
        }
    }

    #[test]
    fn faults_are_located() {
        for (path, at) in [("", 0), ("a..b", 2), ("a[", 2), ("a[*", 3), ("a[x]", 2), ("a b", 1), ("a['b", 3)] {
            assert_eq!(path.parse::<FieldPath>().unwrap_err().offset(), at, "{path}");
        }
    }
}
