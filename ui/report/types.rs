//! The part of a report that has the ranking of the types, and the figures of some.

use kinformer::inspect::{InformerSnapshot, List, Query};

use super::markdown::{self, text};
use super::{Report, tables};
use crate::session::overview;
use crate::session::pages::{ALL_TYPES, first_rows};
use crate::term::phrases;
use crate::term::text::some_of;

/// Of a table, a report has the first rows.
const ROWS: usize = 10;
const MOST_TYPES: usize = 30;

impl Report<'_> {
    pub(super) async fn overview(&mut self) {
        let (rows, rest) = overview::summary(self.snapshot, MOST_TYPES);
        if !self.snapshot.informers.is_empty() {
            self.add("## Types");
            self.add(if overview::has_events(self.snapshot) {
                "By their events in the last minute:"
            } else {
                "By their number of objects:"
            });
            self.add(markdown::table(&overview::columns(self.snapshot), &rows));
            self.blocks.extend(rest.map(|rest| format!("… {rest}.")));
        }
        let forbidden = overview::forbidden(&self.session.about, self.snapshot);
        self.blocks.extend((!forbidden.is_empty()).then(|| format!("Forbidden: {}.", text(&some_of(&forbidden)))));
        if let Ok(writers) = self.session.page(Query::new(ALL_TYPES, List::Managers, ROWS)).await {
            self.captioned("The writers of all types, estimated from a sample:", &writers);
        }
        self.captioned("## Controllers", &tables::controllers(self.snapshot, ROWS));
        if let Some(process) = &self.snapshot.process {
            self.add("## The program");
            let facts =
                phrases::process(process).into_iter().map(|(term, words)| format!("- **{term}:** {}\n", text(&words)));
            self.add(facts.collect::<String>());
            if let Some(account) = crate::term::memory::account(self.snapshot, 96) {
                self.add("Its memory:");
                self.add(markdown::block(&account));
            }
            self.captioned("The handlers that were seen at work:", &tables::handlers(process, ROWS));
        }
    }

    pub(super) async fn informer(&mut self, informer: &InformerSnapshot) {
        self.add(format!("## Type {}", text(&informer.name)));
        let mut facts = vec![format!("- **Watch:** {}", text(&phrases::state(informer)))];
        facts.extend(informer.reflector.error.iter().map(|error| format!("- **Error:** {}", text(&error.to_string()))));
        facts.extend(informer.budget.map(|budget| format!("- **Budget of a handler:** {budget}")));
        let mix = phrases::mix(informer);
        facts.extend((!mix.is_empty()).then(|| format!("- **Updates:** {}", text(&mix))));
        self.add(facts.join("\n"));
        self.captioned("Listeners:", &tables::listeners(informer));
        for listener in &informer.listeners {
            let is_under_a_finding = self
                .snapshot
                .findings
                .iter()
                .any(|one| (&one.resource, &one.subject) == (&informer.name, &listener.name));
            if let Some(stack) = listener.stack.as_ref().filter(|stack| !stack.frames.is_empty() && !is_under_a_finding)
            {
                self.add(format!("The handler {} is at:", text(&listener.name)));
                self.add(markdown::block(&stack.frames.iter().take(ROWS).map(ToString::to_string).collect::<Vec<_>>()));
            }
        }
        for (caption, list) in [("Hot keys:", List::HotKeys), ("Changed paths:", List::ChangedPaths)] {
            if let Ok(page) = first_rows(&*self.session.shown(), &informer.name, list, ROWS / 2).await {
                self.captioned(caption, &page);
            }
        }
    }
}
