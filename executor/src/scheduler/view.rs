//! Looking at Ps and Ms.

use crate::context::MStatus;
use crate::lanes::Held;

/// A runtime's counters, Ps and Ms.
#[derive(Clone, Debug, Default)]
pub struct SchedView {
    /// Its Ps, removed ones too.
    pub ps: Vec<PView>,
    /// Its Ms.
    pub ms: Vec<MView>,
    /// Whether it has a sysmon.
    pub has_sysmon: bool,
    /// Gs in the global queue.
    pub global_len: usize,
    /// Ps taken from Ms that were held up.
    pub handoffs: u64,
    /// Those of them whose G was computing.
    pub preemptions: u64,
    /// Threads that the cap has refused.
    pub cap_hits: u64,
    /// Times that a lane has begun to keep Gs waiting.
    pub holdbacks: u64,
    /// The lanes that do so now.
    pub held: Vec<Held>,
}

/// One P.
#[derive(Clone, Debug, Default)]
pub struct PView {
    /// It has no work.
    pub idle: bool,
    /// `set_procs` has taken it out of use.
    pub removed: bool,
    /// Runs that it has begun.
    pub runs: u64,
    /// Calls that Gs have announced on it.
    pub syscalls: u64,
    /// Gs that it has stolen.
    pub steals: u64,
    /// The M that has it.
    pub m: Option<u64>,
    /// Gs in its ring.
    pub ring_len: usize,
    /// Vacant Gs that its M had cached when it last said.
    pub free_gs: u64,
    /// Timers in its heap.
    pub timers: usize,
}

/// One M.
#[derive(Clone, Debug)]
pub struct MView {
    /// Its id.
    pub id: u64,
    /// The G that it runs.
    pub curg: Option<u64>,
    /// It is looking for work.
    pub spinning: bool,
    /// It waits to be given work.
    pub idle: bool,
    /// It waits for the goroutine that it is tied to.
    pub idle_locked: bool,
}

impl MView {
    /// For an M that is neither idle nor spinning.
    pub(crate) fn of(m: &MStatus) -> MView {
        MView { id: m.id(), curg: m.curg().map(|g| g.id), spinning: false, idle: false, idle_locked: false }
    }
}
