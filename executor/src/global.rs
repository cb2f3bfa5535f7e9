//! The global run queue. It has one part for each P, which takes what overflows from that P's ring,
//! and a common part for what threads without a P make runnable. Any P may take from any part.

use crate::g::Runnable;
use crate::ring::CAPACITY;
use crate::shim::{AtomicBool, AtomicUsize, Injector, Ordering::*, Steal, fence};
use crossbeam_utils::CachePadded;

/// Half a ring travels as one entry, so that it costs one shared write rather than 128.
pub(crate) const BATCH: usize = CAPACITY / 2;

enum Entry {
    One(Runnable),
    Many(Vec<Runnable>),
}

/// One part of the global queue.
#[derive(Default)]
pub(crate) struct Global {
    entries: Injector<Entry>,
    /// Gs, not entries. Raised before a push, so it is never too low.
    len: CachePadded<AtomicUsize>,
    closed: AtomicBool,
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

    pub(crate) fn push_batch(&self, batch: Vec<Runnable>) {
        debug_assert!((1..=BATCH).contains(&batch.len()));
        self.len.fetch_add(batch.len(), Relaxed);
        self.entries.push(Entry::Many(batch));
    }

    /// The caller is about to empty the queue for the last time.
    pub(crate) fn close(&self) {
        self.closed.store(true, Relaxed);
        fence(SeqCst); // Partner: the fence in `is_closed`. Either we see its G, or it sees our flag.
    }

    /// Call after a push. If true, nobody else may ever take that G.
    pub(crate) fn is_closed(&self) -> bool {
        fence(SeqCst); // Partner: the fence in `close`.
        self.closed.load(Relaxed)
    }

    /// Passes Gs to `each`, oldest first: `share` of them if there are that many, and the rest of a
    /// batch too. Returns how many.
    pub(crate) fn take(&self, share: usize, mut each: impl FnMut(Runnable)) -> usize {
        let mut taken = 0;
        while taken < share && !self.is_empty() {
            match self.entries.steal() {
                Steal::Success(Entry::One(g)) => {
                    taken += 1;
                    each(g);
                }
                Steal::Success(Entry::Many(batch)) => {
                    taken += batch.len();
                    batch.into_iter().for_each(&mut each);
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
