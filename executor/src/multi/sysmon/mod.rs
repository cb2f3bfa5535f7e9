//! Sysmon: the thread that takes Ps from Gs that block or compute, and governs the lanes.

mod lanes;
mod policy;
mod retake;
mod tempo;

use super::pace::{Outcome, Plan, USUAL_TICK};
use super::sched::Multi;
use crate::context::{MStatus, Runtime};
use crate::shim::pause;
use crate::threads::Client;
use crate::units::MILLISECOND;
use crossbeam_utils::Backoff;
use gmp_reactor::nanotime;
use gmp_sys::probe::Activity;
use lanes::LaneWatch;
use retake::Retake;
use std::io::{self, Write};
use std::sync::Arc;
use tempo::{Finding, Tempo};

/// How long every M may be blocked at the cap before that is reported.
const DEADLOCK_AFTER: u64 = 5_000 * MILLISECOND;

pub(super) fn main(sched: &Multi) {
    gmp_sys::thread::ask_for_prompt_wakeups();
    let (idle, threads) = (sched.idle(), sched.threads());
    let (mut retake, mut lanes, mut stall) = (Retake::default(), Vec::<LaneWatch>::new(), None);
    // `due` is the time of the Ps' next round.
    let (mut tempo, mut due) = (Tempo::new(nanotime()), 0);
    loop {
        let requests = sched.pace().wait();
        requests.calls.into_iter().for_each(|call| call());
        if let Some(last_call) = requests.last_call {
            bring_ps_home(sched);
            return last_call();
        }
        lanes.extend(requests.lanes.into_iter().map(|(lane, since)| LaneWatch::new(lane, since)));
        let now = nanotime();
        if requests.first_look.is_some() {
            tempo.alert();
            due = now;
        }
        // A look at a lane does not bring the Ps' round forward.
        let for_ps = now >= due || lanes.iter().all(|lane| lane.due() > now);
        let mut finding = Finding::Nothing;
        if for_ps {
            finding = retake.round(sched, now, tempo.tick(), now.saturating_sub(due));
            tempo.after_round(now, finding, requests.first_look.unwrap_or(0));
        }
        let tick = tempo.tick();
        lanes.retain_mut(|lane| lane.due() > now || lane.look(sched));
        stall = requests.starved.then(|| relieve(sched, now, stall));
        let trims = tick >= USUAL_TICK || idle.busy_ps() == 0;
        if trims {
            threads.trim_if_due();
        }
        let until = if trims { threads.trim_due() } else { u64::MAX };

        let outcome = match requests.first_look {
            _ if finding.is_hand_off() => Outcome::HandOff,
            Some(_) if lanes.is_empty() => Outcome::FalseAlarm {
                earned: if finding == Finding::Overdue { 0 } else { tempo.earned(now) },
            },
            _ => Outcome::Routine,
        };
        let (appointment, all_idle) = (lanes.iter().map(LaneWatch::due).min(), || idle.busy_ps() == 0);
        sched.pace().end_round((outcome, tick), appointment, all_idle, |all_idle| {
            if all_idle {
                return Plan::Sleep { until };
            }
            if for_ps {
                due = nanotime() + tick;
            }
            Plan::Round(due)
        });
    }
}

/// A sum that changes with any progress, and since when it has not. None once that has been reported.
type Stall = (u64, Option<u64>);

/// Tries again to get a thread, and reports once if none can ever come.
fn relieve(sched: &Multi, now: u64, before: Option<Stall>) -> Stall {
    sched.threads().retry();
    sched.wakep_if_needed();
    let ms = sched.threads().ms();
    let progress = ms.iter().map(|m| m.runs()).sum();
    let Some((_, since)) = before.filter(|&(before, _)| before == progress) else {
        return (progress, Some(now));
    };
    if since.is_none_or(|since| now - since < DEADLOCK_AFTER) {
        return (progress, since);
    }
    let computes = |m: &Arc<MStatus>| {
        matches!(m.probe().and_then(|probe| probe.activity()), Some(Activity::Runnable { .. }))
    };
    if ms.iter().any(computes) {
        return (progress, Some(now));
    }
    let (count, cap) = (ms.iter().filter(|m| m.curg().is_some()).count(), sched.core().config().max_threads);
    let message = format!(
        "gmp: probable deadlock: all {count} threads are blocked, and no other can be started \
         (GMP_MAXTHREADS is {cap}). Work waits until one of them returns."
    );
    drop(writeln!(io::stderr(), "{message}"));
    (progress, None)
}

/// For a runtime that has closed.
fn bring_ps_home(sched: &Multi) {
    let backoff = Backoff::new();
    while sched.idle().busy_ps() > 0 || sched.idle().polling() {
        for (p, m) in sched.ps().iter().filter_map(|p| Some((p, p.m()?))) {
            m.status().nudge();
            p.seize(m.lease(), m.lease().peek()).into_iter().for_each(|p| sched.release(p, false));
        }
        pause(&backoff);
    }
}
