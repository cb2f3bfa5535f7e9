//! How late a timer may be, so that timers which lie close together share one wake-up.
//!
//! A sleeping runtime fires timers at most once in a [`WINDOW`], unless that would make one later than its
//! own slack allows. So a timer with no other just before it is on time, whatever its length.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The most slack that a timer has, in nanoseconds.
const WINDOW: u64 = 2_000_000;
/// A timer's slack is its wait divided by this.
const SHARE: u64 = 8;

/// The time by which a timer must fire, if it is too short to wait for the end of any window.
#[inline]
pub(super) fn limit(deadline: u64, wait: u64) -> Option<u64> {
    match wait / SHARE {
        WINDOW.. => None,
        // Or a loop of such sleeps would be held up by the windows that it opens itself.
        _ if wait <= WINDOW => Some(deadline),
        slack => Some(deadline.saturating_add(slack)),
    }
}

/// The time after a runtime has fired timers during which others are held back.
#[derive(Debug, Default)]
pub(crate) struct Window {
    end: AtomicU64,
}

impl Window {
    /// Timers have fired at `now`. All Ps share the word, so a small step is not worth a write.
    pub(super) fn open(&self, now: u64) {
        let end = now.saturating_add(WINDOW).min(u64::MAX - 1);
        if end.saturating_sub(self.end.load(Relaxed)) > WINDOW / 16 {
            self.end.store(end, Relaxed);
        }
    }

    /// When to wake for timers with this first deadline and this first [`limit`].
    #[inline]
    pub(super) fn wake_at(&self, earliest: u64, limit: u64) -> u64 {
        earliest.max(limit.min(self.end.load(Relaxed)))
    }
}
