//! The process groups of a command that we have started: its own, and those that its descendants make.

use std::collections::BTreeSet;
use std::time::Duration;

use kinformer::Watchdog;
use kinformer::sources::descendants;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, getpgid, getpgrp};

/// If it is dropped while they run, or if we are killed, they are ended.
pub(super) struct Family {
    groups: BTreeSet<u32>,
    /// None once they have all ended.
    watchdog: Option<Watchdog>,
}

impl Family {
    /// `leader` leads a process group. `grace` is their time between SIGTERM and SIGKILL, if we are killed.
    pub fn of(leader: u32, grace: Duration) -> Self {
        let mut watchdog = Watchdog::of_a_tree(leader, grace);
        watchdog.watch_groups([leader]);
        Self { groups: [leader].into(), watchdog: Some(watchdog) }
    }

    /// Takes in the groups of a member's descendants, such as one that `setsid` has made.
    pub fn include(&mut self, member: u32) {
        let group_of = |pid: u32| getpgid(Some(Pid::from_raw(pid as i32))).ok().filter(|group| *group != getpgrp());
        let groups = descendants(member).into_iter().filter_map(|(pid, _)| group_of(pid));
        self.change(self.groups.iter().copied().chain(groups.map(|group| group.as_raw() as u32)).collect());
    }

    /// Looks for new groups, and forgets those that have ended, whose numbers may now go to strangers.
    pub fn refresh(&mut self) {
        self.change(self.groups.iter().copied().filter(|group| signal(*group, None)).collect());
        // While a group has a member, no other process can get its leader's number.
        self.groups.clone().into_iter().for_each(|leader| self.include(leader));
    }

    pub fn is_gone(&self) -> bool {
        self.groups.is_empty()
    }

    pub fn signal(&mut self, what: Signal) {
        self.refresh();
        self.groups.iter().for_each(|group| _ = signal(*group, Some(what)));
    }

    fn change(&mut self, groups: BTreeSet<u32>) {
        if groups != self.groups {
            self.watchdog.iter_mut().for_each(|watchdog| watchdog.watch_groups(groups.iter().copied()));
            self.groups = groups;
        }
        self.watchdog.take_if(|_| self.groups.is_empty()).into_iter().for_each(Watchdog::dismiss);
    }
}

/// Returns whether the group has a member.
fn signal(group: u32, what: Option<Signal>) -> bool {
    killpg(Pid::from_raw(group as i32), what).is_ok()
}
