//! The explorer's state.

use std::collections::BTreeMap;
use std::time::Duration;

use kinformer::inspect::{ControllerStats, Finding, InformerSnapshot, List, ListenerStats, Row, Snapshot};
use tokio::time::Instant;

use super::pane::{Pane, PaneId};
use super::prompt::Prompt;
use super::reader::Reader;
use super::view::Layout;
use crate::session::About;
use crate::theme::{Role, Theme};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum View {
    Pipeline,
    Cache,
    Indexes,
    Queue,
    Listeners,
    Resync,
    Controllers,
    Findings,
    Activity,
}

impl View {
    pub const ALL: [Self; 9] = [
        Self::Pipeline,
        Self::Cache,
        Self::Indexes,
        Self::Queue,
        Self::Listeners,
        Self::Resync,
        Self::Controllers,
        Self::Findings,
        Self::Activity,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|view| view.title().eq_ignore_ascii_case(name))
    }

    pub fn title(self) -> String {
        format!("{self:?}")
    }

    /// Its tables, each before those that depend on its selection.
    pub fn panes(self) -> &'static [PaneId] {
        match self {
            Self::Pipeline => &[PaneId::Events],
            Self::Cache => &[PaneId::Cache],
            Self::Indexes => &[PaneId::Indexes, PaneId::Buckets, PaneId::Bucket],
            Self::Queue => &[PaneId::Waiting, PaneId::Popped],
            Self::Listeners => &[PaneId::Listeners, PaneId::Backlog],
            Self::Resync => &[PaneId::Resync],
            Self::Controllers => &[PaneId::Controllers, PaneId::Work],
            Self::Findings => &[PaneId::Findings],
            Self::Activity => &[PaneId::HotKeys, PaneId::Paths, PaneId::Managers],
        }
    }
}

/// What lies over the view.
pub enum Overlay {
    Reader(Reader),
    /// The label keys, to make an index of one.
    Labels,
    /// Where the cache's memory goes.
    Memory,
    Explanation(&'static str, Vec<String>),
}

pub struct Notice {
    pub text: String,
    pub role: Role,
    pub until: Instant,
}

pub struct App {
    pub about: About,
    pub theme: Theme,
    pub ascii: bool,
    /// The stage that is picked in the diagram, or in play in a lesson.
    pub stage: Option<crate::learn::Stage>,
    pub progress: super::lesson::Progress,
    pub snapshot: Snapshot,
    /// Why the snapshot is not current.
    pub outage: Option<String>,
    pub view: View,
    /// The selected informer's name.
    pub selected: String,
    pub focus: PaneId,
    pub panes: BTreeMap<PaneId, Pane>,
    /// The last is on top.
    pub overlays: Vec<Overlay>,
    pub prompt: Option<Prompt>,
    pub notice: Option<Notice>,
    /// The types that could be watched.
    pub catalogue: Vec<String>,
    /// The namespaces that have been seen in a cache.
    pub namespaces: std::collections::BTreeSet<String>,
    pub frozen: bool,
    /// Where the last frame put things.
    pub layout: Layout,
    /// How many snapshots and commands are on their way.
    pub awaited: usize,
    /// The number of the last request for rows.
    pub serial: u64,
    pub changed: bool,
    pub suspend: bool,
    pub quit: bool,
}

impl App {
    pub fn new(about: About, (theme, ascii): (Theme, bool)) -> Self {
        Self {
            about,
            theme,
            ascii,
            stage: None,
            progress: Default::default(),
            snapshot: Snapshot::default(),
            outage: None,
            view: View::Pipeline,
            selected: String::new(),
            focus: PaneId::Events,
            panes: View::ALL
                .iter()
                .flat_map(|view| view.panes())
                .chain(&[PaneId::Labels, PaneId::Memory])
                .map(|id| (*id, Pane::default()))
                .collect(),
            overlays: Vec::new(),
            prompt: None,
            notice: None,
            catalogue: Vec::new(),
            namespaces: Default::default(),
            frozen: false,
            layout: Layout::default(),
            awaited: 0,
            serial: 0,
            changed: true,
            suspend: false,
            quit: false,
        }
    }

    pub fn informer(&self) -> Option<&InformerSnapshot> {
        self.snapshot.informer(&self.selected)
    }

    pub fn no_informer(&self) -> &'static str {
        if self.about.kind == "attached" {
            "this program shows no informer"
        } else {
            "no type is being watched; try :watch pods"
        }
    }

    /// The watched informer that goes by this name, in any of kubectl's spellings.
    pub fn informer_named(&self, name: &str) -> Option<&InformerSnapshot> {
        let by_type = || self.snapshot.informers.iter().find(|informer| informer.scope.resource.is_named(name));
        self.snapshot.informer(name).or_else(by_type)
    }

    pub fn pane(&self, id: PaneId) -> &Pane {
        &self.panes[&id]
    }

