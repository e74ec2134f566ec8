//! Where the last frame put things.

use ratatui::layout::{Rect, Size};

use super::view::{Table, View};

/// What can be clicked.
#[derive(Clone, PartialEq)]
pub enum Target {
    View(&'static View),
    Informer(String),
    Rows(&'static Table),
}

#[derive(Clone, Default, PartialEq)]
pub struct Layout {
    pub targets: Vec<(Rect, Target)>,
    pub pager_height: usize,
    pub screen: Size,
}

impl Layout {
    /// How many rows a table has room for; a guess before it was first drawn.
    pub fn rows(&self, id: &'static Table) -> usize {
        let drawn = self.targets.iter().find(|(_, target)| *target == Target::Rows(id));
        drawn.map_or(40, |(area, _)| usize::from(area.height).max(1))
    }
}
