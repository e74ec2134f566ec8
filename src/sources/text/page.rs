//! A page of Prometheus metrics, in the text form.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use crate::inspect::api::words::plural;

/// The families that are kept, since the rest of a page can be megabytes. Each has the label that tells whose a series
/// is. A program may put a prefix of its own before them.
const WANTED: [(&str, &str); 8] = [
    ("workqueue_", "name"),
    ("controller_runtime_", "controller"),
    ("informer_", "resource"),
    ("rest_client_", ""),
    ("leader_election_", ""),
    ("process_resident_", ""),
    ("go_goroutines", ""),
    ("go_memstats_heap_inuse", ""),
];
/// How many names a note gives.
const NAMED: usize = 3;

type Labels = BTreeMap<String, String>;

/// Whose series are meant: a queue's, a controller's or a type's name.
pub(super) const ALL: Option<&str> = None;

struct SeriesValue {
    value: f64,
    /// How often the series was in the text. The last time counts.
    times: usize,
    /// The length of the prefix before its family's name. Another metric's name can end in ours, so the shortest counts.
    prefix: usize,
}

#[derive(Default)]
pub(super) struct MetricsPage {
    /// By family, and then by whose they are.
    families: BTreeMap<String, BTreeMap<String, BTreeMap<Labels, SeriesValue>>>,
    /// The numbers of the lines that name a wanted family, and cannot be read.
    unread_lines: Vec<usize>,
    /// Families that look like a queue's, and that are not known.
    strange: BTreeSet<String>,
}

/// The name without a prefix, and the label that tells whose a series is.
fn wanted(name: &str) -> Option<(&str, &'static str)> {
    let starts = std::iter::once(0).chain(name.match_indices('_').map(|(at, _)| at + 1));
    starts.map(|at| &name[at..]).find_map(|rest| {
        let (_, label) = WANTED.iter().find(|(family, _)| rest.starts_with(family))?;
        Some((rest, *label))
    })
}

/// What follows a series' name.
fn labels_and_value(mut rest: &str) -> Option<(Labels, f64)> {
    let mut labels = Labels::new();
    if let Some(inner) = rest.strip_prefix('{') {
        rest = inner;
        while !rest.starts_with('}') {
            let (label, quoted) = rest.split_once("=\"")?;
            let mut value = String::new();
            let mut chars = quoted.chars();
            loop {
                match chars.next()? {
                    '"' => break,
                    '\\' => value.push(chars.next().map(|c| if c == 'n' { '\n' } else { c })?),
                    c => value.push(c),
                }
            }
            labels.insert(label.trim().to_owned(), value);
            rest = chars.as_str().trim_start_matches([',', ' ']);
        }
        rest = &rest[1..];
    }
    Some((labels, rest.split_whitespace().next()?.parse().ok()?))
}

impl MetricsPage {
    pub fn parse(text: &str) -> Self {
        let mut page = Self::default();
        for (number, line) in (1..).zip(super::lines(text)) {
            page.take(number, line.trim());
        }
        page
    }

    /// Whether it has none of a Go controller's metrics.
    pub fn is_empty(&self) -> bool {
        self.families.is_empty()
    }

    fn take(&mut self, number: usize, line: &str) {
        let end = line.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(line.len());
        let (name, rest) = line.split_at(end);
        let Some((family, label)) = wanted(name) else {
            if name.contains("queue") && self.strange.len() < NAMED && labels_and_value(rest).is_some() {
                self.strange.insert(name.to_owned());
            }
            return;
        };
        let Some((mut labels, value)) = labels_and_value(rest) else { return self.unread_lines.push(number) };
        // Prometheus has its own label for a queue's name.
        if let Some(queue) = labels.remove("queue_name") {
            labels.entry("name".to_owned()).or_insert(queue);
        }
        // That is how a summary says that it has seen nothing.
        if !value.is_finite() {
            return;
        }
        if label == "name" && !labels.contains_key(label) {
            self.strange.extend((self.strange.len() < NAMED).then(|| name.to_owned()));
            return;
        }
        let owner = labels.get(label).cloned().unwrap_or_default();
        let series = self.families.entry(family.to_owned()).or_default().entry(owner).or_default();
        let prefix = name.len() - family.len();
        let reading = series.entry(labels).or_insert(SeriesValue { value, times: 0, prefix });
        match prefix.cmp(&reading.prefix) {
            Ordering::Less => *reading = SeriesValue { value, times: 1, prefix },
            Ordering::Equal => *reading = SeriesValue { value, times: reading.times + 1, prefix },
            Ordering::Greater => {}
        }
    }

