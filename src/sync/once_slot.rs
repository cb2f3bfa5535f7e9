//! Room for a value that is written once. Unlike a `OnceLock`, it can be made full in a `const`, and filling it is one
//! atomic operation.

use super::shim::{AtomicU8, back_off};
use std::cell::UnsafeCell;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::Ordering::*;

const EMPTY: u8 = 0;
/// The one caller that has moved it from `EMPTY` may write the value.
const FILLING: u8 = 1;
/// Anyone may read the value.
const FULL: u8 = 2;

pub(super) struct Slot<T> {
    state: AtomicU8,
    value: UnsafeCell<Option<T>>,
}

// SAFETY: one thread moves the value in, and any may then borrow it.
unsafe impl<T: Send + Sync> Sync for Slot<T> {}
impl<T: RefUnwindSafe + UnwindSafe> RefUnwindSafe for Slot<T> {}

impl<T> Slot<T> {
    pub(super) const fn new(value: Option<T>) -> Slot<T> {
        Slot {
            state: AtomicU8::new(if value.is_some() { FULL } else { EMPTY }),
            value: UnsafeCell::new(value),
        }
    }

    #[inline]
    pub(super) fn get(&self) -> Option<&T> {
        // SAFETY: once it is `FULL`, the value is there and nothing writes it through a shared reference.
        (self.state.load(Acquire) == FULL).then(|| unsafe { (*self.value.get()).as_ref().unwrap_unchecked() })
    }

    pub(super) fn get_mut(&mut self) -> Option<&mut T> {
        self.value.get_mut().as_mut()
    }

    pub(super) fn into_inner(self) -> Option<T> {
        self.value.into_inner()
    }

    /// It is full when this returns, with `value` or another.
    #[inline]
    pub(super) fn set(&self, value: T) -> Result<(), T> {
        if self.state.compare_exchange(EMPTY, FILLING, Relaxed, Relaxed).is_err() {
            while self.get().is_none() {
                back_off();
            }
            return Err(value);
        }
        // SAFETY: we have made it `FILLING`.
        unsafe { self.value.get().write(Some(value)) };
        self.state.store(FULL, Release);
        Ok(())
    }
}
