//! What a P has done so far.

use super::counts::{Count, Counts, MeanRun};
use crate::shim::{Mutex, lock};
use crate::task::{Counter, UNSTABLE};
use gmp_reactor::nanotime;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, ThreadId};
use std::time::Duration;

/// What a P has done so far. But for `add_busy` and `count`, only the P's holder writes it.
pub struct PMetrics {
    /// Odd while the P is idle.
    transitions: Counter,
    busy: Counter,
    busy_since: AtomicU64,
    /// The CPU time of tasks that ran in its name, but without it.
    busy_elsewhere: AtomicU64,
    unstable: Unstable,
}

/// What is kept only under `--cfg tokio_unstable`.
#[derive(Default)]
struct Unstable {
    counts: Counts,
    mean_run: MeanRun,
    runs_when_last_idle: AtomicU64,
    /// The length of its queue, on a scheduler whose queue other threads cannot see.
    queued: AtomicUsize,
    thread: Mutex<Option<ThreadId>>,
}

impl PMetrics {
    pub(super) fn new() -> PMetrics {
        let (transitions, busy, busy_elsewhere, unstable) = Default::default();
        PMetrics { transitions, busy, busy_since: nanotime().into(), busy_elsewhere, unstable }
    }

    /// How often the P has gone idle or left idle. Odd while it is idle.
    pub fn transitions(&self) -> u64 {
        self.transitions.get()
    }

    /// The time that the P has not been idle, up to its last round, and its share of what slow tasks computed.
    pub fn busy(&self) -> Duration {
        Duration::from_nanos(self.busy.get() + self.busy_elsewhere.load(Relaxed))
    }

    /// How often `what` has happened in its name.
    pub fn counted(&self, what: Count) -> u64 {
        self.unstable.counts.get(what)
    }

    /// How long its runs have lately taken.
    pub fn mean_run(&self) -> Duration {
        Duration::from_nanos(self.unstable.mean_run.get())
    }

    /// The thread that has it, or had it last.
    pub fn thread(&self) -> Option<ThreadId> {
        *lock(&self.unstable.thread)
    }

    #[inline(always)]
    pub(crate) fn count(&self, what: Count, count: u64) {
        self.unstable.counts.add(what, count);
    }

    #[inline]
    pub(crate) fn claim_thread(&self) {
        if UNSTABLE {
            let id = thread::current().id();
            *lock(&self.unstable.thread) = Some(id);
        }
    }

    pub(crate) fn queued(&self) -> usize {
        self.unstable.queued.load(Relaxed)
    }

    pub(crate) fn set_queued(&self, queued: usize) {
        self.unstable.queued.store(queued, Relaxed);
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.transitions() % 2 == 1
    }

    /// When it last ended a round or left idle.
    pub(crate) fn busy_since(&self) -> u64 {
        self.busy_since.load(Relaxed)
    }

    pub(crate) fn account(&self, now: u64) {
        self.busy.add(now.saturating_sub(self.busy_since()));
        self.start_busy(now);
        if UNSTABLE {
            self.unstable.mean_run.update(self.busy().as_nanos() as u64, self.counted(Count::Runs));
        }
    }

    pub(crate) fn add_busy(&self, time: u64) {
        self.busy_elsewhere.fetch_add(time, Relaxed);
    }

    pub(crate) fn start_busy(&self, now: u64) {
        self.busy_since.store(now, Relaxed);
    }

    pub(crate) fn set_idle(&self, idle: bool, now: u64) {
        if idle == self.is_idle() {
            return;
        }
        if idle {
            self.account(now)
        } else {
            self.start_busy(now)
        }
        if UNSTABLE && idle {
            let runs = self.counted(Count::Runs);
            self.count(
                Count::FutileWakes,
                (self.unstable.runs_when_last_idle.swap(runs, Relaxed) == runs).into(),
            );
        }
        self.transitions.add(1);
    }
}
