//! The limits of affinity, control groups and `RLIMIT_NPROC`.

use super::{cgroup, rlimit};

/// Not `available_parallelism`, which rounds a quota of 1.5 CPUs down to one.
pub fn cpus() -> usize {
    // SAFETY: zero is an empty set, and the call writes no more than its size.
    let allowed = unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        (libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0).then(|| libc::CPU_COUNT(&set) as usize)
    };
    let allowed = allowed.unwrap_or_else(crate::portable::limits::cpus);
    cgroup::limits().cpus.map_or(allowed, |quota| allowed.min(quota as usize))
}

pub fn memory() -> Option<u64> {
    cgroup::limits().memory
}

pub fn room_for_threads(enough: u64) -> Option<u64> {
    cgroup::limits().pids.into_iter().chain(rlimit::room_for_threads(enough)).min()
}
