//! What the policy is told of a lane.

use gmp_sys::probe::Need;

/// What has become of a lane since the last look.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Look<'a> {
    pub(crate) elapsed: u64,
    pub(crate) queued: usize,
    pub(crate) running: usize,
    /// Those of `running` that have lasted far longer than the runs that finished.
    pub(crate) stuck: usize,
    pub(crate) finished: usize,
    /// Those of `finished` that blocked.
    pub(crate) blocked: usize,
    /// What `finished` used.
    pub(crate) cpu: u64,
    /// Of a few of its threads, picked at random.
    pub(crate) needs: &'a [Need],
    /// Threads leave the CPU as soon as they get it, as in a loop of `sched_yield`.
    pub(crate) yielding: bool,
}
