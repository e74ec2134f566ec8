//! Reading our own YAML files. It is the only user of serde_yaml, which must not write objects: it leaves `yes` bare.

use std::fmt;
use std::marker::PhantomData;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};
use kinformer::did_you_mean;
use serde::de::{self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// serde_yaml's time grows with the square of the depth, and it refuses what is deeper than this only afterwards.
const DEEPEST: usize = 128;

/// A kind of file. It opens in every version from 1 to its newest.
pub trait Format: DeserializeOwned + Default {
    const NEWEST_VERSION: u32;
}

pub fn read<T: Format>(path: &Path) -> Result<T> {
    let text = kinformer::read_text_file(path).with_context(|| format!("cannot read {}", path.display()))?;
    parse(&text, &path.display().to_string())
}

pub fn write(value: &impl serde::Serialize) -> Result<String> {
    Ok(serde_yaml::to_string(value)?)
}

/// Reads a file's text. An error names the file, the line, and the nearest valid name.
pub fn parse<T: Format>(text: &str, file: &str) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Checked<u32>,
    }
    let text = tidied(text);
    if is_too_deep(&text) {
        bail!("{file} is nested deeper than the limit of {DEEPEST} levels");
    }
    if let Ok(Versioned { version: Checked(version) }) = serde_yaml::from_str(&text)
        && !(1..=T::NEWEST_VERSION).contains(&version)
    {
        let known = if T::NEWEST_VERSION == 1 {
            "version 1".to_owned()
        } else {
            format!("versions 1 to {}", T::NEWEST_VERSION)
        };
        bail!("{file} has version {version}, and this kinformer-tui reads {known}");
    }
    let lines: Vec<&str> = text.lines().collect();
    serde_yaml::from_str::<Option<T>>(&text).map(Option::unwrap_or_default).map_err(|error| {
        let message = error.to_string();
        let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
        let mut quoted = message.split('`').skip(1).step_by(2);
        let is_a_name = message.contains("unknown field") || message.contains("unknown variant");
        let hint = quoted.next().filter(|_| is_a_name).map(|given| did_you_mean(given, quoted));
        let has_tab = error
            .location()
            .and_then(|at| lines.get(at.line().saturating_sub(1)))
            .is_some_and(|line| line.trim_start_matches(' ').starts_with('\t'));
        let hint = hint.or(has_tab.then(|| "; YAML is indented with spaces, and this line has a tab".to_owned()));
        let line = error.location().map(|at| format!(":{}", at.line())).unwrap_or_default();
        anyhow!("{file}{line}: {}{}", counted_from_one(message), hint.unwrap_or_default())
    })
}

/// The parser starts a message with a path such as `steps[0].do[1]`. This makes that `step 1, do, item 2`.
fn counted_from_one(message: &str) -> String {
    let Some((path, problem)) = message.split_once(": ").filter(|(path, _)| path.contains('[') && !path.contains(' '))
    else {
        return message.to_owned();
    };
    let part = |part: &str| {
        let item = part.strip_suffix(']').and_then(|part| part.split_once('['));
        match item.and_then(|(list, at)| Some((list, at.parse::<usize>().ok()? + 1))) {
            Some(("steps", number)) => format!("step {number}"),
            Some((list, number)) => format!("{list}, item {number}"),
            None => part.to_owned(),
        }
    };
    format!("{}: {problem}", path.split('.').map(part).collect::<Vec<_>>().join(", "))
}

/// The other YAML parser stops at the limit, and so takes no time. Any other fault is left for serde_yaml to name.
fn is_too_deep(text: &str) -> bool {
    use serde_saphyr::budget::{BudgetBreach, EnforcingPolicy, check_yaml_budget};
    let budget = serde_saphyr::budget! { max_depth: DEEPEST };
    match check_yaml_budget(text, budget.unwrap_or_default(), EnforcingPolicy::AllContent) {
        Ok(report) => matches!(report.breached, Some(BudgetBreach::Depth { .. })),
        Err(error) => error.to_string().contains("recursion limit"),
    }
}

/// Editors and generators leave document markers and no-break spaces behind.
fn tidied(text: &str) -> String {
    let is_content = |line: &&str| !matches!(line.trim(), "" | "---" | "...") && !line.trim_start().starts_with('#');
    let lines: Vec<&str> = text.lines().collect();
    let end = lines.iter().rposition(is_content).map_or(0, |last| last + 1);
    lines[..end].join("\n").replace('\u{a0}', " ")
}

/// The line of the value that these keys, or positions in lists, lead to.
pub fn line_of(text: &str, keys: &[&str]) -> Option<usize> {
    let error = Seek(keys).deserialize(serde_yaml::Deserializer::from_str(&tidied(text))).err()?;
    error.location().map(|at| at.line())
}

/// Follows keys, and fails where they end, since the parser tells a line only with an error.
struct Seek<'a>(&'a [&'a str]);

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map or a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some((wanted, rest)) = self.0.split_first()
            && let Some(key) = map.next_key::<String>()?
        {
            if key == *wanted {
                return map.next_value_seed(Seek(rest));
            }
            map.next_value::<IgnoredAny>()?;
        }
        Err(de::Error::custom("here"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        if let Some((position, rest)) = self.0.split_first() {
            for _ in 0..position.parse().unwrap_or(0) {
                list.next_element::<IgnoredAny>()?;
            }
            list.next_element_seed(Seek(rest))?;
        }
        Err(de::Error::custom("here"))
    }
}

/// A value that is checked as it is read, so that the error gets its line.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Checked<T>(pub T);

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for Checked<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Check<T>(PhantomData<T>);
        impl<T: FromStr<Err: fmt::Display>> Visitor<'_> for Check<T> {
            type Value = Checked<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("one line of text, written as in a flag")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Checked<T>, E> {
                text.trim().parse().map(Checked).map_err(E::custom)
            }
        }
        deserializer.deserialize_str(Check(PhantomData))
    }
}
