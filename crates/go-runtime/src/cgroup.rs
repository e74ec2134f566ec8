//! What a process's control groups say of its CPU and its memory, in either version of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A limit on a process's CPU time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CpuLimit {
    pub millicores: u64,
    /// The length of all the periods so far in which it used up its quota, and had to wait for the next.
    pub throttled: Duration,
}

/// A limit on the memory of a process's group.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MemoryLimit {
    pub bytes: u64,
    /// What all of the group's processes hold, without the pages of files, which the kernel can take back.
    pub used: u64,
}

/// The folders of a process's groups, and of the groups above them, as far as it has them mounted.
#[derive(Default)]
pub(crate) struct Cgroups(Vec<PathBuf>);

impl Cgroups {
    /// `process` is such as `/proc/42`. The folders are reached through its own root, so they are found from another
    /// container too.
    pub fn of(process: &Path) -> Self {
        let read = |name: &str| fs::read_to_string(process.join(name)).unwrap_or_default();
        let (groups, mounts) = (read("cgroup"), read("mountinfo"));
        let mut folders = Vec::new();
        // Version 2 has one tree, whose line names no controller.
        for (controllers, group) in groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':')) {
            let wanted = controllers.split(',').find(|name| ["", "cpu", "freezer", "memory"].contains(name));
            let found = wanted.and_then(|controller| mounts.lines().find_map(|mount| locate(mount, controller, group)));
            if let Some((mounted_at, below)) = found {
                folders.extend(below.ancestors().map(|path| process.join("root").join(mounted_at).join(path)));
            }
        }
        Self(folders)
    }

    pub fn is_frozen(&self) -> bool {
        let says = |folder: &Path, file: &str, words: &str| {
            fs::read_to_string(folder.join(file)).is_ok_and(|text| text.lines().any(|line| line == words))
        };
        self.0.iter().any(|folder| says(folder, "cgroup.events", "frozen 1") || says(folder, "freezer.state", "FROZEN"))
    }

    /// Of several limits, the one that has held it back longest.
    pub fn cpu_limit(&self) -> Option<CpuLimit> {
        self.0.iter().filter_map(|folder| cpu_limit_in(folder)).max_by_key(|limit| limit.throttled)
    }

    /// Of several limits, the one with the least room left.
    pub fn memory_limit(&self) -> Option<MemoryLimit> {
        self.0
            .iter()
            .filter_map(|folder| memory_limit_in(folder))
            .min_by_key(|limit| limit.bytes.saturating_sub(limit.used))
    }
}

/// If this line of `mountinfo` is the controller's tree and has the group: where it is mounted, and the path from there.
fn locate<'a>(mount: &'a str, controller: &str, group: &'a str) -> Option<(&'a str, &'a Path)> {
    let (place, kind) = mount.split_once(" - ")?;
    let is_its_tree = match kind.split(' ').collect::<Vec<_>>()[..] {
        ["cgroup2", ..] => controller.is_empty(),
        ["cgroup", _, options] => options.split(',').any(|option| option == controller),
        _ => false,
    };
    let [_, _, _, root, mounted_at, ..] = place.split(' ').collect::<Vec<_>>()[..] else { return None };
    let below = Path::new(group).strip_prefix(root).ok().filter(|below| is_its_tree && !below.starts_with(".."))?;
    Some((mounted_at.trim_start_matches('/'), below))
}

fn cpu_limit_in(folder: &Path) -> Option<CpuLimit> {
    let read = |file: &str| fs::read_to_string(folder.join(file)).ok();
    // Without a limit, the quota is `max` or -1.
    let both = read("cpu.max").or_else(|| Some(read("cpu.cfs_quota_us")? + &read("cpu.cfs_period_us")?))?;
    let mut numbers = both.split_whitespace().map(|number| number.parse::<u64>().ok());
    let (quota, period) = (numbers.next()??, numbers.next()??);
    let periods: u64 = read("cpu.stat")?.lines().find_map(|line| line.strip_prefix("nr_throttled ")?.parse().ok())?;
    let millicores = quota.checked_mul(1000)?.checked_div(period)?;
    Some(CpuLimit { millicores, throttled: Duration::from_micros(periods.checked_mul(period)?) })
}

