//! A report for a ticket, in Markdown: the source, the findings with their evidence, and the tables that matter.

mod asked;
mod details;
mod file;
mod markdown;
mod tables;
mod types;
mod verdict;

use kinformer::inspect::{InformerSnapshot, Page, Snapshot, Term};

use crate::session::{Session, overview};
use crate::term::text::{self, count};
use markdown::text;

pub use file::{check, profile, write_files};

/// How many types get a section of their own, beside those with a finding.
const DETAILED: usize = 3;
const WITHHELD: &str = "Left out, as it could hold Secret values.";

/// What the viewer was asking, beside the snapshot.
#[derive(Clone, Default)]
pub struct Interest {
    pub terms: Vec<Term>,
    /// The informer on show.
    pub selected: Option<String>,
    pub on_show: Vec<Exhibit>,
}

#[derive(Clone)]
pub enum Exhibit {
    Table { title: String, filter: String, page: Box<Page> },
    Text { title: String, lines: Vec<String> },
}

pub async fn render(session: &Session, snapshot: &Snapshot, interest: &Interest) -> String {
    let mut report = Report { session, snapshot, blocks: Vec::new() };
    report.source().await;
    report.findings().await;
    report.on_show(interest);
    report.matches(interest).await;
    report.overview().await;
    let ranked = overview::ranked(snapshot).into_iter().enumerate();
    for (rank, informer) in ranked.filter(|(_, informer)| informer.synced) {
        let has_a_finding = snapshot.findings.iter().any(|finding| finding.resource == informer.name);
        if rank < DETAILED || has_a_finding || interest.selected.as_ref() == Some(&informer.name) {
            report.informer(informer).await;
        }
    }
    report.blocks.iter().map(|block| block.trim_end().to_owned() + "\n").collect::<Vec<_>>().join("\n")
}

struct Report<'a> {
    session: &'a Session,
    snapshot: &'a Snapshot,
    blocks: Vec<String>,
}

impl Report<'_> {
    fn add(&mut self, block: impl Into<String>) {
        self.blocks.push(block.into());
    }

    fn table(&mut self, page: &Page) {
        if !page.rows.is_empty() {
            self.add(markdown::table(&page.columns, &page.rows));
        }
        if page.total > page.rows.len() {
            self.add(format!("These are {} of {} rows.", count(page.rows.len()), count(page.total)));
        }
        self.blocks.extend(page.progress.map(|done| format!("The search had covered only {}.", text::percent(done))));
        self.blocks.extend(page.note.as_ref().map(|note| format!("Note: {}", text(note))));
    }

    /// A table under a caption, unless it is empty.
    fn captioned(&mut self, caption: &str, page: &Page) {
        if !page.rows.is_empty() {
            self.add(caption);
            self.table(page);
        }
    }

    fn is_of_secrets(&self, informer: &str) -> bool {
        self.snapshot.informer(informer).is_some_and(holds_secrets)
    }

    /// With `--show-secrets`, whatever is made from a Secret's body can hold its values.
    fn may_hold_secret_values(&self, informer: &str) -> bool {
        self.is_of_secrets(informer) && self.session.local().is_ok_and(|local| local.setup.flags.show_secrets)
    }
}

fn holds_secrets(informer: &InformerSnapshot) -> bool {
    informer.holds_secrets || informer.scope.resource.is_secret()
}
