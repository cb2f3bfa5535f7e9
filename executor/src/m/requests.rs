//! What other threads ask of a busy M.

use std::sync::atomic::{AtomicU8, Ordering::*};

/// The M should look up from its run queue before the next G.
const ATTENTION: u8 = 1;
/// The G should yield at its next gmp operation.
const PREEMPT: u8 = 2;

#[derive(Default)]
pub(crate) struct Requests(AtomicU8);

impl Requests {
    /// For code that runs on no M.
    pub(crate) const fn none() -> &'static Requests {
        static NONE: Requests = Requests(AtomicU8::new(0));
        &NONE
    }

    /// Makes the M look up from its run queue, and see what the caller has done so far.
    pub(crate) fn nudge(&self) {
        self.0.fetch_or(ATTENTION, Release);
    }

    pub(crate) fn preempt(&self) {
        self.0.fetch_or(ATTENTION | PREEMPT, Release);
    }

    #[inline]
    pub(crate) fn is_nudged(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    #[inline]
    pub(crate) fn must_yield(&self) -> bool {
        self.0.load(Relaxed) & PREEMPT != 0
    }

    /// Withdraws a request to yield that the G cannot honour.
    pub(crate) fn forgive(&self) {
        self.0.fetch_and(!PREEMPT, Relaxed);
    }

    pub(super) fn clear(&self) {
        if self.is_nudged() {
            self.0.swap(0, Acquire);
        }
    }
}
