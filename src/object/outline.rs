//! Checking an object's JSON 64 bytes at a time, and cutting it down to what [`Head`](super::metadata::Head) reads.
//!
//! It knows only the compact form that servers send. In that form each token limits the byte that follows it, so most
//! of the grammar is a few shifts of bit masks. Whatever it does not accept is left to serde_json, which is slower, and
//! can say what is wrong.

use serde::de::IgnoredAny;

use kinformer_common::blocks::{Block, Strings, positions, switched};

/// The nesting that one `u64` can follow.
const DEEPEST: u32 = 64;

/// The object with `{}` in place of its managedFields, and of each object or list beside its metadata. `None` if it is
/// not an object with members, in valid, compact JSON.
pub(super) fn outline(json: &[u8]) -> Option<Vec<u8>> {
    if !json.starts_with(b"{\"") {
        return None;
    }
    let mut strings = Strings::default();
    let mut nesting = Nesting::new(json);
    let mut grammar = Grammar::default();
    for (number, piece) in json.chunks(Block::LEN).enumerate() {
        let start = number * Block::LEN;
        let block = Block::new(piece);
        let quoted = strings.read(&block);
        let outside = block.all() & !(quoted.inside | quoted.quotes);
        let opening = block.opening() & outside;
        let closing = block.closing() & outside;
        let colons = block.equal_to(b':') & outside;
        let commas = block.equal_to(b',') & outside;
        let tokens = Tokens {
            all: block.all(),
            in_string: quoted.inside,
            quotes: quoted.quotes,
            in_list: nesting.follow(start, (opening | closing) & !block.empty_objects())?,
            bare: outside & !(opening | closing | colons | commas),
            opening,
            closing,
            colons,
            commas,
        };
        let bare_starts = grammar.check(&tokens)?;
        let is_valid = !block.has_control_characters()
            && positions(bare_starts).all(|at| starts_with_bare_value(&json[start + at..]))
            && positions(quoted.escaped & block.all()).all(|at| starts_with_escape(&json[start + at..]));
        if !is_valid {
            return None;
        }
    }
    nesting.finish()
}

/// The bytes of one block, by kind.
struct Tokens {
    all: u64,
    /// From each opening quote up to the byte before the closing one.
    in_string: u64,
    quotes: u64,
    /// Where the innermost open bracket is square.
    in_list: u64,
    /// The bytes of numbers, `true`, `false` and `null`, and any that belong nowhere.
    bare: u64,
    opening: u64,
    closing: u64,
    colons: u64,
    commas: u64,
}

/// Gives the bytes that come right after some others, also across blocks.
#[derive(Default)]
struct Next {
    carried: u64,
}

impl Next {
    fn after(&mut self, mask: u64) -> u64 {
        (mask << 1) | std::mem::replace(&mut self.carried, mask >> 63)
    }
}

/// Which byte may follow which.
#[derive(Default)]
struct Grammar {
    opening: Next,
    before_name: Next,
    before_value: Next,
    name: Next,
    value: Next,
    bare: Next,
    /// Whether the last block ended inside a member's name.
    is_in_name: bool,
}

impl Grammar {
    /// Returns where bare values start, or `None` if some byte is out of place.
    fn check(&mut self, tokens: &Tokens) -> Option<u64> {
        let &Tokens { all, in_string, quotes, in_list, bare, opening, closing, colons, commas } = tokens;
        let string_starts = quotes & in_string;
        let string_ends = quotes & !in_string;
        let empty_ends = self.opening.after(opening) & closing;
        let names = self.before_name.after((opening | commas) & !in_list) & !empty_ends;
        let values = self.before_value.after(colons | ((opening | commas) & in_list)) & !empty_ends;

        // A one that is added at the start of a string is carried through to its closing quote.
        let (sum, is_in_name) = in_string.carrying_add(names, self.is_in_name);
        self.is_in_name = is_in_name;
        let name_ends = sum & string_ends;
        let after_bare = self.bare.after(bare);
        let after_values = self.value.after((string_ends & !name_ends) | closing) | (after_bare & !bare);

        let out_of_place = (names & !string_starts)
            | (self.name.after(name_ends) & !colons)
            | (values & !(string_starts | opening | bare))
            | (after_values & !(commas | closing));
        (out_of_place & all == 0).then_some(bare & !after_bare)
    }
}

/// Matches the brackets, and copies what is outside those that are left out.
struct Nesting<'a> {
    json: &'a [u8],
    depth: u32,
    /// A bit for each open bracket, the innermost lowest: whether it is square.
    squares: u64,
    outline: Vec<u8>,
    /// How much of the text has been copied or left out.
    done: usize,
    /// While a value is being left out, the depth around it.
    leaving_out_at: Option<u32>,
}

impl<'a> Nesting<'a> {
    fn new(json: &'a [u8]) -> Self {
        Self { json, depth: 0, squares: 0, outline: Vec::with_capacity(1024), done: 0, leaving_out_at: None }
    }