    /// What was not understood, or not all used.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        let readings = self.families.values().flat_map(BTreeMap::values).flat_map(BTreeMap::values);
        if let Some(scrapes) = readings.map(|reading| reading.times).max().filter(|most| *most > 1) {
            notes.push(format!("The metrics hold {scrapes} scrapes. The last value of each series is shown."));
        }
        if let Some(first) = self.unread_lines.first() {
            let lines = plural(self.unread_lines.len(), "line");
            notes.push(format!("{lines} of the metrics cannot be read, from line {first} on. They may be cut off."));
        }
        if self.queues().is_empty() {
            let none = || "The metrics have no workqueue, so no controller is judged by them.".to_owned();
            notes.push(self.strange_note().unwrap_or_else(none));
        }
        notes
    }

    pub fn strange_note(&self) -> Option<String> {
        let names = Vec::from_iter(self.strange.iter().map(String::as_str)).join(", ");
        (!names.is_empty()).then(|| format!("Metrics such as {names} are not in client-go's form, and are not read."))
    }

    /// The names of the workqueues and the controllers.
    pub fn queues(&self) -> BTreeSet<String> {
        self.owners(&[
            "workqueue_depth",
            "workqueue_adds_total",
            "workqueue_longest_running_processor_seconds",
            "controller_runtime_reconcile_total",
            "controller_runtime_active_workers",
            "controller_runtime_max_concurrent_reconciles",
        ])
    }

    pub fn series(&self, family: &str, owner: Option<&str>) -> Vec<(&Labels, f64)> {
        let Some(by_owner) = self.families.get(family) else { return Vec::new() };
        let chosen: Vec<_> = match owner {
            Some(owner) => by_owner.get(owner).into_iter().collect(),
            None => by_owner.values().collect(),
        };
        chosen.into_iter().flatten().map(|(labels, reading)| (labels, reading.value)).collect()
    }

    /// The sum over all other labels, such as `priority` or `result`.
    pub fn sum(&self, family: &str, owner: Option<&str>) -> Option<f64> {
        self.series(family, owner).into_iter().map(|(_, value)| value).reduce(|a, b| a + b)
    }

    pub fn most(&self, family: &str, owner: Option<&str>) -> Option<f64> {
        self.series(family, owner).into_iter().map(|(_, value)| value).reduce(f64::max)
    }

    /// Whose series these families have.
    pub fn owners(&self, families: &[&str]) -> BTreeSet<String> {
        let owners = families.iter().filter_map(|family| self.families.get(*family)).flat_map(BTreeMap::keys);
        owners.filter(|owner| !owner.is_empty()).cloned().collect()
    }

    /// A histogram's upper bounds in order, each with the count up to it.
    pub fn buckets(&self, family: &str, owner: Option<&str>) -> Vec<(f64, f64)> {
        let mut sums = BTreeMap::<u64, f64>::new();
        for (labels, count) in self.series(&format!("{family}_bucket"), owner) {
            // The bits of numbers that are not negative are in the numbers' order.
            let bound = labels.get("le").and_then(|bound| bound.parse::<f64>().ok()).filter(|bound| *bound >= 0.0);
            bound.into_iter().for_each(|bound| *sums.entry(bound.abs().to_bits()).or_default() += count);
        }
        sums.into_iter().map(|(bound, count)| (f64::from_bits(bound), count)).collect()
    }
}
