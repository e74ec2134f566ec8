//! The number that a Kubernetes quantity stands for.

/// Such as `128Mi`, `500m` or `12e6`.
pub(super) fn parse(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = |units: &[&str]| units.iter().position(|unit| *unit == &text[number.len()..]).map(|at| at as i32);
    let binary = power(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|power| 1024_f64.powi(power));
    let decimal = || power(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]).map(|power| 1000_f64.powi(power - 3));
    Some(number.parse::<f64>().ok()? * binary.or_else(decimal)?)
}
