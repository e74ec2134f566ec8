//! Which processes belong to a container.
//!
//! The kubelet mounts a file for the termination message into each container, from a folder that is named after the
//! pod's UID and the container. That works with any runtime and any layout of cgroups. Where the agent can see other
//! processes, as on a node, their list of mounts is all that it reads of them.

use std::{fs, io};

pub(crate) fn has_process(pod_uid: &str, container: &str, pid: u32) -> bool {
    // A process can end at any time.
    let mounts = fs::read(format!("/proc/{pid}/mountinfo")).unwrap_or_default();
    has_mount_of(&String::from_utf8_lossy(&mounts), pod_uid, container)
}

/// In the order of their PIDs.
pub(crate) fn processes(pod_uid: &str, container: &str) -> io::Result<Vec<u32>> {
    let all = fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let mut members: Vec<u32> = all.filter(|pid| has_process(pod_uid, container, *pid)).collect();
    members.sort_unstable();
    Ok(members)
}

/// The fourth field of a line of `mountinfo` is what has been mounted, and the fifth is where.
fn has_mount_of(mounts: &str, pod_uid: &str, container: &str) -> bool {
    let folder = format!("/{pod_uid}/containers/{container}/");
    mounts.lines().filter_map(|line| line.split(' ').nth(3)).any(|source| source.contains(&folder))
}

#[cfg(test)]
mod tests {
    use super::has_mount_of;

    #[test]
    fn a_process_belongs_to_the_one_container_whose_file_it_has_mounted() {
        let mounts =
            "70 61 8:1 /var/lib/kubelet/pods/4f2a/containers/manager/9c1d /dev/termination-log rw - ext4 /dev/sda1 rw";
        assert!(has_mount_of(mounts, "4f2a", "manager"));
        assert!(!has_mount_of(mounts, "4f2a", "man") && !has_mount_of(mounts, "f2a", "manager"));
        let of_the_node = "71 61 0:5 / /var/lib/kubelet/pods/4f2a/containers/manager/x rw - tmpfs tmpfs rw";
        assert!(!has_mount_of(of_the_node, "4f2a", "manager"));
    }
}
