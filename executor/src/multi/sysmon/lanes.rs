//! Sysmon's looks at the lanes that have Gs waiting, or many threads.

use crate::context::Runtime;
use crate::lanes::{Lane, Restraint};
use crate::multi::sched::{Multi, Rare};
use crate::task::Home;
use crate::threads::Client;
use crate::units::MICROSECOND;
use gmp_reactor::nanotime;
use gmp_sys::probe::Need;
use gmp_sys::usage::{process_cpu_time, process_switches};
use std::sync::Arc;

/// Threads that get less CPU time than this for each switch are giving it away.
const YIELD: u64 = 10 * MICROSECOND;

pub(super) struct LaneWatch {
    lane: Arc<Lane>,
    looked_at: u64,
    due: u64,
    /// The process's CPU time and switches at the last look, if that had a use for them.
    usage: Option<(u64, u64)>,
    held: Option<Restraint>,
}

impl LaneWatch {
    pub(super) fn new(lane: Arc<Lane>, since: u64) -> LaneWatch {
        let due = since + lane.first_look();
        LaneWatch { lane, looked_at: since, due, usage: None, held: None }
    }

    pub(super) fn due(&self) -> u64 {
        self.due
    }

    /// Returns whether the lane needs more looks.
    pub(super) fn look(&mut self, sched: &Multi) -> bool {
        let (lane, now) = (&self.lane, nanotime());
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.looked_at, now));
        let sample = if lane.is_for_jobs() { Vec::new() } else { lane.sample() };
        let probes = sample.iter().filter(|_| !sched.core().config().portable);
        let mut needs: Vec<_> = probes.filter_map(|&probe| probe?.need()).collect();

        let blind = needs.is_empty() && !sample.is_empty();
        let may_yield = needs.contains(&Need::Cpu) && lane.is_stalled();
        let usage = (blind || may_yield).then(|| (process_cpu_time(), process_switches()));
        let used = usage.zip(std::mem::replace(&mut self.usage, usage));
        let used = used.map(|(now, before)| (now.0.saturating_sub(before.0), now.1.saturating_sub(before.1)));
        if let (true, Some((cpu, _))) = (blind, used) {
            needs.push(super::policy::estimate_need(elapsed, cpu, sched.idle().busy_ps()));
        }
        let yielding = used.is_some_and(|(cpu, switches)| switches >= 8 && cpu < switches * YIELD);

        let (interval, calls) = lane.govern((now, elapsed), &needs, yielding);
        sched.answer(lane, calls);
        let held = lane.held().map(|held| held.restraint);
        match std::mem::replace(&mut self.held, held) {
            before if before == held || held.is_none() => {}
            _ if held == Some(Restraint::Cap) => sched.threads().note_cap_hit(),
            _ => sched.count(Rare::Holdback),
        }
        if held == Some(Restraint::Cap) {
            sched.pace().starve();
            if !lane.is_for_jobs() {
                // A lane that has lost its last M, and may have no other, leaves its Gs to the Ps.
                lane.take_stranded().into_iter().for_each(|g| sched.inject(g));
            }
        }
        self.due = now + interval.unwrap_or(0);
        interval.is_some()
    }
}
