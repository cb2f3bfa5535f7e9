//! How close a G is to the event that has set it going.
//!
//! A G that a timer, I/O or another thread wakes may be given a few *steps*, and the Gs that it wakes or spawns inherit
//! what it has left. One is spent each time that a G joins a long queue, and lets it go near the front. So a request is
//! finished while its memory is warm, and Gs that only keep each other busy soon have none.

use super::{Header, Runnable, Running};
use std::sync::atomic::Ordering::Relaxed;

/// They have the top of the header's byte for the reason.
const SHIFT: u32 = 5;
/// The rest of that byte.
pub(crate) const REASON: u8 = (1 << SHIFT) - 1;
const MAX_STEPS: u8 = u8::MAX >> SHIFT;

impl Header {
    #[inline]
    fn steps(&self) -> u8 {
        self.reason.load(Relaxed) >> SHIFT
    }
}

impl Runnable {
    #[inline]
    fn set_steps(&self, steps: u8) {
        self.header().reason.store(self.header().last_reason() | steps << SHIFT, Relaxed);
    }

    /// For an event. Returns whether it lacked any.
    #[inline]
    pub(crate) fn renew_steps(&self) -> bool {
        let lacked = self.header().steps() < MAX_STEPS;
        self.set_steps(MAX_STEPS);
        lacked
    }

    /// Returns whether it had one.
    #[inline]
    pub(crate) fn take_step(&self) -> bool {
        self.header().steps().checked_sub(1).map(|left| self.set_steps(left)).is_some()
    }

    /// From the running G. Code of an M that is no G's is passing on an event.
    #[inline(never)]
    pub(crate) fn inherit_steps(&self) {
        // SAFETY: a G is alive while its code runs.
        self.set_steps(Running::get().g.get().map_or(MAX_STEPS, |g| unsafe { g.as_ref() }.steps()));
    }
}
