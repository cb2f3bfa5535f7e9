//! A run queue that any thread may push to and take from: a global queue, or the overflow of a P.

use super::Runnable;
use crate::shim::{AtomicBool, AtomicUsize, Injector, Ordering::*, Steal, fence};
use crossbeam_utils::CachePadded;

enum Entry {
    One(Runnable),
    /// A batch costs one shared write, rather than one for each G.
    Many(Vec<Runnable>),
}

#[derive(Default)]
pub(crate) struct SharedQueue {
    entries: Injector<Entry>,
    /// Gs, not entries. Raised before a push, so it is never too low.
    len: CachePadded<AtomicUsize>,
    closed: AtomicBool,
}

impl SharedQueue {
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
        debug_assert!(!batch.is_empty());
        self.len.fetch_add(batch.len(), Relaxed);
        self.entries.push(Entry::Many(batch));
    }

    /// Like `push`. But once the queue has been emptied for the last time, what is in it goes to `dispose`.
    pub(crate) fn push_or_dispose(&self, g: Runnable, dispose: impl FnMut(Runnable)) {
        self.push(g);
        fence(SeqCst); // Partner: the fence in `take_all`. Either we see its flag, or it sees our G.
        if self.closed.load(Relaxed) {
            self.take(usize::MAX, dispose);
        }
    }

    pub(crate) fn take_all(&self, last: bool) -> Vec<Runnable> {
        if last {
            self.closed.store(true, Relaxed);
            fence(SeqCst); // Partner: the fence in `push_or_dispose`.
        }
        let mut gs = Vec::new();
        self.take(usize::MAX, |g| gs.push(g));
        gs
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
