//! A flame graph: a profile as a tree of calls, and the user's place in it.

use std::sync::Arc;

use kinformer::inspect::{ProfileFrame, Snapshot, TimeKind, TimeProfile};

/// The profile is looked up in each snapshot, and places are paths of names, so that they stay while the shares move.
pub struct Flame {
    /// What the profile is of, and its name, as in [`Snapshot::profiles`].
    pub subject: (&'static str, String),
    pub selected: Vec<Label>,
    /// The node that fills the width.
    pub zoomed: Vec<Label>,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    #[default]
    Root,
    Function(String),
    /// The last node of each path says what kind of time it is.
    Time(TimeKind),
}

#[derive(Default)]
pub struct Node {
    pub label: Label,
    /// Each line of its function that is in a sample, with its share.
    lines: Vec<(Arc<ProfileFrame>, f64)>,
    /// Of the busy time: in all, on a CPU, and waiting for one.
    pub share: f64,
    pub cpu_share: f64,
    pub runnable_share: f64,
    /// By label, so that they keep their places.
    pub children: Vec<Node>,
}

impl Node {
    pub fn tree_of(profile: &TimeProfile) -> Self {
        let mut root = Self::default();
        for (path, share) in profile.shares() {
            let frames = path.folded().into_iter().map(|frame| (Label::Function(frame.function.clone()), Some(frame)));
            let mut node = &mut root;
            node.count(None, path.kind, share);
            for (label, frame) in frames.chain([(Label::Time(path.kind), None)]) {
                let at = node.children.binary_search_by(|child| child.label.cmp(&label)).unwrap_or_else(|at| {
                    node.children.insert(at, Self { label, ..Self::default() });
                    at
                });
                node = &mut node.children[at];
                node.count(frame, path.kind, share);
            }
        }
        root
    }

    fn count(&mut self, frame: Option<&Arc<ProfileFrame>>, kind: TimeKind, share: f64) {
        self.share += share;
        self.cpu_share += if kind == TimeKind::OnCpu { share } else { 0.0 };
        self.runnable_share += if kind == TimeKind::Runnable { share } else { 0.0 };
        match self.lines.iter_mut().find(|(known, _)| Some(known) == frame) {
            Some((_, sum)) => *sum += share,
            None => self.lines.extend(frame.map(|frame| (frame.clone(), share))),
        }
    }

    /// With the line that has most of its time.
    pub fn frame(&self) -> Option<&ProfileFrame> {
        self.lines.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(frame, _)| &**frame)
    }

    /// The nodes along a path, from this one on, as far as they exist.
    pub fn along<'a>(&'a self, path: &[Label]) -> Vec<&'a Self> {
        let mut labels = path.iter();
        let next =
            |node: &&'a Self| labels.next().and_then(|label| node.children.iter().find(|child| child.label == *label));
        std::iter::successors(Some(self), next).collect()
    }

    fn widest_child(&self) -> Option<&Self> {
        self.children.iter().max_by(|a, b| a.share.total_cmp(&b.share))
    }
}

impl Flame {
    /// It opens on the innermost of the user's functions on the widest path.
    pub fn open(subject: (&'static str, String), snapshot: &Snapshot) -> Self {
        let mut flame = Self { subject, selected: Vec::new(), zoomed: Vec::new() };
        let tree = flame.tree(snapshot);
        let mut widest: Vec<&Node> = std::iter::successors(tree.widest_child(), |node| node.widest_child()).collect();
        while widest.pop_if(|node| node.frame().is_none_or(|frame| frame.is_framework)).is_some() {}
        flame.selected = widest.into_iter().map(|node| node.label.clone()).collect();
        flame
    }

    pub fn profile<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a TimeProfile> {
        let mut all = snapshot.profiles().into_iter();
        all.find(|(kind, name, _)| (*kind, name) == (self.subject.0, &self.subject.1)).map(|(.., profile)| profile)
    }

    /// The tree as it is now. A place that has left the profile gives way to its nearest caller.
    fn settle(&mut self, snapshot: &Snapshot) -> Node {
        let tree = self.tree(snapshot);
        for path in [&mut self.selected, &mut self.zoomed] {
            path.truncate(tree.along(path).len() - 1);
        }
        tree
    }

    pub fn tree(&self, snapshot: &Snapshot) -> Node {
        self.profile(snapshot).map(Node::tree_of).unwrap_or_default()
    }

    /// Goes to the widest callee, or to the caller.
    pub fn descend(&mut self, by: isize, snapshot: &Snapshot) {
        let tree = self.settle(snapshot);
        let here = tree.along(&self.selected).pop();
        let below = std::iter::successors(here, |node| node.widest_child()).skip(1).take(by.max(0) as usize);
        self.selected.extend(below.map(|node| node.label.clone()));
        self.selected.truncate(self.selected.len().saturating_add_signed(by.min(0)));
        self.zoomed.truncate(self.selected.len());
    }

    /// Goes to the next node on the same level, within the zoom.
    pub fn sidestep(&mut self, by: isize, snapshot: &Snapshot) {
        let tree = self.settle(snapshot);
        let mut level = Vec::from_iter(tree.along(&self.zoomed).pop().map(|node| (self.zoomed.clone(), node)));
        for _ in self.zoomed.len()..self.selected.len() {
            let children = level.into_iter().flat_map(|(path, node)| {
                node.children.iter().map(move |child| ([&path[..], std::slice::from_ref(&child.label)].concat(), child))
            });
            level = children.collect();
        }
        let at = level.iter().position(|(path, _)| *path == self.selected).and_then(|at| at.checked_add_signed(by));
        if let Some((path, _)) = at.and_then(|at| level.get(at)) {
            self.selected.clone_from(path);
        }
    }
}
