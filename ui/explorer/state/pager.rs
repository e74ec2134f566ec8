//! A text that can be scrolled and searched: an object's YAML, or the help.

use kinformer::inspect::Document;

use super::yaml_path;
use crate::term::text::escape;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Syntax {
    #[default]
    Yaml,
    /// Headings, and indented lines that start with a term.
    Prose,
    Diff,
    Plain,
}

/// A heading of the help, and its keys or commands, each with what it does.
pub type Section = (String, Vec<(String, String)>);

#[derive(Default)]
pub struct Pager {
    pub title: String,
    pub syntax: Syntax,
    /// The informer and the text, if it comes from the source.
    pub origin: Option<(String, Document)>,
    /// If it is the help: what that shows while nothing is searched for.
    pub help: Option<Vec<Section>>,
    /// Escaped.
    pub lines: Vec<String>,
    /// Why the text is missing or no longer current.
    pub error: Option<String>,
    /// Whether it is read again with every snapshot.
    pub follows: bool,
    pub due: bool,
    pub waiting: bool,
    pub top: usize,
    /// In an object's YAML, the selected line.
    pub cursor: usize,
    pub left: usize,
    pub search: String,
    /// The line of the present match.
    pub found: Option<usize>,
}

impl Pager {
    pub fn of(informer: &str, title: String, syntax: Syntax, document: Document) -> Self {
        let follows = matches!(document, Document::Object(_) | Document::Output | Document::Key { .. });
        Self { title, syntax, origin: Some((informer.to_owned(), document)), follows, due: true, ..Self::default() }
    }

    pub fn is_help(&self) -> bool {
        self.help.is_some()
    }

    pub fn is_of_an_object(&self) -> bool {
        matches!(self.origin, Some((_, Document::Object(_))))
    }

    /// Whether it shows the output of a command that we have started.
    pub fn is_of_the_output(&self) -> bool {
        matches!(self.origin, Some((_, Document::Output)))
    }

    /// The index SPEC of the field on the selected line, if that has a value.
    pub fn spec_at_cursor(&self) -> Option<String> {
        yaml_path::spec_at(&self.lines.join("\n"), self.cursor)
    }

    pub fn plain(title: &str, text: &str) -> Self {
        Self { syntax: Syntax::Plain, ..Self::prose(title, text) }
    }

    pub fn prose(title: &str, text: &str) -> Self {
        let mut pager = Self { title: title.to_owned(), syntax: Syntax::Prose, ..Self::default() };
        pager.set_text(text);
        pager
    }

    /// Says whether the text is another than before.
    pub fn set_text(&mut self, text: &str) -> bool {
        let lines: Vec<String> = text.lines().map(|line| escape(line).into_owned()).collect();
        self.cursor = self.cursor.min(lines.len().saturating_sub(1));
        std::mem::replace(&mut self.lines, lines) != self.lines
    }

    /// Moves the cursor where there is one, and else the text.
    pub fn shift(&mut self, by: isize, height: usize) {
        if !self.is_of_an_object() {
            return self.scroll(by, height);
        }
        self.cursor = self.cursor.saturating_add_signed(by).min(self.lines.len().saturating_sub(1));
        if by.unsigned_abs() > 1 {
            self.scroll(by, height);
        }
        self.top = self.top.min(self.cursor).max((self.cursor + 1).saturating_sub(height.max(1)));
    }

    fn scroll(&mut self, by: isize, height: usize) {
        let last = self.lines.len().saturating_sub(height);
        self.top = self.top.min(last).saturating_add_signed(by).min(last);
        // Output that is read at its end stays there as it grows.
        if self.top == last && self.is_of_the_output() {
            self.top = usize::MAX;
        }
    }

    /// Where the search matches in a line. It ignores case unless it has a capital.
    pub fn matches(&self, line: &str) -> Vec<std::ops::Range<usize>> {
        let folded = if self.search.contains(char::is_uppercase) { line.to_owned() } else { line.to_ascii_lowercase() };
        let found = folded.match_indices(&self.search).filter(|_| !self.search.is_empty());
        found.map(|(at, text)| at..at + text.len()).collect()
    }

    pub fn matching_lines(&self) -> Vec<usize> {
        (0..self.lines.len())
            .filter(|at| !self.search.is_empty() && !self.matches(&self.lines[*at]).is_empty())
            .collect()
    }

    pub fn find(&mut self, search: String, height: usize) {
        self.search = search;
        self.found = None;
        self.next_match(1, height);
    }

    /// Goes to the next match in this direction, around the ends.
    pub fn next_match(&mut self, direction: isize, height: usize) {
        let all = self.matching_lines();
        let next = match self.found {
            None => all.iter().find(|at| **at >= self.top).or(all.first()),
            Some(now) if direction > 0 => all.iter().find(|at| **at > now).or(all.first()),
            Some(now) => all.iter().rfind(|at| **at < now).or(all.last()),
        };
        self.found = next.copied();
        self.cursor = self.found.unwrap_or(self.cursor);
        if let Some(line) = self.found.filter(|line| !(self.top..self.top + height).contains(line)) {
            self.top = line.saturating_sub(height / 3);
            self.scroll(0, height);
        }
    }
}
