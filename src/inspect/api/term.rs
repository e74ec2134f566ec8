//! A question of a cache: for which objects does an index SPEC give this value?

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::words;
use crate::store::Index;
use crate::support::syntax::SyntaxError;

const WHAT: &str = "term";

/// `SPEC=VALUE` or `SPEC!=VALUE`, with the SPEC of an [`Index`]. As in kubectl, `!=` holds where there is no value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Term {
    /// The SPEC, spelled out: `label:app` for `app`.
    pub spec: String,
    /// The value.
    pub value: String,
    /// Whether it is `!=`.
    pub is_negated: bool,
    /// The SPEC as it was written, if that was a plain name. An index of that name comes before the label.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) plain_name: Option<String>,
}

/// How some terms were answered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Lookup {
    /// The indexes that were read.
    pub indexes: Vec<String>,
    /// The SPECs that have no index, and were computed for each object.
    pub scans: Vec<String>,
    /// How many objects those were.
    pub scanned: usize,
    /// The real time that it took.
    pub took: Duration,
}

impl Term {
    /// Reads terms with spaces between them. A value that has spaces stands in quotes.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, SyntaxError> {
        let mut terms = Vec::new();
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let (term, after) = Self::parse_next(text, rest, false)?;
            terms.push(term);
            rest = after.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
        }
        Ok(terms)
    }

    /// Reads a term from `rest`, which is an end of `text`, and returns what follows it.
    fn parse_next<'a>(text: &str, rest: &'a str, is_alone: bool) -> Result<(Self, &'a str), SyntaxError> {
        let fault = |rest: &str, problem: &str| SyntaxError::new(WHAT, text, text.len() - rest.len(), problem);
        let (spec, after) = rest.split_at(spec_len(rest));
        let index: Index = spec.parse().map_err(|e: SyntaxError| e.within(WHAT, text, text.len() - rest.len()))?;
        // It would be a label's key, which no object has.
        if ["spec.", "status.", "metadata."].iter().any(|top| spec.starts_with(top)) && !spec.contains('/') {
            return Err(fault(rest, &format!("a field is written field:{spec}")));
        }
        let plain_name = (spec != index.name()).then(|| spec.to_owned());
        let spec = index.name().to_owned();
        let operator = ["!=", "==", "="].into_iter().find(|operator| after.starts_with(operator));
        let operator = operator.ok_or_else(|| fault(after, "expected = or !=, with no space, as in app=web"))?;
        let after = &after[operator.len()..];
        let is_free_text = spec.starts_with("field:") || spec.starts_with("annotation:");
        let (value, after) = match after.chars().next() {
            Some(quote @ ('"' | '\'')) => {
                after[1..].split_once(quote).ok_or_else(|| fault(after, "this quote is never closed"))?
            }
            _ if is_free_text && is_alone => (after, ""),
            _ => {
                let end = after.find(|c: char| c.is_whitespace() || (c == ',' && !is_free_text));
                after.split_at(end.unwrap_or(after.len()))
            }
        };
        Ok((Self { spec, value: value.to_owned(), is_negated: operator == "!=", plain_name }, after))
    }
}

/// A SPEC ends at an operator or a space that is not between the brackets of a field path.
fn spec_len(text: &str) -> usize {
    let mut is_in_brackets = false;
    let mut quote = None;
    for (at, c) in text.char_indices() {
        match c {
            _ if quote == Some(c) => quote = None,
            _ if quote.is_some() => {}
            '"' | '\'' if is_in_brackets => quote = Some(c),
            '[' | ']' => is_in_brackets = c == '[',
            _ if !is_in_brackets && (c == '=' || c == '!' || c.is_whitespace()) => return at,
            _ => {}
        }
    }
    text.len()
}

/// One term alone. The value of a field or an annotation is all the rest, and needs no quotes.
impl FromStr for Term {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        match Self::parse_next(text, text, true)? {
            (term, "") => Ok(term),
            (_, rest) => {
                Err(SyntaxError::new(WHAT, text, text.len() - rest.len(), "expected the end; give each term by itself"))
            }
        }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { spec, value, is_negated, plain_name } = self;
        let spec = plain_name.as_ref().unwrap_or(spec);
        let operator = if *is_negated { "!=" } else { "=" };
        let needs_quotes = value.contains(char::is_whitespace) || value.starts_with(['"', '\'']);
        let quote = match needs_quotes {
            false => "",
            true if value.contains('"') => "'",
            true => "\"",
        };
        write!(f, "{spec}{operator}{quote}{value}{quote}")
    }
}

/// Such as `the index label:app and a scan of 20 objects, in 1.2ms`.
impl fmt::Display for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let indexes = match &self.indexes[..] {
            [] => None,
            [only] => Some(format!("the index {only}")),
            several => Some(words::plural(several.len(), "index")),
        };
        let scan = (!self.scans.is_empty()).then(|| format!("a scan of {}", words::plural(self.scanned, "object")));
        let means: Vec<String> = indexes.into_iter().chain(scan).collect();
        write!(f, "{}, in {}", means.join(" and "), words::time(self.took))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_read_back_as_they_are_written() {
        let line = r#"app=web,tier!=db field:c[?(@.type == "a]=b")].s==True annotation:note='a "b"' team="#;
        let terms = Term::parse_all(line).unwrap();
        let written: Vec<String> = terms.iter().map(Term::to_string).collect();
        let field = r#"field:c[?(@.type == "a]=b")].s=True"#;
        assert_eq!(written, ["app=web", "tier!=db", field, r#"annotation:note='a "b"'"#, "team="]);
        assert_eq!(Term::parse_all(&written.join(" ")).unwrap(), terms);
        assert_eq!("field:m=no, not=here".parse::<Term>().unwrap().value, "no, not=here");
    }

    #[test]
    fn faults_are_located() {
        for (line, at) in [
            ("app", 3),
            ("=web", 0),
            ("a=b c = d", 5),
            ("a=b field:x..y=1", 12),
            ("a='b", 2),
            ("a!b", 1),
            ("a=b status.phase=Pending", 4),
        ] {
            assert_eq!(Term::parse_all(line).unwrap_err().offset(), at, "{line}");
        }
        assert_eq!("a=b,c=d".parse::<Term>().unwrap_err().offset(), 3);
    }
}
