//! The head of a report: where it is from, and what is wrong.

use std::time::Duration;

use kinformer::inspect::{Capability, Finding, Snapshot, not_judged};

use super::markdown::text;
use super::{Report, WITHHELD};

use crate::term::{phrases, text};

const VERSION_PATIENCE: Duration = Duration::from_secs(3);

impl Report<'_> {
    pub(super) async fn source(&mut self) {
        let about = &self.session.about;
        let mut versions = vec![format!("kinformer {}", env!("CARGO_PKG_VERSION"))];
        if let Some(client) = &about.client {
            let answer = tokio::time::timeout(VERSION_PATIENCE, client.apiserver_version()).await;
            let version = answer.ok().and_then(Result::ok).map(|version| version.git_version);
            versions.push(format!("Kubernetes {}", version.as_deref().unwrap_or("unknown")));
        }
        if let Some(process) = &self.snapshot.process {
            versions
                .push(format!("Go {}", process.go_version.as_deref().unwrap_or("unknown").trim_start_matches("go")));
            versions.push(format!("client-go {}", process.client_go_version.as_deref().unwrap_or("unknown")));
        }
        let date = text::zoned(self.snapshot.date).strftime("%Y-%m-%d %H:%M:%S %:z");
        let since = text::time(self.snapshot.now);
        let tense = match (about.length, self.session.moment()) {
            _ if self.snapshot.capabilities.lacks(Capability::Rates) => ", when the saved file was read".to_owned(),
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

    pub(super) fn findings(&mut self) {
        let Snapshot { findings, cleared, notes, .. } = self.snapshot;
        let unjudged = not_judged(self.snapshot);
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
        items.extend(crate::learn::command_for(&finding.id).map(|command| format!("- **Lesson:** `{command}`")));
        self.add(items.join("\n"));
    }
}
