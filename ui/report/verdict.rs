//! The head of a report: where it is from, and what is wrong.

use kinformer::inspect::{Capability, Finding, Snapshot, not_judged};

use super::markdown::text;
use super::{Report, WITHHELD};

use crate::term::{phrases, text};

/// So many findings get their profiles, keys and stacks.
const MOST_DETAILED: usize = 10;

impl Report<'_> {
    pub(super) async fn source(&mut self) {
        let about = &self.session.about;
        let mut versions = vec![format!("kinformer {}", env!("CARGO_PKG_VERSION"))];
        versions.extend(about.kubernetes_version().await.map(|version| format!("Kubernetes {version}")));
        if let Some(process) = &self.snapshot.process {
            versions
                .push(format!("Go {}", process.go_version.as_deref().unwrap_or("unknown").trim_start_matches("go")));
            versions.push(format!("client-go {}", process.client_go_version.as_deref().unwrap_or("unknown")));
        }
        let date = text::zoned(self.snapshot.date).strftime("%Y-%m-%d %H:%M:%S %:z");
        let since = text::time(self.session.position(self.snapshot));
        let tense = match (about.length, self.session.moment()) {
            _ if self.snapshot.capabilities.lacks(Capability::Rates) => ", when the saved file was read".to_owned(),
            (Some(length), _) => format!(", {since} into a recording of {}", text::time(length)),
            (None, Some(_)) => format!(", a moment in the past, {since} after the start"),
            (None, None) => format!(", {since} after the start"),
        };
        let place = [about.place.as_str(), &about.scope].into_iter().filter(|part| !part.is_empty());
        self.add("# kinformer report");
        if let Some(first) = self.snapshot.findings.first() {
            self.add(format!(
                "**Cause: {} in {}.** {}",
                text(&first.id),
                text(&phrases::place(first)),
                self.evidence(first)
            ));
        }
        self.blocks.extend(
            self.snapshot
                .ending
                .iter()
                .map(|words| format!("**This is the last state that was seen.** After it, {}", text(words))),
        );
        self.add(format!(
            "- **Source:** {}, {}\n- **Time:** {date}{tense}\n- **Versions:** {}",
            about.kind,
            text(&place.collect::<Vec<_>>().join(" · ")),
            text(&versions.join(", "))
        ));
    }

    pub(super) async fn findings(&mut self) {
        let Snapshot { findings, cleared, notes, .. } = self.snapshot;
        let unjudged = not_judged(self.snapshot);
        let gaps: Vec<String> =
            notes.iter().chain(&self.session.about.warning).map(|note| format!("- Note: {}\n", text(note))).collect();
        let gaps =
            gaps.concat() + &unjudged.iter().map(|gap| format!("- Not judged: {}\n", text(gap))).collect::<String>();
        self.add("## Findings");
        if findings.is_empty() {
            self.add(if gaps.is_empty() { "None holds." } else { "None, in what could be judged." });
        }
        for (at, finding) in findings.iter().enumerate() {
            self.finding(finding, "");
            if at < MOST_DETAILED {
                self.details(finding).await;
            }
        }
        cleared.iter().for_each(|finding| self.finding(finding, " (cleared since)"));
        if !gaps.is_empty() {
            self.add("## Not covered");
            self.add(gaps);
        }
    }

    fn evidence(&self, finding: &Finding) -> String {
        if self.may_hold_secret_values(&finding.resource) { WITHHELD.to_owned() } else { text(&finding.message) }
    }

    fn finding(&mut self, finding: &Finding, state: &str) {
        self.add(format!("### {} in {}{state}", text(&finding.id), text(&phrases::place(finding))));

        let mut items = vec![
            format!("- **Evidence:** {}", self.evidence(finding)),
            format!("- **What to do:** {}", text(&finding.advice)),
            format!("- **Began:** {} earlier", text::time(self.snapshot.now.saturating_sub(finding.since))),
        ];
        items.extend(finding.caused_by.iter().map(|cause| format!("- **Caused by:** {}", text(cause))));
        items.extend(crate::learn::command_for(&finding.id).map(|command| format!("- **Lesson:** `{command}`")));
        self.add(items.join("\n"));
    }
}
