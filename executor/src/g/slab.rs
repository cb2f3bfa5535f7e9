//! Memory for Gs, which is also the list of them.
//!
//! Gs are cut from chunks, in size classes of whole cache lines. Shutdown and dumps find every G by
//! walking the chunks, so spawning links nothing into a list. Each M caches vacant slots, and trades
//! them with the slab a chunk's worth at a time. The cache is the M's rather than the P's so that
//! dropping a join handle need not prove that it still owns a P.

use super::state::State;
use super::{GRef, Header, Runnable};
use crate::m::M;
use crate::shim::{Mutex, lock};
use gmp_reactor::nanotime;
use std::alloc::{self, Layout};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{self, Arc, Weak};

const LINE: usize = 64;
const CLASSES: usize = 32;
const CHUNK_BYTES: usize = 16 * 1024;
const CHUNK: Layout = match Layout::from_size_align(CHUNK_BYTES, LINE) {
    Ok(layout) => layout,
    Err(_) => panic!("a cache line is a valid alignment"),
};
/// Vacant memory below this is not worth a trim.
const TRIM_ABOVE: usize = 1 << 20;

pub(super) const fn fits<T>() -> bool {
    size_of::<T>() <= LINE * CLASSES && align_of::<T>() <= LINE
}

pub(super) const fn class_of(size: usize) -> usize {
    size.div_ceil(LINE) - 1
}

const fn slot_size(class: usize) -> usize {
    (class + 1) * LINE
}

const fn slots_per_chunk(class: usize) -> usize {
    CHUNK_BYTES / slot_size(class)
}

/// Where a slab's Gs go when they are woken from outside: a runtime, or a `LocalSet`.
pub(crate) trait Home: Send + Sync {
    fn inject(&self, g: Runnable);

    /// The Ms that may be running its Gs.
    fn ms(&self) -> Vec<Arc<M>> {
        Vec::new()
    }
}

/// Room for one G, and what its header needs.
pub(crate) struct Slot {
    pub(super) header: NonNull<Header>,
    pub(super) slab: NonNull<Slab>,
    pub(super) id: NonZeroU64,
    pub(super) now: u32,
}

/// Vacant slots of one class, linked through their `joiner` fields.
#[derive(Clone, Copy, Default)]
struct List {
    head: Option<NonNull<Header>>,
    len: usize,
}

impl List {
    fn link(slot: NonNull<Header>) -> *mut Option<NonNull<Header>> {
        slot.as_ptr().wrapping_byte_add(std::mem::offset_of!(Header, joiner)).cast()
    }

    /// # Safety
    /// The slot is vacant and in no list.
    #[inline]
    unsafe fn push(&mut self, slot: NonNull<Header>) {
        // SAFETY: the caller gives us the slot.
        unsafe { List::link(slot).write(self.head) };
        *self = List { head: Some(slot), len: self.len + 1 };
    }

    #[inline]
    fn pop(&mut self) -> Option<NonNull<Header>> {
        let slot = self.head?;
        // SAFETY: `push` wrote the link.
        *self = List { head: unsafe { List::link(slot).read() }, len: self.len - 1 };
        Some(slot)
    }
}

struct Chunk {
    base: NonNull<u8>,
    class: usize,
}

impl Chunk {
    fn slots(&self) -> impl DoubleEndedIterator<Item = NonNull<Header>> {
        // SAFETY: every slot lies inside the chunk.
        (0..slots_per_chunk(self.class)).map(|i| unsafe { self.base.add(i * slot_size(self.class)) }.cast())
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: `Store::grow` allocated it so. A chunk is dropped only when all its slots are vacant.
        unsafe { alloc::dealloc(self.base.as_ptr(), CHUNK) }
    }
}

#[derive(Default)]
struct Store {
    chunks: Vec<Chunk>,
    vacant: [Vec<List>; CLASSES],
    /// Slots in Gs or in caches.
    lent: usize,
    vacant_bytes: usize,
    closed: bool,
    /// The slab itself, for as long as a G may point at it.
    keep: Option<Arc<Slab>>,
}

// SAFETY: the store owns the memory that it points to.
unsafe impl Send for Store {}

impl Store {
    fn grow(&mut self, class: usize) {
        // SAFETY: the layout is not empty.
        let base =
            NonNull::new(unsafe { alloc::alloc(CHUNK) }).unwrap_or_else(|| alloc::handle_alloc_error(CHUNK));
        let (chunk, mut list) = (Chunk { base, class }, List::default());
        for slot in chunk.slots().rev() {
            // SAFETY: the memory is new, and a header starts with its state.
            unsafe {
                slot.cast::<State>().write(State::vacant());
                list.push(slot);
            }
        }
        self.chunks.push(chunk);
        self.shelve(class, list);
    }

