//! The explorer's state. It does no I/O, and knows nothing of keys or drawing.

pub mod cells;
pub mod effect;
pub mod flame;
pub mod layout;
pub mod pager;
pub mod pane;
pub mod prompt;
pub mod sheet;
pub mod view;
mod yaml_path;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kinformer::inspect::{Capability, InformerSnapshot, InspectError, InspectErrorKind, List, Row, Snapshot, Term};
use tokio::time::Instant;

use crate::learn::{DiagramStage, FollowedPod, LessonPosition, Quiz};
use crate::session::pages::ALL_TYPES;
use crate::session::timeline::Timeline;
use crate::session::travel::Goal;
use crate::session::{SourceInfo, overview};
use crate::term::theme::{Role, Theme};
use effect::Effect;
use flame::Flame;
use layout::Layout;
use pager::Pager;
use pane::Pane;
use prompt::Prompt;
use view::{Explanation, Popup, Rows, Table, View};

pub struct Appearance {
    pub theme: Theme,
    pub ascii: bool,
}

/// What lies over the view.
pub enum Overlay {
    Pager(Pager),
    Flame(Flame),
    Popup(&'static Popup),
    Explanation(Explanation),
}

pub struct Notice {
    pub text: String,
    pub role: Role,
    pub until: Instant,
}

/// A learner's way through a lesson.
#[derive(Default)]
pub struct LessonProgress {
    /// None outside a lesson.
    pub place: Option<LessonPosition>,
    /// The next step's question is up.
    pub asking: bool,
    /// What the learner said to the question of the step that is shown.
    pub answer: Option<char>,
    pub trail: FollowedPod,
}

pub struct App {
    pub about: SourceInfo,
    pub theme: Theme,
    pub ascii: bool,
    /// The stage that is picked in the diagram, or in play in a lesson.
    pub stage: Option<DiagramStage>,
    pub progress: LessonProgress,
    pub snapshot: Snapshot,
    /// None while it is hidden.
    pub timeline: Option<Timeline>,
    /// A move in time is under way.
    pub travelling: bool,
    pub next_goal: Option<Goal>,
    /// The object whose changes are being stepped through. It need not exist at the moment on show.
    pub followed: Option<String>,
    /// Those of `:where`.
    pub terms: Vec<Term>,
    /// Why the snapshot is not current.
    pub outage: Option<InspectError>,
    /// A step towards a pod is under way.
    pub is_attaching: bool,
    /// When it last tried to attach.
    pub last_attached: Instant,
    /// How far into the session the snapshot is.
    pub position: Duration,
    /// When a key was last ignored, because it could have been taken for an answer.
    pub last_stray_key: Option<Instant>,
    /// No snapshot of this session has come yet.
    pub starting: bool,
    /// No key has been pressed yet.
    pub is_untouched: bool,
    /// Every view, in the order of the tabs.
    pub views: Vec<&'static View>,
    pub view: &'static View,
    /// The view in which Enter has led to this one. Esc goes back there.
    pub came_from: Option<&'static View>,
    /// The selected informer's name.
    pub selected: String,
    pub focus: &'static Table,
    /// By the table's name.
    pub panes: BTreeMap<&'static str, Pane>,
    /// Stands in for the pane of a table that has not been shown yet.
    blank: Pane,
    /// The last is on top.
    pub overlays: Vec<Overlay>,
    pub prompt: Option<Prompt>,
    /// What a yes at the prompt would do.
    pub on_yes: Option<Effect>,
    pub notice: Option<Notice>,
    /// The types that could be watched.
    pub catalogue: Vec<String>,
    /// The namespaces that have been seen in a cache.
    pub namespaces: BTreeSet<String>,
    pub frozen: bool,
    /// Where the last frame put things.
    pub layout: Layout,
    /// How many snapshots and commands are on their way.
    pub awaited: usize,
    /// The number of the last request for rows.
    pub serial: u64,
    /// How many commands and moves in time are done. Each brings a snapshot, which outdates those on their way.
    pub changes_made: u64,
    pub changed: bool,
    /// Text for the terminal to put on the clipboard.
    pub clipboard: Option<String>,
    pub suspend: bool,
    pub quit: bool,
}

impl App {
    pub fn new(views: Vec<&'static View>, about: SourceInfo, place: Option<LessonPosition>, look: Appearance) -> Self {
        Self {
            about,
            theme: look.theme,
            ascii: look.ascii,
            stage: None,
            progress: LessonProgress { place, ..LessonProgress::default() },
            snapshot: Snapshot::default(),
            timeline: None,
            travelling: false,
            next_goal: None,
            followed: None,
            terms: Vec::new(),
            is_untouched: true,
            on_yes: None,
            clipboard: None,
            outage: None,
            is_attaching: false,
            last_attached: Instant::now(),
            position: Duration::ZERO,
            last_stray_key: None,
            starting: true,
            view: views[0],
            focus: views[0].tables[0],
            views,
            came_from: None,
            selected: String::new(),
            panes: BTreeMap::new(),
            blank: Pane::default(),
            overlays: Vec::new(),
            prompt: None,
            notice: None,
            catalogue: Vec::new(),
            namespaces: BTreeSet::new(),
            frozen: false,
            layout: Layout::default(),
            awaited: 0,
            serial: 0,
            changes_made: 0,
            changed: true,
            suspend: false,
            quit: false,
        }
    }

