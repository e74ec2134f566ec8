//! What an update asks to have done, and what comes back.

use std::path::PathBuf;

use crossterm::event::Event;
use kinformer::inspect::{Command, Document, Page, Query, Snapshot};

use super::layout::Layout;
use super::view::{Table, View};
use crate::learn;
use crate::session::{About, Switch};

pub enum Effect {
    Snapshot,
    Fetch(&'static Table, u64, Query),
    Read(String, Document),
    /// A command for an informer, and the view and row to show if it works.
    Order(String, Command, Option<(&'static View, String)>),
    /// Types, and what to add to the message if there is no such type.
    Watch(String, String),
    Unwatch(String),
    Switch(Switch),
    StepTime,
    Lesson(learn::Place),
    Trail,
    Simulate {
        resource: String,
        selected: Option<String>,
        line: String,
    },
    Save {
        path: PathBuf,
        replace: bool,
        theme: String,
        ascii: bool,
    },
    /// Looks up the namespaces that these informers hold, to complete `:ns` with.
    Namespaces(Vec<String>),
}

impl Effect {
    /// Whether it is answered by a message that keys wait for.
    pub fn is_awaited(&self) -> bool {
        !matches!(self, Self::Fetch(..) | Self::Read(..))
    }
}

pub enum Message {
    Input(Event),
    Tick,
    Suspend,
    Drawn(Layout),
    Snapshot(Result<Box<Snapshot>, String>),
    Page(&'static Table, u64, Result<Page, String>),
    Text(Document, Result<String, String>),
    Done(Result<Box<Done>, String>),
    Catalogue(Vec<String>),
    Trail(learn::Trail),
    Namespaces(Vec<String>),
}

/// A command that worked.
#[derive(Default)]
pub struct Done {
    pub text: String,
    /// The state after it.
    pub snapshot: Snapshot,
    pub informer: Option<String>,
    pub show: Option<(&'static View, String)>,
    /// After a switch.
    pub about: Option<About>,
    /// A file that was not saved, because it exists.
    pub exists: Option<PathBuf>,
    /// After a move in a lesson.
    pub place: Option<learn::Place>,
}