    fn shelve(&mut self, class: usize, mut list: List) {
        self.vacant_bytes += list.len * slot_size(class);
        match (self.vacant[class].last_mut(), list.len) {
            (_, 0) => {}
            // SAFETY: the slot has just left its list.
            (Some(last), 1) if last.len < slots_per_chunk(class) => unsafe {
                last.push(list.pop().expect("one slot"))
            },
            _ => self.vacant[class].push(list),
        }
    }

    /// Frees the chunks that are wholly vacant.
    fn trim(&mut self) {
        self.chunks.sort_unstable_by_key(|chunk| chunk.base);
        let mut vacant = vec![List::default(); self.chunks.len()];
        for mut list in self.vacant.iter_mut().flat_map(std::mem::take) {
            while let Some(slot) = list.pop() {
                let index = self.chunks.partition_point(|chunk| chunk.base <= slot.cast()) - 1;
                // SAFETY: the slot has just left its list.
                unsafe { vacant[index].push(slot) };
            }
        }
        self.vacant_bytes = 0;
        for (chunk, list) in std::mem::take(&mut self.chunks).into_iter().zip(vacant) {
            if list.len < slots_per_chunk(chunk.class) {
                self.shelve(chunk.class, list);
                self.chunks.push(chunk);
            }
        }
    }
}

/// The Gs of one home.
pub(crate) struct Slab {
    /// Identifies its home.
    pub(crate) id: NonZeroU64,
    home: Weak<dyn Home>,
    store: Mutex<Store>,
    /// Since when much memory has lain vacant, or `u64::MAX`.
    surplus_since: AtomicU64,
    /// Tasks started less tasks ended, by threads that are not live Ms of this home.
    tasks: AtomicI64,
}

/// Every slab that is not closed, by id, so that a dump can find all Gs.
fn open() -> sync::MutexGuard<'static, BTreeMap<NonZeroU64, Weak<Slab>>> {
    static OPEN: sync::Mutex<BTreeMap<NonZeroU64, Weak<Slab>>> = sync::Mutex::new(BTreeMap::new());
    OPEN.lock().unwrap_or_else(sync::PoisonError::into_inner)
}

/// Takes `count` ids, and returns the first.
fn reserve_ids(count: u64) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(count, Relaxed)
}

