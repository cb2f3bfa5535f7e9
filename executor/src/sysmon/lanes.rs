//! Sysmon's looks at the lanes that have Gs waiting, or many threads.

use crate::lanes::{Lane, Restraint};
use crate::os::probe::Need;
use crate::os::usage::{process_cpu_time, process_switches};
use crate::sched::Sched;
use crate::units::MICROSECOND;
use gmp_reactor::nanotime;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Threads that get less CPU time than this for each switch are giving it away.
const YIELD: u64 = 10 * MICROSECOND;

/// From when a lane asks to be watched. Its threads need a moment to get to where they block.
const FIRST_LOOK: u64 = 50 * MICROSECOND;
/// Jobs are not kept waiting before that look, so it need not hurry.
const FIRST_LOOK_AT_JOBS: u64 = 4_000 * MICROSECOND;

pub(super) struct LaneWatch {
    lane: Arc<Lane>,
    looked_at: u64,
    pub(super) due: u64,
    /// The process's CPU time and switches at the last look, if that had a use for them.
    usage: Option<(u64, u64)>,
    held: Option<Restraint>,
}

impl LaneWatch {
    pub(super) fn new(lane: Arc<Lane>, since: u64) -> LaneWatch {
        let due = since + if lane.jobs { FIRST_LOOK_AT_JOBS } else { FIRST_LOOK };
        LaneWatch { lane, looked_at: since, due, usage: None, held: None }
    }

    /// Returns whether the lane needs more looks.
    pub(super) fn look(&mut self, sched: &Sched) -> bool {
        let (lane, now) = (&self.lane, nanotime());
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.looked_at, now));
        let sample = if lane.jobs { Vec::new() } else { lane.sample() };
        let probes = sample.iter().filter(|_| !sched.config.portable);
        let mut needs: Vec<_> = probes.filter_map(|runner| runner.probe?.need()).collect();

        let blind = needs.is_empty() && !sample.is_empty();
        let may_yield = needs.contains(&Need::Cpu) && lane.is_stalled();
        let usage = (blind || may_yield).then(|| (process_cpu_time(), process_switches()));
        let used = usage.zip(std::mem::replace(&mut self.usage, usage));
        let used = used.map(|(now, before)| (now.0.saturating_sub(before.0), now.1.saturating_sub(before.1)));
        if let (true, Some((cpu, _))) = (blind, used) {
            needs.push(super::policy::estimate_need(elapsed, cpu, sched.idle.busy_ps()));
        }
        let yielding = used.is_some_and(|(cpu, switches)| switches >= 8 && cpu < switches * YIELD);

        let (interval, calls) = lane.govern(&sched.lanes, (now, elapsed), &needs, yielding);
        sched.answer(lane, calls);
        let held = lane.held(&sched.lanes).map(|held| held.restraint);
        match std::mem::replace(&mut self.held, held) {
            before if before == held || held.is_none() => {}
            _ if held == Some(Restraint::Cap) => drop(sched.events.cap_hits.fetch_add(1, Relaxed)),
            _ => drop(sched.events.holdbacks.fetch_add(1, Relaxed)),
        }
        if held == Some(Restraint::Cap) {
            sched.starve();
        }
        self.due = now + interval.unwrap_or(0);
        interval.is_some()
    }
}
