//! What other threads ask of a busy M.

use std::sync::atomic::{AtomicBool, Ordering::*};

#[derive(Default)]
pub(crate) struct Requests(AtomicBool);

impl Requests {
    /// For code that runs on no M.
    pub(crate) const fn none() -> &'static Requests {
        static NONE: Requests = Requests(AtomicBool::new(false));
        &NONE
    }

    /// Makes the M look up from its run queue before its next G, and see what the caller has done so far.
    /// A goroutine yields at its next wait.
    pub(crate) fn nudge(&self) {
        self.0.swap(true, Release);
    }

    #[inline]
    pub(crate) fn is_nudged(&self) -> bool {
        self.0.load(Relaxed)
    }

    pub(super) fn clear(&self) {
        if self.is_nudged() {
            self.0.swap(false, Acquire);
        }
    }
}