impl Slab {
    pub(crate) fn new(home: Weak<dyn Home>) -> Arc<Slab> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = NonZeroU64::MIN.saturating_add(NEXT.fetch_add(1, Relaxed));
        let slab = Arc::new(Slab {
            id,
            home,
            store: Mutex::default(),
            surplus_since: u64::MAX.into(),
            tasks: 0.into(),
        });
        open().insert(id, Arc::downgrade(&slab));
        slab
    }

    pub(crate) fn all() -> Vec<Arc<Slab>> {
        open().values().filter_map(Weak::upgrade).collect()
    }

    pub(crate) fn home(&self) -> Option<Arc<dyn Home>> {
        self.home.upgrade()
    }

    pub(crate) fn count_tasks(&self, change: i64) {
        self.tasks.fetch_add(change, Relaxed);
    }

    pub(crate) fn tasks(&self) -> i64 {
        self.tasks.load(Relaxed)
    }

    /// Keeps the provenance of the whole `Arc`, which `put` needs.
    #[inline]
    fn address(self: &Arc<Self>) -> NonNull<Slab> {
        NonNull::new(Arc::as_ptr(self).cast_mut()).expect("an Arc is not null")
    }

    /// Lends a whole list of slots, or just one.
    fn lend(self: &Arc<Self>, class: usize, whole: bool) -> List {
        let store = &mut *lock(&self.store);
        if store.vacant[class].is_empty() {
            store.grow(class);
            store.keep.get_or_insert_with(|| self.clone());
        }
        let mut list = store.vacant[class].pop().expect("grown above");
        if !whole && list.len > 1 {
            let mut rest = std::mem::take(&mut list);
            // SAFETY: the slot has just left its list.
            unsafe { list.push(rest.pop().expect("not empty")) };
            store.vacant[class].push(rest);
        }
        store.lent += list.len;
        store.vacant_bytes -= list.len * slot_size(class);
        if store.vacant_bytes <= TRIM_ABOVE {
            self.surplus_since.store(u64::MAX, Relaxed);
        }
        list
    }

    fn take_back(self: &Arc<Self>, class: usize, list: List) {
        let store = &mut *lock(&self.store);
        store.lent -= list.len;
        store.shelve(class, list);
        if store.closed && store.lent == 0 {
            // The caller's `Arc` outlives the one in `keep`.
            *store = Store { closed: true, ..Store::default() };
        } else if store.vacant_bytes > TRIM_ABOVE && self.surplus_since() == u64::MAX {
            self.surplus_since.store(nanotime(), Relaxed);
        }
    }

    /// A slot for a thread that has no cache.
    pub(crate) fn get(self: &Arc<Self>, class: usize, now: u32) -> Slot {
        let header = self.lend(class, false).pop().expect("one slot");
        Slot {
            header,
            slab: self.address(),
            id: NonZeroU64::new(reserve_ids(1)).expect("ids start at 1"),
            now,
        }
    }

    /// # Safety
    /// `slot` is vacant, and was lent by `slab` in `class`.
    pub(super) unsafe fn put(slab: NonNull<Slab>, slot: NonNull<Header>, class: usize) {
        let mut list = List::default();
        // SAFETY: `keep` holds the slab while the slot is lent. That may end below, so take a count.
        let slab = unsafe {
            list.push(slot);
            Arc::increment_strong_count(slab.as_ptr());
            Arc::from_raw(slab.as_ptr())
        };
        slab.take_back(class, list);
    }

    /// Every G that has not ended.
    pub(crate) fn live(&self) -> Vec<GRef> {
        let store = lock(&self.store);
        // SAFETY: every slot starts with a state, and the lock keeps the chunks.
        let claim = |slot: &NonNull<Header>| unsafe { slot.cast::<State>().as_ref() }.add_ref_if_alive();
        store.chunks.iter().flat_map(Chunk::slots).filter(claim).map(GRef).collect()
    }

    #[inline]
    pub(crate) fn surplus_since(&self) -> u64 {
        self.surplus_since.load(Relaxed)
    }

    /// Gives the memory of a past burst back to the allocator.
    pub(crate) fn trim(&self) {
        let mut store = lock(&self.store);
        store.trim();
        self.surplus_since.store(u64::MAX, Relaxed);
    }

    /// Lets the slab free itself once the last handle or waker of its Gs is gone.
    pub(crate) fn close(self: &Arc<Self>) {
        open().remove(&self.id);
        lock(&self.store).closed = true;
        self.take_back(0, List::default());
    }
}

/// One M's vacant slots and unused ids.
pub(crate) struct Cache {
    slab: Arc<Slab>,
    /// For each class, the list in use and a full one in reserve, so that no mix of spawns and ends
    /// goes to the slab more than once in a list's length.
    lists: [(Cell<List>, Cell<List>); CLASSES],
    next_id: Cell<u64>,
    ids_left: Cell<u64>,
    id_batch: Cell<u64>,
}

// SAFETY: the cache owns the slots that it points to.
unsafe impl Send for Cache {}

impl Cache {
    pub(crate) fn new(slab: Arc<Slab>) -> Cache {
        Cache { slab, lists: Default::default(), next_id: 0.into(), ids_left: 0.into(), id_batch: 8.into() }
    }

    #[inline]
    pub(super) fn serves(&self, slab: NonNull<Slab>) -> bool {
        self.slab.address() == slab
    }

    #[inline]
    pub(crate) fn is_home_of(&self, g: &Runnable) -> bool {
        self.serves(g.header().slab)
    }

    #[inline]
    pub(crate) fn get(&self, class: usize, now: u32) -> Slot {
        let current = &self.lists[class].0;
        if current.get().len == 0 || self.ids_left.get() == 0 {
            self.refill(class);
        }
        let mut list = current.get();
        let header = list.pop().expect("refilled above");
        current.set(list);
        self.ids_left.set(self.ids_left.get() - 1);
        let id = NonZeroU64::new(self.next_id.replace(self.next_id.get() + 1)).expect("ids start at 1");
        Slot { header, slab: self.slab.address(), id, now }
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
    pub(super) unsafe fn put(&self, slot: NonNull<Header>, class: usize) {
        let (current, reserve) = &self.lists[class];
        if (current.get().len + 1) * slot_size(class) > CHUNK_BYTES {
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

impl Drop for Cache {
    fn drop(&mut self) {
        for (class, (current, reserve)) in self.lists.iter().enumerate() {
            for list in [current.take(), reserve.take()].into_iter().filter(|list| list.len > 0) {
                self.slab.take_back(class, list);
            }
        }
    }
}
