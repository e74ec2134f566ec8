//! Markdown in which text from outside stays text: it makes no link, image, mention, emphasis or HTML.

use kinformer::inspect::Row;

use crate::term::cells;
use crate::term::text::escape;

/// Text for a line or a table's cell.
pub fn text(text: &str) -> String {
    // Some of these would end a cell or a code span, and a tracker that knows no code spans would run the others.
    let is_entity = |c: char| "<>|`\\".contains(c);
    let mut markdown = String::new();
    for piece in escape(text).split_inclusive(|c: char| is_entity(c) || c == ' ') {
        let word = piece.trim_end_matches(|c: char| is_entity(c) || c == ' ');
        markdown += &if is_harmless(word) { word.to_owned() } else { format!("`{word}`") };
        match piece[word.len()..].chars().next() {
            Some('<') => markdown += "&lt;",
            Some('>') => markdown += "&gt;",
            Some(' ') => markdown += " ",
            Some(c) => markdown += &format!("&#{};", u32::from(c)),
            None => {}
        }
    }
    markdown
}

fn is_harmless(word: &str) -> bool {
    let is_plain = |c: char| !c.is_ascii_punctuation() || ".,:;/-+=()%?'\"".contains(c);
    let is_an_emoji = word.matches(':').count() > 1 && word.contains(char::is_alphabetic);
    word.chars().all(is_plain) && !word.contains("://") && !word.to_lowercase().contains("www.") && !is_an_emoji
}

pub fn table(columns: &[impl AsRef<str>], rows: &[Row]) -> String {
    // A column without a title has bars.
    let shown: Vec<usize> = (0..columns.len()).filter(|at| !columns[*at].as_ref().is_empty()).collect();
    let line = |cell: &dyn Fn(usize) -> String| {
        format!("| {} |\n", shown.iter().map(|at| cell(*at)).collect::<Vec<_>>().join(" | "))
    };
    let has_numbers = |at| rows.iter().any(|row| row.cells.get(at).is_some_and(cells::is_number));
    let mut table = line(&|at| text(columns[at].as_ref()));
    table += &line(&|at| if has_numbers(at) { "--:" } else { "---" }.to_owned());
    for row in rows.iter().map(cells::texts) {
        table += &line(&|at| row.get(at).map(|cell| text(cell.trim())).unwrap_or_default());
    }
    table
}

/// Lines as they are, behind a fence that none of them can close.
pub fn block(lines: &[String]) -> String {
    let body: String = lines.iter().map(|line| format!("{}\n", escape(line))).collect();
    let longest = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{body}{fence}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_from_outside_is_obeyed() {
        for (given, written) in [
            ("shop/web-1 takes 40ms (2%).", "shop/web-1 takes 40ms (2%)."),
            ("![a](http://x) @admin #12 :tada:", "`![a](http://x)` `@admin` `#12` `:tada:`"),
            ("<img src=x>|`*a*`\\", "&lt;img src=x&gt;&#124;&#96;`*a*`&#96;&#92;"),
            ("a\n# b &amp; www.x.org", "a&#92;`n#` b `&amp;` `www.x.org`"),
        ] {
            assert_eq!(text(given), written);
        }
        assert_eq!(block(&["```".to_owned()]), "````text\n```\n````\n");
    }
}
