//! Keeps the blocking jobs that are under way within their limit.
//!
//! Below the limit a job only counts itself in and out. The count also pairs each job that is above it with one that
//! ends, and those two meet under the lock, in either order.

use crate::shim::{AtomicUsize, Mutex, Ordering::AcqRel, lock};
use crossbeam_utils::CachePadded;
use std::collections::VecDeque;

pub(super) struct Admission<J> {
    limit: usize,
    /// Jobs that are under way or wait.
    count: CachePadded<AtomicUsize>,
    line: Mutex<Line<J>>,
}

struct Line<J> {
    waiting: VecDeque<J>,
    /// Places that were given up for a job that had been counted, but had not got here yet.
    vacancies: usize,
}

impl<J> Admission<J> {
    pub(super) fn new(limit: usize) -> Admission<J> {
        let line = Mutex::new(Line { waiting: VecDeque::new(), vacancies: 0 });
        Admission { limit, count: AtomicUsize::new(0).into(), line }
    }

    /// Returns the job if it may start now.
    #[inline]
    pub(super) fn admit(&self, job: J) -> Option<J> {
        if self.count.fetch_add(1, AcqRel) < self.limit { Some(job) } else { self.join_line(job) }
    }

    #[cold]
    fn join_line(&self, job: J) -> Option<J> {
        let mut line = lock(&self.line);
        if line.vacancies == 0 {
            line.waiting.push_back(job);
            return None;
        }
        line.vacancies -= 1;
        Some(job)
    }

    /// For a job that has ended. Returns the one that may start in its place.
    #[inline]
    pub(super) fn release(&self) -> Option<J> {
        if self.count.fetch_sub(1, AcqRel) <= self.limit { None } else { self.pass_place_on() }
    }

    #[cold]
    fn pass_place_on(&self) -> Option<J> {
        let mut line = lock(&self.line);
        let next = line.waiting.pop_front();
        line.vacancies += usize::from(next.is_none());
        next
    }

    pub(super) fn waiting(&self) -> usize {
        lock(&self.line).waiting.len()
    }

    /// It writes, so that a job which it finds sees, at its end, what the caller did before: that it paused the clock.
    pub(super) fn any(&self) -> bool {
        self.count.fetch_add(0, AcqRel) > 0
    }
}

#[cfg(all(gmp_loom, test))]
#[test]
#[expect(clippy::arc_with_non_send_sync, reason = "loom checks each use of the cell")]
fn loom_runs_each_job_once_and_within_the_limit() {
    use crate::shim::model::{model, spawn};
    model(|| {
        // With a limit of one, loom reports two jobs that are under way at once as a race on the cell.
        let shared = std::sync::Arc::new((Admission::new(1), loom::cell::Cell::new(0)));
        let submit = |job: u32| {
            spawn(&shared, move |(jobs, ran)| {
                let mut next = jobs.admit(job);
                while let Some(job) = next {
                    ran.set(ran.get() + job);
                    next = jobs.release();
                }
            })
        };
        [1, 10, 100].map(submit).into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!((shared.1.get(), shared.0.any(), shared.0.waiting()), (111, false, 0));
    });
}
