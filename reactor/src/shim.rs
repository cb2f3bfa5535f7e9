//! The atomics and the lock that this crate's protocols are built from: loom's in a model, else std's.

#[cfg(all(gmp_loom, test))]
use loom::sync as imp;
#[cfg(not(all(gmp_loom, test)))]
use std::sync as imp;
use std::sync::PoisonError;

use gmp_sys::critical::Held;
pub(crate) use imp::atomic;

pub(crate) type MutexGuard<'a, T> = Held<imp::MutexGuard<'a, T>>;

/// A mutex without poisoning: no foreign code runs under this crate's locks.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(imp::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(imp::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        Held::new(|| self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    #[cfg(any(unix, windows))]
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(Held::new(|| guard)),
            Err(std::sync::TryLockError::Poisoned(poisoned)) => Some(Held::new(|| poisoned.into_inner())),
            Err(std::sync::TryLockError::WouldBlock) => None,
        }
    }
}
