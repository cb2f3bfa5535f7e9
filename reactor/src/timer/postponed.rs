//! A deadline that is pushed back again and again, as an idle timeout's is, without locking its heap.
//!
//! The timer stays where it was *filed*, and its owner writes each later deadline here. When the heap gets
//! to it, it is moved rather than fired. If the heap misses a deadline that is being written just then, the
//! task is woken for nothing, and its poll arms the timer again.

use crate::shim::atomic::{AtomicU64, Ordering::Relaxed};

pub(super) struct Postponed {
    filed: AtomicU64,
    deadline: AtomicU64,
}

/// Whether a timer with this wait is best left at `filed`. Beyond that it is moved, so that the heap wakes
/// for it only when it is about to fire.
#[inline]
pub(super) fn is_near(filed: u64, deadline: u64, wait: u64) -> bool {
    deadline - filed <= wait / 8
}

impl Postponed {
    pub(super) fn new() -> Postponed {
        Postponed { filed: AtomicU64::new(0), deadline: AtomicU64::new(0) }
    }

    /// For the owner, under the heap's lock.
    pub(super) fn file(&self, deadline: u64) {
        self.filed.store(deadline, Relaxed);
        self.postpone(deadline);
    }

    /// Until the heap has been expired up to this, the timer is certainly armed.
    #[inline]
    pub(super) fn filed(&self) -> u64 {
        self.filed.load(Relaxed)
    }

    #[inline]
    pub(super) fn postpone(&self, deadline: u64) {
        self.deadline.store(deadline, Relaxed);
    }

    pub(super) fn deadline(&self) -> u64 {
        self.deadline.load(Relaxed)
    }
}