fn memory_limit_in(folder: &Path) -> Option<MemoryLimit> {
    let read = |file: &str| fs::read_to_string(folder.join(file)).ok();
    // Without a limit, it is `max` or nearly 2^63.
    let bytes = read("memory.max").or_else(|| read("memory.limit_in_bytes"))?.trim().parse().ok();
    let bytes = bytes.filter(|bytes| *bytes < 1 << 48)?;
    let used = |line: &str| line.strip_prefix("anon ").or(line.strip_prefix("total_rss "))?.parse().ok();
    Some(MemoryLimit { bytes, used: read("memory.stat")?.lines().find_map(used)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process(files: &[(&str, &str)]) -> (tempfile::TempDir, Cgroups) {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let groups = Cgroups::of(folder.path());
        (folder, groups)
    }

    #[test]
    fn another_containers_group_is_found_through_its_own_mount() {
        let (_folder, groups) = process(&[
            ("cgroup", "0::/../manager.scope\n"),
            ("mountinfo", "9 8 0:2 /../manager.scope /sys/fs/cgroup ro - cgroup2 cgroup rw\n"),
            ("root/sys/fs/cgroup/cpu.max", "50000 100000\n"),
            ("root/sys/fs/cgroup/cpu.stat", "nr_periods 40\nnr_throttled 30\n"),
            ("root/sys/fs/cgroup/cgroup.events", "populated 1\nfrozen 0\n"),
        ]);
        let limit = CpuLimit { millicores: 500, throttled: Duration::from_secs(3) };
        assert_eq!((groups.cpu_limit(), groups.is_frozen()), (Some(limit), false));
    }

    #[test]
    fn the_memory_limit_is_the_one_with_the_least_room_in_either_version() {
        let (_folder, groups) = process(&[
            ("cgroup", "0::/pod/one\n4:memory:/pod\n"),
            ("mountinfo", "9 8 0:2 / /two ro - cgroup2 cgroup rw\n1 0 0:1 / /one rw - cgroup cgroup rw,memory\n"),
            ("root/two/pod/one/memory.max", "max\n"),
            ("root/two/pod/memory.max", "1000\n"),
            ("root/two/pod/memory.stat", "anon 100\nfile 500\n"),
            ("root/one/memory.limit_in_bytes", "9223372036854771712\n"),
            ("root/one/pod/memory.limit_in_bytes", "2000\n"),
            ("root/one/pod/memory.stat", "rss 7\ntotal_rss 1500\n"),
        ]);
        assert_eq!(groups.memory_limit(), Some(MemoryLimit { bytes: 2000, used: 1500 }));
    }

    #[test]
    fn version_1_has_a_tree_for_each_controller_and_a_limit_can_be_on_a_parent() {
        let (_folder, groups) = process(&[
            ("cgroup", "6:freezer:/pod/one\n1:cpu,cpuacct:/pod/one\n"),
            (
                "mountinfo",
                "1 0 0:1 / /c rw - cgroup cgroup rw,cpu,cpuacct\n2 0 0:2 / /f rw - cgroup cgroup rw,freezer\n",
            ),
            ("root/c/pod/one/cpu.cfs_quota_us", "-1\n"),
            ("root/c/pod/one/cpu.cfs_period_us", "100000\n"),
            ("root/c/pod/cpu.cfs_quota_us", "200000\n"),
            ("root/c/pod/cpu.cfs_period_us", "100000\n"),
            ("root/c/pod/cpu.stat", "nr_periods 5\nnr_throttled 0\n"),
            ("root/f/pod/one/freezer.state", "FROZEN\n"),
        ]);
        let limit = CpuLimit { millicores: 2000, throttled: Duration::ZERO };
        assert_eq!((groups.cpu_limit(), groups.is_frozen()), (Some(limit), true));
    }
}
