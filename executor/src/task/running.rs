//! The G that this thread is running, and where the Gs that it makes or wakes can go without a lock.

use super::slab::{Cache, LateCache, Slab};
use super::{Header, Runnable, per_thread};
use std::cell::Cell;
use std::num::NonZeroU64;
use std::ptr::NonNull;

/// An M's own way in to its scheduler, for Gs of that scheduler.
pub(crate) trait RunQueue {
    fn ready(&self, g: Runnable);
}

/// An M's cache and queue, and the slab whose Gs they take.
#[derive(Clone, Copy)]
pub(crate) struct Inlet {
    slab: NonNull<Slab>,
    cache: NonNull<Cache>,
    queue: NonNull<dyn RunQueue>,
}

impl Inlet {
    #[inline]
    pub(crate) fn new(cache: &Cache, queue: &(dyn RunQueue + 'static)) -> Inlet {
        Inlet { slab: cache.slab_address(), cache: cache.into(), queue: queue.into() }
    }
}

pub(crate) struct Running {
    /// The G whose code this is.
    pub(super) g: Cell<Option<NonNull<Header>>>,
    /// The goroutine whose stack this is. `g` differs while that runs or drops another G.
    goroutine: Cell<Option<NonNull<Header>>>,
    m: Cell<Option<Inlet>>,
    /// That of the `block_on` that a thread which is no M is in.
    late_cache: Cell<Option<NonNull<LateCache>>>,
    /// Whether `g` has woken itself.
    pub(super) yielded: Cell<bool>,
}

per_thread!(Running);

impl Running {
    pub(crate) const fn new() -> Running {
        Running {
            g: Cell::new(None),
            goroutine: Cell::new(None),
            m: Cell::new(None),
            late_cache: Cell::new(None),
            yielded: Cell::new(false),
        }
    }

    /// # Safety
    /// Its cache and queue belong to the thread that runs this code, and are replaced here before either that or they go.
    #[inline]
    pub(crate) unsafe fn set_m(&self, m: Option<Inlet>) {
        self.m.set(m);
    }

    pub(crate) fn m(&self) -> Option<Inlet> {
        self.m.get()
    }

    /// Runs `f` with a cache at hand for the slab of that id, unless this is an M. Only an M's code can change threads.
    pub(crate) fn with_cache<R>(slab: NonZeroU64, f: impl FnOnce() -> R) -> R {
        struct Outer<'a>(&'a Running, Option<NonNull<LateCache>>);
        impl Drop for Outer<'_> {
            fn drop(&mut self) {
                self.0.late_cache.set(self.1);
            }
        }
        let (running, cache) = (Running::get(), LateCache::new(slab));
        let _outer = running
            .m
            .get()
            .is_none()
            .then(|| Outer(running, running.late_cache.replace(Some((&cache).into()))));
        f()
    }

    /// This thread's cache of `slab`, if it has one.
    ///
    /// # Safety
    /// `slab` is from `Slab::address`, and is alive.
    #[inline]
    pub(super) unsafe fn cache_of(&self, slab: NonNull<Slab>) -> Option<&Cache> {
        // SAFETY: the caller's, that of `set_m`, and `with_cache` takes its cache out again before that goes.
        unsafe {
            self.inlet_of(slab).map(|m| m.cache.as_ref()).or_else(|| self.late_cache.get()?.as_ref().of(slab))
        }
    }

    #[inline]
    fn inlet_of(&self, slab: NonNull<Slab>) -> Option<Inlet> {
        self.m.get().filter(|m| m.slab == slab)
    }

    /// The current M's queue, if it takes the Gs of `slab`.
    #[inline]
    pub(super) fn queue_of(&self, slab: NonNull<Slab>) -> Option<&dyn RunQueue> {
        // SAFETY: the contract of `set_m`.
        self.inlet_of(slab).map(|m| unsafe { m.queue.as_ref() })
    }

    /// The running G is to go to the back of the queue when it next stops, instead of waiting.
    #[inline]
    pub(crate) fn set_yielded(&self) {
        self.yielded.set(true);
    }

    #[inline]
    pub(crate) fn take_yielded(&self) -> bool {
        self.yielded.take()
    }

    /// # Safety
    /// `g` runs on this stack, and `end_goroutine` comes before it completes.
    #[inline]
    pub(crate) unsafe fn start_goroutine(&self, g: &Runnable) {
        self.g.set(Some(g.as_ptr()));
        self.goroutine.set(Some(g.as_ptr()));
        self.yielded.set(false);
    }

    /// Completes the goroutine, which cannot park any more.
    #[inline]
    pub(crate) fn end_goroutine(&self, g: Runnable) {
        self.goroutine.set(None);
        g.complete(self);
        self.g.set(None);
    }

    /// The goroutine whose stack this is.
    #[inline]
    pub(crate) fn goroutine(&self) -> Option<NonNull<Header>> {
        self.goroutine.get()
    }

    /// The same, but only if this is also its own code.
    #[inline]
    pub(crate) fn own_goroutine(&self) -> Option<NonNull<Header>> {
        self.goroutine.get().filter(|&goroutine| self.g.get() == Some(goroutine))
    }

    /// Exchanges all that describes the running code, for a switch that keeps the thread-locals.
    pub(crate) fn swap(&self, other: &Running) {
        self.g.swap(&other.g);
        self.goroutine.swap(&other.goroutine);
        self.yielded.swap(&other.yielded);
    }
}

/// The id of the running G.
#[inline]
pub fn current_id() -> Option<NonZeroU64> {
    // SAFETY: a G is alive while its code runs.
    Running::get().g.get().map(|g| unsafe { g.as_ref() }.id)
}
