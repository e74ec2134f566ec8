//! A report for a ticket, in Markdown: the source, the findings with their evidence, and the tables that matter.

mod markdown;
mod tables;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use kinformer::inspect::{Finding, InformerSnapshot, List, Page, Query, Snapshot, Term};

use crate::cli::config;
use crate::session::gaps::some_of;
use crate::session::pages::{ALL_TYPES, first_rows};
use crate::session::{Session, coverage, overview};
use crate::term::phrases;
use crate::term::text::{self, count, plural};
use crate::usage::Usage;
use markdown::text;

/// Of a table, a report has the first rows.
const ROWS: usize = 10;
const MOST_MATCHES: usize = 50;
const MOST_TYPES: usize = 30;
/// How many types get a section of their own, beside those with a finding.
const DETAILED: usize = 3;
const VERSION_PATIENCE: Duration = Duration::from_secs(3);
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

/// Refuses, before anything runs, a file that could not be written at the end.
pub fn check(path: &Path) -> Result<(), Usage> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let problem = match () {
        () if path.symlink_metadata().is_ok() => "it exists, and is not replaced".to_owned(),
        () if !folder.is_dir() => format!("there is no folder {}", folder.display()),
        () => match tempfile::NamedTempFile::new_in(folder) {
            Ok(_) => return Ok(()),
            Err(error) => error.kind().to_string(),
        },
    };
    Err(Usage(format!("cannot write the report {}: {problem}", path.display())))
}

/// Writes a file that must not exist.
pub async fn write_new(path: &Path, session: &Session, snapshot: &Snapshot, interest: &Interest) -> Result<()> {
    if !config::save(path, &render(session, snapshot, interest).await, false)? {
        bail!("cannot write the report {}: it exists, and is not replaced", path.display());
    }
    Ok(())
}

