//! The atomics that this module is built from: loom's in a model, else std's.

#[cfg(not(gmp_loom))]
pub(super) use std::sync::atomic::{AtomicU8, AtomicUsize};

/// Lets another thread finish a few stores. It sleeps, since a yield gives no CPU to a thread of lower priority.
#[cfg(not(gmp_loom))]
#[cold]
pub(super) fn back_off() {
    std::thread::sleep(std::time::Duration::from_micros(1));
}

#[cfg(gmp_loom)]
pub(super) use loom::thread::yield_now as back_off;
#[cfg(gmp_loom)]
pub(super) type AtomicU8 = gmp_lock::LazyAtomic<u8, loom::sync::atomic::AtomicU8>;
#[cfg(gmp_loom)]
pub(super) type AtomicUsize = gmp_lock::LazyAtomic<usize, loom::sync::atomic::AtomicUsize>;
