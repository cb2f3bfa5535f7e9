//! Memory for Gs, which is also the list of them.
//!
//! Gs are cut from chunks, in size classes of whole cache lines. Shutdown and dumps find every G by
//! walking the chunks, so spawning links nothing into a list. Each M caches vacant slots, and trades
//! them with the slab a chunk's worth at a time. The cache is the M's rather than the P's so that
//! dropping a join handle need not prove that it still owns a P.
//!
//! The chunks that a burst leaves vacant serve the next burst, of any class. They go back to the system
//! after the keep-alive, or sooner if new Gs need memory of another kind, as large futures do.

mod cache;
mod cancel;
mod ledger;
mod list;
mod memory;
mod store;

use super::counter::Counter;
use super::state::State;
use super::{GRef, Header, Runnable};
use crate::shim::{Mutex, lock};
use crossbeam_utils::CachePadded;
use gmp_reactor::nanotime;
use gmp_sys::critical::Held;
use ledger::Ledger;
use list::List;
use std::any::Any;
use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{self, Arc, Weak};

pub(crate) use cache::Cache;
pub(super) use cache::LateCache;

const LINE: usize = 64;
const CLASSES: usize = 32;
const CHUNK_BYTES: usize = 16 * 1024;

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
pub(crate) trait Home: IntoAny + Send + Sync {
    fn inject(&self, g: Runnable);
}

/// What a cast does from Rust 1.86.
pub(crate) trait IntoAny: 'static {
    fn into_any(self: Arc<Self>) -> Arc<dyn Any + Send + Sync>;
}

impl<T: Home> IntoAny for T {
    fn into_any(self: Arc<Self>) -> Arc<dyn Any + Send + Sync> {
        self
    }
}

/// Room for one G, and what its header needs.
pub(super) struct Slot {
    pub(super) header: NonNull<Header>,
    pub(super) id: NonZeroU64,
}

#[derive(Default)]
struct Locked {
    ledger: Ledger,
    closed: bool,
    /// The slab itself, for as long as a G may point at it.
    keep: Option<Arc<Slab>>,
}

/// The Gs of one home.
pub(crate) struct Slab {
    /// Identifies its home.
    id: NonZeroU64,
    home: Weak<dyn Home>,
    state: Mutex<Locked>,
    /// Since when much memory has lain vacant, or `u64::MAX`.
    surplus_since: AtomicU64,
    /// Whether one of its futures or goroutines has panicked.
    panicked: AtomicBool,
    /// Tasks started less tasks ended, by threads that have no cache of it, or whose cache has gone.
    tasks: AtomicI64,
    /// The same for each cache, by the address of the count.
    cached_tasks: Mutex<BTreeMap<usize, Arc<CachePadded<Counter>>>>,
}

/// Every slab that is not closed, by id, so that a dump can find all Gs.
fn open() -> Held<sync::MutexGuard<'static, BTreeMap<NonZeroU64, Weak<Slab>>>> {
    static OPEN: sync::Mutex<BTreeMap<NonZeroU64, Weak<Slab>>> = sync::Mutex::new(BTreeMap::new());
    Held::new(|| OPEN.lock().unwrap_or_else(sync::PoisonError::into_inner))
}

/// Takes `count` ids, and returns the first.
fn reserve_ids(count: u64) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(count, Relaxed)
}

/// An id that no G has or will have.
pub fn fresh_id() -> NonZeroU64 {
    NonZeroU64::new(reserve_ids(1)).expect("ids start at 1")
}

impl Slab {
    pub(crate) fn new(home: Weak<dyn Home>) -> Arc<Slab> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = NonZeroU64::MIN.saturating_add(NEXT.fetch_add(1, Relaxed));
        let slab = Arc::new(Slab {
            id,
            home,
            state: Mutex::default(),
            surplus_since: u64::MAX.into(),
            panicked: false.into(),
            tasks: 0.into(),
            cached_tasks: Mutex::default(),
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

    pub(crate) fn id(&self) -> NonZeroU64 {
        self.id
    }

    pub(super) fn note_panic(&self) {
        self.panicked.store(true, Relaxed);
    }

    #[inline]
    pub(crate) fn has_panicked(&self) -> bool {
        self.panicked.load(Relaxed)
    }

    pub(super) fn count_tasks(&self, change: i64) {
        self.tasks.fetch_add(change, Relaxed);
    }

    /// How many futures and goroutines have not ended. Approximate while they start and end.
    pub(crate) fn tasks(&self) -> usize {
        let cached = lock(&self.cached_tasks);
        cached
            .values()
            .fold(self.tasks.load(Relaxed), |sum, count| sum.wrapping_add(count.get() as i64))
            .max(0) as usize
    }

    /// Keeps the provenance of the whole `Arc`, which `put` needs.
    #[inline]
    pub(super) fn address(self: &Arc<Self>) -> NonNull<Slab> {
        NonNull::new(Arc::as_ptr(self).cast_mut()).expect("an Arc is not null")
    }

    /// Lends a whole list of slots, or just one.
    fn lend(self: &Arc<Self>, class: usize, whole: bool) -> List {
        let mut state = lock(&self.state);
        state.keep.get_or_insert_with(|| self.clone());
        let (list, unwanted) = state.ledger.lend(class, whole);
        if !state.ledger.has_surplus() {
            self.surplus_since.store(u64::MAX, Relaxed);
        }
        drop(state);
        unwanted.release();
        list
    }

    fn take_back(self: &Arc<Self>, class: usize, list: List) {
        let state = &mut *lock(&self.state);
        state.ledger.take_back(class, list);
        if state.closed && state.ledger.lent() == 0 {
            // The caller's `Arc` outlives the one in `keep`.
            *state = Locked { closed: true, ..Locked::default() };
        } else if state.ledger.has_surplus() && self.surplus_since() == u64::MAX {
            self.surplus_since.store(nanotime(), Relaxed);
        }
    }

    /// A slot for a thread that has no cache.
    pub(super) fn get(self: &Arc<Self>, class: usize) -> Slot {
        let header = self.lend(class, false).pop().expect("one slot");
        Slot { header, id: fresh_id() }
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
        let state = lock(&self.state);
        // SAFETY: every slot starts with a state, and the lock keeps the chunks.
        let claim = |slot: &NonNull<Header>| unsafe { slot.cast::<State>().as_ref() }.add_ref_if_alive();
        state.ledger.slots().filter(claim).map(GRef).collect()
    }

    #[inline]
    pub(crate) fn surplus_since(&self) -> u64 {
        self.surplus_since.load(Relaxed)
    }

    /// Gives the memory of a past burst back to the system.
    pub(crate) fn trim(&self) {
        let batches = lock(&self.state).ledger.batches();
        for left in (0..=batches).rev() {
            let unwanted = lock(&self.state).ledger.trim(left == 0);
            unwanted.release();
        }
        self.surplus_since.store(u64::MAX, Relaxed);
    }

    /// Lets the slab free itself once the last handle or waker of its Gs is gone.
    pub(crate) fn close(self: &Arc<Self>) {
        open().remove(&self.id);
        lock(&self.state).closed = true;
        self.take_back(0, List::default());
    }
}
