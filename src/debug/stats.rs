//! The scheduler's counters.

use super::BlockingCalls;
use crate::runtime::Handle;
use gmp_executor::Sched;
use gmp_executor::inspect::{self, Held, SchedView};
use std::fmt;
use std::panic::Location;

/// The current runtime's counters. For another runtime's, [enter](Handle::enter) it first.
///
/// # Panics
/// Outside a runtime.
#[track_caller]
pub fn stats() -> Stats {
    let sched = Handle::current().sched;
    Stats::of(&sched, &sched.view())
}

/// From [`stats`]. `steals` and the fields after it count from the runtime's start, and the rest are of one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// What a goroutine does in a blocking call. It is the same for the whole process.
    pub blocking_calls: BlockingCalls,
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
    /// Tasks in the global run queue, and slow tasks and jobs that wait for a thread.
    pub global_queue: usize,
    /// Tasks in each P's run queue, runnext aside.
    pub local_queues: Vec<usize>,
    /// How many runs of tasks each P has begun.
    pub schedticks: Vec<u64>,
    /// Timers that are armed.
    pub timers: usize,
    /// The slow tasks and jobs that are being kept waiting, by where they were spawned.
    pub held_back: Vec<HeldBack>,
    /// Tasks that one P has taken from another.
    pub steals: u64,
    /// Ps that have left a thread because its task blocked or computed.
    pub handoffs: u64,
    /// Those hand-offs whose task was computing.
    pub preemptions: u64,
    /// Times that a thread was wanted and the cap refused it.
    pub cap_hits: u64,
    /// Times that gmp has begun to keep slow tasks waiting, because more threads would not help.
    pub holdbacks: u64,
}

/// Slow tasks or jobs of one kind, which get no more threads for now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeldBack {
    /// Where they were spawned.
    pub spawned_at: &'static Location<'static>,
    /// Why they get no more.
    pub restraint: Restraint,
    /// How many of them have a thread.
    pub threads: usize,
    /// How many of them wait for one.
    pub waiting: usize,
}

/// Why some tasks are [`HeldBack`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Restraint {
    /// They compute, and have all the CPUs that they may use.
    Computing,
    /// They wait for one lock, pool or descriptor, and more threads have not got more of them done.
    Convoy,
    /// The cap on threads is reached.
    Cap,
}

impl HeldBack {
    fn of(held: &Held) -> HeldBack {
        let restraint = match held.restraint {
            inspect::Restraint::Computing => Restraint::Computing,
            inspect::Restraint::Convoy => Restraint::Convoy,
            inspect::Restraint::Cap => Restraint::Cap,
        };
        HeldBack { spawned_at: held.site, restraint, threads: held.threads, waiting: held.waiting }
    }
}

impl fmt::Display for HeldBack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let HeldBack { spawned_at, threads, waiting, .. } = self;
        let why = match self.restraint {
            Restraint::Computing => "computing",
            Restraint::Convoy => "convoy",
            Restraint::Cap => "cap",
        };
        write!(f, "why={why} threads={threads} waiting={waiting} spawned at {spawned_at}")
    }
}

impl Stats {
    pub(super) fn of(sched: &Sched, view: &SchedView) -> Stats {
        let in_use = || view.ps.iter().filter(|p| !p.removed);
        Stats {
            blocking_calls: BlockingCalls::in_force(),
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
            held_back: view.held.iter().map(HeldBack::of).collect(),
            steals: view.ps.iter().map(|p| p.steals).sum(),
            handoffs: view.handoffs,
            preemptions: view.preemptions,
            cap_hits: view.cap_hits,
            holdbacks: view.holdbacks,
        }
    }
}
