//! The lock under every timer heap, channel and async lock.
//!
//! It is held for tens of nanoseconds, so it never asks the kernel to wake anyone: locking is one
//! compare-and-swap and unlocking a plain store. A contender backs off, which lets the holder's core do
//! several operations on a warm cache line, and sleeps if the holder seems to have been descheduled.

use crate::shim::LockWord;
use gmp_sys::critical::Critical;
use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::Ordering::*;
use std::task::Waker;
use std::time::Duration;

/// A lock without poisoning, for critical sections that run no foreign code but `Waker::clone`.
#[derive(Default)]
pub struct Lock<T> {
    locked: LockWord,
    value: UnsafeCell<T>,
}

// SAFETY: `value` is reached only through a `Guard`, of which there is one at a time.
unsafe impl<T: Send> Sync for Lock<T> {}
impl<T> UnwindSafe for Lock<T> {}
impl<T> RefUnwindSafe for Lock<T> {}

impl<T> Lock<T> {
    /// An unlocked lock.
    pub const fn new(value: T) -> Lock<T> {
        Lock { locked: LockWord::new(false), value: UnsafeCell::new(value) }
    }

    /// Waits for the lock.
    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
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

#[inline]
fn try_lock(locked: &LockWord) -> bool {
    locked.compare_exchange(false, true, Acquire, Relaxed).is_ok()
}

#[cold]
fn contend(locked: &LockWord) {
    for attempt in 0_u32.. {
        match attempt {
            #[cfg(gmp_loom)]
            _ if true => loom::thread::yield_now(),
            0..8 => (0..32 << attempt.min(2)).for_each(|_| std::hint::spin_loop()),
            8..16 => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(50)),
        }
        if !locked.load(Relaxed) && try_lock(locked) {
            return;
        }
    }
}

/// Holds a [`Lock`] until it is dropped.
pub struct Guard<'a, T> {
    lock: &'a Lock<T>,
    _critical: Critical,
    _sync_if_t_is: std::marker::PhantomData<&'a mut T>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the lock, and is borrowed uniquely.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.lock.locked.store(false, Release);
    }
}

/// Wakers on their way out of a critical section. Waking or dropping one may run any code, even code
/// that takes the same lock.
#[derive(Default)]
pub struct Wakeups {
    first: Option<Waker>,
    #[expect(clippy::box_collection, reason = "one word to set up and test in every critical section")]
    rest: Option<Box<Vec<Waker>>>,
    stale: Option<Waker>,
}

impl Wakeups {
    /// Wakes `waker` after the lock is released.
    #[inline]
    pub fn wake(&mut self, waker: Waker) {
        match self.first {
            None => self.first = Some(waker),
            Some(_) => self.wake_another(waker),
        }
    }

    #[cold]
    fn wake_another(&mut self, waker: Waker) {
        self.rest.get_or_insert_default().push(waker);
    }

    /// Drops `waker` after the lock is released. From the second on they are woken, which is harmless.
    #[inline]
    pub fn discard(&mut self, waker: Waker) {
        match self.stale {
            None => self.stale = Some(waker),
            Some(_) => self.wake(waker),
        }
    }

    /// Empties `slot`, and wakes what was in it.
    #[inline]
    pub fn wake_slot(&mut self, slot: &mut Option<Waker>) {
        if let Some(waker) = slot.take() {
            self.wake(waker);
        }
    }

    /// Empties `slot`, and discards what was in it.
    #[inline]
    pub fn clear_slot(&mut self, slot: &mut Option<Waker>) {
        if let Some(waker) = slot.take() {
            self.discard(waker);
        }
    }

    /// Makes `slot` wake the same task as `waker`.
    #[inline]
    pub fn register(&mut self, slot: &mut Option<Waker>, waker: &Waker) {
        if !slot.as_ref().is_some_and(|stored| stored.will_wake(waker)) {
            if let Some(stale) = slot.replace(waker.clone()) {
                self.discard(stale);
            }
        }
    }

    #[inline(always)]
    fn run(self) {
        match (self.first, self.rest) {
            (first, Some(rest)) => wake_all(first, *rest),
            (Some(only), None) => only.wake(),
            (None, None) => {}
        }
    }
}

/// One waker that panics does not cost the others their wake-up.
#[cold]
fn wake_all(first: Option<Waker>, rest: Vec<Waker>) {
    let mut panic = None;
    for waker in first.into_iter().chain(rest) {
        let outcome = std::panic::catch_unwind(|| waker.wake());
        panic = panic.or(outcome.err());
    }
    if let Some(payload) = panic {
        std::panic::resume_unwind(payload);
    }
}
