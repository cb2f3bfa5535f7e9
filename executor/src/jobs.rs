//! Blocking jobs. Each is a G that announces itself, so it costs a thread only if it really blocks.

use crate::g::Runnable;
use crate::local::Local;
use crate::m::Errand;
use crate::sched::Sched;
use crate::shim::{Mutex, lock};
use crossbeam_utils::CachePadded;
use std::collections::VecDeque;

/// Keeps the jobs under way within `Config::max_jobs`.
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
    pub(crate) fn submit_job(&self, g: Runnable) {
        let mut jobs = lock(&self.jobs.0);
        if jobs.under_way == self.config.max_jobs {
            return jobs.waiting.push_back(g);
        }
        jobs.under_way += 1;
        drop(jobs);
        self.start_job(g);
    }

    pub(crate) fn job_ended(&self) {
        let mut jobs = lock(&self.jobs.0);
        let next = jobs.waiting.pop_front();
        jobs.under_way -= usize::from(next.is_none());
        drop(jobs);
        match next {
            Some(g) => self.start_job(g),
            None => self.may_advance_clock(),
        }
    }

    fn start_job(&self, g: Runnable) {
        // Without hand-off, a job in the queue of a G that blocks on its result would never start.
        if self.sysmon.is_some() && self.config.handoff && !self.idle.closed() {
            g.ready(Local::get());
        } else {
            self.send_errand(Errand::Job(g));
        }
    }
}
