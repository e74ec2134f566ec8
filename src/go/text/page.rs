//! A page of Prometheus metrics, in the text form.

use std::collections::{BTreeMap, BTreeSet};

/// Only these families are kept: the rest of a page can be megabytes.
const WANTED: [&str; 8] = [
    "workqueue_",
    "controller_runtime_",
    "rest_client_",
    "leader_election_",
    "informer_",
    "process_resident_",
    "go_goroutines",
    "go_memstats_heap_inuse",
];

type Labels = BTreeMap<String, String>;

/// A label's name and value; no name stands for every series.
pub(super) type Of<'a> = (&'a str, &'a str);
pub(super) const ALL: Of<'static> = ("", "");

#[derive(Default)]
pub(super) struct MetricsPage(BTreeMap<String, Vec<(Labels, f64)>>);

fn series(line: &str) -> Option<(&str, Labels, f64)> {
    let (name, mut rest) = line.split_at(line.find(['{', ' ', '\t'])?);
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
    Some((name, labels, rest.split_whitespace().next()?.parse().ok().filter(|value: &f64| value.is_finite())?))
}

impl MetricsPage {
    /// A line that cannot be read, such as the last of a page that was cut off, is left out.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut page = Self::default();
        let lines = text.lines().map(str::trim).filter(|line| WANTED.iter().any(|start| line.starts_with(start)));
        for (name, labels, value) in lines.filter_map(series).take(200_000) {
            page.0.entry(name.to_owned()).or_default().push((labels, value));
        }
        if page.0.is_empty() { Err("its page has none of a Go controller's metrics".to_owned()) } else { Ok(page) }
    }

    pub fn series<'a>(
        &'a self,
        name: &str,
        (label, value): Of<'a>,
    ) -> impl Iterator<Item = &'a (Labels, f64)> + use<'a> {
        let all = self.0.get(name).into_iter().flatten();
        all.filter(move |(labels, _)| label.is_empty() || labels.get(label).is_some_and(|has| has == value))
    }

    /// The sum over all other labels, such as `priority` or `result`.
    pub fn sum(&self, name: &str, of: Of<'_>) -> Option<f64> {
        self.series(name, of).map(|(_, value)| *value).reduce(|a, b| a + b)
    }

    /// The values that a label has in these families.
    pub fn values(&self, names: &[&str], label: &str) -> BTreeSet<String> {
        names
            .iter()
            .flat_map(|name| self.series(name, ALL))
            .filter_map(|(labels, _)| labels.get(label).cloned())
            .collect()
    }

    /// A histogram's upper bounds in order, each with the count up to it.
    pub fn buckets(&self, name: &str, of: Of<'_>) -> Vec<(f64, f64)> {
        let mut sums = BTreeMap::<u64, f64>::new();
        for (labels, count) in self.series(&format!("{name}_bucket"), of) {
            // The bits of numbers that are not negative are in the numbers' order.
            let bound = labels.get("le").and_then(|bound| bound.parse::<f64>().ok()).filter(|bound| *bound >= 0.0);
            bound.into_iter().for_each(|bound| *sums.entry(bound.abs().to_bits()).or_default() += count);
        }
        sums.into_iter().map(|(bound, count)| (f64::from_bits(bound), count)).collect()
    }
}
