//! How a view describes itself: its tables, its keys and its commands. The rest of the explorer knows no view by name.

use anyhow::Result;
use kinformer::inspect::{List, Stage};

use super::App;
use super::effect::Effect;
use super::sheet::Sheet;

/// What a key or a command leads to. An error is shown, and leaves everything running.
pub type Effects = Result<Vec<Effect>>;

pub struct View {
    pub title: &'static str,
    /// What it shows, for the help.
    pub purpose: &'static str,
    /// Each comes before those that depend on its selection.
    pub tables: &'static [&'static Table],
    pub keys: &'static [Binding],
    pub commands: &'static [PromptCommand],
    /// The stages whose findings have their evidence here.
    pub stages: &'static [Stage],
    /// Whether this session should open here, in place of the first view.
    pub opens_first: fn(&App) -> bool,
    /// Whether it has a tab while another view is on show.
    pub has_tab: fn(&App) -> bool,
    /// Whether it shows the findings itself, so that the status line need not.
    pub shows_findings: bool,
}

impl View {
    pub const fn new(title: &'static str, purpose: &'static str, tables: &'static [&'static Table]) -> Self {
        Self {
            title,
            purpose,
            tables,
            keys: &[],
            commands: &[],
            stages: &[],
            opens_first: |_| false,
            has_tab: |_| true,
            shows_findings: false,
        }
    }
}

impl PartialEq for View {
    fn eq(&self, other: &Self) -> bool {
        self.title == other.title
    }
}

pub struct Table {
    /// No two tables have the same.
    pub name: &'static str,
    pub rows: Rows,
    pub explain: fn(&App) -> Explanation,
    /// What Enter does. Without one, it shows the row's object.
    pub open: Option<fn(&mut App) -> Effects>,
    /// The informer that its rows' keys belong to, if that need not be the selected one.
    pub informer: fn(&App) -> Option<&str>,
    /// A cursor on the first row stays first as the rows stream past.
    pub follows: bool,
    /// Its rows are of all types, and do not change with the selected one.
    pub spans_types: bool,
    /// Its rows are the types, and its cursor selects one.
    pub picks_type: bool,
    /// What `c` copies, if that is more than the row.
    pub copy: fn(&App) -> Option<String>,
}

impl Table {
    pub const fn new(name: &'static str, rows: Rows, explain: fn(&App) -> Explanation) -> Self {
        Self {
            name,
            rows,
            explain,
            open: None,
            informer: |_| None,
            follows: false,
            spans_types: false,
            picks_type: false,
            copy: |_| None,
        }
    }
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// Where a table's rows come from.
pub enum Rows {
    /// A list of the source; none while nothing is selected for it.
    List(fn(&App) -> Option<List>),
    Snapshot(fn(&App) -> Sheet),
}

/// A table that lies over the view.
pub struct Popup {
    pub table: &'static Table,
    /// For the selected informer's name: the title, and the words after it.
    pub title: fn(&str) -> (String, &'static str),
    /// What to say if it has no rows.
    pub empty: &'static str,
    /// It is small, typing filters it, and Enter picks a row.
    pub picks: bool,
    /// The lines of a box above the table, for this much room.
    pub above: fn(&App, usize) -> Option<Vec<String>>,
    pub title_above: &'static str,
}

/// What a stage or a table is, in a few plain sentences.
pub struct Explanation {
    pub title: &'static str,
    pub what: &'static str,
    /// The same with the present numbers.
    pub now: Option<String>,
    /// What client-go calls it; empty if it has no such thing.
    pub in_go: &'static str,
}

/// Some keys, and what they do.
pub struct Binding {
    pub context: KeyContext,
    /// Separated by spaces. In a pair such as `j k`, the first goes forwards and the second back.
    pub keys: &'static str,
    pub action: fn(&mut App, Press) -> Effects,
    /// For the hint line; empty to stay off it.
    pub hint: &'static str,
    pub help: &'static str,
    /// Whether its hint is worth showing now.
    pub is_of_use: fn(&App) -> bool,
    /// The hint line has room for only a few hints. Those with a lower number come first.
    pub hint_rank: u8,
}

/// Where a binding applies.
#[derive(Clone, Copy, PartialEq)]
pub enum KeyContext {
    Everywhere,
    /// In any view, with nothing over it.
    Views,
    /// In the view that has the binding, with nothing over it.
    OwnView,
    InPager,
    InHelp,
    InFlameGraph,
    /// In an object's YAML.
    Yaml,
    /// Wherever the moment on show can change.
    Travel,
    /// The same, while the timeline is hidden.
    Present,
    /// Where time is virtual.
    Timed,
    Simulated,
    /// Where we have started the program, with nothing over the view.
    Launched,
    /// Where a pod's controller is gone.
    Detached,
    Lesson,
    Question,
    FreePlay,
}

/// Which of a binding's keys was pressed, counted from 0.
#[derive(Clone, Copy)]
pub struct Press(pub usize);

impl Press {
    /// 1 for the first key of a pair, and -1 for the second.
    pub fn direction(self) -> isize {
        if self.0.is_multiple_of(2) { 1 } else { -1 }
    }
}

pub const fn bind(
    context: KeyContext,
    keys: &'static str,
    hint: &'static str,
    help: &'static str,
    action: fn(&mut App, Press) -> Effects,
) -> Binding {
    Binding { context, keys, action, hint, help, is_of_use: |_| true, hint_rank: 0 }
}

impl Binding {
    pub const fn hinted_if(self, is_of_use: fn(&App) -> bool) -> Self {
        Self { is_of_use, ..self }
    }

    pub const fn ranked(self, hint_rank: u8) -> Self {
        Self { hint_rank, ..self }
    }

    pub fn first_key(&self) -> &'static str {
        self.keys.split(' ').next().unwrap_or_default()
    }
}

/// What can be typed after `:`.
pub struct PromptCommand {
    pub name: &'static str,
    /// In brackets if it can be left out.
    pub argument: &'static str,
    pub help: &'static str,
    pub run: fn(&mut App, &str) -> Effects,
    /// Arguments to complete with.
    pub offers: fn(&App) -> Vec<String>,
    /// A few words about one of them.
    pub note: fn(&str) -> &'static str,
}

pub const fn command(
    name: &'static str,
    argument: &'static str,
    help: &'static str,
    run: fn(&mut App, &str) -> Effects,
) -> PromptCommand {
    PromptCommand { name, argument, help, run, offers: |_| Vec::new(), note: |_| "" }
}

impl PromptCommand {
    pub const fn offering(self, offers: fn(&App) -> Vec<String>) -> Self {
        Self { offers, ..self }
    }
}
