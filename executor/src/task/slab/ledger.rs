//! How much of a slab is lent, and when the rest goes back to the system.
//!
//! The slab cannot see what its Gs take from the allocator: a large future, or a buffer. It goes by page
//! faults instead. If the process is taking new memory while a past burst's lies unused, that is released.

use super::CHUNK_BYTES;
use super::list::List;
use super::memory::Memory;
use super::store::{BATCH, Store};
use crate::task::Header;
use gmp_sys::memory;
use std::ptr::NonNull;

/// Vacant memory below this is not worth looking at.
const SURPLUS_BYTES: usize = 1 << 20;
/// This many Gs may have taken much memory from the allocator, however small their slots.
const BURST: usize = 512;
/// A burst that has faulted this much in is not being served by what the last one freed.
const MISSED_BYTES: usize = 4 << 20;

/// Memory to give back once the slab is unlocked.
#[derive(Default)]
#[must_use]
pub(super) struct Unwanted {
    chunks: Vec<Memory>,
    /// The allocator's free pages too. That visits the whole heap, so it is done at most once for a burst.
    heap: bool,
}

impl Unwanted {
    pub(super) fn release(self) {
        self.chunks.into_iter().for_each(Memory::release);
        if self.heap {
            memory::trim_allocator();
        }
    }
}

/// Watches the burst that may follow one that is over.
struct Watch {
    /// What was lent at the start.
    from: usize,
    /// How far beyond that to look next. It doubles, since a look is a system call.
    step: usize,
    /// [`memory::faulted_in`] at the first look.
    faulted_in: Option<usize>,
}

#[derive(Default)]
pub(super) struct Ledger {
    store: Store,
    /// Slots in Gs or in caches.
    lent: usize,
    /// The most that `lent` has been since the allocator was last trimmed.
    peak: usize,
    watch: Option<Watch>,
    /// [`memory::faulted_in`] at the last growth, if much memory lay vacant then.
    faulted_in: Option<usize>,
}

impl Ledger {
    pub(super) fn lent(&self) -> usize {
        self.lent
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = NonNull<Header>> {
        self.store.slots()
    }

    fn burst_is_over(&self) -> bool {
        self.peak >= 2 * self.lent + BURST
    }

    /// Whether a trim would be worth while.
    pub(super) fn has_surplus(&self) -> bool {
        self.store.vacant_bytes() > SURPLUS_BYTES || self.burst_is_over()
    }

    /// Lends a whole list of slots, or just one.
    pub(super) fn lend(&mut self, class: usize, whole: bool) -> (List, Unwanted) {
        let mut unwanted = Unwanted::default();
        let mut list = self.store.take(class).unwrap_or_else(|| self.grow(class, &mut unwanted.chunks));
        if !whole {
            let mut rest = std::mem::take(&mut list);
            rest.move_one(&mut list);
            self.store.put(class, rest);
        }
        self.lent += list.len;
        self.peak = self.peak.max(self.lent);
        if let Some(watch) = self.watch.as_mut().filter(|watch| self.lent >= watch.from + watch.step) {
            watch.step *= 2;
            let now = memory::faulted_in();
            if now.wrapping_sub(*watch.faulted_in.get_or_insert(now)) > MISSED_BYTES {
                (unwanted.heap, self.peak, self.watch) = (true, self.lent, None);
            }
        }
        (list, unwanted)
    }

    pub(super) fn take_back(&mut self, class: usize, list: List) {
        self.lent -= list.len;
        self.store.put(class, list);
        if self.burst_is_over() {
            self.watch = Some(Watch { from: self.lent, step: BURST, faulted_in: None });
        }
    }

    /// Adds a chunk to `class`, and takes its slots. If much lies vacant, the chunk is a spare one, and
    /// `unwanted` gets more than the process has faulted in since the last time.
    #[cold]
    fn grow(&mut self, class: usize, unwanted: &mut Vec<Memory>) -> List {
        let before = self.faulted_in.take();
        if self.store.vacant_bytes() > SURPLUS_BYTES {
            let now = *self.faulted_in.insert(memory::faulted_in());
            let taken = before.map_or(0, |before| now.wrapping_sub(before));
            *unwanted = self.store.take_spare(1 + (taken / (CHUNK_BYTES / 2)).min(BATCH));
        }
        self.store.cut(class, unwanted.pop().unwrap_or_else(Memory::new))
    }

    /// How many calls of `trim` it takes to find every chunk that is wholly vacant now.
    pub(super) fn batches(&self) -> usize {
        self.store.batches()
    }

    /// Takes out a batch of chunks that are wholly vacant.
    pub(super) fn trim(&mut self, is_last: bool) -> Unwanted {
        let heap = is_last && self.burst_is_over();
        if heap {
            (self.peak, self.watch) = (self.lent, None);
        }
        Unwanted { chunks: self.store.take_spare(BATCH), heap }
    }
}
