//! Label and field selectors, in the API server's grammar.

use std::fmt;
use std::str::FromStr;

use super::Object;
use super::path::FieldPath;
use crate::support::syntax::SyntaxError;

/// A label selector, such as `app=web,tier in (a,b),!canary`. The default one matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    text: String,
    terms: Vec<(String, Test)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Test {
    Present,
    Absent,
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

impl Selector {
    /// Whether the object's labels meet every term. It needs no decode.
    pub fn matches<K>(&self, object: &Object<K>) -> bool {
        self.terms.iter().all(|(key, test)| {
            let value = object.label(key);
            let among = |values: &[String]| value.is_some_and(|value| values.iter().any(|listed| listed == value));
            let number = || value.and_then(|value| value.parse::<i64>().ok());
            match test {
                Test::Present => value.is_some(),
                Test::Absent => value.is_none(),
                Test::In(values) => among(values),
                Test::NotIn(values) => !among(values),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }

    /// Whether it has no terms.
    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// Where and why `key` cannot be the key of a label or an annotation.
    pub(crate) fn check_key(key: &str) -> Result<(), (usize, &'static str)> {
        let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
        let is_dns_label = |part: &str| {
            part.trim_matches('-').len() == part.len()
                && !part.is_empty()
                && part.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-')
        };
        if prefix.is_some_and(|prefix| prefix.len() > 253 || !prefix.split('.').all(is_dns_label)) {
            return Err((0, "what stands before the / must be a lower-case DNS name"));
        }
        let offset = key.len() - name.len();
        if name.is_empty() {
            return Err((offset, "expected a key"));
        }
        check_value(name).map_err(|(at, problem)| (offset + at, problem))
    }
}

fn check_value(value: &str) -> Result<(), (usize, &'static str)> {
    let inner = |c: char| "-_.".contains(c);
    if let Some(at) = value.find(|c: char| !c.is_ascii_alphanumeric() && !inner(c)) {
        Err((at, "only letters, digits, -, _ and . are allowed"))
    } else if value.starts_with(inner) {
        Err((0, "it must start with a letter or digit"))
    } else if value.ends_with(inner) {
        Err((value.len() - 1, "it must end with a letter or digit"))
    } else if value.len() > 63 {
        Err((63, "63 characters are the most"))
    } else {
        Ok(())
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

const BLANK: [char; 4] = [' ', '\t', '\r', '\n'];

impl<'a> Parser<'a> {
    /// Skips blanks, and says where the next token starts.
    fn at(&mut self) -> usize {
        self.rest = self.rest.trim_start_matches(BLANK);
        self.text.len() - self.rest.len()
    }

    fn fault(&self, at: usize, problem: &str) -> SyntaxError {
        SyntaxError::new("label selector", self.text, at, problem)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.at();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str, problem: &str) -> Result<(), SyntaxError> {
        let at = self.at();
        if self.eat(token) { Ok(()) } else { Err(self.fault(at, problem)) }
    }

    fn word(&mut self, check: fn(&str) -> Result<(), (usize, &'static str)>) -> Result<&'a str, SyntaxError> {
        let start = self.at();
        let end = self.rest.find(|c| BLANK.contains(&c) || "=!(),<>".contains(c)).unwrap_or(self.rest.len());
        let word;
        (word, self.rest) = self.rest.split_at(end);
        check(word).map(|()| word).map_err(|(at, problem)| self.fault(start + at, problem))
    }

    fn value(&mut self) -> Result<String, SyntaxError> {
        self.word(check_value).map(str::to_owned)
    }

    fn number(&mut self) -> Result<i64, SyntaxError> {
        let at = self.at();
        self.value()?.parse().map_err(|_| self.fault(at, "expected a whole number"))
    }

    fn set(&mut self) -> Result<Vec<String>, SyntaxError> {
        self.expect("(", "expected (")?;
        let mut values = vec![self.value()?];
        while self.eat(",") {
            values.push(self.value()?);
        }
        self.expect(")", "expected , or )").map(|()| values)
    }

    fn term(&mut self) -> Result<(String, Test), SyntaxError> {
        let negated = self.eat("!");
        let key = self.word(Selector::check_key)?.to_owned();
        let at = self.at();
        let test = if negated {
            Test::Absent
        } else if self.rest.is_empty() || self.rest.starts_with(',') {
            Test::Present
        } else if self.eat("==") || self.eat("=") {
            Test::In(vec![self.value()?])
        } else if self.eat("!=") {
            Test::NotIn(vec![self.value()?])
        } else if self.eat(">") {
            Test::Above(self.number()?)
        } else if self.eat("<") {
            Test::Below(self.number()?)
        } else {
            match self.word(|_| Ok(()))? {
                "in" => Test::In(self.set()?),
                "notin" => Test::NotIn(self.set()?),
                _ => return Err(self.fault(at, "expected =, !=, in, notin, > or <")),
            }
        };
        Ok((key, test))
    }
}

impl FromStr for Selector {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let mut parser = Parser { text, rest: text };
        let mut terms = Vec::new();
        while parser.at() < text.len() {
            if !terms.is_empty() {
                parser.expect(",", "expected a comma or the end")?;
            }
            terms.push(parser.term()?);
        }
        Ok(Self { text: text.trim_matches(BLANK).to_owned(), terms })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A field selector, such as `status.phase!=Running,spec.nodeName=a`. Which fields a type allows is the server's word.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldSelector {
    text: String,
    terms: Vec<(FieldPath, bool, String)>,
}

impl FieldSelector {
    /// Whether the object meets every term. A missing field has its zero value: empty, `false` or `0`.
    pub fn matches<K>(&self, object: &Object<K>) -> bool {
        self.terms.iter().all(|(path, equal, wanted)| {
            let zero = match path.to_string().as_str() {
                "spec.hostNetwork" | "spec.unschedulable" => "false",
                "status.replicas" => "0",
                _ => "",
            };
            (path.values(object).first().map_or(zero, String::as_str) == wanted) == *equal
        })
    }

    /// Whether it has no terms.
    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }
}

impl FromStr for FieldSelector {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        const WHAT: &str = "field selector";
        let fault = |at, problem| SyntaxError::new(WHAT, text, at, problem);
        let mut terms = Vec::new();
        let mut start = 0;
        while start < text.len() {
            let rest = &text[start..];
            let name_len = rest.find(['=', '!', ',']).unwrap_or(rest.len());
            if rest.starts_with(',') {
                start += 1;
                continue;
            }
            let path = rest[..name_len].parse().map_err(|error: SyntaxError| error.within(WHAT, text, start))?;
            let operator = ["!=", "==", "="].into_iter().find(|operator| rest[name_len..].starts_with(operator));
            let operator = operator.ok_or_else(|| fault(start + name_len, "expected =, == or !="))?;
            let first = start + name_len + operator.len();
            let mut value = String::new();
            let mut chars = text[first..].char_indices();
            start = loop {
                match chars.next() {
                    None => break text.len(),
                    Some((at, ',')) => break first + at,
                    Some((at, '=')) => return Err(fault(first + at, r"write \= for = in a value")),
                    Some((at, '\\')) => match chars.next() {
                        Some((_, c @ ('\\' | ',' | '='))) => value.push(c),
                        _ => return Err(fault(first + at, r"only \\, \, and \= are escapes")),
                    },
                    Some((_, c)) => value.push(c),
                }
            };
            terms.push((path, operator != "!=", value));
        }
        Ok(Self { text: text.to_owned(), terms })
    }
}

impl fmt::Display for FieldSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
