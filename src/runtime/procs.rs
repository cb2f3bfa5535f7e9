//! How many Ps and threads a runtime gets.

use super::{Handle, settings};
use gmp_executor::MAX_PROCS;
use gmp_sys::limits;
use std::io;

const MAX_THREADS: usize = 10_000;
/// What a blocked thread is assumed to cost: its kernel stack, and the pages of its own that it touched.
const BYTES_PER_THREAD: u64 = 128 * 1024;

pub(super) fn default_procs() -> io::Result<usize> {
    for name in ["GMP_MAXPROCS", "TOKIO_WORKER_THREADS"] {
        if let Some(procs) = settings::count(name, MAX_PROCS)? {
            return Ok(procs);
        }
    }
    Ok(cpus())
}

/// How many CPUs affinity and the cgroup quota allow.
pub(super) fn cpus() -> usize {
    limits::cpus().clamp(1, MAX_PROCS)
}

/// Threads may take up to half of the cgroup's memory and pids.
pub(super) fn default_max_threads(procs: usize) -> io::Result<usize> {
    let in_memory = limits::memory().map(|bytes| bytes / BYTES_PER_THREAD);
    let room = in_memory.into_iter().chain(limits::room_for_threads(2 * MAX_THREADS as u64)).min();
    let fitting = room.map_or(MAX_THREADS, |room| MAX_THREADS.min((room / 2) as usize)).max(procs + 2);
    Ok(settings::count("GMP_MAXTHREADS", usize::MAX)?.unwrap_or(fitting))
}

/// The number of Ps of the current runtime: Go's GOMAXPROCS.
///
/// # Panics
/// Outside a runtime.
#[track_caller]
pub fn max_procs() -> usize {
    Handle::current().sched.procs()
}

/// Changes the number of Ps of the current runtime, and returns the old number.
///
/// It returns at once. Other Ps take over the tasks and timers of a P that is removed, as soon as its
/// running task waits or is handed off.
///
/// ```
/// #[gmp::main(worker_threads = 2)]
/// fn main() {
///     assert_eq!(gmp::set_max_procs(8), 2);
///     assert_eq!(gmp::max_procs(), 8);
/// }
/// ```
///
/// # Panics
/// Outside a runtime, unless `procs` is from 1 to 4,096, or if it is not 1 on a current-thread runtime.
#[track_caller]
pub fn set_max_procs(procs: usize) -> usize {
    assert!((1..=MAX_PROCS).contains(&procs), "`set_max_procs` takes 1 to {MAX_PROCS}, not {procs}");
    Handle::current().sched.set_procs(procs)
}