    pub fn pane_mut(&mut self, id: PaneId) -> &mut Pane {
        self.panes.entry(id).or_default()
    }

    pub fn row(&self, id: PaneId) -> Option<&Row> {
        self.pane(id).page.selected()
    }

    /// The table that gets the keys.
    pub fn active(&self) -> PaneId {
        self.overlays.iter().rev().find_map(Overlay::pane).unwrap_or(self.focus)
    }

    pub fn visible(&self) -> Vec<PaneId> {
        self.view.panes().iter().copied().chain(self.overlays.iter().filter_map(Overlay::pane)).collect()
    }

    pub fn reader(&self) -> Option<&Reader> {
        if let Some(Overlay::Reader(reader)) = self.overlays.last() { Some(reader) } else { None }
    }

    pub fn reader_mut(&mut self) -> Option<&mut Reader> {
        if let Some(Overlay::Reader(reader)) = self.overlays.last_mut() { Some(reader) } else { None }
    }

    /// The listener under the cursor in the Resync view, or else in the Listeners view.
    pub fn listener(&self) -> Option<&ListenerStats> {
        let row = self.row(if self.view == View::Resync { PaneId::Resync } else { PaneId::Listeners })?;
        self.informer()?.listener(&row.id)
    }

    pub fn controller(&self) -> Option<&ControllerStats> {
        self.snapshot.controllers.get(self.pane(PaneId::Controllers).page.cursor)
    }

    /// The controller whose workqueue a listener feeds.
    pub fn controller_behind(&self, informer: &InformerSnapshot, listener: &ListenerStats) -> Option<&ControllerStats> {
        let is_fed = |one: &&ControllerStats| {
            one.triggers.iter().any(|t| t.informer == informer.name && t.listener == listener.name)
        };
        self.snapshot.controllers.iter().find(is_fed)
    }

    pub fn finding(&self) -> Option<&Finding> {
        self.snapshot.findings.iter().chain(&self.snapshot.cleared).nth(self.pane(PaneId::Findings).page.cursor)
    }

    /// The source's list that a table shows; none if its rows come from the snapshot, or nothing is selected.
    pub fn list(&self, id: PaneId) -> Option<List> {
        let selected = |id| self.row(id).map(|row| row.id.clone());
        Some(match id {
            PaneId::Events => List::Events(None),
            PaneId::Cache => List::Cache,
            PaneId::Buckets => List::Buckets(selected(PaneId::Indexes)?),
            PaneId::Bucket => List::Bucket(selected(PaneId::Indexes)?, selected(PaneId::Buckets)?),
            PaneId::Waiting => List::Queue,
            PaneId::Popped => List::Popped,
            PaneId::Backlog => List::Backlog(selected(PaneId::Listeners)?),
            PaneId::Labels => List::LabelKeys,
            PaneId::HotKeys => List::HotKeys,
            PaneId::Paths => List::ChangedPaths,
            PaneId::Managers => List::Managers,
            PaneId::Memory => List::Memory,
            PaneId::Indexes | PaneId::Listeners | PaneId::Resync | PaneId::Findings | PaneId::Controllers => {
                return None;
            }
            PaneId::Work => List::Workqueue(selected(PaneId::Controllers)?),
        })
    }

    /// Whether nothing that was asked for is still on its way.
    pub fn is_settled(&self) -> bool {
        self.awaited == 0 && self.visible().into_iter().all(|id| !self.pane(id).is_waiting())
    }

    /// The time until the next snapshot: short during a first list, long when nothing happens.
    pub fn pace(&self) -> Duration {
        let informers = &self.snapshot.informers;
        let is_busy = |informer: &InformerSnapshot| {
            informer.reflector.events.per_second > 0.0 || informer.listeners.iter().any(|listener| listener.backlog > 0)
        };
        let is_hurried =
            self.about.time.as_ref().is_some_and(|time| matches!(time.pace(), (speed, false) if speed.0 > 1.0));
        let is_arriving = |informer: &InformerSnapshot| !informer.synced && informer.reflector.error.is_none();
        Duration::from_millis(match () {
            () if self.snapshot.now.is_zero() || is_hurried || informers.iter().any(is_arriving) => 100,
            () if informers.iter().any(is_busy) || self.pane(self.active()).page.sorting => 250,
            () => 1000,
        })
    }

    pub fn tell(&mut self, role: Role, text: impl Into<String>) {
        let seconds = if role == Role::Bad { 30 } else { 4 };
        self.notice = Some(Notice { text: text.into(), role, until: Instant::now() + Duration::from_secs(seconds) });
    }
}

impl Overlay {
    pub fn pane(&self) -> Option<PaneId> {
        match self {
            Self::Reader(_) | Self::Explanation(..) => None,
            Self::Labels => Some(PaneId::Labels),
            Self::Memory => Some(PaneId::Memory),
        }
    }
}