    /// Takes the brackets of the block at `start`, and returns where the innermost open one is square.
    fn follow(&mut self, start: usize, brackets: u64) -> Option<u64> {
        let mut was_in_list = self.squares & 1 == 1;
        let mut switches = 0;
        for at in positions(brackets) {
            // Bits and not branches tell the four apart, since the next one cannot be predicted.
            let byte = self.json[start + at];
            let opens = byte & 0x02 != 0;
            let square = u64::from(byte & 0x20 == 0);
            let innermost = self.squares & 1;
            self.squares = std::hint::select_unpredictable(opens, (self.squares << 1) | square, self.squares >> 1);
            switches |= (innermost ^ (self.squares & 1)) << at;
            let around = self.depth.checked_sub(u32::from(!opens))?;
            self.depth = around + u32::from(opens);
            if (!opens & (innermost != square)) | (around >= DEEPEST) {
                return None;
            }
            if around <= 2 {
                self.near_the_top(start + at, opens, around)?;
            }
        }
        Some(switched(switches, &mut was_in_list))
    }

    fn near_the_top(&mut self, at: usize, opens: bool, around: u32) -> Option<()> {
        let before = &self.json[..at];
        let is_bulk = match around {
            // The object itself closes with the last byte.
            0 => return (opens || at + 1 == self.json.len()).then_some(()),
            1 => !before.ends_with(b"\"metadata\":"),
            _ => before.ends_with(b"\"managedFields\":"),
        };
        if opens && is_bulk && self.leaving_out_at.is_none() {
            self.outline.extend_from_slice(&before[self.done..]);
            self.outline.extend_from_slice(b"{}");
            self.leaving_out_at = Some(around);
        } else if !opens && self.leaving_out_at == Some(around) {
            self.done = at + 1;
            self.leaving_out_at = None;
        }
        Some(())
    }

    fn finish(mut self) -> Option<Vec<u8>> {
        self.outline.extend_from_slice(&self.json[self.done..]);
        (self.depth == 0).then_some(self.outline)
    }
}

fn starts_with_bare_value(text: &[u8]) -> bool {
    let length = text.iter().position(|byte| matches!(byte, b',' | b'}' | b']')).unwrap_or(text.len());
    match &text[..length] {
        b"true" | b"false" | b"null" | b"0" => true,
        [b'1'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_digit) => true,
        rarer => serde_json::from_slice::<IgnoredAny>(rarer).is_ok(),
    }
}

/// `text` is what follows a backslash.
fn starts_with_escape(text: &[u8]) -> bool {
    match text {
        [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => true,
        [b'u', rest @ ..] => rest.get(..4).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use serde_json::{Value, json};

    use super::*;

    fn text(rng: &mut Rng) -> String {
        let letters: Vec<char> = "ab\"\\{}[],: é\n\u{1}".chars().collect();
        let longest = [3, 150][rng.usize(..8) / 7];
        (0..rng.usize(..longest)).map(|_| letters[rng.usize(..letters.len())]).collect()
    }

    fn value(rng: &mut Rng, depth: u8) -> Value {
        match rng.u8(..if depth == 0 { 5 } else { 10 }) {
            0 => json!(rng.i32(-20..200)),
            1 => json!(rng.f64() * 1e-9),
            2 => json!([Some(true), Some(false), None][rng.usize(..3)]),
            3 | 4 => json!(text(rng)),
            5 | 6 => (0..rng.u8(..4)).map(|_| value(rng, depth - 1)).collect(),
            _ => (0..rng.u8(..4)).map(|_| (text(rng), value(rng, depth - 1))).collect(),
        }
    }

    #[test]
    fn it_keeps_the_metadata_without_the_managed_fields() {
        let json = r#"{"kind":"Pod","data":[{"metadata":{}}],"metadata":{"labels":{"a":"b"},"managedFields":[{"a":1}],"name":"n"},"spec":{"managedFields":[]}}"#;
        let expected =
            r#"{"kind":"Pod","data":{},"metadata":{"labels":{"a":"b"},"managedFields":{},"name":"n"},"spec":{}}"#;
        assert_eq!(outline(json.as_bytes()).unwrap(), expected.as_bytes());
    }

    #[test]
    fn it_accepts_what_serde_json_writes_and_nothing_that_it_refuses() {
        let rng = &mut Rng::with_seed(1);
        let mut refused = 0;
        for _ in 0..3000 {
            let whole = json!({text(rng): value(rng, 4), "metadata": value(rng, 3)}).to_string().into_bytes();
            assert!(outline(&whole).is_some(), "{}", whole.escape_ascii());
            for _ in 0..40 {
                let mut damaged = whole.clone();
                for _ in 0..rng.u8(1..3) {
                    let at = rng.usize(1..damaged.len());
                    let new = rng.choice(*b"\"\\{}[],: \n01e-ux").filter(|_| rng.u8(..4) > 0);
                    damaged.splice(at..at + rng.usize(..2), new);
                }
                if rng.u8(..20) == 0 {
                    damaged.truncate(rng.usize(1..damaged.len()));
                }
                if serde_json::from_slice::<IgnoredAny>(&damaged).is_err() {
                    refused += 1;
                    assert!(outline(&damaged).is_none(), "{}", damaged.escape_ascii());
                }
            }
        }
        assert!(refused > 50_000, "{refused}");
    }

    #[test]
    fn nothing_may_follow_the_object() {
        for json in [r#"{},"a":{"b":1}"#, r#"{"a":1}{}"#, r#"{"a":{}},"b":{}"#, r#"{"a":{}"#] {
            assert!(outline(json.as_bytes()).is_none(), "{json}");
        }
    }

    #[test]
    fn nesting_that_it_cannot_follow_is_left_to_serde_json() {
        let nested = |depth| format!(r#"{{"a":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
        assert!(outline(nested(63).as_bytes()).is_some());
        assert!(outline(nested(64).as_bytes()).is_none());
    }
}
