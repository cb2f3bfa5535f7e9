//! The scheduler's counters.

use crate::runtime::Handle;
use gmp_executor::Sched;
use gmp_executor::inspect::SchedView;

/// The current runtime's counters. For another runtime's, [enter](Handle::enter) it first.
///
/// # Panics
/// Outside a runtime.
#[track_caller]
pub fn stats() -> Stats {
    let sched = Handle::current().sched;
    Stats::of(&sched, &sched.view())
}

/// From [`stats`]. The last four count from the runtime's start, and the rest are of one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The number of Ps.
    pub max_procs: usize,
    /// Ps that have no work.
    pub idle_procs: usize,
    /// Ms and sysmon. On a current-thread runtime, the caller of `block_on` counts as an M.
    pub threads: usize,
    /// Ms that are looking for work.
    pub spinning_threads: usize,
    /// Ms that wait to be given work.
    pub idle_threads: usize,
    /// Futures and goroutines that have not ended.
    pub tasks: usize,
    /// Tasks in the global run queue.
    pub global_queue: usize,
    /// Tasks in each P's run queue, runnext aside.
    pub local_queues: Vec<usize>,
    /// How many runs of tasks each P has begun.
    pub schedticks: Vec<u64>,
    /// Timers that are armed.
    pub timers: usize,
    /// Tasks that one P has taken from another.
    pub steals: u64,
    /// Ps that have left a thread because its task blocked or computed.
    pub handoffs: u64,
    /// Requests that a computing task yield.
    pub preemptions: u64,
    /// Times that a thread was wanted and the cap refused it.
    pub cap_hits: u64,
}

impl Stats {
    pub(super) fn of(sched: &Sched, view: &SchedView) -> Stats {
        let in_use = || view.ps.iter().filter(|p| !p.removed);
        Stats {
            max_procs: in_use().count(),
            idle_procs: in_use().filter(|p| p.idle).count(),
            threads: view.ms.len() + usize::from(view.has_sysmon),
            spinning_threads: view.ms.iter().filter(|m| m.spinning).count(),
            idle_threads: view.ms.iter().filter(|m| m.idle).count(),
            tasks: sched.alive_tasks(),
            global_queue: view.global_len,
            local_queues: in_use().map(|p| p.ring_len).collect(),
            schedticks: in_use().map(|p| p.runs).collect(),
            timers: view.ps.iter().map(|p| p.timers).sum(),
            steals: view.ps.iter().map(|p| p.steals).sum(),
            handoffs: view.handoffs,
            preemptions: view.preemptions,
            cap_hits: view.cap_hits,
        }
    }
}