pub async fn render(session: &Session, snapshot: &Snapshot, interest: &Interest) -> String {
    let mut report = Report { session, snapshot, blocks: Vec::new() };
    report.source().await;
    report.findings();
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
        self.blocks.extend(page.progress.map(|done| format!("Only {} had been gone through.", text::percent(done))));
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
        self.snapshot.informer(informer).is_some_and(|informer| informer.scope.resource.is_secret())
    }

    /// With `--show-secrets`, whatever is made from a Secret's body can hold its values.
    fn may_hold_secret_values(&self, informer: &str) -> bool {
        self.is_of_secrets(informer) && self.session.local().is_ok_and(|local| local.setup.flags.show_secrets)
    }

    async fn source(&mut self) {
        let about = &self.session.about;
        let mut versions = vec![format!("kinformer {}", env!("CARGO_PKG_VERSION"))];
        if let Some(client) = &about.client {
            let answer = tokio::time::timeout(VERSION_PATIENCE, client.apiserver_version()).await;
            let version = answer.ok().and_then(Result::ok).map(|version| version.git_version);
            versions.push(format!("Kubernetes {}", version.as_deref().unwrap_or("unknown")));
        }
        if let Some(process) = &self.snapshot.process {
            versions.push(format!("Go {}", process.go_version.as_deref().unwrap_or("unknown")));
            versions.push(format!("client-go {}", process.client_go_version.as_deref().unwrap_or("unknown")));
        }
        let date = text::zoned(self.snapshot.date).strftime("%Y-%m-%d %H:%M:%S %:z");
        let since = text::time(self.snapshot.now);
        let tense = match (about.length, self.session.moment()) {
            _ if self.snapshot.process.as_ref().is_some_and(|process| process.saved) => {
                ", when the saved file was read".to_owned()
            }
            (Some(length), _) => format!(", {since} into a recording of {}", text::time(length)),
            (None, Some(_)) => format!(", a moment in the past, {since} after the start"),
            (None, None) => format!(", {since} after the start"),
        };
        let place = [about.place.as_str(), &about.scope].into_iter().filter(|part| !part.is_empty());
        self.add("# kinformer report");
        self.add(format!(
            "- **Source:** {}, {}\n- **Time:** {date}{tense}\n- **Versions:** {}",
            about.kind,
            text(&place.collect::<Vec<_>>().join(" · ")),
            text(&versions.join(", "))
        ));
    }

    fn findings(&mut self) {
        let Snapshot { findings, cleared, notes, .. } = self.snapshot;
        let unjudged = coverage::unjudged(&self.session.about, self.snapshot);
        let gaps: Vec<String> =
            notes.iter().chain(&self.session.about.warning).map(|note| format!("- Note: {}\n", text(note))).collect();
        let gaps =
            gaps.concat() + &unjudged.iter().map(|gap| format!("- Not judged: {}\n", text(gap))).collect::<String>();
        self.add("## Findings");
        if findings.is_empty() {
            self.add(if gaps.is_empty() { "None holds." } else { "None holds in what could be judged." });
        }
        findings.iter().for_each(|finding| self.finding(finding, ""));
        cleared.iter().for_each(|finding| self.finding(finding, " (cleared since)"));
        if !gaps.is_empty() {
            self.add("## Not covered");
            self.add(gaps);
        }
    }

    fn finding(&mut self, finding: &Finding, state: &str) {
        self.add(format!("### {} in {}{state}", text(&finding.id), text(&phrases::place(finding))));
        let withheld = self.may_hold_secret_values(&finding.resource);
        let mut items = vec![
            format!("- **Evidence:** {}", if withheld { WITHHELD.to_owned() } else { text(&finding.message) }),
            format!("- **What to do:** {}", text(&finding.advice)),
            format!("- **Began:** {} earlier", text::time(self.snapshot.now.saturating_sub(finding.since))),
        ];
        items.extend(finding.caused_by.iter().map(|cause| format!("- **Caused by:** {}", text(cause))));
        self.add(items.join("\n"));
    }

    fn on_show(&mut self, interest: &Interest) {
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

    async fn matches(&mut self, interest: &Interest) {
        let is_asked = |one: &&InformerSnapshot| interest.selected.as_ref().is_none_or(|name| *name == one.name);
        for informer in self.snapshot.informers.iter().filter(is_asked).filter(|_| !interest.terms.is_empty()) {
            let list = List::Where(interest.terms.clone());
            let answer = first_rows(&*self.session.shown(), &informer.name, list, MOST_MATCHES).await;
            let is_telling = answer.as_ref().is_ok_and(|page| page.total > 0) || interest.selected.is_some();
            if overview::has_many_types(self.snapshot) && !is_telling {
                continue;
            }
            // Somebody who looks for a Secret by its value has typed that value.
            let has_secrets = self.snapshot.informers.iter().filter(is_asked).any(|one| one.scope.resource.is_secret());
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

    async fn overview(&mut self) {
        let (rows, rest) = overview::summary(self.snapshot, MOST_TYPES);
        if !self.snapshot.informers.is_empty() {
            self.add("## Types");
            self.add("By their events in the last minute:");
            self.add(markdown::table(&overview::COLUMNS, &rows));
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
            self.captioned("The handlers that were seen at work:", &tables::handlers(process, ROWS));
        }
    }

    async fn informer(&mut self, informer: &InformerSnapshot) {
        self.add(format!("## Type {}", text(&informer.name)));
        let mut facts = vec![format!("- **Watch:** {}", text(&phrases::state(&informer.reflector)))];
        facts.extend(informer.reflector.error.iter().map(|error| format!("- **Error:** {}", text(&error.to_string()))));
        facts.extend(informer.budget.map(|budget| format!("- **Budget of a handler:** {budget}")));
        let mix = phrases::mix(&informer.updates);
        facts.extend((!mix.is_empty()).then(|| format!("- **Updates:** {}", text(&mix))));
        self.add(facts.join("\n"));
        self.captioned("Listeners:", &tables::listeners(informer));
        for listener in informer.go.iter().flat_map(|go| &go.listeners) {
            if let Some(stack) = listener.stack.as_ref().filter(|stack| !stack.frames.is_empty()) {
                self.add(format!("The handler {} is at:", text(&listener.name)));
                self.add(markdown::block(&stack.frames[..stack.frames.len().min(ROWS)]));
            }
        }
        for (caption, list) in [("Hot keys:", List::HotKeys), ("Changed paths:", List::ChangedPaths)] {
            if let Ok(page) = first_rows(&*self.session.shown(), &informer.name, list, ROWS / 2).await {
                self.captioned(caption, &page);
            }
        }
    }
}
