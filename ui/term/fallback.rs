//! For terminals with fewer colours, or without Unicode.

use anstyle::RgbColor;
use anstyle_lossy::palette::VGA;
use ratatui::style::Color;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Depth {
    Sixteen,
    Indexed,
    Full,
}

const SIXTEEN: [Color; 16] = [
    Color::Black,
    Color::Red,
    Color::Green,
    Color::Yellow,
    Color::Blue,
    Color::Magenta,
    Color::Cyan,
    Color::Gray,
    Color::DarkGray,
    Color::LightRed,
    Color::LightGreen,
    Color::LightYellow,
    Color::LightBlue,
    Color::LightMagenta,
    Color::LightCyan,
    Color::White,
];

impl Depth {
    pub fn of_terminal() -> Self {
        let has = |variable, word| std::env::var(variable).is_ok_and(|value| value.contains(word));
        match () {
            () if has("COLORTERM", "truecolor") || has("COLORTERM", "24bit") || has("TERM", "direct") => Self::Full,
            () if has("TERM", "256") => Self::Indexed,
            () => Self::Sixteen,
        }
    }

    pub fn nearest(self, colour: Color) -> Color {
        let rgb = match (self, colour) {
            (Self::Indexed | Self::Sixteen, Color::Rgb(red, green, blue)) => RgbColor(red, green, blue),
            (Self::Sixteen, Color::Indexed(number)) => anstyle_lossy::xterm_to_rgb(number.into(), VGA),
            _ => return colour,
        };
        if self == Self::Indexed {
            return Color::Indexed(anstyle_lossy::rgb_to_xterm(rgb).0);
        }
        // By hue: the nearest by distance would turn every soft colour grey.
        let parts = [rgb.0, rgb.1, rgb.2].map(usize::from);
        let least = parts.into_iter().min().unwrap_or(0);
        let most = parts.into_iter().max().unwrap_or(0);
        let hue: usize = (0..3).map(|at| usize::from(2 * parts[at] > least + most) << at).sum();
        SIXTEEN
            [if most - least < 60 { [0, 8, 7, 15][(most * 4 / 260).min(3)] } else { hue + 8 * usize::from(most > 200) }]
    }
}

/// One ASCII character in place of one of ours. Any other that is not ASCII becomes `?`.
pub fn ascii(c: char) -> char {
    const OURS: [(&str, char); 15] = [
        ("╭╮╰╯├┬", '+'),
        ("─·", '-'),
        ("│", '|'),
        ("▶▸", '>'),
        ("▲", '^'),
        ("▼", 'v'),
        ("…", '~'),
        ("×", 'x'),
        ("µ", 'u'),
        ("━╸", '='),
        ("▁", '_'),
        ("▂▃", '.'),
        ("▄▅", ':'),
        ("▆▇", '#'),
        ("▒", '%'),
    ];
    if c.is_ascii() { c } else { OURS.iter().find(|(ours, _)| ours.contains(c)).map_or('?', |(_, plain)| *plain) }
}
