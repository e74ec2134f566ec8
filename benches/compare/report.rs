//! Medians, ranges and ratios, as a table and as JSON.

use std::path::Path;

use serde_json::{Value, json};

/// What the ratio of our median to the other's should be.
#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    None,
}

pub struct Report {
    pods: usize,
    rows: Vec<Value>,
}

pub fn quantile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
        .get(((sorted.len() as f64 * share) as usize).min(sorted.len().saturating_sub(1)))
        .copied()
        .unwrap_or(f64::NAN)
}

/// Three significant digits.
fn short(number: f64) -> String {
    let decimals = (2.0 - number.abs().max(1e-4).log10().floor()).max(0.0) as usize;
    if decimals > 0 { format!("{number:.decimals$}") } else { kinformer::inspect::words::count(number.round() as u64) }
}

fn spread(samples: &[f64], unit: &str) -> String {
    let [median, least, most] = [0.5, 0.0, 1.0].map(|share| short(quantile(samples, share)));
    if samples.len() > 1 { format!("{median} {unit} ({least} to {most})") } else { format!("{median} {unit}") }
}

fn fraction(ratio: f64) -> String {
    if ratio < 0.15 {
        format!("1/{}", short(1.0 / ratio).trim_end_matches(".0").trim_end_matches(".00"))
    } else {
        format!("{ratio:.2}")
    }
}

impl Report {
    pub fn new(pods: usize) -> Self {
        println!("{pods} pods\n\n| Measure | Ours | Beside | Theirs | Ratio | Target |\n|---|---|---|---|---|---|");
        Self { pods, rows: Vec::new() }
    }

    pub fn row(&mut self, (measure, unit): (&str, &str), ours: &[f64], (peer, theirs): (&str, &[f64]), target: Target) {
        assert!(!ours.is_empty() && !theirs.is_empty(), "{measure} has no samples");
        let ratio = quantile(ours, 0.5) / quantile(theirs, 0.5);
        let verdict = match target {
            Target::AtMost(bound) => Some((format!("at most {}", fraction(bound)), ratio <= bound)),
            Target::AtLeast(bound) => Some((format!("at least {}", fraction(bound)), ratio >= bound)),
            Target::None => None,
        };
        let words = verdict
            .as_ref()
            .map(|(target, met)| format!("{target}: {}", if *met { "met" } else { "**missed**" }))
            .unwrap_or_default();
        println!(
            "| {measure} | {} | {peer} | {} | {} | {words} |",
            spread(ours, unit),
            spread(theirs, unit),
            fraction(ratio)
        );
        let (target, met) = verdict.unzip();
        self.rows.push(json!({"measure": measure, "unit": unit, "ours": ours, "beside": peer, "theirs": theirs, "ratio": ratio, "target": target, "met": met}));
    }

    /// A row whose target is a figure, and not a peer.
    pub fn within(&mut self, measure: (&str, &str), ours: &[f64], limit: f64) {
        self.row(measure, ours, ("the limit", &[limit]), Target::AtMost(1.0));
    }

    pub fn note(&mut self, text: &str) {
        println!("| {text} | | | | | |");
        self.rows.push(json!({"note": text}));
    }

    pub fn finish(self, path: &Path) {
        std::fs::write(path, format!("{:#}\n", json!({"pods": self.pods, "rows": self.rows})))
            .expect("the report can be written");
        println!("\nEvery sample is in {}", path.display());
    }
}
