//! Looking at Ps and Ms.

use super::{Held, Kind, Probe};
use crate::g::Site;
use crate::p::P;
use crate::sched::Sched;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

/// A runtime's counters, Ps and Ms.
#[derive(Clone, Debug)]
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
#[derive(Clone, Debug)]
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

/// One run of a G on an M: from its poll or resumption until it next waits.
#[derive(Clone, Copy)]
pub struct Run {
    /// The M's id.
    pub m: u64,
    /// Tells it from the M's other runs.
    pub serial: u64,
    /// The G's id.
    pub g: u64,
    /// What the G is.
    pub kind: Kind,
    /// Where the G was spawned.
    pub site: Site,
    /// Asks the kernel about the thread.
    pub probe: Option<Probe>,
}

impl Sched {
    /// Its counters, Ps and Ms.
    pub fn view(&self) -> SchedView {
        let resting: HashSet<u64> =
            self.idle.resting().iter().chain(&self.idle_for_jobs.resting()).map(|m| m.id).collect();
        let seat = self.seat.m.get();
        let p_view = |p: &Arc<P>| PView {
            idle: p.metrics.is_idle(),
            removed: p.id >= self.procs(),
            runs: seat.map_or_else(|| p.runs(), |m| m.run_count()),
            syscalls: p.metrics.syscalls.get(),
            steals: p.metrics.steals.get(),
            m: seat.cloned().or_else(|| p.m()).filter(|_| !p.metrics.is_idle()).map(|m| m.id),
            ring_len: p.ring_len(),
            free_gs: p.metrics.free_gs.load(Relaxed),
            timers: p.timers.len(),
        };
        let ps: Vec<_> = self.ps().map(p_view).collect();
        let ms = self.all_ms().into_iter().map(|m| MView {
            id: m.id,
            curg: m.curg().map(|g| g.id),
            spinning: m.spinning.get(),
            idle: if Some(&m) == seat { ps[0].idle } else { resting.contains(&m.id) },
            idle_locked: m.locked.load(Relaxed) && m.locked_awake.load(SeqCst) == 0,
        });
        SchedView {
            ms: ms.collect(),
            ps,
            has_sysmon: self.sysmon.is_some(),
            global_len: self.global_len(),
            handoffs: self.events.handoffs.load(Relaxed),
            preemptions: self.events.preemptions.load(Relaxed),
            cap_hits: self.events.cap_hits.load(Relaxed),
            holdbacks: self.events.holdbacks.load(Relaxed),
            held: self.lanes.held(),
        }
    }

    /// The runs that are under way.
    pub fn runs(&self) -> Vec<Run> {
        let run = |m: Arc<crate::m::M>| {
            let (serial, g) = (m.run_count(), m.curg()?);
            Some(Run { m: m.id, serial, g: g.id, kind: g.kind, site: g.site, probe: m.probe() })
        };
        self.all_ms().into_iter().filter_map(run).collect()
    }

    /// Whether `run` has not ended.
    pub fn is_under_way(&self, run: &Run) -> bool {
        let m = self.threads.m(run.m).or_else(|| self.seat.m.get().cloned());
        m.is_some_and(|m| m.curg().is_some_and(|g| g.id == run.g) && m.run_count() == run.serial)
    }

    /// If nothing runs, and no timer, descriptor or job could wake a G, a number that stays the same
    /// for as long as that lasts.
    pub fn standstill(&self) -> Option<u64> {
        let ms = self.all_ms();
        let still = self.ps().all(|p| p.metrics.is_idle() && p.timers.is_empty())
            && ms.iter().all(|m| m.curg().is_none())
            && !(self.has_work()
                || self.lanes.queued() > 0
                || self.is_busy_elsewhere()
                || self.poller.has_waiters());
        still.then(|| self.ps().map(|p| p.metrics.transitions()).sum())
    }
}
