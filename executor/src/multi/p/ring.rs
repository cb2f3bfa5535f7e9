//! A P's run queue: a fixed ring that its owner fills and anyone may take from.
//!
//! Only the owner writes `tail` and the slots. Whoever takes entries first copies them, then claims
//! them by moving `head` with a compare-and-swap. A slow thief may copy slots that are being
//! overwritten, which is why they are atomic; its claim then fails.

use crate::shim::{AtomicPtr, AtomicU64, Ordering::*};
use crossbeam_utils::CachePadded;
use std::ptr::{self, NonNull};

pub(in crate::multi) const CAPACITY: usize = if cfg!(all(gmp_loom, test)) { 4 } else { 256 };
const HALF: u64 = CAPACITY as u64 / 2;

/// The indices never wrap, so a stale `head` cannot come round again.
pub(in crate::multi) struct Ring<T> {
    ends: CachePadded<Ends>,
    slots: [AtomicPtr<T>; CAPACITY],
}

struct Ends {
    head: AtomicU64,
    tail: AtomicU64,
}

impl<T> Ring<T> {
    pub(in crate::multi) fn new() -> Ring<T> {
        Ring {
            ends: Ends { head: AtomicU64::new(0), tail: AtomicU64::new(0) }.into(),
            slots: std::array::from_fn(|_| AtomicPtr::new(ptr::null_mut())),
        }
    }

    #[inline]
    fn slot(&self, index: u64) -> &AtomicPtr<T> {
        &self.slots[index as usize % CAPACITY]
    }

    /// Exact for the owner, but for thefts under way.
    #[inline]
    pub(in crate::multi) fn len(&self) -> usize {
        let head = self.ends.head.load(Acquire);
        (self.ends.tail.load(Acquire).saturating_sub(head) as usize).min(CAPACITY)
    }

    /// How many entries have ever been taken out.
    #[inline]
    pub(in crate::multi) fn taken(&self) -> u64 {
        self.ends.head.load(Relaxed)
    }

    /// Claims the `count` entries from `head` on. Releases, so that our reads of their slots come
    /// before the owner's next writes.
    #[inline]
    fn claim(&self, head: u64, count: u64) -> bool {
        self.ends.head.compare_exchange(head, head + count, AcqRel, Relaxed).is_ok()
    }

    /// Returns `false` unless that leaves `spared` slots free.
    ///
    /// # Safety
    /// The caller is the owner.
    #[inline]
    #[must_use]
    pub(in crate::multi) unsafe fn push(&self, entry: NonNull<T>, spared: usize) -> bool {
        let (head, tail) = (self.ends.head.load(Acquire), self.ends.tail.load(Relaxed));
        if tail - head >= CAPACITY.saturating_sub(spared) as u64 {
            return false;
        }
        self.slot(tail).store(entry.as_ptr(), Relaxed);
        self.ends.tail.store(tail + 1, Release);
        true
    }

    /// Takes the oldest entry.
    ///
    /// # Safety
    /// The caller is the owner.
    #[inline]
    pub(in crate::multi) unsafe fn pop(&self) -> Option<NonNull<T>> {
        loop {
            let head = self.ends.head.load(Acquire);
            if head == self.ends.tail.load(Relaxed) {
                return None;
            }
            let entry = self.slot(head).load(Relaxed);
            if self.claim(head, 1) {
                return NonNull::new(entry);
            }
        }
    }

    /// Moves half of `victim`'s entries, rounded up, into this ring. Returns how many.
    ///
    /// # Safety
    /// The caller owns this ring, and has seen that it is at most half full.
    pub(in crate::multi) unsafe fn steal_from(&self, victim: &Ring<T>) -> usize {
        let own_tail = self.ends.tail.load(Relaxed);
        loop {
            let head = victim.ends.head.load(Acquire);
            let count = victim.ends.tail.load(Acquire).saturating_sub(head).div_ceil(2);
            if count == 0 {
                return 0;
            }
            if count > HALF {
                continue; // The two loads saw different moments.
            }
            for i in 0..count {
                self.slot(own_tail + i).store(victim.slot(head + i).load(Relaxed), Relaxed);
            }
            if victim.claim(head, count) {
                self.ends.tail.store(own_tail + count, Release);
                return count as usize;
            }
        }
    }
}