    pub fn is_attached(&self) -> bool {
        self.about.is_another_program
    }

    /// Whether the controller was in a pod, and is gone.
    pub fn can_attach_again(&self) -> bool {
        self.about.is_in_a_pod
            && !self.is_attaching
            && self.outage.as_ref().is_some_and(|outage| outage.kind() == InspectErrorKind::Ended)
    }

    pub fn is_in_the_past(&self) -> bool {
        self.timeline.as_ref().is_some_and(|timeline| timeline.past.is_some())
    }

    /// The informer that a table is about.
    pub fn subject_of(&self, table: &Table) -> String {
        if table.spans_types { ALL_TYPES } else { &self.selected }.to_owned()
    }

    pub fn view_named(&self, name: &str) -> Option<&'static View> {
        self.views.iter().copied().find(|view| view.title.eq_ignore_ascii_case(name))
    }

    pub fn informer(&self) -> Option<&InformerSnapshot> {
        self.snapshot.informer(&self.selected)
    }

    pub fn no_informer(&self) -> &'static str {
        if self.is_attached() { "this program shows no informer" } else { "no type is being watched; try :watch pods" }
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.snapshot.capabilities.has(capability)
    }

    pub fn lacks(&self, capability: Capability) -> bool {
        self.snapshot.capabilities.lacks(capability)
    }

    /// The watched informer that goes by this name, in any of kubectl's spellings.
    pub fn informer_named(&self, name: &str) -> Option<&InformerSnapshot> {
        let fitting = self.snapshot.informers.iter().filter(|informer| informer.scope.resource.is_named(name));
        self.snapshot.informer(name).or_else(|| fitting.min_by_key(|informer| informer.scope.resource.plural != name))
    }

    pub fn pane(&self, table: &Table) -> &Pane {
        self.panes.get(table.name).unwrap_or(&self.blank)
    }

    pub fn pane_mut(&mut self, table: &Table) -> &mut Pane {
        self.panes.entry(table.name).or_default()
    }

    /// The row under a table's cursor.
    pub fn row(&self, table: &Table) -> Option<&Row> {
        self.pane(table).page.selected()
    }

    pub fn row_id(&self, table: &Table) -> Option<String> {
        self.row(table).map(|row| row.id.clone())
    }

    /// The source's list that a table shows; none if its rows come from the snapshot, or nothing is selected.
    pub fn list(&self, table: &Table) -> Option<List> {
        match table.rows {
            Rows::List(list) => list(self),
            Rows::Snapshot(_) => None,
        }
    }

    /// The table that gets the keys.
    pub fn active(&self) -> &'static Table {
        self.overlays.iter().rev().find_map(Overlay::table).unwrap_or(self.focus)
    }

    /// The table whose cursor selects the type, if one is on show.
    pub fn type_picker(&self) -> Option<&'static Table> {
        [self.focus, self.view.tables[0]].into_iter().find(|table| table.picks_type)
    }

    /// Whether the view is about all types, so that a newly selected one does not show in it.
    pub fn is_on_the_overview(&self) -> bool {
        self.view.tables.iter().any(|table| table.picks_type)
    }

    pub fn visible(&self) -> Vec<&'static Table> {
        self.view.tables.iter().copied().chain(self.overlays.iter().filter_map(Overlay::table)).collect()
    }

    /// Whether a popup to pick from is on top.
    pub fn is_picking(&self) -> bool {
        matches!(self.overlays.last(), Some(Overlay::Popup(popup)) if popup.picks)
    }

    pub fn place(&self) -> Option<LessonPosition> {
        self.progress.place
    }

    pub fn question(&self) -> Option<&'static Quiz> {
        self.place().filter(|_| self.progress.asking)?.next().step()?.ask.as_ref()
    }

    pub fn pager(&self) -> Option<&Pager> {
        if let Some(Overlay::Pager(pager)) = self.overlays.last() { Some(pager) } else { None }
    }

    pub fn shows_a_flame_graph(&self) -> bool {
        matches!(self.overlays.last(), Some(Overlay::Flame(_)))
    }

    pub fn pager_mut(&mut self) -> Option<&mut Pager> {
        if let Some(Overlay::Pager(pager)) = self.overlays.last_mut() { Some(pager) } else { None }
    }

    /// Whether nothing that was asked for is still on its way.
    pub fn is_settled(&self) -> bool {
        self.awaited == 0 && self.visible().into_iter().all(|id| !self.pane(id).is_waiting())
    }

    /// Whether each table on show has the rows that it is meant to, though newer ones may be on their way.
    pub fn shows_its_rows(&self) -> bool {
        self.awaited == 0 && self.visible().into_iter().all(|id| !self.pane(id).awaits_other_rows())
    }

    /// Whether a table on show has only the rows found so far.
    pub fn is_searching(&self) -> bool {
        self.visible().into_iter().any(|table| self.pane(table).is_incomplete())
    }

    /// The time until the next snapshot: short during a first list, long when nothing happens.
    pub fn pace(&self) -> Duration {
        let informers = &self.snapshot.informers;
        let is_busy = |informer: &InformerSnapshot| {
            informer.reflector.events.per_second > Some(0.0)
                || informer.listeners.iter().any(|listener| listener.backlog > 0)
        };
        let is_hurried = self.about.time.as_ref().is_some_and(|time| !time.is_paused() && time.speed().0 > 1.0);
        let is_arriving = |informer: &InformerSnapshot| !informer.synced && informer.reflector.error.is_none();
        Duration::from_millis(match () {
            () if self.is_in_the_past() => 1000,
            // A snapshot of many types is costly.
            () if overview::has_many_types(&self.snapshot) && !informers.iter().any(is_arriving) => {
                let is_one_busy = self.informer().is_some_and(is_busy) && !self.active().spans_types;
                let events: f64 = informers.iter().filter_map(|one| one.reflector.events.per_second).sum();
                match () {
                    () if is_one_busy => 500,
                    () if events >= 1.0 || self.is_attached() => 1000,
                    () => 2000,
                }
            }
            () if self.snapshot.now.is_zero() || is_hurried || informers.iter().any(is_arriving) => 100,
            () if informers.iter().any(is_busy) => 250,
            () => 1000,
        })
    }

    pub fn tell(&mut self, role: Role, text: impl Into<String>) {
        let seconds = if role == Role::Bad { 30 } else { 4 };
        self.notice = Some(Notice { text: text.into(), role, until: Instant::now() + Duration::from_secs(seconds) });
    }
}

impl Overlay {
    pub fn table(&self) -> Option<&'static Table> {
        if let Self::Popup(popup) = self { Some(popup.table) } else { None }
    }
}
