//! Numbers as findings word them, for a viewer to write its own alike.

use std::time::Duration;

/// `48,211`.
pub fn count(number: impl TryInto<u64>) -> String {
    let digits = number.try_into().unwrap_or(0).to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// `1 object`, `2 objects`, `2 indexes`.
pub fn plural(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(0);
    let ending = match number {
        1 => "",
        _ if noun.ends_with('x') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(number))
}

/// A Go function's name with its package, but not the package's path.
pub fn function(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name).trim_end_matches("-fm")
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    const MOST: usize = 5;
    let first = Vec::from_iter(names.iter().take(MOST).map(AsRef::as_ref)).join(", ");
    if names.len() > MOST { format!("{first} and {} more", count(names.len() - MOST)) } else { first }
}

/// One decimal below ten, unless it is zero.
fn short(number: f64) -> String {
    if number < 9.95 { format!("{number:.1}").trim_end_matches(".0").to_owned() } else { count(number.round() as u64) }
}

/// `0.3/s`, `212/s`.
pub fn rate(per_second: f64) -> String {
    format!("{}/s", short(per_second))
}

/// `41 MiB`.
pub fn bytes(number: impl TryInto<u64>) -> String {
    let number: u64 = number.try_into().unwrap_or(0);
    let power = (number.max(1).ilog2() / 10).min(3);
    format!("{} {}", short(number as f64 / f64::from(1 << (10 * power))), ["B", "KiB", "MiB", "GiB"][power as usize])
}

/// `40µs`, `1.1ms`, `15s`, `2m05s`, `3h20m`.
pub fn time(time: Duration) -> String {
    let seconds = time.as_secs();
    match time.as_micros() {
        0 => "0s".to_owned(),
        micros @ ..1000 => format!("{micros}µs"),
        micros @ ..999_500 => format!("{}ms", short(micros as f64 / 1000.0)),
        _ if seconds < 100 => format!("{}s", short(time.as_secs_f64())),
        _ if seconds < 3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// `90s`, `5m30s`, `3h`, `2d4h`: an age as kubectl writes it.
pub fn age(age: Duration) -> String {
    let seconds = age.as_secs();
    let minutes = seconds / 60;
    let hours = minutes / 60;
    let days = hours / 24;
    let years = days / 365;
    let unless_zero = |number: u64, unit: &str| if number == 0 { String::new() } else { format!("{number}{unit}") };
    match () {
        () if minutes < 2 => format!("{seconds}s"),
        () if minutes < 10 => format!("{minutes}m{}", unless_zero(seconds % 60, "s")),
        () if hours < 3 => format!("{minutes}m"),
        () if hours < 8 => format!("{hours}h{}", unless_zero(minutes % 60, "m")),
        () if days < 2 => format!("{hours}h"),
        () if days < 8 => format!("{days}d{}", unless_zero(hours % 24, "h")),
        () if years < 2 => format!("{days}d"),
        () if years < 8 => format!("{years}y{}", unless_zero(days % 365, "d")),
        () => format!("{years}y"),
    }
}

/// `78%`. Only nothing is 0%, and only all is 100%.
pub fn percent(share: f64) -> String {
    match share {
        _ if share > 0.0 && share < 0.01 => "<1%".to_owned(),
        _ if share > 0.99 && share < 1.0 => "99%".to_owned(),
        _ => format!("{:.0}%", share * 100.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        let all =
            [count(1_234_567), plural(2, "index"), rate(0.333), rate(212.4), bytes(1536), bytes(0), percent(0.999)];
        assert_eq!(all, ["1,234,567", "2 indexes", "0.3/s", "212/s", "1.5 KiB", "0 B", "99%"]);
        let times = [40, 1100, 999_999, 15_000_000, 125_000_000].map(|micros| time(Duration::from_micros(micros)));
        assert_eq!(times, ["40µs", "1.1ms", "1s", "15s", "2m05s"]);
    }
}
