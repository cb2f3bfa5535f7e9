//! The lock under every timer heap, channel and async lock of gmp. Nothing here is a stable interface.
//!
//! It is held for tens of nanoseconds, so it never asks the kernel to wake anyone: locking is one
//! compare-and-swap and unlocking a plain store. A contender backs off, which lets the holder's core do
//! several operations on a warm cache line, and sleeps only if one and the same hold has outlasted a yield: then
//! the holder has been descheduled. A lock that is merely busy puts nobody to sleep.

mod wakeups;
mod word;

pub use wakeups::Wakeups;
#[cfg(gmp_loom)]
pub use word::LazyAtomic;

use crate::word::LockWord;
use gmp_sys::critical::Critical;
use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::Ordering::*;
use std::time::Duration;

/// Shows a part of what a lock guards to those who only ask, so that they need not take it.
pub trait Gauge<T> {
    /// Called at the end of each critical section, while the lock is still held.
    fn show(&self, value: &T);
}

impl<T> Gauge<T> for () {
    #[inline(always)]
    fn show(&self, _: &T) {}
}

/// A lock without poisoning, for critical sections that run no foreign code but `Waker::clone`.
#[derive(Default)]
pub struct Lock<T, G: Gauge<T> = ()> {
    locked: LockWord,
    gauge: G,
    value: UnsafeCell<T>,
}

// SAFETY: `value` is reached only through a `Guard`, of which there is one at a time.
unsafe impl<T: Send, G: Gauge<T> + Sync> Sync for Lock<T, G> {}
impl<T, G: Gauge<T>> UnwindSafe for Lock<T, G> {}
impl<T, G: Gauge<T>> RefUnwindSafe for Lock<T, G> {}

impl<T> Lock<T> {
    /// An unlocked lock.
    pub const fn new(value: T) -> Lock<T> {
        Lock::with_gauge(value, ())
    }
}

impl<T, G: Gauge<T>> Lock<T, G> {
    /// An unlocked lock, with a gauge that shows `value`.
    pub const fn with_gauge(value: T, gauge: G) -> Lock<T, G> {
        Lock { locked: LockWord::new(FREE), gauge, value: UnsafeCell::new(value) }
    }

    /// What the last critical section left. Not for one who holds the lock.
    ///
    /// It waits for a section that is under way. That ends with plain stores, so otherwise its thread could unlock and
    /// find a flag clear, while the caller sets that flag and finds the old gauge.
    #[inline]
    pub fn gauge(&self) -> &G {
        #[cold]
        fn wait<T, G: Gauge<T>>(lock: &Lock<T, G>) {
            drop(lock.lock());
        }
        if self.locked.load(Acquire) != FREE {
            wait(self);
        }
        &self.gauge
    }

    /// Waits for the lock.
    #[inline]
    pub fn lock(&self) -> Guard<'_, T, G> {
        let _critical = Critical::enter();
        if !try_lock(&self.locked) {
            contend(&self.locked);
        }
        Guard { lock: self, _critical, _sync_if_t_is: std::marker::PhantomData }
    }

    /// Runs `f` under the lock, then wakes what `f` asked to have woken.
    #[inline(always)]
    pub fn with<R>(&self, f: impl FnOnce(&mut T, &mut Wakeups) -> R) -> R {
        let mut wakeups = Wakeups::default();
        let result = f(&mut self.lock(), &mut wakeups);
        wakeups.run();
        result
    }
}

const FREE: u8 = 0;
/// Higher values are marks that contenders have left on this hold of the lock. Unlocking wipes them.
const HELD: u8 = 1;

#[inline]
fn try_lock(locked: &LockWord) -> bool {
    locked.compare_exchange(FREE, HELD, Acquire, Relaxed).is_ok()
}

#[cold]
fn contend(locked: &LockWord) {
    let (mut mark, mut is_same_hold) = (FREE, false);
    for attempt in 0_u64.. {
        match attempt {
            #[cfg(gmp_loom)]
            _ if true => loom::thread::yield_now(),
            0..8 => (0..32 << attempt.min(2)).for_each(|_| std::hint::spin_loop()),
            16.. if is_same_hold => std::thread::sleep(Duration::from_micros(50)),
            _ => std::thread::yield_now(),
        }
        let seen = locked.load(Relaxed);
        if seen == FREE && try_lock(locked) {
            return;
        }
        is_same_hold = seen > HELD && seen == mark;
        mark = seen;
        if seen == HELD && attempt >= 14 && !cfg!(gmp_loom) {
            let new = HELD + 1 + (attempt % 251) as u8;
            mark = locked.compare_exchange(HELD, new, Relaxed, Relaxed).map_or_else(|found| found, |_| new);
        }
    }
}

/// Holds a [`Lock`] until it is dropped.
pub struct Guard<'a, T, G: Gauge<T> = ()> {
    lock: &'a Lock<T, G>,
    _critical: Critical,
    _sync_if_t_is: std::marker::PhantomData<&'a mut T>,
}

impl<T, G: Gauge<T>> Deref for Guard<'_, T, G> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T, G: Gauge<T>> DerefMut for Guard<'_, T, G> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the lock, and is borrowed uniquely.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T, G: Gauge<T>> Drop for Guard<'_, T, G> {
    #[inline]
    fn drop(&mut self) {
        self.lock.gauge.show(self);
        self.lock.locked.store(FREE, Release);
    }
}
