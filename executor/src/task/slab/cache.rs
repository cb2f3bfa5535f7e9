//! The slots that an M can take and return without a lock.

use super::list::List;
use super::{CHUNK_BYTES, CLASSES, Slab, Slot, reserve_ids, slot_size};
use crate::shim::lock;
use crate::task::{Counter, Header, Runnable};
use crossbeam_utils::CachePadded;
use std::cell::{Cell, OnceCell};
use std::mem::ManuallyDrop;
use std::num::NonZeroU64;
use std::ptr::NonNull;
use std::sync::Arc;

/// The most freed slots in one list, however small they are. The ledger takes cached slots for live Gs, so too many
/// would hide the end of a burst from it.
const LONGEST_LIST: usize = 128;

/// One M's vacant slots and unused ids.
pub(crate) struct Cache {
    slab: Arc<Slab>,
    /// For each class, the list in use and a full one in reserve, so that no mix of spawns and ends
    /// goes to the slab more than once in a list's length.
    lists: [(Cell<List>, Cell<List>); CLASSES],
    /// Tasks started less tasks ended.
    tasks: Arc<CachePadded<Counter>>,
    next_id: Cell<u64>,
    ids_left: Cell<u64>,
    id_batch: Cell<u64>,
}

// SAFETY: the cache owns the slots that it points to.
unsafe impl Send for Cache {}

impl Cache {
    pub(crate) fn new(slab: Arc<Slab>) -> Cache {
        let tasks = Arc::<CachePadded<Counter>>::default();
        lock(&slab.cached_tasks).insert(Arc::as_ptr(&tasks).addr(), tasks.clone());
        Cache {
            slab,
            tasks,
            lists: Default::default(),
            next_id: 0.into(),
            ids_left: 0.into(),
            id_batch: 8.into(),
        }
    }

    #[inline]
    pub(in crate::task) fn slab_address(&self) -> NonNull<Slab> {
        self.slab.address()
    }

    #[inline]
    pub(crate) fn is_home_of(&self, g: &Runnable) -> bool {
        self.slab_address() == g.header().slab
    }

    #[inline]
    pub(in crate::task) fn count_tasks(&self, change: i64) {
        self.tasks.add(change as u64);
    }

    #[inline]
    pub(in crate::task) fn get(&self, class: usize) -> Slot {
        let current = &self.lists[class].0;
        if current.get().len == 0 || self.ids_left.get() == 0 {
            self.refill(class);
        }
        let mut list = current.get();
        let header = list.pop().expect("refilled above");
        current.set(list);
        self.ids_left.set(self.ids_left.get() - 1);
        let id = NonZeroU64::new(self.next_id.replace(self.next_id.get() + 1)).expect("ids start at 1");
        Slot { header, id }
    }

    pub(crate) fn vacant(&self) -> usize {
        self.lists.iter().map(|(current, reserve)| current.get().len + reserve.get().len).sum()
    }

    #[cold]
    fn refill(&self, class: usize) {
        let (current, reserve) = &self.lists[class];
        if current.get().len == 0 {
            current.set(if reserve.get().len > 0 { reserve.take() } else { self.slab.lend(class, true) });
        }
        if self.ids_left.get() == 0 {
            // Batches grow, so that a small program has small ids and a busy one rarely shares a write.
            let batch = (self.id_batch.get() * 2).min(4096);
            self.id_batch.set(batch);
            self.ids_left.set(batch);
            self.next_id.set(reserve_ids(batch));
        }
    }

    /// # Safety
    /// `slot` is vacant, and was lent by this cache's slab in `class`.
    #[inline]
    pub(in crate::task) unsafe fn put(&self, slot: NonNull<Header>, class: usize) {
        let (current, reserve) = &self.lists[class];
        if (current.get().len + 1) * slot_size(class).max(CHUNK_BYTES / LONGEST_LIST) > CHUNK_BYTES {
            let surplus = reserve.replace(current.take());
            if surplus.len > 0 {
                self.slab.take_back(class, surplus);
            }
        }
        let mut list = current.get();
        // SAFETY: the caller gives us the slot.
        unsafe { list.push(slot) };
        current.set(list);
    }
}

/// A cache that is made only once it would have been used a few times, since most calls of `block_on` are brief.
pub(in crate::task) struct LateCache {
    slab: NonZeroU64,
    misses: Cell<u8>,
    cache: OnceCell<Box<Cache>>,
}

impl LateCache {
    /// For the slab that has this id.
    pub(in crate::task) fn new(slab: NonZeroU64) -> LateCache {
        LateCache { slab, misses: 0.into(), cache: OnceCell::new() }
    }

    /// # Safety
    /// `slab` is from `Slab::address`, and is alive.
    #[inline(never)]
    pub(in crate::task) unsafe fn of(&self, slab: NonNull<Slab>) -> Option<&Cache> {
        // SAFETY: the caller's.
        let slab = ManuallyDrop::new(unsafe { Arc::from_raw(slab.as_ptr()) });
        let is_due = slab.id() == self.slab && self.misses.replace(self.misses.get().saturating_add(1)) >= 16;
        is_due.then(|| &**self.cache.get_or_init(|| Box::new(Cache::new(Arc::clone(&slab)))))
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        let mut cached_tasks = lock(&self.slab.cached_tasks);
        cached_tasks.remove(&Arc::as_ptr(&self.tasks).addr());
        self.slab.count_tasks(self.tasks.get() as i64);
        drop(cached_tasks);
        for (class, (current, reserve)) in self.lists.iter().enumerate() {
            for list in [current.take(), reserve.take()].into_iter().filter(|list| list.len > 0) {
                self.slab.take_back(class, list);
            }
        }
    }
}
