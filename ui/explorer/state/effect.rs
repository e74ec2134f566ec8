//! What an update asks to have done, and what comes back.

use std::path::PathBuf;
use std::time::Duration;

use crossterm::event::Event;
use kinformer::inspect::{Command, Document, InspectError, Page, Query, Snapshot};

use super::layout::Layout;
use super::prompt::Question;
use super::view::{Table, View};
use crate::cli::{ForType, Spec};
use crate::learn;
use crate::report::Interest;
use crate::session::pod::Proposal;
use crate::session::timeline::Timeline;
use crate::session::travel::Goal;
use crate::session::{SourceInfo, Switch};

pub enum Effect {
    /// With the app's `changes_made`, which comes back with the answer.
    Snapshot(u64),
    Fetch(&'static Table, u64, Query),
    Read(String, Document),
    /// A command for an informer, and the view and row to show if it works.
    Order(String, Command, Option<(&'static View, String)>),
    /// Types, and what to add to the message if there is no such type.
    Watch(String, String),
    Unwatch(String),
    Switch(Switch),
    /// Takes the next step towards a pod: the first one, or one that the user has agreed to. It keeps these indexes.
    AttachAgain(Option<Box<Proposal>>, Vec<ForType<Spec>>),
    StepTime,
    Travel(Goal),
    /// Starts a recording into this file, or ends the one that is being made.
    Record(Option<PathBuf>),
    Report {
        path: PathBuf,
        replace: bool,
        snapshot: Box<Snapshot>,
        interest: Interest,
    },
    Profile {
        path: PathBuf,
        replace: bool,
        content: Vec<u8>,
    },
    Lesson(learn::LessonPosition),
    FollowedPod,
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
    /// It is time to ask how far a search has come.
    Poll,
    Suspend,
    Drawn(Layout),
    Snapshot(u64, Result<Box<Sight>, InspectError>),
    Page(&'static Table, u64, Result<Page, InspectError>),
    Text(Document, Result<String, String>),
    Done(Result<Box<Done>, String>),
    /// After a move in time, with the reason if it did not get where it should.
    Arrived(Result<Box<Sight>, InspectError>, Option<String>),
    Catalogue(Vec<String>),
    FollowedPod(learn::FollowedPod),
    Namespaces(Vec<String>),
}

/// What a session shows at one time.
#[derive(Default)]
pub struct Sight {
    pub snapshot: Snapshot,
    pub timeline: Option<Timeline>,
    /// How far into the session the snapshot is.
    pub position: Duration,
}

/// Something that is done only after a yes.
pub struct Confirmation {
    pub question: Question,
    pub subject: String,
    /// What the user has to know first, if anything.
    pub lines: Vec<String>,
    pub effect: Effect,
}

/// A command that worked.
#[derive(Default)]
pub struct Done {
    pub text: String,
    /// The state after it, unless it only leads to a question.
    pub sight: Option<Sight>,
    pub informer: Option<String>,
    pub is_a_new_type: bool,
    pub show: Option<(&'static View, String)>,
    /// After a switch.
    pub about: Option<SourceInfo>,

    pub needs_a_yes: Option<Confirmation>,
    /// After a move in a lesson.
    pub place: Option<learn::LessonPosition>,
}
