//! Text on its way to a terminal: escaping, widths, and small pictures made of characters.

use std::borrow::Cow;
use std::time::Duration;

use jiff::{Timestamp, Zoned, tz::TimeZone};
pub use kinformer::inspect::words::{age, bytes, count, percent, plural, rate, some_of, time};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Makes text safe to print: control characters, and those that reorder a line, become escapes. Every output passes
/// through here. The escapes are JSON's, so a line of JSON keeps its meaning.
pub fn escape(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_active) {
        return text.into();
    }
    let escaped = |c: char| match c {
        '\n' | '\r' | '\t' => c.escape_default().to_string(),
        c if is_active(c) => format!("\\u{:04x}", u32::from(c)),
        c => c.to_string(),
    };
    text.chars().map(escaped).collect::<String>().into()
}

/// The terminal cells that text takes, counted as ratatui draws it.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.graphemes(true).map(UnicodeWidthStr::width).sum() }
}

/// The longest start of `text` that fits.
fn start(text: &str, room: usize) -> &str {
    let mut used = 0;
    let mut graphemes = text.grapheme_indices(true);
    let over = graphemes.find(|(_, grapheme)| {
        used += grapheme.width();
        used > room
    });
    over.map_or(text, |(at, _)| &text[..at])
}

/// The text, with an ellipsis in place of what does not fit.
pub fn cut(text: &str, room: usize) -> Cow<'_, str> {
    match start(text, room) {
        all if all.len() == text.len() => all.into(),
        _ if room == 0 => "".into(),
        _ => format!("{}…", start(text, room - 1)).into(),
    }
}

/// For a text that would be cut to the same start as one of `others`: an ellipsis, and the part that differs.
pub fn differing_part(text: &str, others: &[String], room: usize) -> Option<String> {
    if width(text) <= room {
        return None;
    }
    let shared = |other: &String| text.chars().zip(other.chars()).take_while(|(own, other)| own == other).count();
    let longest = others.iter().filter(|other| *other != text).map(shared).max()?;
    if longest < start(text, room.saturating_sub(1)).chars().count() {
        return None;
    }
    // Its whole end if that fits, and otherwise a little of what leads up to the difference.
    let skipped = (text.chars().count() + 1).saturating_sub(room).min(longest.saturating_sub(room / 3));
    Some(std::iter::once('…').chain(text.chars().skip(skipped)).collect())
}

/// Breaks escaped text into lines, between words where it can.
pub fn wrap(text: &str, room: usize) -> Vec<String> {
    let text = escape(text);
    let mut lines = Vec::new();
    let mut rest = &*text;
    while !rest.is_empty() {
        let fits = start(rest, room).len().max(rest.ceil_char_boundary(1));
        let at_a_word = fits == rest.len() || rest[fits..].starts_with(' ');
        let end = if at_a_word { fits } else { rest[..fits].rfind(' ').filter(|at| *at > 0).unwrap_or(fits) };
        lines.push(rest[..end].to_owned());
        rest = rest[end..].trim_start_matches(' ');
    }
    lines
}

/// The last `room` values, each as a bar of one cell. Only zero gets the lowest.
pub fn sparkline(values: &[u64], room: usize) -> String {
    let values = &values[values.len().saturating_sub(room)..];
    let top = values.iter().copied().max().unwrap_or(0).max(4) as f64;
    let bars =
        values.iter().map(|value| ['▁', '▂', '▃', '▄', '▅', '▆', '▇'][(*value as f64 / top * 6.0).ceil() as usize]);
    std::iter::repeat_n('▁', room - values.len()).chain(bars).collect()
}

/// A bar for a share from 0 to 1, padded to `room`. Anything above 0 shows.
pub fn bar(share: f64, room: usize) -> String {
    let halves = (share.clamp(0.0, 1.0) * room as f64 * 2.0).ceil() as usize;
    format!("{:room$}", "━".repeat(halves / 2) + ["", "╸"][halves % 2])
}

pub fn zone() -> TimeZone {
    if cfg!(test) { TimeZone::UTC } else { TimeZone::system() }
}

/// The local date of a moment given as the time since 1970.
pub fn zoned(date: Duration) -> Zoned {
    Timestamp::new(date.as_secs() as i64, date.subsec_nanos() as i32).unwrap_or_default().to_zoned(zone())
}

/// Its local time, to a tenth of a second.
pub fn time_of_day(date: Duration) -> String {
    format!("{}.{}", zoned(date).strftime("%H:%M:%S"), date.subsec_millis() / 100)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_json_keeps_its_meaning() {
        let nasty = "\x1b[2J\x1b]0;title\x07\r\u{9b}31m\u{7f}\u{202e}é";
        assert_eq!(escape(nasty), r"\u001b[2J\u001b]0;title\u0007\r\u009b31m\u007f\u202eé");
        let line = serde_json::json!(nasty).to_string();
        assert_eq!(serde_json::from_str::<String>(&escape(&line)).unwrap(), nasty);
    }

    #[test]
    fn texts_with_one_start_show_where_they_differ() {
        let all =
            ["registry.example.com/shop/cart:1.2", "registry.example.com/shop/web:1.2", "quay.example/other/image"];
        let shown = all.map(|text| differing_part(text, &all.map(String::from), 16));
        assert_eq!(shown, [Some("…m/shop/cart:1.2".to_owned()), Some("…om/shop/web:1.2".to_owned()), None]);
    }

    #[test]
    fn cutting_and_wrapping_count_cells() {
        assert_eq!([cut("한국어", 5), cut("e\u{301}e\u{301}", 2), cut("abc", 0)], ["한국…", "e\u{301}e\u{301}", ""]);
        assert_eq!(wrap("one two three abcdefghij", 7), ["one two", "three", "abcdefg", "hij"]);
        assert_eq!(wrap("한글", 0), ["한", "글"]);
    }
}
