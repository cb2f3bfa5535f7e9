//! Marks the code that a parking C call must leave alone.
//!
//! Under `gmp::park_blocking_calls!`, any lock, sleep or allocation may reach the scheduler through the C library's
//! symbols. That must not happen while the scheduler's own code is under way, or one of its locks is held. There
//! such a call goes to the kernel instead, and a wake-up that it makes is left to another thread.
//!
//! In a program without that macro, a mark costs one test of a flag that never changes.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static TRACKED: AtomicBool = AtomicBool::new(false);
thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });

/// Makes marks count from now on. It must come before the first goroutine.
pub fn track() {
    TRACKED.store(true, Relaxed);
}

/// Whether marks count.
#[inline(always)]
pub fn is_tracked() -> bool {
    cfg!(target_os = "linux") && TRACKED.load(Relaxed)
}

/// Whether the running code is marked.
#[inline]
pub fn is_marked() -> bool {
    DEPTH.get() != 0
}

/// Marks the running code until it is dropped, which must be on the same thread-locals.
#[must_use]
pub struct Critical(bool);

impl Critical {
    /// Marks nest, and may end in any order.
    #[inline(always)]
    pub fn enter() -> Critical {
        let tracked = is_tracked();
        if tracked {
            deepen(1);
        }
        Critical(tracked)
    }
}

impl Drop for Critical {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0 {
            deepen(-1);
        }
    }
}

/// Out of line, so that a goroutine which shares its thread's thread-locals keeps no stale address.
#[cold]
#[inline(never)]
fn deepen(by: isize) {
    DEPTH.set(DEPTH.get().wrapping_add_signed(by));
}

/// The guard of a lock, whose holder is marked from before it waits until after it unlocks.
pub struct Held<G> {
    guard: G,
    critical: Critical,
}

impl<G> Held<G> {
    /// Calls `lock`.
    #[inline(always)]
    pub fn new(lock: impl FnOnce() -> G) -> Held<G> {
        let critical = Critical::enter();
        Held { guard: lock(), critical }
    }

    /// Exchanges the guard, as a condition variable does.
    pub fn map(self, exchange: impl FnOnce(G) -> G) -> Held<G> {
        Held { guard: exchange(self.guard), critical: self.critical }
    }
}

impl<G: Deref> Deref for Held<G> {
    type Target = G::Target;

    #[inline(always)]
    fn deref(&self) -> &G::Target {
        &self.guard
    }
}

impl<G: DerefMut> DerefMut for Held<G> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut G::Target {
        &mut self.guard
    }
}
