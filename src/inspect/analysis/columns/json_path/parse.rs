//! From the text of a path to its steps.

use serde_json::Value as Json;

use super::{JsonPath, Step};

/// It bounds the nesting, and so the recursion.
const LONGEST: usize = 2000;
const OPERATOR: [char; 4] = ['!', '<', '>', '='];

type Parsed<T> = Result<T, &'static str>;

/// A closing brace ends the path: the server uses only the first of several.
pub(super) fn path(text: &str) -> Parsed<JsonPath> {
    if text.len() > LONGEST {
        return Err("more than 2,000 characters");
    }
    let mut parser = Parser { rest: text, steps: Vec::new() };
    while let Some(next) = parser.rest.chars().next().filter(|next| *next != '}') {
        parser.step(next)?;
    }
    Ok(JsonPath(parser.steps))
}

struct Parser<'a> {
    rest: &'a str,
    steps: Vec<Step>,
}

fn ends_a_word(c: char) -> bool {
    " \t\r\n.,[]$@{}".contains(c)
}

fn starts_a_word(c: char) -> bool {
    c == '_' || c.is_alphanumeric()
}

/// Where the first character is that passes the test and follows no backslash.
fn find_unescaped(text: &str, mut is_it: impl FnMut(char) -> bool) -> Option<usize> {
    let mut characters = text.char_indices();
    while let Some((at, c)) = characters.next() {
        if c == '\\' {
            characters.next();
        } else if is_it(c) {
            return Some(at);
        }
    }
    None
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    /// Takes the text up to `end`, or all of it.
    fn take(&mut self, end: Option<usize>) -> &'a str {
        let (taken, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn step(&mut self, next: char) -> Parsed<()> {
        if self.eat(" ") || self.eat("@") || self.eat("$") {
            return Ok(());
        }
        let step = if self.eat("[?(") {
            self.filter()?
        } else if self.eat("[") {
            return self.bracket();
        } else if self.eat("..") {
            if !self.rest.starts_with(starts_a_word) {
                Step::Descendants
            } else {
                self.steps.push(Step::Descendants);
                self.field()
            }
        } else if self.eat(".") {
            self.field()
        } else if self.eat("\"") || self.eat("'") {
            self.quoted(next)?
        } else if next.is_ascii_digit() || ['+', '-'].contains(&next) {
            self.number()?
        } else if starts_a_word(next) {
            match self.take(self.rest.find(ends_a_word)) {
                "true" => Step::Literal(true.into()),
                "false" => Step::Literal(false.into()),
                "range" => return Err("a range, which is not supported"),
                _ => Step::Word,
            }
        } else {
            return Err("a character that JSONPath does not have");
        };
        self.steps.push(step);
        Ok(())
    }

    fn field(&mut self) -> Step {
        match self.take(find_unescaped(self.rest, ends_a_word)) {
            "*" => Step::Children,
            name => Step::Field(name.replace('\\', "")),
        }
    }

    fn quoted(&mut self, quote: char) -> Parsed<Step> {
        let end = find_unescaped(self.rest, |c| c == quote).ok_or("a quote that is never closed")?;
        let text = self.take(Some(end));
        self.take(Some(1));
        let as_json = if quote == '"' { text.to_owned() } else { text.replace("\\'", "'").replace('"', "\\\"") };
        serde_json::from_str(&format!("\"{as_json}\"")).map(Step::Literal).map_err(|_| "an unknown escape")
    }

    fn number(&mut self) -> Parsed<Step> {
        let after_the_first = self.rest[1..].find(|c: char| !c.is_ascii_digit() && c != '.');
        let text = self.take(after_the_first.map(|length| length + 1));
        let number = text.parse::<i64>().map(Json::from).or_else(|_| text.parse::<f64>().map(Json::from));
        number.map(Step::Literal).map_err(|_| "a malformed number")
    }

    fn bracket(&mut self) -> Parsed<()> {
        let inside = self.take(Some(self.rest.find(']').ok_or("a bracket that is never closed")?));
        self.eat("]");
        if inside.contains(',') {
            let paths = inside.split(',').map(|part| path(&format!("[{}]", part.trim())));
            self.steps.push(Step::Union(paths.collect::<Parsed<_>>()?));
        } else if let Some(name) = inside.strip_prefix('\'').and_then(|name| name.strip_suffix('\'')) {
            self.steps.extend(path(&format!(".{name}"))?.0);
        } else {
            self.steps.push(positions(inside)?);
        }
        Ok(())
    }

    fn filter(&mut self) -> Parsed<Step> {
        let mut open_quote = None;
        let end = find_unescaped(self.rest, |c| {
            if open_quote == Some(c) {
                open_quote = None;
            } else if open_quote.is_none() && ['"', '\''].contains(&c) {
                open_quote = Some(c);
            }
            c == ')' && open_quote.is_none()
        });
        let test = self.take(end);
        if !self.eat(")]") {
            return Err("a filter that is never closed");
        }
        let Some(at) = test.find(OPERATOR) else { return Ok(Step::Exists(path(test)?)) };
        let (left, rest) = test.split_at(at);
        let right = rest.trim_start_matches(OPERATOR);
        let operator = rest[..rest.len() - right.len()].to_owned();
        Ok(Step::Compare { left: path(left)?, operator, right: path(right)? })
    }
}

/// `2`, `*`, `-1:` or `0:6:2`.
fn positions(text: &str) -> Parsed<Step> {
    const MALFORMED: &str = "a bracket with no position or quoted name";
    let number = |text: &str| Some(text).filter(|text| !text.is_empty()).map(str::parse).transpose().or(Err(MALFORMED));
    let parts: Vec<&str> = if text == "*" { vec!["", ""] } else { text.split(':').collect() };
    let start = number(parts[0])?.unwrap_or(0);
    match parts[1..] {
        [] => Ok(Step::Element(start)),
        [end] => Ok(Step::Slice { start, end: number(end)?, stride: 1 }),
        [end, stride] => Ok(Step::Slice { start, end: number(end)?, stride: number(stride)?.unwrap_or(1) }),
        _ => Err(MALFORMED),
    }
}
