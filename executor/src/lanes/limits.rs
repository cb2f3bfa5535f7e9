//! What all the lanes of one kind share.

use super::governor::Size;
use crossbeam_utils::CachePadded;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

pub(super) struct Limits {
    /// The Ms that tasks may have, with a P or without. None for jobs, which are counted before they get here.
    cap: Option<usize>,
    /// The width of a lane that computes. For tasks, the number of Ps.
    base: AtomicUsize,
    cpus: usize,
    closed: AtomicBool,
    /// The Ms in the lanes, and on their way there.
    threads: CachePadded<AtomicUsize>,
}

impl Limits {
    pub(super) fn new(cap: Option<usize>, size: Size) -> Limits {
        Limits {
            cap,
            base: size.base.into(),
            cpus: size.cpus,
            closed: false.into(),
            threads: CachePadded::default(),
        }
    }

    #[inline]
    pub(super) fn are_for_jobs(&self) -> bool {
        self.cap.is_none()
    }

    pub(super) fn set_base(&self, base: usize) {
        self.base.store(base, Relaxed);
    }

    pub(super) fn size(&self) -> Size {
        Size { base: self.base.load(Relaxed), cpus: self.cpus }
    }

    /// Each lane's lock must be taken after this, and `is_closed` be asked under it.
    pub(super) fn close(&self) {
        self.closed.store(true, Relaxed);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    pub(super) fn count_threads(&self, change: isize) {
        if !self.are_for_jobs() {
            self.threads.fetch_add(change as usize, Relaxed);
        }
    }

    /// The Ms that the lanes may have between them: each P keeps one. Some are kept for lanes that have none, and
    /// for Gs that are yet to be found slow.
    fn limit(&self, first_of_its_lane: bool) -> usize {
        let all = self.cap.map_or(usize::MAX, |cap| cap.saturating_sub(self.base.load(Relaxed)));
        if first_of_its_lane { all } else { all - (all / 16).min(16) }
    }

    /// Whether a lane that has `own` Ms may have another.
    pub(super) fn have_room(&self, own: usize) -> bool {
        self.threads.load(Relaxed) < self.limit(own == 0)
    }

    pub(super) fn fill_cpus(&self) -> bool {
        self.threads.load(Relaxed) >= self.cpus
    }

    pub(super) fn are_overdrawn(&self) -> bool {
        self.threads.load(Relaxed) > self.limit(false)
    }
}
