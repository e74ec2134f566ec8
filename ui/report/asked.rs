//! The part of a report that is about what the viewer was looking at, and asking.

use kinformer::inspect::{InformerSnapshot, InspectErrorKind, List, Term};

use super::markdown::{self, text};
use super::{Exhibit, Interest, Report, WITHHELD};
use crate::session::overview;
use crate::session::pages::first_rows;
use crate::term::text::plural;

const MOST_MATCHES: usize = 50;

impl Report<'_> {
    pub(super) fn on_show(&mut self, interest: &Interest) {
        let selected = interest.selected.as_deref().unwrap_or_default();
        for exhibit in &interest.on_show {
            let (Exhibit::Table { title, .. } | Exhibit::Text { title, .. }) = exhibit;
            self.add(format!("## On show: {}", text(title)));
            match exhibit {
                _ if self.may_hold_secret_values(selected) => self.add(WITHHELD),
                Exhibit::Table { filter, page, .. } => {
                    let shows_filter = !filter.is_empty() && !self.is_of_secrets(selected);
                    self.blocks.extend(shows_filter.then(|| format!("Filtered by {}", text(filter))));
                    self.table(page);
                }
                Exhibit::Text { lines, .. } => self.add(markdown::block(lines)),
            }
        }
    }

    pub(super) async fn matches(&mut self, interest: &Interest) {
        let is_asked = |one: &&InformerSnapshot| interest.selected.as_ref().is_none_or(|name| *name == one.name);
        for informer in self.snapshot.informers.iter().filter(is_asked).filter(|_| !interest.terms.is_empty()) {
            let list = List::Where(interest.terms.clone());
            let answer = first_rows(&*self.session.shown(), &informer.name, list, MOST_MATCHES).await;
            let is_telling = answer.as_ref().is_ok_and(|page| page.total > 0) || interest.selected.is_some();
            if overview::has_many_types(self.snapshot) && !is_telling {
                continue;
            }
            // Somebody who looks for a Secret by its value has typed that value.
            let is_refused = answer.as_ref().is_err_and(|error| error.kind() == InspectErrorKind::Forbidden);
            let has_secrets = is_refused || self.snapshot.informers.iter().filter(is_asked).any(super::holds_secrets);
            let could_be_one =
                |term: &Term| has_secrets && (term.spec.starts_with("field:") || term.spec.starts_with("annotation:"));
            let word = |term: &Term| if could_be_one(term) { format!("{} …", term.spec) } else { term.to_string() };
            let terms = interest.terms.iter().map(word).collect::<Vec<_>>().join(" ");
            self.add(format!("## {} where {}", text(&informer.name), text(&terms)));
            match answer {
                Ok(page) => {
                    let lookup = page.lookup.iter().map(|lookup| format!(", from {}", text(&lookup.to_string())));
                    self.add(format!("{}{}.", plural(page.total, "object"), lookup.collect::<String>()));
                    self.table(&page);
                }
                Err(error) => self.add(format!("Unknown: {}", text(&error.to_string()))),
            }
        }
    }
}
