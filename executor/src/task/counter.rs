//! A count that is cheap to keep and that any thread may read.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// One thread at a time adds to it. It wraps.
#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(crate) fn add(&self, n: u64) {
        self.0.store(self.get().wrapping_add(n), Relaxed);
    }

    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
