//! Why the kernel does not let us read a process. The rules are under "Ptrace access mode checking" in ptrace(2).

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};

const CAP_SYS_PTRACE: u64 = 1 << 19;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserIds {
    pub uid: u32,
    pub gid: u32,
}

/// Where several reasons hold, it is the one that another user would not cure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Denial {
    /// The node's `kernel.yama.ptrace_scope` has this value.
    Yama(u8),
    /// The process has capabilities that we lack, as from its executable's file.
    Capabilities,
    /// It has made itself undumpable, or has changed its user.
    Undumpable,
    /// It runs with these ids.
    OtherUser(UserIds),
    /// What is left: AppArmor, SELinux or a sandbox.
    SecurityModule,
}

/// What `/proc` says of a process to anybody.
#[derive(Clone, Copy)]
struct Credentials {
    ids: UserIds,
    capabilities: u64,
    is_dumpable: bool,
}

impl Credentials {
    fn of(process: &str) -> Option<Self> {
        let status = fs::read(format!("/proc/{process}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
        let ids = UserIds { uid: field("Uid:")?.parse().ok()?, gid: field("Gid:")?.parse().ok()? };
        // The files of an undumpable process belong to root.
        let is_dumpable = fs::metadata(format!("/proc/{process}/mem")).ok()?.uid() == ids.uid;
        Some(Self { ids, capabilities: u64::from_str_radix(field("CapPrm:")?, 16).ok()?, is_dumpable })
    }
}

impl Denial {
    /// None if the process can be read, or is gone.
    pub(crate) fn of(pid: u32) -> Option<Self> {
        File::open(format!("/proc/{pid}/mem")).err().filter(|error| error.kind() == ErrorKind::PermissionDenied)?;
        let yama = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").ok();
        let yama = yama.and_then(|text| text.trim().parse().ok()).unwrap_or(0);
        Some(Self::between(Credentials::of("self")?, Credentials::of(&pid.to_string())?, yama))
    }

    fn between(own: Credentials, target: Credentials, yama: u8) -> Self {
        let may_trace = own.capabilities & CAP_SYS_PTRACE != 0;
        // A container of root's can be given the same capabilities as its target.
        let may_gain_them = target.ids.uid == 0 && own.ids.uid != 0;
        match () {
            () if yama >= 3 || (yama > 0 && !may_trace) => Self::Yama(yama),
            () if may_trace => Self::SecurityModule,
            () if target.capabilities & !own.capabilities != 0 && !may_gain_them => Self::Capabilities,
            () if !target.is_dumpable => Self::Undumpable,
            () if target.ids != own.ids => Self::OtherUser(target.ids),
            () => Self::SecurityModule,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reason_is_the_one_that_another_user_would_not_cure() {
        let user = |uid, capabilities| Credentials { ids: UserIds { uid, gid: uid }, capabilities, is_dumpable: true };
        let (own, tracer) = (user(7, 0), user(0, CAP_SYS_PTRACE));
        let other_user = |uid| Denial::OtherUser(UserIds { uid, gid: uid });
        for (own, target, yama, reason) in [
            (own, user(8, 0), 0, other_user(8)),
            (own, user(0, 0xa804_25fb), 0, other_user(0)),
            (own, user(8, 0), 1, Denial::Yama(1)),
            (own, user(8, 1 << 10), 0, Denial::Capabilities),
            (own, Credentials { is_dumpable: false, ..own }, 0, Denial::Undumpable),
            (own, own, 0, Denial::SecurityModule),
            (tracer, own, 2, Denial::SecurityModule),
            (tracer, own, 3, Denial::Yama(3)),
        ] {
            assert_eq!(Denial::between(own, target, yama), reason);
        }
    }
}
