//! Styles by role, read from themes/ or from the user's file.

use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, bail};
use kinformer::did_you_mean;
use kinformer::inspect::Tone;
use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;

use super::fallback::Depth;
use crate::yaml::{self, Checked};

pub const BUILT_IN: [(&str, &str); 5] = [
    ("default", include_str!("../../themes/default.yaml")),
    ("dark", include_str!("../../themes/dark.yaml")),
    ("light", include_str!("../../themes/light.yaml")),
    ("high-contrast", include_str!("../../themes/high-contrast.yaml")),
    ("monochrome", include_str!("../../themes/monochrome.yaml")),
];

/// What a piece of the screen is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Text,
    Muted,
    Strong,
    Accent,
    Border,
    Focus,
    Heading,
    Selection,
    Chart,
    Good,
    Notice,
    Warning,
    Bad,
    Key,
    Literal,
    Match,
}

const ROLES: [(&str, Role); 16] = [
    ("text", Role::Text),
    ("muted", Role::Muted),
    ("strong", Role::Strong),
    ("accent", Role::Accent),
    ("border", Role::Border),
    ("focus", Role::Focus),
    ("heading", Role::Heading),
    ("selection", Role::Selection),
    ("chart", Role::Chart),
    ("good", Role::Good),
    ("notice", Role::Notice),
    ("warning", Role::Warning),
    ("bad", Role::Bad),
    ("key", Role::Key),
    ("literal", Role::Literal),
    ("match", Role::Match),
];

const MODIFIERS: [(&str, Modifier); 6] = [
    ("plain", Modifier::empty()),
    ("bold", Modifier::BOLD),
    ("dim", Modifier::DIM),
    ("italic", Modifier::ITALIC),
    ("underline", Modifier::UNDERLINED),
    ("reverse", Modifier::REVERSED),
];

const COLOURS: [&str; 16] = [
    "black",
    "red",
    "green",
    "yellow",
    "blue",
    "magenta",
    "cyan",
    "gray",
    "dark-gray",
    "light-red",
    "light-green",
    "light-yellow",
    "light-blue",
    "light-magenta",
    "light-cyan",
    "white",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Theme {
    /// A built-in one's name, or a file's whole path.
    pub name: String,
    styles: [Style; ROLES.len()],
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: Option<Checked<u32>>,
    base: Option<Checked<Base>>,
    roles: Option<BTreeMap<Checked<Role>, Checked<Look>>>,
}

/// The built-in theme that a file changes.
struct Base(String);

/// Such as `bold red on #101418`.
struct Look(Style);

impl yaml::Format for File {
    const NEWEST_VERSION: u32 = 1;
}

impl Theme {
    /// A built-in theme, or a file, which changes only the roles that it names.
    pub fn load(name: Option<&str>) -> Result<Self> {
        Ok(Self::read(name)?.within(Depth::of_terminal()))
    }

    fn within(mut self, depth: Depth) -> Self {
        let paper = self.style(Role::Text).bg.map(|colour| depth.nearest(colour));
        for (role, style) in self.styles.iter_mut().enumerate() {
            style.fg = style.fg.map(|colour| depth.nearest(colour));
            style.bg = style.bg.map(|colour| depth.nearest(colour));
            // Two colours that have become one must not hide anything.
            if role != Role::Text as usize && style.bg.is_some() && style.bg == paper {
                *style = Style::new().add_modifier(Modifier::REVERSED);
            }
            style.fg = style.fg.filter(|ink| Some(*ink) != style.bg.or(paper));
        }
        self
    }

    fn read(name: Option<&str>) -> Result<Self> {
        let name = name.unwrap_or("default");
        let (file, built_in): (File, bool) = match BUILT_IN.iter().find(|(known, _)| *known == name) {
            Some((_, text)) => (yaml::parse(text, name)?, true),
            None if name.contains(['/', '.']) || Path::new(name).exists() => (yaml::read(Path::new(name))?, false),
            None => bail!("there is no theme \"{name}\": {}", name.parse::<Base>().err().unwrap_or_default()),
        };
        let mut theme = match file.base {
            _ if built_in => Self::default(),
            base => Self::read(base.as_ref().map(|Checked(Base(name))| name.as_str()))?,
        };
        file.roles
            .into_iter()
            .flatten()
            .for_each(|(Checked(role), Checked(Look(style)))| theme.styles[role as usize] = style);
        theme.name = if built_in { name.to_owned() } else { std::path::absolute(name)?.display().to_string() };
        Ok(theme)
    }

    pub fn style(&self, role: Role) -> Style {
        self.styles[role as usize]
    }
}

fn not_one_of<'a>(given: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    format!("expected one of {}{}", known.clone().collect::<Vec<_>>().join(", "), did_you_mean(given, known))
}

