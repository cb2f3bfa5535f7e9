//! Blocking jobs. One whose origin is known to be quick runs on its spawner's P, and any other in a lane.

use crate::g::Runnable;
use crate::local::Local;
use crate::sched::Sched;
use crate::shim::{Mutex, lock};
use crossbeam_utils::CachePadded;
use std::collections::VecDeque;

/// Keeps the jobs under way within `Caps::jobs`.
#[derive(Default)]
pub(crate) struct Jobs(CachePadded<Mutex<Admission>>);

#[derive(Default)]
struct Admission {
    under_way: usize,
    waiting: VecDeque<Runnable>,
}

impl Jobs {
    pub(crate) fn any(&self) -> bool {
        lock(&self.0).under_way > 0
    }
}

impl Sched {
    pub(crate) fn submit_job(&self, local: &Local, g: Runnable) {
        let mut jobs = lock(&self.jobs.0);
        if jobs.under_way == self.caps.jobs {
            return jobs.waiting.push_back(g);
        }
        jobs.under_way += 1;
        drop(jobs);
        // Without hand-off, a job in the queue of a G that blocks on its result would never start.
        let quick = self.has_handoff() && self.lane_for(&g, false).is_none();
        if quick { g.ready(local) } else { self.send_job(g) }
    }

    pub(crate) fn job_ended(&self) {
        let mut jobs = lock(&self.jobs.0);
        let next = jobs.waiting.pop_front();
        jobs.under_way -= usize::from(next.is_none());
        drop(jobs);
        match next {
            Some(g) => self.send_job(g),
            None => self.may_advance_clock(),
        }
    }

    /// Sends a job that is under way to its lane.
    pub(crate) fn send_job(&self, g: Runnable) {
        let lane = self.lanes.of(g.header().origin(), g.header().site, true);
        assert!(self.send_to_lane(lane, g).is_ok(), "a lane of jobs refuses none");
    }
}
