//! The atomics and the lock that this crate's protocols are built from: loom's in a model, else std's.

#[cfg(all(gmp_loom, test))]
use loom::sync as imp;
#[cfg(not(all(gmp_loom, test)))]
use std::sync as imp;
use std::sync::PoisonError;

pub(crate) use imp::{MutexGuard, atomic};

/// A mutex without poisoning: no foreign code runs under this crate's locks.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(imp::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(imp::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(std::sync::TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(std::sync::TryLockError::WouldBlock) => None,
        }
    }
}