impl FromStr for Base {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = BUILT_IN.iter().map(|(name, _)| *name);
        if known.clone().any(|known| known == name) { Ok(Self(name.to_owned())) } else { Err(not_one_of(name, known)) }
    }
}

impl FromStr for Role {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = ROLES.iter().find(|(known, _)| *known == name).map(|(_, role)| *role);
        found.ok_or_else(|| {
            format!("unknown role \"{name}\", {}", not_one_of(name, ROLES.iter().map(|(name, _)| *name)))
        })
    }
}

impl FromStr for Look {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const QUOTE: &str = "a style with a # needs quotes, since # starts a comment";
        let colour = |word: &str| {
            Color::from_str(word).map_err(|_| {
                let hint = did_you_mean(word, COLOURS.into_iter().chain(MODIFIERS.map(|(name, _)| name)));
                format!("\"{word}\" is no colour name, number to 255, #rrggbb or attribute{hint}")
            })
        };
        if text.is_empty() {
            return Err(format!("the style is empty; {QUOTE}"));
        }
        let mut style = Style::new();
        let mut words = text.split_whitespace();
        while let Some(word) = words.next() {
            style = match MODIFIERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
                Some((_, modifier)) => style.add_modifier(*modifier),
                None if word == "on" => {
                    style.bg(colour(words.next().ok_or(format!("\"on\" needs a colour; {QUOTE}"))?)?)
                }
                None => style.fg(colour(word)?),
            };
        }
        Ok(Self(style))
    }
}

impl From<Tone> for Role {
    fn from(tone: Tone) -> Self {
        match tone {
            Tone::Good => Self::Good,
            Tone::Notice => Self::Notice,
            Tone::Warning => Self::Warning,
            Tone::Bad => Self::Bad,
            _ => Self::Muted,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_theme_names_every_role_and_reads_at_every_depth() {
        for (name, text) in BUILT_IN {
            assert_eq!(yaml::parse::<File>(text, name).unwrap().roles.unwrap().len(), ROLES.len(), "{name}");
            for depth in [Depth::Full, Depth::Indexed, Depth::Sixteen] {
                let theme = Theme::read(Some(name)).unwrap().within(depth);
                let look = |role| theme.style(Role::Text).patch(theme.style(role));
                assert!(
                    look(Role::Good) != look(Role::Bad) && look(Role::Selection) != look(Role::Text),
                    "{name} {depth:?}"
                );
                assert!(depth == Depth::Full || !format!("{theme:?}").contains("Rgb"));
            }
        }
    }

    #[test]
    fn a_file_changes_only_what_it_names() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "base: dark\nroles:\n  bad: italic 200 on blue\n").unwrap();
        let mine = Theme::read(file.path().to_str()).unwrap();
        let mut expected = Theme::read(Some("dark")).unwrap();
        expected.styles[Role::Bad as usize] = Style::new().italic().fg(Color::Indexed(200)).bg(Color::Blue);
        assert_eq!(mine.styles, expected.styles);
    }
}
