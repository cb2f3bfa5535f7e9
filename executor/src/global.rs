//! The global run queue: what overflows from rings, and what threads without a P make runnable.

use crate::g::Runnable;
use crate::shim::{AtomicUsize, Ordering::Relaxed};
use crossbeam_deque::{Injector, Steal};
use crossbeam_utils::CachePadded;

/// Half a ring travels as one entry, so that it costs one shared write rather than 128.
enum Entry {
    One(Runnable),
    /// Newest first.
    Many(Vec<Runnable>),
}

#[derive(Default)]
pub(crate) struct Global {
    entries: Injector<Entry>,
    /// Gs, not entries. Raised before a push, so it is never too low.
    len: CachePadded<AtomicUsize>,
}

impl Global {
    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(crate) fn push(&self, g: Runnable) {
        self.len.fetch_add(1, Relaxed);
        self.entries.push(Entry::One(g));
    }

    pub(crate) fn push_many(&self, newest_first: Vec<Runnable>) {
        self.len.fetch_add(newest_first.len(), Relaxed);
        self.entries.push(Entry::Many(newest_first));
    }

    /// Passes Gs to `each`, oldest first: `share` of them if there are that many, and the rest of a
    /// batch too, but never more than `room`. Returns how many.
    pub(crate) fn take(&self, share: usize, room: usize, mut each: impl FnMut(Runnable)) -> usize {
        let mut taken = 0;
        while taken < share.min(room) && !self.is_empty() {
            match self.entries.steal() {
                Steal::Success(Entry::One(g)) => {
                    taken += 1;
                    each(g);
                }
                Steal::Success(Entry::Many(mut batch)) => {
                    let count = batch.len().min(room - taken);
                    taken += count;
                    batch.drain(batch.len() - count..).rev().for_each(&mut each);
                    if !batch.is_empty() {
                        self.entries.push(Entry::Many(batch));
                    }
                }
                Steal::Empty | Steal::Retry => {}
            }
        }
        if taken > 0 {
            self.len.fetch_sub(taken, Relaxed);
        }
        taken
    }
}
