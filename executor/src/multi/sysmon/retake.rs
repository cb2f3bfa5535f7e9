//! Go's retake: sysmon's round of the Ps.

use super::policy::{self, Estimate, Sighting, Verdict};
use super::tempo::Finding;
use crate::context::{Runtime, jitter};
use crate::lanes::{LONG, Runner};
use crate::multi::handle::Post;
use crate::multi::lease::Terms;
use crate::multi::p::{MHandle, Owner, P};
use crate::multi::pace::USUAL_TICK;
use crate::multi::sched::{Multi, Rare};
use crate::task::Kind;
use crate::units::MICROSECOND;
use gmp_reactor::nanotime;
use gmp_sys::probe::Activity;
use gmp_sys::usage::process_cpu_time;
use std::sync::Arc;

/// At ticks this short, a run is probed the first time that it is seen.
const ALERT_TICK: u64 = 100 * MICROSECOND;

/// What sysmon remembers of one P.
#[derive(Clone, Copy, Default)]
struct Watch {
    run: u64,
    run_seen_at: u64,
    /// The M's CPU time when it was first probed in this run.
    cpu_before: Option<u64>,
    estimate: Estimate,
    runnext: usize,
}

#[derive(Default)]
pub(super) struct Retake {
    watches: Vec<Watch>,
    /// Ms that lost their P while computing, each with its `progress` at the time.
    computing: Vec<(Arc<MHandle>, u64)>,
}

impl Retake {
    /// `tick` is how long sysmon meant to sleep, and `lateness` how far it has overslept.
    pub(super) fn round(&mut self, sched: &Multi, now: u64, tick: u64, lateness: u64) -> Finding {
        sched.core().set_coarse_now(now);
        self.watches.resize(sched.ps().len(), Watch::default());
        self.computing.retain(|(m, progress)| m.progress() == *progress);
        let busy = sched.ps().iter().take(self.watches.len()).filter(|p| !p.metrics().is_idle());
        busy.map(|p| self.inspect(sched, p, now, tick, lateness)).max().unwrap_or(Finding::Nothing)
    }

    fn inspect(&mut self, sched: &Multi, p: &Arc<P>, now: u64, tick: u64, lateness: u64) -> Finding {
        let (config, idle, watch) = (sched.core().config(), sched.idle(), &mut self.watches[p.id()]);
        let Some(m) = p.m() else { return Finding::Nothing };
        let (terms, runnext) = (m.lease().peek(), p.runnext_address());
        let overdue = now >= p.metrics().busy_since() + USUAL_TICK;
        if overdue {
            // Its Gs are slow, so counting them would keep timers and I/O waiting for too long.
            m.status().nudge();
        }
        // On crowded CPUs a P is overdue at most rounds, for its M is not running. Alone, that is no cause for haste.
        let wastes_a_p = idle.idle_ps() > 0 && (runnext != 0 || !idle.polling());
        let if_left = if overdue && wastes_a_p { Finding::Overdue } else { Finding::Nothing };
        if terms.run() != watch.run {
            *watch = Watch { run: terms.run(), run_seen_at: now, ..Watch::default() };
        }
        let same_runnext = std::mem::replace(&mut watch.runnext, runnext) == runnext && runnext != 0;
        let age = now - watch.run_seen_at;
        // After a long sleep, a run that sysmon has not seen yet may be an old one.
        let worth_a_probe = age > 0 || tick <= ALERT_TICK || (overdue && tick > USUAL_TICK);
        if !(terms.lends(p.id()) && (config.handoff || terms.is_announced()) && worth_a_probe) {
            return if_left;
        }
        let progress = m.progress();
        let probe = m.status().probe().filter(|_| !config.portable);
        let (probed, paging) = probe.and_then(|probe| probe.activity_and_paging()).unzip();
        let computed =
            match probed.unwrap_or_else(|| watch.estimate.activity(now, process_cpu_time(), lateness)) {
                Activity::Runnable { cpu } if probed.is_some() => {
                    Some(cpu.saturating_sub(*watch.cpu_before.get_or_insert(cpu)))
                }
                Activity::Runnable { cpu } => Some(cpu),
                Activity::Blocked => None,
            };
        let seen = Sighting {
            age,
            announced: terms.is_announced(),
            computed,
            paging: paging == Some(true),
            wanted: p.has_work() || !sched.is_active(p) || idle.idle_ps() + idle.spinning() == 0,
            strands_runnext: same_runnext && idle.idle_ps() > 0,
        };
        let verdict = policy::judge(seen, policy::slice(self.computing.len(), idle.procs()));
        jitter(sched.core());
        let Some(p) = (verdict != Verdict::Leave).then(|| catch(sched, p, &m, terms)).flatten() else {
            if age > 0 && !idle.polling() {
                // This M may have been the one that watched I/O and timers for the idle Ps.
                sched.wakep();
            }
            // Without the kernel's word, it takes a second sighting to know that a G blocks.
            let undecided = age == 0 && (probed.is_none() || terms.is_announced());
            return if overdue && undecided { Finding::Overdue } else { if_left };
        };
        sched.hand_off(p);
        if verdict == Verdict::SeizeFromBlocked {
            return Finding::SeizedFromBlocked;
        }
        sched.count(Rare::Preemption);
        self.computing.push((m, progress));
        Finding::SeizedFromComputing
    }
}

/// Takes `p` from the run that `terms` are for. If that is a task's, it goes on as one of its lane's.
fn catch(sched: &Multi, p: &Arc<P>, m: &MHandle, terms: Terms) -> Option<Owner> {
    let g = m.status().curg().filter(|_| sched.core().config().handoff);
    // The M then keeps hold of its G to mark it, and a goroutine yields at its next wait.
    m.status().nudge();
    let (mut p, adopted) = m.with_post(|post| {
        let p = p.seize(m.lease(), terms)?;
        let adopted = g.and_then(|g| {
            let (lane, now) = (sched.lanes_of(g.kind).of(g.origin, g.site), nanotime());
            if g.kind == Kind::Job {
                lane.learn_from_job(LONG);
                return None;
            }
            lane.learn(g.first_run, true);
            *post = Some(Post { lane: lane.clone(), caught_at: Some(now) });
            Some((lane, lane.adopt(Runner::new(m.status(), now))))
        });
        Some((p, adopted))
    })?;
    if let Some((lane, calls)) = adopted {
        p.saw_slow_run();
        sched.answer(lane, calls);
    }
    Some(p)
}
