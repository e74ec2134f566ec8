//! Drawing a flame graph, with the callers above their callees.

use kinformer::inspect::TimeKind;
use kinformer::inspect::words::function;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;

use super::canvas::{Canvas, Line, row, rows, spans};
use crate::explorer::state::flame::{Flame, Label, Node};
use crate::term::phrases;
use crate::term::text::{cut, escape, percent, width};
use crate::term::theme::Role;

/// A bar is filled with these in proportion, so that the kinds of time differ without colour too.
const ON_CPU: (Role, &str) = (Role::Warning, "▆");
const RUNNABLE: (Role, &str) = (Role::Bad, "▒");
const WAITING: (Role, &str) = (Role::Notice, "·");

/// The part of the screen that one node has.
#[derive(Clone, Copy)]
struct Slot {
    depth: usize,
    /// In cells, from the left of the graph.
    left: f64,
    width: f64,
}

/// What all nodes of one drawing share.
struct Graph<'a> {
    area: Rect,
    first_depth: usize,
    selected: &'a Node,
    zoomed: Vec<&'a Node>,
}

impl Canvas<'_> {
    pub fn flame(&mut self, area: Rect, flame: &Flame) {
        self.clear(area);
        let profile = flame.profile(&self.app.snapshot);
        let (kind, name) = &flame.subject;
        let inner =
            self.frame(area, spans![Strong: name, Text: format!(" · where the {kind}'s time goes")], Vec::new(), true);
        let Some(profile) = profile.filter(|profile| !profile.paths.is_empty()) else {
            let why = profile
                .map_or_else(|| phrases::NO_PROFILE.to_owned(), |profile| format!("It is {}.", phrases::busy(profile)));
            return self.empty(inner, &why);
        };
        let [top, area, detail, legend] = rows(inner, [Length(1), Fill(1), Length(2), Length(1)]);
        self.line(top, spans![Muted: phrases::busy(profile)]);
        let tree = Node::tree_of(profile);
        let along = tree.along(&flame.selected);
        let selected = along[along.len() - 1];
        // The callees of the selected node stay in view.
        let first_depth = (along.len() + 3).saturating_sub(area.height.into()).min(along.len() - 1);
        let graph = Graph { area, first_depth, selected, zoomed: tree.along(&flame.zoomed) };
        self.flame_node(&graph, &tree, Slot { depth: 0, left: 0.0, width: area.width.into() });
        self.lines(detail, describe(selected));
        let key = [(ON_CPU, "on the CPU"), (RUNNABLE, "waiting for a CPU"), (WAITING, "waiting for something else")];
        self.line(
            legend,
            key.iter()
                .flat_map(|((role, fill), words)| spans![(*role): fill.repeat(2), Muted: format!(" {words}   ")])
                .collect(),
        );
    }

    fn flame_node(&mut self, graph: &Graph<'_>, node: &Node, slot: Slot) {
        let (start, end) = (slot.left.round() as u16, (slot.left + slot.width).round() as u16);
        let is_selected = std::ptr::eq(node, graph.selected);
        // The selected node shows, however narrow it is.
        let cells = (end - start).max(u16::from(is_selected));
        if let Some(at) = slot.depth.checked_sub(graph.first_depth) {
            let place = Rect { x: graph.area.x + start, width: cells, ..row(graph.area, at) };
            self.line(place.intersection(graph.area), bar(node, cells.into(), is_selected));
        }
        let below = Slot { depth: slot.depth + 1, ..slot };
        if let Some(zoomed) = graph.zoomed.get(below.depth) {
            return self.flame_node(graph, zoomed, below);
        }
        let mut left = slot.left;
        for child in &node.children {
            let width = slot.width * child.share / node.share.max(f64::MIN_POSITIVE);
            self.flame_node(graph, child, Slot { left, width, ..below });
            left += width;
        }
    }
}

fn name(node: &Node) -> String {
    match &node.label {
        Label::Root => "all busy time".to_owned(),
        Label::Function(name) => function(name).to_owned(),
        Label::Time(kind) => kind.to_string(),
    }
}

/// An edge, the name, and then the fill.
fn bar(node: &Node, cells: usize, is_selected: bool) -> Line {
    let room = cells.saturating_sub(1);
    let whole = escape(&name(node)).into_owned();
    let with_its_share = format!("{whole} {} ", rounded(node.share));
    // Without room for all of it, the end of a name says the most.
    let last_word = whole.rsplit([' ', '.']).next().filter(|word| !word.starts_with("func"));
    let short = last_word
        .filter(|_| !matches!(node.label, Label::Time(TimeKind::OnCpu | TimeKind::Runnable)))
        .unwrap_or(&whole);
    let label = [&with_its_share, &whole].into_iter().find(|text| width(text) < room).map_or(short, String::as_str);
    let label = if room < 4 { "".into() } else { cut(label, room - 1) };
    let fill = (room - width(&label)) as f64;
    let [cpu, with_runnable] = [node.cpu_share, node.cpu_share + node.runnable_share]
        .map(|share| (fill * share / node.share).round().min(fill) as usize);
    let parts = [(ON_CPU, cpu), (RUNNABLE, with_runnable - cpu), (WAITING, fill as usize - with_runnable)];
    let role = match node.frame() {
        _ if is_selected => Role::Selection,
        Some(frame) if !frame.is_framework => Role::Strong,
        _ => Role::Muted,
    };
    let mut line = if is_selected { spans![Accent: "▸"] } else { spans![Border: "│"] };
    line.push((role, label.into_owned()));
    line.extend(parts.map(|((role, fill), cells)| (role, fill.repeat(cells))));
    line
}

fn describe(node: &Node) -> [Line; 2] {
    let position = node.frame().map(|frame| format!("  {}", frame.position())).unwrap_or_default();
    let waiting = (node.share - node.cpu_share - node.runnable_share).max(0.0);
    let parts = [(node.cpu_share, "on the CPU"), (node.runnable_share, "waiting for a CPU"), (waiting, "waiting")];
    let parts = parts
        .into_iter()
        .filter(|(share, _)| *share >= 0.005)
        .map(|(share, words)| format!("{} {words}", rounded(share)));
    let parts = parts.collect::<Vec<_>>().join(", ");
    let shares = format!("{} of the busy time{}{parts}", rounded(node.share), if parts.is_empty() { "" } else { ": " });
    [spans![Accent: name(node), Text: position], spans![Text: shares]]
}

/// A sum of shares that is meant to be 1 can be a little off.
fn rounded(share: f64) -> String {
    percent((share * 1e6).round() / 1e6)
}
